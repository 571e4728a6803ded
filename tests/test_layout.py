"""The tree is as docs/architecture.md describes it. `lint-imports` checks the order of layers."""

import ast
import re
from graphlib import TopologicalSorter

import grimp
import pytest
from support import ROOT

PACKAGE = ROOT / "kgwf"
PAGE = (ROOT / "docs/architecture.md").read_text("utf-8")


def test_there_is_no_import_circle():
    """grimp also counts the imports under TYPE_CHECKING, and those inside functions."""
    graph = grimp.build_graph("kgwf", cache_dir=None)
    imports = {module: graph.find_modules_directly_imported_by(module) for module in graph.modules}
    # A CycleError names the modules of the circle.
    assert "kgwf.engine" in list(TopologicalSorter(imports).static_order())


def test_each_package_says_where_to_start_reading():
    def said(path):
        return ast.get_docstring(ast.parse(path.read_text("utf-8"))) or ""

    assert [path for path in PACKAGE.rglob("__init__.py") if "Start" not in said(path)] == []


@pytest.mark.parametrize("page", ["architecture.md", "contributing.md"])
def test_the_paths_on_a_page_exist(page):
    text = (ROOT / "docs" / page).read_text("utf-8")
    paths = re.findall(r"`([a-z_/]+(?:/|\.py|\.ttl|\.md))`", text)
    assert "engine.py" in paths
    assert [p for p in paths if not ((PACKAGE / p).exists() or (ROOT / p).exists())] == []


def test_the_architecture_names_each_package():
    packages = [path.parent.name for path in PACKAGE.glob("*/__init__.py")]
    assert [name for name in packages if f"`{name}/" not in PAGE] == []
