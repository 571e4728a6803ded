"""The indexes in memory keep their order, and take little room for each open case."""

import random
import tracemalloc
from datetime import UTC, datetime, timedelta

import pytest
from support import MONDAY

from kgwf import Engine
from kgwf.case.events import event_iri
from kgwf.case.state import INDEXED
from kgwf.core import packed_lines
from kgwf.core.indexes import LAST_PART, Indexes
from kgwf.core.mirrored_indexes import MirroredIndexes
from kgwf.core.packed_lines import PackedLines
from kgwf.values import Iri
from kgwf.vocab import ITEM


@pytest.fixture
def indexes():
    with Engine() as engine:
        yield engine._core.indexes


@pytest.fixture
def small_pages(monkeypatch):
    monkeypatch.setattr(packed_lines, "_PAGE_CHARACTERS", 12)


def entry(number):
    return event_iri(number, 0), Iri(f"{ITEM}{number:028x}")


def test_packed_lines_are_a_sorted_set(small_pages):
    chance, packed, expected = random.Random(1), PackedLines(), set()
    for turn in range(3_000):
        line = "".join(chance.choices("a\tö", k=chance.choice([1, 2, 3, 3, 3, 20])))
        if chance.random() < (0.8 if turn % 600 < 200 else 0.1):
            packed.add(line)
            expected.add(line)
        else:
            gone = chance.choice([line, *sorted(expected)])
            packed.discard(gone)
            expected.discard(gone)
        assert (list(packed.starting_at()), len(packed)) == (sorted(expected), len(expected))
        assert (line in packed) == (line in expected)
        assert list(packed.starting_at(line)) == sorted(each for each in expected if each >= line)
        assert packed.last_before(line) == max((e for e in expected if e < line), default=None)


def test_lines_may_go_while_they_are_read(small_pages):
    packed, lines, seen = PackedLines(), [f"{n:03}" for n in range(100)], []
    for line in lines:
        packed.add(line)
    for line in packed.starting_at():
        packed.discard(line)
        seen.append(line)
    assert (seen, len(packed)) == (lines, 0)


def test_deadlines_sort_by_time_and_then_by_age(indexes):
    ends = [moment.replace(tzinfo=UTC) for moment in (datetime.max, datetime.min)]
    moments = [MONDAY + timedelta(microseconds=1), MONDAY, MONDAY, *ends]
    indexes.post([(True, "due", moment, *entry(n)) for n, moment in enumerate(moments)])
    expected = sorted(((moment, entry(n)[0]), entry(n)[1]) for n, moment in enumerate(moments))
    assert list(indexes.find("due", None)) == expected


def test_each_key_finds_its_own_entries_alone(indexes, small_pages):
    keys = ["", "a", "a\t", "a\tb", "a'", "a b", "a\n", "a~", "\\t", "größe", "\U0001f600"]
    numbers = range(3 * len(keys))
    indexes.post([(True, "awaiting", f"paid\n{keys[n % len(keys)]}", *entry(n)) for n in numbers])
    for at, key in enumerate(keys):
        found = indexes.find("awaiting", f"paid\n{key}")
        expected = [entry(n) for n in numbers[at :: len(keys)]]
        assert (list(found), len(found), found.last()) == (expected, 3, expected[-1])
        assert list(found.after((expected[0][0], LAST_PART))) == expected[1:]
        assert expected[0] in found and entry(at + 1) not in found
    assert indexes.find("awaiting", "paid\nb").last() is None


@pytest.mark.parametrize("fact", ["due", "awaiting", "readyFor"])
def test_an_entry_takes_under_100_bytes(indexes, fact):
    values = {"due": lambda n: MONDAY + timedelta(n), "awaiting": "paid\norder-{}".format}
    value, count = values.get(fact, lambda n: "ship"), 2_000
    assert not indexes[fact]
    tracemalloc.start()
    try:
        for n in range(count):
            indexes.post([(True, fact, value(n), *entry(n))])
            indexes.commit()
        assert tracemalloc.get_traced_memory()[0] < 100 * count
    finally:
        tracemalloc.stop()


def test_a_mirror_follows_from_the_changed_quads_alone(bench, clock, monkeypatch):
    runs = [
        bench.launch("""
        :net a wf:Workflow ; wf:start :a .
        :a a wf:Task ; wf:timer [ wf:after "PT1H" ; wf:onExpiry wf:continue ] ; wf:next :b .
        :b a wf:Task ; wf:awaits [ wf:message "go" ] ; wf:next :c .
        :c a wf:Task ; wf:handler "work" ; wf:next wf:end .""")
    ]
    engine = bench.engine
    runs += engine.launch_many("net", [{}] * 4)
    store = engine._core.store
    mirror, append = MirroredIndexes(store), store.append
    mirror.mirror(True)
    while mirror.warm(but=()):
        pass
    monkeypatch.setattr(store, "append", lambda deltas: (append(deltas), mirror.absorb(deltas))[0])
    for change in (
        lambda: engine.claim(engine.items(runs[0].id)[0].id, "ann"),
        lambda: engine.reassign(engine.items(runs[0].id)[0].id, "bob"),
        lambda: (
            engine.suspend(runs[1].id),
            clock.advance(timedelta(1)),
            engine.resume(runs[1].id),
        ),
        lambda: engine.erase(runs[2].id),
        lambda: (engine.run(), engine.send("go"), engine.cancel(runs[3].id)),
    ):
        change()
        anew = Indexes(store)
        assert [fact for fact in INDEXED if mirror[fact] != anew[fact]] == []
