"""Asks the questions of `kgwf run`. They go to standard error, and answers may come from a pipe."""

import sys
from typing import Any

from kgwf import Item, KgwfError
from kgwf.cli import output, showing
from kgwf.values.user_input import as_typed, read_typed
from kgwf.views import Variable


def _answer(prompt: str) -> str:
    """Ask a question, and return the answer. Raise EOFError if the input has ended."""
    output.note(prompt, end="")
    try:
        typed = sys.stdin.readline() if sys.stdin else ""
    except UnicodeDecodeError:
        raise KgwfError(f"the answers are not {sys.stdin.encoding} text.") from None
    if not typed or not sys.stdin.isatty():
        output.note(typed.rstrip("\r\n"))  # as a terminal would have echoed it
    if not typed:
        raise EOFError
    return typed.lstrip("\ufeff").rstrip("\r\n")


def choose(items: list[Item]) -> Item:
    """Pick the item to do next. Where items compete, the person picks, as the order matters."""
    output.note("")
    for number, item in enumerate(items, 1):
        output.note(f"  {number}. {_title(item)}")
    choices = {item.path: item for item in items} | {str(n): i for n, i in enumerate(items, 1)}
    while (typed := _answer("Which one next? [1] ").strip() or "1") not in choices:
        output.note(f"Give a number from 1 to {len(items)}, or a task's name.")
    return choices[typed]


def outputs(item: Item, *, chosen: bool) -> dict[str, Any]:
    """Ask for an item's outputs.

    An item that was not `chosen` and has nothing to ask for still waits for Enter.
    """
    if chosen and not item.outputs:
        return {}
    output.note("")
    output.note(f"{_title(item)}: {output.summary(item.data)}".removesuffix(": "))
    if not item.outputs:
        _answer("  Enter completes it. ")
    answers = {variable.name: _value(variable, item) for variable in item.outputs}
    return {name: answer for name, answer in answers.items() if answer is not None}


def _title(item: Item) -> str:
    return f"{item.path} ({item.label})" if item.label else item.path


def _value(variable: Variable, item: Item) -> Any:
    """Ask for a variable's value. Return None to leave it as it is."""
    present = None if variable.required else item.data.get(variable.name)
    shown = "" if present is None else f" [{output.cut(as_typed(present))}]"
    while True:
        typed = _answer(f"  {showing.declared(variable)}{shown}: ")
        if typed.strip():
            try:
                return read_typed(typed, variable.type)
            except ValueError as error:
                output.note(f"  {error}")
        elif variable.required:
            output.note("  a value is required")
        else:
            return None
