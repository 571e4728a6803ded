"""Reads the diagram interchange of a BPMN file into wf:diagram.

A diagram has no bearing on behaviour, so a figure that is malformed is left out and not refused.
"""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from pyoxigraph import Literal, NamedNode

from kgwf import limits
from kgwf.formats.description import Description
from kgwf.formats.xml import Element
from kgwf.vocab import RDF

_TRUE = ("true", "1")
_CONTAINERS = ("subProcess", "transaction", "adHocSubProcess", "callActivity")
_COPIES = 16  # of a page of the greatest size: each process on a page keeps all of that page


@dataclass(frozen=True)
class _Page:
    text: str
    processes: set[Element]


def diagram(definitions: Element, process: Element) -> Description:
    """Describe the pages that show a process or its sub-processes, if there are any."""
    pages = [page.text for page in _pages(definitions) if process in page.processes]
    text = f"[{','.join(pages)}]"
    if not pages or len(text.encode()) > limits.VALUE_BYTES:
        return []
    return [("diagram", Literal(text, datatype=NamedNode(RDF + "JSON")))]


@lru_cache(maxsize=1)
def _pages(definitions: Element) -> list[_Page]:
    model = _Model(definitions)
    found = []
    for drawn in definitions.all("BPMNDiagram"):
        for plane in drawn.all("BPMNPlane"):
            shown = [(each, model.named(each, "bpmnElement")) for each in plane.children]
            present = {element for _, element in shown}
            figures = [(model.figure(each, e, present), e) for each, e in shown if e]
            subject = model.named(plane, "bpmnElement")
            inner = subject is not None and subject.tag in _CONTAINERS
            label = _name(subject) or _name(drawn)
            lines = ",\n".join(_json(figure) for figure, _ in figures if figure)
            page = _Page(
                f'{{"label":{_json(label)},"figures":[\n{lines}]}}',
                {model.owners[e] for figure, e in figures if figure and e in model.owners},
            )
            if len(page.text) * len(page.processes) <= _COPIES * limits.VALUE_BYTES:
                found.append((inner, page))
    return [page for _, page in sorted(found, key=lambda pair: pair[0])]


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))


def _name(element: Element | None) -> str:
    return element.attributes.get("name", "").strip() if element else ""


def _numbers(element: Element | None, *names: str) -> list[int]:
    try:
        numbers = [round(float(element.attributes[name])) for name in names] if element else []
    except (KeyError, ValueError, OverflowError):
        return []
    return numbers if all(abs(number) < 2**31 for number in numbers) else []


def _bounds(element: Element | None) -> list[int]:
    bounds = _numbers(element, "x", "y", "width", "height")
    return bounds if bounds and min(bounds[2:]) >= 0 else []


class _Model:
    """The elements of a file by their ids, and the process in which each lies."""

    def __init__(self, definitions: Element) -> None:
        self._elements: dict[str, Element] = {}
        self.owners: dict[Element, Element] = {}
        for root in definitions.children:
            pending = [] if root.tag == "BPMNDiagram" else [root]
            while pending:
                element = pending.pop()
                pending += [each for each in element.children if each.tag != "extensionElements"]
                if "id" in element.attributes:
                    self._elements.setdefault(element.attributes["id"].strip(), element)
                if root.tag == "process":
                    self.owners[element] = root

    def named(self, element: Element, attribute: str) -> Element | None:
        return self._referred(element.attributes.get(attribute, ""))

    def _referred(self, name: str) -> Element | None:
        name = name.strip()
        return self._elements.get(name) or self._elements.get(name.partition(":")[2])

    def figure(
        self, drawn: Element, element: Element, present: set[Element | None]
    ) -> dict[str, Any] | None:
        corners = [_numbers(point, "x", "y") for point in drawn.all("waypoint")]
        bounds = _bounds(drawn.find("Bounds"))
        if drawn.tag == "BPMNShape" and any(bounds[2:]):  # Bizagi hides a pool by its size
            place: dict[str, Any] = {"bounds": bounds}
        elif len(corners) > 1 and all(corners):
            place = {"points": [number for corner in corners for number in corner]}
            for end in ("source", "target"):
                other = self.named(element, f"{end}Ref")
                place[end] = other and other.attributes["id"].strip()
        else:
            return None
        marks = list(self._marks(drawn, element))
        filled = not present.isdisjoint(element.children) and element.tag != "callActivity"
        said = drawn.attributes.get("isExpanded")  # which some tools leave out
        if element.tag in _CONTAINERS and (said in _TRUE or (said is None and filled)):
            marks.append("expanded")
        optional = {
            "label": self._label(element),
            "marks": marks,
            **place,
        }
        if optional["label"]:
            optional["label_bounds"] = _bounds(drawn.find("BPMNLabel/Bounds"))
        known = {key: value for key, value in optional.items() if value}
        return {"id": element.attributes["id"].strip(), "kind": element.tag, **known}

    def _label(self, element: Element) -> str:
        if element.tag == "textAnnotation":
            return element.word("text")
        if value := self.named(element, "categoryValueRef"):
            return value.attributes.get("value", "")
        data = self.named(element, "dataObjectRef") or self.named(element, "dataStoreRef")
        return _name(element) or _name(data)

    def _marks(self, drawn: Element, element: Element) -> Iterator[str]:
        given = element.attributes
        for child in element.children:
            if child.tag == "eventDefinitionRef":
                child = self._referred(child.text) or child
            if child.tag.endswith("EventDefinition"):
                yield child.tag.removesuffix("EventDefinition")
            elif child.tag == "standardLoopCharacteristics":
                yield "loop"
            elif child.tag == "multiInstanceLoopCharacteristics":
                yield "sequential" if child.attributes.get("isSequential") in _TRUE else "parallel"
        source = self.named(element, "sourceRef")
        conditioned = source and element.word("conditionExpression")
        flags = {
            "nonInterrupting": {given.get("cancelActivity"), given.get("isInterrupting")}
            & {"false", "0"},
            "parallelMultiple": given.get("parallelMultiple") in _TRUE,
            "compensate": given.get("isForCompensation") in _TRUE,
            "triggeredByEvent": given.get("triggeredByEvent") in _TRUE,
            "vertical": drawn.attributes.get("isHorizontal") in ("false", "0"),
            "default": source and self.named(source, "default") is element,
            "conditional": conditioned and source and not source.tag.endswith("Gateway"),
            "directed": given.get("associationDirection") in ("One", "Both"),
        }
        yield from (mark for mark, holds in flags.items() if holds)
