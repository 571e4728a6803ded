"""Forms and the pages of things, over plain HTTP."""

from datetime import UTC, datetime
from decimal import Decimal
from zoneinfo import ZoneInfo

import pytest
from server import orders
from server.browsing import Page

from kgwf import File, LangString
from kgwf.server.pages import forms, typed

BERLIN = ZoneInfo("Europe/Berlin")
ACME = "https://example.org/s1"


def get(client, path):
    return Page(client, client.get(path, follow_redirects=True))


def first_item(served, client):
    return get(client, f"/items/{served.engine.items()[0].id}")


@pytest.mark.parametrize(
    ("text", "kind", "language", "value"),
    [
        ("5.000", "decimal", "en-gb", 5),
        ("0.125", "decimal", "de", Decimal("0.125")),
        ("1.1250", "decimal", "de", Decimal("1.125")),
        ("1 250,5", "double", "fr", 1250.5),
        ("1.7.2030, 9:30", "dateTime", "de", datetime(2030, 7, 1, 7, 30, tzinfo=UTC)),
        ("2030-01-01 09:30Z", "dateTime", "de", datetime(2030, 1, 1, 9, 30, tzinfo=UTC)),
        ("2030-10-27 02:30+01:00", "dateTime", "de", datetime(2030, 10, 27, 1, 30, tzinfo=UTC)),
    ],
)
def test_what_is_typed_is_read_as_its_writer_means_it(text, kind, language, value):
    read = typed.read(text, kind, BERLIN, language)
    assert read == value
    assert typed.read(typed.written(read, kind, BERLIN), kind, BERLIN, "en") == value


@pytest.mark.parametrize(
    ("text", "kind", "language", "question"),
    [
        ("1.125", "decimal", "de", "1125 or 1.1250"),
        ("10,000", "double", "de", "10000 or 10"),
        ("5.000", "integer", "en", "do you mean 5000"),
        ("5.000", "", "de", "5000 or 5"),
        ("1,5", "decimal", "en", "ambiguous"),
        ("01/02/2030", "date", "en", "with the year first"),
        ("2030-03-31 02:30", "dateTime", "de", "the clocks change"),
        ("2030-10-27 02:30", "dateTime", "de", r"02:30\+02:00 or 2030-10-27 02:30\+01:00"),
    ],
)
def test_what_could_mean_two_things_is_asked_about(text, kind, language, question):
    with pytest.raises(ValueError, match=question):
        typed.read(text, kind, BERLIN, language)


def test_a_form_follows_the_variables_and_the_shape(served):
    engine, ann = orders.load(served), served.http("ann")
    engine.launch("order", {"supplier": ACME})
    form = first_item(served, ann)
    names = [has["name"] for _, has in form.tags if has.get("name", "").startswith("value:")]
    assert [*dict.fromkeys(n.split(":")[2] for n in names)][:3] == ["supplier", "amount", "urgency"]
    assert [has["value"] for tag, has in form.tags if tag == "option"] == ["", "low", "high"]
    assert [has["rows"] for tag, has in form.tags if tag == "textarea"] == ["5"]
    for words in ("Supplier Acme", "Miller & sons", "Without tax", "Approved required"):
        assert words in form.text
    assert "customer" not in form.text
    assert "Acme" in get(ann, "/").text
    ann.headers["accept-language"] = "fr-CH, en;q=0.5, de-AT;q=0.8"
    assert "Prüfung" in first_item(served, ann).text
    form.submit("complete", approved="false", urgency="high")
    done = next(e for e in engine.history(engine.cases()[0].id) if e.type == "TaskCompleted")
    assert done.data == {"approved": False, "urgency": "high"}


def test_a_search_is_no_choice_and_follows_the_knowledge(served):
    engine, ann = orders.load(served), served.http("ann")
    form = get(ann, "/launch/order")
    form.forms[-1]["values"]["find:supplier"] = "zeta"
    assert "Nothing matches" in form.submit("keep").text
    engine.update_data(
        "INSERT DATA { <a:z> a <https://example.org/Supplier> ; rdfs:label 'Zeta works' }"
    )
    refused = form.submit()
    assert (refused.invalid, "Zeta works" in refused.text) == ({"supplier"}, True)
    assert engine.cases() == []
    rename = "DELETE {?s rdfs:label ?o} INSERT {?s rdfs:label 'Omega'} WHERE {?s rdfs:label ?o}"
    engine.update_data(rename.replace("?s", f"<{ACME}>"))
    engine.update_data(
        "INSERT DATA { <a:y> a <https://example.org/Mill> ; rdfs:label 'Alpha mega' }"
    )
    find = served.service.finder.find
    assert find("https://example.org/Supplier", "MEGA", 5).things == ["a:y", ACME]
    assert find(None, "acme", 5).total == 0
    engine.erase_facts(ACME)
    assert find(None, "omega", 5).total == 0


