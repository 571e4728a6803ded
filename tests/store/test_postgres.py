"""Engines that share a journal in PostgreSQL: following, deposing, rebuilding and moving."""

import shutil
import threading
import traceback
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from datetime import timedelta

import pytest
from postgres import PASSWORD, Proxy, soon
from support import PREFIXES

import kgwf
from kgwf import ConflictError, DataError, Engine, File, StoreError, UnavailableError, limits
from kgwf.case.state import INDEXED
from kgwf.cli import main
from kgwf.core.indexes import Indexes
from kgwf.handlers import leases
from kgwf.handlers.jobs import THIS_PROCESS
from kgwf.services import knowledge_files
from kgwf.services.labels import Finder
from kgwf.store.postgres import keeper

NET = """
:net a wf:Workflow ; wf:start :a ;
    wf:variable [ wf:name "scan" ; wf:type wf:File ] , [ wf:name "note" ; wf:type xsd:string ] .
:a a wf:Task ; wf:timer [ wf:after "PT1H" ; wf:onExpiry wf:continue ] ; wf:next :b .
:b a wf:Task ; wf:handler "work" ; wf:next wf:end .
"""
PAYING = """
:paying a wf:Workflow ; wf:start :pay ; wf:variable [ wf:name "ref" ; wf:type xsd:string ] .
:pay a wf:Task ; wf:awaits [ wf:message "paid" ; wf:key "?ref" ] ; wf:next wf:end .
"""
SCAN = bytes(range(256)) * 2**13  # two whole parts


class Site:
    """One store in the database, and the engines that have copies of it."""

    def __init__(self, folder, postgres, clock, cleanup):
        self.folder, self.postgres, self._clock, self._cleanup = folder, postgres, clock, cleanup
        self.name = folder.name
        self.url, self.net = postgres.url(self.name), folder / "net.ttl"
        self.net.write_text(PREFIXES + NET)

    def open(self, name, url=None, **options):
        engine = Engine(self.folder / name, self._clock, journal=url or self.url, **options)
        return self._cleanup.enter_context(engine)

    def leader(self, **options):
        engine = self.open("leader", **options)
        engine.load(self.net)
        return engine

    def behind_proxy(self):
        proxy = self._cleanup.enter_context(closing(Proxy(self.postgres.port)))
        url = self.postgres.url(self.name, proxy.port)
        return self.leader(url=url, lease=timedelta(seconds=1)), proxy

    def rows(self, table, columns="*"):
        of_store = "store = (SELECT id FROM kgwf_stores WHERE name = %s)"
        return self.postgres.sql(f"SELECT {columns} FROM {table} WHERE {of_store}", self.name)


@pytest.fixture
def site(tmp_path, postgres, clock, monkeypatch):
    monkeypatch.setattr(limits, "DATABASE_SECONDS", 1)
    with ExitStack() as cleanup:
        yield Site(tmp_path, postgres, clock, cleanup)


def leads(engine):
    return soon(lambda: (health := engine.health()).ok and health.role == "leader")


def ids(engine):
    return {case.id for case in engine.cases()}


def test_a_follower_keeps_its_indexes_and_takes_over_with_them(site, clock, monkeypatch):
    monkeypatch.setattr(knowledge_files, "STAGED_FACTS", 1)
    leader, follower = site.leader(), site.open("follower", max_open_cases=9)
    indexes = follower._core.indexes
    soon(lambda: len(indexes._loaded) == len(INDEXED))
    cases = leader.launch_many("net", [{}] * 5)
    assert len(follower.items()) == 5
    leader.complete(leader.items(cases[0].id)[0].id, actor="ann")
    leader.suspend(cases[1].id)
    leader.erase(cases[2].id)
    leader.add_participant("bob")
    (site.folder / "facts.ttl").write_text("<urn:a> <urn:b> 1 .")
    leader.load_data(site.folder / "facts.ttl")
    for view in ("items", "cases", "stats", "participants", "knowledge"):
        assert getattr(follower, view)() == getattr(leader, view)()
    assert (follower.health().role, follower.run()) == ("follower", 0)
    monkeypatch.setattr(follower._backend.keeper, "lease", 0.1)
    with pytest.raises(UnavailableError, match="does not serve"):
        follower.launch("net")
    monkeypatch.setattr(follower._backend.keeper, "lease", limits.LEASE_SECONDS)
    kept = dict(indexes._loaded)
    leader.close()
    leads(follower)
    anew = Indexes(follower._core.store)
    assert all(indexes[fact] is kept[fact] and kept[fact] == anew[fact] for fact in INDEXED)
    follower.handler("work")(lambda item: None)
    clock.advance(timedelta(hours=1))
    follower.run()
    assert follower.stats().cases["completed"] == 3
    assert follower.verify().ok


