"""Short ways to write a net and to drive a case."""

import os
from datetime import UTC, datetime
from pathlib import Path

ROOT = Path(__file__).parent.parent
EXAMPLES = ROOT / "examples"
MONDAY = datetime(2030, 1, 7, 9, tzinfo=UTC)
FUZZ = int(os.environ.get("KGWF_FUZZ", "1"))  # how many times as long the fuzz tests run
PREFIXES = """
@prefix wf:   <https://w3id.org/kgwf#> .
@prefix rdf:  <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix rdfs: <http://www.w3.org/2000/01/rdf-schema#> .
@prefix xsd:  <http://www.w3.org/2001/XMLSchema#> .
@prefix ex:   <https://example.org/data#> .
@prefix :     <https://example.org/test#> .
"""


class Run:
    """One case, whose items go by their paths."""

    def __init__(self, engine, case_id):
        self.engine = engine
        self.id = case_id

    @property
    def case(self):
        return self.engine.case(self.id)

    @property
    def open(self):
        return sorted(item.path for item in self.engine.items(case=self.id))

    @property
    def why(self):
        return "\n".join(reason.message for reason in self.engine.why(self.id))

    def item(self, path):
        found = [item for item in self.engine.items(case=self.id) if item.path == path]
        assert found, f"'{path}' is not among {self.open}"
        return found[0]

    def start(self, path, actor=None):
        self.engine.start(self.item(path).id, actor=actor)
        return self

    def do(self, *paths, actor=None, **outputs):
        for path in paths:
            self.engine.complete(self.item(path).id, outputs, actor=actor)
        return self

    def fail(self, path, code):
        self.engine.fail(self.item(path).id, code)
        return self

    def events(self, type):
        return [event for event in self.engine.history(self.id) if event.type == type]
