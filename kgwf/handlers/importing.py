"""Reads a handlers file: plain Python, with one function for each handler's name."""

import os
import sys
import traceback
from collections.abc import Callable, Iterable
from importlib.abc import Loader, MetaPathFinder
from importlib.machinery import ModuleSpec
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote_to_bytes

from kgwf import limits
from kgwf.errors import KgwfError
from kgwf.system.isolation import text_of
from kgwf.text import read_text
from kgwf.text.file_kinds import other_kind

Handlers = dict[str, Callable[[Any], Any]]

# Not under the file's own name: a handlers file called email.py must not hide the real one.
_PREFIX = "_kgwf_handlers."
_IMPORTABLE = Path(__file__).with_name("importable")  # the folder with that package


class Importer(MetaPathFinder, Loader):
    """Imports a handlers file by its module's name, as the processes of a spawned pool do."""

    def find_spec(self, name: str, path: object, target: object = None) -> ModuleSpec | None:
        if not name.startswith(_PREFIX):
            return None
        file = os.fsdecode(unquote_to_bytes(name.removeprefix(_PREFIX).rstrip("'")))
        spec = ModuleSpec(name, self, origin=file)
        spec.has_location = True
        return spec

    def exec_module(self, module: ModuleType) -> None:
        _run(module, Path(module.__file__ or ""))


def read_handlers(files: Iterable[Path]) -> Handlers:
    """Load a file's functions by handler name. `send_mail` also serves the name "send-mail"."""
    handlers: Handlers = {}
    for file in files:
        module = _imported(file)
        found = _functions(module, file) | _named(module, file)
        if not found:
            raise KgwfError(
                f"{file}: it defines no function. Write one for each handler's name, "
                "such as `def pay(item): ...`."
            )
        if twice := sorted(found.keys() & handlers.keys()):
            raise KgwfError(f"{file}: an earlier file has the handler '{twice[0]}' too. Keep one.")
        handlers |= found
    return {name.replace("_", "-"): function for name, function in handlers.items()} | handlers


def _imported(file: Path) -> ModuleType:
    name = _PREFIX + quote(os.fsencode(file.absolute())).replace(".", "%2E")
    while name in sys.modules:  # it is read again, as for hooks; pickle must still find the first
        name += "'"
    spec = Importer().find_spec(name, None)
    assert spec
    module = sys.modules[name] = module_from_spec(spec)  # pickle and dataclasses look it up
    _run(module, file)
    return module


def _run(module: ModuleType, file: Path) -> None:
    source = read_text(file, limits.SPEC_BYTES, "Python")
    for folder in (_IMPORTABLE, file.absolute().parent):  # it may import its neighbours
        if str(folder) not in sys.path:
            sys.path.append(str(folder))
    try:
        exec(compile(source, str(file), "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        _refuse_other_kind(source, file)
        place = f"{error.filename}: line {error.lineno}, column {error.offset}"
        raise KgwfError(f"{place}: this is not valid Python: {error.msg}.") from None
    except (Exception, SystemExit) as error:
        if isinstance(error, NameError):  # a table or JSON may happen to be valid Python
            _refuse_other_kind(source, file)
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)
        ]
        raised = f"{type(error).__name__}: {text_of(error)}".removesuffix(": ")
        raised += f" ({file}, line {lines[-1]})" if lines else ""
        raise KgwfError(f"{file}: importing the handlers raised {raised}") from None


def _refuse_other_kind(source: str, file: Path) -> None:
    if kind := other_kind(source, file, "Python"):
        raise KgwfError(f"{file}: {kind}.") from None


def _named(module: ModuleType, file: Path) -> Handlers:
    """Give the file's `__handlers__`, which is for names that no function can have."""
    named = vars(module).get("__handlers__", {})
    if not isinstance(named, dict) or not all(
        isinstance(name, str) and name.strip() and callable(each) for name, each in named.items()
    ):
        raise KgwfError(
            f"{file}: `__handlers__` must be a dict of functions by name, "
            'such as {"payment.charge": charge}.'
        )
    return named


def _functions(module: ModuleType, file: Path) -> Handlers:
    """List the functions that a file defines, or those in its `__all__`.

    Otherwise a spec could name whatever the file imports.
    """
    members = vars(module)
    if "__all__" in members:
        listed = members["__all__"]
        if not isinstance(listed, list | tuple) or any(str(n) not in members for n in listed):
            raise KgwfError(f"{file}: `__all__` must be a list of names that the file has.")
        return {name: members[name] for name in listed if callable(members[name])}
    return {
        name: member
        for name, member in members.items()
        if callable(member)
        and not (name.startswith("_") or isinstance(member, type))
        and getattr(member, "__module__", None) == module.__name__
    }
