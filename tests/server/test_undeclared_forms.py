from server.browsing import Page


def test_the_launch_page_asks_for_undeclared_variables(served):
    served.load(""":w a wf:Workflow ; wf:undeclared true ; wf:start :a .
        :a a wf:Task ; wf:output "tip" ; wf:next :b .
        :b a wf:RoutingTask ; wf:set [ wf:name "sum" ; wf:value "?price + ?tip" ] ; wf:next :c .
        :c a wf:Task ; wf:priority "?sum" ; wf:next wf:end .""")
    client = served.http("olga", "admin")
    page = Page(client, client.get("/launch/w"))
    fields = [has["name"] for _, has in page.tags if has.get("name", "").startswith("value:")]
    assert fields == ["value:any:price"]
    page.submit(price="12")
    assert [case.data for case in served.engine.cases()] == [{"price": 12}]


def test_a_shape_types_the_fields_and_may_hold_in_forms_alone(served):
    served.load("""@prefix sh: <http://www.w3.org/ns/shacl#> .
        @prefix var: <https://w3id.org/kgwf/var#> .
        :w a wf:Workflow ; wf:undeclared true ; wf:start :a .
        :a a wf:Task ; wf:output "fine", "zip", "nights" ; wf:next wf:end ; wf:shape [ sh:property
            [ sh:path var:fine ; sh:datatype xsd:boolean ; sh:minCount 1 ;
              sh:severity wf:InForms ] ,
            [ sh:path var:zip ; sh:datatype xsd:string ] ,
            [ sh:path var:nights ; sh:defaultValue 2 ] ] .""")
    engine, client = served.engine, served.http("olga", "admin")
    case, other = engine.launch("w"), engine.launch("w")
    page = Page(client, client.get(f"/items/{engine.items(case.id)[0].id}"))
    assert "please answer this" in page.submit("complete", zip="123").text.lower()
    page.submit("complete", fine="true", zip="123")
    assert engine.case(case.id).data == {"fine": True, "zip": "123", "nights": 2}
    engine.complete(engine.items(other.id)[0].id)