def test_a_follower_keeps_up_with_kept_messages(site):
    leader, follower = site.leader(), site.open("follower")
    site.net.write_text(PREFIXES + PAYING)
    leader.load(site.net)
    leader.send("paid", "used", keep=timedelta(days=1))
    assert [message.key for message in follower.messages()] == ["used"]
    leader.launch("paying", {"ref": "used"})
    leader.send("paid", "later", keep=timedelta(days=1))
    assert [message.key for message in follower.messages()] == ["later"]
    leader.close()
    leads(follower)
    assert follower.launch("paying", {"ref": "later"}).status == "completed"
    assert follower.launch("paying", {"ref": "used"}).status == "running"


def test_a_follower_reports_the_problems_that_the_store_records(site):
    leader, follower = site.leader(), site.open("follower")
    leader.on("*", lambda event: 1 / 0, group="books")
    leader.launch("net")
    leader.run()
    assert "the group 'books' is stuck" in leader.health().problems[0]
    assert follower.health().problems == leader.health().problems


def depose(engine):
    """Take its lease from a leader, which finds that out and then takes it again."""
    store = engine._core.store
    term = store.term
    store.step_down(store.epoch, "It was deposed.")
    soon(lambda: store.term == term + 2)
    leads(engine)


def test_an_upload_ends_with_its_leaders_term(site):
    leader = site.leader()
    sent = leader._core.files.upload(File("scan.bin", SCAN), None, once=False)
    assert leader.file(sent.id) == SCAN
    depose(leader)
    with pytest.raises(kgwf.NotFoundError):
        leader.file(sent.id)


def test_no_takeover_fails_an_item_but_it_waits_ever_longer(site, clock, monkeypatch):
    monkeypatch.setattr(limits, "LOST_LEASES", 1)
    leader = site.leader()
    case, core = leader.launch("net").id, leader._core
    leader.complete(leader.items()[0].id)
    for pause in (0, 1, 2):
        with core.lock:
            assert leases.take(core, leases.next_ready(core, ["work"]).iri, THIS_PROCESS, None)
        core.finish()
        depose(leader)
        leader.run()
        if pause:
            clock.advance(timedelta(seconds=pause - 0.5))
            assert leader.run() == 0
            assert f"lost its leader {pause + 1} times" in str(leader.why(case))
            clock.advance(timedelta(seconds=0.5))
            leader.run()
    leader.handler("work")(lambda item: None)
    leader.run()
    assert leader.case(case).status == "completed" and leader.verify().ok


def test_only_time_with_a_leader_counts_against_a_worker(site, clock):
    site.net.write_text(PREFIXES + NET + ':b wf:attemptTimeout "PT2M" .')
    leader = site.leader()
    case = leader.launch("net").id
    leader.complete(leader.items()[0].id)
    for minutes, is_outage in ((1, True), (3, True), (1, False)):
        assert leader.lease(["work"], "ann", duration=timedelta(minutes=minutes))
        clock.advance(timedelta(minutes=minutes))
        if is_outage:
            depose(leader)
        leader.run()
    ends = ("LeaseInterrupted", "LeaseLost", "TaskFailed")
    assert [e.type for e in leader.history(case) if e.type in ends] == [ends[0], *ends[:2]]


def test_a_handler_outlives_a_term_and_holds_up_no_other(site):
    leader, calls, release = site.leader(), [], threading.Event()

    @leader.handler("work")
    def work(item):
        calls.append(item.case)
        if len(calls) == 1:
            release.wait(30)
        elif len(calls) == 2:
            raise UnavailableError("as the engine does while the database is away")

    def launch():
        case = leader.launch("net").id
        leader.complete(leader.items(case)[0].id)
        return case

    worker = threading.Thread(target=leader.work)
    worker.start()
    try:
        first = launch()
        soon(lambda: calls)
        depose(leader)
        second = launch()
        soon(lambda: leader.case(second).status == "completed", 10)
        release.set()
        soon(lambda: leader.case(first).status == "completed")
    finally:
        leader.stop()
        worker.join()
    assert calls == [first, second, second]


