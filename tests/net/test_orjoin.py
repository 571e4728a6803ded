import random
from collections import Counter

from net.nets import net
from net.oracle import must_wait
from net.random_nets import random_net

from kgwf import limits
from kgwf.net.firing import rule_of

OR = {"join": "OR"}


def held_by(tasks, places, busy=(), join="j"):
    built = net(tasks)
    return rule_of(built).held_by(built.tasks[join], Counter(places), busy)


def test_it_names_the_tokens_and_tasks_that_it_waits_for():
    tasks = {"s": "a b c", "a": "j", "b": "j", "c": "j", "j": ("end", OR)}
    assert held_by(tasks, ["a → j", "s → b"], ["c"]) == ("c", "s → b")
    assert not held_by(tasks, ["a → j", "s → a"])


def test_it_does_not_wait_for_a_token_that_would_cancel_the_marked_input():
    tasks = {"s": "a b", "a": "j", "b": ("j", {"cancels": "j"}), "j": ("end", OR)}
    assert not held_by(tasks, ["a → j"], ["b"])


def test_it_does_not_wait_for_half_of_an_and_join():
    tasks = {"s": "a b c", "a": "j", "b": "k", "c": "k", "k": "j", "j": ("end", OR)}
    assert not held_by(tasks, ["a → j", "b → k"])
    assert held_by(tasks, ["a → j", "b → k"], ["c"]) == ("b → k", "c")


def test_it_does_not_wait_for_its_own_next_round():
    tasks = {"s": ("a b", {"join": "XOR"}), "a": "j", "b": "j"}
    assert not held_by(tasks | {"j": ("s end", OR | {"split": "XOR"})}, ["a → j"])


def test_an_earlier_or_join_counts_as_an_xor_join():
    tasks = {"s": "a b c", "a": "j", "b": "k", "c": "k", "k": ("j", OR), "j": ("end", OR)}
    assert held_by(tasks, ["a → j", "b → k"]) == ("b → k",)


def test_an_error_route_is_a_way_to_an_input():
    tasks = {"s": "a b", "a": "j", "b": ("end", {"errors": "j"}), "j": ("end", OR)}
    assert held_by(tasks, ["a → j"], ["b"]) == ("b",)


def test_it_does_not_wait_for_a_token_that_a_partial_join_will_absorb():
    tasks = {"s": "a b c", "a": "j", "b": "k", "c": "k", "k": ("j", {"quorum": 1})}
    tasks["j"] = ("end", OR)
    assert held_by(tasks, ["a → j"], ["c"]) == ("c",)
    assert not held_by(tasks, ["a → j", "k owes c → k"], ["c"])


def exclusive_before_wide_join():
    """Thirty parallel branches into an AND-join that can never have both l and r."""
    tasks = {"s": " ".join(["a", "x", *(f"b{n}" for n in range(30))]), "a": "j"}
    tasks |= {f"b{n}": f"c{n}" for n in range(30)} | {f"c{n}": "k" for n in range(30)}
    tasks |= {"x": ("l r", {"split": "XOR"}), "l": "k", "r": "k", "k": "j", "j": ("end", OR)}
    return tasks, ["a → j", "s → x", *(f"s → b{n}" for n in range(30))]


def test_the_search_does_not_try_every_order_of_parallel_branches():
    assert not held_by(*exclusive_before_wide_join())


def test_past_its_limit_it_waits(monkeypatch):
    monkeypatch.setattr(limits, "OR_JOIN_WORK", 10)
    assert held_by(*exclusive_before_wide_join())


def test_it_agrees_with_a_forward_search_on_random_nets():
    answers = Counter()
    for seed in range(120):
        built, rng = random_net(seed), random.Random(seed)
        rule = rule_of(built)
        names = [task.name for task in built.tasks.values() if not task.absorbs]
        for join in 4 * [task for task in rule.or_joins if len(task.preset) > 1]:
            others = rng.choices(list(built.places), k=rng.randint(0, 3))
            marking = dict(Counter(others + [rng.choice(join.preset)] * join.merges))
            busy = [name for name in names if rng.random() < 0.08]
            expected = must_wait(built, join, marking, busy, most=150)
            answers[expected] += 1
            if expected is not None:
                holders = rule.held_by(join, marking, busy)
                assert bool(holders) == expected, (seed, join.name, marking, busy)
                assert set(holders) <= {*marking, *busy}
    assert min(answers[True], answers[False]) > 150
