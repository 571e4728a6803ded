"""Whether a case's cost grows faster than its work. Prints ratios, and exits 1 on a miss.

Each figure is the median of several rounds. It is CPU time, of all threads, so it counts the
writing behind and not the disk's moods; the store is on disk, and is not synced. The cost of
1,000 instances is the mean of ten cases in one store, so that both sizes pay for as much of the
store's upkeep: a lone small case ends before Oxigraph first flushes.
"""

import gc
import sys
import tempfile
import time
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from statistics import mean, median

from kgwf import Engine

ROUNDS = 3
FEW, MANY = 1_000, 10_000
EARLY, LATE = 100, 10_000
WINDOWS, WINDOW = 5, 20  # the steps that are timed from each of those on
BRANCHES, CASES = 30, 20

PREFIXES = """
@prefix wf:  <https://w3id.org/kgwf#> .
@prefix rdf: <http://www.w3.org/1999/02/22-rdf-syntax-ns#> .
@prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
@prefix :    <https://example.org/scaling#> .
"""
INSTANCES = """
:net a wf:Workflow ; wf:start :each ;
    wf:variable [ wf:name "xs" ; wf:type rdf:JSON ] , [ wf:name "ys" ; wf:type rdf:JSON ] .
:each a wf:Task ; wf:next wf:end ;
    wf:forEach [ wf:in "xs" ; wf:as "x" ; wf:collect "y" ; wf:into "ys" ] .
"""
LOOP = """
:net a wf:Workflow ; wf:start :work ;
    wf:variable [ wf:name "n" ; wf:type xsd:integer ; wf:default 0 ] .
:work a wf:Task ; wf:join wf:XOR ; wf:set [ wf:name "n" ; wf:value "?n + 1" ] ; wf:split wf:XOR ;
    wf:flow [ wf:when "?n < 1000000" ; wf:to :work ] ; wf:otherwise wf:end .
"""

Timings = dict[str, list[float]]


def branches(gate: str) -> str:
    names = [f":b{n}" for n in range(BRANCHES)]
    flows = f"wf:next {', '.join(names)}"
    if gate == "OR":
        guarded = (f'[ wf:when "?n > {n}" ; wf:to {name} ]' for n, name in enumerate(names))
        flows = f"wf:flow {', '.join(guarded)} ; wf:otherwise :b0"
    return f"""
        :net a wf:Workflow ; wf:start :split ;
            wf:variable [ wf:name "n" ; wf:type xsd:integer ; wf:default {BRANCHES} ] .
        :split a wf:RoutingTask ; wf:split wf:{gate} ; {flows} .
        :join a wf:RoutingTask ; wf:join wf:{gate} ; wf:next wf:end .
    """ + "".join(f"{name} a wf:Task ; wf:next :join .\n" for name in names)


@contextmanager
def loaded(turtle: str) -> Iterator[Engine]:
    with tempfile.TemporaryDirectory() as folder, Engine() as engine:
        path = Path(folder, "net.ttl")
        path.write_text(PREFIXES + turtle, "utf-8")
        engine.load(path)
        yield engine


@contextmanager
def timed(
    engine: Engine, into: list[float], clock: Callable[[], float] = time.process_time
) -> Iterator[None]:
    engine.query("ASK {}")  # a query waits until all that is written behind is in the store
    gc.collect()
    start = clock()
    yield
    engine.query("ASK {}")
    into.append(clock() - start)


def instances(timings: Timings) -> None:
    for count in (FEW, MANY):
        spent: Timings = defaultdict(list)
        data = {"xs": list(range(count))}
        with loaded(INSTANCES) as engine:
            for _ in range(MANY // count):
                with timed(engine, spent["create"]):
                    case = engine.launch("net", data)
                with timed(engine, spent["complete"]):
                    for item in engine.items():
                        engine.complete(item.id, {"y": item.data["x"]})
                assert engine.case(case.id).data["ys"] == data["xs"]
        with loaded(INSTANCES) as engine:
            for _ in range(MANY // count):
                case = engine.launch("net", data)
                assert len(engine.items()) == count
                with timed(engine, spent["cancel"]):
                    engine.cancel(case.id)
        for verb, seconds in spent.items():
            timings[f"{verb} {count}"].append(mean(seconds))


def loop(timings: Timings) -> None:
    with loaded(LOOP) as engine:
        case = engine.launch("net")

        def go_round(times: int) -> None:
            for _ in range(times):
                engine.complete(engine.items(case=case.id)[0].id)

        done = 0
        for step in (EARLY, LATE):
            go_round(step - done)
            for _ in range(WINDOWS):
                # This thread alone, which writes these steps to Oxigraph itself: others may still
                # be compacting the thousands before them.
                with timed(engine, timings[f"step {step}"], time.thread_time):
                    go_round(WINDOW)
            done = step + WINDOWS * WINDOW


def joins(timings: Timings) -> None:
    for gate in ("AND", "OR"):
        with loaded(branches(gate)) as engine, timed(engine, timings[gate]):
            for shift in range(CASES):  # each in another order, which the rule has not yet seen
                case = engine.launch("net")
                items = engine.items(case=case.id)
                for item in items[shift:] + items[:shift]:
                    engine.complete(item.id)
                assert (len(items), engine.case(case.id).status) == (BRANCHES, "completed")


def main() -> int:
    timings: Timings = defaultdict(list)
    measures: list[Callable[[Timings], None]] = [instances, loop, joins]
    for _ in range(ROUNDS):
        for measure in measures:
            measure(timings)
    targets = [(f"{verb} {MANY}", f"{verb} {FEW}", 12) for verb in ("create", "complete", "cancel")]
    missed = False
    for large, small, most in [*targets, (f"step {LATE}", f"step {EARLY}", 1.5), ("OR", "AND", 3)]:
        slow, fast = median(timings[large]), median(timings[small])
        miss = slow / fast > most
        missed |= miss
        print(
            f"{large:15} {slow:7.3f} s   {small:14} {fast:7.3f} s   "
            f"ratio {slow / fast:5.2f}, at most {most}{'   MISSED' * miss}"
        )
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
