"""The Celery app, and connections to its broker that fail at once and mend themselves."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from kgwf.errors import DataError, KgwfError, missing_extra
from kgwf.workers.messages import ANSWERS, TASK, Ticket

_SCHEMES = ("redis", "rediss", "redis+socket", "amqp", "amqps")
_SOCKET_SECONDS = 10  # without it, a broker that hangs would hang its callers
_ANSWER_SECONDS = 60  # an answer holds an item's data, which must not stay if its worker has died


class BrokerError(Exception):
    """Its text is only the kind of the cause, whose own text may quote the URL."""


def check_url(url: str) -> None:
    """Celery would fill in what is missing with a broker of its own choosing."""
    try:
        parts = urlsplit(url)
        socket = parts.scheme == "redis+socket"
        whole = parts.path.strip("/") if socket else parts.hostname and parts.port != 0
        database = parts.path.strip("/") if parts.scheme in ("redis", "rediss") else ""
        if parts.scheme in _SCHEMES and whole and (database or "0").isdecimal():
            return
    except ValueError:
        pass
    raise DataError(
        "the broker's URL must be like redis://HOST:6379/0, with one of the schemes "
        f"{', '.join(_SCHEMES)}. In a password, write / as %2F, # as %23 and ? as %3F."
    )


def make_app(url: str) -> Any:
    check_url(url)
    try:
        from celery import Celery
    except ImportError:
        raise KgwfError(missing_extra("Celery", "celery")) from None

    app = Celery("kgwf", broker=url, set_as_current=False, fixups=[])
    app.conf.update(
        accept_content=["json"],
        task_serializer="json",
        task_ignore_result=True,
        broker_connection_max_retries=None,
        broker_connection_retry_on_startup=True,
        worker_cancel_long_running_tasks_on_connection_loss=False,
        worker_enable_prefetch_count_reduction=False,
        worker_prefetch_multiplier=1,  # a busy worker leaves the tickets to the others
    )
    return app


def is_overridden(app: Any, url: str) -> bool:
    """Celery puts its environment variables before what it is told."""
    return {app.conf.broker_read_url, app.conf.broker_write_url} != {url}


class Line:
    """One thread's connection. It is opened when it is needed, and dropped at any fault."""

    def __init__(self, app: Any, url: str | None = None) -> None:
        self._app = app
        self._url = url  # given here, it goes before $CELERY_BROKER_URL
        self._connection: Any = None
        self._producer: Any = None
        self._listening = False

    @contextmanager
    def _open(self) -> Iterator[Any]:
        try:
            if self._connection is None:
                options = dict.fromkeys(
                    ("socket_timeout", "socket_connect_timeout"), _SOCKET_SECONDS
                )
                options |= self._app.conf.broker_transport_options
                self._connection = self._app.connection_for_write(
                    self._url, transport_options=options, heartbeat=0
                )
                self._connection.ensure_connection(max_retries=0, reraise_as_library_errors=False)
                self._producer = self._connection.Producer(self._connection.default_channel)
            yield self._producer
        except Exception as error:  # each transport has its own, and not all are declared
            self.drop()
            raise BrokerError(type(error).__name__) from None

    def drop(self) -> None:
        connection, self._connection, self._listening = self._connection, None, False
        if connection is not None:
            with suppress(Exception):
                connection.collect()

    def close(self) -> None:
        """Unlike `drop`, it waits for a read that is under way, so that no message is lost."""
        if self._connection is not None:
            with suppress(Exception):
                self._connection.release()
        self.drop()

    def send(self, queue: str, body: bytes) -> None:
        with self._open() as producer:
            producer.publish(
                body,
                routing_key=queue,
                declare=[_queue(queue)] if queue.startswith(ANSWERS) else [],
                content_type="application/json",
                content_encoding="utf-8",
            )

    def listen(self, queue: str, receive: Callable[[bytes], object]) -> None:
        """From now on `wait` gives `receive` each body, unread: a message never picks a decoder."""
        with self._open():
            if not self._listening:
                self._connection.Consumer(
                    [_queue(queue)], no_ack=True, on_message=lambda message: receive(message.body)
                ).consume()
                self._listening = True

    def wait(self, seconds: float) -> None:
        with self._open(), suppress(TimeoutError):
            self._connection.drain_events(timeout=seconds)

    def send_ticket(self, queue: str, id: str, ticket: Ticket) -> None:
        with self._open() as producer:
            self._app.send_task(
                TASK,
                kwargs=ticket._asdict(),
                task_id=id,
                queue=queue,
                producer=producer,
                serializer="json",
                ignore_result=True,
                retry=False,
            )

    def length(self, queue: str) -> int:
        with self._open() as producer:
            return int(self._app.amqp.queues[queue](producer.channel).queue_declare()[1])

    def revoke(self, ids: list[str]) -> None:
        """What `app.control.revoke` sends. That would wait for a broker for ever."""
        with self._open() as producer:
            exchange = self._app.control.mailbox.exchange
            order = {"method": "revoke", "arguments": {"task_id": ids}, "destination": None}
            producer.publish(order, exchange=exchange.name, declare=[exchange], serializer="json")


def _queue(name: str) -> Any:
    from kombu.entity import Queue

    expires = _ANSWER_SECONDS if name.startswith(ANSWERS) else None
    return Queue(name, expires=expires)  # type: ignore[no-untyped-call]
