"""Finding work, resolving many incidents, and seeing where work is, over plain HTTP."""

import re
from datetime import timedelta
from html import unescape
from pathlib import Path

import httpx
import pytest
from server import shop
from server.browsing import Page
from support import PREFIXES

from kgwf import limits


@pytest.fixture
def olga(served):
    served.load(shop.SHOP)
    client = served.http("olga", "admin")
    return lambda path: Page(client, client.get(path, follow_redirects=True))


def total(page):
    return re.search(r'id="total">\s*<b>(.*?)</b>', page.response.text)[1]


def test_lists_are_searched_by_key_and_value(served, olga, monkeypatch):
    cases = shop.launch(served.engine, 6)
    prefix = cases[0].id[:3]
    assert total(olga(f"/cases?id={prefix}x")) == "0 cases"
    assert olga(f"/cases?id={prefix}").url.path == "/cases"
    found = olga("/cases?q=103")
    assert "1 case whose launch key is “103” · also found as amount" in found.text
    assert f"/cases/{cases[3].id}" in found.links
    assert f"/cases/{cases[2].id}" in olga("/cases?q=103&in=amount").links
    assert total(olga("/?of=everyone&q=Köln&task=pack")) == "3 items"
    assert "Shop 105" in olga("/cases?sort=-key").text.split("6 cases")[1][:12]
    assert "amount 101 town Köln shop main" in olga("/cases").text
    for wrong in ("/cases?q=x&in=amount", "/?sort=best", "/incidents?workflow=none"):
        assert olga(wrong).status in (404, 422)
    monkeypatch.setattr("kgwf.server.pages.searches.COUNTED", 2)
    assert total(olga("/cases?q=Köln")).startswith("More than")


@pytest.mark.parametrize("few", [1, 300])
def test_a_participant_lists_just_the_cases_that_they_have_a_part_in(served, monkeypatch, few):
    monkeypatch.setattr("kgwf.core.catalogue_tables._FEW", few)
    served.load(""":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:role "clerk" ; wf:next :b .
        :b a wf:Task ; wf:role "chief" ; wf:next wf:end .""")
    for name in ("ann", "bob"):
        served.engine.add_participant(name, ["clerk"])
    done, _, *offered = served.engine.launch_many("w", [{}] * 4)
    for item, name in zip(served.engine.items(), ("ann", "bob"), strict=False):
        served.engine.complete(item.id, actor=name)
    found = served.connect("ann").cases(total=True)
    assert ([case.id for case in found], found.total) == ([c.id for c in (done, *offered)], 3)


def test_what_is_overdue_is_marked(served, olga):
    shop.launch(served.engine, 1)
    served.clock.advance(timedelta(days=2))
    shop.launch(served.engine, 1, first=200)
    late = olga("/?of=everyone&due=overdue")
    assert (total(late), "overdue: due 1 d ago" in late.text) == ("1 item", True)
    assert olga("/cases").text.count("overdue") == 1


def test_incidents_are_grouped_and_resolved_in_bulk(served, olga):
    engine = served.engine
    shop.launch(engine, 4)
    shop.break_packing(engine, 3)
    engine.fail(engine.items(task="pay/check")[0].id, "Empty")
    page = olga("/incidents")
    assert "Shop pack Down 3 Shop pay/check Empty 1" in page.text
    down, other = (olga(link) for link in page.links if link.startswith("/incidents?workflow"))
    assert (total(down), total(other)) == ("3 incidents", "1 incident")
    assert "Choose at least one" in down.submit("retry").text
    first, second, _ = engine.incidents(code="Down")
    engine.suspend(first.case)
    picked = down.submit("skip", **{each.id: each.case for each in (first, second)})
    assert "1 refused, 1 skipped. The first refusal:" in picked.text
    assert "1 no longer open" in down.submit("skip", **{second.id: second.case}).text
    engine.resume(first.case)
    shown = served.clock.now().isoformat()
    served.clock.advance(timedelta(seconds=1))
    shop.break_packing(engine, 1)
    assert "2 tried again." in down.submit("retry", all=shown).text
    assert len(engine.incidents()) == 2