def test_a_group_that_a_follower_names_misses_nothing_before_the_takeover(site):
    leader, follower, heard = site.leader(), site.open("follower"), []
    leader.launch("net")
    follower.on("TaskEnabled", heard.append, group="chat")
    case = leader.launch("net")
    leader.close()
    leads(follower)
    follower.run()
    assert [event.case for event in heard] == [case.id]


def test_a_leader_of_a_second_term_knows_the_schedules_loaded_meanwhile(site, clock):
    first = site.leader(lease=timedelta(hours=1))
    first.run()  # which finds that no start is due, ever
    site.postgres.sql("UPDATE kgwf_stores SET expires = now() WHERE name = %s", site.name)
    with site.open("second") as second:
        site.net.write_text(PREFIXES + NET + ':net wf:launchOn [ wf:cron "0 * * * *" ] .')
        second.load(site.net)
    with pytest.raises(UnavailableError):
        first.launch("net")
    leads(first)
    clock.advance(timedelta(hours=1))
    first.run()
    assert len(first.cases()) == 1


@pytest.mark.parametrize("loss", ["lose commit", "lose answer"])
def test_a_connection_that_breaks_within_a_commit_is_not_noticed(site, loss):
    leader, proxy = site.behind_proxy()
    proxy.mode = loss
    case = leader.launch("net")
    assert proxy.mode is None
    assert ids(leader) == ids(site.open("follower")) == {case.id}


@pytest.mark.parametrize(("loss", "then"), [("lose commit", "silent"), ("lose answer", "refuse")])
def test_work_is_refused_while_the_database_is_away_and_then_goes_on(site, loss, then):
    (leader, proxy), heard, worked = site.behind_proxy(), [], threading.Event()
    leader.on("CaseLaunched", heard.append)
    leader.handler("work")(lambda item: worked.set())
    worker = threading.Thread(target=leader.work)
    worker.start()
    proxy.mode, proxy.then = loss, then
    with pytest.raises(UnavailableError, match="may have been committed"):
        leader.once("key").launch("net", {"scan": File("scan.bin", SCAN)})
    assert heard == []
    soon(lambda: "is away" in "".join(leader.health().problems))
    with pytest.raises(UnavailableError, match="is away"):
        leader.launch("net")
    proxy.cut()
    leads(leader)
    assert len(leader.cases()) == (loss == "lose answer")
    case = leader.once("key").launch("net", {"scan": File("scan.bin", SCAN)})
    assert (ids(leader), leader.file(case.data["scan"].id)) == ({case.id}, SCAN)
    leader.complete(leader.items()[0].id)
    assert worked.wait(30)
    leader.stop()
    worker.join()
    assert leader.verify().ok


def test_a_deposed_leader_commits_nothing_whatever_its_clock_says(site):
    leader = site.leader(lease=timedelta(hours=1))
    case, heard = leader.launch("net", {"scan": File("scan.bin", SCAN)}), []
    leader.on("*", heard.append)
    site.postgres.sql("UPDATE kgwf_stores SET expires = now() WHERE name = %s", site.name)
    follower = site.open("follower")
    with pytest.raises(UnavailableError, match="taken over"):
        leader._core.store.content.delete(case.data["scan"].id)
    with pytest.raises(UnavailableError, match="taken over"):
        leader.add_token("ann")
    with pytest.raises(UnavailableError, match="taken over"):
        leader.cancel(case.id)
    assert (leader.case(case.id).status, leader.health().role, heard) == ("running", "follower", [])
    assert (follower.tokens(), follower.file(case.data["scan"].id)) == ([], SCAN)


def test_a_new_leader_waits_for_a_commit_that_is_under_way_and_has_it(site):
    leader = site.leader(lease=timedelta(hours=1))
    site.postgres.sql("UPDATE kgwf_stores SET expires = now() WHERE name = %s", site.name)
    connections = leader._backend.keeper.tables.connections
    with connections.using(2**25) as held:
        held.execute("BEGIN")

        def insert(*args):
            yield held.send(*args)
            return held.count()

        connections.insert = insert
        case, waits = leader.launch("net"), "SELECT 1 FROM pg_locks WHERE NOT granted"
        with ThreadPoolExecutor() as pool:
            opening = pool.submit(site.open, "follower")
            soon(lambda: site.postgres.sql(waits), 10)
            held.execute("COMMIT")
    follower = opening.result()
    assert (follower.health().role, ids(follower)) == ("leader", {case.id})


