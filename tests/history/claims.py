"""Five claims on two versions of one workflow, on a timetable from which figures can be read."""

from datetime import timedelta
from types import SimpleNamespace

from support import MONDAY, PREFIXES, Run

CLAIM = """
:claim a wf:Workflow ; wf:start :register ;
    wf:variable [ wf:name "amount" ; wf:type xsd:decimal ] ,
                [ wf:name "garage" ; wf:type rdfs:Resource ] ,
                [ wf:name "ok" ; wf:type xsd:boolean ] .
:register a wf:Task ; wf:next :size .
:size a wf:RoutingTask ; wf:split wf:XOR ;
    wf:flow [ wf:when "?amount > 100" ; wf:to :assess ] ; wf:otherwise :pay .
:assess a wf:Task ; wf:join wf:XOR ; wf:output "ok" ; wf:split wf:XOR ;
    wf:reminder [ wf:after "PT5H"^^xsd:duration ] ;
    wf:flow [ wf:when "?ok" ; wf:to :pay ] ; wf:otherwise :assess .
:pay a wf:Task ; wf:join wf:XOR ; wf:next wf:end .
"""
SECOND = CLAIM.replace("> 100", "> 200").replace(
    ":pay a wf:Task ;", ":pay a wf:Task ; wf:notBy :assess ;"
)
GARAGES = "ex:north ex:town 'Leeds' . ex:south ex:town 'Hove' ."
NORTH, SOUTH = "https://example.org/data#north", "https://example.org/data#south"
DAY = 24 * 60

LAUNCHES = {  # minute, amount, garage
    "a": (0, 50, NORTH),
    "b": (1, 150, NORTH),
    "c": (DAY, 150, SOUTH),  # the second version from here on
    "d": (DAY + 1, 900, SOUTH),
    "e": (DAY + 2, None, NORTH),  # its guard cannot be evaluated
}
WORK = [  # case, task, actor, and the minutes at which it was enabled, started and completed
    ("a", "register", "ann", 0, 10, 15, {}),
    ("b", "register", "ann", 1, 21, 30, {}),
    ("a", "pay", "bob", 15, 45, 46, {}),
    ("b", "assess", "bob", 30, 60, 120, {"ok": False}),
    ("b", "assess", "cy", 120, 130, 170, {"ok": True}),
    ("b", "pay", "bob", 170, DAY + 200, DAY + 203, {}),
    ("c", "register", "ann", DAY, DAY + 6, DAY + 7, {}),
    ("d", "register", "cy", DAY + 1, DAY + 13, DAY + 18, {}),
    ("c", "pay", "ann", DAY + 7, DAY + 27, DAY + 29, {}),
    ("e", "register", "ann", DAY + 2, DAY + 34, DAY + 39, {}),
]
CANCELLED_AT, NOW = DAY + 50, DAY + 600  # e is cancelled; d still waits to be assessed


def at(minute):
    return MONDAY + timedelta(minutes=minute)


def play(engine, clock, folder):
    runs = {}

    def file(name, turtle):
        (folder / name).write_text(PREFIXES + turtle)
        return folder / name

    def launch(name, amount, garage):
        if name in "ac":
            engine.load(file("claim.ttl", CLAIM if name == "a" else SECOND))
        case = engine.launch("claim", {"amount": amount, "garage": garage}, key=f"claim-{name}")
        runs[name] = Run(engine, case.id)

    def start(name, task, actor):
        runs[name].start(task, actor)

    def complete(name, task, actor, outputs):
        runs[name].do(task, actor=actor, **outputs)

    def cancel():
        engine.cancel(runs["e"].id, "withdrawn", actor="cy")

    plan = [(minute, launch, (name, *rest)) for name, (minute, *rest) in LAUNCHES.items()]
    for name, task, actor, _, started, completed, outputs in WORK:
        plan += [(started, start, (name, task, actor))]
        plan += [(completed, complete, (name, task, actor, outputs))]
    plan += [(CANCELLED_AT, cancel, ()), (NOW, engine.run, ())]
    for name in ("garages.ttl", "again.ttl"):  # a fact in two graphs must count once
        engine.load_data(file(name, GARAGES))
    for minute, act, arguments in sorted(plan, key=lambda entry: entry[0]):
        clock.advance(at(minute) - clock.now())
        act(*arguments)
    ids = {name: run.id for name, run in runs.items()}
    return SimpleNamespace(
        engine=engine, ids=ids, iris={n: f"urn:kgwf:case:{i}" for n, i in ids.items()}
    )
