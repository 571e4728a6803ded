import logging
import stat
from collections.abc import Callable
from os import PathLike
from pathlib import PurePath
from typing import get_args, get_origin

import pytest
from server.nets import LEAVE, PAY

from kgwf import ConflictError, DataError, ForbiddenError, NotFoundError, connect, limits
from kgwf.operations import methods
from kgwf.operations.methods import served as offered
from kgwf.operations.tokens import RIGHTS
from kgwf.server import rights
from kgwf.server.service import Service
from kgwf.services import own_work


@pytest.fixture
def office(served):
    served.load(LEAVE)
    for name, roles in {"ann": [], "bob": [], "mia": ["manager"], "max": ["manager"]}.items():
        served.engine.add_participant(name, roles)
    return served


def test_each_route_needs_a_token_and_its_right(served):
    stranger, ann, bank = served.http(), served.http("ann"), served.http("bank", "worker")
    for path in ("/openapi.json", "/sparql", "/metrics", "/api/events/stream", "/api/nothing"):
        assert stranger.get(path).status_code == 401
    for path in ("/sparql?query=ASK{}", "/metrics", "/api/events/stream"):
        assert (ann.get(path).status_code, bank.get(path).status_code) == (403, 403)
    opened = {ann: set(), bank: set()}
    for name in served.service.operations:
        assert stranger.post(f"/api/{name}").status_code == 401
        for client, names in opened.items():
            if client.post(f"/api/{name}").status_code != 403:
                names.add(name)
    operations = served.service.operations
    assert opened[bank] == {name for name in operations if operations[name].access.worker}
    assert opened[ann] == {name for name in operations if operations[name].access.participant}
    assert opened[bank] >= {"lease", "extend_lease", "end_lease", "complete", "fail", "run"}
    assert not (opened[ann] | opened[bank]) & {
        "load",
        "add_rule",
        "resolve",
        "query",
        "skip",
        "add_token",
    }
    watched = [each for each in operations.values() if each.access.right == "observer"]
    assert {operation.kind for operation in watched} == {"view"}


def test_a_declaration_alone_decides_who_may_call_an_operation(served, monkeypatch):
    def double(core, number: int) -> int:
        return 2 * number

    def triple(core, number: int) -> int:
        return 3 * number

    def peek(core, source: str) -> str:
        return source

    def user(*held):
        return service.as_user(rights.Principal("a", frozenset(held)))

    for name in ("double", "triple", "peek"):  # so that each is removed afterwards
        monkeypatch.setitem(methods.OPERATIONS, name, None)
        del methods.OPERATIONS[name]
    methods.view(double)
    methods.view(triple, "designer", participant=own_work.anyones, worker=lambda call: call.caller)
    method = methods.view(peek, served=False)
    service = Service(served.engine)
    assert user("admin").double(4) == 8
    with pytest.raises(ForbiddenError, match="right admin"):
        user(*set(RIGHTS) - {"admin"}).double(4)
    assert [user(right).triple(4) for right in ("designer", "participant", "worker")] == [
        12,
        12,
        "a",
    ]
    with pytest.raises(ForbiddenError, match="participant or worker or designer or admin"):
        user("operator").triple(4)
    assert "peek" not in service.operations and method(served.engine, "here") == "here"
    with connect(served.url) as remote, pytest.raises(ConflictError, match="only in"):
        method(remote, "there")


def takes_a_path_or_code(annotation):
    kind = get_origin(annotation) or annotation
    if isinstance(kind, type) and (issubclass(kind, PathLike | PurePath) or kind is Callable):
        return True
    return any(map(takes_a_path_or_code, get_args(annotation)))


def test_no_served_operation_takes_a_path_or_a_function():
    def unsafe(operations):
        return {
            name
            for name, operation in operations.items()
            for parameter in operation.signature.parameters.values()
            if takes_a_path_or_code(parameter.annotation)
            or parameter.name in ("path", "paths", "file", "files", "folder", "directory", "into")
        }

    assert unsafe(methods.OPERATIONS) >= {"load", "export"}
    assert unsafe(offered()) == set(), "declare it with `served=False`, or with an `upload`"


def test_a_participant_does_only_their_own_work_in_their_own_name(office):
    ann, mia, max = map(office.connect, ("ann", "mia", "max"))
    case = ann.launch("leave", {"days": 3}).id
    [item] = mia.items()
    assert ann.items() == ann.items(case) == []
    for refused in (
        lambda: ann.item(item.id),
        lambda: ann.complete(item.id),
        lambda: ann.complete(item.id, lease="1"),
        lambda: ann.items(actor="mia"),
        lambda: max.complete(item.id, actor="mia"),
    ):
        with pytest.raises(ForbiddenError):
            refused()
    with pytest.raises(NotFoundError, match="at least 8"):
        ann.item(item.id[:1])
    mia.claim(item.id)
    with pytest.raises(ForbiddenError, match="someone else has taken it"):
        max.complete(item.id)
    assert mia.once("k").complete(item.id[:8]) == mia.once("k").complete(item.id[:8])
    with pytest.raises(ForbiddenError):
        mia.complete(office.engine.items()[0].id)  # it is a handler's
    assert [receipt.actor for receipt in office.engine.receipts(case)] == ["ann", "mia", "mia"]


