"""Mails people when an item is offered or given to them, and on its reminders.

The group of durable subscribers outlasts a mail server that is down. Two records keep one
recipient's trouble from the others: who has had the event at hand, and each mail that was deferred.
"""

import logging
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import asdict, dataclass
from datetime import datetime, timedelta
from hashlib import sha256
from smtplib import SMTP

from kgwf import limits, views
from kgwf.core import finding
from kgwf.core.core import Core
from kgwf.core.records import Facts
from kgwf.core.viewing import item_view
from kgwf.errors import ConflictError, NotFoundError, StoreError
from kgwf.names import EventType
from kgwf.services import groups, worklists
from kgwf.system.addresses import plain_address
from kgwf.system.repeating import Repeater
from kgwf.system.smtp import RefusedError, Relay, one_line
from kgwf.text import utc_text
from kgwf.values import Iri, Json
from kgwf.vocab import ENGINE_GRAPH, OWN

log = logging.getLogger("kgwf")
GROUP = "smtp"
_OFFERED, _GIVEN, _REMINDER = "Offered to you", "Given to you", "Reminder"
_OCCASIONS: dict[EventType, str] = {
    "TaskEnabled": _OFFERED,
    "TaskReleased": _OFFERED,
    "TaskRetried": _OFFERED,
    "TaskAllocated": _GIVEN,
    "TaskDelegated": _GIVEN,
    "TaskReassigned": _GIVEN,
    "ReminderDue": _REMINDER,
}
_AT_HAND = OWN + "mail"
_NAME_CHARACTERS = 200  # so that no line of a mail is too long for SMTP


@dataclass
class _Notice:
    """What one event has to tell one person."""

    event: str
    item: str
    occasion: str
    to: str
    first_tried: str = ""
    failures: int = 0

    @property
    def id(self) -> str:
        return sha256(f"{self.event} {self.item} {self.to}".encode()).hexdigest()[:32]


@contextmanager
def mailing(
    core: Core, on: Callable[..., Callable[[], None]], relay: Relay, url: str
) -> Iterator[None]:
    """Send notices while the block lasts and the engine works. `on` is the engine's method."""
    mailer = _Mailer(core, relay, url.rstrip("/"))
    with ExitStack() as cleanup:
        for type in _OCCASIONS:
            cleanup.callback(on(type, mailer.tell, group=GROUP))
        mailer.retries.start()
        cleanup.callback(mailer.retries.stop)
        yield


