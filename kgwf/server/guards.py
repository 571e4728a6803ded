"""Checks the origin and the size of every request, and logs it."""

import json
import logging
from collections.abc import Collection
from email.utils import formatdate
from functools import lru_cache
from ipaddress import ip_address
from time import perf_counter, time
from urllib.parse import urlsplit

from starlette.datastructures import Headers
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from kgwf import limits
from kgwf.errors import ForbiddenError, KgwfError
from kgwf.remote import problems
from kgwf.remote.problems import RequestError, ServerError, SignInError
from kgwf.server.credentials import Credentials
from kgwf.server.monitoring import Traffic
from kgwf.services.token_file import SECRET

log = logging.getLogger("kgwf.server")

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; "
    "font-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; "
    "frame-ancestors 'none'"
)
_HEADERS = {
    b"content-security-policy": _POLICY.encode(),
    b"x-content-type-options": b"nosniff",
    b"referrer-policy": b"same-origin",  # with no-referrer, a form's Origin would be "null"
    b"cross-origin-resource-policy": b"same-origin",
    b"cache-control": b"no-store",
}
_STRANGERS_BYTES = 2**16  # for a request without a valid token


@lru_cache(1)
def _date(second: int) -> bytes:
    return formatdate(second, usegmt=True).encode()


def is_for_programs(path: str) -> bool:
    return path.startswith("/api/") or path in ("/api", "/sparql", "/metrics", "/openapi.json")


def problem_response(error: KgwfError) -> Response:
    status = problems.status_of(error)
    headers = {"www-authenticate": "Bearer"} if status == 401 else getattr(error, "headers", None)
    return Response(json.dumps(problems.document(error)), status, headers, problems.MEDIA_TYPE)


class Guards:
    def __init__(
        self, app: ASGIApp, hosts: Collection[str], traffic: Traffic, credentials: Credentials
    ) -> None:
        self._credentials = credentials
        self._app = app
        self._hosts = {"localhost", *(host.lower() for host in hosts)}
        self._traffic = traffic

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self._app(scope, receive, send)
        began, status, size = perf_counter(), 0, 0
        headers, state = Headers(scope=scope), scope.setdefault("state", {})

        async def send_with_headers(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status, given = message["status"], list(message.get("headers", ()))
                names = {name for name, _ in given}
                message["headers"] = given + [h for h in _HEADERS.items() if h[0] not in names]
                message["headers"].append((b"date", _date(int(time()))))
            await send(message)

        async def receive_within_limit() -> Message:
            nonlocal size
            known = "principal" in state or self._is_known(scope)
            limit = state.get("body_limit", limits.REQUEST_BYTES if known else _STRANGERS_BYTES)
            if int(headers.get("content-length", 0)) <= limit:
                message = await receive()
                size += len(message.get("body", b""))
                if size <= limit:
                    return message
            raise RequestError(f"the body of this request may have at most {limit:,} bytes", 413)

        try:
            self.check_host(scope, headers)
            _check_site(scope, headers)
            app = state.get("refusal", self._app)  # of a server that cannot follow the journal
            await app(scope, receive_within_limit, send_with_headers)
        except ClientDisconnect:
            pass
        except Exception as error:
            if not isinstance(error, KgwfError) or status:
                log.exception("%s %s failed", scope["method"], _for_log(scope["path"]))
                error = ServerError("the server has failed; its log says how")
            if status:  # an unfinished answer is cut off, so that no one takes it for all of it
                return None
            await problem_response(error)(scope, receive, send_with_headers)
        finally:
            self._note(scope, status or 499, perf_counter() - began)
        return None

    def _is_known(self, scope: Scope) -> bool:
        try:
            return bool(self._credentials.of(Request(scope)))
        except SignInError:
            return False

    def check_host(self, scope: Scope, headers: Headers) -> None:
        """Refuse a Host header that is neither a known name nor an address.

        Another site can point its own name at this machine, but cannot be an address.
        """
        if "host_is_checked" in scope.get("state", ()):  # by the server that has passed it on
            return
        header = headers.get("host", "")
        host = header.lower() if header.endswith("]") else header.lower().rsplit(":", 1)[0]
        try:
            if host not in self._hosts and host != "127.0.0.1":
                ip_address(host.strip("[]"))
        except ValueError:
            raise RequestError(
                f"this server does not go by the name {host!r:.80}. If it should, start it with "
                "--allow-host NAME.",
                421,
            ) from None

    def _note(self, scope: Scope, status: int, seconds: float) -> None:
        state = scope["state"]
        self._traffic.note(state.get("operation", "other"), status, seconds)
        quiet = scope["method"] in ("GET", "HEAD") or state.get("quiet")
        level = logging.DEBUG if (status < 400 or status == 499) and quiet else logging.INFO
        if log.isEnabledFor(level):
            # Without the query string, which may hold a token or a case's data.
            who = state["principal"].name if "principal" in state else "-"
            words = map(_for_log, (who, scope["method"], scope["path"]))
            log.log(level, "%s %s %s %d %.0f ms", *words, status, seconds * 1000)


def _for_log(text: str) -> str:
    """Make a path safe to log.

    A sign-in link whose `?` was escaped on its way has its token in the path.
    """
    return repr(SECRET.sub("(a token)", text))[1:-1][:200]


def _check_site(scope: Scope, headers: Headers) -> None:
    """Refuse a request from another site, unless it follows a link to a page.

    Programs send neither of the headers that this reads.
    """
    if site := headers.get("sec-fetch-site"):
        own = site in ("same-origin", "none")
    else:
        try:
            own = "origin" not in headers or urlsplit(headers["origin"]).netloc == headers["host"]
        except ValueError:
            own = False
    is_link = (
        scope["method"] in ("GET", "HEAD")
        and headers.get("sec-fetch-dest") == "document"
        and not is_for_programs(scope["path"])
    )
    if not (own or is_link):
        raise ForbiddenError("this request comes from another site, and is refused")
