"""Snapshots, and the proof that history is whole."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import kgwf
from kgwf.cli import output
from kgwf.cli.output import count, short
from kgwf.cli.registry import Panel, command
from kgwf.cli.session import Session
from kgwf.views import Verification


@command(Panel.STORE)
def snapshot(
    session: Session,
    label: Annotated[str | None, Argument(metavar="LABEL", help="A name to find it by.")] = None,
) -> None:
    """Commit the store as it is now to its git repository."""
    with session.open() as engine:
        taken = engine.snapshot(label)
    held = f"{count(taken.cases, 'case')}, {taken.changed:,} changed"
    told = f"Snapshot {short(taken.id)} is in {session.repository}: {held}."
    session.show(taken, lambda _: output.say(told))


@command(Panel.STORE)
def snapshots(session: Session) -> None:
    """List the snapshots, oldest first."""
    with session.open() as engine:
        found = engine.snapshots()
    headers = ("snapshot", "at", "cases", "changed", "label")
    rows = ((short(s.id), output.moment(s.at), s.cases, s.changed, s.label) for s in found)
    session.show(found, lambda _: output.table(headers, rows, "No snapshots."))


@command(Panel.STORE)
def restore(
    session: Session,
    snapshot: Annotated[str, Argument(metavar="SNAPSHOT", help="A label, an id, or `latest`.")],
    into: Annotated[Path, Option(metavar="DIR", help="Where to make the store.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a store there.")] = False,
) -> None:
    """Make a store of a snapshot. It needs only the repository."""
    restored = kgwf.restore(session.repository, snapshot, into, overwrite=overwrite)
    told = f"Restored snapshot {short(restored.id)} into {into}: {count(restored.cases, 'case')}."
    session.show(restored, lambda _: output.say(told))


@command(Panel.STORE)
def verify(session: Session) -> None:
    """Recompute every receipt, and replay each case against its stored state."""
    with session.open() as engine:
        verification = engine.verify()
    session.show(verification, _print_verification)
    if not verification.ok:
        raise Exit(1)


def _print_verification(found: Verification) -> None:
    checked = f"{count(found.cases, 'case')} and {count(found.steps, 'step')}"
    if found.ok:
        output.say(f"Verified {checked}: nothing differs.")
        return
    rows = ((short(each.case), each.step, each.message) for each in found.differences)
    output.table(("case", "step", "difference"), rows)
    output.say(f"Checked {checked}: {count(len(found.differences), 'difference')}.")
