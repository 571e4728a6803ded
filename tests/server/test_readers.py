"""The pages as someone uses them who reads German, and knows things by their labels."""

import pytest
from server.browsing import Page

BOOKS = """
:books a wf:Workflow ; rdfs:label "Books"@en, "Bücher"@de ; wf:start :file ;
    wf:variable [ wf:name "title" ; wf:type xsd:string ], [ wf:name "price" ; wf:type xsd:decimal ],
        [ wf:name "subject" ; wf:type rdfs:Resource ], [ wf:name "donor" ; wf:type xsd:string ] .
:file a wf:Task ; rdfs:label "File"@en, "Einordnen"@de ; wf:input "title", "price", "subject" ;
    wf:next wf:end .
"""


@pytest.fixture
def visit(served, tmp_path):
    served.load(BOOKS)
    (things := tmp_path / "things.ttl").write_text(
        '<urn:x:1> <http://www.w3.org/2000/01/rdf-schema#label> "Stars"@en, "Sterne"@de .'
    )
    served.engine.load_data(things)
    for key, title, subject in (("B-1", "Über Größen", "urn:x:1"), ("B-12", "Mond", "urn:x:2")):
        data = {"title": title, "subject": subject, "price": "1.125", "donor": "Meier"}
        served.engine.launch("books", data, key)

    def visit(path, right="admin"):
        client = served.http(right, right)
        client.headers["accept-language"] = "de-DE"
        return Page(client, client.get(path, follow_redirects=True))

    return visit


def test_titles_are_in_the_readers_language_and_no_decimal_reads_as_thousands(served, visit):
    assert "Einordnen B-12" in visit("/").text and "Bücher" in visit("/workflows").text
    item = visit(f"/items/{served.engine.items()[0].id}")
    assert "Einordnen B-1 " in item.text and "1.1250" in item.text
    assert "Completed: Einordnen." in item.submit("complete").text


def test_a_search_finds_labels_and_words_in_what_its_reader_sees(visit):
    assert "1 case whose subject is “sterne”" in visit("/cases?q=sterne").text
    assert "1 item with “gross uber stern”" in visit("/?q=gross uber stern").text
    assert "2 cases with “meie”" in visit("/cases?q=meie").text
    assert "0 items" in visit("/?q=meie", "participant").text
    assert "0 cases" in visit("/cases?q=meie", "participant").text


def test_a_search_for_words_reaches_every_row(served, visit, monkeypatch):
    for name, rows in {"COUNTED": 3, "SEARCHED": 5, "_AT_ONCE": 2, "_AGAIN": 1}.items():
        monkeypatch.setattr(f"kgwf.server.pages.searches.{name}", rows)
    monkeypatch.setattr("kgwf.server.pages.request.PAGE", 2)
    for number in range(5):
        served.engine.launch("books", {"title": f"Band {number}"})
    assert "1 case with “band 0” in rows 1 to 5 of this list" in visit("/cases?q=band 0").text
    assert "More than 1,000 cases" in visit("/cases?q=band").text
    first = visit("/cases?q=meie")
    assert "0 cases in rows 1 to 5" in first.text and "?q=meie&amp;from=6" in first.response.text
    assert "2 cases with “meie” from row 6 of this list on." in visit("/cases?q=meie&from=6").text


def test_all_incidents_of_a_search_stay_those_that_were_shown(served, visit):
    for item in served.engine.items():
        served.engine.fail(item.id, "Lost")
    shown, now = visit("/incidents?q=B-1"), served.clock.now().isoformat()
    assert "1 skipped" in shown.submit("skip", all=now).text
    assert "None of those incidents is still open" in shown.submit("skip", all=now).text
    assert "1 skipped" in visit("/incidents?q=mon").submit("skip", all=now).text


def test_a_download_with_semicolons_has_decimal_commas(visit):
    query = "SELECT ?a ?b ?c ?d { VALUES (?a ?b ?c ?d) { (-1.5 'Köln; 1.5' '=1+1' UNDEF) } }"
    got = visit("/console").submit("semicolons", query=query, download="semicolons")
    assert got.response.content.decode() == '\ufeffa;b;c;d\r\n-1,5;"Köln; 1.5";\'=1+1;\r\n'


def test_refusals_name_no_flag_or_command(visit):
    refused = [visit("/console?query=trail").submit(), visit("/cases?sort=best")]
    assert [page.status for page in refused] == [422, 422]
    assert not any("--set" in page.text or "`" in page.text for page in refused)
