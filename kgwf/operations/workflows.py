"""Operations that load and draw workflows, and move cases between their versions."""

import logging
from collections.abc import Mapping
from functools import partial
from os import PathLike
from typing import Literal

from kgwf import views
from kgwf.case.parts import short
from kgwf.case.rebinding import Counterparts
from kgwf.core.checks import checked_list, checked_text
from kgwf.core.core import Core
from kgwf.core.finding import find_case, with_key
from kgwf.core.lookups import select
from kgwf.core.viewing import workflow_view
from kgwf.errors import DataError, NotFoundError
from kgwf.model import Spec
from kgwf.runtime.commands import migration, misfits, recalling
from kgwf.services.calls import worklet_names
from kgwf.services.loading import (
    absent_workflow,
    check_file,
    install,
    is_rule_set,
    load_rule_set,
    yawl_identifier,
)
from kgwf.services.past import When, case_at
from kgwf.services.replaying import work_so_far
from kgwf.services.starts.triggers import start_views
from kgwf.text import brief, suggest
from kgwf.vocab import SPEC

Format = Literal["mermaid", "dot", "svg"]


def validate(path: str | PathLike[str], *, allow_unsound: bool = False) -> views.Workflow:
    """Check a file as `load` does, with no store. A SpecError has all of its problems."""
    if is_rule_set(path):
        from kgwf.formats.xrs import read_rule_set

        found = read_rule_set(path)
        return absent_workflow(found.workflow, found.warnings)
    checked = check_file(path, allow_unsound)
    foreign = map(checked.source_lines.problem, checked.rules.foreign.values())
    return workflow_view(checked.main, False, [*checked.warnings, *foreign])


def load(
    core: Core, path: str | PathLike[str], *, allow_unsound: bool = False, actor: str | None = None
) -> views.Workflow:
    """Check a file and make its workflows and rules current. Running cases stay on their versions.

    A YAWL rule set (.xrs) gives the workflow that it is for, with no version if that is not loaded.
    """
    if is_rule_set(path):
        return load_rule_set(core, path, actor)
    checked = check_file(path, allow_unsound)
    return install(core, checked, yawl_identifier(path), actor)


def workflows(core: Core, *, all_versions: bool = False) -> list[views.Workflow]:
    """List the loaded workflows, and mark as a `worklet` each one that another calls."""
    with core.inspecting() as transaction:
        current = set(core.specs.current.values())
        specs = core.specs.versions() if all_versions else map(core.specs, current)
        found = [workflow_view(spec, spec.node in current) for spec in specs]
        called = worklet_names(core)
        for view in found:
            view.worklet = view.name in called
            view.starts = start_views(transaction, core.specs(SPEC + view.version), view.current)
            view.next_launch = min(filter(None, (s.next_at for s in view.starts)), default=None)
    return sorted(found, key=lambda view: (view.name, not view.current, view.version))


def migrate(
    core: Core,
    workflow: str,
    *,
    to: str | None = None,
    cases: list[str] | None = None,
    rename: Mapping[str, str] | None = None,
    dry_run: bool = False,
    actor: str | None = None,
) -> list[views.Migration]:
    """Move open cases to another version, by default the current one.

    `rename` maps old names of tasks, conditions and nets to new ones. A case that does not fit is
    left alone, with the reason.
    """
    who = None if actor is None else core.actors.iri(actor)
    to = None if to is None else checked_text(to, "`to`")
    if not isinstance(rename or {}, Mapping):
        raise DataError(f"`rename` is a mapping of old names to new ones, not {rename!r:.60}")
    renames = {
        checked_text(old, "an old name"): checked_text(new, "a new name")
        for old, new in (rename or {}).items()
    }
    with core.reading():
        spec = core.specs.named(workflow, to)
        _check_renames(spec, renames)
        if cases is None:
            rows = select(core.store, "open-cases-by-version")
            others = [row for row in rows if row[1] != spec.node]
            ids = [short(case) for case, node in others if core.specs(node).name == workflow]
        else:
            ids = [find_case(core, id).id for id in checked_list(cases, "`cases`")]
    results, unused = [], set(renames if ids else ())
    for id in ids:
        with core.transaction(wait=False) as transaction:
            case = find_case(core, id)
            if not dry_run:
                transaction.fire_overdue(case)
            unused -= misfits.names_in(case.spec) if unused else set()
            names = misfits.with_derived(case.spec, spec, renames) if renames else {}
            reason, earlier = misfits.misfit(case, spec, names), None
            if not reason and recalling.needs_history(case.spec, Counterparts(spec, names)):
                earlier = work_so_far(transaction, case)
                reason = None if earlier else "its history cannot be replayed; `verify` says why"
            if not (reason or dry_run):
                move = partial(migration.migrate, spec=spec, renames=names, earlier=earlier)
                transaction.step(case, move, who)
            results.append(views.Migration(id, not reason, not (reason or dry_run), reason))
    core.finish()
    for name in sorted(unused):
        told = "`rename` had no effect on %s: no case's version has anything of that name"
        logging.getLogger("kgwf").warning(told, brief(name))
    return results


def _check_renames(spec: Spec, renames: Mapping[str, str]) -> None:
    names = misfits.names_in(spec)
    for old, new in renames.items():
        if new not in names:
            raise NotFoundError(
                f"cannot rename '{old}': version {spec.version} has nothing named '{new}'."
                + suggest(str(new), names)
            )


def draw(
    core: Core,
    workflow_or_case: str,
    format: Format = "mermaid",
    *,
    at: When | None = None,
    notes: Mapping[str, str] | None = None,
) -> str:
    """Draw a loaded workflow, or a case with its marking, now or `at` a step or time.

    `notes` has a text to write into a task, by the task's name.
    """
    from kgwf.formats import drawing

    checked_text(workflow_or_case, "a workflow's name or a case's id")
    notes = {} if notes is None else notes
    if not isinstance(notes, Mapping) or not all(isinstance(n, str) for n in notes.values()):
        raise DataError(f"`notes` is a mapping of task names to texts, not {notes!r:.60}")
    with core.reading():
        is_workflow = workflow_or_case in core.specs.current or not (
            _is_hex(workflow_or_case) or with_key(core.store, workflow_or_case)
        )
    if is_workflow and at is not None:
        raise DataError(f"`at` goes with the id of a case, not with {brief(workflow_or_case)}")
    past = None if at is None else case_at(core, workflow_or_case, at)
    with core.reading():
        if is_workflow:
            spec, live = core.specs.named(workflow_or_case), None
        else:
            spec, live = drawing.live_state(past or find_case(core, workflow_or_case))
    placed = {(net.name, task): text for net in spec.nets.values() for task, text in notes.items()}
    return drawing.draw(spec, format, live=live, notes=placed)


def draw_file(path: str | PathLike[str], format: Format = "mermaid") -> str:
    """Draw the main workflow of a file, sound or not."""
    from kgwf.formats import drawing

    return drawing.draw(check_file(path, allow_unsound=True).main, format)


def _is_hex(text: str) -> bool:
    return all(character in "0123456789abcdef" for character in text)