def test_a_thread_is_told_of_its_dropped_commit_even_after_a_new_term(site):
    leader = site.leader()
    core, store = leader._core, leader._core.store
    launched = []
    for _ in range(2):  # the first is sent at once, and the second waits for its answer
        with core.transaction(wait=False):
            launched.append(leader.launch("net").id)
    store.step_down(store.epoch, "It was deposed.")
    soon(lambda: store.leads)
    with pytest.raises(UnavailableError, match=r"deposed.*may have been committed"):
        core.finish()
    assert ids(leader) == {launched[0]}


def test_the_journal_is_trimmed_and_any_folder_is_built_from_it(site, monkeypatch):
    leader = site.leader(lease=timedelta(seconds=1))
    for name in ("old", "damaged", "unnumbered"):
        site.open(name).close()
    monkeypatch.setattr(keeper, "TRIM_BYTES", 1)
    soon(
        lambda: (
            leader.launch_many("net", [{}] * 5) and min(site.rows("kgwf_frames", "number")) > (2,)
        )
    )
    shutil.rmtree(next((site.folder / "damaged").glob("data-*")) / "graph")
    (site.folder / "unnumbered" / "store.json").write_text("{")
    for name in ("old", "damaged", "unnumbered", "empty"):
        assert ids(site.open(name)) == ids(leader)


def test_erasure_reaches_the_database_and_each_copy(site):
    leader, follower = site.leader(), site.open("follower")
    secret = leader.launch("net", {"note": "Zq7-secret-Wx9", "scan": File("scan.bin", SCAN)})
    kept, stopped = leader.launch("net"), site.open("stopped")
    assert ids(follower) == ids(stopped) == {secret.id, kept.id}
    stopped.close()
    leader.erase(secret.id)
    leader.compact()
    assert site.rows("kgwf_frames") == site.rows("kgwf_files") == []
    assert ids(follower) == ids(site.open("stopped")) == ids(site.open("new")) == {kept.id}
    files = [path for path in site.folder.rglob("*") if path.is_file()]
    assert [path for path in files if b"Zq7-secret-Wx9" in path.read_bytes()] == []


def test_a_database_that_has_lost_commits_is_reported(site):
    leader = site.leader()
    kept = leader.launch("net")
    lost = leader.launch("net")
    _, hash = max(site.rows("kgwf_frames", "number, hash"))
    site.postgres.sql("DELETE FROM kgwf_frames WHERE hash = %s", hash)
    with pytest.raises(UnavailableError):
        leader.launch("net")
    leader.close()
    later = site.open("other").launch_many("net", [{}])[0]
    again = site.open("leader")
    assert ids(again) == {kept.id, later.id}
    assert "has lost commits" in again.health().problems[0]
    with Engine(next((site.folder / "leader").glob("lost-*"))) as saved:
        assert ids(saved) == {kept.id, lost.id}


def test_a_follower_forgets_the_tokens_and_names_that_the_database_has_lost(site):
    def name(engine, thing):
        engine.update_data(f'INSERT DATA {{ <urn:{thing}> rdfs:label "thing" }}', "things")

    leader, follower = site.leader(), site.open("follower")
    leader.add_token("first")
    sql, finder = site.postgres.sql, Finder(follower._core)
    ((documents,),) = sql("SELECT documents FROM kgwf_stores WHERE name = %s", site.name)
    ((id, content),) = site.rows("kgwf_documents", "store, content")
    (head,) = max(site.rows("kgwf_frames", "number"))
    name(leader, "lost")
    leader.add_token("lost")
    assert (len(follower.tokens()), finder.find(None, "thing", 9).things) == (2, ["urn:lost"])
    with follower._backend.keeper._pulling:  # it is cut off meanwhile
        leader.close()
        sql("DELETE FROM kgwf_frames WHERE store = %s AND number > %s", id, head)
        sql("UPDATE kgwf_documents SET content = %s WHERE store = %s", content, id)
        sql("UPDATE kgwf_stores SET documents = %s WHERE id = %s", documents, id)
        later = site.open("later")
        name(later, "fresh")
        later.revoke_token("first")
    assert (follower.tokens(), finder.find(None, "thing", 9).things) == ([], ["urn:fresh"])


def test_an_altered_frame_is_refused(site):
    site.leader().close()
    ((hash,),) = site.rows("kgwf_frames", "hash")
    site.postgres.sql("UPDATE kgwf_frames SET payload = payload || 'x' WHERE hash = %s", hash)
    with pytest.raises(StoreError, match="frame 1 fails its hash"):
        site.open("new")


