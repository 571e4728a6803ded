"""Checks values on their way into variables, and computes those that expressions give."""

from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from typing import Any

from kgwf import limits
from kgwf.case import scopes
from kgwf.case.events import Writes
from kgwf.case.parts import Activity
from kgwf.case.state import Case
from kgwf.errors import DataError, ExpressionError
from kgwf.expressions.base import Expression
from kgwf.expressions.budget import OverrunError
from kgwf.model import Net, Task, Variable
from kgwf.runtime import change_sets
from kgwf.runtime.step import PostponedError, Step
from kgwf.text import suggest
from kgwf.values import NULL, Duration, File, Hours, Iri, Json, LangString, TaggedString, Value
from kgwf.values.datatypes import CHANGE_SET, coerce
from kgwf.vocab import RDF, WF, XSD

JSON = RDF + "JSON"
_MISTAKES = 100  # the most that one error lists
_SCALARS: dict[type, str] = {
    bool: XSD + "boolean",
    int: XSD + "integer",
    Decimal: XSD + "decimal",
    float: XSD + "double",
    str: XSD + "string",
    TaggedString: XSD + "string",
    File: WF + "File",
    LangString: RDF + "langString",
    date: XSD + "date",
    datetime: XSD + "dateTime",
    time: XSD + "time",
    timedelta: XSD + "duration",
    Hours: XSD + "duration",
    Duration: XSD + "duration",
}


def fit(given: Any, variable: Variable | None) -> Value | None:
    """Convert a value to the variable's type, or raise ValueError.

    Without a declaration, the value stays a plain scalar or else becomes JSON.
    """
    if variable and variable.options and given is not None:
        return _option(given, variable)
    if variable:
        value = coerce(given, variable.type, xml_text=variable.xml_text)
        if variable.type == CHANGE_SET and value is not None:
            change_sets.read(value)  # so that its mistakes are refused where it comes in
        return value
    return coerce(given, _SCALARS.get(type(given), JSON))


def _option(given: Any, variable: Variable) -> str:
    """Return the option that was named, by its value or else by a label that no other has."""
    found = [value for value, _ in variable.options if value == given]
    found = found or [value for value, label in variable.options if label == given]
    if len(found) != 1:
        raise ValueError(f"{given!r:.60} is not {variable.label}")
    return found[0]


def with_undeclared(
    declared: Mapping[str, Variable | None], given: object
) -> dict[str, Variable | None]:
    """Allow each of the given names that a variable could have, as wf:undeclared does."""
    names = (name for name in (given if isinstance(given, Mapping) else ()) if type(name) is str)
    fitting = (n for n in names if 0 < len(n) <= limits.NAME_CHARACTERS and n.isprintable())
    return {**dict.fromkeys(fitting), **declared}


def checked(
    given: Mapping[str, Any] | None,
    allowed: Mapping[str, Variable | None],
    owner: str,
    noun: str,
    required: Collection[str] = (),
    prefixes: Mapping[str, str] | None = None,
) -> dict[str, Value | None]:
    """Convert a caller's values to their variables' types, or raise a DataError."""
    if given is not None and not isinstance(given, Mapping):
        raise DataError(f"{owner} takes a mapping of names to values, not {given!r:.60}")
    values: dict[str, Value | None] = {}
    mistakes: dict[str, str] = {}
    for name, value in (given or {}).items():
        if len(mistakes) == _MISTAKES:
            required = ()  # the rest was not looked at
            break
        if name not in allowed:
            name = name[: limits.NAME_CHARACTERS] if isinstance(name, str) else name
            others = f"Its {noun}s: {', '.join(allowed)}." if allowed else f"It has no {noun}s."
            mistakes[name] = f"no such {noun}.{suggest(str(name), allowed) or ' ' + others}"
            continue
        try:
            values[name] = fitted = fit(value, allowed[name])
            if prefixes and isinstance(fitted, Iri):
                _check_written_out(fitted, prefixes)
        except ValueError as error:
            mistakes[name] = str(error)
    for name in required:
        if values.get(name) is None:
            variable = allowed.get(name)
            options = f" Give {variable.label}." if variable and variable.options else ""
            mistakes.setdefault(name, f"a value is required.{options}")
    if mistakes:
        listed = "\n".join(f"{owner}: {name}: {why}" for name, why in mistakes.items())
        raise DataError(listed, mistakes)
    return values


def with_nulls(values: Writes, net: Net) -> dict[str, Value | None]:
    """Return given values as a net holds them. Under wf:nullable, None is null, and not unset."""
    return {n: NULL if v is None and net.nullable else v for n, v in values.items()}


def _check_written_out(iri: Iri, prefixes: Mapping[str, str]) -> None:
    """Refuse a prefixed name such as ex:acme where a full IRI is needed.

    It is a valid IRI, but not the one that the workflow's expressions mean by it.
    """
    prefix, _, local = iri.partition(":")
    namespace = prefixes.get(prefix)
    if namespace and not namespace.startswith(prefix + ":") and not local.startswith("//"):
        raise ValueError(f"'{prefix}:' is a prefix; write the IRI out, as {namespace}{local:.200}")


def checked_outputs(
    step: Step, activity: Activity, given: Mapping[str, Any] | None, *, forced: bool = False
) -> dict[str, Value | None]:
    return outputs_of(step.case, activity.task, given, forced=forced)


