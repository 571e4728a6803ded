"""Chooses the reader for a specification file."""

import os
import re
from collections.abc import Callable
from dataclasses import replace
from typing import TypeAlias

from pyoxigraph import Literal

from kgwf.errors import Problem, SpecError, missing_extra
from kgwf.expressions import xquery, xquery_process
from kgwf.spec.source import Source, read_rdf

_ROOT = (
    rb"(?s)(?:[\s\x80-\xff]|<\?.*?\?>|<!--.*?-->"
    rb"|<!DOCTYPE\s++(?!\S*ROOT)[^\[>]*+(?:\[.*?\]\s*)?>)*+"
    rb"<(?:!DOCTYPE\s+)?(?:[\w.-]+:)?ROOT\b"
)


_Path: TypeAlias = str | os.PathLike[str]
_Reader: TypeAlias = Callable[[_Path], Source]


def read_source(path: _Path) -> Source:
    """Read a specification, written in RDF, or in the XML of YAWL or of BPMN, as triples."""
    source = _reader(path, read_rdf)(path)
    literals = (triple.object for triple in source.triples if isinstance(triple.object, Literal))
    has_xquery = any(literal.datatype.value == xquery.DATATYPE for literal in literals)
    if has_xquery and not xquery_process.installed():  # said once, and not for each query
        raise SpecError(source.name, [Problem(missing_extra("its XQuery", "yawl"))])
    return source


def read_foreign(path: _Path) -> Source:
    """Read a file for conversion. YAWL's reader takes, or explains, one of no known kind."""
    return _reader(path, _read_yawl)(path)


def _reader(path: _Path, otherwise: _Reader) -> _Reader:
    if is_yawl(path):
        return _read_yawl
    if _is_xml(path, (".bpmn", ".bpmn2", ".bpmn20.xml"), b"definitions"):
        return _read_bpmn
    return otherwise


def _read_yawl(path: _Path) -> Source:
    from kgwf.formats.yawl import read_yawl

    return replace(read_yawl(path), translated=True)


def _read_bpmn(path: _Path) -> Source:
    from kgwf.formats.bpmn.definitions import read_bpmn

    return read_bpmn(path)


def is_yawl(path: _Path) -> bool:
    """Tell by its root element whether a file is YAWL, since RDF/XML files end in .xml too."""
    return _is_xml(path, (".yawl",), b"specificationSet")


def _is_xml(path: _Path, suffixes: tuple[str, ...], root: bytes) -> bool:
    if os.fspath(path).lower().endswith(suffixes):
        return True  # if it is damaged, its own reader explains that best
    if not os.path.isfile(path):
        return False  # a pipe can be read only once
    try:
        with open(path, "rb") as file:
            head = file.read(65536)
    except OSError:
        return False
    # Without its zero bytes, markup in UTF-16 or UTF-32 reads as ASCII.
    return bool(re.match(_ROOT.replace(b"ROOT", root), head.replace(b"\0", b"")))
