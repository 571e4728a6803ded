"""Workflows that the tests of the server share."""

LEAVE = """
:leave a wf:Workflow ; wf:start :approve ;
    wf:variable [ wf:name "days" ; wf:type xsd:decimal ] ,
        [ wf:name "reason" ; wf:type xsd:string ] , [ wf:name "ok" ; wf:type xsd:boolean ] .
:approve a wf:Task ; wf:role "manager" ; wf:input "days" ; wf:output "ok" ; wf:next :book .
:book a wf:Task ; wf:handler "book" ; wf:next wf:end .
"""
PAY = """
:pay a wf:Workflow ; wf:start :transfer ;
    wf:variable [ wf:name "amount" ; wf:type xsd:decimal ] ,
        [ wf:name "ref" ; wf:type xsd:string ] .
:transfer a wf:Task ; wf:handler "transfer" ; wf:output "ref" ; wf:next wf:end .
"""
TYPES = """
:types a wf:Workflow ; wf:start :look ; wf:variable
    [ wf:name "decimal" ; wf:type xsd:decimal ] , [ wf:name "double" ; wf:type xsd:double ] ,
    [ wf:name "integer" ; wf:type xsd:integer ] , [ wf:name "date" ; wf:type xsd:date ] ,
    [ wf:name "time" ; wf:type xsd:time ] , [ wf:name "moment" ; wf:type xsd:dateTime ] ,
    [ wf:name "span" ; wf:type xsd:duration ] , [ wf:name "months" ; wf:type xsd:duration ] ,
    [ wf:name "iri" ; wf:type rdfs:Resource ] , [ wf:name "json" ; wf:type rdf:JSON ] ,
    [ wf:name "text" ; wf:type xsd:string ] .
:look a wf:Task ; wf:next wf:end .
"""
RULED = """
:ruled a wf:Workflow ; wf:start :choose ; wf:variable [ wf:name "amount" ; wf:type xsd:decimal ] .
:choose a wf:Task ; wf:rules :tree ; wf:next wf:end .
:tree wf:when "?amount > 1" ; wf:then :pay .
"""
