"""Which operations a server may offer. Routes, OpenAPI and the client all derive from this."""

from kgwf.operations import tokens, uploads
from kgwf.operations.methods import OPERATIONS, Operation

UPLOADS = {
    "load": Operation("job", uploads.load),
    "load_data": Operation("job", uploads.load_data),
}
_TOKENS = {
    "add_token": Operation("job", tokens.add_token),
    "tokens": Operation("view", tokens.tokens),
    "revoke_token": Operation("job", tokens.revoke_token),
}
_PLACES = {"path", "paths", "file", "files", "folder", "directory", "into"}


def is_local(operation: Operation) -> bool:
    """It takes a path or a function, which no client may give to a server."""
    return any(
        name in _PLACES or any(word in str(parameter.annotation) for word in ("Path", "Callable"))
        for name, parameter in operation.signature.parameters.items()
    )


def served() -> dict[str, Operation]:
    offered = OPERATIONS | _TOKENS | UPLOADS
    return {name: operation for name, operation in offered.items() if not is_local(operation)}
