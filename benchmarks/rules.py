"""What depth costs in a tree of rules: the search alone, and a whole case that it decides."""

import sys
import tempfile
from pathlib import Path
from statistics import median
from time import perf_counter

from kgwf import Engine

LEVELS, TARGET, ROUNDS = 20, 25, 15


def workflow(levels: int) -> str:
    rules = "".join(
        f':r{n} wf:when "?amount > {n}" ; wf:then :worklet'
        + (f" ; wf:ifTrue :r{n + 1} .\n" if n < levels else " .\n")
        for n in range(1, levels + 1)
    )
    return f"""
        @prefix wf:  <https://w3id.org/kgwf#> .
        @prefix xsd: <http://www.w3.org/2001/XMLSchema#> .
        @prefix :    <https://example.org/depth{levels}#> .
        :main a wf:Workflow ; wf:name "depth{levels}" ; wf:start :decide ;
            wf:variable [ wf:name "amount" ; wf:type xsd:integer ] .
        :decide a wf:Task ; wf:rules :r1 ; wf:next wf:end .
        :worklet a wf:Workflow ; wf:start :done .
        :done a wf:RoutingTask ; wf:next wf:end .
        {rules}"""


def seconds(action, times: int) -> float:
    begin = perf_counter()
    for _ in range(times):
        action()
    return (perf_counter() - begin) / times


def main() -> int:
    data = {"amount": 1000}
    searches, cases = {}, {}
    with tempfile.TemporaryDirectory() as folder, Engine() as engine:
        for levels in (1, LEVELS):
            path = Path(folder, "depth.ttl")
            path.write_text(workflow(levels), "utf-8")
            name = engine.load(path).name
            tree = engine._core.rules.tree(f"https://example.org/depth{levels}#r1")
            assert len(tree.search(data, None).path) == levels
            assert engine.launch(name, data).status == "completed"
            searches[levels] = lambda tree=tree: tree.search(data, None)
            cases[levels] = lambda name=name: engine.launch(name, data)
        missed = False
        for what, actions, times in (("search", searches, 2000), ("case", cases, 20)):
            rounds = [[seconds(each, times) for each in actions.values()] for _ in range(ROUNDS)]
            one, deep = map(median, zip(*rounds, strict=True))
            print(
                f"{what}: one rule {one * 1e6:.1f} µs, {LEVELS} levels {deep * 1e6:.1f} µs, "
                f"ratio {deep / one:.1f} (target: at most {TARGET})"
            )
            missed |= deep / one > TARGET
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
