import pytest
from pyoxigraph import RdfFormat, parse
from support import Run

from kgwf import ForbiddenError, SpecError
from kgwf.spec import built_ins, versions

PEOPLE = """
:ann a wf:Participant ; wf:hasRole "boss" ; :manager :bob .
:bob a wf:Participant ; wf:hasRole "boss" .
:cat a wf:Participant ."""
VARIABLES = """wf:variable [ wf:name "who" ; wf:type rdf:JSON ] ,
    [ wf:name "n" ; wf:type xsd:integer ] ,
    [ wf:name "by" ; wf:type rdfs:Resource ]"""


@pytest.fixture(autouse=True)
def people(bench):
    bench.engine.load_data(bench.file(PEOPLE, "people.ttl"))


def one_task(terms, more=""):
    return f""":w a wf:Workflow ; wf:start :t ; {VARIABLES} .
    :t a wf:Task ; {terms} ; wf:next wf:end . {more}"""


def launch(bench, turtle, data=None, actor="ann"):
    return bench.engine.launch(bench.load(turtle).name, data, actor=actor).id


def offered(bench):
    return [name for name in ("ann", "bob", "cat") if bench.engine.items(actor=name)]


def test_the_launcher_has_no_way_to_the_item(bench):
    launch(bench, one_task("wf:notBy wf:Launcher"))
    engine = bench.reopen()
    [item] = engine.items()
    assert offered(bench) == ["bob", "cat"]

    def refused(call, *arguments, actor="ann"):
        with pytest.raises(ForbiddenError, match="they launched this case"):
            call(item.id, *arguments, actor=actor)

    for call in (engine.claim, engine.start, engine.complete, engine.skip):
        refused(call)
    refused(engine.reassign, "ann", actor="bob")
    engine.claim(item.id, "bob")
    refused(engine.delegate, "ann", actor="bob")
    engine.fail(item.id, "Unsure", actor="bob")
    refused(engine.skip)
    with pytest.raises(ForbiddenError):
        engine.resolve(engine.incidents()[0].id, "skip", actor="ann")


def test_the_launchers_message_completes_nothing_even_if_it_was_kept(bench):
    net = one_task('wf:notBy wf:Launcher ; wf:awaits [ wf:message "ok" ]')
    bench.load(net)
    bench.engine.send("ok", actor="ann")
    case = launch(bench, net)
    with pytest.raises(ForbiddenError):
        bench.engine.send("ok", actor="ann")
    assert bench.engine.case(case).status == "running"
    bench.engine.send("ok", actor="bob")
    assert bench.engine.case(case).status == "completed"


@pytest.mark.both_backends
def test_only_the_one_who_is_named_sees_the_item_of_a_sub_net(bench):
    inner = """:inner a wf:Net ; wf:start :ok . :ok a wf:Task ; wf:notBy wf:Launcher ;
        wf:participant [ wf:value "wf:list(?launcher, :cat)" ] ; wf:next wf:end ."""
    launch(bench, one_task("wf:subnet :inner", inner))
    assert offered(bench) == ["cat"]


def test_allocation_and_force_pass_over_the_launcher(bench):
    terms = 'wf:role "boss" ; wf:notBy wf:Launcher ; wf:allocation wf:RoundRobin'
    case = launch(bench, one_task(terms + " ; wf:forEach [ wf:count 2 ]"))
    assert offered(bench) == ["bob"]
    with pytest.raises(ForbiddenError):
        bench.engine.force_complete(case, "t", actor="ann")


def test_a_case_that_migrates_to_the_rule_knows_its_launcher(bench):
    launch(bench, one_task('wf:role "boss"'))
    bench.load(one_task('wf:role "boss" ; wf:notBy wf:Launcher'))
    bench.reopen().migrate("w")
    assert offered(bench) == ["bob"]


