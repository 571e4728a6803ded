"""Formats items, incidents and a case's next steps, for every command that shows them."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from kgwf import Case, Engine, Event, Incident, Item, Receipt, Workflow
from kgwf.cli import output
from kgwf.cli.output import moment, short, summary
from kgwf.cli.session import Session
from kgwf.model import CHOICE
from kgwf.names import EventType
from kgwf.services.token_file import Token
from kgwf.text import labelled, local_name
from kgwf.views import Reason, Variable

ENDED = ("completed", "cancelled", "compensated")
_NEXT_ITEMS = 20
_NEWS: dict[EventType, str] = {
    "TaskCompleted": "completed",
    "TaskFailed": "failed",
    "TaskSkipped": "skipped",
    "TimerFired": "timer",
    "IncidentOpened": "incident",
}


def had_key(engine: Engine, workflow: str, key: str | None) -> bool:
    """Tell whether a launch with this key would give a case that exists already."""
    return key is not None and bool(engine.cases(workflow=workflow, key=key, limit=1))


def launched(case: Case, *, before: bool) -> None:
    named = f"case {short(case.id)} of '{case.workflow}'"
    output.say(f"That key has already launched {named}." if before else f"Launched {named}.")


def ids(found: Iterable[Case | Item | Incident]) -> None:
    output.document("".join(f"{each.id}\n" for each in found))


def warnings(file: object, workflow: Workflow) -> None:
    for warning in workflow.warnings:
        output.warn(f"{file}: {warning}")


def declared(variable: Variable) -> str:
    """Describe a variable, such as "amount (decimal, required)"."""
    if variable.name == CHOICE and (variable.label or "").startswith("one of "):
        return f"{variable.name}: {variable.label}"
    notes = ", ".join(filter(None, [variable.type, "required" * variable.required]))
    return f"{variable.name} ({notes})" if notes else variable.name


def sign_in_link(url: str, token: Token) -> str:
    return f"{url.rstrip('/')}/sign-in?token={token.secret}"


def _waits_for(item: Item) -> str:
    if item.awaits:
        return f"{'signal' if item.awaits_signal else 'message'} {item.awaits}"
    return f"handler {item.handler}" if item.handler else ""


def items(found: Sequence[Item], *, of_one_case: bool = False) -> None:
    headers = ("item", "case", "workflow", "task", "status", "actor", "priority", "waits for")
    rows = (
        (
            short(item.id),
            None if of_one_case else short(item.case),
            None if of_one_case else item.workflow,
            labelled(item.path, item.label),
            item.status,
            item.actor,
            item.priority or None,
            _waits_for(item),
            moment(item.deadline),
            ", ".join(map(declared, item.outputs)) if of_one_case else summary(item.data),
        )
        for item in found
    )
    output.table(
        (*headers, "deadline", "outputs" if of_one_case else "data"), rows, "No open items."
    )


def _place(incident: Incident, quote: str = "") -> str:
    return labelled(incident.path, incident.label, quote) if incident.path else ""


def incidents(found: Sequence[Incident]) -> None:
    rows = (
        (short(i.id), short(i.case), _place(i), i.key, i.cause, i.code, moment(i.at), i.message)
        for i in found
    )
    headers = ("incident", "case", "task", "key", "cause", "code", "at", "message")
    output.table(headers, rows, "No open incidents.")


def starts(workflow: Workflow) -> str:
    """Say what launches a workflow, and when it is next due."""
    said = [
        "select" if start.kind == "select" else f"{start.kind} {start.text}"
        for start in workflow.starts
    ]
    said += [f"next {moment(workflow.next_launch)}"] if workflow.next_launch else []
    return ", ".join(said + ["paused"] * any(start.paused for start in workflow.starts))


def _located(reason: Reason) -> str:
    """Say where an incident is, if its message does not."""
    named = not reason.path or f"'{reason.path}'" in reason.message
    return (
        reason.message
        if named or reason.kind != "incident"
        else f"at '{reason.path}': {reason.message}"
    )


def reasons(found: Sequence[Reason]) -> None:
    rows = ((reason.kind, short(reason.item), _located(reason)) for reason in found)
    output.table(("waits for", "item", "why"), rows, "It waits for nothing.")


def events(found: Sequence[Event]) -> None:
    rows = ((e.step, moment(e.at), e.type, e.task, short(e.item), e.actor, _told(e)) for e in found)
    output.table(("step", "at", "event", "task", "item", "actor", "data"), rows, "No events.")


def _told(event: Event) -> str:
    """Leave the engine's bookkeeping out of an event: token moves and links to other records."""
    details: dict[str, object] = {
        name: detail
        for name, detail in event.details.items()
        if name not in ("tokens", "chose") and "urn:kgwf:" not in str(detail)[:12]
    }
    chosen = event.details.get("chose", [])
    names = [local_name(iri) for iri in ([chosen] if isinstance(chosen, str) else chosen)]
    route = f"→ {', '.join(names)}" if names else ""
    return "; ".join(filter(None, [summary(event.data), summary(details), route]))