def test_a_cancellation_that_strands_a_case_says_so_first(served, olga):
    engine = served.engine
    served.load(""":race a wf:Workflow ; wf:start :fork .
        :fork a wf:RoutingTask ; wf:split wf:AND ; wf:next :a, :b .
        :a a wf:Task ; wf:next :first . :b a wf:Task ; wf:next :first .
        :first a wf:RoutingTask ; wf:join wf:OR ; wf:next wf:end .""")
    engine.launch("race")
    engine.fail(engine.items()[0].id, "lost")
    shop.launch(engine, 1)
    shop.break_packing(engine, 1)
    pages = [olga(f"/incidents/{each.case}/{each.id}") for each in engine.incidents()]
    assert ["unable to end" in page.text for page in pages] == [False, True]
    asked = olga("/incidents").submit("cancel", all=served.clock.now().isoformat())
    assert ("leaves 1 case unable to end" in asked.text, len(engine.incidents())) == (True, 2)
    assert "2 cancelled." in asked.submit("cancel").text


def test_each_count_on_a_net_links_to_just_that_work(served, olga):
    engine = served.engine
    (old,) = shop.launch(engine, 1, first=1)
    served.load(shop.SHOP.replace(":pack", ":wrap"))
    shop.launch(engine, 4)
    engine.fail(engine.items(task="wrap")[0].id, "torn")
    engine.start(engine.items(task="pay/check")[-1].id, actor="ann")
    for address, expected in (("", [1, 1, 3, 3, 4]), (f"?version={old.version}", [1, 1, 1])):
        html = olga(f"/workflows/shop{address}").response.text
        links = re.findall(r'<a class="\w+" href="([^"]*)"><text [^>]*>(\d+) \w+</text></a>', html)
        assert sorted(int(count) for _, count in links) == expected
        assert all(total(olga(unescape(to))).split()[0] == count for to, count in links)
        assert "heat-3" in html


def test_a_join_shows_the_cases_that_are_stuck_at_it(served, olga):
    engine = served.engine
    served.load(""":w a wf:Workflow ; wf:start :fork . :fork a wf:RoutingTask ; wf:next :a, :b .
        :a a wf:Task ; wf:next :both . :b a wf:Task ; wf:next :both .
        :both a wf:Task ; wf:join wf:AND ; wf:next wf:end .""")
    engine.launch_many("w", [{}] * 3)
    for item in engine.items(task="a"):
        engine.complete(item.id)
    for item in engine.items(task="b")[:2]:
        engine.fail(item.id, "lost")
        engine.resolve(engine.incidents(item.case)[0].id, "cancel")
    page = olga("/workflows/w")
    (link,) = re.findall(
        r'<a class="stuck" href="([^"]*)"><text [^>]*>2 stuck<', page.response.text
    )
    assert total(olga(unescape(link))) == "2 incidents" and "2 at both" in page.text


def test_a_diagram_of_the_author_has_the_counts_too(served, olga):
    workflow = served.engine.load(Path(__file__).parents[2] / "examples" / "expenses.bpmn")
    case = served.engine.launch(workflow.name, {"amount": 5})
    assert "<b>Pay the claim</b> enabled" in olga(f"/cases/{case.id}").response.text
    html = olga(f"/workflows/{workflow.name}").response.text
    (link,) = re.findall(r'<a class="waiting" href="([^"]*)"><text [^>]*>1 waiting<', html)
    assert (total(olga(unescape(link))), html.count("heat-3")) == ("1 item", 1)


