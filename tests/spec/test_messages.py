"""Each mistake gives one message, which names the node as its author wrote it, and the remedy."""

import pytest

from kgwf.errors import SpecError
from kgwf.spec.load import check
from kgwf.spec.source import parse_rdf

FLOW = (
    ":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next :b . :b a wf:Task ; wf:next wf:end ."
)
VARIABLES = """:w wf:variable [ wf:name "amount" ; wf:type xsd:decimal ] ,
                            [ wf:name "lines" ; wf:type rdf:JSON ] ."""
START = ":w a wf:Workflow ; wf:start :a . "
SUBNET = ":n a wf:Net ; wf:start :x . :x a wf:Task ; wf:next wf:end . :a wf:subnet :n . "
XOR = START + VARIABLES + ":b a wf:Task ; wf:next wf:end . :a a wf:Task ; wf:split wf:XOR ; "

# Whole workflows: the text, the node, and words of the message.
STRUCTURE = [
    (":a a wf:Task ; wf:next wf:end .", "", "the file has no workflow"),
    (":w a wf:Workflow . :a a wf:Task ; wf:next wf:end .", ":w", "add wf:start"),
    (":w a wf:Worklfow ; wf:start wf:end .", ":w", "did you mean wf:Workflow?"),
    (START + ":a a wf:Taks ; wf:next wf:end .", ":a", "did you mean wf:Task?"),
    (START + ":a a wf:task ; wf:next wf:end .", ":a", "did you mean wf:Task?"),
    (START + ":a a wf:Gateway ; wf:next wf:end .", ":a", "did you mean wf:RoutingTask?"),
    (START + ":a a wf:Task ; wf:nxet wf:end .", ":a", "did you mean wf:next?"),
    (START + ":a a wf:Task ; wf:next wf:End .", ":a", "did you mean wf:end?"),
    (START + ":a a wf:Task ; wf:next :end .", ":a", "did you mean wf:end?"),
    (START + ":a wf:next wf:end .", ":a", "add `a wf:Task`"),
    (START + ":a a wf:Task, wf:Condition ; wf:next wf:end .", ":a", "keep one of these classes"),
    (START + ":a a wf:Task .", ":a", "add `wf:next wf:end`"),
    (START + ":a a wf:Task ; wf:next :gone .", ":a", ":gone, which the file does not describe"),
    (START + ":a a wf:Task ; wf:next :w .", ":a", "call that by a task's wf:subnet"),
    (START + ":a a wf:Task ; wf:next :c . :c a wf:Calendar .", ":a", "which is not a task"),
    (START + ":a a wf:Task ; wf:join wf:XOR ; wf:next :a .", ":a", "no way from here to the end"),
    (START + ":a a wf:Task ; wf:next [ wf:to wf:end ] .", ":a", "write wf:flow"),
    (START + ":a a wf:Task ; wf:flow wf:end .", ":a", "write `wf:next wf:end`"),
    (":w a wf:Workflow ; wf:start [ a wf:Task ; wf:next wf:end ] .", ":w, start", "give it one"),
    (":w a wf:Workflow ; wf:start wf:a . wf:a a wf:Task ; wf:next wf:end .", "wf:a", "your own"),
    (START + ":a a wf:Condition ; wf:next :b, wf:end . :b a wf:Task ; wf:next wf:end .", ":a",
     "put a task on that flow"),
    (START + ':a a wf:Condition ; wf:flow [ wf:when "true" ; wf:to wf:end ] .', ":a",
     "make it a wf:RoutingTask"),
    (START + ':a a wf:RoutingTask ; wf:handler "h" ; wf:next wf:end .', ":a",
     "wf:handler does not go on a routing task; put it on a task"),
    (START + VARIABLES + ':a a wf:RoutingTask ; wf:output "amount" ; wf:next wf:end .', ":a",
     "compute values with wf:set"),
    (START + ':a a wf:RoutingTask ; wf:timer [ wf:after "P1D" ; wf:from wf:Started ] ;'
     " wf:next wf:end .",
     ":a, timer", "never started"),
    (START + ":a a wf:RoutingTask ; wf:compensates :gone ; wf:next wf:end .", ":a",
     "wf:compensates names :gone"),
    (XOR + 'wf:flow [ wf:when "true" ; wf:to :b ] .', ":a", "add wf:otherwise"),
    (XOR + "wf:next :b ; wf:otherwise wf:end .", ":a", "needs a guard"),
    (XOR + 'wf:flow [ wf:when "true" ; wf:to :b ], [ wf:when "false" ; wf:to :b ] ;'
     " wf:otherwise :b .", ":a", "a different wf:order"),
    (XOR + 'wf:flow [ wf:when "?amount >" ; wf:to :b ] ; wf:otherwise :b .', ":a, flow to :b",
     'wf:when "?amount >"'),
    (XOR + 'wf:flow [ wf:when "?amuont > 1" ; wf:to :b ] ; wf:otherwise :b .', ":a, flow to :b",
     "did you mean ?amount?"),
    (XOR + 'wf:flow [ wf:when "?size > 1" ; wf:to :b ] ; wf:otherwise :b .', ":a, flow to :b",
     "?size is not a declared variable; declare it"),
    (XOR + 'wf:flow [ wf:guard "true" ; wf:to :b ] ; wf:otherwise :b .', ":a, flow to :b",
     "did you mean wf:when?"),
    (XOR + 'wf:flow [ wf:when "true" ] ; wf:otherwise :b .', ":a, flow", "add wf:to"),
    (XOR + "wf:flow [ wf:when \"wf:timer('b') = 'active'\" ; wf:to :b ] ; wf:otherwise :b .",
     ":a, flow to :b", 'no task "b" of this net has a timer'),
]  # fmt: skip

