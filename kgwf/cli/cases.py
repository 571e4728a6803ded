"""Defines the commands that launch cases, show them, and steer them as a whole."""

from contextlib import suppress
from pathlib import Path
from typing import Annotated, cast

from typer import Argument, BadParameter, Option

from kgwf import Case, ConflictError, Engine, KgwfError, NotFoundError
from kgwf.cli import filtering, options, output, showing
from kgwf.cli.declaring import Panel, command
from kgwf.cli.options import (
    Actor,
    CaseId,
    CaseOrItemId,
    DataFile,
    LaunchKey,
    Limit,
    Offset,
    Quiet,
    Reason,
    Sets,
)
from kgwf.cli.output import count, moment, short
from kgwf.cli.session import Session
from kgwf.history.views import PastCase
from kgwf.text import read_any_json
from kgwf.views import Variable

WorkflowName = Annotated[str, Argument(metavar="WORKFLOW", help="A loaded workflow's name.")]


@command(Panel.CASES, keyed=True)
def launch(
    session: Session,
    workflow: WorkflowName,
    sets: Sets = None,
    data: DataFile = None,
    key: LaunchKey = None,
    at: Annotated[str | None, Option(metavar="TIME", help="Launch it then.")] = None,
    after: Annotated[str | None, Option(metavar="DURATION", help="Launch it later.")] = None,
    actor: Actor = None,
    quiet: Quiet = False,
) -> None:
    """Start a case."""
    when, delay = options.instant(at, "--at"), options.duration(after, "--after")
    if at and after:
        raise BadParameter("give either --at or --after, not both.")
    with session.open() as engine:
        known = {each.name: (each.variables, each.undeclared) for each in engine.workflows()}
        if workflow not in known and Path(workflow).suffix and Path(workflow).is_file():
            raise NotFoundError(
                f"{workflow} is a file, and `launch` takes a loaded workflow's name. "
                "`kgwf load` it first, or use `kgwf run`."
            )
        values = options.data(sets, data, *known.get(workflow, ([], False)))
        before = workflow in known and showing.had_key(engine, workflow, key)
        with options.advising_set(values):
            launched = engine.launch(workflow, values, key, actor=actor, at=when, after=delay)
        outlook = showing.Outlook.of(engine, launched.id)
    if session.json or quiet:
        return session.show(launched, lambda _: showing.ids([launched]))
    showing.launched(launched, before=before)
    return outlook.print()


@command(Panel.CASES, keyed=True)
def launch_many(
    session: Session,
    workflow: WorkflowName,
    data: Annotated[Path, Option(metavar="FILE.json", help="A JSON list: an object a case.")],
    actor: Actor = None,
    quiet: Quiet = False,
) -> None:
    """Start several cases, all or none."""
    rows = read_any_json(data)
    expected = 'expected a JSON list of objects, such as [{"amount": 5}].'
    if not isinstance(rows, list):
        raise KgwfError(f"{data}: {expected}")
    for number, row in enumerate(rows, 1):
        if not isinstance(row, dict):
            raise KgwfError(f"{data}: element {number} of {len(rows)}: {expected}")
    with session.open() as engine:
        launched = engine.launch_many(workflow, rows, actor=actor)
    told = f"Launched {count(len(launched), 'case')} of '{workflow}'."
    session.show(launched, showing.ids if quiet else lambda _: output.say(told))


@command(Panel.CASES)
def cases(
    session: Session,
    workflow: Annotated[str | None, Option(metavar="NAME", help="Only this workflow's.")] = None,
    status: Annotated[
        str | None, Option("--status", metavar="STATUS", help="Such as running or completed.")
    ] = None,
    limit: Limit = None,
    offset: Offset = 0,
    quiet: Quiet = False,
    key: filtering.WithKey = None,
    where: filtering.Where = None,
    version: filtering.OfVersion = None,
    sort: Annotated[
        str, Option(metavar="ORDER", help="launched, updated or key; a minus turns it.")
    ] = "launched",
    total: filtering.Total = False,
) -> None:
    """List cases, in the order of their launch."""
    values = options.pairs(where, "--where")
    with session.open() as engine:
        found = engine.cases(
            status=status,
            workflow=workflow,
            limit=limit,
            offset=offset,
            key=key,
            where=values,
            version=version,
            sort=sort,
            total=total,
        )
        filtering.remark(engine, found, workflow, None, values)
    session.show(found, showing.ids if quiet else _print_cases)


def _print_cases(found: list[Case]) -> None:
    rows = (
        (short(c.id), c.workflow, c.status, len(c.incidents) or None, moment(c.launched_at), c.key)
        for c in found
    )
    output.table(("case", "workflow", "status", "incidents", "launched", "key"), rows, "No cases.")