def test_the_data_of_a_case_is_for_whoever_launched_it(office):
    ann, bob, mia = map(office.connect, ("ann", "bob", "mia"))
    data = {"days": 3, "reason": "an operation"}
    case = ann.launch("leave", data, "L-1").id
    assert [each.data for each in (ann.case(case), *ann.cases())] == [data, data]
    assert bob.cases() == []
    for view in (bob.case, bob.history, bob.why, bob.draw):
        with pytest.raises(ForbiddenError, match="no part"):
            view(case)
    for _ in ("while it is offered", "after it is done"):
        seen = [
            mia.case(case),
            mia.case(case, at=1),
            *mia.cases(),
            mia.history(case),
            mia.why(case),
        ]
        assert case in str(seen) and "an operation" not in str([seen, mia.items(), mia.draw(case)])
        for item in mia.items():
            mia.complete(item.id)


def test_a_launch_key_tells_nothing_of_anothers_case(office):
    office.load(PAY)
    ann, bob = map(office.connect, ("ann", "bob"))
    case = ann.launch("leave", {"days": 3}, "L-1")
    assert ann.launch("leave", {"days": 3}, "L-1") == case
    assert ann.case("L-1").id == ann.case(case.id).id == case.id
    with pytest.raises(ConflictError, match="other data"):
        ann.launch("leave", {"days": 4}, "L-1")
    for guess, engine in ((3, bob), (4, bob), (3, bob.once("k"))):
        with pytest.raises(ConflictError, match=r"^someone else has used the key 'L-1'; give"):
            engine.launch("leave", {"days": guess}, "L-1")
    assert bob.once("k").launch("pay", {"amount": 1}, "L-1").data == {"amount": 1}


def test_refusals_tell_no_more_than_views(office):
    ann, bob, mia = map(office.connect, ("ann", "bob", "mia"))
    bank, engine = office.connect("bank", "worker"), office.engine

    def told(call, *arguments):
        with pytest.raises(ConflictError) as raised:
            call(*arguments)
        return str(raised.value)

    case = ann.launch("leave").id
    id = mia.items()[0].id
    mia.claim(id)
    engine.fail(id, "ill", "an operation")
    assert "an operation" in told(engine.item, id)
    assert told(mia.item, id).endswith("no longer open; an incident must be resolved")
    engine.cancel(case, "an operation", actor="hr")
    assert told(ann.item, id).endswith("an operation")
    assert "was cancelled at" in told(mia.complete, id) and "operation" not in told(mia.item, id)
    for caller, private in ((engine, ": an operation"), (ann, ": an operation"), (mia, "")):
        with pytest.raises(ConflictError) as raised:
            caller.item(id)
        assert raised.value.private == private
        assert raised.value.public == told(mia.item, id) == str(raised.value).removesuffix(private)
    assert told(bob.item, id) == told(bank.end_lease, id, "1") == f"item {id[:8]} is no longer open"


def test_why_keeps_back_what_speaks_against_candidates(office):
    staffed = LEAVE.replace("wf:next :book .", "wf:next :sign .")
    office.load(
        staffed + ":sign a wf:Task ; wf:role 'manager' ; wf:eligible '?days > 9' ; wf:next :book ."
    )
    mia, case = office.connect("mia"), office.engine.launch("leave", {"days": 3}).id
    mia.complete(mia.items()[0].id)
    assert "?days > 9" in str(office.engine.why(case))
    assert "no one qualifies" in str(mia.why(case)) and "?days" not in str(mia.why(case))


def test_a_worker_finishes_only_what_is_leased_to_it(served):
    served.load(PAY)
    served.engine.launch("pay")
    bank, other = served.connect("bank", "worker"), served.connect("other", "worker")
    with pytest.raises(ForbiddenError, match="lease"):
        bank.complete(served.engine.items()[0].id)
    [item] = bank.lease(["transfer"], "other")
    with pytest.raises(ForbiddenError, match="another worker"):
        other.complete(item.id, lease=item.lease)
    assert bank.fail(item.id, "declined", lease=item.lease).actor == "bank"


