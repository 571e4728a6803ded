"""Servers that share a journal, and a client that knows several of them."""

import json
import socket
from contextlib import ExitStack, closing
from datetime import timedelta

import httpx
import pytest
from postgres import PASSWORD, Proxy, soon
from server import providing
from support import PREFIXES

from kgwf import DataError, Engine, File, ForbiddenError, UnavailableError, connect, limits
from kgwf.cli import main
from kgwf.remote import failover
from kgwf.server.lifecycle import listen, serving, url_of
from kgwf.server.oidc_settings import Provider

NET = """
:net a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "scan" ; wf:type wf:File ] .
:a a wf:Task ; wf:next :b . :b a wf:Task ; wf:next wf:end .
"""


class Node:
    def __init__(self, folder, postgres, store, cleanup, **options):
        self.proxy = cleanup.enter_context(closing(Proxy(postgres.port)))
        self.journal = postgres.url(store, self.proxy.port)
        self.stop = (own := cleanup.enter_context(ExitStack())).close
        engine = Engine(folder, journal=self.journal, lease=timedelta(seconds=2))
        self.folder, self.engine = folder, own.enter_context(engine)
        self.url = url_of(listener := listen("127.0.0.1", 0))
        own.enter_context(serving(engine, listener, **options))
        self.http = cleanup.enter_context(httpx.Client(base_url=self.url, trust_env=False))


@pytest.fixture
def pair(tmp_path, postgres):
    """A leader, a follower, and an admin's token."""
    with ExitStack() as cleanup:
        leader = Node(tmp_path / "a", postgres, tmp_path.name, cleanup)
        follower = Node(tmp_path / "b", postgres, tmp_path.name, cleanup, hosts=["b.example"])
        (tmp_path / "net.ttl").write_text(PREFIXES + NET)
        follower.engine.load(tmp_path / "net.ttl")
        token = follower.engine.add_token("root", ["admin"]).secret
        for node in (leader, follower):
            node.http.headers["authorization"] = f"Bearer {token}"
        yield leader, follower, token


def test_a_follower_answers_reads_and_passes_commands_on(pair, capsys):
    leader, follower, token = pair
    assert follower.http.get("/health").json() == {"ok": True, "role": "follower", "problems": []}
    assert leader.http.get("/health").json()["role"] == "leader"
    with connect(follower.url, token) as client:
        heard = []
        client.on("TaskCompleted", heard.append)
        case = client.launch("net", {"scan": File("scan.txt", b"x" * 3_000_000)})
        for task in "ab":
            (item,) = client.items()
            assert (item.task, client.complete(item.id).actor) == (task, "root")
        assert [event.task for event in heard] == ["a", "b"]
        assert client.wait(case.id).status == "completed"
        assert client.file(case.data["scan"].id) == b"x" * 3_000_000
        snapshot = client.snapshot()
        assert client.snapshots() == [snapshot]
        assert client.verify("latest").ok
    ask = {"query": "ASK { ?case wf:status wf:Completed }"}
    assert follower.http.post("/sparql", data=ask).json()["boolean"] is True
    assert case.id[:8] in follower.http.get("/cases").text
    for host, status in (("b.example", 200), ("elsewhere.example", 421)):
        sent = follower.http.post("/api/launch", json={"workflow": "net"}, headers={"host": host})
        assert sent.status_code == status
    assert main(["--store", str(follower.folder), "launch", "net", "--json"]) == 0
    assert leader.engine.case(json.loads(capsys.readouterr().out)["id"]).status == "running"


def test_a_browser_and_a_revocation_reach_every_server(pair):
    leader, follower, _ = pair
    token = leader.engine.add_token("ann")
    with httpx.Client(trust_env=False) as browser:
        assert browser.get(f"{follower.url}/sign-in?token={token.secret}").status_code == 303
        assert [browser.get(node.url).status_code for node in (leader, follower)] == [200, 200]
        leader.engine.revoke_token(token.id)
        assert browser.get(follower.url).status_code == 401
    with connect(follower.url, token.secret) as client, pytest.raises(ForbiddenError):
        client.launch("net")


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # of the mock's
def test_single_sign_on_may_begin_at_one_server_and_end_at_another(tmp_path, postgres):
    with ExitStack() as cleanup, httpx.Client(trust_env=False) as browser:
        mock = cleanup.enter_context(providing.provider())
        mock.user("1", "ann", "office")
        settings = Provider(mock.url, "kgwf", "s3", "groups", (("office", "admin"),), ())
        leader, follower = (
            Node(tmp_path / name, postgres, tmp_path.name, cleanup, provider=settings)
            for name in "ab"
        )
        balanced = {"host": "localhost"}  # as behind one load balancer

        def ask(node, target, method="GET"):
            return browser.request(method, node.url + target, headers=balanced)

        there = ask(leader, "/auth/start").headers["location"]
        back = httpx.URL(browser.post(there, data={"sub": "1"}).headers["location"])
        assert ask(follower, back.raw_path.decode()).status_code == 303
        assert all("ann~" in ask(node, "/").text for node in (leader, follower))
        leader.stop()
        assert "ann~" in ask(follower, "/").text
        cookies = httpx.Cookies(browser.cookies)
        assert ask(follower, "/sign-out", "POST").status_code == 303
        browser.cookies = cookies
        assert ask(follower, "/").status_code == 401


