"""Compiles the graph pattern of an EXISTS to an ASK query."""

from collections.abc import Collection, Mapping, Sequence
from itertools import pairwise

from pyoxigraph import Store

from kgwf.expressions.binding import Template
from kgwf.expressions.names import with_stored_names
from kgwf.expressions.querying import Query, is_doubtful
from kgwf.expressions.syntax import check_syntax, unknown_prefix
from kgwf.store.lexer import Fault, Token, scan
from kgwf.system import resources
from kgwf.values import Iri, Value
from kgwf.values.datatypes import canonical

NOW = "kgwf_now"  # the variable that stands for NOW(), which the store would take from the system


class Pattern:
    """A compiled graph pattern.

    `needed` are the declared variables in it, which must be set, since an unset one would match
    anything.
    """

    def __init__(
        self,
        text: str,
        namespaces: Mapping[str, str],
        declared: Collection[str],
        form: str = "ASK ",
    ) -> None:
        query = form + text
        try:
            tokens = scan(query)
            self.prefixes = _used_prefixes(tokens, namespaces)
            self._prologue = "".join(f"PREFIX {p}: <{iri}> " for p, iri in self.prefixes.items())
            check_syntax(query, tokens, self.prefixes)
            self._check_functions(tokens)
            query, tokens = with_stored_names(query, tokens, self.prefixes)
            self._template = Template(*_without_now(query, tokens))
            self.reads_now = NOW in self._template.names
            self.variables = self._template.names - {NOW}
            self.needed = sorted(name for name in self.variables if name in declared)
            self._key = self._prologue + query
            self._doubtful = is_doubtful(tokens, {*self.needed, "case"})
            self._template.fill(dict.fromkeys((*self.needed, "case"), 0))  # refuses `AS ?needed`
        except Fault as fault:
            raise Fault(max(fault.offset - len(form), 0), str(fault)) from None

    def query(self, values: Mapping[str, Value]) -> str:
        text = self._prologue + self._template.fill(values)
        return Query.of(text, self._key, doubtful=self._doubtful)

    def _check_functions(self, tokens: Sequence[Token]) -> None:
        for token, following in pairwise(tokens):
            called = following.key == "(" and following.context == "expression"
            if called and token.kind in ("iri", "name"):
                probe = resources.read("queries/engine/function.rq").format(
                    call=f"{token.text}(?a)", variables="?a", values="0"
                )
                try:
                    Store().query(self._prologue + probe)
                except RuntimeError:
                    reason = f"the store, which evaluates patterns, has no function {token.text}"
                    remedy = "Compute the value beforehand, by wf:set on an earlier task"
                    raise Fault(token.start, f"{reason}. {remedy}") from None


def _without_now(query: str, tokens: list[Token]) -> tuple[str, list[Token]]:
    calls = [index for index, token in enumerate(tokens) if token.key == "NOW"]
    for index in reversed(calls):
        query = f"{query[: tokens[index].start]}(?{NOW}){query[tokens[index + 2].end :]}"
    return query, scan(query) if calls else tokens


def _used_prefixes(tokens: Sequence[Token], namespaces: Mapping[str, str]) -> dict[str, str]:
    used = {}
    for token in tokens:
        prefix = token.text.partition(":")[0]
        if token.kind == "name" and prefix not in namespaces:
            raise unknown_prefix(token, namespaces)
        if token.kind == "name":
            try:
                used[prefix] = str(canonical(Iri(namespaces[prefix])))
            except ValueError as error:
                raise Fault(token.start, f"the prefix '{prefix}:' {error}") from None
    return used
