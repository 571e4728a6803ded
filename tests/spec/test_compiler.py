from datetime import date, time, timedelta
from decimal import Decimal

import pytest

from kgwf.model import END, START, Breaker, Calendar, Region, Retry
from kgwf.spec.load import check
from kgwf.spec.source import parse_rdf
from kgwf.values import Duration, Json

WORKFLOW = ":w a wf:Workflow ; wf:start :a . "
RACE = """:a a wf:Task ; wf:next :x, :y .
          :x a wf:Task ; wf:next :j . :y a wf:Task ; wf:next :j .
          :j a wf:Task ; wf:join wf:AND ; wf:quorum 1 ; wf:next :z .
          :z a wf:Task ; wf:next wf:end ."""


@pytest.fixture
def spec(everything):
    return check(parse_rdf(everything, "order.ttl")).main


def test_tasks_come_in_a_fixed_order(spec):
    names = [name for name, task in spec.root.tasks.items() if not task.absorbs]
    assert names == [
        *("price", 'ask "A" / first', "askB", "askC", "enough", "charge"),
        *("giveUp", "patience", "payment", "ship", "refund"),
    ]
    assert [task.absorbs for task in spec.root.tasks.values()][:4] == [True, True, True, False]


def test_every_node_has_an_iri_of_its_own(spec):
    parts = [
        part.node
        for net in spec.nets.values()
        for part in (net, *net.tasks.values(), *net.places.values())
    ]
    assert len(set(parts)) == len(parts)
    assert all(node.startswith(spec.node + "/") for node in parts)


def test_variables(spec):
    variables = spec.root.variables
    assert list(variables) == ["total", "buyer", "due", "lines", "paid", "prices", "weight"]
    assert variables["total"].default == Decimal("1.5")
    assert variables["lines"].default == Json("[1,2.50]")
    assert variables["paid"].default is False
    assert list(spec.nets["pricing"].variables) == ["line", "price", "total", "buyer"]
    assert (spec.root.label, spec.timeout) == ("Order", Duration(0, timedelta(days=30)))


def test_flows_go_by_their_order_with_the_default_last(spec):
    flows = spec.root.tasks["enough"].flows
    assert [(flow.place, flow.default) for flow in flows] == [
        (END, False),
        ("enough → charge", False),
        ("waiting", True),
    ]


def test_data(spec):
    tasks = spec.root.tasks
    charge = tasks["charge"]
    assert (charge.inputs, charge.outputs) == (("buyer",), ("fee",))
    assert charge.computed_inputs["gross"].text == "?total * 1.19"
    assert charge.assignments["total"].text == "?total + ?fee"
    assert (tasks["ship"].inputs, tasks["askC"].inputs) == ((), None)


def test_instances(spec):
    price = spec.root.tasks["price"]
    each = price.for_each
    assert (price.subnet, price.outputs) == ("pricing", ("price",))
    assert (each.source, each.name, each.collect, each.into) == ("lines", "line", "price", "prices")
    assert (each.minimum, each.maximum.text, each.threshold.text) == (1, "?total * 10", "2")
    assert (each.finish_rest, each.completion_order, each.fail_fast) == (True, True, True)
    assert not each.dynamic
    each = spec.root.tasks["askB"].for_each
    assert (each.count, each.created, each.dynamic) == (2, "started", True)


def test_time_and_messages(spec):
    tasks = spec.root.tasks
    timer = tasks["ship"].timer
    assert (str(timer.when), timer.start) == ("P2D", "started")
    assert timer.on_expiry.place == "ship → giveUp"
    closed = frozenset({date(2030, 12, 24), date(2030, 12, 31)})
    assert timer.calendar == Calendar("DE", "Europe/Berlin", closed, (time(9), time(17)))
    assert [str(reminder.every) for reminder in tasks["ship"].reminders] == ["None", "P1D"]
    assert tasks["patience"].timer.when == date(2030, 2, 1)
    assert spec.nets["pricing"].tasks["quote"].timer.on_expiry is None
    assert (tasks["payment"].awaits.message, tasks["payment"].awaits.key.text) == ("paid", "?buyer")


def test_failure(spec):
    tasks = spec.root.tasks
    charge, refund = tasks["charge"], tasks["refund"]
    assert charge.retry == Retry(4, timedelta(seconds=90), 1.5, timedelta(minutes=90), 0.1)
    assert charge.breaker == Breaker(5, timedelta(minutes=1))
    routes = [(route.code, route.flow.place) for route in charge.error_routes]
    assert routes == [("declined", "charge → giveUp"), ("expired", "charge → giveUp"), (None, END)]
    assert (charge.undo, refund.undo_order, refund.preset, refund.flows) == ("refund", 1, (), ())
    assert (tasks["giveUp"].compensates, charge.compensates) == (("charge",), None)


