"""Runs the seeded tests for much longer than `make test` does, and adds up what they have done.

Every part runs, whatever fails. A test gives its counts to pytest's `record_property`, and they
count only if it passes. The one argument is the share of each part to run, which is 1 by default.
"""

import math
import os
import subprocess
import sys
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple
from xml.etree import ElementTree

COUNTS = ("seeds", "simulated steps", "kills", "fuzzed inputs", "faults on PostgreSQL")


class Part(NamedTuple):
    variable: str  # that tells its tests how much to do
    amount: int
    tests: list[str]


class Result(NamedTuple):
    passed: bool
    line: str
    counts: Counter[str]


FAULTS = Part("KGWF_FAULTS", 200, ["server/test_faults.py"])
OTHERS = [
    Part("KGWF_SEEDS", 450, ["runtime/test_simulation.py"]),
    Part("KGWF_KILLS", 75, ["history/snapshots/test_kills.py"]),
    Part("KGWF_KILLS", 25, ["core/test_durability.py"]),
    Part(
        "KGWF_FUZZ",
        30,
        [
            "formats/bpmn/test_bpmn_files.py::test_a_damaged_model_is_read_or_refused",
            "formats/yawl/test_reading.py::test_damaged_files_are_read_or_refused",
            "rules/test_rule_sets.py::test_a_mangled_rule_set_is_read_or_refused",
            "services/people/test_random_work.py",
            "shacl/test_changes.py::test_fuzzed_shapes_of_shacl_core",
            "spec/test_versions.py::test_a_damaged_spec_is_refused_or_comes_back_the_same",
            "store/test_faults.py::test_fuzzed_journals_give_a_prefix_or_an_error",
            "expressions/test_dialects.py::test_python_expressions_agree_with_python",
            "expressions/test_inference.py::test_what_is_inferred_holds_for_any_values",
            "expressions/test_random_expressions.py",
        ],
    ),
]


def run(part: Part, share: float) -> Result:
    amount, began = math.ceil(part.amount * share), time.monotonic()
    value = f"0-{amount}" if part.variable == "KGWF_SEEDS" else str(amount)
    name = f"{part.variable}={value} {part.tests[0] if len(part.tests) == 1 else 'the fuzzers'}"
    # The faults mostly wait, so they run beside the rest, but their leases must not starve.
    command = [sys.executable, "-m", "pytest", "-q", "-o", "tmp_path_retention_policy=failed"]
    command = [*command, "-s"] if part is FAULTS else ["nice", *command, "-n", "2"]
    with TemporaryDirectory() as folder:
        report = Path(folder, "report.xml")
        command += [f"--junitxml={report}", "-o", "junit_family=xunit1"]
        command += [f"tests/{test}" for test in part.tests]
        print(f"== {name}", flush=True)
        # With CI set, a test fails where it would be skipped for want of a program.
        environment = os.environ | {part.variable: value, "CI": "true"}
        passed = subprocess.run(command, env=environment).returncode == 0
        counts = counted(report) if report.exists() else Counter()
    seconds = time.monotonic() - began
    return Result(passed, f"{'passed' if passed else 'FAILED'} in {seconds:4.0f} s: {name}", counts)


def counted(report: Path) -> Counter[str]:
    counts: Counter[str] = Counter()
    for test in ElementTree.parse(report).iter("testcase"):
        if not any(each.tag in ("failure", "error") for each in test):
            for each in test.iter("property"):
                counts[each.attrib["name"]] += int(each.attrib["value"])
    return counts


def main(share: float) -> int:
    with ThreadPoolExecutor() as pool:
        faults = pool.submit(run, FAULTS, share)
        results = [*(run(part, share) for part in OTHERS), faults.result()]
    counts = sum((result.counts for result in results), Counter[str]())
    print("", *(result.line for result in results), "", sep="\n")
    print(*(f"{counts[name]:12,}  {name}" for name in COUNTS), sep="\n")
    return 0 if all(result.passed for result in results) else 1


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 1))