# What is added to FLOW and VARIABLES.
ADDITIONS = [
    (":lost a wf:Task ; wf:next wf:end .", ":lost", "unreachable from the start"),
    (":other wf:start :a .", ":other", "add `a wf:Workflow`"),
    (":w wf:start :b .", ":b", "(from (start), a), so it must state its join"),
    (":a wf:join wf:Xor .", ":a", "did you mean wf:XOR?"),
    (':a wf:split "XOR" .', ":a", 'one of wf:AND, wf:XOR and wf:OR (found "XOR")'),
    (":a wf:join wf:AND, wf:OR .", ":a", "(found wf:AND, wf:OR)"),
    (':a wf:flow [ wf:when "true" ; wf:to :b ] .', ":a", "add `wf:split wf:XOR`"),
    (':a wf:when "true" .', ":a", "wf:when does not go on a task; put it on a flow"),
    (':a wf:label "A" .', ":a", "did you mean rdfs:label?"),
    (':a wf:zzz "A" .', ":a", "wf:zzz is not a property of the language"),
    (":a wf:definedAs :b .", ":a", "wf:definedAs is not a property of the language"),
    (':a wf:next "b" .', ":a", 'without quotes (found "b")'),
    (":a wf:cancels ( :a :b ) .", ":a", "no parentheses"),
    (':b wf:name "a" .', ":b", ':a in the same net is also named "a"'),
    (':v a wf:Workflow ; wf:name "w" ; wf:start wf:end .', ":v", ':w is also named "w"'),
    (":b wf:quorum 2 .", ":b", "lower it"),
    (":b wf:quorum 1 ; wf:join wf:OR .", ":b", "makes an AND join partial"),
    (":b wf:threads 0 .", ":b", "1 or more (found 0)"),
    (":b wf:threads 99999999999999999999 .", ":b", "too large"),
    (":a wf:cancels :bb .", ":a", "wf:cancels names :bb, which the file does not describe"),
    (":a wf:cancels :w .", ":a", "not a task or a condition in the flow of :w"),
    (":r a wf:Region .", ":r", "add wf:member"),
    (":r a wf:Region ; wf:member :gone .", ":r", "wf:member names :gone"),
    (':w wf:variable [ wf:name "n" ] .', ':w, variable "n"', "needs a type"),
    (":w wf:variable [ wf:type xsd:string ] .", ":w, variable", "needs a name"),
    (':w wf:variable "n" .', ":w", "wf:variable takes variables"),
    (":w wf:variable :n .", ":w", ":n is not described"),
    (':w wf:variable [ wf:name "n" ; wf:type xsd:int ] .', ':w, variable "n"', "(found xsd:int)"),
    (':w wf:variable [ wf:name "amount" ; wf:type xsd:decimal ] .',
     ':w, variable "amount"', "twice"),
    (':w wf:variable [ wf:name "n" ; wf:type xsd:integer ; wf:default "many" ] .',
     ':w, variable "n"', "expected an integer"),
    (':w wf:variable [ wf:name "n" ; wf:type xsd:string ; wf:default 5 ] .',
     ':w, variable "n"', "expected a string"),
    (':w wf:variable [ wf:name "n" ; wf:type rdf:JSON ; wf:default ( 1 ) ] .',
     ':w, variable "n"', "as JSON"),
    (':w wf:variable [ wf:name "n" ; wf:type xsd:string ; wf:required "TRUE"^^xsd:boolean ] .',
     ':w, variable "n"', "true or false"),
    (':a wf:variable [ wf:name "n" ; wf:type xsd:string ; wf:shared true ] .',
     ':a, variable "n"', "declare it on the workflow"),
    (':a wf:output "amout" .', ":a", 'did you mean "amount"?'),
    (':a wf:output "?amount" .', ":a", 'did you mean "amount"?'),
    (':a wf:input "size" .', ":a", "declare it with wf:variable"),
    (':a wf:input ( "amount" "lines" ) .', ":a", "commas between them"),
    (':a wf:input "amount", [ wf:name "amount" ; wf:value "1" ] .', ":a", "copied and computed"),
    (':a wf:set [ wf:name "size" ; wf:value "1" ] .', ":a", 'wf:set names "size"'),
    (':a wf:set [ wf:name "amount" ] .', ':a, set "amount"', "needs an expression"),
    (':a wf:set [ wf:name "amount" ; wf:value "1" ], [ wf:name "amount" ; wf:value "2" ] .',
     ':a, set "amount"', "twice"),
    (':w wf:prefix [ wf:name "p" ; wf:namespace :x ], [ wf:name "p" ; wf:namespace :y ] .',
     ':w, prefix "p"', "another namespace"),
    (':a wf:subnet :v . :v a wf:Workflow ; wf:start wf:end ;'
     ' wf:variable [ wf:name "amount" ; wf:type xsd:decimal ; wf:shared true ] .', ":v",
     "make both wf:shared"),
    (':r a wf:Region ; wf:member :a . :s a wf:Region ; wf:name "r" ; wf:member :b .', ":s",
     ':r in the same net is also named "r"'),
    (":w wf:start :b . :b wf:quorum 1 ; wf:merges 2 .", ":b", "do not go together"),
    (':a wf:next :c . :c a wf:Condition ; wf:name "a → b" ; wf:next :b .', ":w",
     'two of its conditions are named "a → b"'),
    (':b wf:next :c ; wf:name "c → (end)" . :c a wf:Condition ; wf:next wf:end .', ":w",
     "a task that kgwf adds"),
    (":a wf:subnet :gone .", ":a", "wf:subnet names :gone"),
    (SUBNET + ':a wf:handler "h" .', ":a", "keep wf:subnet or wf:handler"),
    (SUBNET + ':a wf:awaits [ wf:message "m" ] .', ":a", "move wf:awaits"),
    (SUBNET + ':a wf:output "amount" .', ":a", 'output "amount" is no variable of :n'),
    (SUBNET + ':a wf:input "amount" .', ":a", 'input "amount" is no variable of :n'),
    (SUBNET + ':n wf:variable [ wf:name "n" ; wf:type xsd:string ; wf:required true ] .', ":a",
     ':n requires "n"'),
    (SUBNET + ':n wf:name "w" .', ":n", ':w is also named "w"'),
    (':a wf:forEach [ wf:as "line" ] .', ":a, forEach", "exactly one of wf:in"),
    (':a wf:forEach [ wf:in "amount" ] .', ":a, forEach", "`wf:type rdf:JSON`"),
    (':a wf:forEach [ wf:count 2 ; wf:collect "price" ] .', ":a, forEach", "go together"),
    (":a wf:forEach [ wf:count 100001 ] .", ":a, forEach", "at most 100,000"),
    (":a wf:forEach [ wf:count 2 ; wf:minimum 3 ] .", ":a, forEach", "above wf:count 2"),
    (":a wf:forEach [ wf:count 2 ; wf:threshold -1 ] .", ":a, forEach", "(found -1)"),
    (':a wf:timer [ wf:after "PT2H" ] .', ":a, timer", "add wf:onExpiry"),
    (':a wf:timer [ wf:after "2 hours" ; wf:onExpiry :b ] .', ":a, timer", '"PT2H"^^xsd:duration'),
    (':a wf:timer [ wf:after "P2H"^^xsd:duration ; wf:onExpiry :b ] .', ":a, timer", "ISO 8601"),
    (':a wf:timer [ wf:at "1/2/2030" ; wf:onExpiry :b ] .', ":a, timer", "ambiguous"),
    (":a wf:timer [ wf:onExpiry :b ] .", ":a, timer", "exactly one of wf:after"),
    (':a wf:reminder [ wf:after "P1D" ; wf:onExpiry :b ] .', ":a, reminder", "put it on a timer"),
    (':a wf:reminder [ wf:after "P1D" ; wf:every "PT0S" ] .', ":a, reminder", "longer than"),
    (':a wf:reminder [ wf:after "P1D" ; wf:calendar :c ] .', ":a, reminder", ":c is not described"),
    (':c a wf:Calendar ; wf:timeZone "Europe/Berln" .', ":c", "Europe/Berlin"),
    (':c a wf:Calendar ; wf:opens "09:00" .', ":c", "both wf:opens and wf:closes"),
    (':a wf:awaits [ wf:key "?amount" ] .', ":a, awaits", "must name a message"),
    (':a wf:retry [ wf:delay "P1M" ] .', ":a, retry", "PT1M for a minute"),
    (":a wf:retry [ wf:jitter 2 ] .", ":a, retry", "from 0 to 1"),
    (":a wf:breaker [ wf:failures 2 ] .", ":a, breaker", "wf:resetAfter"),
    (":a wf:onError :b .", ":a", "write `wf:onError [ wf:to :b ]`"),
    (":a wf:onError [ wf:to :b ], [ wf:to wf:end ] .", ":a", "two wf:onError routes"),
    (":a wf:undo :b .", ":a", "outside the flow"),
    (":a wf:undo :gone .", ":a", "wf:undo names :gone"),
    (":a :note _:x . _:x :see _:x .", ":a, note", "in a circle"),
]  # fmt: skip

