"""Words the advice for a call whose outcome is unknown, so that its caller can follow it."""

from typing import TypeVar

from kgwf.errors import KgwfError

E = TypeVar("E", bound=KgwfError)

ADVICE = "look, or send it again with the same idempotency key."
IN_DOUBT = f"The command may have been committed: {ADVICE}"
UNCHANGED = "Nothing was changed; try again."
_KEYLESS = "look before you send it again, since it takes no idempotency key."
_KEY_IS = "Its key is"


def is_in_doubt(error: KgwfError) -> bool:
    return ADVICE in str(error) or _KEYLESS in str(error)


def without_key(error: E) -> E:
    """Give the error for a call that ignores keys, and so would take effect a second time."""
    return type(error)(str(error).replace(ADVICE, _KEYLESS)) if is_in_doubt(error) else error


def interrupted(error: E) -> E:
    """Give the error for a job that had begun, and so may have made some of its commits."""
    cause = str(error)
    for ending in (IN_DOUBT, UNCHANGED, "Try again."):
        cause = cause.removesuffix(ending).rstrip()
    return type(error)(f"{cause} Some or all of the work may have been done: {_KEYLESS}")


def after_attempt(error: KgwfError, key: str | None) -> str:
    """Word the last failure of a call that was repeated, when an attempt may have taken effect."""
    cause = str(error).removesuffix(UNCHANGED).rstrip()
    if not is_in_doubt(error):
        cause += f" An earlier attempt may have been committed: {ADVICE if key else _KEYLESS}"
    return f"{cause} {_KEY_IS} {key!r:.200}." if key and _KEY_IS not in cause else cause
