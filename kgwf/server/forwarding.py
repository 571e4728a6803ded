"""Brings a server's copy up to date before each request, and passes commands on to the leader.

The leader checks a request that is passed on as it would any other, but for the name of its host.
"""

import asyncio
import re
from collections.abc import AsyncIterator
from contextlib import suppress
from hmac import compare_digest
from time import monotonic
from typing import cast

import httpx
from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Message, Receive, Scope, Send

from kgwf.errors import KgwfError, StoreError, UnavailableError
from kgwf.remote.problems import status_of
from kgwf.server.guards import Guards, is_for_programs, problem_response
from kgwf.server.service import Service
from kgwf.shared_backend import LEASES_WAITED, SharedBackend
from kgwf.store.postgres.keeper import POLL_SECONDS, UNSERVED, Address
from kgwf.text import doubt

_PASSED_ON = "kgwf-passed-on"  # with the scheme, and the leader's own token
_OWN = ("/health", "/health/live", "/api/health", "/metrics")  # these answer without the database
_SIGNING_IN = ("/sign-in", "/auth")  # a GET that may write
# Snapshots are taken by the leader, and these read them.
_OF_SNAPSHOTS = ("snapshots", "diff")
_MAY_NAME_SNAPSHOT = ("query", "query_text", "verify")
_NAMES_SNAPSHOT = re.compile(rb'"(at|against)"\s*:\s*[^\sn]|(^|&)(at|against)=')
_PEEKED_BYTES = 2**16
_OF_ONE_HOP = {b"connection", b"keep-alive", b"transfer-encoding", b"expect", b"upgrade", b"te"}
_CONNECT_SECONDS = 1.0
_GRACE_SECONDS = 0.25  # for the answer of a leader that has just handed over


class _UnsentError(Exception):
    """No connection could be made, so the request can still go elsewhere."""


