import json
import re
import socket
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta
from decimal import Decimal
from itertools import islice
from urllib.parse import urlsplit

import pytest
from server.nets import PAY, TYPES
from support import PREFIXES

from kgwf import limits
from kgwf.server import feed


@pytest.fixture
def api(served):
    served.load(PAY)
    return served.http("root", "admin")


def launch(api, **headers):
    return api.post("/api/launch", json={"workflow": "pay"}, headers=headers)


def test_numbers_are_exact_and_times_are_iso(served, api):
    served.load(TYPES)
    body = """{"workflow": "types", "data": {"decimal": 12345678901234567.891, "double": "NaN",
        "span": "PT90M", "moment": "2030-01-01T10:00:00+02:00", "json": {"a": [0.1]}}}"""
    answer = api.post("/api/launch", content=body, headers={"content-type": "application/json"})
    case = answer.json(parse_float=Decimal)
    assert case["launched_at"] == "2030-01-07T09:00:00Z"
    assert case["data"] == {
        "decimal": Decimal("12345678901234567.891"),
        "double": "NaN",
        "span": "PT1H30M",
        "moment": "2030-01-01T10:00:00+02:00",
        "json": {"a": [Decimal("0.1")]},
    }


def test_lists_come_in_pages(served, api, monkeypatch):
    ids = [case.id for case in served.engine.launch_many("pay", [{}] * 5)]
    monkeypatch.setattr(limits, "PAGE", 2)
    pages = [api.get("/api/cases")]
    while "next" in pages[-1].links:
        pages.append(api.get(pages[-1].url.join(pages[-1].links["next"]["url"])))
    assert [[case["id"] for case in page.json()] for page in pages] == [ids[:2], ids[2:4], ids[4:]]
    events = api.get("/api/history", params={"case_id": ids[0], "limit": 1, "offset": 1}).json()
    assert [event["type"] for event in events] == ["TaskEnabled"]


def test_a_key_gives_the_first_answer_to_its_own_sender(served, api):
    key = {"Idempotency-Key": "request-7"}
    first = launch(api, **key).json()
    assert launch(api, **key).json() == first
    assert launch(served.http("ann"), **key).json()["id"] != first["id"]
    assert api.post("/api/cancel", json={"case_id": first["id"]}, headers=key).status_code == 409
    assert len(served.engine.cases()) == 2


def test_bad_requests_are_problems_and_change_nothing(served, api):
    as_json = {"content-type": "application/json"}
    for status, words, answer in [
        (404, "Did you mean 'items'", api.get("/api/itemss")),
        (404, "/api/NAME", api.get("/api/cases/5d0c7a1e")),
        (404, "no case has the id", api.get("/api/case?case_id=nothing")),
        (405, "POST", api.get("/api/launch?workflow=pay")),
        (415, "application/json", api.post("/api/launch", data={"workflow": "pay"})),
        (400, "line 1, column 2", api.post("/api/launch", content="{,}", headers=as_json)),
        (400, "JSON object", api.post("/api/launch", json=["pay"])),
        (400, "nested", api.post("/api/launch", content="[" * 200_000, headers=as_json)),
        (400, "in its body", api.post("/api/launch?key=7", json={"workflow": "pay"})),
        (422, "Did you mean 'workflow'", api.post("/api/launch", json={"worklfow": "pay"})),
        (422, "'workflow'", api.post("/api/launch", json={"workflow": ["pay"]})),
        (422, "too large", api.get(f"/api/items?limit={10**20}")),
        (422, "twice", api.get("/api/items?limit=1&limit=2")),
    ]:
        assert answer.headers["content-type"] == "application/problem+json"
        assert (answer.status_code, answer.json()["status"]) == (status, status), answer.text
        assert words in answer.json()["detail"]
    refused = api.post("/api/launch", json={"workflow": "pay", "data": {"amount": "much"}}).json()
    assert refused["type"].endswith("#DataError") and list(refused["fields"]) == ["amount"]
    assert served.engine.cases() == []


def test_a_file_comes_as_content_and_its_name_is_only_a_name(served, api, tmp_path):
    secret = served.bench.file(TYPES, "secret.ttl")
    assert api.post("/api/load", json={"path": str(secret)}).status_code == 422
    refused = api.post("/api/load", json={"content": "x", "filename": str(secret)}).json()
    assert refused["source"] == str(secret) and "line 1" in refused["problems"][0]["node"]
    assert [workflow.name for workflow in served.engine.workflows()] == ["pay"]
    target = tmp_path / "written.ttl"
    for name in (str(target), "../" * 20 + str(target), "..", "a\0b", "é" * 900):
        loaded = api.post("/api/load", json={"content": PREFIXES + TYPES, "filename": name})
        assert loaded.json()["name"] == "types"
    assert api.post("/api/export", json={"format": "xes", "path": str(target)}).status_code == 404
    assert not target.exists()