@command(Panel.CASES)
def case(
    session: Session,
    case_id: CaseId,
    at: Annotated[
        str | None, Option(metavar="TIME_OR_STEP", help="As it was then, or after that step.")
    ] = None,
) -> None:
    """Show a case: its data, marking, open items and incidents."""
    if at is not None:
        with session.open() as engine:
            past = engine.case(case_id, at=at)
        return session.show(cast(PastCase, past), _print_past)
    with session.open() as engine:
        outlook = showing.Outlook.of(engine, case_id)
    session.show(outlook.case, _print_case)
    if not session.json and outlook.case.status not in showing.ENDED:
        output.say()
        outlook.print()
    return None


def _print_past(past: PastCase) -> None:
    _print_case(past)
    if past.items:
        output.say()
        showing.items(past.items, of_one_case=True)
    if past.incidents:
        output.say()
        showing.incidents(past.incidents)


def _print_case(case: Case) -> None:
    tokens = (f"{place} ({n})" if n > 1 else place for place, n in case.marking.items())
    output.fields(
        [
            ("case", case.id),
            ("workflow", f"{case.workflow}, version {short(case.version)}"),
            ("status", case.status),
            ("key", case.key),
            ("launched", moment(case.launched_at)),
            ("updated", moment(case.updated_at)),
            ("steps", case.steps),
            ("tokens", ", ".join(tokens)),
        ]
    )
    if case.data:
        output.say()
        output.table(("variable", "value"), case.data.items(), keep_blank=True)


@command(Panel.CASES)
def why(session: Session, case_id: CaseId) -> None:
    """Say what a case is waiting for."""
    with session.open() as engine:
        reasons = engine.why(case_id)
    if not session.json and [reason.kind for reason in reasons] == ["ended"]:
        output.say(f"It waits for nothing: {reasons[0].message}.")
    else:
        session.show(reasons, showing.reasons)


@command(Panel.CASES, keyed=True)
def set_data(
    session: Session,
    id: CaseOrItemId,
    sets: Sets = None,
    data: DataFile = None,
    actor: Actor = None,
) -> None:
    """Change variables of a case, or those that an item's task sees."""
    if not (sets or data):
        raise BadParameter("give the values with --set NAME=VALUE or --data FILE.json.")
    showing.step(
        session,
        "Changed the data",
        lambda e: e.set_data(id, options.data(sets, data, *_variables(e, id)), actor=actor),
    )


def _variables(engine: Engine, id: str) -> tuple[list[Variable], bool]:
    """Return the variables of a case, and whether it takes others.

    Only the engine knows which of them an item may change.
    """
    with suppress(NotFoundError):
        version = engine.case(id).version
        for workflow in engine.workflows(all_versions=True):
            if workflow.version == version:
                return workflow.variables, workflow.undeclared
    with suppress(NotFoundError, ConflictError):
        return [], engine.item(id).undeclared
    failed = {each.workflow for each in engine.incidents(code="Launch") if each.id.startswith(id)}
    for workflow in engine.workflows() if failed else ():
        if workflow.name in failed:  # its data may have other names, which `null` takes out
            return workflow.variables, True
    return [], False


@command(Panel.CASES, keyed=True)
def suspend(session: Session, id: CaseOrItemId, reason: Reason = None, actor: Actor = None) -> None:
    """Hold a case or an item: it leaves the worklist, and its timers wait."""
    showing.step(session, "Suspended", lambda e: e.suspend(id, reason, actor=actor))


@command(Panel.CASES, keyed=True)
def resume(session: Session, id: CaseOrItemId, actor: Actor = None) -> None:
    """Let a suspended case or item go on."""
    showing.step(session, "Resumed", lambda e: e.resume(id, actor=actor))


@command(Panel.CASES, keyed=True)
def cancel(session: Session, case_id: CaseId, reason: Reason = None, actor: Actor = None) -> None:
    """Cancel a case, with all of its items, sub-nets and timers."""
    showing.step(session, "Cancelled", lambda e: e.cancel(case_id, reason, actor=actor))


@command(Panel.CASES, keyed=True)
def cancel_region(
    session: Session,
    case_id: CaseId,
    region: Annotated[str, Argument(metavar="REGION", help="A region's name.")],
    reason: Reason = None,
    actor: Actor = None,
) -> None:
    """Cancel the tasks and empty the conditions of a named region."""
    showing.step(
        session, "Cancelled", lambda e: e.cancel_region(case_id, region, reason, actor=actor)
    )


@command(Panel.CASES, keyed=True)
def compensate(
    session: Session, case_id: CaseId, reason: Reason = None, actor: Actor = None
) -> None:
    """Stop a case and undo its completed work, also if it has ended."""
    showing.step(session, "Began to undo", lambda e: e.compensate(case_id, reason, actor=actor))
