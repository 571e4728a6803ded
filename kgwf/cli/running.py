"""Defines `kgwf run`, which loads a file, launches a case and drives it as far as it goes."""

import shlex
import threading
from collections import Counter
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from time import monotonic
from typing import Annotated

from typer import Exit, Option

from kgwf import ConflictError, DataError, Engine, Event, ForbiddenError, Item, KgwfError
from kgwf.cli import asking, options, output, showing
from kgwf.cli.declaring import Panel, command
from kgwf.cli.options import (
    Actor,
    AllowUnsound,
    DataFile,
    HandlerFiles,
    LaunchKey,
    Sets,
    SpecFile,
    Workers,
)
from kgwf.cli.output import short
from kgwf.cli.session import Session, register
from kgwf.handlers.importing import read_handlers
from kgwf.views import Reason

_LINES_A_TASK = 20


@command(Panel.WORKFLOWS)
def run(
    session: Session,
    file: SpecFile,
    sets: Sets = None,
    data: DataFile = None,
    handlers: HandlerFiles = None,
    auto: Annotated[
        bool, Option("--auto", help="Complete each human task with no outputs, unasked.")
    ] = False,
    wait: Annotated[
        str, Option(metavar="DURATION", help="Wait this long in all for timers and retries.")
    ] = "0s",
    max_rounds: Annotated[
        int, Option(metavar="N", min=1, help="How often `--auto` completes one task in a loop.")
    ] = 1000,
    key: LaunchKey = None,
    actor: Actor = None,
    workers: Workers = 4,
    allow_unsound: AllowUnsound = False,
) -> None:
    """Load a file, launch a case and drive it, asking at each human task.

    It ends when the case does, or when the case can only wait; the case stays in the store.
    """
    patience = options.duration(wait, "--wait")
    options.pairs(sets, "--set")
    with session.diverting_output():
        functions = read_handlers(handlers or ())
        session.check_first(file, allow_unsound=allow_unsound)
        with session.open(create=True, workers=workers) as engine:
            workflow = engine.load(file, allow_unsound=allow_unsound)
            showing.warnings(file, workflow)
            values = options.data(sets, data, workflow.variables, workflow.undeclared)
            register(engine, functions)
            before = showing.had_key(engine, workflow.name, key)
            with options.advising_set(values):
                case = engine.launch(workflow.name, values, key, actor=actor)
            showing.launched(case, before=before)
            driver = _Driver(engine, case.id, actor, max_rounds if auto else None, patience)
            trouble = driver.drive()
            case, reasons = engine.case(case.id), engine.why(case.id)
        if case.status in showing.ENDED:
            ending = f"Case {short(case.id)} is {case.status}"
            output.say(f"{ending}: {output.summary(case.data)}" if case.data else f"{ending}.")
        else:
            _print_waiting(case.id, reasons, _remedies(handlers or [], wait))
            showing.repairs(case)
    if session.json:
        output.print_json(case)
    if trouble:
        raise trouble
    if case.incidents:
        raise Exit(1)


def _remedies(handlers: list[Path], wait: str) -> dict[str, str]:
    """Say how to go on, for each kind of thing that the case waits for."""
    files = "".join(f" --handlers {shlex.quote(str(file))}" for file in handlers)
    return {
        "handler": "`kgwf work --handlers FILE.py --once` runs the handlers that are due.",
        "timer": f"`run` does not wait for timers and retries longer than --wait, here {wait}. "
        f"`kgwf work{files}` goes on with the case.",
        "message": "`kgwf send MESSAGE KEY` delivers a message.",
    }


def _print_waiting(case_id: str, reasons: list[Reason], remedies: dict[str, str]) -> None:
    output.say(f"Case {short(case_id)} has not ended, and stays in the store.")
    if waits := [reason for reason in reasons if reason.kind != "incident"]:
        showing.reasons(waits[:_LINES_A_TASK])
    for kind in dict.fromkeys(reason.kind for reason in waits if reason.kind in remedies):
        output.say(remedies[kind])


