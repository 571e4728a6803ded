"""Forms of workflows whose variables need no declaration."""

from server.browsing import Page

NET = """:w a wf:Workflow ; wf:undeclared true ; wf:nullable true ; wf:start :a .
    :a a wf:Task ; wf:output "ok" ; wf:split wf:XOR ; wf:otherwise wf:end ;
        wf:flow [ wf:when 'wf:python("ok")' ; wf:to :b ] .
    :b a wf:Task ; wf:next wf:end ."""


def test_a_form_takes_variables_that_it_does_not_list(served):
    served.load(NET)
    case, client = served.engine.launch("w"), served.http("ann")

    def form():
        return Page(client, client.get(f"/items/{served.engine.items()[0].id}"))

    assert form().submit("complete").invalid == {"ok"}
    assert form().submit("complete", ok="true", further="no sign").invalid == {"further"}
    assert form().submit("complete", ok="true", further="ok = 1").invalid == {"further"}
    form().submit("complete", ok="true", further='n = 12\n\nnote=a = b\nzip = "12"\nnone =')
    expected = {"ok": True, "n": 12, "note": "a = b", "zip": "12", "none": None}
    assert served.engine.case(case.id).data == expected
    assert {form().status, client.get(f"/cases/{case.id}").status_code} == {200}
