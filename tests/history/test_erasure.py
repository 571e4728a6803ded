"""Pruning, erasing, compacting and dropping snapshots."""

from datetime import timedelta

import pytest
from dulwich.repo import Repo
from support import EXAMPLES, Run

import kgwf
from kgwf import ConflictError, DataError, Engine, NotFoundError, StoreError
from kgwf.history.snapshots.git import Git
from kgwf.store import Delta

DAY = timedelta(days=1)
ONE = ":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next wf:end ."
ORDER = """
:order a wf:Workflow ; wf:start :take ;
    wf:variable [ wf:name "number" ; wf:type xsd:string ] ,
                [ wf:name "note" ; wf:type xsd:string ] .
:take a wf:Task ; wf:output "note" ; wf:next :paid .
:paid a wf:Task ; wf:awaits [ wf:message "paid" ; wf:key "?number" ] ; wf:output "note" ;
    wf:next :ship .
:ship a wf:Task ; wf:handler "ship" ; wf:next :signed ;
    wf:timer [ wf:after "PT1H"^^xsd:duration ; wf:onExpiry wf:end ] .
:signed a wf:Task ; wf:awaits [ wf:message "signed" ; wf:key "CONCAT('s-', ?number)" ] ;
    wf:output "note" ; wf:next wf:end .
"""
# Unlike each other and anything else, or the store's compression would hide them from a search.
SECRETS = {
    "key": "Zq8vKx3Wm7Rj5TbY", "number": "Hn4Fc9Lp2Gd6SaUe", "output": "Ow1Ik0MyBt7VzXqJ",
    "delivered": "Cr5Eh8NgPu3DlAfs", "kept": "Yb6Tj2RmWk9QxZvo", "early": "Ue7Sa1GdLp4FcHni",
    "actor": "Jq3XzVt8ByMk0IwO", "sender": "Fs2AlDu6PgNh5ErC",
}  # fmt: skip


def on_disk(folder, texts):
    files = [p for p in folder.rglob("*") if p.is_file() and "snapshots" not in p.parts]
    try:
        content = b"".join(path.read_bytes() for path in files)
    except FileNotFoundError:  # RocksDB has just merged that file into another
        return on_disk(folder, texts)
    return {text for text in texts if text.encode() in content}


def secret_order(bench):
    engine, s = bench.engine, SECRETS
    bench.load(ORDER)
    run = Run(engine, engine.once("r1").launch("order", {"number": s["number"]}, s["key"]).id)
    for note in ("delivered", "kept"):
        engine.send("paid", s["number"], {"note": s[note]}, keep=DAY, id=note, actor=s["sender"])
    engine.send("signed", "s-" + s["number"], {"note": s["early"]}, keep=DAY)
    engine.once("r2").complete(run.item("take").id, {"note": s["output"]}, actor=s["actor"])
    return run


def test_after_compacting_no_file_has_its_strings(bench, clock):
    run, engine = secret_order(bench), bench.engine
    other = bench.again("order", {"number": "Vx9KbQ2wTz7MjR4y"}).do("take", actor="ann")
    engine.send("signed", "s-Vx9KbQ2wTz7MjR4y", keep=DAY)
    engine.set_data(run.id, {"note": "x"}, actor="ann")
    assert on_disk(bench.folder, SECRETS.values()) == set(SECRETS.values())
    held = engine.snapshot("held")

    erasure = engine.erase(run.id[:8])
    assert (erasure.case, erasure.snapshots) == (run.id, [held])
    assert (erasure.messages, erasure.answers, erasure.actors) == (2, 2, 2)
    assert on_disk(bench.folder, SECRETS.values())
    engine.compact()
    # The other case shows that this search can find a string in the new files.
    assert on_disk(bench.folder, [*SECRETS.values(), "Vx9KbQ2wTz7MjR4y"]) == {"Vx9KbQ2wTz7MjR4y"}
    everything = "".join(engine.export_chunks("nquads"))
    assert [secret for secret in SECRETS.values() if secret in everything] == []

    assert [item.case for item in engine.items()] == [other.id]
    assert [message.key for message in engine.messages()] == ["s-Vx9KbQ2wTz7MjR4y"]
    assert engine.query("who-did-what")[0]["actor"] == "ann"
    assert engine.send("paid", SECRETS["number"], keep=DAY, id="kept").duplicate
    clock.advance(DAY / 2)
    assert engine.run() == 0  # its timer has gone with it
    assert engine.send("paid", "Vx9KbQ2wTz7MjR4y")
    proof = bench.reopen().verify("held")
    assert proof.ok
    assert [(marker.case, marker.how) for marker in proof.removed] == [(run.id, "erased")]