def test_a_group_that_a_follower_names_outlives_that_follower(pair):
    leader, follower, _ = pair
    follower.engine.on("TaskEnabled", print, group="chat")
    follower.stop()
    case, heard = leader.engine.launch("net"), []
    leader.engine.on("TaskEnabled", heard.append, group="chat")
    leader.engine.run()
    assert [event.case for event in heard] == [case.id]


def test_a_server_says_so_if_its_leader_does_not_serve(tmp_path, postgres):
    with ExitStack() as cleanup:
        program = cleanup.enter_context(Engine(tmp_path / "a", journal=postgres.url(tmp_path.name)))
        headers = {"authorization": f"Bearer {program.add_token('root', ['admin']).secret}"}
        node = Node(tmp_path / "b", postgres, tmp_path.name, cleanup)
        assert node.http.get("/health").json()["problems"] == ["the leader does not serve"]
        assert "does not serve" in node.http.post("/api/compact", json={}, headers=headers).text
        program.close()
        soon(lambda: node.http.get("/health").json()["ok"])


def test_a_subscriber_goes_on_after_the_database_has_lost_commits(pair, postgres, caplog):
    leader, follower, token = pair
    follower.stop()
    with connect([leader.url], token) as client, connect([leader.url], token) as listener:
        heard = []
        listener.on("CaseLaunched", lambda event: heard.append(event.case))
        client.launch_many("net", [{}] * 3)
        soon(lambda: len(heard) == 3)
        store = leader.engine._core.store
        lost = "DELETE FROM kgwf_frames WHERE store = %s AND number = %s"
        postgres.sql(lost, store.tables.id, store.committed)
        soon(lambda: "gone back in time" in caplog.text, 60)
        case = client.launch("net")
        soon(lambda: heard[3:] == [case.id])


def test_a_stopped_leader_hands_over_and_the_client_turns_to_the_next(pair, postgres):
    leader, follower, token = pair
    with connect([leader.url, follower.url], token) as client:
        client.launch("net")
        leader.stop()
        epochs = postgres.sql("SELECT epoch FROM kgwf_stores")
        assert (leader.engine._core.store.epoch,) not in epochs  # it was not left to expire
        client.complete(client.items()[0].id)
        assert (client.health().role, client.items()[0].task) == ("leader", "b")


@pytest.mark.parametrize("right", ["admin", "participant"])
def test_a_file_is_sent_again_if_the_leader_changes_before_its_command(pair, monkeypatch, right):
    leader, follower, _ = pair
    token, upload = leader.engine.add_token("ann", [right]).secret, failover.Failover.upload

    def upload_and_stop(*args):
        upload(*args)
        leader.stop()

    monkeypatch.setattr(failover.Failover, "upload", upload_and_stop)
    with connect([follower.url], token) as client:
        case = client.launch("net", {"scan": File("scan.txt", b"text")})
        assert client.file(case.data["scan"].id) == b"text"
    assert len(follower.engine.cases()) == 1


def test_a_command_whose_fate_is_unknown_is_repeated_and_runs_once(pair, monkeypatch):
    leader, follower, token = pair
    monkeypatch.setattr(limits, "DATABASE_SECONDS", 0.3)
    leader.proxy.mode, leader.proxy.then = "lose answer", "refuse"
    with connect(f"{leader.url},{follower.url}", token) as client:
        case = client.launch("net", {"scan": File("scan.txt", b"text")})
        assert [each.id for each in client.cases()] == [case.id]
        assert client.file(case.data["scan"].id) == b"text"
    health = leader.http.get("/health")
    assert (health.status_code, health.json()["problems"]) == (503, ["the database is away"])
    with connect(leader.url, token) as client, pytest.raises(UnavailableError, match="is away"):
        client.launch("net")
    assert "127.0.0.1" in (why := leader.http.get("/api/health").text) and PASSWORD not in why
    assert "127.0.0.1" not in httpx.get(f"{leader.url}/api/cases", trust_env=False).text
    page = leader.http.get("/cases")
    assert (page.status_code, page.headers["content-type"][:9]) == (503, "text/html")
    metrics = leader.http.get("/metrics").text
    assert "is away" in page.text and PASSWORD not in page.text + metrics
    assert "kgwf_healthy 0" in metrics and "kgwf_leader 0" in metrics
    assert "kgwf_leader 1" in follower.http.get("/metrics").text
    assert httpx.get(f"{leader.url}/metrics", trust_env=False).status_code == 401
    leader.proxy.mode = None
    soon(lambda: leader.http.get("/health").status_code == 200)
    assert leader.http.get("/api/cases").json()[0]["id"] == case.id


def test_the_client_leaves_a_server_that_accepts_and_never_answers(pair, monkeypatch):
    leader, _, token = pair
    monkeypatch.setattr(failover, "PROBE_SECONDS", 0.2)
    paused = socket.create_server(("127.0.0.1", 0))
    with paused, connect([url_of(paused), leader.url], token) as client:
        assert client.launch("net").status == "running"
    with pytest.raises(DataError, match="at least one server"):
        connect([], token)
