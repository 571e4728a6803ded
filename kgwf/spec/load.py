"""Checking a file's workflows, and making a version of each."""

from dataclasses import dataclass, replace
from pathlib import PurePath

from pyoxigraph import RdfFormat, parse

from kgwf.errors import Problem, SpecError
from kgwf.model import Spec
from kgwf.net import quads, races, soundness
from kgwf.spec import stored
from kgwf.spec.compiler import Compiled
from kgwf.spec.graph import Graph, Node
from kgwf.spec.source import Source


@dataclass(frozen=True)
class Checked:
    main: Spec
    specs: list[Spec]  # each workflow of the file
    warnings: list[Problem]
    lines: dict[str, list[str]]  # by version: the triple lines of its graph
    labels: dict[str, list[str]]  # by version: its triple lines for vocab.LABEL_GRAPH


def check(source: Source, *, allow_unsound: bool = False) -> Checked:
    """Validate and compile every workflow of a source. Raises SpecError with all its problems."""
    graph = Graph(source.triples, source.prefixes)
    drafts = {workflow: stored.draft(workflow) for workflow in graph.of_class("Workflow")}
    if not drafts:
        raise SpecError(source.name, [Problem("the file has no workflow")])
    main = _main(drafts, source.name)
    versions = {workflow: stored.identify(draft) for workflow, draft in drafts.items()}
    problems = [*source.warnings, *(finding.problem() for finding in graph.findings)]
    _settle(source.name, problems)

    specs, lines, labels = {}, {}, {}
    for workflow, (version, authored) in versions.items():
        # By the way that a reopened store takes, so that both give the same Spec.
        text = "".join(f"{line} .\n" for line in authored)
        spec = specs[workflow] = stored.restore(version, parse(text, RdfFormat.N_TRIPLES))
        lines[version] = list(dict.fromkeys([*authored, *quads.lines(spec)]))
        labels[version] = stored.labels(drafts[workflow])
        unsound = soundness.check(spec)
        if allow_unsound:
            unsound = [replace(problem, warning=True) for problem in unsound]
        for problem in (*unsound, *races.check(spec)):
            problems.append(replace(problem, node=problem.node and graph.shorten(problem.node)))
    warnings = _settle(source.name, problems)
    return Checked(specs[main], list(specs.values()), warnings, lines, labels)


def _settle(name: str, problems: list[Problem]) -> list[Problem]:
    """Raise if there are errors, which come first. Otherwise give the warnings."""
    problems = sorted(dict.fromkeys(problems), key=lambda problem: problem.warning)
    if problems and not problems[0].warning:
        raise SpecError(name, problems)
    return problems


def _main(drafts: dict[Node, Compiled], file: str) -> Node:
    """The workflow that no other calls; of several, the one named like the file, or the first."""
    called = {layout.net for draft in drafts.values() for layout in draft.layouts[1:]}
    candidates = [workflow for workflow in drafts if workflow not in called] or list(drafts)
    namesakes = [workflow for workflow in candidates if workflow.name == PurePath(file).stem]
    if len(candidates) > 1 and not namesakes:
        candidates[0].warn(
            f"this is taken as the main one of the file's {len(drafts)} workflows; "
            "to choose another, name the file after it"
        )
    return (namesakes or candidates)[0]
