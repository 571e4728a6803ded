"""An engine that another process holds, reached over HTTP with the standard library alone."""

import os
from pathlib import Path
from typing import cast

from kgwf.engine import Engine


def connect(url: str, token: str | None = None, *, workers: int = 4) -> Engine:
    """The Engine's methods, for the store of the server at `url`.

    Without `token` it takes $KGWF_TOKEN; or, if that server holds the default store, its own.
    """
    # Late, so that importing kgwf does not pay for HTTP.
    from kgwf.remote import locating
    from kgwf.remote.engine import RemoteEngine

    store = Path(os.environ.get("KGWF_STORE") or ".kgwf")
    token = token or os.environ.get("KGWF_TOKEN") or locating.token_for(url, store)
    return cast(Engine, RemoteEngine(url, token, workers=workers))