WARNINGS = [
    (VARIABLES + ':a wf:input [ wf:name "x" ; wf:value "EXISTS { ?s :limit ?amuont }" ] .',
     ':a, input "x"', "matches anything; did you mean ?amount?"),
    (":n a wf:Net ; wf:start :x . :x a wf:Task ; wf:next wf:end .", ":n", "no workflow calls"),
    (':a :handler "pay" .', ":a", "did you mean wf:handler?"),
    (":v a wf:Workflow ; wf:start wf:end .", ":w", "taken as the main one"),
    (":n a wf:Net ; wf:start :b . :a wf:subnet :n .", ":b", "each runs its own copy"),
    (SUBNET + ':a wf:forEach [ wf:count 2 ; wf:as "i" ] .', ":a", 'declare "i" there'),
    (":a wf:next :c . :c a wf:RoutingTask ; wf:compensates :a ; wf:next :b . :b wf:join wf:AND .",
     ":c", "give it a wf:undo"),
]  # fmt: skip


@pytest.mark.parametrize(
    ("text", "node", "words"),
    STRUCTURE + [(FLOW + VARIABLES + text, *rest) for text, *rest in ADDITIONS],
    ids=[words for *_, words in STRUCTURE + ADDITIONS],
)
def test_a_mistake_has_one_message(errors, text, node, words):
    (message,) = errors(text)
    assert message.startswith(f"{node}: " if node else words)
    assert words in message


