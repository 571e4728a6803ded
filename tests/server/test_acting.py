"""The right `act-as`."""

import pytest
from support import EXAMPLES

from kgwf import ConflictError, File, ForbiddenError

NET = """
:claim a wf:Workflow ; wf:start :check ; wf:variable [ wf:name "scan" ; wf:type wf:File ] .
:check a wf:Task ; wf:role "clerk" ; wf:next wf:end .
"""


@pytest.fixture
def case(served):
    served.load(NET)
    served.engine.add_participant("Zoë", roles=["clerk"])
    return served.engine.launch("claim").id


def test_a_person_sees_and_does_what_their_own_token_would(served, case):
    program = served.connect("shop", "act-as", "admin")
    zoe, eve = program.acting_for("Zoë"), program.acting_for("eve")
    assert zoe.items() == served.connect("Zoë").items() != []
    assert eve.items() == eve.cases() == []
    item = zoe.items()[0].id
    for refused in (
        lambda: eve.wait(case, 0),
        lambda: eve.complete(item),
        lambda: eve.complete(item, actor="Zoë"),
        lambda: program.cancel(case, actor="Zoë"),
        lambda: zoe.query("ASK {}"),
    ):
        with pytest.raises(ForbiddenError):
            refused()
    with pytest.raises(ConflictError, match="program's own"):
        zoe.on("*", print)
    assert zoe.complete(item).actor == "Zoë"
    zoe.close()
    done = next(event for event in program.history(case) if event.type == "TaskCompleted")
    assert (done.actor, done.details["via"]) == ("Zoë", "shop")
    trail = program.query("trail", {"case": done.case})
    assert ("Zoë", "shop") in [(row["who"], row["via"]) for row in trail]
    assert program.query('ASK { ?event wf:actor ?who ; wf:via/wf:name "shop" }')


def test_an_actor_argument_acts_for_that_person(served, case):
    program = served.connect("shop", "act-as")
    assert program.complete(program.items(actor="Zoë")[0].id, actor="Zoë").actor == "Zoë"
    launched = program.launch("claim", {"scan": File("a.txt", b"text")}, actor="eve")
    assert program.acting_for("eve").file(launched.data["scan"].id) == b"text"
    with pytest.raises(ForbiddenError):
        program.items()


def test_a_wider_right_needs_both_tokens(served, case):
    served.token("boss", "admin")
    with pytest.raises(ForbiddenError):
        served.connect("shop", "act-as").acting_for("boss").cancel(case)
    with pytest.raises(ForbiddenError, match="act-as"):
        served.connect("root", "admin").acting_for("boss").cases()
    assert served.connect("desk", "act-as", "operator").acting_for("boss").cancel(case).actor


def test_changes_of_knowledge_and_rules_name_the_program(served):
    served.token("boss", "admin")
    boss = served.connect("desk", "act-as", "admin").acting_for("boss")
    boss.update_data("INSERT DATA { <urn:tea> <urn:price> 2 }", "shop")
    boss.load(EXAMPLES / "worklets.ttl")
    tree = next(tree for tree in boss.rule_trees() if tree.rules[-1].then)
    boss.add_rule(tree.name, "true", tree.rules[-1].then, at=tree.rules[-1].name)
    changes = [*boss.changes("shop"), boss.rule_versions(tree.name)[-1]]
    assert [(change.actor, change.via) for change in changes] == [("boss", "desk")] * 2
    assert served.engine.verify()
