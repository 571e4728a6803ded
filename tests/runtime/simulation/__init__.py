"""The seeded simulation. Start at `driver.py`, and at `subject.py` to add an oracle."""

from pkgutil import iter_modules

import pytest

pytest.register_assert_rewrite(*(f"{__name__}.{each.name}" for each in iter_modules(__path__)))
