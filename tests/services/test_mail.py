"""Mail about work, against a real SMTP server."""

import socket
import ssl
import threading
from contextlib import ExitStack
from datetime import timedelta
from email import message_from_bytes, policy

import pytest
import trustme
from aiosmtpd.controller import Controller
from aiosmtpd.smtp import AuthResult

from kgwf import DataError, UnavailableError, limits
from kgwf.services.mail import mailing
from kgwf.system.smtp import Relay

NET = r"""
:w a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "pay" ; wf:type xsd:string ] .
:a a wf:Task ; wf:role "clerk" ; wf:next wf:end ; wf:reminder [ wf:after "PT1H" ] ;
    <http://www.w3.org/2000/01/rdf-schema#label> "Prüfen\r\nBcc: x@y.z =?utf-8?q?=0A?=" .
"""


class Inbox:
    def __init__(self):
        self.mails, self.replies, self.came = [], {}, threading.Event()

    async def handle_RCPT(self, server, session, envelope, address, options):
        envelope.rcpt_tos.append(address)
        return self.replies.get(address[:3], "250 OK")

    async def handle_DATA(self, server, session, envelope):
        self.mails.append(message_from_bytes(envelope.content, policy=policy.default))
        self.came.set()
        return "250 OK"

    def take(self):
        mails, self.mails = self.mails, []
        self.came.clear()
        return [(mail["To"][:3], mail["Subject"].split()[0]) for mail in mails]


@pytest.fixture
def post(bench):
    """Gives a function that starts a mail server, and mails through it."""
    bench.load(NET)
    cat = ':cat a wf:Participant ; wf:hasRole "clerk" ; wf:email <mailto:cat@example.org> .'
    bench.engine.load_data(bench.file(cat, "people.ttl"))
    for name in ("ann", "bob"):
        bench.engine.add_participant(name, ["clerk"], email=f"{name}@example.org")

    def start(login="", port=None, **options):
        inbox = Inbox()
        if port is None:
            with socket.create_server(("127.0.0.1", 0)) as free:
                port = free.getsockname()[1]
            server = Controller(inbox, "127.0.0.1", port, server_hostname="test", **options)
            server.start()
            cleanup.callback(server.stop)
        relay = Relay.at(f"smtp://{login}127.0.0.1:{port}", "Work <work@example.org>")
        cleanup.enter_context(
            mailing(bench.engine._core, bench.engine.on, relay, "https://w.test/")
        )
        bench.engine.launch("w", {"pay": "a secret"})
        return inbox

    with ExitStack() as cleanup:
        yield start


def test_people_hear_of_offers_handovers_and_reminders(bench, post):
    inbox, engine = post(), bench.engine
    engine.run()
    item, mail = engine.items()[0].id, inbox.mails[0]
    assert mail["Subject"] == "Offered to you: Prüfen Bcc: x@y.z =?utf-8?q?=0A?= (w)"
    assert f"https://w.test/items/{item}" in mail.get_content() and mail["Bcc"] is None
    assert "secret" not in mail.get_content()
    assert inbox.take() == [("ann", "Offered"), ("bob", "Offered"), ("cat", "Offered")]
    engine.reassign(item, "bob")
    bench.clock.advance(timedelta(hours=1))
    engine.run()
    assert inbox.take() == [("bob", "Given"), ("bob", "Reminder:")]


def test_a_refused_or_deferred_address_holds_up_no_other(bench, post):
    inbox = post()
    inbox.replies = {"ann": "550 No such user", "bob": "450 Later"}
    bench.engine.run()
    assert inbox.take() == [("cat", "Offered")] and bench.engine.health()
    inbox.replies = {}
    bench.clock.advance(timedelta(days=limits.MAIL_DAYS))
    assert inbox.came.wait(20)
    assert inbox.take() == [("bob", "Offered")]


def test_a_deferred_mail_outlasts_a_store_that_is_away(bench, post, monkeypatch):
    inbox, failed = post(), threading.Event()
    inbox.replies = {"bob": "450 Later"}
    bench.engine.run()
    inbox.take()
    inbox.replies = {}

    def away():
        failed.set()
        raise UnavailableError("The database is away.")

    with monkeypatch.context() as patch:
        patch.setattr(bench.engine._core, "reading", away)
        bench.clock.advance(timedelta(seconds=1))
        assert failed.wait(20)
    bench.clock.advance(timedelta(seconds=2))
    assert inbox.came.wait(20)
    assert inbox.take() == [("bob", "Offered")]


def test_a_server_that_fails_midway_repeats_no_mail(bench, post):
    inbox = post()
    inbox.replies = {"bob": "421 Shutting down"}
    bench.engine.run()
    assert not bench.engine.health()
    inbox.replies = {}
    bench.clock.advance(timedelta(seconds=1))
    bench.engine.run()
    assert [name for name, _ in inbox.take()] == ["ann", "bob", "cat"]


def test_a_silent_server_is_given_up_on(bench, post, monkeypatch):
    monkeypatch.setattr(limits, "SMTP_SECONDS", 0.05)
    with socket.create_server(("127.0.0.1", 0)) as silent:
        post(port=silent.getsockname()[1])
        bench.engine.run()
    assert "'smtp'" in bench.engine.health().problems[0]


@pytest.mark.parametrize("tls", ["trusted", "untrusted", "none"])
def test_a_login_needs_a_trusted_certificate(bench, post, monkeypatch, caplog, tls):
    authority, logins = trustme.CA(), []
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    if tls == "trusted":
        authority.cert_pem.write_to_path(bench.folder / "ca.pem")
        monkeypatch.setenv("SSL_CERT_FILE", str(bench.folder / "ca.pem"))
    inbox = post(
        "me:hunter%402@",
        tls_context=None if tls == "none" else context,
        auth_require_tls=False,
        authenticator=lambda *given: logins.append(given[-1].password) or AuthResult(success=True),
    )
    bench.engine.run()
    assert (logins, len(inbox.mails)) == (([b"hunter@2"], 3) if tls == "trusted" else ([], 0))
    assert "hunter" not in caplog.text


def test_bad_addresses_are_refused_without_repeating_a_password(bench):
    with pytest.raises(ValueError, match="smtp://") as refusal:
        Relay.at("smtp://me:hunter/2@127.0.0.1", "work@example.org")
    assert "hunter" not in str(refusal.value)
    with pytest.raises(DataError, match="one address"):
        bench.engine.add_participant("ann", email="ann@example.org, bob@example.org")


def test_a_deferred_mail_goes_out_over_smtps_after_a_restart(bench, monkeypatch):
    authority, inbox = trustme.CA(), Inbox()
    context = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
    authority.issue_cert("127.0.0.1").configure_cert(context)
    authority.cert_pem.write_to_path(bench.folder / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(bench.folder / "ca.pem"))
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    server = Controller(inbox, "127.0.0.1", port, server_hostname="test", ssl_context=context)
    relay = Relay.at(f"smtps://127.0.0.1:{port}", "work@example.org")
    bench.load(NET)
    bench.engine.add_participant("bob", ["clerk"], email="bob@example.org")
    inbox.replies = {"bob": "450 Later"}
    server.start()
    try:
        with mailing(bench.engine._core, bench.engine.on, relay, "https://w.test/"):
            bench.engine.launch("w")
            bench.engine.run()
        assert inbox.take() == []
        engine, inbox.replies = bench.reopen(), {}
        bench.clock.advance(timedelta(minutes=1))
        with mailing(engine._core, engine.on, relay, "https://w.test/"):
            assert inbox.came.wait(20)
        assert inbox.take() == [("bob", "Offered")]
    finally:
        server.stop()
