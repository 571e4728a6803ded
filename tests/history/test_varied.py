"""On nets of every kind, the queries and exports count what the events say."""

import json
from collections import Counter
from xml.etree import ElementTree

import pytest
import rdflib


@pytest.fixture(scope="module")
def events(varied):
    return [event for case in varied.engine.cases() for event in varied.engine.history(case.id)]


def test_no_query_loses_or_multiplies_a_row(varied, events):
    ask, count = varied.engine.query, Counter(event.type for event in events)
    completions = [event for event in events if event.type == "TaskCompleted"]
    assert len(ask("who-did-what")) == sum(event.actor is not None for event in completions)
    assert sum(row["items"] for row in ask("task-times")) == len(completions)
    assert sum(row["items"] for row in ask("bottlenecks")) == count["TaskEnabled"]
    assert all(None not in row.values() for row in ask("task-times") + ask("bottlenecks"))
    assert sum(row["waitingNow"] for row in ask("bottlenecks")) == len(
        varied.engine.items(status="enabled")
    )
    assert sum(row["launched"] for row in ask("throughput")) == count["CaseLaunched"]
    assert len(ask("incidents")) == count["IncidentOpened"]
    items = {item.id for s in (None, "suspended") for item in varied.engine.items(status=s)}
    items |= {each.item for each in varied.engine.incidents() if each.cause == "failure"}
    overdue = ask("overdue", {"age": "PT0S", "now": "2040-01-01"})
    assert sorted(row["item"].rpartition(":")[2] for row in overdue) == sorted(items)
    cases = varied.engine.cases()
    assert sum(row["cases"] for row in ask("variants")) == sum(
        c.status == "completed" for c in cases
    )
    assert sum(row["tokens"] for row in ask("marking")) == sum(
        sum(c.marking.values()) for c in cases
    )
    chosen = Counter(event.case for event in events for _ in event.details.get("chose", ()))
    assert {id: len(ask("why-route", {"case": id})) for id in chosen} == chosen


def test_the_last_step_is_the_present(varied):
    for case in varied.engine.cases():
        past = varied.engine.case(case.id, at=case.steps)
        assert {**vars(past), "items": None} == {**vars(case), "items": None}
        assert [i.id for i in past.items] == [i.id for i in varied.engine.items(case=case.id)]


def test_each_export_has_every_completion(varied, events):
    def text(format):
        return "".join(varied.engine.export_chunks(format))

    done = sorted(event.item for event in events if event.type == "TaskCompleted")
    xes = ElementTree.fromstring(text("xes")).findall(".//{*}event")
    xes = [{each.get("key"): each.get("value") for each in event} for event in xes]
    assert (
        sorted(e["concept:instance"] for e in xes if e["lifecycle:transition"] == "complete")
        == done
    )
    assert [e["id"] for e in json.loads(text("ocel"))["events"]] == [e["kgwf:event"] for e in xes]
    prov = rdflib.Graph().parse(data=varied.engine.query_text("prov", "ntriples"), format="nt")
    ends = Counter(str(each).rpartition(":")[2] for each in prov.subjects(rdflib.PROV.endedAtTime))
    assert (set(done) <= set(ends), set(ends.values())) == (True, {1})
