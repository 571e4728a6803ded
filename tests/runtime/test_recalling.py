"""What was done before a migration counts under the new version's rules and names."""

from datetime import timedelta

import pytest

from kgwf import ForbiddenError, NotFoundError

pytestmark = pytest.mark.both_backends


def flat(first="a", rule="", more=""):
    return f"""
        :w a wf:Workflow ; wf:start :{first} .
        :{first} a wf:Task ; {more} wf:next :mid . :mid a wf:Task ; wf:next :sign .
        :sign a wf:Task ; {rule} wf:next wf:end ."""


def migrate(bench, source, **rename):
    bench.load(source)
    assert all(each.migrated for each in bench.engine.migrate("w", rename=rename))


def refused(run, path, actor):
    with pytest.raises(ForbiddenError) as refusal:
        run.do(path, actor=actor)
    return str(refusal.value)


def column(bench, query, name="task", **parameters):
    return [row[name] for row in bench.engine.query(query, parameters)]


@pytest.mark.parametrize("name", ["a", "assess"])
def test_a_new_not_by_bars_those_who_did_the_task_before(bench, name):
    done = bench.launch(flat()).do("a", actor="ann").do("mid")
    begun = bench.again("w").start("a", "ann")
    bench.engine.reassign(begun.item("a").id, "bob")
    migrate(bench, flat(name, f"wf:notBy :{name} ;"), a=name)
    bench.reopen()
    assert [item.case for item in bench.engine.items(actor="ann")] == []
    for run in (done, begun.do(name, actor="bob").do("mid")):
        assert f"worked on '{name}'" in refused(run, "sign", "ann")
        assert run.do("sign", actor="cy").case.status == "completed"


def test_a_new_same_actor_as_goes_by_the_latest_work_through_all_versions(bench):
    def loop(first, rule=""):
        return f"""
            :w a wf:Workflow ; wf:start :{first} .
            :{first} a wf:Task ; wf:join wf:XOR ; wf:next :choice .
            :choice a wf:Condition ; wf:next :again, :sign .
            :again a wf:Task ; wf:next :{first} . :sign a wf:Task ; {rule} wf:next wf:end ."""

    run = bench.launch(loop("a")).do("a", actor="bob").do("again").do("a", actor="ann")
    migrate(bench, loop("b"), a="b")
    run.do("again").do("b", actor="bob")
    migrate(bench, loop("c", "wf:sameActorAs :c ;"), b="c")
    assert "it is for bob" in refused(run, "sign", "ann")
    run.do("sign", actor="bob")
    rework = {row["task"]: row["repeats"] for row in bench.engine.query("rework")}
    assert rework == {"c": 2, "again": 1}


@pytest.mark.parametrize("term", ["inner", "outer"])
def test_work_in_a_sub_net_counts_as_far_as_it_would_have(bench, term):
    def nested(inner="", outer=""):
        return f"""
            :w a wf:Workflow ; wf:start :one . :one a wf:Task ; wf:subnet :sub ; wf:next :two .
            :two a wf:Task ; wf:subnet :sub ; wf:next :sign .
            :sign a wf:Task ; {outer} wf:next wf:end .
            :sub a wf:Net ; wf:start :a . :a a wf:Task ; wf:next :b .
            :b a wf:Task ; {inner} wf:next wf:end ."""

    run = bench.launch(nested()).do("one/a", "one/b", actor="ann").do("two/a", actor="bob")
    migrate(bench, nested(**{term: "wf:notBy :a ;"}))
    if term == "inner":
        assert "worked on 'a'" in refused(run, "two/b", "bob")
    run.do("two/b", actor="ann")
    if term == "outer":
        assert all("worked on 'a'" in refused(run, "sign", who) for who in ("ann", "bob"))
    assert run.do("sign", actor="cy").case.status == "completed"


def test_a_migration_that_changes_no_rule_or_name_recalls_nothing(bench):
    run = bench.launch(flat(rule="wf:notBy :a ;")).do("a", actor="ann")
    migrate(bench, flat(rule="wf:notBy :a ;", more='rdfs:label "A" ;'))
    assert run.events("DeedRecalled") == run.events("TaskRenamed") == []
    assert "worked on 'a'" in refused(run.do("mid"), "sign", "ann")


