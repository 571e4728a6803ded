"""What a client says when it gives up on a call that may have taken effect."""

import socket
import threading

import pytest

from kgwf import ServerError, connect
from kgwf.remote import failover
from kgwf.remote.problems import UnreachableError


@pytest.fixture
def dying(monkeypatch):
    """Give the URL of a server that takes one request, and is gone before it answers."""
    monkeypatch.setattr(failover, "PATIENCE_SECONDS", 0.15)
    listener, requests = socket.create_server(("127.0.0.1", 0)), []

    def take_one():
        with listener.accept()[0] as connection:
            listener.close()
            requests.append(connection.recv(2**16).decode())

    threading.Thread(target=take_one, daemon=True).start()
    return f"http://127.0.0.1:{listener.getsockname()[1]}", requests


def test_the_last_error_tells_of_an_earlier_attempt_and_its_key(dying):
    url, requests = dying
    with connect([url], "token") as client, pytest.raises(ServerError) as caught:
        client.launch("net")
    assert not isinstance(caught.value, UnreachableError)
    text = str(caught.value)
    assert "cannot reach" in text and "An earlier attempt may have been committed" in text
    assert text.rpartition("Its key is ")[2].strip("'.") in requests[0]


@pytest.mark.parametrize("as_given", [str, lambda url: [url]])
def test_no_key_is_advised_for_an_operation_that_ignores_it(dying, as_given):
    with connect(as_given(dying[0]), "token") as client, pytest.raises(ServerError) as caught:
        client.add_token("ann")
    assert str(caught.value).endswith("since it takes no idempotency key.")
    assert "same idempotency key" not in str(caught.value)
