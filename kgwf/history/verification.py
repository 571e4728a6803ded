"""Checks a case's graph against what its events say it must be."""

from collections.abc import Callable
from typing import Any

from kgwf.history.receipts import hash_of_lines, head_lines
from kgwf.history.replay import BrokenHistoryError, Record, by_subject
from kgwf.model import Spec
from kgwf.values import decode, encode
from kgwf.views import Difference


def verify_case(
    id: str, quads: list[Any], specs: Callable[[str], Spec]
) -> tuple[int, Difference | None]:
    """How many steps hold, and the first difference."""
    expected: set[str] = set()
    case, step = None, 0
    try:
        for replayed, sealed in Record(id, by_subject(quads)).replay(specs):
            case, step = replayed, sealed.step
            expected.update(sealed.lines)
    except BrokenHistoryError as error:
        return step, Difference(id, error.step, error.why)
    if case is None:
        return 0, Difference(id, 1, "it has no history")
    state = case.lines()
    if hash_of_lines(state) % 2**256 != int(case.state_hash, 16):
        return step, Difference(id, step, "the hash of its whole state is not that on its receipt")
    expected.update(state, head_lines(case))
    found = {f"{q.subject} {q.predicate} {encode(decode(q.object))}" for q in quads}
    if found == expected and len(found) == len(quads):
        return step, None
    if extra := found - expected:
        why = f"the store has a quad that its history does not explain: {min(extra):.300}"
    elif missing := expected - found:
        why = f"the store lacks a quad that its history gives: {min(missing):.300}"
    else:
        why = "the store has one value twice, in two spellings"
    return step, Difference(id, step, why)
