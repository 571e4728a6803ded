"""A change asks only the conditions and queues that it concerns, and misses none."""

import random
from datetime import timedelta

import pytest

from kgwf import Engine, KgwfError
from kgwf.core.open_store import OpenStore

EX = "https://example.org/data/"
NODES = [f"d:n{number}" for number in range(5)]
LITERALS = ["1", '"01"^^xsd:int', "1.50", "1.5", '"a b"', '"a b"@EN', "true", '"1"^^xsd:boolean']
VERBS = ["d:p", "d:q", "d:r", "a"]
PATHS = [
    "d:p/d:q",
    "^d:p",
    "d:p*",
    "d:q+",
    "d:r?",
    "d:p|^d:q",
    "(d:p/d:q?)+",
    "!d:p",
    "!^d:q",
    "?v",
]
HEAD = f"@prefix d: <{EX}> .\n"


def a_triple(rng):
    subject = rng.choice(["?x", "?x", "?x", "?a", "?a", "?b", rng.choice(NODES)])
    object = rng.choice(
        ["?a", "?a", "?b", "?x", "?n", "[ d:q ?b ]", *rng.sample(NODES + LITERALS, 2)]
    )
    return f"{subject} {rng.choice(VERBS if rng.random() < 0.7 else PATHS)} {object} ."


def a_group(rng, depth=2):
    parts = [a_triple(rng) for _ in range(rng.randint(1, 2))]
    if depth and rng.random() < 0.6:
        inner, other = a_group(rng, depth - 1), a_group(rng, 0)
        forms = [
            f"FILTER NOT EXISTS {inner}",
            f"FILTER (EXISTS {inner} || ?a = 1)",
            f"OPTIONAL {inner} FILTER (!BOUND(?b))",
            f"MINUS {inner}",
            f"{inner} UNION {other}",
            f"{{ SELECT (COUNT(*) AS ?c{depth}) {inner} }} FILTER (?c{depth} = 1)",
            "VALUES ?a { d:n1 d:n2 UNDEF }",
            "VALUES ?b { d:n1 1.50 }",
        ]
        parts.insert(rng.randint(0, len(parts)), rng.choice(forms))
    return f"{{ {' '.join(parts)} }}"


def a_fact(rng):
    object = rng.choice(NODES if rng.random() < 0.7 else LITERALS)
    return f"{rng.choice(NODES)} {rng.choice(VERBS)} {object} ."


def changes(rng, bench):
    """Add a fact or remove one, at each turn."""
    facts = [a_fact(rng) for _ in range(12)]
    while True:
        bench.engine.load_data(bench.file(HEAD + "\n".join(facts), "facts.ttl"))
        yield
        if rng.random() < 0.5 or len(facts) < 5:
            facts.append(a_fact(rng))
        else:
            facts.pop(rng.randrange(len(facts)))


def waiting(condition, name="wait"):
    return f'''{HEAD}:{name} a wf:Workflow ; wf:start :{name}-task ;
        wf:variable [ wf:name "x" ; wf:type xsd:anyURI ] , [ wf:name "n" ; wf:type xsd:decimal ] .
    :{name}-task a wf:Task ; wf:until """{condition}""" ; wf:next wf:end .'''.replace(
        "xsd:anyURI", "rdfs:Resource"
    )


@pytest.fixture
def asked(monkeypatch):
    """The queries that workflows have asked."""
    queries, answer = [], OpenStore.answer
    monkeypatch.setattr(OpenStore, "answer", lambda core, q: queries.append(q) or answer(core, q))
    return queries


@pytest.mark.parametrize("seed", [1])
def test_an_answer_changes_only_for_a_query_that_is_due(bench, seed):
    rng, core = random.Random(seed), bench.engine._backend.core
    watchers, answers, spared = core.watches.selects, {}, 0
    given = [f"VALUES (?x ?n) {{ ({rng.choice(NODES)} 1.50) }}" for _ in range(60)]
    queries = [f"PREFIX d: <{EX}> SELECT * {{ {row} {a_group(rng)} }}" for row in given]
    for _ in zip(range(30), changes(rng, bench), strict=False):
        for query in queries:
            answer = sorted(map(str, core.store.query(query).rows))
            if watchers.is_current(query):
                assert answer == answers[query], query
                spared += 1
            else:
                with core.transaction(), core.watches.noting(watchers, query):
                    core.watches.asked.append(query)
            answers[query] = answer
    assert spared > 700