@pytest.mark.parametrize(("text", "node", "words"), WARNINGS, ids=[row[2] for row in WARNINGS])
def test_a_doubtful_spec_loads_with_a_warning(checked, text, node, words):
    (warning,) = checked(FLOW + text).warnings
    assert (warning.node, warning.warning) == (node, True)
    assert words in warning.message


def test_a_misspelt_target_suggests_the_task_that_is_then_unreachable(errors):
    assert errors(
        START + ":a a wf:Task ; wf:next :aprove . :approve a wf:Task ; wf:next wf:end ."
    ) == [
        ":a: it flows to :aprove, which the file does not describe; did you mean :approve?",
        ":approve: it is unreachable from the start; add a flow to it, or remove it",
    ]


def test_problems_of_every_kind_come_together(errors):
    found = errors(
        FLOW
        + """:a wf:hanlder "pay" ; wf:threads "two" ; wf:set [ wf:name "n" ; wf:value "1 +" ] .
             :w wf:variable [ wf:name "n" ; wf:type xsd:integer ] ; wf:start :b .
             :lost a wf:Task ."""
    )
    for words in ("wf:handler?", "wf:threads", '"1 +"', "state its join", "unreachable"):
        assert sum(words in message for message in found) == 1
    assert len(found) == 5


@pytest.mark.parametrize("namespace", ["http://w3id.org/kgwf#", "https://w3id.org/kgwf"])
def test_a_wrong_namespace_is_the_only_complaint(namespace):
    text = f"@prefix wf: <{namespace}> . @prefix : <https://example.org/test#> . {FLOW}"
    with pytest.raises(SpecError) as caught:
        check(parse_rdf(text, "test.ttl"))
    (problem,) = caught.value.problems
    assert "@prefix wf: <https://w3id.org/kgwf#> ." in problem.message


