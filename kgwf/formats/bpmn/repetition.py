"""Translates the loop and multi-instance markers of an activity."""

import re

from kgwf.formats.bpmn import events, mappings, scripts
from kgwf.formats.bpmn.document import Document, extension, flag, get, is_expression, own, variable
from kgwf.formats.bpmn.expressions import Translation
from kgwf.formats.bpmn.nets import NOTHING, Exit, Node, around
from kgwf.formats.description import Description
from kgwf.formats.xml import Element
from kgwf.model import COUNTERS

_NO_RULE = "its marker does not say how often it runs, so it runs once; give it {}"


def repeated(document: Document, element: Element, work: Node) -> Node:
    """Return the node that does an activity's work as often as its marker says."""
    if marker := element.find("standardLoopCharacteristics"):
        work = _loop(document, element, marker, work)
    elif marker := element.find("multiInstanceLoopCharacteristics"):
        work = _instances(document, element, marker, work)
    return work if scripts.on_instances(element) else scripts.around_work(document, element, work)


def _loop(document: Document, element: Element, marker: Element, work: Node) -> Node:
    condition = document.condition(element, marker.find("loopCondition"))
    tests = [f"({condition.text})"] if condition else []
    if (most := get(marker, "loopMaximum")) not in ("", "-1"):  # as tools write "no limit"
        if not re.fullmatch(r"[0-9]{1,9}", most):
            document.refuse(element, "its loopMaximum is no whole number; write one")
        tests.insert(0, f"?loopCounter < {most}")
    if not tests:
        document.warn(element, _NO_RULE.format("a loop condition"))
        return work
    test = Node(f"{work.name}.test", split="XOR")
    test.exits = [Exit(work, [("when", " && ".join(tests))]), Exit(None, default=True)]
    count: Description = [("set", [("name", "loopCounter"), ("value", "?loopCounter + 1")])]
    work.then(Node(f"{work.name}.count", terms=count)).then(test)
    loop = around(work, "loop", test if flag(marker, "testBefore") else work)
    assert loop.subnet is not None
    loop.subnet.terms.append(events.counter("loopCounter"))
    return loop


def _instances(document: Document, element: Element, marker: Element, work: Node) -> Node:
    zeebe = extension(marker, "loopCharacteristics")
    listed = get(zeebe, "inputCollection") or own(marker, "collection")
    name, counter = _names(marker)
    from_zero = "camunda" in document.vendors and not zeebe
    each: Description = []
    if cardinality := marker.word("loopCardinality"):
        elements = document.value(element, "loop cardinality", cardinality)
        if listed and name:
            document.warn(element, f"it has a cardinality too, so '{name}' is not set; remove that")
        elif name and name != counter and not from_zero:  # as SpiffWorkflow numbers them
            each.append(("offset", name))
        name = ""
    elif listed or (listed := marker.word("loopDataInputRef")):
        elements = _list(document, element, listed)
    else:
        document.warn(element, _NO_RULE.format("a cardinality or a collection"))
        return work
    if zeebe and ("input", NOTHING) in work.terms:  # a call gets what is the instance's own
        names = (each for each in (name, "loopCounter") if each and not _maps(work, each))
        work.terms += [("input", each) for each in dict.fromkeys(names)]
    into, result = _results(document, element, marker, zeebe)
    done = document.condition(element, marker.find("completionCondition"))
    settled = _settled(document, element, work, done, into)
    if settled or work.has("set") or work.kind != "Task":  # each has these steps to itself
        work = around(work, "instance")
    each += [("value", elements), ("failFast", True)]
    each += [("as", name)] if name else []
    each += [("sequential", True)] if flag(marker, "isSequential") else []
    if name != counter:
        each.append(("offset" if from_zero else "position", counter))
    if path := mappings.ONE_PATH.fullmatch(result):  # its variable is each instance's own
        local = path[1] or path[2]
        is_own = local in (name, "loopCounter") or _maps(work, local)
        if not is_own and (work.subnet or (zeebe and not work.has("calls"))):
            work.terms.append(("input", [("name", local), ("value", f"?{local}")]))
    if settled:
        each.append(("completeWhen", f"{variable(settled)} > 0"))
    elif done:
        each.append(("completeWhen", done.text))
        each += [("counters", True)] if done.variables & COUNTERS.keys() else []
    if into:
        each += [("collect", [("value", result)]), ("into", into)]
    if get(marker, "behavior") not in ("", "All"):
        document.warn(element, "its instances throw no events; use a sub-process that throws them")
    work.terms.append(("forEach", each))
    if settled:
        work = around(work, "settled")
        assert work.subnet is not None
        work.subnet.terms.append(events.counter(settled))
    return work


def _names(marker: Element) -> tuple[str, str]:
    """Return the names under which an instance sees its element and its number."""
    name = get(extension(marker, "loopCharacteristics"), "inputElement")
    name = name or own(marker, "elementVariable") or _item_name(marker.find("inputDataItem"))
    return name, own(marker, "elementIndexVariable") or "loopCounter"


def own_names(element: Element) -> list[str]:
    """Return the variables that an activity's marker gives to each pass."""
    if marker := element.find("multiInstanceLoopCharacteristics"):
        return list(filter(None, _names(marker)))
    return ["loopCounter"] if element.find("standardLoopCharacteristics") else []


def _settled(
    document: Document, element: Element, work: Node, done: Translation | None, into: str
) -> str:
    """Let each instance ask a completion condition that reads its element or its number.

    Return the variable in which it notes that the condition holds, or "" if it need not ask.
    """
    if done is None or not (read := sorted(done.variables.intersection(own_names(element)))):
        return ""
    if shared := sorted(done.variables.intersection([*COUNTERS, into])):
        document.warn(
            element,
            f"its completion condition cannot read '{read[0]}' together with '{shared[0]}'; let "
            "the instance put its part of the answer in a variable",
        )
        return ""
    name = events.own_variable(document, "settled", work)
    noted: Description = [("set", [("name", name), ("when", done.text), ("value", "1")])]
    work.then(Node(f"{work.name}.asked", terms=noted))
    return name


def _maps(work: Node, name: str) -> bool:
    """Tell whether the work has a computed input of that name."""
    return name in mappings.input_names(work.terms)


def _item_name(item: Element | None) -> str:
    return get(item, "name") if get(item, "name").isidentifier() else get(item, "id")


def _list(document: Document, element: Element, listed: str) -> str:
    """Return the expression for a list, which a data element may name by its id or by its name."""
    if is_expression(listed):
        return document.value(element, "collection", listed)
    sources = (
        each.word("sourceRef")
        for each in element.all("dataInputAssociation")
        if each.word("targetRef") == listed
    )
    ids = [listed, *sources]
    names = dict.fromkeys(filter(None, [*ids, *(get(document.find(id), "name") for id in ids)]))
    return f"COALESCE({', '.join(map(variable, names))})" if len(names) > 1 else variable(listed)


def _results(
    document: Document, element: Element, marker: Element, zeebe: Element | None
) -> tuple[str, str]:
    """Return the variable that gathers the results, and the expression for each of them."""
    into, source = get(zeebe, "outputCollection"), get(zeebe, "outputElement")
    if into and source:
        return into, document.value(element, "output element", source)
    into, item = marker.word("loopDataOutputRef"), _item_name(marker.find("outputDataItem"))
    if (into or get(zeebe, "outputCollection")) and not item:
        document.warn(element, "its output collection stays unset; name each instance's result")
    return (into, variable(item)) if into and item else ("", "")
