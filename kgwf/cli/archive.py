"""Defines the commands that take snapshots, verify history and take cases out of the store."""

from collections import Counter
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

import kgwf
from kgwf.cli import options, output, progress
from kgwf.cli.declaring import Panel, command
from kgwf.cli.options import Actor, CaseId, Reason
from kgwf.cli.output import count, short
from kgwf.cli.session import Session
from kgwf.history.snapshots import Diff, Snapshot, Snapshots
from kgwf.history.views import Erasure, FactErasure, Proof, Pruning
from kgwf.views import Verification


@command(Panel.STORE)
def snapshot(
    session: Session,
    label: Annotated[str | None, Argument(metavar="LABEL", help="A name to find it by.")] = None,
) -> None:
    """Commit the store as it is now to its git repository."""
    with session.open() as engine, progress.shown("Taking a snapshot"):
        taken = engine.snapshot(label)
    held = f"{count(taken.cases, 'case')}, {taken.changed:,} changed"
    where = f"at {session.url}" if session.url else f"in {session.repository}"
    told = f"Snapshot {short(taken.id)} is {where}: {held}."
    session.show(taken, lambda _: output.say(f"{told} Its root is {taken.root}"))


@command(Panel.STORE)
def snapshots(session: Session) -> None:
    """List the snapshots, oldest first."""
    if _repository_alone(session):
        found = Snapshots(session.repository).list()
    else:
        with session.open() as engine:
            found = engine.snapshots()
    headers = ("snapshot", "at", "cases", "changed", "label")
    rows = ((short(s.id), output.moment(s.at), s.cases, s.changed, s.label) for s in found)
    session.show(found, lambda _: output.table(headers, rows, "No snapshots."))


def _repository_alone(session: Session) -> bool:
    """Tell whether to read a repository of snapshots without its store.

    That is needed after the loss of a store, when someone must pick a snapshot to restore.
    """
    return session.url is None and session.repository.is_dir() and not session.has_store


@command(Panel.STORE)
def restore(
    session: Session,
    snapshot: Annotated[str, Argument(metavar="SNAPSHOT", help="A label, an id, or `latest`.")],
    into: Annotated[Path, Option(metavar="DIR", help="Where to make the store.")],
    overwrite: Annotated[bool, Option("--overwrite", help="Replace a store there.")] = False,
) -> None:
    """Make a store of a snapshot. It needs only the repository."""
    with progress.shown("Restoring"):
        restored = kgwf.restore(session.repository, snapshot, into, overwrite=overwrite)
    told = f"Restored snapshot {short(restored.id)} into {into}: {count(restored.cases, 'case')}."
    session.show(restored, lambda _: output.say(told))


@command(Panel.STORE)
def verify(
    session: Session,
    against: Annotated[
        str | None,
        Option(metavar="SNAPSHOT", help="Also find the cases lost, cut or rewritten since."),
    ] = None,
) -> None:
    """Recompute every receipt, and replay each case against its stored state."""
    with session.open() as engine, progress.shown("Verifying"):
        verification = engine.verify(against)
    session.show(verification, _print_verification)
    if not verification.ok:
        raise Exit(1)


def _print_verification(found: Verification) -> None:
    checked = f"{count(found.cases, 'case')} and {count(found.steps, 'step')}"
    if isinstance(found, Proof):
        output.say(f"Against snapshot {short(found.snapshot.id)}, with root {found.snapshot.root}.")
        for how, number in sorted(Counter(each.how for each in found.removed).items()):
            output.say(
                f"Of its cases, {number:,} {'is' if number == 1 else 'are'} marked as {how}."
            )
    if found.ok:
        output.say(f"Verified {checked}: nothing differs.")
        return
    rows = ((short(each.case), each.step, each.message) for each in found.differences)
    output.table(("case", "step", "difference"), rows)
    output.say(f"Checked {checked}: {count(len(found.differences), 'difference')}.")


@command(Panel.STORE)
def diff(
    session: Session,
    a: Annotated[str, Argument(metavar="A", help="The earlier snapshot.")],
    b: Annotated[str, Argument(metavar="B", help="The later one.")] = "latest",
) -> None:
    """Say which versions, cases and facts changed from one snapshot to another."""
    if _repository_alone(session):
        found = Snapshots(session.repository).diff(a, b)
    else:
        with session.open() as engine:
            found = engine.diff(a, b)
    session.show(found, _print_diff)


def _print_diff(found: Diff) -> None:
    rows = [
        (change, kind[:-1], each)
        for kind in ("specs", "cases", "facts")
        for change in ("added", "changed", "removed")
        for each in getattr(found, f"{kind}_{change}", ())
    ]
    rows += (("changed", "graph", graph) for graph in found.other_graphs)
    output.table(("change", "of", "which"), rows, "Nothing differs.")