def test_an_answer_for_want_of_which_the_case_would_stall_is_asked_for(served):
    served.load(orders.STUCK)
    case = served.engine.launch("stuck")
    refused = first_item(served, served.http("ann")).submit("complete")
    assert refused.invalid == {"among"}
    assert served.engine.case(case.id) == case
    assert "Completed" in refused.submit("complete", among="2").text


def test_a_form_tells_of_newer_data_and_shows_none_that_its_task_does_not_see(served):
    served.load(orders.ORDER.replace("wf:next :file ;", 'wf:next :file ; wf:input "amount" ;'))
    engine = served.engine
    case = engine.launch("order", {"amount": 1, "comment": "secret"})
    form = first_item(served, served.http("ann"))
    engine.set_data(case.id, {"amount": 2, "comment": "more secret"})
    told = form.submit("complete", amount="3", approved="true")
    assert (told.status, "Amount is now 2" in told.text) == (409, True)
    assert "secret" not in told.response.text
    told.submit("complete")
    assert engine.case(case.id).data == {"amount": 3, "comment": "more secret", "approved": True}


def test_an_item_is_handed_only_to_someone_who_exists_and_qualifies(served):
    served.load(""":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:next :b .
        :b a wf:Task ; wf:role "clerk" ; wf:notBy :a ; wf:next wf:end .""")
    engine, olga = served.engine, served.http("olga", "operator")
    for name, role in (("ann", "clerk"), ("bob", "clerk"), ("cy", "cook")):
        engine.add_participant(name, [role])
    engine.launch("w")
    assert first_item(served, olga).submit("reassign", to="bbo").invalid == {"to"}
    assert engine.items()[0].actor is None
    engine.complete(engine.items()[0].id, actor="ann")
    form = first_item(served, olga)
    assert [has["value"] for tag, has in form.tags if tag == "option"] == ["", "bob"]


def test_a_file_is_replaced_on_an_incident_and_removed_on_an_item(served):
    engine, olga = orders.load(served), served.http("olga", "operator")
    case = engine.launch("order", {"offer": File("old.txt", b"old")})
    engine.fail(engine.items()[0].id, "lost")
    form = get(olga, f"/incidents/{case.id}/{engine.incidents()[0].id}")
    sent = form.forms[1]["values"] | {"action": "retry"}
    engine.suspend(case.id)
    refused = Page(olga, olga.post(form.url, data=sent, files={"file:offer": ("new.txt", b"new")}))
    assert (refused.status, engine.case(case.id).data) == (409, case.data)
    engine.resume(case.id)
    refused.submit("retry")
    offer = engine.case(case.id).data["offer"]
    assert engine.file(offer.id) == b"new"
    form = first_item(served, olga)
    form.forms[-1]["values"]["drop:offer"] = offer.text()
    form.submit("complete", approved="true")
    assert engine.case(case.id).data == {"approved": True}


def test_a_form_that_is_sent_after_signing_out_can_be_taken_up_again(served):
    orders.load(served).launch("order")
    form = first_item(served, ann := served.http("ann"))
    credential = ann.headers.pop("authorization")
    out = form.submit("complete", comment="a long answer")
    assert (out.status, "a long answer" in out.text) == (401, True)
    ann.headers["authorization"] = credential
    assert out.submit("keep").forms[-1]["values"]["value:string:comment"] == "a long answer"


