"""The named queries, against figures read from the timetable in claims.py."""

import csv
import io
import json
from datetime import date, timedelta
from decimal import Decimal

import pytest
import rdflib
from history.claims import CANCELLED_AT, DAY, NOW, WORK, at
from support import EXAMPLES, MONDAY

from kgwf import DataError, Iri, NotFoundError, QueryError, named_queries
from kgwf.expressions.vetting import vet_query
from kgwf.history import library

PROV = rdflib.PROV
TOWN = "https://example.org/data#town"


def columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def table(rows):
    return [tuple(row.values()) for row in rows]


@pytest.mark.parametrize("named", named_queries(), ids=lambda named: named.name)
def test_each_has_a_purpose_and_uses_its_parameters(named):
    text = library.text_of(named.name)
    vet_query(text)
    assert named.purpose.endswith(".")
    body = "".join(line for line in text.splitlines() if not line.startswith("#"))
    assert all(p.description and f"?{p.name}" in body for p in named.parameters)


@pytest.mark.parametrize("name", "abcde")
def test_the_trail_is_the_history(claims, name):
    rows = claims.engine.query("trail", {"case": claims.ids[name][:10]})
    events = claims.engine.history(claims.ids[name])
    assert columns(rows, "at", "event", "task", "who", "reason") == [
        (e.at, e.type, e.task, e.actor, e.details.get("reason")) for e in events
    ]


def test_who_did_what(claims):
    def ask(**parameters):
        rows = claims.engine.query("who-did-what", parameters)
        return columns(rows, "at", "actor", "task", "case")

    done = sorted((at(end), who, task, claims.iris[c]) for c, task, who, _, _, end, _ in WORK)
    assert ask() == done
    assert ask(since=at(30), until=at(170)) == done[1:4]
    assert ask(since="2030-01-08", who="ann") == [r for r in done[5:] if r[1] == "ann"]
    assert ask(until=date(2030, 1, 8), workflow="claim") == done[:5]


def test_waiting_and_working_times(claims):
    assert table(claims.engine.query("task-times")) == [
        ("claim", "assess", 2, 20 * 60, 30 * 60, 50 * 60, 60 * 60),
        ("claim", "pay", 3, (30 + DAY + 30 + 20) * 20, (DAY + 30) * 60, 2 * 60, 3 * 60),
        ("claim", "register", 5, 16 * 60, 32 * 60, 5 * 60, 9 * 60),
    ]
    early = claims.engine.query("task-times", {"until": at(31)})
    assert table(early) == [("claim", "register", 2, 15 * 60, 20 * 60, 7 * 60, 9 * 60)]


def test_fractions_of_a_second_count(bench, clock):
    run = bench.launch(":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next wf:end .")
    clock.advance(timedelta(days=400, milliseconds=250))
    run.do("a")
    [row] = bench.engine.query("task-times")
    assert (row["meanWaiting"], row["meanWorking"]) == (400 * 86400 + 0.25, 0)


def test_bottlenecks_count_what_still_waits(claims):
    assess = (30 + 10 + NOW - (DAY + 18)) * 60
    assert columns(
        claims.engine.query("bottlenecks"), "task", "totalWaiting", "items", "waitingNow"
    ) == [
        ("pay", (30 + DAY + 30 + 20) * 60, 3, 0),
        ("assess", assess, 3, 1),
        ("register", 80 * 60, 5, 0),
    ]


def test_throughput(claims):
    assert table(claims.engine.query("throughput")) == [
        (date(2030, 1, 7), "claim", 2, 1, 0, 46 * 60),
        (date(2030, 1, 8), "claim", 3, 2, 1, (DAY + 202 + 29) * 30),
    ]
    assert table(claims.engine.query("throughput", {"until": at(5)})) == [
        (date(2030, 1, 7), "claim", 2, 0, 0, None)
    ]


def test_overdue_items(claims):
    def ask(**parameters):
        return columns(claims.engine.query("overdue", parameters), "task", "case", "due", "late")

    d, reminded = claims.iris["d"], DAY + 18 + 300
    assert ask() == [("assess", d, at(reminded), timedelta(minutes=NOW - reminded))]
    assert ask(now=at(reminded)) == []
    assert ask(age="PT1H", now=at(DAY + 80)) == [("assess", d, at(DAY + 78), timedelta(minutes=2))]


def test_an_instance_is_overdue_by_the_deadline_of_its_group(bench, clock):
    bench.launch(""":w a wf:Workflow ; wf:start :a .
        :a a wf:Task ; wf:forEach [ wf:count 2 ] ; wf:next wf:end ;
           wf:timer [ wf:after "PT1H"^^xsd:duration ; wf:onExpiry wf:end ] .""")
    assert bench.engine.query("overdue") == []
    clock.advance(timedelta(hours=3))
    assert columns(bench.engine.query("overdue"), "late") == [(timedelta(hours=2),)] * 2


def test_variants(claims):
    assert table(claims.engine.query("variants")) == [
        ("claim", 2, "register > pay"),
        ("claim", 1, "register > assess > assess > pay"),
    ]


