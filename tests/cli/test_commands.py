"""Each command reaches its method, and says what came of it."""

import json

from support import EXAMPLES

from kgwf.store import Delta

INVOICE = EXAMPLES / "invoice.ttl"
PAIR = """
:pair a wf:Workflow ; wf:start :a .
:a a wf:Task ; wf:undo :undoA ; wf:next :b .
:undoA a wf:Task .
:b a wf:Task ; wf:handler "b" ; wf:next wf:end .
:tail a wf:Region ; wf:member :b .
"""
STUCK = """
:stuck a wf:Workflow ; wf:start :choice .
:choice a wf:Condition ; wf:next :a, :b .
:a a wf:Task ; wf:next :c . :b a wf:Task ; wf:next :c .
:c a wf:Task ; wf:join wf:AND ; wf:next wf:end .
"""


def test_validate_reports_on_every_file(kgwf):
    stuck = kgwf.write("stuck.ttl", STUCK)
    result = kgwf("validate", stuck, "none.ttl", INVOICE, status=1)
    assert "'invoice' is valid" in result.out
    assert "error: stuck.ttl" in result.err
    assert "error: none.ttl" in result.err
    reports = kgwf("validate", stuck, INVOICE, "--json", status=1).json
    assert [(r["ok"], bool(r["problems"])) for r in reports] == [(False, True), (True, False)]
    assert "warning: stuck.ttl" in kgwf("validate", stuck, "--allow-unsound").err
    assert not kgwf.store.exists()


def test_ids_as_shown_can_be_typed_back(kgwf, invoice):
    item, case, *_ = kgwf("items").out.splitlines()[1].split()
    assert invoice in kgwf("item", item).out
    assert "Started 'register'" in kgwf("start", item, "--actor", "ann").out
    assert "was started by ann" in kgwf("why", case).out
    done = kgwf("complete", item, "--actor", "ann").out
    assert kgwf.item("checkBudget") in done
    assert "risk (string)" in done
    assert "completed by ann" in kgwf.refuses("complete", item)
    assert len(kgwf("receipts", case).out.splitlines()) == 4
    assert kgwf("history", case, "--json").json[0]["type"] == "CaseLaunched"
    assert "no item has the id" in kgwf.refuses("start", "zzz")


def test_an_idempotency_key_gives_the_first_answer(kgwf, invoice):
    kgwf("complete", kgwf.item("register"))
    line = ("complete", kgwf.item("checkSupplier"), "--set", "risk=low", "--json")
    first = kgwf(*line, "--idempotency-key", "k").json
    assert kgwf("--idempotency-key", "k", *line).json == first
    assert "another command" in kgwf.refuses("cancel", invoice, "--idempotency-key", "k")


def test_a_launch_says_if_its_key_has_a_case_already(kgwf, invoice):
    line = ("launch", "invoice", "--set", "amount=7", "--key")
    assert kgwf(*line, "k").out.startswith("Launched case")
    assert kgwf(*line, "k").out.startswith("That key has already launched case")
    assert kgwf(*line, "other").out.startswith("Launched case")


def test_many_at_once_and_pages(kgwf, invoice):
    rows = kgwf.write("rows.json", '[{"amount": 1}, {"amount": 2}]')
    launched = kgwf("launch-many", "invoice", "--data", rows, "-q").out.split()
    assert kgwf("cases", "-q", "--offset", 1).out.split() == launched
    first, second, third = kgwf("items", "-q").out.split()
    assert (
        kgwf("items", "--task", "register", "--offset", 1, "--limit", 1, "-q").out == f"{second}\n"
    )
    outputs = kgwf.write("outputs.json", json.dumps({second: {}, third: None}))
    assert "3 items" in kgwf("complete-many", first, "--data", outputs).out
    assert kgwf("stats", "--json").json["items"] == 6
    assert kgwf("health").out == "Healthy.\n"


def test_steering_a_case(kgwf, invoice):
    assert "is suspended" in kgwf("suspend", invoice, "--reason", "audit").out
    assert kgwf("items").out == ""
    assert "register" in kgwf("resume", invoice).out
    assert "checkBudget" in kgwf("skip", kgwf.item("register")).out
    kgwf("cancel_item", kgwf.item("checkBudget"))
    assert [item["task"] for item in kgwf("items", "--json").json] == ["checkSupplier"]
    assert "is cancelled" in kgwf("cancel", invoice).out
    assert "waits for nothing" in kgwf("why", invoice).out


def test_a_later_launch(kgwf, invoice):
    launch = ("launch", "invoice", "--set", "amount=1")
    assert "2099-01-01 08:00:00" in kgwf(*launch, "--at", "2099-01-01T09:00+01:00").out
    assert "2099-01-02 00:00:00" in kgwf(*launch, "--at", "2099-01-02").out
    assert "is scheduled" in kgwf(*launch, "--after", "3d").out
    assert "date and time" in kgwf.refuses(*launch, "--at", "noon", status=2)
    assert len(kgwf("cases", "--status", "scheduled", "--json").json) == 3
    assert "`kgwf load` it first" in kgwf.refuses("launch", INVOICE)
    assert "takes a file" in kgwf.refuses("launch", "invoice", "--data", '{"a": 5}', status=2)