class Forwarding:
    def __init__(self, guards: Guards, service: Service) -> None:
        backend = cast(SharedBackend, service.engine._backend)
        self._guards, self._service, self._backend = guards, service, backend
        self._keeper, self._store = backend.keeper, backend.keeper.store
        self._own_token = service.credentials.local_secret.encode()
        # A transport keeps no cookies, follows no redirect, and goes through no proxy.
        self._transport = httpx.AsyncHTTPTransport(limits=httpx.Limits(max_connections=None))

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            await self._guards(scope, receive, send)
            return await self._transport.aclose()
        if passed_on := Headers(scope=scope).get(_PASSED_ON):
            scheme, _, token = passed_on.partition(" ")
            if compare_digest(token.encode("latin-1"), self._own_token):
                scope["scheme"] = scheme
                scope.setdefault("state", {})["host_is_checked"] = True
        if not self._keeper.is_current and scope["path"] not in _OWN:
            try:
                self._guards.check_host(scope, Headers(scope=scope))
                receive, is_for_leader = await self._classify(scope, receive)
                if await self._pass_on(scope, receive, send, is_for_leader):
                    return None
            except KgwfError as error:
                refusal = await self._refusal(scope, self._for_sender(scope, error))
                scope.setdefault("state", {})["refusal"] = refusal
            except ClientDisconnect:
                return None
        return await self._guards(scope, receive, send)

    async def _refusal(self, scope: Scope, error: KgwfError) -> Response:
        if (page := self._service.error_page) and not is_for_programs(scope["path"]):
            with suppress(KgwfError):
                return await self._service.on_thread(page, Request(scope), error, status_of(error))
        return problem_response(error)

    def _for_sender(self, scope: Scope, error: KgwfError) -> KgwfError:
        """Keep the database's place from anyone who has not signed in."""
        if not isinstance(error, StoreError):
            return error
        with suppress(KgwfError):
            self._service.credentials.of(Request(scope))
            return error
        return UnavailableError("The store is not available at present. Try again.")

    async def _classify(self, scope: Scope, receive: Receive) -> tuple[Receive, bool]:
        """Tell whether a request is for the leader. Its body is then read from the result."""
        path, reads = scope["path"], scope["method"] in ("GET", "HEAD")
        start, _, name = path.rpartition("/")
        if start != "/api" or name not in self._service.operations:
            return receive, path.startswith(_SIGNING_IN) or not (reads or path == "/sparql")
        if name not in _MAY_NAME_SNAPSHOT:
            return receive, self._service.operations[name].kind != "view" or name in _OF_SNAPSHOTS
        peeked: list[Message] = []
        body = b""
        while len(body) < _PEEKED_BYTES and (not peeked or peeked[-1].get("more_body")):
            peeked.append(await receive())
            body += peeked[-1].get("body", b"")

        async def again() -> Message:
            return peeked.pop(0) if peeked else await receive()

        names_one = any(map(_NAMES_SNAPSHOT.search, (body, scope["query_string"])))
        return again, names_one or bool(peeked[-1].get("more_body"))

    async def _pass_on(self, scope: Scope, receive: Receive, send: Send, to_leader: bool) -> bool:
        """Have the leader answer, unless this process can. It waits for a takeover."""
        give_up = monotonic() + LEASES_WAITED * self._keeper.lease
        while True:
            await self._service.on_thread(self._backend.refresh)
            if not to_leader or self._store.leads:
                return False
            if _PASSED_ON in Headers(scope=scope):
                raise UnavailableError(f"The leader is changing. {doubt.UNCHANGED}")
            if leader := self._keeper.leader:
                with suppress(_UnsentError):
                    await self._while_it_leads(leader, scope, receive, send)
                    return True
            if monotonic() > give_up:
                where = f" at {leader.url}" if leader else ""
                why = UNSERVED if self._keeper.is_unserved else f"No leader can be reached{where}."
                raise UnavailableError(f"{why} {doubt.UNCHANGED}")
            await asyncio.sleep(POLL_SECONDS)

    async def _while_it_leads(
        self, leader: Address, scope: Scope, receive: Receive, send: Send
    ) -> None:
        """Relay a request, but give up on a leader that is deposed, or a client that has left."""
        relay, epoch = _Relay(receive, send), self._keeper.state.epoch
        relaying = asyncio.ensure_future(
            relay.run(self._transport, self._request(leader, scope, relay))
        )
        try:
            while self._keeper.state.epoch == epoch and not self._keeper.away and not relay.is_left:
                if (await asyncio.wait([relaying], timeout=POLL_SECONDS))[0]:
                    break
            await asyncio.wait([relaying], timeout=0 if relay.is_left else _GRACE_SECONDS)
            if relaying.done():
                with suppress(httpx.TransportError):
                    return relaying.result()
        finally:
            relaying.cancel()
        if not relay.has_begun and not relay.is_left:
            raise _UnsentError
        if not relay.is_answered:  # else the answer is cut off, which no one takes for all of it
            error = UnavailableError(f"The leader did not answer. {doubt.IN_DOUBT}")
            operation = self._service.operations.get(scope["path"].removeprefix("/api/"))
            raise error if operation and operation.kind == "command" else doubt.without_key(error)
        return None

    def _request(self, leader: Address, scope: Scope, relay: "_Relay") -> httpx.Request:
        headers = [(_PASSED_ON.encode(), f"{scope['scheme']} {leader.token}".encode())]
        for name, value in scope["headers"]:
            if name == b"authorization" and compare_digest(value, b"Bearer " + self._own_token):
                value = b"Bearer " + leader.token.encode()  # the command line on this machine
            if name not in _OF_ONE_HOP:
                headers.append((name, value))
        query = b"?" + scope["query_string"] if scope["query_string"] else b""
        extensions = {"timeout": {"connect": _CONNECT_SECONDS}, "target": scope["raw_path"] + query}
        extensions["trace"] = relay.note
        return httpx.Request(
            scope["method"],
            leader.url,
            headers=headers,
            content=relay.body(),
            extensions=extensions,
        )


class _Relay:
    """One request on its way to the leader, and the answer on its way back."""

    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive, self._send = receive, send
        self._leaving: asyncio.Future[Message] | None = None
        self.has_begun = self.is_answered = False

    @property
    def is_left(self) -> bool:
        """Whether the client has left, which the leader must learn so that it leases it nothing."""
        return bool(self._leaving and self._leaving.done() and not self.is_answered)

    async def note(self, event: str, _: object) -> None:
        self.has_begun = self.has_begun or "send_request" in event

    async def body(self) -> AsyncIterator[bytes]:
        self.has_begun = True
        async for chunk in Request({"type": "http"}, self._receive).stream():
            yield chunk
        self._leaving = asyncio.ensure_future(self._receive())

    async def run(self, transport: httpx.AsyncHTTPTransport, request: httpx.Request) -> None:
        try:
            response = await transport.handle_async_request(request)
            try:
                headers = [(k, v) for k, v in response.headers.raw if k.lower() not in _OF_ONE_HOP]
                self.is_answered = True
                start = {"type": "http.response.start", "status": response.status_code}
                await self._send(start | {"headers": headers})
                async for chunk in response.aiter_raw():
                    await self._send(
                        {"type": "http.response.body", "body": chunk, "more_body": True}
                    )
                await self._send({"type": "http.response.body"})
            finally:
                await response.aclose()
        finally:
            if self._leaving:
                self._leaving.cancel()
