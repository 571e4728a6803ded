from cli.inprocess import invoke
from support import EXAMPLES


def test_rules_are_shown_tried_changed_and_rolled_back(tmp_path):
    def kgwf(*arguments, status=0):
        result = invoke(arguments, tmp_path, b"")
        assert result.status == status, result.out + result.err
        return result

    kgwf("load", str(EXAMPLES / "worklets.ttl"))
    assert "purchase/approve (Selection)" in kgwf("rule-trees").out
    assert "'large' concludes: manager." in kgwf("try-rules", "approve", "--set", "amount=2000").out

    case = kgwf("launch", "purchase", "--set", "amount=2000", "-q").out.strip()
    kgwf("correct-rules", case, "--when", "?amount = 2000", "--then", "executive", "--name", "even")
    assert f"· · even ?amount = 2000 executive {case[:8]}" in " ".join(
        kgwf("rules", "approval").out.split()
    )
    assert "cornerstone" in kgwf("add-rule", "approval", "--at", "even", status=1).err
    assert kgwf("rules", "approval", "--json").json["rules"][-1]["cornerstone"]["amount"] == 2000
    kgwf("roll-back-rules", "approval", "--actor", "ann")
    first, _, last = kgwf("rule-versions", "approval", "--json").json
    assert (last["version"], last["actor"]) == (first["version"], "ann")

    actions = ("--then", "wf:SuspendCase", "--then", "chase")
    kgwf("add-rule", "news", "--at", "news", "--if-false", "--when", "?trigger = 'late'", *actions)
    kgwf("trigger", case, "late")
    assert kgwf("case", case, "--json").json["status"] == "suspended"
