"""Converts pydantic models to the plain data of their JSON form."""

import json
import math
from datetime import timedelta
from decimal import Decimal
from typing import Any

from kgwf.errors import DataError
from kgwf.values.files import File
from kgwf.values.languages import LangString


def is_model(given: object) -> bool:
    """Tell whether a value is a pydantic model.

    It looks at the methods, which spares importing pydantic.
    """
    return hasattr(type(given), "model_dump")


def json_form(model: Any, **options: bool) -> Any:
    """Return what `model_dump_json` writes, parsed. A ValueError says why it writes nothing."""
    if not hasattr(model, "model_dump_json"):
        return model.model_dump()
    try:
        form = json.loads(model.model_dump_json(**options), parse_float=Decimal)
    except (ValueError, TypeError, RuntimeError) as error:
        raise ValueError(f"the {type(model).__name__} has no JSON form: {error!s:.200}") from None
    try:
        return _exact(form, model.model_dump(warnings=False, **options))
    except TypeError:  # a set of models has no Python form, as a set cannot hold dicts
        return form


def plain(given: Any) -> Any:
    """Return the JSON form of a model that a caller hands over, and anything else as it is."""
    try:
        return json_form(given) if is_model(given) else given
    except ValueError as error:
        raise DataError(str(error)) from None


def _exact(form: Any, held: Any) -> Any:
    """Put back the values that would mean something else as pydantic writes them.

    It writes a Decimal as a string, which no guard could compare, 365 days as a year, and an
    infinite float as null. A file would lose its content.
    """
    if isinstance(form, dict) and isinstance(held, File | LangString):
        return held
    if form is None and isinstance(held, float) and math.isinf(held):
        return held
    if isinstance(form, str):
        if isinstance(held, Decimal) and held.is_finite() and form == str(held):
            return held
        if isinstance(held, timedelta) and form.lstrip("-").startswith("P") and "Y" in form:
            return held
    elif isinstance(form, dict) and isinstance(held, dict):
        by_text = {str(key): each for key, each in held.items()}
        return {key: _exact(each, by_text.get(key)) for key, each in form.items()}
    elif isinstance(form, list) and isinstance(held, set | frozenset):
        by_text = {str(each): each for each in held}
        return [_exact(each, by_text.get(str(each))) for each in form]
    elif isinstance(form, list) and isinstance(held, list | tuple) and len(form) == len(held):
        return list(map(_exact, form, held))
    return form