def test_flows_between_the_same_two_tasks_share_a_place(checked):
    net = checked(
        WORKFLOW
        + """:a a wf:Task ; wf:next :b ; wf:onError [ wf:to :b ] ;
                wf:timer [ wf:after "P1D" ; wf:onExpiry :b ] .
             :b a wf:Task ; wf:join wf:OR ; wf:next wf:end ."""
    ).main.root
    assert list(net.places) == [START, "a → b", END]
    assert (net.tasks["b"].preset, net.tasks["b"].join) == (("a → b",), "AND")


def test_a_routing_task_joins_a_condition_to_the_next(checked):
    net = checked(
        WORKFLOW
        + """:a a wf:Condition ; wf:next :b . :b a wf:Task ; wf:next :c .
             :c a wf:Condition ; wf:next wf:end ."""
    ).main.root
    steps = [(task.routing, task.preset, task.flows[0].place) for task in net.tasks.values()]
    assert steps == [(True, (START,), "a"), (False, ("a",), "c"), (True, ("c",), END)]


def test_implicit_termination_leads_a_last_task_to_the_end(spec):
    net = spec.nets["pricing"]
    assert (net.termination, spec.root.termination) == ("implicit", "explicit")
    assert [flow.place for flow in net.tasks["quote"].flows] == [END]


def test_a_partial_join_has_a_debt_and_an_absorber_for_each_input(checked):
    net = checked(WORKFLOW + RACE).main.root
    join = net.tasks["j"]
    assert [net.places[debt].debt_of for debt in join.debts] == ["x → j", "y → j"]
    absorbers = [task for task in net.tasks.values() if task.absorbs]
    assert [task.preset for task in absorbers] == list(zip(join.preset, join.debts, strict=True))
    assert all(task.routing and not task.flows for task in absorbers)


def test_a_join_that_cancels_a_branch_forgets_its_input_and_its_debt(checked):
    join = checked(WORKFLOW + RACE + ":j wf:cancels :x .").main.root.tasks["j"]
    assert set(join.empties) == {"a → x", "x → j", join.debts[0]}
    assert join.withdraws == ("x",)


def test_whatever_cancels_a_late_branch_forgives_its_debt(checked):
    net = checked(
        WORKFLOW + RACE + ":z wf:cancels :late . :late a wf:Region ; wf:member :y ."
    ).main.root
    empties = ("a → y", net.tasks["j"].debts[1])
    assert (net.tasks["z"].empties, net.regions) == (empties, {"late": Region(empties, ("y",))})


def test_cancelling_a_task_leaves_a_written_condition_alone(checked):
    net = checked(
        WORKFLOW
        + """:a a wf:Task ; wf:next :c ; wf:cancels :b . :c a wf:Condition ; wf:next :b .
             :b a wf:Task ; wf:next wf:end ."""
    ).main.root
    assert (net.tasks["a"].empties, net.tasks["a"].withdraws) == ((), ("b",))


def test_the_main_workflow_is_the_one_that_no_other_calls(checked):
    result = checked(
        """:inner a wf:Workflow ; wf:start :i ;
               wf:variable [ wf:name "n" ; wf:type xsd:integer ;
                             wf:shared true ; wf:required true ] .
           :i a wf:Task ; wf:next wf:end .
           :w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:subnet :inner ; wf:next wf:end ."""
    )
    assert [list(spec.nets) for spec in result.specs] == [["inner"], ["w", "inner"]]
    assert (result.main.name, result.warnings) == ("w", [])
    held = result.main.root.variables["n"]
    assert (held.shared, held.required) == (True, False)


def test_of_several_the_main_workflow_is_the_one_named_like_the_file(checked):
    result = checked(":w a wf:Workflow ; wf:start wf:end . :test a wf:Workflow ; wf:start wf:end .")
    assert (result.main.name, result.warnings) == ("test", [])


def test_a_chain_may_be_longer_than_pythons_stack(checked):
    chain = "".join(f":t{n} a wf:Task ; wf:next :t{n + 1} ." for n in range(1100))
    spec = checked(f":w a wf:Workflow ; wf:start :t0 . {chain} :t1100 a wf:Task ; wf:next wf:end .")
    assert list(spec.main.root.tasks) == [f"t{n}" for n in range(1101)]
