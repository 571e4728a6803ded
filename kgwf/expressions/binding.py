"""Giving values to the variables of a query.

Oxigraph's own `substitutions` don't affect the join order, and BOUND can miss them. One VALUES
block does, but is out of scope in inner groups and subqueries. So each group that mentions a
variable gets its own.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from kgwf.datatypes import canonical
from kgwf.expressions.tokens import Fault, Token
from kgwf.values import Value, encode


@dataclass
class _Slot:
    """A stretch of the text that filling replaces. It is empty where VALUES may go."""

    start: int
    end: int
    names: set[str] = field(default_factory=set)
    form: str = " {} "


class Template:
    """A scanned query, ready to be filled many times."""

    def __init__(self, text: str, tokens: Sequence[Token]) -> None:
        self._text = text
        self._slots: list[_Slot] = []
        self._assigned: dict[str, int] = {}
        self.names = frozenset(token.text[1:] for token in tokens if token.kind == "variable")
        self._find_slots(tokens)
        self._slots.sort(key=lambda slot: slot.start)

    def _find_slots(self, tokens: Sequence[Token]) -> None:
        # For each open brace: its slot, or None if it holds no pattern. And the names that the
        # clauses around it mention, which its next WHERE group must provide.
        groups: list[_Slot | None] = [None]
        wanted: list[set[str]] = [set()]
        keys = ["", "", *(token.key for token in tokens), ""]
        has_where = False
        for index, token in enumerate(tokens):
            second, previous, _, following = keys[index : index + 4]
            if token.key == "{":
                slot = None
                template = previous in ("CONSTRUCT", "INSERT", "DELETE")
                template = template or second in ("CONSTRUCT", "DELETE")  # CONSTRUCT WHERE {…}
                if token.context == "pattern" and not template and "|" not in following:
                    slot = self._group(tokens, index, wanted[-1], previous != "EXISTS")
                    has_where = True
                groups.append(slot)
                wanted.append(set())
            elif token.key == "}":
                groups.pop()
                inner = wanted.pop()
                wanted[-1] |= inner
            elif token.kind == "variable":
                name, group = token.text[1:], groups[-1]
                if previous == "AS":
                    self._assigned[name] = token.start
                elif group and group.form:
                    group.names.add(name)
                elif token.context == "expression" and second != "BOUND":
                    # After GROUP BY only a constant is in scope.
                    self._slots.append(_Slot(token.start, token.end, {name}))
                else:
                    wanted[-1].add(name)
        if not has_where:
            end = len(self._text)
            self._slots.append(_Slot(end, end, set(self.names), "\n{}"))

    def _group(self, tokens: Sequence[Token], index: int, wanted: set[str], where: bool) -> _Slot:
        slot = _Slot(tokens[index].end, tokens[index].end)
        if tokens[index + 1].key == "SELECT":
            slot.form = ""  # nothing may stand before it: its own WHERE gets the values
        else:
            self._slots.append(slot)
        if where:
            slot.names |= wanted
            wanted.clear()
        return slot

    def fill(self, values: Mapping[str, Value]) -> str:
        """Values for names that the query doesn't mention are ignored."""
        terms = {}
        for name in self.names & values.keys():
            if name in self._assigned:
                reason = f"?{name} already has a value, so AS cannot set it. Use another name"
                raise Fault(self._assigned[name], reason)
            try:
                terms[name] = encode(canonical(values[name]))
            except ValueError as error:
                raise Fault(0, f"?{name}: {error}") from None
        parts = []
        position = 0
        for slot in self._slots:
            if names := sorted(slot.names & terms.keys()):
                row = " ".join(terms[name] for name in names)
                if slot.start == slot.end:
                    row = f"VALUES (?{' ?'.join(names)}) {{({row})}}"
                parts += self._text[position : slot.start], slot.form.format(row)
                position = slot.end
        return "".join(parts) + self._text[position:]
