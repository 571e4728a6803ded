"""A newcomer's slips get an answer that says what to do."""

import pytest
from support import EXAMPLES

PAYING = """
:w a wf:Workflow ; wf:start :pay .
:pay a wf:Task ; wf:handler "reimburse" ; wf:next wf:end .
"""


@pytest.mark.parametrize("words", [[], ["launch"]])
def test_the_help_shows_no_value_after_a_flag(kgwf, words):
    shown = kgwf(*words, "--help").out
    assert "--json" in shown and "bool" not in shown


def test_a_workflow_that_is_loaded_as_data_gets_one_error(kgwf):
    said = kgwf.refuses("load-data", EXAMPLES / "invoice.ttl")
    assert said.count("error:") == 1 and "a workflow goes in by `load`" in said


def test_work_names_a_handler_that_it_lacks(kgwf):
    kgwf.launch(PAYING)
    handlers = kgwf.write("handlers.py", "def reimburs(item): ...")
    said = kgwf("work", "--once", "--handlers", handlers).err
    assert "the handler 'reimburse'" in said and "'reimburs' misspelt" in said
    handlers = kgwf.write("mended.py", "def reimburse(item): ...")
    assert "warning" not in kgwf("work", "--once", "--handlers", handlers).err


def test_a_handler_may_have_a_name_that_no_function_can(kgwf):
    case = kgwf.launch(PAYING.replace("reimburse", "com.acme.Pay"))
    assert "__handlers__ = {'com.acme.Pay': FUNCTION}" in kgwf("work", "--once").err
    wrong = kgwf.write("wrong.py", '__handlers__ = {"com.acme.Pay": "pay"}')
    assert "must be a dict of functions" in kgwf.refuses("work", "--once", "--handlers", wrong)
    right = kgwf.write("right.py", '__handlers__ = {"com.acme.Pay": lambda item: None}')
    kgwf("work", "--once", "--handlers", right)
    assert kgwf("case", case, "--json").json["status"] == "completed"


def test_a_prefix_that_only_a_file_declares_is_explained(kgwf):
    kgwf("load-data", EXAMPLES / "screening_suppliers.ttl")
    assert "PREFIX ex: <" in kgwf.refuses("query", "SELECT * { ?s ex:ownedBy ?o }")
    assert "write the IRI out" in kgwf.refuses("blame", "ex:bolt")
    assert "prefix" not in kgwf("blame", "https://example.org/nobody").err


def test_a_launch_with_no_actor_is_told_to_name_one(kgwf):
    case = kgwf.launch("""
        :w a wf:Workflow ; wf:start :sign .
        :sign a wf:Task ; wf:next wf:end ;
            wf:participant [ wf:select "SELECT ?boss { ?launcher :reportsTo ?boss }" ] .
    """)
    assert "Name an actor when you launch" in kgwf("incidents", "--case", case).out


def test_a_decision_lists_its_options(kgwf):
    kgwf("load", EXAMPLES / "expenses.bpmn")
    kgwf("launch", "expenses", "--set", "amount=250")
    options = "one of approve (Approve), reject (Reject)"
    assert options in kgwf("complete", kgwf.item("review")).out
    assert options in kgwf.refuses("complete", kgwf.item("decide"))
