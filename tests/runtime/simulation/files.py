"""A file's content reads back while anything holds it, and is gone once nothing does."""

from collections import defaultdict
from functools import partial
from hashlib import sha256

import pytest
from runtime.simulation.subject import Subject

from kgwf import DataError, File, NotFoundError

CLAIM = """
:claim a wf:Workflow ; wf:start :scan ;
    wf:variable [ wf:name "paper" ; wf:type wf:File ] , [ wf:name "pile" ; wf:type rdf:JSON ] .
:scan a wf:Task ; wf:output "pile" ; wf:next wf:end .
"""
CONTENTS = [b"", b"one", b"two", b"\x00\xff", b"long " * 1000, b"six"]


class Files(Subject):
    CONSTRUCTS = ("file: shared", "file: refused", "file: released", "file: in a list")

    def __init__(self, simulation, seed):
        super().__init__(simulation, seed)
        self.held = defaultdict(set)  # contents, by the case or the waiting launch that names them
        simulation.load(CLAIM)

    def content(self):
        return self.pick(CONTENTS)

    def file(self, content):
        return File("paper.bin", content)

    def hold(self, holder, content):
        if any(content in contents for each, contents in self.held.items() if each != holder):
            self.reach("file: shared")
        self.held[holder].add(content)

    def hand_over(self, holder, case):
        self.held[case] |= self.held.pop(holder, set())

    def moves(self):
        moves = [(3, self.launch), (1, self.refuse)]
        for item in self.engine.items(workflow="claim")[:1]:
            moves += [(2, partial(move, item)) for move in (self.replace, self.scan, self.erase)]
        return moves

    def launch(self):
        content = self.content()
        self.hold(self.engine.launch("claim", {"paper": self.file(content)}).id, content)

    def refuse(self):
        with pytest.raises(DataError):
            self.engine.launch("claim", {"paper": self.file(self.content()), "unknown": 1})
        self.reach("file: refused")

    def replace(self, item):
        self.engine.set_data(item.case, {"paper": self.file(content := self.content())})
        self.hold(item.case, content)  # and its history holds the one before

    def scan(self, item):
        self.engine.complete(item.id, {"pile": [{"page": self.file(content := self.content())}]})
        self.hold(item.case, content)
        self.reach("file: in a list")

    def erase(self, item):
        self.engine.erase(item.case)
        self.simulation.forget(item.case, "erase")

    def removed(self, case, how):
        if self.held.pop(case, set()).difference(*self.held.values()):
            self.reach("file: released")

    def check(self):
        held = set().union(*self.held.values())
        on_disk = self.simulation.stored_files()
        for content in CONTENTS:
            id = sha256(content).hexdigest()
            assert (id in on_disk) == (content in held)
            if content in held:
                assert self.engine.file(id) == content
            else:
                with pytest.raises(NotFoundError):
                    self.engine.file(id)
