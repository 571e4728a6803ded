"""Defines the commands that report on a case's history and on the state of the store."""

from typer import Exit

from kgwf import Receipt
from kgwf.cli import output, showing
from kgwf.cli.declaring import Panel, command
from kgwf.cli.options import CaseId
from kgwf.cli.output import moment
from kgwf.cli.session import Session
from kgwf.views import Health, Stats


@command(Panel.HISTORY)
def history(session: Session, case_id: CaseId) -> None:
    """List a case's events, oldest first."""
    with session.open() as engine:
        events = engine.history(case_id)
    session.show(events, showing.events)


@command(Panel.HISTORY)
def receipts(session: Session, case_id: CaseId) -> None:
    """List the receipts of a case's commands, with their chain of hashes."""
    with session.open() as engine:
        found = engine.receipts(case_id)
    session.show(found, _print_receipts)


def _print_receipts(found: list[Receipt]) -> None:
    """Show each hash whole, as --knowledge-at takes it."""
    rows = (
        (r.step, moment(r.at), r.action, r.task, r.actor, ", ".join(r.enabled), r.hash)
        for r in found
    )
    output.table(("step", "at", "action", "task", "actor", "enabled", "hash"), rows)


@command(Panel.STORE)
def stats(session: Session) -> None:
    """Count the cases by status, and the open items, timers and incidents."""
    with session.open() as engine:
        counted = engine.stats()
    session.show(counted, _print_stats)


def _print_stats(stats: Stats) -> None:
    output.fields(
        [
            ("cases", sum(stats.cases.values())),
            *((f"  {status}", number) for status, number in stats.cases.items() if number),
            ("open items", stats.items),
            ("timers", stats.timers),
            ("incidents", stats.incidents),
            ("steps", stats.steps),
        ]
    )


@command(Panel.STORE)
def health(session: Session) -> None:
    """Say whether the engine can do its work. If not, the exit status is 1."""
    with session.open() as engine:
        found = engine.health()
    session.show(found, _print_health)
    if not found.ok:
        raise Exit(1)


def _print_health(found: Health) -> None:
    output.say("Healthy." if found.ok else "Not healthy:")
    for problem in found.problems:
        output.say(f"  {problem}")
    if found.role == "follower":
        passing = ", and passes commands on to the leader" if found.ok else ""
        output.say(f"It is a follower{passing}.")
