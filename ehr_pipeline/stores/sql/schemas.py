"""A loaded schema as its readers meet it: its login, the lease that keeps it there, and whether it is whole."""

from collections.abc import Sequence

from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.stores.sql import load as sql_load
from ehr_pipeline.stores.sql.postgres import Connection, Error, one_line

_LEASES = 1
"""The first half of the advisory locks that stand for readers. The second is the schema's hash."""

# A table whose file was cut short reads as if it had fewer rows. The load's ANALYZE has counted its pages.
_DAMAGED = """
    SELECT name FROM unnest(%s::text[]) AS name LEFT JOIN pg_class ON oid = to_regclass(name)
    WHERE oid IS NULL OR NOT has_table_privilege(oid, 'SELECT')
       OR pg_relation_size(oid) < relpages * current_setting('block_size')::bigint"""


def reader_login(admin: Connection, schema: str) -> dict[str, str]:
    """How to connect as the role that can read only this schema."""
    if not sql_load.exists(admin, schema):
        raise StoreDownError("The PostgreSQL server does not hold this tier. Run `ehr build`.")
    try:
        [(user, password)] = admin.execute(f"SELECT name, password FROM {schema}.reader")
    except (Error, ValueError):
        raise _damaged("their reader's login is gone") from None
    return {"user": user, "password": password, "dbname": admin.info.dbname}


def lease(connection: Connection, schema: str) -> None:
    """Mark the schema as in use while this connection lasts, since other workspaces may share the server."""
    connection.execute("SELECT pg_advisory_lock_shared(%s, hashtext(%s))", [_LEASES, schema])
    connection.commit()


def claim(admin: Connection, schema: str) -> bool:
    """Keep new readers out until this transaction ends. False if the schema is in use."""
    admin.execute("SET LOCAL lock_timeout = '1s'")  # a reader that has just closed takes a moment to leave
    try:
        with admin.transaction():
            admin.execute("SELECT pg_advisory_xact_lock(%s, hashtext(%s))", [_LEASES, schema])
    except Error as error:
        if error.sqlstate != "55P03":
            raise
        return False
    finally:
        admin.execute("SET LOCAL lock_timeout TO DEFAULT")
    return True


def check_whole(reader: Connection, tables: Sequence[str]) -> None:
    """Raise a StoreDownError if one of these tables is gone, cut short or closed to the reader."""
    try:
        damaged = [name for (name,) in reader.execute(_DAMAGED, [list(tables)])]
    except Error as error:
        if reader.broken:
            raise
        raise _damaged(one_line(error)) from None
    if damaged:
        raise _damaged(f"{damaged[0]} is gone or cut short")


def _damaged(cause: str) -> StoreDownError:
    return StoreDownError(f"This tier's PostgreSQL tables are damaged ({cause}). Run `ehr build --force`.")