def test_the_actor_is_who_did_the_work_and_not_who_resolved_its_incident(bench):
    terms = """wf:set [ wf:name "by" ; wf:value "IF(?n > 0, ?actor, ?launcher)" ] ;
        wf:update "INSERT { ?actor :approvedFor ?launcher } WHERE {}" """
    case = launch(bench, one_task(terms))
    bench.engine.complete(bench.engine.items()[0].id, actor="bob")
    engine = bench.reopen()
    engine.set_data(case, {"n": 1})
    engine.resolve(engine.incidents()[0].id, "retry", actor="cat")
    assert engine.case(case).data["by"].endswith("bob")
    launch(bench, one_task('wf:eligible "EXISTS { ?actor :approvedFor ?launcher }"'))
    assert offered(bench) == ["bob"]


def test_a_variable_hides_the_built_in_even_when_it_is_unset(bench):
    terms = """wf:variable [ wf:name "launcher" ; wf:type xsd:string ] ;
        wf:set [ wf:name "who" ; wf:value "wf:list(BOUND(?launcher), BOUND(?actor))" ]"""
    case = launch(bench, one_task(terms))
    bench.engine.complete(bench.engine.items()[0].id, actor="bob")
    assert bench.engine.case(case).data["who"] == [False, True]


def test_a_stored_pattern_without_the_mark_matches_anyone(bench):
    loaded = bench.load(one_task('wf:select "SELECT ?by { ?launcher :manager ?by }"'))
    store = bench.engine._core.store
    quads = store.match(None, None, None, f"urn:kgwf:spec:{loaded.version}")
    lines = [f"{q.triple} .\n" for q in quads if not q.predicate.value.endswith("seesPeople")]
    spec = versions.restore(loaded.version, parse("".join(lines), RdfFormat.N_TRIPLES))
    assert len(lines) == len(quads) - 1
    assert not spec.root.tasks["t"].assignments["by"].select.pattern.needed


@pytest.mark.parametrize(
    ("terms", "who", "expected"),
    [
        ('wf:participant [ wf:value "?who" ]', '"cat"', ["cat"]),
        ('wf:participant [ wf:value "?who" ]', ["cat", "ann"], ["ann", "cat"]),
        ('wf:participant [ wf:value "wf:list(:bob)" ] , "cat"', None, ["bob", "cat"]),
        ('wf:participant [ wf:value ":cat" ] ; wf:role "boss"', None, ["ann", "bob", "cat"]),
        ('wf:participant [ wf:value "?launcher" ]', None, ["ann"]),
        ('wf:participant [ wf:select "SELECT ?m { ?launcher :manager ?m }" ]', None, ["bob"]),
        ('wf:participant [ wf:value "?who" ] ; wf:allocation wf:ShortestQueue', ["cat"], ["cat"]),
        (
            'wf:participant [ wf:value "?n" ] ; wf:forEach [ wf:in "who" ; wf:as "n" ]',
            ["bob", "cat"],
            ["bob", "cat"],
        ),
    ],
)
def test_a_computed_participant_decides_whose_worklist_has_the_item(bench, terms, who, expected):
    launch(bench, one_task(terms), {"who": who.strip('"') if isinstance(who, str) else who})
    assert offered(bench) == expected
    bench.reopen()
    assert offered(bench) == expected


@pytest.mark.parametrize(
    ("who", "reason"),
    [(None, "no one"), ([], "no one"), (["bob", "zed"], "zed"), ([3], "neither a name")],
)
def test_no_such_person_is_an_incident(bench, who, reason):
    terms = 'wf:participant [ wf:value "?who" ] ; wf:allocation wf:RoundRobin'
    case = launch(bench, one_task(terms), {"who": who})
    [incident] = bench.engine.incidents()
    assert reason in incident.message
    assert offered(bench) == []
    bench.engine.set_data(case, {"who": ["cat"]})
    bench.engine.resolve(incident.id, "retry")
    assert "is held by cat" in bench.engine.why(case)[0].message


def test_a_launcher_who_alone_is_named_leaves_the_item_unstaffed_until_it_is_reassigned(bench):
    terms = 'wf:participant [ wf:value "?who" ] ; wf:notBy wf:Launcher'
    case = launch(bench, one_task(terms), {"who": ["ann"]})
    engine = bench.engine
    assert "not ann, as they launched this case" in engine.why(case)[0].message
    assert [event.type for event in engine.history(case)].count("TaskUnstaffed") == 1
    with pytest.raises(ForbiddenError):
        engine.reassign(engine.items()[0].id, "bob")
    engine.set_data(case, {"who": ["bob"]})
    engine.reassign(engine.items()[0].id, "bob")
    assert offered(bench) == ["bob"]