def outputs_of(
    case: Case, task: Task, given: Mapping[str, Any] | None, *, forced: bool = False
) -> dict[str, Value | None]:
    if not given and not task.outputs:
        return {}
    allowed = {name: scopes.declaration(case, task, name) for name in task.outputs}
    if task.undeclared:
        allowed |= with_undeclared(case.layout.net_of[task].variables | task.variables, given)
    required = [] if forced else [n for n, v in task.variables.items() if v.required]
    required = [name for name in required if name in allowed]
    if isinstance(given, Mapping):  # a net's variable may be left out, but not unset
        required += [name for name, v in allowed.items() if v and v.required and name in given]
    values = checked(given, allowed, f"task '{task.name}'", "output", required, case.spec.prefixes)
    return with_nulls(values, case.layout.net_of[task])


@contextmanager
def explained(what: str, expression: Expression | None = None) -> Iterator[None]:
    """Add to an error which of the task's expressions it came from."""
    try:
        yield
    except PostponedError as postponed:
        postponed.step.postponed = True
        raise ExpressionError(f"{what} must wait for a change of the knowledge graph") from None
    except (ExpressionError, ValueError, OverflowError) as error:
        text = f" ({expression.text:.200})" if expression else ""
        kind = OverrunError if isinstance(error, OverrunError) else ExpressionError
        raise kind(f"{what}{text} has no value: {error}") from None


def evaluate(
    step: Step, activity: Activity, expression: Expression, earlier: Writes | None = None
) -> Value | None:
    """Evaluate an expression that is read before the work, such as an input or a deadline."""
    values = scopes.surroundings(step.case, activity)
    if activity.task.variables or activity.data:
        values = scopes.defaults(activity.task.variables) | dict(values) | activity.data
    if earlier:
        values = overlaid(values, earlier)
    return expression.evaluate(values, step.world(activity.scope))


def name_of(step: Step, activity: Activity, given: str | Expression, what: str, own: Writes) -> str:
    """Return a name or a code that may be computed, with the activity's `own` values in view."""
    if isinstance(given, str):
        return given
    with explained(what, given):
        name = evaluate(step, activity, given, own)
        name = str(name) if type(name) is int else name
        if not (isinstance(name, str) and 0 < len(name) <= limits.NAME_CHARACTERS):
            raise ValueError(f"it must be a text of 1 to {limits.NAME_CHARACTERS:,} characters")
        return str(name)


def computed_inputs(step: Step, activity: Activity) -> dict[str, Value | None]:
    task = activity.task
    inputs: dict[str, Value | None] = {}
    earlier: Writes = {}
    for name, expression in task.computed_inputs.items():
        if name in task.input_turns:
            earlier = dict(inputs)
        with explained(f"the input '{name}'", expression):
            value = evaluate(step, activity, expression, earlier)
            variable = task.variables.get(name)
            inputs[name] = fit(value, variable) if variable else value
    return inputs


def subnet_data(step: Step, activity: Activity) -> dict[str, Value]:
    """Return the variables that a sub-net starts with."""
    net = scopes.net_to_run(step.case, activity)
    passed = scopes.copied_inputs(step.case, activity) | computed_inputs(step, activity)
    data = {}
    if net.undeclared:  # a sub-net sees its caller's variables, and a called workflow gets copies
        task, copies = activity.task, "runs" in activity.facts
        own = {n: v for n, v in passed.items() if copies or scopes.is_passed(task, n)}
        data = {n: v for n, v in own.items() if v is not None and n not in net.variables}
        passed = own
    for name, variable in net.variables.items():
        if variable.shared and "runs" not in activity.facts:
            continue
        with explained(f"the variable '{name}' of '{net.name}'"):
            value = fit(passed.get(name), variable)
            if value is None and variable.required and variable.default is None:
                raise ValueError("it is required, and nothing was passed for it")
        if (value := variable.default if value is None else value) is not None:
            data[name] = value
    return data


def overlaid(values: Mapping[str, Value], writes: Writes) -> Mapping[str, Value]:
    if not writes:
        return values
    return {name: value for name, value in {**values, **writes}.items() if value is not None}


def as_json(value: Value | None) -> Json:
    return value if isinstance(value, Json) else Json.of(value)


def own_values(activity: Activity, outputs: Writes) -> Mapping[str, Value]:
    """Return the activity's local values.

    Copies of net variables are left out, since a parallel task may have written newer values.
    """
    task, net = activity.task, activity.scope.net  # a case that is being compensated runs no net
    declared = net.variables if net else {}
    own = {n: v for n, v in activity.data.items() if n in task.variables or n not in declared}
    if task.undeclared and activity.kind == "item":
        own = {n: v for n, v in own.items() if n in task.variables or scopes.is_passed(task, n)}
        own = {n: v for n, v in own.items() if n not in outputs}
    local = {name: value for name, value in outputs.items() if scopes.stays_local(activity, name)}
    return overlaid(scopes.defaults(task.variables) | own, local)


def as_completed(step: Step, activity: Activity, outputs: Writes) -> Mapping[str, Value]:
    """Return all the values that the task's expressions can name, once it has these outputs."""
    around = scopes.surroundings(step.case, activity)
    values = {name: value for name, value in around.items() if name not in activity.task.variables}
    return overlaid(values | dict(own_values(activity, outputs)), outputs)