def test_leases_incidents_and_undoing(kgwf):
    case = kgwf.launch(PAIR)
    kgwf("complete", kgwf.item("a"))
    item, lease, *_ = kgwf("lease", "b", "--worker", "w").out.splitlines()[1].split()
    kgwf("extend-lease", item, lease, "--duration", "1h")
    kgwf("end-lease", item, lease)
    kgwf.refuses("complete", item, "--lease", lease)
    failed = kgwf("fail", item, "down", "--message", "no route").out
    incident = kgwf("incidents", "-q").out[:8]
    assert f"Incident {incident} at 'b'" in failed
    assert "no route" in kgwf("incidents").out
    assert "handler b" in kgwf("resolve", incident).out
    kgwf("cancel-region", case, "tail")
    assert kgwf("items", "--json").json == []
    assert "undoA" in kgwf("compensate", case).out


def test_instances(kgwf):
    case = kgwf.launch("""
        :many a wf:Workflow ; wf:start :each .
        :each a wf:Task ; wf:forEach [ wf:count 1 ; wf:as "x" ] ; wf:next wf:end .""")
    for element in ("5", "word", '{"a": 1}'):
        kgwf("add-instance", case, "each", element)
    assert [item["data"]["x"] for item in kgwf("items", "--json").json] == [1, 5, "word", {"a": 1}]
    assert "is completed" in kgwf("force-complete", case, "each").out


def test_messages(kgwf):
    case = kgwf.launch("""
        :wait a wf:Workflow ; wf:start :paid ; wf:variable
            [ wf:name "sum" ; wf:type xsd:decimal ], [ wf:name "lines" ; wf:type rdf:JSON ] .
        :paid a wf:Task ; wf:awaits [ wf:message "paid" ; wf:key "7" ] ;
            wf:output "sum", "lines" ; wf:next wf:end .""")
    assert "Not delivered" in kgwf("send", "paid", "8").out
    assert "kept" in kgwf("send", "paid", "9", "--keep", "1h").out
    assert "paid     9" in kgwf("messages").out
    sent = ("send", "paid", "7", "--set", "sum=2", "--set", "lines=[1]", "--id", "m")
    assert "is completed" in kgwf(*sent).out
    assert "sent before" in kgwf(*sent).out
    assert kgwf("case", case, "--json").json["data"] == {"sum": 2, "lines": [1]}


def test_migrate(kgwf):
    case = kgwf.launch(PAIR)
    kgwf("start", kgwf.item("a"))
    kgwf("load", kgwf.write("new.ttl", PAIR.replace(":a ", ":first ")))
    assert len(kgwf("workflows", "--all-versions").out.splitlines()) == 3
    assert "left alone" in kgwf("migrate", "pair").out
    assert "fits" in kgwf("migrate", "pair", "--rename", "a=first", "--dry-run").out
    assert "migrated" in kgwf("migrate", "pair", "--rename", "a=first", "--case", case[:8]).out
    assert [item["task"] for item in kgwf("items", "--json").json] == ["first"]


def test_draw_a_file_a_workflow_and_a_case(kgwf, invoice):
    plain = kgwf("draw", INVOICE).out
    assert "flowchart" in plain
    assert kgwf("draw", "invoice", "--json").json == {"format": "mermaid", "text": plain}
    assert kgwf("draw", invoice[:8]).out != plain
    kgwf("draw", "invoice", "-o", "net.dot")
    assert "digraph" in (kgwf.folder / "net.dot").read_text("utf-8")
    assert "cannot be written" in kgwf.refuses("draw", "invoice", "-o", "no/such/net.dot")
    assert "try .svg" in kgwf.refuses("draw", "invoice", "-o", "net.png", status=2)
    assert "no such file" in kgwf.refuses("draw", "none.ttl")


def test_convert_writes_turtle_and_spares_its_input(kgwf):
    original = (EXAMPLES / "review.yawl").read_text("utf-8")
    source, target = kgwf.write("review.yawl", original), kgwf.write("out.ttl", "# earlier")
    kgwf.refuses("convert", kgwf.write("bad.yawl", "<a"), "-o", target)
    assert "# earlier" in (kgwf.folder / target).read_text("utf-8")
    kgwf("convert", source, "-o", target)
    assert (kgwf.folder / target).read_text("utf-8") == kgwf("convert", source).out
    kgwf("validate", target)
    assert "input file" in kgwf.refuses("convert", source, "-o", f"./{source}", status=2)


def test_verify_exits_with_1_on_a_difference(kgwf, invoice):
    assert kgwf("verify", "--json").json["ok"] is True
    graph = f"urn:kgwf:case:{invoice}"
    with kgwf.engine() as engine:
        forged = f'<{graph}> <https://w3id.org/kgwf/var#extra> "x"'
        engine._core.store.append([Delta(graph, {forged})])
    assert invoice[:8] in kgwf("verify", status=1).out


def test_loading_a_rule_set_says_whose_rules_they_are(kgwf):
    rule = """<ruleNode><id>0</id><parent>-1</parent><trueChild>-1</trueChild>
        <falseChild>-1</falseChild><condition>True</condition><conclusion/></ruleNode>"""
    rules = f'<spec uri="Sales"><selection><task name="t">{rule}</task></selection></spec>'
    file = kgwf.write("Sales.xrs", rules)
    assert kgwf("load", file).out == "Loaded the rules for 'Sales'.\n"