def test_cases_and_queues_move_as_if_everything_were_asked(bench, tmp_path, clock, monkeypatch):
    # Without the child process, which takes a copy of the store at each change.
    monkeypatch.setattr("kgwf.expressions.exists.is_doubtful", lambda *_: False)
    rng = random.Random(7)
    tests = [f"{rng.choice(['', '', 'NOT '])}EXISTS {a_group(rng, 1)}" for _ in range(8)]
    text = "".join(waiting(test, f"w{n}") for n, test in enumerate(tests))
    for n, test in enumerate(tests[:4]):
        text += waiting(test.replace("?b", "?actor"), f"w{8 + n}").replace(
            "wf:until", "wf:allocation wf:RoundRobin ; wf:eligible"
        )
    people = HEAD + "d:n1 a wf:Participant . d:n2 a wf:Participant ."
    with Engine(tmp_path / "other", clock) as thorough:
        watches = thorough._backend.core.watches
        watches.stir = lambda facts: watches.forget() or set()
        for engine in (bench.engine, thorough):
            engine.load(bench.file(text))
            engine.load_data(bench.file(people, "people.ttl"))
        for turn, _ in zip(range(40), changes(rng, bench), strict=False):
            thorough.load_data(bench.folder / "facts.ttl")
            states = []
            name, data = f"w{turn % 12}", {"x": f"{EX}n{rng.randrange(5)}", "n": "1.5"}
            for engine in (bench.engine, thorough):
                engine.launch(name, data, key=str(turn))
                held = {item.case: item.actor for item in engine.items()}
                states.append(
                    {case.id: (case.status, held.get(case.id)) for case in engine.cases()}
                )
            assert states[0] == states[1]
    assert {("completed", None), ("running", None), ("running", "n1")} <= {*states[0].values()}


@pytest.mark.parametrize(
    ("pattern", "before", "last"),
    [
        ("?x a d:Approved", "", "d:n1 a d:Approved"),
        ("?c d:valid true . ?x d:has ?c", "d:n1 d:has d:c . d:n2 d:has d:e .", "d:c d:valid true"),
        ("?x d:in* d:top", "d:n1 d:in d:c . d:n2 d:in d:e .", "d:c d:in d:top"),
        ("?order d:amount ?n", "", "d:c d:amount 1.500"),
        ("?x ?any d:c", "", "d:n1 d:p d:c"),
    ],
)
def test_a_change_asks_only_the_case_that_it_concerns(bench, asked, pattern, before, last):
    engine = bench.engine
    engine.load(bench.file(waiting(f"EXISTS {{ {pattern} }}")))
    engine.load_data(bench.file(HEAD + before + "d:z d:z d:z .", "before.ttl"))
    cases = [engine.launch("wait", {"x": f"{EX}n{n}", "n": f"{n}.5"}) for n in (1, 2, 3)]
    asked.clear()
    engine.load_data(bench.file(f"{HEAD}{last} .", "last.ttl"))
    assert [engine.case(each.id).status for each in cases] == ["completed", "running", "running"]
    assert len(asked) == 1


@pytest.mark.parametrize(
    "condition",
    [
        "NOW() > '2100-01-01T00:00:00Z'^^xsd:dateTime",
        "EXISTS { FILTER (YEAR(NOW()) > 2100) }",
        "wf:feel('today().year > 2100')",
        "EXISTS { ?other wf:status wf:Cancelled }",
    ],
)
def test_a_condition_on_time_or_history_is_asked_at_any_change(bench, clock, condition):
    engine = bench.engine
    engine.load(bench.file(waiting(condition) + waiting("false", "never")))
    engine.load_data(bench.file(HEAD + "d:a d:p 1 .", "facts.ttl"))
    case = engine.launch("wait")
    engine.cancel(engine.launch("never").id)
    clock.advance(timedelta(days=365 * 200))
    engine.load_data(bench.file(HEAD + "d:a d:p 2 .", "facts.ttl"))
    assert engine.case(case.id).status == "completed"


def test_what_a_refused_command_read_is_not_relied_on(bench):
    engine = bench.engine
    engine.load(bench.file(waiting("EXISTS { ?x a d:Approved }")))
    engine.load_data(bench.file(HEAD + "d:a d:p 1 .", "facts.ttl"))
    case = engine.launch("wait", {"x": EX + "n1"})
    with pytest.raises(KgwfError), engine._backend.core.transaction():
        engine.set_data(case.id, {"x": EX + "n2"})
        engine.cancel("0" * 16)
    engine.load_data(bench.file(HEAD + "d:n1 a d:Approved .", "facts.ttl"))
    assert engine.case(case.id).status == "completed"


def test_participants_are_kept_up_as_if_all_were_read_again(bench):
    rng, engine, facts = random.Random(3), bench.engine, set()
    said = ["a wf:Participant", "a wf:System", 'wf:hasRole "clerk"', "wf:capacity 2"]
    pool = [f"{who} {what} ." for who in NODES[:3] for what in (*said, "wf:hasCapability d:c")]
    pool += ['d:c wf:name "German" .', "d:c wf:level 3 ."]
    for _ in range(60):
        facts ^= {rng.choice(pool)}
        engine.load_data(bench.file(HEAD + "\n".join(facts), "people.ttl"))
        kept = engine.participants()
        engine._backend.core.actors.forget()
        assert kept == engine.participants()