@command(Panel.STORE)
def drop_snapshots(
    session: Session,
    snapshots: Annotated[list[str], Argument(metavar="SNAPSHOT...", help="Labels or ids.")],
    force: Annotated[
        bool, Option("--force", help="Also if no other snapshot holds a pruned case.")
    ] = False,
) -> None:
    """Delete snapshots for good. Later ones get new ids."""
    with session.open() as engine, progress.shown("Dropping"):
        dropped = engine.drop_snapshots(snapshots, force=force)
    session.show(dropped, lambda _: output.say(f"Dropped {count(len(dropped), 'snapshot')}."))


@command(Panel.STORE)
def prune(
    session: Session,
    older_than: Annotated[
        str, Option(metavar="DURATION", help="How long ago a case must have ended, such as 90d.")
    ],
    dry_run: Annotated[bool, Option("--dry-run", help="Only say what would go.")] = False,
    actor: Actor = None,
) -> None:
    """Drop the finished cases of some age that the latest snapshot holds."""
    age = options.duration(older_than, "--older-than")
    with session.open() as engine, progress.shown("Pruning"):
        pruning = engine.prune(age, dry_run=dry_run, actor=actor)
    session.show(pruning, lambda _: _print_pruning(pruning, "Would prune" if dry_run else "Pruned"))


def _print_pruning(pruning: Pruning, verb: str) -> None:
    held = pruning.snapshot if pruning.cases else None
    where = f", held by snapshot {short(held.id)}" if held else ""
    output.say(f"{verb} {count(len(pruning.cases), 'case')}{where}.")
    if pruning.unsaved:
        output.say(f"Kept {count(pruning.unsaved, 'case')} of that age until `kgwf snapshot`.")
    if pruning.undelivered:
        output.say(f"Kept {count(pruning.undelivered, 'case')} until `kgwf groups` catch up.")


@command(Panel.STORE)
def erase(session: Session, case_id: CaseId, actor: Actor = None) -> None:
    """Remove a case with its data and history, and leave a marker. An open one is cancelled."""
    with session.open() as engine:
        erasure = engine.erase(case_id, actor=actor)
    session.show(erasure, _print_erasure)


def _print_erasure(erasure: Erasure) -> None:
    others = {
        "kept message": erasure.messages,
        "remembered answer": erasure.answers,
        "cornerstone": erasure.cornerstones,
        "actor's name": erasure.actors,
    }
    also = "".join(f", {count(number, noun)}" for noun, number in others.items() if number)
    output.say(f"Erased case {erasure.case}{also}.")
    _print_remains(erasure.snapshots)


@command(Panel.STORE)
def erase_facts(
    session: Session,
    subject: options.Subject,
    predicate: options.Predicate = None,
    object: options.Object = None,
    erase_cases: Annotated[
        bool, Option("--erase-cases", help="Also erase the cases that carried such a fact.")
    ] = False,
    actor: Actor = None,
    reason: Reason = None,
) -> None:
    """Take the facts that `blame` shows out of the knowledge graph and its history, for good."""
    with session.open() as engine, progress.shown("Erasing"):
        erasure = engine.erase_facts(
            subject, predicate, object, erase_cases=erase_cases, actor=actor, reason=reason
        )
    session.show(erasure, _print_fact_erasure)


def _print_fact_erasure(erasure: FactErasure) -> None:
    output.say(f"Erased {count(erasure.facts, 'fact')} from the knowledge graph and its history.")
    if erasure.erased_cases:
        output.say(f"Erased the cases that carried one: {' '.join(erasure.erased_cases)}")
    if erasure.cases:
        output.say(f"These cases still carry one: {' '.join(erasure.cases)}")
        output.say("Run this again with --erase-cases to erase them.")
    if erasure.mentions:
        output.say(f"The text of a value is also in: {' '.join(erasure.mentions)}")
    _print_remains(erasure.snapshots)


def _print_remains(held: list[Snapshot]) -> None:
    output.say("Its text stays in the store's files until `kgwf compact`.")
    if held:
        output.say(f"It is still in {count(len(held), 'snapshot')}:")
        rows = ((short(each.id), output.moment(each.at), each.label) for each in held)
        output.table(("snapshot", "at", "label"), rows)
        ids = " ".join(short(each.id) for each in held)
        output.say(f"Take a new snapshot, and then: kgwf drop-snapshots {ids}")


@command(Panel.STORE)
def compact(session: Session) -> None:
    """Rebuild the store's files, without what was erased or pruned."""
    with session.open() as engine, progress.shown("Compacting"):
        engine.compact()
    session.show(None, lambda _: output.say(f"Compacted {session.url or session.store}."))
