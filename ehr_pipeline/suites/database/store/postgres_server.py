"""A user's PostgreSQL database: read-only connections to it, the check of their role, and reading it for a build."""

from collections.abc import Iterator, Sequence
from typing import Any

from ehr_pipeline.stores.limits import QueryLimits, StoreDownError
from ehr_pipeline.stores.sql import postgres_values
from ehr_pipeline.stores.sql.postgres import Connection, Error, Server, one_line
from ehr_pipeline.stores.sql.store import reader_settings
from ehr_pipeline.suites.database.store.address import Address
from ehr_pipeline.suites.database.store.catalog import Table
from ehr_pipeline.suites.database.store.source import UnreadableError, assembled, by_declared_type
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace

_OF_THE_USER = "n.nspname <> 'information_schema' AND NOT starts_with(n.nspname, 'pg_')"
_FAULTS_OF_A_TABLE = ("0A", "22", "42", "55000")
"""The states of errors that come from what a table or a view is, and not from how the server is doing."""

# One way in which the user could write, as themselves or as any role that they can become.
_POWERS = f"""
    WITH mine AS (SELECT * FROM pg_roles WHERE pg_has_role(session_user, oid, 'MEMBER'))
    SELECT 'is a superuser' FROM mine WHERE rolsuper
    UNION ALL SELECT 'can create roles' FROM mine WHERE rolcreaterole
    UNION ALL SELECT 'is a member of ' || rolname FROM mine
              WHERE rolname IN ('pg_write_all_data', 'pg_write_server_files', 'pg_execute_server_program')
    UNION ALL SELECT 'can write to ' || c.oid::regclass
              FROM mine, pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
              WHERE c.relkind IN ('r', 'p', 'v', 'f') AND {_OF_THE_USER}
                AND (c.relowner = mine.oid OR has_table_privilege(mine.oid, c.oid, 'DELETE, TRUNCATE')
                     OR has_any_column_privilege(mine.oid, c.oid, 'INSERT, UPDATE'))
    LIMIT 1"""
_SET = "SELECT set_config(name, %s, false) FROM pg_settings WHERE lower(name) = %s"
"""A query that changes a setting, and does nothing on an older server that lacks it."""

_COLUMNS = f"""
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname::text END, c.relname::text,
           obj_description(c.oid, 'pg_class'),
           a.attname::text, format_type(a.atttypid, a.atttypmod), col_description(c.oid, a.attnum)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition AND {_OF_THE_USER}
      AND a.attnum > 0 AND NOT a.attisdropped
      AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
    ORDER BY a.attnum"""
_KEYS = """
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname::text END, c.relname::text,
           ARRAY(SELECT attname::text FROM unnest(k.conkey) WITH ORDINALITY u(number, place)
                 JOIN pg_attribute ON attrelid = k.conrelid AND attnum = number ORDER BY place),
           CASE WHEN pg_table_is_visible(p.oid) THEN '' ELSE pn.nspname || '.' END || p.relname,
           ARRAY(SELECT attname::text FROM unnest(k.confkey) WITH ORDINALITY u(number, place)
                 JOIN pg_attribute ON attrelid = k.confrelid AND attnum = number ORDER BY place)
    FROM pg_constraint k JOIN pg_class c ON c.oid = k.conrelid JOIN pg_namespace n ON n.oid = c.relnamespace
    LEFT JOIN pg_class p ON p.oid = k.confrelid LEFT JOIN pg_namespace pn ON pn.oid = p.relnamespace
    WHERE k.contype IN ('p', 'f')"""


def connect(workspace: Workspace, address: Address, accepts_writer: bool, limits: QueryLimits) -> Connection:
    """A connection whose transactions are read-only. A role that could write is refused, unless it is accepted."""
    login = {"password": address.password} if address.password else {}
    connection = Server(workspace, address.url, address.setting).connect(**login)
    try:
        connection.read_only = True
        for name, value in reader_settings(limits).items():
            connection.execute(_SET, (value, name))
        power = None if accepts_writer else connection.execute(_POWERS).fetchone()
        connection.commit()
        if power:
            raise EhrError(
                f"The role in {address.setting} {power[0]}, and a model's queries would run as that role. Name one "
                "that may only SELECT. To rely on read-only transactions alone, set accept_write_role = true."
            )
    except BaseException:
        connection.close()
        raise
    postgres_values.keep_exact(connection)
    return connection


class Reader:
    """The `Source` for a PostgreSQL server."""

    def __init__(self, connection: Connection) -> None:
        self._connection = connection

    def close(self) -> None:
        self._connection.close()

    def rows(self, query: str) -> Iterator[Sequence[Any]]:
        try:
            with self._connection.transaction(), self._connection.cursor("rows") as cursor:
                cursor.itersize = 10_000
                yield from cursor.execute(query)
        except Error as error:
            if (error.sqlstate or "").startswith(_FAULTS_OF_A_TABLE):
                raise UnreadableError(error.diag.message_primary) from None
            raise StoreDownError(f"PostgreSQL failed ({one_line(error)}). Mend that and try again.") from None

    def tables(self) -> list[Table]:
        return assembled(list(self.rows(_COLUMNS)), list(self.rows(_KEYS)))

    def fingerprint(self, table: Table) -> tuple[int, str]:
        values = ", ".join(expression for expression, _ in by_declared_type(table))
        hashed = f"('x' || left(md5(ROW({values})::text), 15))::bit(60)::bigint"
        [(count, total)] = self.rows(f"SELECT count(*), sum({hashed}) FROM {table.in_sql}")
        return count, str(total)

    def for_graph(self, table: Table) -> list[tuple[str, str]]:
        return by_declared_type(table)
