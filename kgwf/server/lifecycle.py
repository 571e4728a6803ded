"""Runs a server on a thread of its own, for as long as a `with` block lasts."""

import asyncio
import os
import socket
import threading
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import Future
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from ipaddress import ip_address
from urllib.parse import urlsplit

import uvicorn

from kgwf.engine import Engine
from kgwf.errors import KgwfError
from kgwf.remote import locating
from kgwf.server.app import create_app
from kgwf.server.oidc_settings import Provider
from kgwf.server.service import Service
from kgwf.store import forking

_GRACE_SECONDS = 10  # for the requests that have begun, when it stops
_TURNS_TO_ACCEPT = 5  # of the event loop, from a socket's accept to its protocol's start
_KEEP_ALIVE_SECONDS = 75  # longer than clients and proxies keep a connection


class _Server(uvicorn.Server):
    def __init__(self, config: uvicorn.Config) -> None:
        super().__init__(config)
        self.ready = threading.Event()
        self.stopped: Future[None] = Future()

    async def main_loop(self) -> None:
        """Sleep until the server is stopped.

        Uvicorn's own loop wakes ten times a second, to look for a stop and to set the Date header.
        """
        self.ready.set()
        await asyncio.wrap_future(self.stopped)

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        """Stop the server, and close any connection just accepted, which uvicorn would miss."""
        for listener in sockets or ():
            with suppress(NotImplementedError, RuntimeError):  # other loops accept in other ways
                asyncio.get_running_loop().remove_reader(listener)
        for _ in range(_TURNS_TO_ACCEPT):
            await asyncio.sleep(0)
        await super().shutdown(sockets)

    def run(self, sockets: list[socket.socket] | None = None) -> None:
        try:
            super().run(sockets)
        finally:
            self.ready.set()


def listen(host: str, port: int) -> socket.socket:
    try:
        family, kind, protocol, _, address = socket.getaddrinfo(
            host, port, type=socket.SOCK_STREAM, proto=socket.IPPROTO_TCP
        )[0]
        # asyncio turns off Nagle's delay only on a socket that names its protocol.
        listener = socket.create_server(address[:2], family=family, backlog=2048)
        return forking.private(partial(socket.socket, family, kind, protocol, listener.detach()))
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", None) or 0
        cause = os.strerror(number) if number > 0 else getattr(error, "strerror", error)
        raise KgwfError(
            f"cannot listen on {host}, port {port}: {cause}. Give another --host or --port."
        ) from None


def url_of(listener: socket.socket) -> str:
    """Return the URL by which this machine reaches the server."""
    host, port = listener.getsockname()[:2]
    if ip_address(host).is_unspecified:
        host = "::1" if ":" in host else "127.0.0.1"
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def _reachable(listener: socket.socket) -> str:
    """Return the URL by which other machines are likely to reach the server."""
    host, port = listener.getsockname()[:2]
    everywhere = ip_address(host).is_unspecified
    return f"http://{socket.gethostname()}:{port}" if everywhere else url_of(listener)


@contextmanager
def serving(
    engine: Engine,
    listener: socket.socket,
    *,
    hosts: Collection[str] = (),
    pages: bool = True,
    settings: Mapping[str, str] | None = None,
    advertise: str | None = None,
    provider: Provider | None = None,
) -> Iterator[Service]:
    """Serve the engine while the block lasts.

    It runs no timers or handlers. The caller does, as with `engine.work()`. With a journal in
    PostgreSQL, `advertise` is the URL at which the other servers reach this one.
    """
    keeper = getattr(engine._backend, "keeper", None)
    if keeper:
        keeper.get_ready()
        advertise = advertise or _reachable(listener)
        hosts = [*hosts, urlsplit(advertise).hostname or ""]
    app = create_app(engine, hosts=hosts, pages=pages, provider=provider)
    service: Service = app.state.service
    config = uvicorn.Config(
        app,
        ws="none",
        log_config=None,
        log_level="error",
        access_log=False,  # it would hold the tokens of sign-in links
        server_header=False,
        date_header=False,
        timeout_keep_alive=_KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=_GRACE_SECONDS,
    )
    server = _Server(config)
    directory, url = service.core.store.directory, url_of(listener)
    thread = threading.Thread(target=server.run, args=([listener],), name="kgwf-http", daemon=True)
    address = locating.Address(url, service.credentials.local_secret, dict(settings or {}), pages)
    with ExitStack() as announcement:
        # First, so that whoever has had an answer from /health also finds the token.
        announcement.enter_context(locating.announced(directory, address))
        thread.start()
        try:
            server.ready.wait()
            if not server.started:
                raise KgwfError("the server did not start; its log says why")
            if keeper:
                keeper.announce((advertise, service.credentials.local_secret))
                announcement.callback(keeper.announce, None)
            yield service
        finally:
            announcement.close()
            service.end_waits()
            service.queries.close()
            server.stopped.set_result(None)
            thread.join()
