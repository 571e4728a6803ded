import re

from support import EXAMPLES

MODEL = EXAMPLES / "expenses.bpmn"


def test_a_model_runs_with_typed_text_and_a_choice(kgwf):
    ran = kgwf("run", MODEL, "--set", "amount=250", stdin="\nReject\n")
    assert "one of approve (Approve), reject (Reject)" in ran.out + ran.err
    with kgwf.engine() as engine:
        [case] = engine.cases()
        assert (case.status, case.data) == ("completed", {"amount": 250})


def test_a_model_is_converted_and_drawn(kgwf):
    assert 'wf:option "approve"' in kgwf("convert", MODEL).out
    assert "Review the claim" in kgwf("draw", MODEL).out


def test_several_files_load_and_made_up_ids_get_their_labels(kgwf, tmp_path):
    text = MODEL.read_text().replace('"expenses"', '"other"').replace('"overdue"', '"Event_1x"')
    text = text.replace('"review"', '"Activity_0k3"').replace('"large"', '"Gateway_0y"')
    (other := tmp_path / "other.bpmn").write_text(text)
    assert kgwf("load", MODEL, other).out.count("Loaded") == 2
    assert "Activity_0k3 (Review the claim)" in kgwf("launch", "other", "--set", "amount=250").out
    assert "at 'Gateway_0y' (" in kgwf("launch", "other", "--key", "empty").out
    assert "'Gateway_0y'" in kgwf("why", "empty").out
    with kgwf.engine() as engine:
        said = [reason.message for reason in engine.why(engine.cases()[0].id)]
    assert len(said) == 2
    assert all(re.search(r"(0k3|wait)' \(", message) for message in said)