def test_a_worker_waits_for_an_item_and_keeps_its_lease(served, api, until):
    worker = served.http("bank", "worker")
    asked = {"handlers": ["transfer"], "duration": "PT1M", "wait": "PT50S"}
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(worker.post, "/api/lease", json=asked)
        until(lambda: served.service.core.waiters)
        case = launch(api).json()["id"]
        [item] = waiting.result().json()
    held = {"item_id": item["id"], "lease": item["lease"]}
    assert worker.post("/api/extend_lease", json=held | {"duration": "PT10M"}).is_success
    served.clock.advance(timedelta(minutes=5))
    assert worker.post("/api/lease", json=asked | {"wait": "PT0.01S"}).json() == []
    assert (
        worker.post("/api/complete", json=held | {"data": {"ref": "r"}}).json()["actor"] == "bank"
    )
    assert served.engine.case(case).status == "completed"


def test_a_worker_that_has_left_is_given_nothing(served, api, until):
    body = json.dumps({"handlers": ["transfer"], "wait": "PT50S"})
    with socket.create_connection(("127.0.0.1", urlsplit(served.url).port)) as worker:
        worker.sendall(
            f"POST /api/lease HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
            f"Authorization: Bearer {served.token('bank', 'worker')}\r\n"
            f"Content-Length: {len(body)}\r\n\r\n{body}".encode()
        )
        until(lambda: served.service.core.waiters)
    until(lambda: not served.service.core.waiters)
    launch(api)
    assert [item.lease for item in served.engine.items()] == [None]


def test_a_long_wait_is_cut_and_the_client_asks_again(served, api, monkeypatch, until):
    monkeypatch.setattr(limits, "WAIT_SECONDS", 0.02)
    assert api.post("/api/lease", json={"handlers": ["transfer"], "wait": "PT1H"}).json() == []
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(served.connect().lease, ["transfer"], "w", wait=timedelta(minutes=1))
        answered = re.compile(r'"lease",status="200"} (\d+)')
        until(lambda: int(answered.search(api.get("/metrics").text)[1]) > 2)
        case = launch(api).json()["id"]
        assert [item.case for item in waiting.result()] == [case]


def everything(api, after):
    events = []
    while (batch := api.get("/api/events", params={"after": after}).json())["events"] or batch[
        "more"
    ]:
        events, after = events + batch["events"], batch["cursor"]
    return [event["id"] for event in events]


def test_events_resume_after_any_event_from_history_or_memory(served, api, monkeypatch):
    monkeypatch.setattr("kgwf.core.subscriptions._RECENT_STEPS", 2)
    monkeypatch.setattr(feed, "_STEPS_AT_ONCE", 2)
    engine = served.engine
    cases = [engine.launch("pay").id for _ in range(4)]
    engine.erase(cases.pop(1))
    assert api.get("/api/events").json()["events"] == []
    for case in cases:
        engine.complete(engine.items(case)[0].id)
    ids = sorted(event.id for case in cases for event in engine.history(case))
    for position, after in enumerate(["0", *ids]):
        assert everything(api, after) == ids[position:]
    assert api.get("/api/events?after=999").status_code == 422


def test_events_of_an_erased_case_are_gone(api):
    api.get("/api/events")
    assert api.post("/api/erase", json={"case_id": launch(api).json()["id"]}).is_success
    assert everything(api, "0") == []


def test_events_are_gone_also_when_the_program_around_the_server_erases(served, api):
    now = api.get("/api/events").json()["cursor"]
    served.engine.erase(launch(api).json()["id"])
    assert everything(api, now) == []


def test_the_stream_resumes_and_ends_with_its_token(served, api):
    engine = served.engine
    old = engine.history(engine.launch("pay").id)
    watcher = served.http("watcher", "observer")
    with watcher.stream(
        "GET", "/api/events/stream", headers={"Last-Event-ID": old[0].id}
    ) as answer:
        assert answer.headers["content-type"].startswith("text/event-stream")
        events = (json.loads(line[5:]) for line in answer.iter_lines() if line.startswith("data:"))
        assert [event["id"] for event in islice(events, len(old) - 1)] == [e.id for e in old[1:]]
        new = engine.history(engine.launch("pay").id)
        assert [event["id"] for event in islice(events, len(new))] == [e.id for e in new]
        engine.revoke_token("watcher")
        engine.launch("pay")
        assert list(events) == []


def test_health_is_open_and_metrics_are_not(served, api):
    launch(api)
    stranger = served.http()
    assert stranger.get("/health").json() == {"ok": True}
    assert stranger.get("/metrics").status_code == 401
    lines = api.get("/metrics").text.splitlines()
    assert 'kgwf_cases{status="running"} 1' in lines
    assert 'kgwf_requests_total{operation="launch",status="200"} 1' in lines
    served.service.core.troubles["test"] = "a case's secret"
    answer = stranger.get("/health")
    assert (answer.status_code, answer.json()) == (503, {"ok": False})


def test_a_fault_is_logged_and_not_shown(served, api, monkeypatch, caplog):
    monkeypatch.setattr(served.service, "call", lambda *_: {}["a secret"])
    answer = launch(api)
    assert answer.status_code == 500 and "secret" not in answer.text
    assert "a secret" in caplog.text


def test_the_root_of_the_api_leads_to_its_description(api):
    assert api.get("/api").headers["location"] == "/openapi.json"
