"""Exports, as independent readers see them."""

import json
from datetime import UTC
from xml.etree import ElementTree

import pytest
import r4pm
import rdflib
from history.claims import DAY, LAUNCHES, NORTH, WORK, at

from kgwf import DataError, Engine, KgwfError, on_progress
from kgwf.store import Store


def expected(claims):
    """Case, task, transition, time and person."""
    rows = [(claims.ids["d"], "assess", "schedule", at(DAY + 18), None)]
    for case, task, who, enabled, started, completed, _ in WORK:
        rows += [
            (claims.ids[case], task, "schedule", at(enabled), None),
            (claims.ids[case], task, "start", at(started), who),
            (claims.ids[case], task, "complete", at(completed), who),
        ]
    return sorted(rows, key=str)


def test_xes(claims, tmp_path):
    claims.engine.export("xes", tmp_path / "log.xes")
    log, _ = r4pm.df.import_xes(str(tmp_path / "log.xes"))
    rows = log.select(
        "case:concept:name",
        "concept:name",
        "lifecycle:transition",
        "time:timestamp",
        "org:resource",
    ).rows()
    found = [(*row[:3], row[3].replace(tzinfo=UTC), row[4]) for row in rows]
    assert sorted(found, key=str) == expected(claims)
    amounts = dict(log.select("case:kgwf:key", "case:amount").rows())
    assert amounts == {f"claim-{name}": amount for name, (_, amount, _) in LAUNCHES.items()}
    assert log["ok"].drop_nulls().to_list() == [False, True]


def test_ocel(claims, tmp_path):
    claims.engine.export("ocel", tmp_path / "log.json")
    log = r4pm.df.import_ocel_json(str(tmp_path / "log.json"))
    relations = log["relations"].select("ocel:eid", "ocel:qualifier", "ocel:oid").rows()
    related = {(event, qualifier): id for event, qualifier, id in relations}
    events = log["events"].select("ocel:eid", "kgwf:task", "kgwf:transition", "ocel:timestamp")
    found = [
        (related[id, "case"], task, transition, time.replace(tzinfo=UTC),
         related.get((id, "actor"), "").removeprefix("person:") or None)
        for id, task, transition, time in events.rows()
    ]  # fmt: skip
    assert sorted(found, key=str) == expected(claims)
    objects = dict(log["objects"].select("ocel:oid", "ocel:type").rows())
    assert {id for id, type in objects.items() if type == "claim"} == set(claims.ids.values())
    assert (objects["person:cy"], objects[NORTH]) == ("Person", "Resource")
    assert set(related.values()) <= set(objects)
    assert log["events"]["ocel:activity"].to_list().count("register") == 5


def test_prov_is_the_named_query(claims):
    exported = rdflib.Graph().parse(data="".join(claims.engine.export_chunks("prov")), format="nt")
    assert set(exported) == set(
        rdflib.Graph().parse(data=claims.engine.query_text("prov", "turtle"))
    )


def test_nquads_are_the_whole_store(claims, tmp_path):
    claims.engine.export("nquads", tmp_path / "all.nq")
    Store.create(tmp_path / "copy", [(tmp_path / "all.nq").read_bytes()])
    with Engine(tmp_path / "copy") as copy:
        assert copy.cases() == claims.engine.cases()
        assert copy.verify() == claims.engine.verify()


def test_users_text_stays_text(bench):
    sly = '"/><event>&\n\t\r\x01 é'
    run = bench.launch(""":w a wf:Workflow ; wf:start :a, :b ;
            wf:variable [ wf:name "t" ; wf:type xsd:string ] ,
                        [ wf:name "x" ; wf:type xsd:double ] .
        :a a wf:Task ; wf:output "t", "x" ; wf:next wf:end . :b a wf:Task ; wf:next wf:end .""")
    run.do("a", actor=sly, t=sly, x=float("inf"))
    log = ElementTree.fromstring("".join(bench.engine.export_chunks("xes")))
    events = [{a.get("key"): a.get("value") for a in e} for e in log.findall(".//{*}event")]
    assert [(e["concept:name"], e["lifecycle:transition"]) for e in events[2:]] == [
        ("a", "start"), ("b", "withdraw"), ("a", "complete")
    ]  # fmt: skip
    assert events[-1]["org:resource"] == events[-1]["t"] == sly.replace("\x01", "\ufffd")
    last = json.loads("".join(bench.engine.export_chunks("ocel")))["events"][-1]
    assert last["attributes"][:2] == [{"name": "t", "value": sly}, {"name": "x", "value": "INF"}]