def test_the_named_queries_follow_a_renamed_task(bench, clock):
    before = bench.launch(flat()).do("a", actor="ann")
    during = bench.again("w").fail("a", "broken")
    migrate(bench, flat("assess"), a="assess")
    bench.engine.resolve(during.id)
    clock.advance(timedelta(days=2))
    assert sorted(column(bench, "overdue", age="P1D")) == ["assess", "mid"]
    bench.engine.resolve(during.fail("assess", "again").id)
    during.do("assess", actor="ann")
    for run in (before, during):
        run.do("mid").do("sign", actor="ann")
        assert column(bench, "trail", case=run.id) == [e.task for e in run.engine.history(run.id)]
    for period in ({}, {"since": "2000-01-01"}):
        assert column(bench, "who-did-what", **period) == ["a", "assess", "sign", "sign"]
        assert column(bench, "incidents", **period) == ["a", "assess"]
        assert column(bench, "task-times", **period) == ["assess", "mid", "sign"]
    assert sorted(column(bench, "bottlenecks")) == ["assess", "mid", "sign"]
    assert column(bench, "variants", "variant") == ["assess > mid > sign"]
    for names in ({"first": "a"}, {"first": "assess", "second": "sign"}, {"second": "sign"}):
        assert column(bench, "four-eyes", "earlier", **names) == ["assess", "assess"]
    assert column(bench, "four-eyes", "earlier") == []
    bench.load(flat("assess", "wf:notBy :assess ;"))
    assert column(bench, "four-eyes", "earlier") == ["assess", "assess"]


def test_a_route_is_explained_by_the_guard_of_the_renamed_task(bench):
    def choosing(name, guard):
        return f"""
            :w a wf:Workflow ; wf:start :{name} . :b a wf:Task ; wf:next wf:end .
            :{name} a wf:Task ; wf:split wf:XOR ; wf:otherwise wf:end ;
                wf:flow [ wf:when "{guard}" ; wf:to :b ] ."""

    run = bench.launch(choosing("a", "1 > 2"))
    migrate(bench, choosing("assess", "2 > 1"), a="assess")
    [row] = bench.engine.query("why-route", {"case": run.do("assess").id})
    assert (row["task"], row["because"]) == ("assess", "2 > 1")


def test_an_audit_of_a_task_that_no_version_has_is_refused(bench):
    bench.load(flat("assess"))
    with pytest.raises(NotFoundError, match=r"no task is named 'Assess'.*assess"):
        bench.engine.query("four-eyes", {"first": "Assess"})


def test_an_old_name_that_no_case_has_is_warned_of(bench, caplog):
    bench.launch(flat())
    bench.load(flat("assess"))
    bench.engine.migrate("w", rename={"a": "assess"}, dry_run=True)
    assert "no effect" not in caplog.text
    bench.engine.migrate("w", rename={"aa": "assess"}, dry_run=True)
    assert "`rename` had no effect on 'aa'" in caplog.text


WAITING = {
    "queued": "wf:forEach [ wf:count 3 ; wf:sequential true ] ;",
    "vetoed": """. :w wf:policy :p ;
            wf:variable [ wf:name "ok" ; wf:type xsd:boolean ; wf:default false ] .
        :p a wf:Policy ; wf:check [ wf:on wf:Enabling ; wf:requires "?ok" ] . :{0}""",
}


def rename_twice_and_finish(bench, kind):
    run = bench.launch(flat("a", more=WAITING[kind].format("a")))
    for old, new in ("ab", "bc"):
        migrate(bench, flat(new, more=WAITING[kind].format(new)), **{old: new})
    bench.reopen()
    if kind == "vetoed":
        bench.engine.set_data(run.id, {"ok": True})
        bench.engine.resolve(run.id)
    while run.open:
        run.do(run.open[0], actor="ann")
    assert bench.engine.verify().differences == []
    return [event.task for event in run.events("TaskCompleted")]


@pytest.mark.parametrize("kind", WAITING)
def test_an_item_that_is_enabled_after_its_renaming_counts_once(bench, kind):
    done = rename_twice_and_finish(bench, kind)
    assert column(bench, "who-did-what") == done
    assert bench.engine.query("rework") == []


@pytest.mark.parametrize("kind", WAITING)
def test_the_second_task_that_format_1_stored_for_such_an_item_verifies(bench, kind, monkeypatch):
    monkeypatch.setattr("kgwf.runtime.commands.recalling._rename", lambda *_: None)
    assert rename_twice_and_finish(bench, kind)[0] == "c"
    assert bench.engine.query("ASK { ?item wf:task ?one, ?other FILTER (?one != ?other) }")


def test_swapped_names_accuse_no_one(bench):
    net = """:w a wf:Workflow ; wf:start :{0} . :{0} a wf:Task ; wf:next :{1} .
        :{1} a wf:Task ; wf:next :sign . :sign a wf:Task ; wf:notBy :{1} ; wf:next wf:end ."""
    run = bench.launch(net.format("a", "b")).do("a", actor="ann").do("b", actor="bob")
    migrate(bench, net.format("b", "a"), a="b", b="a")
    assert "worked on 'a'" in refused(run, "sign", "bob")
    run.do("sign", actor="ann")
    assert bench.engine.query("four-eyes") == []