def news(event: Event) -> str | None:
    """Describe an event in a line, if someone who watches would want to know of it."""
    if event.type not in _NEWS:
        return None
    told = [str(event.details[name]) for name in ("errorCode", "reason") if name in event.details]
    details = ": ".join(dict.fromkeys(told)) or summary(event.data)
    by = f" by {event.actor}" if event.actor else ""
    return f"{_NEWS[event.type]:<9}  {event.task or 'the case'}{by}: {details}".removesuffix(": ")


def report(event: Event) -> None:
    if told := news(event):
        output.note(f"{moment(event.at)}  {short(event.case)}  {told}")


@dataclass
class Outlook:
    """Holds what is next in a case."""

    case: Case
    items: list[Item]
    reasons: list[Reason]

    @classmethod
    def of(cls, engine: Engine, case_id: str) -> "Outlook":
        case = engine.case(case_id)
        if case.status in ENDED:
            return cls(case, [], [])
        found = engine.items(case=case.id, limit=_NEXT_ITEMS + 1)
        return cls(case, found, [] if found or case.incidents else engine.why(case.id))

    def print(self) -> None:
        case = self.case
        if self.items:
            output.say(f"Open in case {short(case.id)}:")
            items(self.items[:_NEXT_ITEMS], of_one_case=True)
        else:
            output.say(f"Case {short(case.id)} is {case.status}.")
        if len(self.items) > _NEXT_ITEMS:
            output.say(f"… and more: `kgwf items --case {short(case.id)}` lists them all.")
        for reason in self.reasons[:_NEXT_ITEMS]:
            output.say(f"  {reason.message}")
        repairs(case)


def repairs(case: Case) -> None:
    for incident in case.incidents[:_NEXT_ITEMS]:
        place = " at " + _place(incident, "'") if incident.path else ""
        output.say(f"Incident {short(incident.id)}{place}: {incident.message}")
    if case.incidents:
        output.say(
            "Mend the cause, then run `kgwf resolve INCIDENT [retry|skip|cancel]`. "
            f"To correct data, use `kgwf set-data {short(case.id)} --set NAME=VALUE`."
        )


def step(session: Session, done: str, do: Callable[[Engine], Receipt]) -> None:
    """Give a command that has a receipt; say what it did, and what is next."""
    with session.open() as engine:
        receipt = do(engine)
        if not (receipt.case or session.json):  # it concerned a launch that was never made
            return output.say(f"{done}.")
        outlook = None if session.json else Outlook.of(engine, receipt.case)
    if outlook is None:
        return output.print_json(receipt)
    if done == "Completed" and receipt.action == "fail":
        output.say(f"'{receipt.task}' failed, as its change was refused; `history` says why.")
    else:
        output.say(f"{done} '{receipt.task}'." if receipt.task else f"{done}.")
    return outlook.print()