def test_a_recruit_of_the_case_can_be_named_by_its_first_task(bench):
    recruit = """:w wf:recruit [ wf:value "'zed'" ] ."""
    launch(bench, one_task("""wf:participant [ wf:value "'zed'" ]""", recruit))
    assert len(bench.engine.items(actor="zed")) == 1


def test_migration_asks_the_new_expression(bench):
    launch(bench, one_task('wf:role "boss"'))
    for name in ("cat", "bob"):
        bench.load(one_task(f'wf:participant [ wf:value ":{name}" ]'))
        bench.engine.migrate("w")
        assert offered(bench) == [name]


@pytest.mark.parametrize(
    ("binds", "expected"), [("true", ["cat"]), ("false", ["ann", "bob", "cat"])]
)
def test_four_eyes_hold_out_of_one_worklet_and_into_another(bench, binds, expected):
    bench.engine.load(
        bench.file(
            f""":w a wf:Workflow ; wf:start :prepare .
            :prepare a wf:Task ; wf:rules :first ; wf:next :check .
            :check a wf:Task ; wf:rules :second ; wf:next wf:end ;
                wf:notBy :prepare, wf:Launcher ; wf:bindsWorklets {binds} .
            :first a wf:Rule ; wf:when "true" ; wf:then :aside .
            :second a wf:Rule ; wf:when "true" ; wf:then :aside .
            :aside a wf:Workflow ; wf:start :work .
            :work a wf:Task ; wf:next wf:end ."""
        )
    )
    bench.engine.launch("w", actor="ann")
    bench.engine.complete(bench.engine.items()[0].id, actor="bob")
    engine = bench.reopen()
    assert offered(bench) == expected
    for name in {"ann", "bob"} - set(expected):
        with pytest.raises(ForbiddenError):
            engine.complete(engine.items()[0].id, actor=name)
    engine.complete(engine.items()[0].id, actor="cat")


def test_four_eyes_hold_in_the_worklet_of_an_exception(bench):
    terms = """wf:notBy wf:Launcher ; wf:bindsWorklets true ;
        wf:onException [ wf:on wf:Before ; wf:rules :always ]"""
    worklet = """:always wf:then ( wf:SuspendItem :aside wf:CompleteItem ) .
        :aside a wf:Workflow ; wf:start :work . :work a wf:Task ; wf:next wf:end ."""
    launch(bench, one_task(terms, worklet))
    assert [item.task for item in bench.engine.items()] == ["work"]
    assert offered(bench) == ["bob", "cat"]


@pytest.mark.parametrize(
    ("terms", "message"),
    [
        ('wf:participant [ wf:value "?actor" ]', "no one is .actor here"),
        ("wf:participant [ ]", "wf:participant takes names"),
        ('wf:participant [ wf:select "SELECT ?a ?b { ?a :manager ?b }" ]', "one variable"),
        ("wf:bindsWorklets true", "extends wf:notBy"),
        ("wf:sameActorAs wf:Launcher", "a task of this workflow"),
    ],
)
def test_mistakes_are_refused_on_loading(bench, terms, message):
    with pytest.raises(SpecError, match=message):
        bench.load(one_task(terms))


def test_loading_warns_where_a_free_name_becomes_the_built_in(bench, monkeypatch):
    turtle = one_task('\nwf:select "SELECT ?by { ?actor :manager ?by }"')
    with monkeypatch.context() as patch:  # as a release without the built-ins stored it
        patch.setattr(built_ins, "mentioned", lambda *_, **__: frozenset())
        bench.load(turtle)
    [warning] = bench.load(turtle).warnings
    line = bench.file(turtle).read_text().count("\n", 0, -len("wf:next wf:end . ")) + 1
    assert f"line {line}:" in warning and "?actor in" in warning and "one person" in warning
    assert bench.load(turtle.replace("wf:select", "wf:priority 1 ; wf:select")).warnings == []


