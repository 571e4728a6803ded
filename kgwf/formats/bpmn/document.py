"""Indexes the elements of a BPMN file, and gathers what is wrong with them."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cached_property
from typing import TypeVar

from kgwf.errors import Problem
from kgwf.formats.bpmn import expressions
from kgwf.formats.bpmn.expressions import Language, UntranslatableError
from kgwf.formats.xml import Element
from kgwf.text import brief

T = TypeVar("T")

TASKS = (
    "task",
    "userTask",
    "manualTask",
    "serviceTask",
    "sendTask",
    "receiveTask",
    "businessRuleTask",
    "scriptTask",
)
SUB_PROCESSES = ("subProcess", "transaction", "adHocSubProcess")
ACTIVITIES = (*TASKS, *SUB_PROCESSES, "callActivity")
# By a part of the namespace. Flowable, Activiti and Operaton spell their extensions as Camunda 7.
_VENDORS = {
    "camunda.org/schema/zeebe": "zeebe",
    "camunda.org/schema/1.0/bpmn": "camunda",
    "flowable.org/bpmn": "camunda",
    "activiti.org/bpmn": "camunda",
    "operaton.org/schema/1.0/bpmn": "camunda",
    "spiffworkflow.org/bpmn": "spiff",
}
_LANGUAGES: dict[str, Language] = {"zeebe": "feel", "spiff": "python"}

# The elements whose text, and the attributes whose value, is an expression that steers a run.
_STEERING_TEXTS = (
    "conditionExpression",
    "condition",
    "loopCondition",
    "completionCondition",
    "loopCardinality",
    "loopDataInputRef",
)
_STEERING_ATTRIBUTES = ("correlationKey", "inputCollection", "outputElement")


def vendor(namespace: str) -> str:
    return next((name for part, name in _VENDORS.items() if part in namespace), "")


def get(element: Element | None, name: str) -> str:
    """Return an attribute without the blanks around it, or "" if there is none."""
    return element.attributes.get(name, "").strip() if element else ""


def flag(element: Element | None, name: str, default: bool = False) -> bool:
    return get(element, name) in ("true", "1") if get(element, name) else default


def own(element: Element, name: str) -> str:
    """Return a vendor's attribute, such as camunda:assignee."""
    for key, value in element.attributes.items():
        namespace, _, local = key.rpartition(" ")
        if local == name and vendor(namespace):
            return value.strip()
    return ""


def extensions(element: Element, *tags: str) -> list[Element]:
    """Return the vendors' extension elements that have one of these tags, or else all of them."""
    found = (each for holder in element.all("extensionElements") for each in holder.children)
    return [each for each in found if vendor(each.namespace) and (not tags or each.tag in tags)]


def extension(element: Element, tag: str) -> Element | None:
    return next(iter(extensions(element, tag)), None)


def label_of(element: Element) -> str:
    return " ".join(get(element, "name").split())


def noun(element: Element) -> str:
    """Return the kind of an element in words, such as "user task"."""
    return re.sub(r"(?<=[a-z])(?=[A-Z])", " ", element.tag).lower().replace("sub p", "sub-p")


def described(element: Element) -> str:
    id, label = get(element, "id"), label_of(element)
    return noun(element) + f" {brief(id)}" * bool(id) + f' ("{label:.80}")' * bool(label)


def variable(name: str) -> str:
    """Return the expression that reads a variable."""
    plain = re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name) and name != "case"
    return f"?{name}" if plain else f"wf:var({text(name)})"


def text(value: str) -> str:
    """Return the expression whose value is this text."""
    escapes = {"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r"}
    return '"' + "".join(escapes.get(each, each) for each in value) + '"'


def is_expression(source: str) -> bool:
    """Tell an expression from the plain text that a vendor's attribute may have instead."""
    return source.lstrip().startswith("=") or "${" in source or "#{" in source


