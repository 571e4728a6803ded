import os
import subprocess
import sys

from server.nets import LEAVE, PAY, RULED

EXAMPLES_EACH = os.environ.get("KGWF_FUZZ", "3")


def test_it_describes_each_operation(served):
    import schemathesis  # late, so that only one worker spends seconds on it

    description = served.http("ann").get("/openapi.json").json()
    schemathesis.openapi.from_dict(description).validate()
    for name, operation in served.service.operations.items():
        path = description["paths"][f"/api/{name}"]
        assert ("get" in path) == (operation.kind == "view") and path["post"]["summary"]


def test_schemathesis_finds_no_server_error(served, tmp_path):
    """Half of its ids and names are real, so that it gets past the first refusal."""
    engine = served.engine
    served.load(LEAVE + PAY + RULED)
    engine.add_participant("mia", ["manager"])
    cases = [engine.launch(name, {}).id for name in ("leave", "pay", "ruled") * 5]
    engine.snapshot("first")
    items = [item.id for item in engine.items()]
    known = {
        "case_id": cases,
        "case": cases,
        "item_id": items,
        "id": cases + items,
        "workflow": ["leave", "pay", "ruled"],
        "workflow_or_case": ["leave", *cases],
        "tree": ["tree"],
        "query": ["ASK {}", "trail", "variants"],
        "to": ["mia"],
        "a": ["first"],
        "actor": [None],
    }
    (tmp_path / "hooks.py").write_text(HOOKS.replace("KNOWN", repr(known)))
    command = [sys.executable, "-m", "schemathesis.cli", "run", f"{served.url}/openapi.json"]
    command += ["--header", f"Authorization: Bearer {served.token('root', 'admin')}"]
    command += [
        "--checks",
        "not_a_server_error,response_schema_conformance,content_type_conformance",
    ]
    command += ["--phases", "fuzzing", "--seed", "1", "--max-examples", EXAMPLES_EACH]
    command += ["--exclude-path", "/api/events/stream", "--suppress-health-check", "all"]
    command += ["--generation-database", "none", "--no-shrink"]
    environment = os.environ | {"SCHEMATHESIS_HOOKS": "hooks", "no_proxy": "*"}
    ran = subprocess.run(command, cwd=tmp_path, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert len(engine.cases()) > len(cases) or engine.stats().steps > len(cases)


HOOKS = """
import random
import schemathesis

known, chance = KNOWN, random.Random(1)

@schemathesis.hook
def before_call(context, case, kwargs):
    for given in (case.query, case.body):
        if isinstance(given, dict):
            given.pop("wait", None)  # it would wait
            if case.path == "/api/wait":
                given["timeout"] = 0
            if chance.random() < 0.5:
                given.update({n: chance.choice(known[n]) for n in sorted(given) if n in known})
"""
