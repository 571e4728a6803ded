import os

import pytest


@pytest.fixture
def require():
    """`require(found, what)` skips a test whose outside program is missing, but never in CI."""

    def check(found, what):
        if not found:
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")
        return found

    return check