def test_a_long_variant_keeps_its_order(bench):
    names = [f"t{n * 7 % 30}" for n in range(30)]
    tasks = zip(names, [*(f":{name}" for name in names[1:]), "wf:end"], strict=True)
    net = "".join(f":{name} a wf:Task ; wf:next {then} ." for name, then in tasks)
    bench.launch(f":w a wf:Workflow ; wf:start :t0 . {net}").do(*names)
    assert table(bench.engine.query("variants")) == [("w", 1, " > ".join(names))]


def test_rework(claims):
    assert table(claims.engine.query("rework")) == [("claim", "assess", 1, 1)]


def test_instances_are_no_rework_until_their_task_runs_again(bench):
    run = bench.launch(""":w a wf:Workflow ; wf:start :a ;
            wf:variable [ wf:name "again" ; wf:type xsd:boolean ] .
        :a a wf:Task ; wf:join wf:XOR ; wf:forEach [ wf:count 2 ] ; wf:next :b .
        :b a wf:Task ; wf:output "again" ; wf:split wf:XOR ;
           wf:flow [ wf:when "?again" ; wf:to :a ] ; wf:otherwise wf:end .""")
    run.do("a[1]", "a[2]").do("b", again=True)
    assert bench.engine.query("rework") == []
    run.do("a[1]", "a[2]")
    assert table(bench.engine.query("rework")) == [("w", "a", 1, 1)]


def test_hand_overs(claims):
    assert table(claims.engine.query("hand-overs")) == [
        ("ann", "bob", 2),
        ("bob", "cy", 1),
        ("cy", "bob", 1),
    ]


def test_four_eyes(claims):
    def ask(**parameters):
        rows = claims.engine.query("four-eyes", parameters)
        return columns(rows, "case", "who", "earlier", "later")

    # The rule came with the second version, after b was launched.
    assert ask() == [(claims.iris["b"], "bob", "assess", "pay")]
    assert ask(first="pay", second="register") == [(claims.iris["c"], "ann", "register", "pay")]
    assert ask(first="register", second="assess") == []
    assert len(ask(first="pay")) == 2


def test_incidents(claims):
    rows = claims.engine.query("incidents")
    assert columns(rows, "at", "task", "cause", "resolved", "resolution", "who", "case") == [
        (at(DAY + 39), "size", "expression", at(CANCELLED_AT), "cancelled", "cy", claims.iris["e"])
    ]
    assert claims.engine.query("incidents", {"since": at(DAY + 40)}) == []


def test_why_a_route_was_chosen_by_the_version_of_the_time(claims):
    def ask(name):
        rows = claims.engine.query("why-route", {"case": claims.ids[name]})
        return columns(rows, "step", "task", "chose", "because")

    assert ask("b") == [
        (3, "size", "assess", "?amount > 100"),
        (5, "assess", "assess", "no guard held"),
        (7, "assess", "pay", "?ok"),
    ]
    assert ask("c") == [(3, "size", "pay", "no guard held")]
    assert ask("d") == [(3, "size", "assess", "?amount > 200")]


def test_why_an_or_split_ended_a_branch_and_began_another(bench):
    run = bench.launch(
        """:w a wf:Workflow ; wf:start :a . :b a wf:Task ; wf:next wf:end .
        :a a wf:RoutingTask ; wf:split wf:OR ; wf:otherwise :b ;
           wf:flow [ wf:when "1 < 2" ; wf:to wf:end ] , [ wf:when "2 < 3" ; wf:to :b ] .""",
        allow_unsound=True,
    )
    assert columns(bench.engine.query("why-route", {"case": run.id}), "chose", "because") == [
        ("b", "2 < 3 or no guard held"),
        ("end", "1 < 2"),
    ]


def test_why_an_error_or_expiry_route_was_taken(bench, clock):
    run = bench.launch(""":w a wf:Workflow ; wf:start :a .
        :a a wf:Task ; wf:next wf:end ; wf:onError [ wf:to :b ] .
        :b a wf:Task ; wf:next wf:end ;
           wf:timer [ wf:after "PT1H"^^xsd:duration ; wf:onExpiry wf:end ] .""").fail("a", "no")
    clock.advance(timedelta(hours=1))
    bench.engine.run()
    assert columns(bench.engine.query("why-route", {"case": run.id}), "chose", "because") == [
        ("b", "'a' failed with 'no'"),
        ("end", "the deadline of 'b' passed at 2030-01-07 10:00:00 UTC"),
    ]


def test_why_a_worklet_was_chosen(bench):
    run = bench.launch(EXAMPLES / "worklets.ttl", {"amount": 5000})
    if run.open == ["approve"]:
        run.start("approve")
    rows = bench.engine.query("why-worklet", {"case": run.id})
    assert columns(rows, "task", "tree", "worklet", "rules") == [
        ("approve", "approval", "manager", [["approval", True], ["large", True], ["huge", False]])
    ]


def test_history_joined_with_business_data(claims):
    rows = claims.engine.query("outcomes-by", {"variable": "garage", "property": TOWN})
    assert table(rows) == [("Leeds", 3, 2, 1, (46 + DAY + 202) * 30), ("Hove", 2, 1, 0, 29 * 60)]