@pytest.mark.parametrize(
    ("terms", "expected"),
    [
        ('wf:participant [ wf:select "SELECT ?m { ?luancher :manager ?m }" ]', "mean ?launcher?"),
        ('wf:participant [ wf:select "SELECT ?m { ?actor :manager ?m }" ]', "no one is ?actor"),
        ('wf:participant "?who"', 'write [ wf:value "?who" ]'),
        (
            'wf:rules :r . :r wf:when "EXISTS { ?launcher :manager :bob }" . :t a wf:Task',
            "no one is ?launcher",
        ),
    ],
)
def test_a_slip_that_would_name_the_wrong_people_is_warned_of(bench, terms, expected):
    [warning] = bench.load(one_task(terms)).warnings
    assert expected in warning


def test_a_computed_role_is_for_whoever_has_it_then_or_later(bench):
    case = launch(bench, one_task('wf:role [ wf:value "?who" ]'), {"who": ["audit"]})
    engine = bench.reopen()
    [item] = engine.items()
    assert offered(bench) == []
    with pytest.raises(ForbiddenError, match="it is for the role 'audit'"):
        engine.complete(item.id, actor="bob")
    engine.add_participant("dan", ["audit"])
    assert [each.id for each in engine.items(actor="dan")] == [item.id]
    engine.set_data(case, {"who": "boss"})
    engine.reassign(item.id, "bob")
    engine.release(item.id, actor="bob")
    assert offered(bench) == ["ann", "bob"]
    assert engine.items(actor="dan") == []


@pytest.mark.parametrize(("who", "words"), [([], "names no one"), (7, "not the name of a role")])
def test_a_computed_role_that_is_none_is_an_incident(bench, who, words):
    launch(bench, one_task('wf:role [ wf:value "?who" ]'), {"who": who})
    [incident] = bench.engine.incidents()
    assert words in incident.message
    assert offered(bench) == []


@pytest.mark.parametrize("suspended", [False, True])
def test_the_launchers_signal_opens_an_incident_and_anothers_is_taken(bench, suspended):
    bench.load(""":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next wf:end ;
        wf:notBy wf:Launcher ; wf:awaits [ wf:signal "ok" ] .""")
    engine = bench.engine
    case = engine.launch("w", actor="ann").id
    if suspended:
        engine.suspend(case)
    engine.signal("ok", actor="ann")
    if suspended:
        engine.resume(case)
    [incident] = engine.incidents()
    assert (incident.code, "launched this case" in incident.message) == ("Signal", True)
    engine.signal("ok", actor="bob")
    assert engine.case(case).status == "completed"


def test_the_launcher_cannot_cancel_the_ballots_that_are_not_for_them(bench):
    bench.load(""":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next wf:end ;
        wf:notBy wf:Launcher ; wf:forEach [ wf:count 2 ] .""")
    first, second = bench.engine.items(bench.engine.launch("w", actor="ann").id)
    with pytest.raises(ForbiddenError, match="launched this case"):
        bench.engine.cancel_item(first.id, actor="ann")
    bench.engine.cancel_item(first.id, actor="bob")
    assert [item.id for item in bench.engine.items()] == [second.id]


def test_no_one_qualifies_if_the_same_actor_is_barred(bench):
    bench.load(""":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next :b .
        :b a wf:Task ; wf:sameActorAs :a ; wf:notBy wf:Launcher ; wf:next wf:end .""")
    barred, free = (Run(bench.engine, bench.engine.launch("w", actor="ann").id) for _ in "12")
    assert "no one qualifies" in barred.do("a", actor="ann").why
    assert "no one qualifies" not in free.do("a", actor="bob").why
    assert [len(run.events("TaskUnstaffed")) for run in (barred, free)] == [1, 0]


def test_a_rule_that_names_a_call_is_warned_of(bench):
    [warning] = bench.load(""":w a wf:Workflow ; wf:start :a .
        :a a wf:Task ; wf:calls "other" ; wf:next :b .
        :b a wf:Task ; wf:notBy :a ; wf:next wf:end .
        :other a wf:Workflow ; wf:start :x . :x a wf:Task ; wf:next wf:end .""").warnings
    assert "wf:notBy has no effect, as 'a' calls a workflow" in warning
