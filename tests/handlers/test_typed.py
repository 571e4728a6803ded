"""Handlers that take and return pydantic models."""

from __future__ import annotations

import asyncio
from datetime import date
from decimal import Decimal
from functools import partial, wraps
from typing import TYPE_CHECKING

import pytest
from pydantic import BaseModel, ConfigDict, Field, create_model, field_validator

from kgwf import DataError, File, Iri, Item, LangString

if TYPE_CHECKING:
    from kgwf import Item as Unknown

pytestmark = pytest.mark.both_backends

PRICE = """
:order a wf:Workflow ; wf:start :price ; wf:variable
    [ wf:name "quantity" ; wf:type xsd:integer ; wf:default 3 ] ,
    [ wf:name "unitPrice" ; wf:type xsd:decimal ; wf:default 0.1 ] ,
    [ wf:name "total" ; wf:type xsd:decimal ] , [ wf:name "link" ; wf:type rdfs:Resource ] ,
    [ wf:name "scan" ; wf:type wf:File ] , [ wf:name "title" ; wf:type rdf:langString ] .
:price a wf:Task ; wf:handler "price" ; wf:output "total", "scan", "title", "link" ;
    wf:retry [ wf:attempts 3 ] ; wf:next wf:end .
"""


class Order(BaseModel):
    quantity: int = Field(gt=0)
    unit_price: Decimal = Field(alias="unitPrice")


class Quote(BaseModel):
    amount: Decimal = Field(serialization_alias="total")


def plain(order: Order) -> Quote:
    return Quote(amount=order.quantity * order.unit_price)


async def awaited(order: Order, item: Item) -> Quote | None:
    assert item.task == "price"
    return plain(order)


def item_first(item: Item, *, order: Order, unit: str = "EUR"):
    assert (item.attempt, unit) == (1, "EUR")
    return {"total": plain(order).amount}


@wraps(plain)
def passing_on(*args, **kwargs):
    return plain(*args, **kwargs)


@wraps(plain)
def own_adapter(item):
    return {"total": plain(Order(**item.data)).amount}


def of_the_item(item: Unknown, order: Order | None = None) -> dict:
    return {"total": item.data["unitPrice"] * 3}


class Pricer:
    def __call__(self, order: Order) -> Quote:
        return plain(order)


@pytest.mark.parametrize(
    "handler", [awaited, item_first, passing_on, own_adapter, of_the_item, partial(Pricer())]
)
def test_a_handler_gets_what_its_annotations_ask_for(bench, handler):
    run = bench.launch(PRICE)
    assert bench.engine.handler("price")(handler) is handler
    bench.engine.run()
    assert (run.case.status, run.case.data["total"]) == ("completed", Decimal("0.3"))


def test_a_local_model_carries_files_languages_and_iris(bench):
    class Document(BaseModel):
        model_config = ConfigDict(extra="forbid")
        scan: File
        title: LangString
        link: Iri | None = None

    @bench.engine.handler("price")
    def price(given: Document) -> Document:
        assert (given.title.language, type(given.link)) == ("de", Iri)
        return Document(scan=File("b.txt", given.scan.read()[::-1]), title=LangString("a@b", "en"))

    given = Document(scan=File("a.txt", b"abc"), title="Stern@de", link="https://example.org/a")
    run = bench.launch(PRICE, given)
    bench.engine.run()
    assert bench.engine.file(run.case.data["scan"].id) == b"cba"
    assert repr(run.case.data["title"]) == "LangString('a@b', 'en')"


def test_inputs_that_the_model_refuses_are_not_tried_again(bench):
    bench.engine.handler("price")(plain)
    run = bench.launch(PRICE, {"quantity": 0})
    bench.engine.run()
    [incident] = run.case.incidents
    assert incident.code == "InvalidInput"
    assert "Order.quantity: Input should be greater than 0" in incident.message


def handler_of(takes, gives):
    def price(order):
        raise AssertionError("it must not be called")

    price.__annotations__ = {
        "order": create_model("In", **takes),
        "return": create_model("Out", **gives),
    }
    return price


