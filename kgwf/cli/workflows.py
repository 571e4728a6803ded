"""Defines the commands that check, load, convert and draw workflows, and migrate cases."""

import os
from pathlib import Path
from typing import Annotated, Any, Literal

from typer import Argument, BadParameter, Exit, Option

import kgwf
from kgwf import KgwfError, SpecError
from kgwf.cli import options, output, showing
from kgwf.cli.declaring import Panel, command
from kgwf.cli.options import Actor, AllowUnsound, Output
from kgwf.cli.output import count, short
from kgwf.cli.session import Session
from kgwf.errors import Problem
from kgwf.views import Migration, Workflow

Picture = Literal["mermaid", "dot", "svg"]
_PICTURES: dict[str, Picture] = {".svg": "svg", ".dot": "dot", ".gv": "dot"}
_SPEC_ENDINGS = (".ttl", ".trig", ".nt", ".jsonld", ".rdf", ".yawl", ".bpmn", ".bpmn2", ".xml")


@command(Panel.WORKFLOWS)
def validate(
    session: Session,
    files: Annotated[list[Path], Argument(metavar="FILE", help="RDF, YAWL or BPMN.")],
    allow_unsound: AllowUnsound = False,
) -> None:
    """Check files for syntax, shape and soundness. It needs no store."""
    reports: list[dict[str, Any]] = []
    for file in files:
        workflow, problems = None, []
        try:
            workflow = kgwf.validate(file, allow_unsound=allow_unsound)
        except KgwfError as error:
            problems = error.problems if isinstance(error, SpecError) else [Problem(str(error))]
            if not session.json:
                output.error(str(error))
        if workflow and not session.json:
            showing.warnings(file, workflow)
            output.say(f"{file}: workflow '{workflow.name}' is valid.")
        ok = workflow is not None
        reports.append({"file": file, "ok": ok, "workflow": workflow, "problems": problems})
    if session.json:
        output.print_json(reports)
    if not all(report["ok"] for report in reports):
        raise Exit(1)


@command(Panel.WORKFLOWS)
def load(
    session: Session,
    files: Annotated[list[Path], Argument(metavar="FILE", help="RDF, YAWL or BPMN.")],
    allow_unsound: AllowUnsound = False,
    actor: Actor = None,
) -> None:
    """Check files and make their workflows current. Running cases stay on their versions."""
    session.check_first(files[0], allow_unsound=allow_unsound)
    loaded = []
    with session.open(create=True) as engine:
        for file in files:
            loaded.append(engine.load(file, allow_unsound=allow_unsound, actor=actor))
            if not session.json:
                _print_loaded(file, loaded[-1])
    if session.json:
        output.print_json(loaded if len(files) > 1 else loaded[0])


def _print_loaded(file: Path, workflow: Workflow) -> None:
    showing.warnings(file, workflow)
    if file.suffix.lower() == ".xrs":
        return output.say(f"Loaded the rules for '{workflow.name}'.")
    output.say(f"Loaded '{workflow.name}', version {short(workflow.version)}.")
    if workflow.variables:
        output.say(f"Its variables: {', '.join(map(showing.declared, workflow.variables))}.")
    if workflow.inputs != workflow.variables:
        output.say(
            f"A launch may give: {', '.join(each.name for each in workflow.inputs) or 'none'}."
        )
    return None


@command(Panel.WORKFLOWS)
def workflows(
    session: Session,
    all_versions: Annotated[bool, Option("--all-versions", help="Earlier ones too.")] = False,
) -> None:
    """List the loaded workflows."""
    with session.open() as engine:
        found = engine.workflows(all_versions=all_versions)
    rows = (
        (
            each.name,
            short(each.version),
            ", ".join(["current"] * (all_versions and each.current) + ["worklet"] * each.worklet)
            or None,
            each.label,
            showing.starts(each),
            ", ".join(map(showing.declared, each.variables)),
            None
            if each.inputs == each.variables
            else ", ".join(v.name for v in each.inputs) or "none",
        )
        for each in found
    )
    headers = ("workflow", "version", "use", "label", "starts", "variables", "inputs")
    session.show(found, lambda _: output.table(headers, rows, "No workflows."))


@command(Panel.WORKFLOWS)
def convert(
    session: Session,
    file: Annotated[Path, Argument(metavar="FILE", help="A YAWL specification or a BPMN model.")],
    to: Output = None,
) -> None:
    """Write a YAWL or BPMN file as Turtle that runs the same."""
    from kgwf.formats.converting import as_turtle
    from kgwf.formats.sources import read_foreign

    _spare(file, to)
    turtle, warnings = as_turtle(read_foreign(file))
    for warning in () if session.json else warnings:
        output.warn(f"{file}: {warning}")
    _deliver(session, turtle, to, format="turtle", warnings=[str(each) for each in warnings])


@command(Panel.WORKFLOWS)
def draw(
    session: Session,
    what: Annotated[
        str, Argument(metavar="WHAT", help="A file, a loaded workflow's name, or a case's id.")
    ],
    format: Annotated[
        Picture | None, Option(help="By default as the output file ends, or else mermaid.")
    ] = None,
    to: Output = None,
) -> None:
    """Draw a workflow, or a case with its marking."""
    chosen = format or _PICTURES.get(to.suffix.lower() if to else "", "mermaid")
    if to and not format and to.suffix.lower() in (".png", ".pdf", ".jpg", ".jpeg"):
        raise BadParameter("the formats are Mermaid, DOT and SVG; try .svg.", param_hint="--output")
    if os.path.isfile(what) or os.sep in what or what.lower().endswith(_SPEC_ENDINGS):
        _spare(Path(what), to)
        picture = kgwf.draw_file(what, chosen)
    else:
        with session.open() as engine:
            picture = engine.draw(what, chosen)
    _deliver(session, picture, to, format=chosen)


def _spare(source: Path, target: Path | None) -> None:
    if target and target.exists() and source.exists() and source.samefile(target):
        raise BadParameter("that is the input file; name another.", param_hint="--output")


def _deliver(session: Session, text: str, to: Path | None, **facts: Any) -> None:
    to = None if str(to) == "-" else to
    if to or not session.json:
        output.document(text, to)
    if session.json:
        output.print_json(facts | ({"file": to} if to else {"text": text}))
    elif to:
        output.note(f"Wrote {to}.")


@command(Panel.WORKFLOWS)
def migrate(
    session: Session,
    workflow: Annotated[str, Argument(metavar="WORKFLOW", help="A workflow's name.")],
    to: Annotated[str | None, Option(metavar="VERSION", help="By default the current one.")] = None,
    cases: Annotated[
        list[str] | None, Option("--case", metavar="CASE", help="Only this case. Repeatable.")
    ] = None,
    rename: Annotated[
        list[str] | None,
        Option(metavar="OLD=NEW", help="A task, condition or net with a new name. Repeatable."),
    ] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Only say which cases fit.")] = False,
    actor: Actor = None,
) -> None:
    """Move open cases to another version. One that does not fit is left alone."""
    renames = options.pairs(rename, "--rename")
    with session.open() as engine:
        results = engine.migrate(
            workflow, to=to, cases=cases, rename=renames, dry_run=dry_run, actor=actor
        )
    session.show(results, _print_migrations)


def _print_migrations(results: list[Migration]) -> None:
    rows = (
        (short(m.case), "migrated" if m.migrated else "fits" if m.fits else "left alone", m.reason)
        for m in results
    )
    output.table(("case", "result", "reason"), rows, "No open case is on another version.")
    if misfits := sum(not each.fits for each in results):
        output.warn(f"{count(misfits, 'case')} of {len(results):,} did not fit.")
