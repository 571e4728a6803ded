"""Checks the promises of docs/architecture.md on each case that a command has changed."""

from runtime.simulation.subject import Subject

from kgwf.case.parts import ENABLED
from kgwf.case.state import INDEXED
from kgwf.core.indexes import Indexes
from kgwf.history.replay import Record, by_subject


class Promises(Subject):
    def check(self):
        core = self.engine._core
        assert core.broken == {}
        for case in self.simulation.changed:
            live = core.case(case.id)
            self.check_stored(core, live)
            kinds = {reason.kind for reason in self.engine.why(case.id)}
            assert kinds - {"join"}, "it hangs, and nothing says why"
            if (case.workflow, case.status) == ("main", "running"):
                self.check_enabled(live)
        fresh = Indexes(core.store)
        for fact in INDEXED if self.simulation.changed else ():
            assert core.indexes[fact] == fresh[fact], fact

    def check_stored(self, core, live):
        """The case in memory, its quads and the replay of its events are all the same."""
        quads = core.store.match(None, None, None, live.iri)
        *_, (replayed, _) = Record(live.id, by_subject(quads)).replay(core.specs)
        assert sorted(live.lines()) == sorted(replayed.lines())
        core.cases.drop(live.id)
        assert sorted(core.case(live.id).lines()) == sorted(live.lines())
        core.cases.keep(live)

    def check_enabled(self, case):
        """It offers just what the firing rule in SPARQL says."""
        enabled = {(row["scope"], row["name"]) for row in self.engine.query("enabled")}
        for scope in case.activities.values():
            if scope.net:
                waiting = (each for each in scope.by_task.values() if each.status == ENABLED)
                offered = {each.task.name for each in waiting if "holdsTokens" not in each.facts}
                assert offered == {name for where, name in enabled if where == scope.id}