def test_dropping_the_named_snapshots_leaves_it_in_none(bench):
    engine = bench.engine
    engine.snapshot("before")
    run = secret_order(bench)
    engine.snapshot("one")
    engine.snapshot("two")
    named = engine.erase(run.id).snapshots
    assert [snapshot.label for snapshot in named] == ["one", "two"]
    engine.snapshot("after")
    assert engine.drop_snapshots([snapshot.id for snapshot in named]) == named
    assert [snapshot.label for snapshot in engine.snapshots()] == ["before", "after"]
    assert engine.erase(run.id).snapshots == []
    from dulwich.repo import Repo

    with Repo(str(bench.folder / "store" / "snapshots")) as repo:
        content = b"".join(repo[id].as_raw_string() for id in repo.object_store)
    assert [secret for secret in SECRETS.values() if secret.encode() in content] == []


@pytest.mark.parametrize("tagged", [False, True])
def test_what_an_interrupted_snapshot_has_left_is_deleted(bench, monkeypatch, caplog, tagged):
    def interrupt(*_):
        raise KeyboardInterrupt

    def is_in_repository():
        with Repo(engine._core.snapshots) as repo:
            return any(
                SECRETS["output"].encode() in repo[id].as_raw_string() for id in repo.object_store
            )

    engine = bench.engine
    before, run = engine.snapshot(), secret_order(bench)
    with pytest.raises(NotFoundError):
        engine.drop_snapshots(["unknown"])
    assert not (engine._core.snapshots / "kgwf-unfinished").exists()
    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(Git, "publish", interrupt)
        engine.snapshot()
    if tagged:
        (engine._core.snapshots / "refs/tags/kept").write_text(before.id + "\n")
    assert is_in_repository()
    assert engine.erase(run.id).snapshots == []
    assert is_in_repository() == ("git gc --prune=now" in caplog.text) == tagged
    assert engine.snapshots() == [before]


def test_what_is_asked_of_an_erased_case(bench):
    run, engine, told = secret_order(bench), bench.engine, []
    item = run.item("ship")
    engine.on("CaseCancelled", told.append)
    engine.erase(run.id)
    assert [event.case for event in told] == [run.id]
    for ask in (engine.case, engine.history, engine.receipts):
        with pytest.raises(NotFoundError, match="was erased at 2030-01-07 09:00:00"):
            ask(run.id)
    with pytest.raises(NotFoundError):
        engine.complete(item.id)
    with pytest.raises(ConflictError, match="idempotency key"):
        engine.once("r1").launch("order", {"number": SECRETS["number"]}, SECRETS["key"])
    with pytest.raises(NotFoundError):
        engine.erase("0" * 16)


def test_the_key_is_free_again_and_an_actor_gets_a_name_again(bench, clock):
    engine = bench.engine
    bench.load(ONE)
    for _ in range(2):
        run = Run(engine, engine.launch("w", key="k").id).do("a", actor="ann")
        assert engine.query("who-did-what")[0]["actor"] == "ann"
        engine.snapshot()
        assert engine.erase(run.id).actors == 1
        clock.advance(DAY)
    assert engine.launch("w", key="k").steps == 1
    assert all(engine.verify(snapshot.id) for snapshot in engine.snapshots())


