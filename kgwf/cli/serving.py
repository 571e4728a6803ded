"""Defines `kgwf serve`, which runs the HTTP server with handlers and timers."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from importlib.util import find_spec
from ipaddress import ip_address
from pathlib import Path
from typing import Annotated
from urllib.parse import urlsplit

from typer import Argument, BadParameter, Option

from kgwf import ConflictError, Engine, KgwfError
from kgwf.cli import options, output, showing
from kgwf.cli import single_sign_on as sso
from kgwf.cli.celery_workers import Broker, Lease, Routes, dispatching
from kgwf.cli.declaring import Panel, command
from kgwf.cli.notices import MailFrom, PublicUrl, Smtp, public_hosts, relay_of
from kgwf.cli.options import HandlerFiles, Workers
from kgwf.cli.session import Session, can_serve, register
from kgwf.cli.signals import until_signal
from kgwf.core.roles import while_leading
from kgwf.errors import missing_extra
from kgwf.handlers.importing import read_handlers
from kgwf.names import EventType
from kgwf.remote import locating
from kgwf.remote.connection import Connections

_REPORTED: tuple[EventType, ...] = ("TaskFailed", "TimerFired", "IncidentOpened")


@command(Panel.WORKERS)
def serve(
    session: Session,
    files: Annotated[
        list[Path] | None, Argument(metavar="[FILE]...", help="Workflows to load first.")
    ] = None,
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 takes a free one.")] = 8000,
    host: Annotated[str, Option(metavar="ADDRESS", help="Where to listen.")] = "127.0.0.1",
    allow_hosts: Annotated[
        list[str] | None,
        Option("--allow-host", metavar="NAME", help="A name by which it is reached. Repeatable."),
    ] = None,
    handlers: HandlerFiles = None,
    workers: Workers = 4,
    snapshot_every: Annotated[
        str, Option(metavar="DURATION", help="Take snapshots this often; 0s for never.")
    ] = "1h",
    celery: Broker = None,
    routes: Routes = None,
    celery_lease: Lease = "30s",
    verbose: Annotated[bool, Option("--verbose", help="Log also the requests that read.")] = False,
    smtp: Smtp = None,
    mail_from: MailFrom = None,
    public_url: PublicUrl = None,
    lease: Annotated[
        str | None,
        Option(metavar="DURATION", help="With --journal, a leader this silent is replaced. [5s]"),
    ] = None,
    advertise: Annotated[
        str | None,
        Option(metavar="URL", help="With --journal, where the other servers reach this one."),
    ] = None,
    issuer: sso.Issuer = None,
    client_id: sso.ClientId = None,
    claim: sso.Claim = None,
    rights: sso.Rights = None,
    roles: sso.Roles = None,
    people: sso.People = None,
    scopes: sso.Scopes = None,
) -> None:
    """Serve the worklist, the API and SPARQL, and run handlers and timers, until Ctrl-C or SIGTERM.

    The first start prints a link with which to sign in.
    """
    every = options.duration(snapshot_every, "--snapshot-every") or None
    relay, public = relay_of(smtp, mail_from), public_hosts(public_url)
    provider = sso.provider_of(issuer, client_id, claim, rights, roles, people, scopes, public_url)
    session.lease = options.duration(lease, "--lease")
    if session.journal is None and (lease or advertise):
        raise BadParameter(
            "it needs --journal URL.", param_hint="--lease" if lease else "--advertise"
        )
    if advertise is not None and urlsplit(Connections(advertise, None).url).path:
        raise BadParameter("give the server's own URL, without a path.", param_hint="--advertise")
    if session.url is not None:
        raise BadParameter("`serve` takes --store, or --host and --port.", param_hint="--url")
    if not (can_serve() and find_spec("jinja2")):
        raise KgwfError(missing_extra("`kgwf serve`", "server"))
    if found := locating.find(session.store):
        raise ConflictError(
            f"{session.store} is held by the process at {found.url}. Stop that first."
        )
    from kgwf.server.lifecycle import listen, serving, url_of

    with ExitStack() as cleanup:
        with session.diverting_output():
            functions = read_handlers(handlers or ())
        if files:
            session.check_first(files[0])  # later ones may need it, as rule sets do
        listener = cleanup.enter_context(closing(listen(host, port)))
        cleanup.enter_context(_logging("kgwf.store.shared", logging.INFO))  # opening logs too
        engine = session.hold(create=True, workers=workers, snapshot_every=every)
        cleanup.enter_context(engine)
        for event_type in _REPORTED:
            engine.on(event_type, showing.report)
        cleanup.enter_context(_logging("kgwf.server", logging.DEBUG if verbose else logging.INFO))
        if relay:
            from kgwf.services.mail import mailing

            links = public_url or url_of(listener)
            mail = partial(mailing, engine._core, engine.on, relay, links)
            cleanup.enter_context(while_leading(engine._core, mail))
        for file in files or ():
            showing.warnings(file, engine.load(file))
        register(engine, functions)
        cleanup.enter_context(dispatching(engine, celery, routes, celery_lease))
        if not ip_address(listener.getsockname()[0]).is_loopback:
            output.warn(
                "other machines can reach this, unencrypted. Put a proxy with TLS in front."
            )

        @contextmanager
        def served() -> Iterator[None]:
            hosts = [host, *public, *(allow_hosts or ())]
            with serving(
                engine,
                listener,
                hosts=hosts,
                settings=session.settings,
                advertise=advertise,
                provider=provider,
            ):
                _greet(session, engine, url_of(listener))
                with session.diverting_output():
                    yield

        until_signal(engine, served())
    output.note("Stopped.")


def _greet(session: Session, engine: Engine, url: str) -> None:
    first = (
        None
        if engine.tokens() or not engine._core.store.leads
        else engine.add_token("admin", ["admin"])
    )
    link = showing.sign_in_link(url, first) if first else None

    def say(_: object) -> None:
        output.say(f"Serving {session.store} at {url}. Ctrl-C stops it.")
        if link:
            output.say("Sign in as admin with this link, which is shown only now:")
            output.say(f"  {link}")
        else:
            output.say("`kgwf add-token NAME [--right admin]` gives a link to sign in with.")

    session.show({"url": url, "sign_in": link}, say)
    sys.stdout.flush()


@contextmanager
def _logging(name: str, level: int) -> Iterator[None]:
    log, handler = logging.getLogger(name), logging.StreamHandler()
    lines = logging.Formatter("%(asctime)s  %(message)s", "%Y-%m-%dT%H:%M:%SZ")
    lines.converter = time.gmtime
    handler.setFormatter(lines)
    log.addHandler(handler)
    log.setLevel(level)
    log.propagate = False
    try:
        yield
    finally:
        log.removeHandler(handler)
        log.setLevel(logging.NOTSET)
        log.propagate = True
