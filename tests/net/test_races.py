from collections import Counter

import pytest
from net.nets import AUTHOR, Guard, branches, net, spec
from net.random_nets import random_net

from kgwf import limits
from kgwf.model import ForEach, Variable
from kgwf.net import races, soundness
from kgwf.vocab import XSD

WRITES = {"outputs": ("x",)}
X = Variable("x", XSD + "string")


def pair(gate, a=WRITES, b=WRITES, **fields):
    tasks = {"s": ("a b", {"split": gate}), "a": ("j", a), "b": ("j", b)}
    return net(tasks | {"j": ("end", {"join": gate})}, **fields)


@pytest.mark.parametrize("gate", ["AND", "OR"])
@pytest.mark.parametrize(
    "writer",
    [
        WRITES,
        {"assignments": {"x": Guard()}},
        {"assignments": {"x": Guard()}, "routing": True},
        {"for_each": ForEach(count=2, collect="y", into="x")},
    ],
)
def test_parallel_writers_get_a_warning(gate, writer):
    [problem] = races.check(spec(pair(gate, b=writer)))
    assert (problem.node, problem.warning) == (AUTHOR + "a", True)
    assert "'a' and 'b' can run in parallel and write the variable 'x'" in problem.message


@pytest.mark.parametrize(
    "built",
    [
        pair("XOR"),
        pair("AND", b=WRITES | {"variables": {"x": X}}),
        pair("AND", b=WRITES | {"for_each": ForEach(count=2, collect="x")}),
        net({"s": ("a b", WRITES), "a": ("j", WRITES), "b": "j", "j": ("end", WRITES)}),
        net(
            {"s": "a b lock", "j": ("end", {"inputs_from": "lock"})}
            | dict.fromkeys("ab", ("j lock", WRITES | {"inputs_from": "lock"}))
        ),
    ],
    ids=["exclusive", "local", "collected", "sequential", "critical section"],
)
def test_no_false_alarm(built):
    assert races.check(spec(built)) == []


def test_a_sub_net_writes_the_shared_variables_that_its_tasks_write():
    shared = {"variables": {"x": Variable("x", XSD + "string", shared=True)}}
    main = pair("AND", b={"subnet": "middle"}, **shared)
    middle = net({"call": ("end", {"subnet": "inner"})}, name="middle", **shared)
    assert races.check(spec(main, middle, net({"w": ("end", WRITES)}, name="inner", **shared)))
    assert not races.check(spec(main, middle, net({"w": ("end", WRITES)}, name="inner")))


def test_many_writers_get_one_warning():
    [problem] = races.check(spec(net(branches(30, "AND", "AND", **WRITES))))
    assert problem.message.count("'") == 2 * (16 + 1)


def test_the_reduction_misses_no_writer_on_random_nets(monkeypatch):
    seen = Counter()
    for seed in range(200, 300):
        checked = spec(random_net(seed, 6))
        with monkeypatch.context() as patch:
            patch.setattr(limits, "SOUNDNESS_WORK", 15_000)
            found = soundness.check(checked, reduce=False)
        if all(p.warning and "not decided" not in p.message for p in found):
            expected = races.check(checked, reduce=False)
            assert races.check(checked) == expected, seed
            seen[bool(expected)] += 1
    assert min(seen[True], seen[False]) >= 8
