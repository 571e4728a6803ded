"""Errors as the problem documents of RFC 9457, and back again."""

import json
from dataclasses import asdict
from typing import Any

from kgwf import errors
from kgwf.core import codec
from kgwf.errors import DataError, KgwfError, Problem, SpecError, Violation, ViolationError
from kgwf.formats.result_json import result_json

MEDIA_TYPE = "application/problem+json"
# JSON in which each value names its Python type; see `kgwf.core.codec`.
TYPED = "application/vnd.kgwf.typed+json"
ACT_AS = "Kgwf-Act-As"  # the header that names whom a program acts for, percent-encoded
_TYPE = "https://w3id.org/kgwf/errors#"


class SignInError(errors.ForbiddenError):
    """There is no credential, or none that holds."""


class RequestError(KgwfError):
    """A request that HTTP has a status of its own for."""

    def __init__(
        self, message: str, status: int = 400, headers: dict[str, str] | None = None
    ) -> None:
        super().__init__(message)
        self.headers = headers or {}
        self.status = status


class ServerError(KgwfError):
    """The server cannot be reached, or has failed. Unlike a refusal, a command may have run."""

    is_fault = False  # it has answered with a failure, which another try would meet again


class UnreachableError(ServerError):
    """No connection could be made, so nothing was sent."""


class UnavailableError(errors.UnavailableError, ServerError):
    """A server's `UnavailableError`, which workers and subscribers outlast like a lost server."""


_STATUSES: dict[type[KgwfError], int] = {
    SignInError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.WaitTimeoutError: 408,
    errors.ConflictError: 409,
    errors.QueryError: 400,
    errors.ExpressionError: 422,
    DataError: 422,
    ViolationError: 422,
    SpecError: 422,
    errors.UnavailableError: 503,
    errors.StoreError: 503,
    ServerError: 500,
    KgwfError: 400,
}
_CLASSES = {kind.__name__: kind for kind in _STATUSES} | {"UnavailableError": UnavailableError}


def _public(error: KgwfError) -> type[KgwfError]:
    return next(kind for kind in type(error).__mro__ if kind in _STATUSES)


def status_of(error: KgwfError) -> int:
    return error.status if isinstance(error, RequestError) else _STATUSES[_public(error)]


def document(error: KgwfError) -> dict[str, Any]:
    from http import HTTPStatus  # late, as importing kgwf imports this

    status = status_of(error)
    problem: dict[str, Any] = {
        "type": _TYPE + _public(error).__name__,
        "title": HTTPStatus(status).phrase,
        "status": status,
        "detail": str(error),
    }
    if error.private:
        problem["private"] = error.private
    if isinstance(error, DataError):
        problem["fields"] = error.fields
    if isinstance(error, ViolationError):
        problem["violations"] = json.loads(result_json(error.violations))
        problem["typedViolations"] = codec.freeze([vars(each) for each in error.violations])
    if isinstance(error, SpecError):
        problem |= {"source": error.source, "problems": [asdict(each) for each in error.problems]}
    return problem


def error_of(problem: dict[str, Any]) -> KgwfError:
    kind = _CLASSES.get(problem["type"].removeprefix(_TYPE), KgwfError)
    if kind is DataError:
        return DataError(problem["detail"], problem["fields"])
    if kind is ViolationError:
        violations = [Violation(**each) for each in codec.thaw(problem["typedViolations"])]
        return ViolationError(problem["detail"], violations)
    if kind is SpecError:
        return SpecError(problem["source"], [Problem(**each) for each in problem["problems"]])
    private = problem.get("private", "")
    return kind(problem["detail"].removesuffix(private), private=private)
