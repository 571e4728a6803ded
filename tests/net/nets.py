"""Compiled nets for tests, from a short notation."""

from dataclasses import dataclass, replace

from kgwf.model import END, START, ErrorRoute, Flow, Net, Place, Spec, Task, Variable
from kgwf.vocab import XSD, segment

AUTHOR = "https://example.org/t#"


@dataclass(frozen=True)
class Guard:
    text: str = "?x"


def net(tasks, *, start=None, name="main", version="1", **fields):
    """`tasks` maps a name to its targets, or to (targets, fields of the Task).

    A target that is no task is a condition, and "end" is END. Among the fields, `inputs_from`
    lists the conditions that a task reads, `cancels` what it cancels, `errors` its error routes.
    """
    node = f"urn:kgwf:spec:{version}/{segment(name)}"
    tasks = {n: (t, {}) if isinstance(t, str) else (t[0], dict(t[1])) for n, t in tasks.items()}
    places, presets = {}, {task: [] for task in tasks}

    def place(name, **more):
        places.setdefault(name, Place(name, f"{node}/place/{segment(name)}", **more))
        return name

    def flow(source, target, **more):
        if target not in tasks:
            found = END if target == "end" else place(target, iri=AUTHOR + segment(target))
        else:
            found = place(f"{source} → {target}", between=(source, target))
            presets[target] += [] if found in presets[target] else [found]
        return Flow(found, AUTHOR + segment(target), **more)

    place(START), place(END)
    for task in (start or next(iter(tasks))).split():
        presets[task].append(START)
    for task, (targets, more) in tasks.items():
        targets = targets.split()
        if more.get("split", "AND") == "AND":
            more["flows"] = tuple(flow(task, target) for target in targets)
        else:  # the last target is also the default
            guarded = targets if more["split"] == "OR" else targets[:-1]
            flows = [flow(task, target, guard=Guard(f"?{target}")) for target in guarded]
            more["flows"] = (*flows, flow(task, targets[-1], default=True))
        routes = more.pop("errors", "").split()
        more["error_routes"] = tuple(ErrorRoute(None, flow(task, target)) for target in routes)
        if target := more.pop("expires_to", None):
            more["timer"] = replace(more["timer"], on_expiry=flow(task, target))
        for condition in more.pop("inputs_from", "").split():
            presets[task].append(place(condition, iri=AUTHOR + segment(condition)))

    def build(name, **more):
        return Task(name, AUTHOR + segment(name), f"{node}/task/{segment(name)}", "main", **more)

    absorbers = {}
    for task, (_, more) in tasks.items():
        if more.get("quorum"):
            more["debts"] = tuple(place(f"{task} owes {p}", debt_of=p) for p in presets[task])
            for pair in zip(presets[task], more["debts"], strict=True):
                late = f"{task} absorbs {pair[0]}"
                absorbers[late] = build(late, absorbs=True, routing=True, preset=pair)
    built = {}
    for task, (_, more) in tasks.items():
        cancelled = more.pop("cancels", "").split()
        withdraws = tuple(other for other in cancelled if other in tasks)
        empties = [name for name in cancelled if name in places]
        empties += [p for other in withdraws for p in presets[other] if places[p].between]
        empties += [debt for other in withdraws for debt in tasks[other][1].get("debts", ())]
        more |= {"empties": tuple(empties), "withdraws": withdraws}
        built[task] = build(task, preset=tuple(presets[task]), **more)
    fields.setdefault("variables", {"x": Variable("x", XSD + "string")})
    return Net(name, AUTHOR + segment(name), node, places, absorbers | built, **fields)


def spec(*nets):
    return Spec(nets[0].name, "1", "urn:kgwf:spec:1", {each.name: each for each in nets})


def fan(width, split="AND", join="AND"):
    branches = [f"b{n}" for n in range(width)]
    return net(
        {"split": (" ".join(branches), {"split": split})}
        | dict.fromkeys(branches, "join")
        | {"join": ("end", {"join": join})}
    )


def branches(width, split, join, *, routing=False, then="end", **deciders):
    """Tasks of parallel branches that hold, in turn, a choice, a loop, a race and a fork."""
    choice = {"split": "XOR", "routing": routing, **deciders}
    tasks = {"split": (" ".join(f"a{n}" for n in range(width)), {"split": split})}
    for n in range(width):
        a, x, y, z = (f"{letter}{n}" for letter in "axyz")
        merge, rival = ("join", {"join": "XOR"}), (z, {"inputs_from": f"c{n}"})
        tasks |= [
            {a: (f"{x} {y}", choice), x: z, y: z, z: merge},
            {a: (x, {"join": "XOR"}), x: (f"{a} join", choice)},
            {a: f"c{n}", x: rival, y: rival, z: merge},
            {a: f"{x} {y}", x: z, y: z, z: ("join", {"routing": routing})},
        ][n % 4]
    return tasks | {"join": (then, {"join": join, "routing": routing})}
