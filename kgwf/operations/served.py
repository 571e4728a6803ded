"""Which operations a server may offer. Routes, OpenAPI and the client all derive from this."""

from kgwf.operations import uploads
from kgwf.operations.methods import OPERATIONS, Operation

UPLOADS = {
    "load": Operation("job", uploads.load),
    "load_data": Operation("job", uploads.load_data),
}
_PLACES = {"path", "paths", "file", "files", "folder", "directory", "into"}


def is_local(operation: Operation) -> bool:
    """It takes a path or a function, which no client may give to a server."""
    return any(
        name in _PLACES or any(word in str(parameter.annotation) for word in ("Path", "Callable"))
        for name, parameter in operation.signature.parameters.items()
    )


def served() -> dict[str, Operation]:
    offered = OPERATIONS | UPLOADS
    return {name: operation for name, operation in offered.items() if not is_local(operation)}