def test_an_empty_store(bench):
    assert (
        ElementTree.fromstring("".join(bench.engine.export_chunks("xes"))).find("{*}trace") is None
    )
    assert not any(json.loads("".join(bench.engine.export_chunks("ocel"))).values())


def test_a_failed_export_leaves_the_file_as_it_was(claims, tmp_path):
    def interrupt(done, total):
        raise KeyboardInterrupt

    file = tmp_path / "log.xes"
    file.write_text("old")
    with pytest.raises(KeyboardInterrupt), on_progress(interrupt):
        claims.engine.export("xes", file)
    with pytest.raises(DataError, match="Did you mean 'xes'"):
        claims.engine.export("xess", file)
    with pytest.raises(KgwfError, match="cannot be written"):
        claims.engine.export("xes", tmp_path / "no" / "log.xes")
    assert (file.read_text(), list(tmp_path.iterdir())) == ("old", [file])


def test_xes_holds_to_its_schema(bench):
    bench.launch(
        """:w a wf:Workflow ; wf:start :a ; wf:variable [ wf:name "größe" ; wf:type xsd:integer ],
            [ wf:name "2nd price" ; wf:type xsd:decimal ; wf:default 1.5 ] .
        :a a wf:Task ; wf:output "größe" ; wf:next wf:end ."""
    ).do("a", größe=3)
    log = ElementTree.fromstring("".join(bench.engine.export_chunks("xes")))
    assert (log.tag, log.get("xes.version")) == ("log", "1849.2016")
    order = ["extension", "global", "classifier", "string", "trace"]
    assert [part.tag for part in log] == sorted((part.tag for part in log), key=order.index)
    in_every_event = {each.get("key") for each in log.find("global[@scope='event']")}
    for classifier in log.iter("classifier"):
        assert classifier.get("name").isalpha()
        assert set(classifier.get("keys").split()) <= in_every_event
    assert all(in_every_event <= {each.get("key") for each in e} for e in log.iter("event"))
    numbers = {n.get("key"): n.get("value") for n in log.find("trace") if n.tag in ("int", "float")}
    assert numbers == {"größe": "3", "_x0032_nd_x0020_price": "1.5"}


def test_ocel_values_are_strings_of_their_declared_types(bench):
    bench.load(""":w a wf:Workflow ; wf:start :a ; wf:variable
            [ wf:name "n" ; wf:type xsd:integer ], [ wf:name "ok" ; wf:type xsd:boolean ],
            [ wf:name "x" ; wf:type xsd:double ], [ wf:name "y" ; wf:type xsd:double ] .
        :a a wf:Task ; wf:next wf:end .""")
    bench.engine.launch("w", {"n": 3, "ok": True, "x": 0.5, "y": 0.25})
    bench.engine.launch("w", {"x": float("nan")})
    log = json.loads("".join(bench.engine.export_chunks("ocel")))
    types = {each["name"]: each["type"] for each in log["objectTypes"][0]["attributes"]}
    found = {
        (each["name"], types[each["name"]], each["value"])
        for case in log["objects"]
        for each in case["attributes"]
        if ":" not in each["name"]
    }
    assert found == {
        ("n", "integer", "3"), ("ok", "boolean", "true"), ("y", "float", "0.25"),
        ("x", "string", "0.5"), ("x", "string", "NaN"),
    }  # fmt: skip


@pytest.mark.parametrize("format", ["xes", "ocel"])
def test_a_log_keeps_the_language_of_a_text(bench, format):
    net = """:w a wf:Workflow ; wf:variable [ wf:name "title" ; wf:type rdf:langString ] ;
        wf:start :a . :a a wf:Task ; wf:next wf:end ."""
    bench.launch(net, {"title": "Stern@de"})
    assert '"Stern@de"' in "".join(bench.engine.export_chunks(format))