def test_tokens_are_hashed_private_and_revocable(served, caplog):
    caplog.set_level(logging.DEBUG, "kgwf.server")
    engine, directory = served.engine, served.service.core.store.directory
    token = engine.add_token("ann")
    browser = served.http()
    assert browser.get("/sign-in", params={"token": token.secret}).status_code == 303
    assert browser.get("/api/items").json() == []
    engine.snapshot()
    assert [each.secret for each in engine.tokens()] == [None]
    for name in ("tokens.json", "server.json"):
        assert stat.S_IMODE((directory / name).stat().st_mode) == 0o600
    assert token.secret not in (directory / "tokens.json").read_text()
    assert token.id not in "".join(engine.export_chunks("nquads"))
    assert engine.query("ASK { ?s ?p ?o FILTER CONTAINS(STR(?o), 'ann') }", at="latest") is False
    assert browser.get(f"/sign-in%3Ftoken={token.secret}").status_code == 404
    spare = engine.add_token("ann")
    assert [each.id for each in engine.revoke_token(token.secret)] == [token.id]
    assert browser.get("/api/items").status_code == 401
    with pytest.raises(NotFoundError, match="no token has that secret;"):
        engine.revoke_token(token.secret)
    engine.revoke_token(spare.id)
    ours = [record.getMessage() for record in caplog.records if record.name == "kgwf.server"]
    assert "ann GET /sign-in 303" in str(ours) and token.secret not in str(ours)
    with pytest.raises(DataError, match="Did you mean 'admin'"):
        engine.add_token("ann", ["admn"])
    with pytest.raises(NotFoundError):
        engine.revoke_token("ann")


def test_removing_a_participant_revokes_their_tokens(office):
    ann, bob = office.http("ann", "participant", "operator"), office.http("bob")
    office.connect().once("k").remove_participant("ann")
    office.engine.add_participant("ann")  # another of that name
    assert [each.get("/api/items").status_code for each in (ann, bob)] == [401, 200]


def test_signing_in_leads_only_to_this_server(served):
    browser, token = served.http(), served.token("ann")
    assert browser.post("/sign-in", data={"token": "wrong"}).status_code == 401
    targets = {"/cases?x=1": "/cases?x=1", "//a.invalid": "/", "/\\a.invalid": "/", "/\t/a": "/"}
    for asked, target in targets.items():
        answer = browser.post("/sign-in", data={"token": token, "next": asked})
        assert answer.headers["location"] == target
    assert {"httponly", "samesite=lax"} <= set(answer.headers["set-cookie"].lower().split("; "))
    browser.post("/sign-out")
    assert browser.get("/api/items").status_code == 401


def test_other_sites_and_names_are_refused(served):
    served.load(PAY)
    browser = served.http()
    browser.get(served.link("root", "admin"))

    def launch(headers):
        return browser.post("/api/launch", json={"workflow": "pay"}, headers=headers).status_code

    for origin in ("http://a.invalid", "null", "http://127.0.0.1:1", "http://["):
        assert launch({"origin": origin}) == 403
    for site in ("cross-site", "same-site"):
        link = {"sec-fetch-site": site, "sec-fetch-dest": "document"}
        assert launch(link) == browser.get("/sparql?query=ASK{}", headers=link).status_code == 403
        assert browser.get("/health", headers=link).status_code == 200
    for host in ("a.invalid", "localhost.a.invalid:80", "127.0.0.1.a.invalid"):
        assert launch({"host": host, "origin": f"http://{host}"}) == 421
    assert served.engine.cases() == []
    assert launch({"origin": served.url}) == launch({"sec-fetch-site": "same-origin"}) == 200
    assert launch({"host": "[::1]:8000"}) == launch({"host": "LOCALHOST"}) == 200
    policy = browser.get("/nothing").headers["content-security-policy"]
    assert "script-src 'self';" in policy and "unsafe" not in policy


def test_a_large_body_is_refused(served, monkeypatch):
    monkeypatch.setattr(limits, "REQUEST_BYTES", 1000)
    root = served.http("root", "admin")
    root.headers["content-type"] = "application/json"
    assert root.post("/api/stats", content=b" " * 1000).status_code == 200
    assert root.post("/api/stats", content=b" " * 1001).status_code == 413
    assert root.post("/api/stats", content=iter([b" " * 600] * 2)).status_code == 413  # no length
    monkeypatch.undo()
    refused = served.http().post("/sign-in", content=b" " * 100_000, headers={"cookie": "a=b"})
    assert refused.status_code == 413


def test_a_header_for_a_proxy_does_not_hide_the_cookie(served):
    browser = served.http()

    def status(header):
        return browser.get("/console", headers={"Authorization": header}).status_code

    for_proxies = ["Basic YW5uOnByb3h5", "Bearer eyJhbGci.eyJzdWIi.c2ln", "Negotiate YII="]
    assert [status(header) for header in for_proxies] == [401] * 3
    browser.get(served.link("olga", "observer"))
    assert [status(header) for header in for_proxies] == [200] * 3
    revoked = served.token("bob", "observer")
    served.engine.revoke_token(revoked)
    assert status(f"Bearer {revoked}") == 401
    assert status(f"Bearer {served.token('ann')}") == 403