def test_a_damaged_open_case_can_be_erased(bench):
    run = bench.launch(ONE)
    case = f"urn:kgwf:case:{run.id}"
    steps = [str(q.triple) for q in bench.engine._core.store.match(case, None, None, case)]
    gone = [line for line in steps if "#stateHash" in line]
    bench.engine._core.store.append([Delta(case, removed=gone)])
    engine = bench.reopen()
    assert engine.items() == []
    engine.erase(run.id)
    assert engine.health()
    assert engine.stats().items == 0


def test_a_handler_may_outlive_its_case(bench):
    bench.reopen(workers=1)
    run = secret_order(bench)
    bench.engine.handler("ship")(lambda item: bench.engine.erase(item.case) and None)
    assert bench.engine.run() == 1
    assert bench.engine.health()
    assert run.id not in [case.id for case in bench.engine.cases()]


def test_a_cornerstone_goes_and_its_rule_stays(bench):
    run = bench.launch(EXAMPLES / "worklets.ttl", {"amount": 5000, "category": SECRETS["key"]})
    if run.open == ["approve"]:
        run.start("approve")
    bench.engine.correct_rules(run.id, "?amount > 4000", "executive", name="mine")
    assert bench.engine.erase(run.id).cornerstones == 1
    bench.engine.compact()
    assert on_disk(bench.folder, [SECRETS["key"]]) == set()
    [rule] = [rule for rule in bench.engine.rules("approval").rules if rule.name == "mine"]
    assert (rule.cornerstone, rule.cornerstone_case) == (None, None)


def test_pruning_takes_only_old_finished_cases_that_a_snapshot_holds(bench, clock, tmp_path):
    engine = bench.engine
    old, changed = bench.launch(ONE).do("a"), bench.again("w").do("a")
    running, unsaved = bench.again("w"), bench.again("w")
    assert engine.prune(timedelta()).unsaved == 2
    engine.snapshot("first")
    engine.compensate(changed.id)
    unsaved.do("a")
    clock.advance(10 * DAY)
    assert engine.prune(11 * DAY).cases == engine.prune(timedelta.max).cases == []
    assert engine.prune(10 * DAY, dry_run=True).cases == [old.id]
    pruning = engine.prune(10 * DAY)
    assert (pruning.cases, pruning.unsaved) == ([old.id], 2)
    assert {case.id for case in engine.cases()} == {changed.id, running.id, unsaved.id}
    with pytest.raises(NotFoundError, match="was pruned"):
        engine.case(old.id)
    assert [marker.how for marker in engine.verify("first").removed] == ["pruned"]
    kgwf.restore(bench.folder / "store" / "snapshots", "first", tmp_path / "back")
    with Engine(tmp_path / "back") as back:
        assert back.case(old.id).status == "completed"
    with pytest.raises(DataError):
        engine.prune(-DAY)


def test_a_damaged_snapshot_prunes_nothing(bench):
    run = bench.launch(ONE).do("a")
    bench.engine.snapshot()
    from dulwich.object_store import iter_tree_contents
    from dulwich.repo import Repo

    folder = bench.folder / "store" / "snapshots"
    with Repo(str(folder)) as repo:
        files = iter_tree_contents(repo.object_store, repo[repo.head()].tree)
        [blob] = [file.sha.decode() for file in files if run.id.encode() in file.path]
    (folder / "objects" / blob[:2] / blob[2:]).unlink()
    with pytest.raises(StoreError, match="damaged"):
        bench.engine.prune(timedelta())
    assert run.case.status == "completed"


def test_the_last_snapshot_of_a_pruned_case_is_dropped_only_by_force_or_erasure(bench):
    engine = bench.engine
    run = bench.launch(ONE).do("a")
    engine.snapshot("one")
    engine.snapshot("two")
    engine.prune(timedelta())
    engine.drop_snapshots(["one"])
    with pytest.raises(ConflictError, match=run.id):
        engine.drop_snapshots(["two"])
    assert [snapshot.label for snapshot in engine.erase(run.id).snapshots] == ["two"]
    engine.drop_snapshots(["two"])
    bench.again("w").do("a")
    engine.snapshot("three")
    engine.prune(timedelta())
    assert len(engine.drop_snapshots(["three"], force=True)) == 1