def test_a_store_moves_there_and_back_with_its_files_and_tokens(site, clock, capsys):
    folder, other = site.folder / "leader", site.folder / "other"
    with Engine(folder, clock) as engine:
        engine.load(site.net)
        case = engine.launch("net", {"scan": File("scan.bin", SCAN)})
        token, root = engine.add_token("ann"), engine.snapshot().root
    with pytest.raises(ConflictError, match="kgwf move --to"):
        site.open("leader")
    assert main(["--store", str(folder), "move", "--to", site.url]) == 0
    assert main(["--store", str(folder), "verify"]) == 1
    assert main(["--store", str(folder), "verify", "--journal", site.url]) == 0
    with site.open("other") as engine:
        assert (engine.snapshot().root, engine.tokens()[0].id) == (root, token.id)
        second = engine.launch("net")
    assert main(["--store", str(other), "move", "--from", site.url]) == 0
    printed = capsys.readouterr()
    assert "--journal URL" in printed.err and PASSWORD not in printed.out + printed.err
    with Engine(other, clock) as engine:
        assert (ids(engine), engine.tokens()[0].id) == ({case.id, second.id}, token.id)
        assert engine.verify().ok and engine.file(case.data["scan"].id) == SCAN
    with pytest.raises(ConflictError, match="There is no store"):
        site.open("leader")


def test_a_move_replaces_no_store_unasked_and_none_that_is_led(site):
    Engine(site.folder / "plain").close()
    leader = site.leader()
    with pytest.raises(ConflictError, match="is a store already"):
        kgwf.move(site.folder / "plain", to=site.url)
    with pytest.raises(ConflictError, match="Stop all of its servers"):
        kgwf.move(site.folder / "plain", to=site.url, overwrite=True)
    leader.close()
    kgwf.move(site.folder / "plain", to=site.url, overwrite=True)
    assert site.open("plain").workflows() == []
    with pytest.raises(ConflictError, match="a copy of another store"):
        site.open("leader")


def test_a_commit_past_the_limit_and_another_format_are_refused(site, monkeypatch):
    leader = site.leader()
    monkeypatch.setattr(limits, "FRAME_BYTES", 100)
    with pytest.raises(DataError, match="Send it in parts"):
        leader.launch("net")
    assert leader.cases() == []
    monkeypatch.setattr("kgwf.store.postgres.tables.FORMAT", 1)
    with pytest.raises(StoreError, match=r"have format 3.*upgrade kgwf"):
        site.open("older")
    monkeypatch.setattr("kgwf.store.postgres.tables.FORMAT", 4)
    with pytest.raises(StoreError, match=r"have format 3.*kgwf move --from"):
        site.open("newer")


@pytest.mark.parametrize(
    "url",
    [
        "host=127.0.0.1 port={port} user=kgwf password=hunter2",
        "postgresql://kgwf@127.0.0.1:{port}/postgres?password=x&hunter2",
        "mysql://kgwf:hunter2@127.0.0.1:{port}/postgres",
        "postgresql://kgwf:hunter2@127.0.0.1:{port}/postgres",
        "postgresql://kgwf@127.0.0.1:{port}/postgres?password=hunter2",
        "postgresql://kgwf:x@hunter2@127.0.0.1:{port}/postgres",
        "postgresql://kgwf:x/hunter2@127.0.0.1:{port}/postgres",
        "postgresql://kgwf:hunter2%zz@127.0.0.1:{port}/postgres",
        "postgresql://kgwf:hunter2@127.0.0.1:{port}/postgres?store=a b",
    ],
)
def test_no_refusal_quotes_the_password_or_makes_a_folder(site, url):
    with pytest.raises((DataError, StoreError)) as refusal:
        site.open("new", url.format(port=site.postgres.port))
    assert "hunter2" not in "".join(traceback.format_exception(refusal.value))
    assert not (site.folder / "new").exists()


def test_a_wrong_password_is_not_taken_for_an_outage(site):
    with pytest.raises(StoreError, match=r"authentication failed.*Check .* user and password"):
        site.open("new", site.url.replace(PASSWORD, "wrong"))


def test_a_url_is_not_taken_for_a_folder(site, monkeypatch, capsys):
    monkeypatch.chdir(site.folder)
    with pytest.raises(DataError, match="given as `journal`"):
        Engine(site.url)
    assert main(["--store", site.url, "cases"]) == 2
    assert PASSWORD not in capsys.readouterr().err
