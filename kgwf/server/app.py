"""Builds the ASGI application from the routes and the guards."""

from collections.abc import AsyncIterator, Collection
from contextlib import asynccontextmanager, suppress
from functools import cache, partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from kgwf.engine import Engine
from kgwf.errors import KgwfError, NotFoundError, UnavailableError
from kgwf.remote.problems import RequestError, status_of
from kgwf.server import api, monitoring, openapi, signing_in, sparql
from kgwf.server.guards import Guards, is_for_programs, problem_response
from kgwf.server.oidc_settings import Provider
from kgwf.server.service import Service
from kgwf.services.health import halts


class _App(Starlette):
    def guard(self, service: Service, hosts: Collection[str], traffic: monitoring.Traffic) -> None:
        self._service = service
        guards = Guards(self._route, hosts, traffic, service.credentials)
        self._guarded: ASGIApp = guards
        if service.core.store.is_shared:
            from kgwf.server.forwarding import Forwarding  # late, as it needs an extra

            self._guarded = Forwarding(guards, service)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._guarded(scope, receive, send)

    async def _route(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Send an operation straight to the API, which saves the time of middleware and routing."""
        start, _, name = scope.get("path", "").rpartition("/")
        if scope["type"] != "http" or start != "/api":
            return await super().__call__(scope, receive, send)
        response = await api.operate(self._service, Request(scope, receive), name)
        return await response(scope, receive, send)


def _unrouted(request: Request, error: HTTPException) -> KgwfError:
    path = request.scope["path"]
    if error.status_code != 404:
        return RequestError(f"{request.method} {path!r:.100}: {error.detail}", error.status_code)
    hint = " An operation is /api/NAME, and ids are among its arguments; see /openapi.json."
    return NotFoundError(f"there is nothing at {path!r:.100}.{hint * is_for_programs(path)}")


def _of_journal(problems: list[str]) -> list[str]:
    """Name the kinds of the journal's problems, without the places that these quote."""
    kinds = {"is away": "database", "has lost commits": "database", "does not serve": "leader"}
    found = [kind for kind in kinds if any(kind in each for each in problems)]
    return [f"the {kinds[kind]} {kind}" for kind in found]


def create_app(
    engine: Engine,
    *,
    hosts: Collection[str] = (),
    pages: bool = True,
    provider: Provider | None = None,
) -> Starlette:
    """Build the application that serves an engine.

    `hosts` are the names that it answers to, besides localhost and addresses.
    """
    service, traffic = Service(engine, provider), monitoring.Traffic()

    @asynccontextmanager
    async def lifespan(_: Starlette) -> AsyncIterator[None]:
        try:
            yield
        finally:
            service.close()

    app = _App(lifespan=lifespan)
    app.router.redirect_slashes = False
    app.state.service = service
    app.guard(service, hosts, traffic)

    async def refuse(request: Request, error: Exception) -> Response:
        headers = None
        if isinstance(error, HTTPException):
            headers, error = error.headers, _unrouted(request, error)
        assert isinstance(error, KgwfError)
        if service.error_page and not is_for_programs(request.scope["path"]):
            response = await service.on_thread(service.error_page, request, error, status_of(error))
        else:
            response = problem_response(error)
        response.headers.update(headers or {})
        return response

    async def health(request: Request) -> Response:
        """Say whether the engine is healthy.

        It is open to all, so the reasons are only in `/api/health`, apart from their kind.
        """
        found = await service.on_thread(engine.health)
        answer: dict[str, object] = {"ok": found.ok}
        if service.core.store.is_shared:
            answer |= {"role": found.role, "problems": _of_journal(found.problems)}
        return JSONResponse(answer, 200 if found.ok else 503)

    async def live(request: Request) -> Response:
        """Say whether the process can go on without a restart. It waits for no lock or thread."""
        ok = not halts(service.core)
        return JSONResponse({"ok": ok}, 200 if ok else 503)

    async def metrics(request: Request) -> Response:
        is_shared, stats = service.core.store.is_shared, None
        if is_shared:  # this brings a follower's tokens up to date, unless the database is away
            await service.on_thread(engine.health)
        service.principal(request).check("metrics")
        with suppress(UnavailableError):
            stats = await service.on_thread(engine.stats)
        health = await service.on_thread(engine.health)
        text = monitoring.exposition(stats, health, traffic, is_shared=is_shared)
        return Response(text, media_type=monitoring.MEDIA_TYPE)

    describe = cache(partial(openapi.describe, service.operations))

    async def description(request: Request) -> Response:
        service.principal(request)
        return JSONResponse(await service.on_thread(describe))

    app.add_exception_handler(KgwfError, refuse)
    app.add_exception_handler(HTTPException, refuse)
    api.install(app, service)
    sparql.install(app, service)
    app.add_route("/api", lambda _: RedirectResponse("/openapi.json"))
    app.add_route("/openapi.json", description)
    app.add_route("/health", health)
    app.add_route("/health/live", live)
    app.add_route("/metrics", metrics)
    if pages:
        from kgwf.server.pages import install

        signing_in.install(app, service)
        install(app, service)
    if provider:
        from kgwf.server import oidc  # late, as it needs an extra

        oidc.install(app, service, provider)
    return app
