"""Keeps the launches that are asked for until they are made: queued, paused or failed."""

import json
import os
from collections.abc import Mapping
from datetime import timedelta
from hashlib import sha256
from typing import Any

from kgwf import limits, views
from kgwf.core.checks import note
from kgwf.core.codec import freeze, thaw
from kgwf.core.core import Core, Transaction
from kgwf.core.records import Facts
from kgwf.errors import ConflictError, DataError, KgwfError, StoreError
from kgwf.history.removals import removals
from kgwf.model import Start
from kgwf.names import EventFacts
from kgwf.services.launching import launch_case
from kgwf.services.screening import keyed_id
from kgwf.text import brief, utc_text
from kgwf.values import Json
from kgwf.vocab import OWN, START_GRAPH, WF, segment

LAUNCH = OWN + "launch:"  # + id, which is also that of its incident
_COUNTER, _CHAINS = OWN + "starts:counter", OWN + "starts:chains"


def stored(data: Mapping[str, Any] | None) -> Json:
    content = json.dumps(freeze(data or {}))
    if len(content) > limits.VALUE_BYTES:
        raise DataError(f"the data may have at most {limits.VALUE_BYTES:,} bytes in all")
    return Json(content)


def data_of(content: Json) -> dict[str, Any]:
    return dict(thaw(json.loads(content.text)))


def next_position(transaction: Transaction) -> int:
    """Number a launch or a signal, which keeps their order even where the clock stands still."""
    position: int = transaction.records.get(START_GRAPH, _COUNTER).get("lastPosition", 0) + 1
    transaction.records.put(START_GRAPH, _COUNTER, {"lastPosition": position})
    return position


def pause_record(workflow: str) -> str:
    return f"{OWN}starts:pause:{segment(workflow)}"


def is_paused(transaction: Transaction, workflow: str) -> bool:
    return bool(transaction.records.get(START_GRAPH, pause_record(workflow)))


def keyed_record(case_id: str) -> str:
    """Return the IRI under which the launch of a case with a key waits."""
    return LAUNCH + sha256(case_id.encode()).hexdigest()[:28]


def request(
    transaction: Transaction, workflow: str, start: Start, facts: Facts, iri: str | None = None
) -> str:
    """Queue a launch, and return the IRI of its record."""
    iri = iri or LAUNCH + os.urandom(14).hex()
    state = "pausedWith" if is_paused(transaction, workflow) else "queuedWith"
    asked: Facts = {
        "workflowName": workflow,
        "launchedOn": start.kind,
        "launchedFor": start.text,
        "askedAt": transaction.now,
        state: next_position(transaction),
    }
    transaction.records.put(START_GRAPH, iri, asked | facts)
    if who := facts.get("sentBy"):
        transaction.deltas.append(transaction.core.actors.introduce(who))
    return iri


def attempt(transaction: Transaction, iri: str) -> views.Case | None:
    """Make a launch that is queued. If it is refused, its record becomes an incident."""
    facts = transaction.records.get(START_GRAPH, iri)
    if "queuedWith" not in facts:
        return None
    before = set(transaction.cases)
    try:
        _count_chain(transaction, facts)
        return make(transaction, iri, facts)
    except KgwfError as error:
        if isinstance(error, StoreError) or before != set(transaction.cases):
            raise
        fail(transaction, iri, error)
        return None


def make(transaction: Transaction, iri: str, facts: Facts) -> views.Case:
    """Launch the case of a record on the current version, and remove the record."""
    core, workflow = transaction.core, facts["workflowName"]
    data = data_of(facts["content"]) if "content" in facts else {}
    if facts["launchedOn"] in ("signal", "task"):  # the data are not for this workflow alone
        spec = core.specs.named(workflow)
        known = data if spec.root.undeclared and spec.inputs is None else spec.launch_variables
        data = {name: value for name, value in data.items() if name in known}
    origin: EventFacts = {
        "launchedOn": facts["launchedOn"],
        "launchedFor": facts["launchedFor"],
        "scheduledFor": facts.get("scheduledFor"),
        "generation": facts.get("generation") or None,
    }
    who, key = facts.get("sentBy"), facts.get("messageKey")
    if key and removals(core.store, keyed_id(core.specs.named(workflow), key)):
        raise DataError("its key has launched a case that has since been pruned or erased")
    case = launch_case(core, workflow, data, None, who, key, origin=origin)
    transaction.records.put(START_GRAPH, iri, {})
    return case


class EndlessError(ConflictError):
    """Cases seem to launch each other for ever."""


def _count_chain(transaction: Transaction, facts: Facts) -> None:
    """Stop a chain of cases that launch each other, whether it grows in length or in breadth.

    A chain with more generations than there are workflows has come back to one of them.
    """
    records, generation = transaction.records, facts.get("generation", 0)
    if generation <= len(transaction.core.specs.current):
        return
    chains = records.get(START_GRAPH, _CHAINS)
    lull = timedelta(seconds=limits.CHAIN_SECONDS)
    count = chains["chained"] if chains and transaction.now - chains["askedAt"] < lull else 0
    if generation > limits.CHAINED_LAUNCHES or count >= limits.CHAINED_LAUNCHES:
        raise EndlessError(
            f"cases have launched each other {limits.CHAINED_LAUNCHES:,} times with nothing to "
            "wait for, which is the limit, so this looks like an endless loop. Mend the workflow, "
            "or resolve the incident to go on."
        )
    records.put(START_GRAPH, _CHAINS, {"chained": count + 1, "askedAt": transaction.now})


def forget_chains(transaction: Transaction) -> None:
    transaction.records.put(START_GRAPH, _CHAINS, {})


def fail(transaction: Transaction, iri: str, error: Exception) -> None:
    facts = transaction.records.get(START_GRAPH, iri)
    failure: Facts = {
        "queuedWith": None,
        "failedWith": facts.get("queuedWith") or facts.get("failedWith", 0),
        "launchError": note(str(error) or repr(error)),
        "cause": "limit" if isinstance(error, ConflictError) else "failure",
    }
    transaction.records.put(START_GRAPH, iri, facts | failure)


def in_order(core: Core, state: str) -> list[str]:
    """List the committed records that have a position under this fact, oldest first."""
    return [iri for iri, _ in sorted(positions(core, state).items(), key=lambda each: each[::-1])]


def positions(core: Core, state: str) -> dict[str, int]:
    quads: list[Any] = core.store.match(None, WF + state, None, START_GRAPH)
    return {quad.subject.value: int(quad.object.value) for quad in quads}


def incident_view(iri: str, facts: Facts) -> views.Incident:
    kind, text, workflow = facts["launchedOn"], facts["launchedFor"], facts["workflowName"]
    what = f"the {kind} {brief(' '.join(text.split()))}"
    if "scheduledFor" in facts:
        what += f" at {utc_text(facts['scheduledFor'])}"
    elif "messageKey" in facts:
        what += f" with the key {brief(facts['messageKey'])}"
    elif kind == "task":
        what = f"a task of case {text}"
    elif kind == "select" and "content" in facts:
        row = ", ".join(f"{name}={value}" for name, value in data_of(facts["content"]).items())
        what = f"the row {row:.300}"
    return views.Incident(
        id=iri.removeprefix(LAUNCH),
        case="",
        task=None,
        path=None,
        item=None,
        cause=facts["cause"],
        message=f"'{workflow}' was not launched for {what}: {facts['launchError']}",
        code="Launch",
        at=facts["askedAt"],
        workflow=workflow,
        key=facts.get("messageKey"),
    )
