"""Reads a handlers file: plain Python, with one function for each handler's name."""

import sys
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from types import ModuleType
from typing import Any

from kgwf import limits
from kgwf.errors import KgwfError
from kgwf.text import read_text

Handlers = dict[str, Callable[[Any], Any]]


def read_handlers(files: Iterable[Path]) -> Handlers:
    """`send_mail` also serves the name "send-mail"."""
    handlers: Handlers = {}
    for file in files:
        found = _functions(_imported(file), file)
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
    source = read_text(file, limits.SPEC_BYTES)
    # Not under the file's own name: a handlers file called email.py must not hide the real one.
    module = ModuleType(f"kgwf_handlers_{file.stem}")
    module.__file__ = str(file.absolute())
    sys.modules[module.__name__] = module  # dataclasses look their module up
    if (folder := str(file.absolute().parent)) not in sys.path:
        sys.path.append(folder)  # so that it can import its neighbours
    try:
        exec(compile(source, str(file), "exec", dont_inherit=True), vars(module))
    except SyntaxError as error:
        place = f"{error.filename}: line {error.lineno}, column {error.offset}"
        raise KgwfError(f"{place}: this is not valid Python: {error.msg}.") from None
    except (Exception, SystemExit) as error:
        lines = [
            f.lineno for f in traceback.extract_tb(error.__traceback__) if f.filename == str(file)
        ]
        raised = f"{type(error).__name__}: {error}".removesuffix(": ")
        raised += f" ({file}, line {lines[-1]})" if lines else ""
        raise KgwfError(f"{file}: importing the handlers raised {raised}") from None
    return module


def _functions(module: ModuleType, file: Path) -> Handlers:
    """Its own or those in its `__all__`; else a spec could name whatever the file imports."""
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