@pytest.mark.local_only("a server does not know its clients' models when it loads")
@pytest.mark.parametrize(
    ("takes", "gives", "said"),
    [
        ({"quantiti": int}, {}, "In.quantiti is required, .* no input 'quantiti'.*'quantity'"),
        ({"quantity": date}, {}, "In.quantity has the type date, .* has the type integer"),
        ({}, {"totl": (Decimal | None, None)}, "Out.totl is returned, .* no output 'totl'"),
        ({}, {"total": list[int]}, "Out.total has the type list, .* has the type decimal"),
    ],
)
def test_a_misfit_is_refused_whichever_comes_second(bench, takes, gives, said):
    bench.engine.handler("price")(handler_of(takes, gives))
    with pytest.raises(DataError, match=f"'price' does not fit task 'price' of 'order': {said}"):
        bench.load(PRICE)
    assert bench.engine.workflows() == []
    bench.reopen()
    run = bench.launch(PRICE)
    with pytest.raises(DataError, match=said):
        bench.engine.handler("price")(handler_of(takes, gives))
    assert (bench.engine.run(), run.open) == (0, ["price"])


def test_a_field_that_converts_its_input_may_have_any_type(bench):
    class Counted(BaseModel):
        quantity: list[int]
        absent: str = ""

        @field_validator("quantity", mode="before")
        @classmethod
        def count(cls, given):
            return range(given)

    run = bench.launch(PRICE)

    @bench.engine.handler("price")
    def price(counted: Counted):
        return {"total": sum(counted.quantity)}

    bench.engine.run()
    assert run.case.data["total"] == 3


def test_a_misfit_with_an_older_version_fails_its_first_item_before_the_call(bench):
    run = bench.launch(PRICE.replace('wf:output "total",', "wf:output"))
    bench.load(PRICE)
    bench.engine.handler("price")(handler_of({}, {"total": Decimal}))
    bench.engine.run()
    [incident] = run.case.incidents
    assert (incident.code, "no output 'total'" in incident.message) == ("InvalidOutput", True)


def test_a_misfit_is_refused_by_handler_wherever_the_store_is(bench):
    run = bench.launch(PRICE)
    with pytest.raises(DataError, match=r"In\.total has the type date"):
        bench.engine.handler("price")(handler_of({"total": (date | None, None)}, {}))
    assert (bench.engine.run(), run.open) == (0, ["price"])


def test_an_input_of_another_type_fails_the_first_item_even_without_a_value(bench):
    run = bench.launch(PRICE)
    bench.load(PRICE.replace('"total" ; wf:type xsd:decimal', '"total" ; wf:type xsd:date'))
    bench.engine.handler("price")(handler_of({"total": (date | None, None)}, {}))
    bench.engine.run()
    [incident] = run.case.incidents
    assert (incident.code, "In.total has the type" in incident.message) == ("InvalidInput", True)


def test_a_coroutine_is_cancelled_when_its_attempt_is_over(bench):
    run = bench.launch(PRICE.replace("wf:retry [ wf:attempts 3 ]", 'wf:attemptTimeout "PT0.02S"'))
    ended = []

    @bench.engine.handler("price")
    async def price(order: Order) -> None:
        try:
            await asyncio.Event().wait()
        finally:
            ended.append(order.quantity)

    bench.engine.run()
    assert ([incident.code for incident in run.case.incidents], ended) == (["Timeout"], [3])


def test_inputs_that_the_task_does_not_list_are_no_misfit(bench):
    class Booking(BaseModel):
        seat: str

    undone = bench.launch("""
        :trip a wf:Workflow ; wf:start :book .
        :book a wf:Task ; wf:variable [ wf:name "seat" ; wf:type xsd:string ] ; wf:output "seat" ;
            wf:undo :free ; wf:next wf:end .
        :free a wf:Task ; wf:handler "free" .""")
    undone.do("book", seat="1A")
    bench.engine.compensate(undone.id)
    undeclared = """:open a wf:Workflow ; wf:undeclared true ; wf:start :free .
        :free a wf:Task ; wf:handler "free" ; wf:next wf:end ."""
    bench.launch(undeclared, {"seat": "2B"})
    seats = []

    @bench.engine.handler("free")
    def free(booking: Booking) -> None:
        seats.append(booking.seat)

    bench.engine.run()
    assert sorted(seats) == ["1A", "2B"]


def test_a_model_may_take_the_number_of_its_instance(bench):
    class Place(BaseModel):
        k: int

    seen = []

    @bench.engine.handler("h")
    def note(place: Place):
        seen.append(place.k)

    bench.launch(""":w a wf:Workflow ; wf:start :a . :a a wf:Task ; wf:handler "h" ;
        wf:forEach [ wf:count 2 ; wf:position "k" ] ; wf:next wf:end .""")
    bench.engine.run()
    assert sorted(seen) == [1, 2]