class _Mailer:
    def __init__(self, core: Core, relay: Relay, url: str) -> None:
        self._core, self._relay, self._url = core, relay, url
        self._finished: set[str] = set()  # deferred notices that are sent, but not yet forgotten
        self.retries = Repeater("kgwf-mail", core.clock, self._retry_due)

    def tell(self, event: views.Event) -> None:
        """Mail each person whom the event concerns. It raises only for the server's troubles."""
        occasion = _OCCASIONS[event.type]
        if not event.item or not (found := self._audience(event.item, occasion)):
            return
        item, addresses = found
        if occasion == _GIVEN:  # it may have been passed on since
            assignee = self._core.actors.name(Iri(event.details["assignee"]))
            addresses = {name: a for name, a in addresses.items() if name == assignee}
        elif event.type == "TaskReleased":
            addresses.pop(event.actor or "", None)
        with self._core.inspecting() as transaction:
            at_hand = transaction.records.get(ENGINE_GRAPH, _AT_HAND)
        notices = [_Notice(event.id, item.id, occasion, name) for name in addresses]
        told = set(at_hand["progress"].parse() if at_hand else ()) & {n.id for n in notices}
        if not (notices := [notice for notice in notices if notice.id not in told]):
            return
        with self._relay.connect() as server:
            for notice in notices:
                done = self._send(server, notice, item, addresses[notice.to])
                told.add(notice.id)
                with self._core.transaction() as transaction:
                    facts = {"progress": Json.of(sorted(told))}
                    transaction.records.put(ENGINE_GRAPH, _AT_HAND, facts)
                    if not done:
                        self._note(notice, done=False)
                if not done:
                    self.retries.wake()

    def _audience(self, item_id: str, occasion: str) -> tuple[views.Item, dict[str, str]] | None:
        """Give an item and the addresses of those it is for, unless the news is out of date."""
        core, addresses = self._core, {}
        with core.reading():
            try:
                case, iri = finding.locate(core, item_id, "item")
                item = finding.activity(core, case, iri)
            except (NotFoundError, ConflictError):
                return None
            if not item.is_item or (occasion == _OFFERED and "holder" in item.facts):
                return None
            if occasion == _GIVEN and "holder" not in item.facts:
                return None
            for name in worklists.takers(core, case, item):
                person = core.actors.participants.get(core.actors.iri(name))
                if person and person.email:
                    if address := plain_address(person.email):
                        addresses[name] = address
                    else:
                        log.warning("%r gets no mail, as their wf:email is no address", name)
            return item_view(core, case, item), addresses

    def _send(self, server: SMTP, notice: _Notice, item: views.Item, address: str) -> bool:
        """Send a notice, which has no data of the case. Return False if it must be tried again."""
        task = one_line(item.label or item.task)[:_NAME_CHARACTERS]
        workflow = one_line(item.workflow)[:_NAME_CHARACTERS]
        lines = [f"{notice.occasion}: {task}", f"Workflow: {workflow}"]
        lines += [f"Due: {utc_text(item.deadline)}"] if item.deadline else []
        body = "\n".join([*lines, "", f"{self._url}/items/{item.id}", ""])
        subject = f"{notice.occasion}: {task} ({workflow})"
        try:
            self._relay.send(server, address, subject, body, notice.id, self._core.now())
        except RefusedError as error:
            fate = "refused" if error.for_good else "deferred"
            log.warning("the mail to %s about item %s was %s: %s", address, item.id, fate, error)
            return error.for_good
        return True

    def _note(self, notice: _Notice, *, done: bool) -> None:
        """Keep a deferred notice for a later attempt, or forget it."""
        with self._core.transaction() as transaction:
            now, facts = transaction.now, Facts()
            notice.first_tried = notice.first_tried or now.isoformat()
            notice.failures += 1
            waited = now - datetime.fromisoformat(notice.first_tried)
            if not done and waited > timedelta(days=limits.MAIL_DAYS):
                log.warning("the mail to %r about item %s is given up", notice.to, notice.item)
            elif not done:
                facts["deferredUntil"] = now + groups.back_off(notice.failures)
                facts["progress"] = Json.of(asdict(notice))
            transaction.records.put(ENGINE_GRAPH, f"{_AT_HAND}:{notice.id}", facts)

    def _retry_due(self) -> datetime | None:
        """Try the deferred notices that are due, and return when to look again."""
        core = self._core
        if core.closing:
            return None
        with core.inspecting() as transaction:
            kept = transaction.records.find(ENGINE_GRAPH, "deferredUntil").values()
        for facts in kept:
            if groups.is_due(facts["deferredUntil"], core.now()):
                notice = _Notice(**facts["progress"].parse())
                if notice.id not in self._finished and self._retry(notice):
                    self._finished.add(notice.id)
                self._note(notice, done=notice.id in self._finished)
                self._finished.discard(notice.id)
                self.retries.wake()  # its time has changed
        return min((facts["deferredUntil"] for facts in kept), default=None)

    def _retry(self, notice: _Notice) -> bool:
        try:
            found = self._audience(notice.item, notice.occasion)
            if not found or notice.to not in found[1]:
                return True
            with self._relay.connect() as server:
                return self._send(server, notice, found[0], found[1][notice.to])
        except StoreError:
            raise
        except Exception as error:
            log.warning("the mail to %r is deferred again: %r", notice.to, error)
            return False
