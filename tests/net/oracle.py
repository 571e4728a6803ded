"""The OR-join's definition by brute force, sharing no code with kgwf.net."""

from collections import Counter
from itertools import combinations


def must_wait(net, join, marking, busy, most=3000):
    """Whether one more input can be marked; None if there are too many states to tell."""

    def marked(tokens):
        return {place for place in join.preset if tokens[place] >= join.merges}

    first = Counter(marking) + Counter(("busy", name) for name in busy)
    now, seen, waiting = marked(first), {frozenset(first.items())}, [first]
    for tokens in waiting:
        if marked(tokens) > now:
            return True
        if len(seen) > most:
            return None
        for task in net.tasks.values():
            for after in [*([] if task is join else _starts(task, tokens)), *_ends(task, tokens)]:
                if (key := frozenset(after.items())) not in seen:
                    seen.add(key)
                    waiting.append(after)
    return False


def _starts(task, tokens):
    if not task.preset or any(tokens[debt] for debt in task.debts):
        return
    needed = (task.quorum or len(task.preset)) if task.join == "AND" else 1
    for used in combinations([p for p in task.preset if tokens[p] >= task.merges], needed):
        debts = [d for p, d in zip(task.preset, task.debts, strict=False) if p not in used]
        busy = [] if task.absorbs else [("busy", task.name)]
        yield tokens - Counter(dict.fromkeys(used, task.merges)) + Counter([*debts, *busy])


def _ends(task, tokens):
    if not tokens["busy", task.name]:
        return
    tokens = tokens - Counter([("busy", task.name)])
    gone = {*task.empties, *(("busy", name) for name in task.withdraws)}
    left = Counter({place: n for place, n in tokens.items() if place not in gone})
    places = list(dict.fromkeys(flow.place for flow in task.flows))
    sizes = {"AND": [len(places)], "XOR": [1], "OR": range(1, len(places) + 1)}[task.split]
    for size in sizes:
        for chosen in combinations(places, size):
            yield left + Counter(dict.fromkeys(chosen, task.threads))
    escapes = [route.flow for route in task.error_routes]
    for flow in filter(None, [*escapes, task.timer and task.timer.on_expiry]):
        yield tokens + Counter({flow.place: 1})