def test_marking(claims):
    [(place, tokens)] = claims.engine.case(claims.ids["d"]).marking.items()
    for parameters in ({}, {"case": claims.ids["d"]}):
        rows = claims.engine.query("marking", parameters)
        assert columns(rows, "case", "condition", "tokens") == [(claims.iris["d"], place, tokens)]
    assert claims.engine.query("marking", {"case": claims.ids["a"]}) == []


def test_one_workflow_leaves_out_the_others(bench):
    for name in "vw":
        net = f":{name} a wf:Workflow ; wf:start :{name}1 . :{name}1 a wf:Task ; wf:next wf:end ."
        bench.launch(net).do(f"{name}1", actor="ann")
    for query in ("who-did-what", "task-times", "bottlenecks", "throughput", "variants"):
        assert columns(bench.engine.query(query), "workflow") == [("v",), ("w",)]
        assert columns(bench.engine.query(query, {"workflow": "w"}), "workflow") == [("w",)]


def test_the_prov_view_has_only_prov_and_tells_the_same_story(claims):
    graph = rdflib.Graph().parse(data=claims.engine.query_text("prov", "turtle"))
    terms = {*graph.predicates(), *graph.objects(None, rdflib.RDF.type)}
    assert {t for t in terms if t not in PROV} == {rdflib.RDF.type, rdflib.RDFS.label}
    rows = graph.query("""SELECT ?case ?task ?who ?start ?end {
        ?a prov:wasInformedBy ?case ; rdfs:label ?task ; prov:wasAssociatedWith/rdfs:label ?who ;
           prov:startedAtTime ?start ; prov:endedAtTime ?end FILTER (?task != 'size') }""")
    assert sorted(tuple(term.toPython() for term in row) for row in rows) == sorted(
        (claims.iris[c], task, who, at(start), at(end)) for c, task, who, _, start, end, _ in WORK
    )
    b, d = (rdflib.URIRef(claims.iris[name]) for name in "bd")
    assert graph.value(b, PROV.endedAtTime).toPython() == at(DAY + 203)
    assert graph.value(d, PROV.endedAtTime) is None
    assert Decimal(150) in [value.toPython() for value in graph.objects(b, PROV.used / PROV.value)]
    made = graph.subjects(PROV.wasGeneratedBy / PROV.wasInformedBy, b)
    assert sorted(graph.value(each, PROV.value).toPython() for each in made) == [False, True]


def test_each_format_has_the_same_rows(claims):
    def text(format):
        return claims.engine.query_text("hand-overs", format, {"workflow": "claim"})

    assert list(csv.reader(io.StringIO(text("csv"))))[:2] == [
        ["from", "to", "handOvers"],
        ["ann", "bob", "2"],
    ]
    assert text("tsv").splitlines()[1] == '"ann"\t"bob"\t2'
    assert json.loads(text("json"))["results"]["bindings"][0]["to"]["value"] == "bob"
    solutions = rdflib.URIRef("http://www.w3.org/2001/sw/DataAccess/tests/result-set#solution")
    assert len(list(rdflib.Graph().parse(data=text("turtle")).objects(None, solutions))) == 3


def test_a_parameter_is_a_value_and_never_syntax(claims):
    sly = 'ann") || true || ("'
    assert claims.engine.query("who-did-what", {"who": sly}) == []
    values = {"text": sly, "number": Decimal("1.5"), "iri": Iri("urn:x:y"), "time": MONDAY}
    assert claims.engine.query("SELECT ?text ?number ?iri ?time {}", values) == [values]


def test_a_header_gives_types_and_defaults_to_anyones_query(claims):
    text = "# Mine.\n# @param ?n integer = 4: A number.\nSELECT (?n * 2 AS ?twice) {}"
    assert claims.engine.query(text) == [{"twice": 8}]
    assert claims.engine.query(text, {"n": "21"}) == [{"twice": 42}]
    with pytest.raises(QueryError, match=r"line 2: .* The types: case"):
        claims.engine.query(text.replace("integer", "int"))


@pytest.mark.parametrize(
    ("query", "parameters", "error", "message"),
    [
        ("trail", {}, DataError, "'case': it is required"),
        ("trail", {"case": "ffffffff"}, NotFoundError, "no case has the id"),
        ("trail", {"case": "> } <"}, NotFoundError, "no case has the id"),
        ("trial", {}, NotFoundError, "Did you mean 'trail'"),
        ("variants", {"workflow": "claims"}, NotFoundError, "Did you mean 'claim'"),
        ("throughput", {"sinec": "2030-01-01"}, DataError, "Did you mean 'since'"),
        ("throughput", {"since": "Monday"}, DataError, "'since': .*a date and time"),
        ("throughput", ["since"], DataError, "a mapping"),
        ("SELECT ?a {}", {"b": 1}, DataError, "no such parameter"),
        ("SELECT ?a {}", {"a": object()}, DataError, "no variable can hold"),
    ],
)
def test_wrong_parameters_are_refused(claims, query, parameters, error, message):
    with pytest.raises(error, match=message):
        claims.engine.query(query, parameters)