def test_a_change_set_is_a_labelled_difference_and_then_in_the_history_of_its_thing(served):
    engine, olga = orders.load(served), served.http("olga", "operator")
    shapes = served.bench.folder / "names.ttl"
    shapes.write_text(f"""{orders.PREFIXES} ex:S sh:targetClass ex:Supplier ;
        sh:property [ sh:path rdfs:label ; sh:minCount 1 ; sh:message "It needs a name" ] .""")
    engine.constrain("names", shapes)
    served.load(""":w a wf:Workflow ; wf:start :a ;
        wf:variable [ wf:name "change" ; wf:type wf:ChangeSet ] .
        :a a wf:Task ; wf:output "change" ; wf:commits "change" ; wf:next wf:end .""")
    case = engine.launch(
        "w", {"change": {"remove": f'{orders.PREFIXES} ex:s1 rdfs:label "Acme" .'}}
    )
    form = first_item(served, olga)
    assert "change 0 to add, 1 to remove" in get(olga, "/").text
    assert "− Remove Acme Label Acme" in form.text
    assert "It would add 1 violation: Acme · Label : It needs a name" in form.text
    assert "− Remove Acme Label Acme" in get(olga, f"/cases/{case.id}").text
    assert f"/cases/{case.id}" in get(olga, f"/things?iri={ACME}").links
    form.forms[-1]["values"]["add:change"] = f'{orders.PREFIXES} ex:s1 rdfs:label "Apex" .'
    mended = form.submit("keep")
    assert "It would add no violation" in mended.text
    mended.submit("complete")
    for step in ("", "?at=1"):  # the knowledge has moved on, and says nothing of that time
        page = get(olga, f"/cases/{case.id}{step}").text
        assert "− Remove Apex Label Acme" in page
        assert "would add" not in page and "not there" not in page
    other = engine.launch("order", {"supplier": ACME})
    thing = get(olga, next(x for x in get(olga, "/things?q=apex").links if "iri=" in x))
    for words in ("Facts Type", "Label Apex", "olga ·", "− Removed Label Acme", "kim ·"):
        assert words in thing.text
    assert {f"/cases/{case.id}", f"/cases/{other.id}"} <= {*thing.links}
    assert [get(olga, f"/things?iri={iri}").status for iri in ("a:b", "a b")] == [404, 422]
    assert get(served.http("ann"), str(thing.url)).status == 403


def test_a_form_shows_and_reads_a_language_tag(served):
    served.load(""":w a wf:Workflow ; wf:start :a ;
        wf:variable [ wf:name "label" ; wf:type rdf:langString ] .
        :a a wf:Task ; wf:output "label" ; wf:next wf:end .""")
    case = served.engine.launch("w", {"label": LangString("Stern", "de")})
    form = first_item(served, served.http("ann"))
    assert form.forms[-1]["values"]["value:langString:label"] == "Stern@de"
    form.forms[-1]["values"]["value:langString:label"] = "étoile@fr"
    form.submit("complete")
    label = served.engine.case(case.id).data["label"]
    assert (label, label.language) == ("étoile", "fr")


def test_a_change_set_has_a_field_for_each_part(served):
    served.load(""":w a wf:Workflow ; wf:start :a ;
        wf:variable [ wf:name "change" ; wf:type wf:ChangeSet ] .
        :a a wf:Task ; wf:output "change" ; wf:next wf:end .""")
    add, remove = "<a:s> <a:p> 1 .", "<a:s> <a:p> 2 ."
    case = served.engine.launch("w", {"change": {"add": add}})
    sent = first_item(served, served.http("ann")).forms[-1]["values"]
    assert sent["add:change"] == served.engine.case(case.id).data["change"]["add"]
    assert forms.values(sent, "en") == {}
    read = forms.values(sent | {"remove:change": remove}, "en")
    assert read == {"change": {"add": add, "remove": remove}}


def test_a_refusal_names_no_command(served):
    engine = orders.load(served)
    case = engine.launch("order")
    engine.suspend(case.id)
    observer = served.http("otto", "observer")
    refused = Page(observer, observer.post(f"/cases/{case.id}", data={"action": "resume"}))
    assert "may not do that. It takes the right" in refused.text
    assert "an operator can resume it" in refused.text
    assert "`" not in refused.text


def test_a_person_in_the_data_is_shown_by_name(served, bench):
    turtle = """
        :w a wf:Workflow ; wf:start :decide .
        :decide a wf:Task ; wf:next wf:end ;
            wf:input [ wf:name "requester" ; wf:value "?launcher" ] .
    """
    served.engine.load(bench.file(turtle))
    served.engine.launch("w", actor="Zoë B")
    assert "Requester Zoë B" in first_item(served, served.http("ann")).text