class Document:
    def __init__(self, root: Element) -> None:
        self.root = root
        self.problems: list[Problem] = []
        self.by_id: dict[str, Element] = {}
        self.vendors: set[str] = set()
        self.internal: set[str] = set()  # the variables that the translation has added
        elements = list(self._walk(root))
        for element in elements:
            if id := get(element, "id"):
                self.by_id.setdefault(id, element)
        self.associated: dict[str, list[str]] = defaultdict(list)  # by ids, in both directions
        for each in (e for e in elements if e.tag == "association"):
            one, other = (get(self.find(get(each, e)), "id") for e in ("sourceRef", "targetRef"))
            self.associated[one].append(other)
            self.associated[other].append(one)
        self._usual = next((_LANGUAGES[v] for v in _LANGUAGES if v in self.vendors), None)
        self._declares_feel = "feel" in get(root, "expressionLanguage").lower()
        if self._declares_feel:
            self._usual = "feel"

    def _walk(self, element: Element) -> Iterator[Element]:
        """Yield the elements of the model, and note whose extensions they have."""
        yield element
        self.vendors.update(vendor(key) for key in element.attributes if " " in key)
        self.vendors.update(vendor(each.namespace) for each in extensions(element))
        element.children = [each for each in element.children if _is_standard(each, element)]
        for child in element.children:
            if child.tag not in ("extensionElements", "BPMNDiagram"):
                yield from self._walk(child)

    @cached_property
    def steering(self) -> frozenset[str]:
        """The variables that the file's conditions, correlation keys and instances read."""
        found: set[str] = set()
        elements = [self.root]
        for each in elements:  # the list grows during the loop
            elements += each.children
            sources = [get(each, name) for name in _STEERING_ATTRIBUTES]
            for source in filter(None, [*sources, each.text * (each.tag in _STEERING_TEXTS)]):
                with suppress(UntranslatableError):  # which is reported where it stands
                    found |= self.translate(expressions.value, source).variables
        return frozenset(found)

    def find(self, reference: str) -> Element | None:
        """Return the element that an id names. It may have a prefix."""
        reference = reference.strip()
        return self.by_id.get(reference) or self.by_id.get(reference.rpartition(":")[2])

    def refuse(self, element: Element, message: str) -> None:
        self.problems.append(Problem(message, described(element), line=element.line))

    def warn(self, element: Element, message: str) -> None:
        self.problems.append(Problem(message, described(element), True, element.line))

    def translate(
        self,
        how: Callable[[str, Language | None, Language | None], T],
        source: str,
        declared: str = "",
    ) -> T:
        """Translate text in the language that it declares. Raises UntranslatableError."""
        # Tools write XPath, the standard's default, whatever the text is.
        language = None if "xpath" in declared.lower() else expressions.language_of(declared)
        try:
            return how(source, language, self._usual)
        except UntranslatableError:
            if language or not self._declares_feel or is_expression(source):
                raise
            return how(source, "feel", self._usual)  # in which a name may have spaces

    def condition(self, owner: Element, part: Element | None) -> expressions.Translation | None:
        """Translate a condition. None means that there is none, or that it has been refused."""
        if part is not None and own(part, "resource"):
            self.refuse(owner, "its condition is in another file; write it in FEEL, JUEL or Python")
        if part is None or not (source := part.text.strip()):
            return None
        try:
            return self.translate(expressions.condition, source, get(part, "language"))
        except UntranslatableError as error:
            self._untranslatable(owner, "condition", source, error)
            return expressions.Translation("false", frozenset())

    def value(self, owner: Element, what: str, source: str) -> str:
        """Translate an expression that the model cannot run without."""
        try:
            return self.translate(expressions.value, source.strip()).text
        except UntranslatableError as error:
            self._untranslatable(owner, what, source, error)
            return "0"

    def _untranslatable(self, owner: Element, what: str, source: str, error: Exception) -> None:
        self.refuse(
            owner,
            f"its {what} {brief(source)} cannot be translated: {error}; write it in plain FEEL, "
            "JUEL or Python, or let a task before it put the result in a variable",
        )


def _is_standard(element: Element, parent: Element) -> bool:
    """Tell whether an element is BPMN's own, so that no foreign one is taken for a task."""
    return parent.tag == "definitions" or element.namespace in ("", parent.namespace)