@dataclass
class _Driver:
    engine: Engine
    case: str
    actor: str | None
    max_rounds: int | None  # None: ask
    patience: timedelta
    rounds: Counter[str] = field(default_factory=Counter)
    lines: Counter[str | None] = field(default_factory=Counter)
    changed: bool = False  # in this round

    def drive(self) -> BaseException | None:
        """Drive the case as far as it goes, and return what stopped it early, if anything."""
        self.engine.on("*", self._report)
        try:
            while self._advance():
                pass
        except EOFError:
            return KgwfError(
                "the input ended before the case did. `kgwf complete ITEM` goes on with it; "
                "`run --auto` asks nothing."
            )
        except (KgwfError, KeyboardInterrupt) as trouble:
            return trouble
        return None

    def _report(self, event: Event) -> None:
        if event.case != self.case:
            return
        self.changed = True
        if event.type != "IncidentOpened" and (told := showing.news(event)):
            self.lines[event.task] += 1
            if self.lines[event.task] <= _LINES_A_TASK:
                output.say(f"  {told}")
            elif self.lines[event.task] == _LINES_A_TASK + 1:
                output.say(f"  … no more is shown of '{event.task}'; `kgwf history` has it all")

    def _advance(self) -> bool:
        self.changed = False
        self.engine.run()
        items = self.engine.items(case=self.case, actor=self.actor)
        human = [item for item in items if not (item.handler or item.awaits)]
        if not human:
            return self._await_timer()
        if self.max_rounds is None:
            self._ask(human)
        else:
            self._complete_all(human, self.max_rounds)
        return True

    def _ask(self, items: list[Item]) -> None:
        item = asking.choose(items) if len(items) > 1 else items[0]
        outputs = asking.outputs(item, chosen=len(items) > 1)
        try:
            self.engine.complete(item.id, outputs, actor=self.actor)
        except (ConflictError, DataError, ForbiddenError) as refusal:  # as when it has timed out
            output.error(str(refusal))

    def _complete_all(self, items: list[Item], max_rounds: int) -> None:
        # The rarest first: in a loop that a deferred choice can leave, each rival gets its turn.
        for item in sorted(items, key=lambda item: self.rounds[item.path]):
            if self.rounds[item.path] >= max_rounds:
                raise KgwfError(
                    f"--auto has completed '{item.path}' {max_rounds:,} times, so this loop may "
                    "never end without outputs. Leave out --auto, or raise --max-rounds."
                )
            try:
                self.engine.complete(item.id, actor=self.actor)
            except DataError as refusal:
                said = str(refusal).rstrip(".")
                raise DataError(f"{said}. --auto gives no outputs; run without --auto.") from None
            except ConflictError:
                if any(other.id == item.id for other in self.engine.items(case=self.case)):
                    raise
                return  # an earlier one has withdrawn it
            self.rounds[item.path] += 1

    def _await_timer(self) -> bool:
        """Sleep until something happens in the case.

        Return False if there is no timer or no time left.
        """
        if self.patience <= timedelta():
            return False
        has_timer = any(reason.kind == "timer" for reason in self.engine.why(self.case))
        unsubscribe = self.engine.on("*", self._wake)
        try:
            # A server that holds the store may have fired the timer just now.
            if has_timer and not self.changed:
                self._sleep()
        finally:
            unsubscribe()
        return has_timer or self.changed

    def _sleep(self) -> None:
        began = monotonic()
        seconds = min(self.patience.total_seconds(), threading.TIMEOUT_MAX)
        alarm = threading.Timer(seconds, self.engine.stop)
        alarm.start()
        try:
            self.engine.work()
        finally:
            alarm.cancel()
        self.patience -= timedelta(seconds=monotonic() - began)

    def _wake(self, event: Event) -> None:
        if event.case == self.case:
            self.engine.stop()
