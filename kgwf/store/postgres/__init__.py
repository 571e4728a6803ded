"""Keeps a store's journal in PostgreSQL, so that several processes can each have a copy of it.

Start with `shared`, the `Store` that commits there. It builds on `copy`, the local folder that
follows the journal. `keeper` takes and renews the lease, and `tables` has all of the SQL.
Importing this package needs psycopg and zstandard.
"""

from importlib.util import find_spec

from kgwf.errors import KgwfError, missing_extra

if not (find_spec("psycopg") and find_spec("zstandard")):
    raise KgwfError(missing_extra("A journal in PostgreSQL", "postgres"))
