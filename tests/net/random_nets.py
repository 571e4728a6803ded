"""Seeded random nets: blocks nested in blocks, then spoilt a little; or flows at random."""

import random
from itertools import count

from net.nets import net

from kgwf.model import Timer
from kgwf.values import Duration

GATES = ["AND", "XOR", "OR"]


def random_net(seed, size=7):
    rng = random.Random(seed)
    targets, fields = (_blocks if seed % 2 else _tangle)(rng, size)
    tasks = list(targets)
    for _ in range(rng.choice([0, 0, 1, 1, 2, 3])):
        _spoil(rng, tasks, targets, fields)
    for task in tasks:
        kind = rng.random()
        fields[task] |= {"routing": kind < 0.25, "subnet": "sub" if kind > 0.92 else None}
        fields[task]["outputs"] = ("x",) if rng.random() < 0.3 else ()
    for task in tasks:
        inputs = sum(task in others for others in targets.values())
        if inputs > 1 and fields[task].get("join", "AND") == "AND" and rng.random() < 0.2:
            fields[task]["quorum"] = rng.randint(1, inputs - 1)
    shape = {task: (" ".join(dict.fromkeys(targets[task])), fields[task]) for task in tasks}
    return net(shape, termination="implicit" if rng.random() < 0.1 else None)


def _blocks(rng, size):
    targets, fields, numbers = {}, {}, count()

    def task(**more):
        name = f"t{next(numbers)}"
        targets[name], fields[name] = [], more
        return name

    def block(room):
        if room < 2:
            return (task(),) * 2
        kind = rng.choice([*GATES, *GATES, "sequence", "loop", "deferred"])
        if kind == "sequence":
            (first, before), (after, last) = block(room // 2), block(room // 2)
            targets[before].append(after)
            return first, last
        if kind == "loop":
            first, (entry, exit), again, last = task(join="XOR"), block(room - 3), task(), task()
            targets[first], targets[again], fields[again] = [entry], [first, last], {"split": "XOR"}
            targets[exit].append(again)
            return first, last
        gate = "XOR" if kind == "deferred" else kind
        first, width = task(split=gate), rng.choice([2, 2, 3])
        branches = [block((room - 2) // width + rng.randint(0, 1)) for _ in range(width)]
        last = task(join=rng.choice([gate, gate, "OR"]))
        for entry, exit in branches:
            targets[exit].append(last)
            if kind == "deferred":
                targets[first], fields[entry]["inputs_from"] = [f"c{first}"], f"c{first}"
            else:
                targets[first].append(entry)
        return first, last

    first = task()
    entry, exit = block(size)
    targets[first].append(entry)
    targets[exit].append("end")
    return targets, fields


def _tangle(rng, size):
    tasks = [f"t{n}" for n in range(rng.randint(3, size))]
    targets = {task: [] for task in tasks}
    for n, task in enumerate(tasks[1:], 1):
        for source in rng.sample(tasks[:n], min(n, rng.choice([1, 1, 2, 3]))):
            targets[source].append(task)
    for n, task in enumerate(tasks):
        targets[task] = targets[task] or [rng.choice([*tasks[n + 1 :], "end"])]
    joins = [*GATES, "OR", "OR"]
    return targets, {t: {"join": rng.choice(joins), "split": rng.choice(GATES)} for t in tasks}


def _spoil(rng, tasks, targets, fields):
    one, other, third = (rng.choice(tasks) for _ in range(3))
    kind = rng.randrange(10)
    if kind == 0:
        fields[one][rng.choice(["join", "split"])] = rng.choice(GATES)
    elif kind == 1:
        targets[one].append(rng.choice([other, other, "end"]))
        fields[other]["join"] = rng.choice(GATES[1:])
    elif kind in (2, 3):
        fields[one]["cancels"] = " ".join(rng.sample(tasks, rng.randint(1, len(tasks) - 1)))
    elif kind == 4:
        fields[one]["cancels"] = other
    elif kind == 5:
        fields[one]["errors"] = other
        fields[other]["join"] = rng.choice(GATES[1:])
    elif kind == 6:  # a condition that two tasks compete for
        targets[one].append("shared")
        for reader in (other, third):
            read = {*fields[reader].get("inputs_from", "").split(), "shared"}
            fields[reader]["inputs_from"] = " ".join(sorted(read))
    elif kind == 7:
        fields[one]["threads"] = 2
        fields[other]["merges"] = rng.choice([1, 2])
    elif kind == 8:
        fields[one] |= {"timer": Timer(Duration(1)), "expires_to": other}
        fields[other]["join"] = rng.choice(GATES[1:])
    else:
        targets[one].append(other)
        fields[one]["split"] = fields[other]["join"] = "XOR"