def test_cases_that_wait_at_an_event_have_heat(served, olga, tmp_path):
    (tmp_path / "waits.ttl").write_text(
        PREFIXES
        + """:waits a wf:Workflow ; wf:termination wf:Implicit ; wf:start :fork .
        :fork a wf:RoutingTask ; wf:next :paid, :off .
        :paid a wf:RoutingTask ; wf:awaits [ wf:message "paid" ] ; wf:next :pause .
        :off a wf:RoutingTask ; wf:optional true ; wf:awaits [ wf:message "off" ] ; wf:next wf:end .
        :pause a wf:RoutingTask ; wf:timer [ wf:after "P1D" ] ; wf:next wf:end ."""
    )
    served.engine.load(tmp_path / "waits.ttl", allow_unsound=True)
    served.engine.launch_many("waits", [{}] * 3)
    served.engine.send("paid")
    counts = [(t.path, t.awaiting) for t in served.engine.stats().tasks if t.workflow == "waits"]
    assert counts == [("paid", 2), ("pause", 1)]
    html = olga("/workflows/waits").response.text
    assert re.search(r'heat-3" data-name="paid"(?:(?!</g>).)*>2 awaiting<', html, re.DOTALL)


def test_a_diagram_shades_what_the_case_has_been_through(served, olga):
    served.engine.load(Path(__file__).parents[2] / "examples" / "expenses.bpmn")
    case = served.engine.launch("expenses", {"amount": 5})
    served.engine.skip(served.engine.items(case.id)[0].id)

    def passed(query):
        html = olga(f"/cases/{case.id}{query}").response.text
        return set(re.findall(r'class="node passed" data-name="(\w+)"', html))

    assert passed("?at=1") == {"submitted", "large"}
    assert passed("") == {"submitted", "large", "pay", "paid"}


def test_a_signal_is_not_called_a_message(served, olga):
    served.load(""":w a wf:Workflow ; wf:start :a .
        :a a wf:Task ; wf:awaits [ wf:signal "dawn" ] ; wf:next wf:end .""")
    served.engine.launch("w")
    assert "awaits signal dawn" in olga("/?of=everyone").text
    assert "The signal “dawn”" in olga(f"/items/{served.engine.items()[0].id}").text


def test_abandoned_queries_keep_no_one_waiting(served, olga, until, monkeypatch):
    monkeypatch.setattr(limits, "QUERY_SECONDS", 600)
    client = olga("/").client
    for path in ("/console", "/sparql", "/console"):
        with pytest.raises(httpx.ReadTimeout):
            client.post(path, data={"query": shop.ENDLESS}, timeout=0.15)
    query = 'SELECT ("Größe" AS ?a) ("=1+1" AS ?b) {}'
    saved = client.post("/console", data={"query": query, "download": "csv"})
    assert saved.content == "a,b\r\nGröße,'=1+1\r\n".encode("utf-8-sig")
    until(lambda: not list((served.service.core.store.directory / ".queries").iterdir()))


def test_a_case_links_to_correcting_the_rule_that_decided_it(served, olga):
    served.load(Path(__file__).parents[2] / "examples" / "worklets.ttl")
    (use,) = served.engine.rules("approval").used_by
    case = served.engine.launch(use.workflow, {"amount": 20})
    (link,) = (to for to in olga(f"/cases/{case.id}").links if to.startswith("/rules/approval"))
    assert "Added the rule" in olga(link).submit("add", when="?amount < 50", then="manager").text
    assert served.engine.try_rules("approval", {"amount": 20}).then == ["manager"]


def test_a_traceback_is_shown_and_a_retry_that_fails_again_is_counted(served, olga):
    served.load(""":w a wf:Workflow ; wf:start :a .
        :a a wf:Task ; wf:handler "divide" ; wf:retry [ wf:attempts 1 ] ; wf:next wf:end .""")
    served.load(""":v a wf:Workflow ; wf:start :r ;
        wf:variable [ wf:name "n" ; wf:type xsd:integer ] .
        :r a wf:RoutingTask ; wf:split wf:XOR ; wf:otherwise wf:end ;
            wf:flow [ wf:when "?n > 1" ; wf:to wf:end ] .""")
    served.engine.handler("divide")(lambda item: 1 / 0)
    for workflow in "wv":
        served.engine.launch(workflow)
    served.engine.run()
    page = olga("/incidents")
    assert "Traceback (most recent call last)" in page.text
    assert total(olga("/incidents?uncoded=yes&workflow=v")) == "1 incident"
    retried = page.submit("retry", all=served.clock.now().isoformat())
    assert "1 failed again, 1 tried again." in retried.text