def test_a_wrong_xsd_namespace_is_spelt_out(errors):
    (message,) = errors("@prefix xsd: <https://www.w3.org/2001/XMLSchema#> ." + FLOW
                        + ':w wf:variable [ wf:name "n" ; wf:type xsd:string ] .')  # fmt: skip
    assert message.endswith("(found <https://www.w3.org/2001/XMLSchema#string>)")


def test_a_deadlock_is_refused_unless_it_is_allowed(checked, errors):
    text = (
        XOR
        + """wf:flow [ wf:when "?amount > 1" ; wf:to :c ] ; wf:otherwise :b .
                    :c a wf:Task ; wf:next :b . :b wf:join wf:AND ."""
    )
    assert errors(text)[0].startswith(":")
    warnings = checked(text, allow_unsound=True).warnings
    (error,) = errors(text)
    said, _, way_round = error.partition(" To load it all the same")
    assert said in {f"{warning.node}: {warning.message}" for warning in warnings}
    assert "--allow-unsound" in way_round


def test_an_ill_formed_literal_logs_no_traceback(errors, caplog):
    errors(FLOW + ':a wf:threads "two"^^xsd:integer ; wf:handler "<"^^rdf:XMLLiteral .')
    assert not caplog.records


@pytest.mark.parametrize(
    ("pattern", "warns"),
    [("?who a :Watched", True), ("BIND(IRI(?text) AS ?who) ?who a :Watched", False)],
)
def test_an_undeclared_subject_of_a_pattern_is_reported(bench, pattern, warns):
    workflow = bench.load(f""":w a wf:Workflow ; wf:undeclared true ; wf:start :a .
        :a a wf:Task ; wf:until "EXISTS {{ {pattern} }}" ; wf:next wf:end .""")
    assert ("cannot hold an IRI" in str(workflow.warnings)) == warns
