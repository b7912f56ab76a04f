"""A user's PostgreSQL database: read-only connections to it, the check of their role, and reading it for a build."""

from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from typing import Any, Self

from ehr_pipeline.stores.limits import QueryLimits, StoreDownError
from ehr_pipeline.stores.sql import postgres, postgres_values
from ehr_pipeline.stores.sql.postgres import Connection, Error, one_line
from ehr_pipeline.stores.sql.store import reader_settings
from ehr_pipeline.suites.database.store.address import UserServer
from ehr_pipeline.suites.database.store.catalog import Table
from ehr_pipeline.suites.database.store.references import Definition
from ehr_pipeline.suites.database.store.source import UnreadableError, assembled, by_declared_type
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError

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

# A child with no column of its own is a partition, whether it is declared as one or by INHERITS.
_COLUMNS = f"""
    SELECT CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname::text END, c.relname::text,
           obj_description(c.oid, 'pg_class'),
           (SELECT min(CASE WHEN pg_table_is_visible(p.oid) THEN '' ELSE pn.nspname || '.' END || p.relname)
            FROM pg_inherits i JOIN pg_class p ON p.oid = i.inhparent JOIN pg_namespace pn ON pn.oid = p.relnamespace
            WHERE i.inhrelid = c.oid AND NOT EXISTS (SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0
                                                     AND NOT attisdropped AND attinhcount = 0)),
           a.attname::text,
           coalesce((SELECT 'ENUM(' || string_agg(quote_literal(enumlabel), ', ' ORDER BY enumsortorder) || ')'
                            || CASE WHEN t.typelem <> 0 THEN '[]' ELSE '' END
                     FROM pg_enum WHERE enumtypid IN (t.oid, t.typelem, t.typbasetype)),
                    format_type(a.atttypid, a.atttypmod)),
           col_description(c.oid, a.attnum)
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace JOIN pg_attribute a ON a.attrelid = c.oid
    JOIN pg_type t ON t.oid = a.atttypid
    WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND {_OF_THE_USER} AND a.attnum > 0 AND NOT a.attisdropped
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

# A materialized view, a default and a generated column are stored, so only these are worked out when they are read.
# An extension's functions count as built in.
_DEFINITIONS = f"""
    SELECT lower(CASE WHEN pg_table_is_visible(c.oid) THEN '' ELSE n.nspname || '.' END || c.relname),
           pg_get_viewdef(c.oid), ''
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace WHERE c.relkind = 'v' AND {_OF_THE_USER}
    UNION ALL
    SELECT lower(CASE WHEN pg_function_is_visible(p.oid) THEN '' ELSE n.nspname || '.' END || p.proname || '()'),
           replace(pg_get_functiondef(p.oid), '$function$', ' '),
           CASE WHEN p.proconfig IS NULL THEN '' ELSE n.nspname END
    FROM pg_proc p JOIN pg_namespace n ON n.oid = p.pronamespace JOIN pg_language l ON l.oid = p.prolang
    WHERE p.prokind = 'f' AND l.lanname IN ('sql', 'plpgsql') AND {_OF_THE_USER}
      AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = p.tableoid AND objid = p.oid AND deptype = 'e')"""

# The same while no transaction commits on the server. It is null where rows can change all the same.
_DATA_VERSION = """
    SELECT CASE WHEN NOT EXISTS (SELECT FROM pg_foreign_data_wrapper) AND NOT EXISTS (SELECT FROM pg_policy)
           THEN concat_ws(' ', pg_postmaster_start_time(), txid_current_snapshot(), current_setting('timezone')) END"""

# A snapshot does not hide TRUNCATE, ALTER, DROP or REVOKE. Each of those writes a new version of one of these rows.
# The user's objects have the numbers from 16384 up.
_SCHEMA_VERSION = """
    WITH lasting AS (SELECT oid, xmin FROM pg_class WHERE oid >= 16384 AND relpersistence <> 't')
    SELECT count(*) || ' ' || sum(xmin::text::bigint) FROM (
        SELECT xmin FROM lasting
        UNION ALL SELECT xmin FROM pg_attribute WHERE attrelid >= 16384 AND attrelid IN (SELECT oid FROM lasting)
        UNION ALL SELECT xmin FROM pg_rewrite WHERE oid >= 16384
        UNION ALL SELECT xmin FROM pg_proc WHERE oid >= 16384
        UNION ALL SELECT xmin FROM pg_enum
        UNION ALL SELECT xmin FROM pg_policy
        UNION ALL SELECT xmin FROM pg_namespace
        UNION ALL SELECT xmin FROM pg_auth_members) versions"""

# An open snapshot keeps the server from vacuuming, so the server is asked to end one that is left open.
_EXPORT_SNAPSHOT = """
    SELECT pg_export_snapshot(), set_config(name, CASE setting WHEN '0' THEN '1h' ELSE setting END, true)
    FROM pg_settings WHERE name = 'idle_in_transaction_session_timeout'"""


def connect(server: UserServer, limits: QueryLimits) -> Connection:
    """A connection whose transactions are read-only. A role that could write is refused, unless it is accepted."""
    address = server.address()
    login = {"password": address.password} if address.password else {}
    connection = postgres.Server(server.workspace, address.url, address.setting).connect(**login)
    settings = reader_settings(limits) | {"default_transaction_isolation": "repeatable read"}
    try:
        with _as_our_errors():
            connection.read_only = True
            for name, value in settings.items():
                connection.execute(_SET, (value, name))
            power = None if server.accepts_writer else connection.execute(_POWERS).fetchone()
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


@contextmanager
def reading(server: UserServer) -> Iterator["ServerSource"]:
    """A reader whose work stands only if its snapshot showed the same tables throughout."""
    with ServerSource(server) as reader:
        yield reader
        if server.check and latest_schema_version(reader.connection) != reader.schema_version:
            raise StoreDownError(f"The tables of {server.address().setting} were altered while being read. Try again.")


def latest_schema_version(connection: Connection) -> str:
    """End the connection's transaction, and return a text that changes with any table, view, function or grant."""
    with _as_our_errors():
        connection.rollback()
    return _value(connection, _SCHEMA_VERSION)


class ServerSource:
    """The `Source` for a PostgreSQL server. It reads one snapshot, which has passed the server's `check`."""

    def __init__(self, server: UserServer) -> None:
        self._server = server
        self._cache = f"digests/{digest(server.address().url)}"

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            self.connection = stack.enter_context(closing(connect(self._server, QueryLimits())))
            self.schema_version = _value(self.connection, _SCHEMA_VERSION)
            self._data_version = _value(self.connection, _DATA_VERSION)
            self._cached = (self._server.workspace.read(self._cache) or {}).get(self._data_version, {})
            self._fingerprints: dict[str, list[Any]] = dict(self._cached)
            if self._server.check:
                self._server.check(self)
            stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self.connection.close()
        if self._data_version and self._fingerprints != self._cached:
            self._server.workspace.write(self._cache, {self._data_version: self._fingerprints})

    def export_snapshot(self) -> str:
        """The name by which other connections can read this snapshot, for as long as the reader is open."""
        return _value(self.connection, _EXPORT_SNAPSHOT)

    def rows(self, query: str) -> Iterator[Sequence[Any]]:
        # Rolling back to a savepoint releases the query's locks, which would hold up the database's owner.
        savepoint = self.connection.transaction(force_rollback=True)
        with _as_our_errors(), savepoint, self.connection.cursor("rows") as cursor:
            cursor.itersize = 10_000
            yield from cursor.execute(query)

    def tables(self) -> list[Table]:
        return assembled(list(self.rows(_COLUMNS)), list(self.rows(_KEYS)))

    def definitions(self) -> list[Definition]:
        return [Definition(name, sql, schema) for name, sql, schema in self.rows(_DEFINITIONS) if sql]

    def fingerprint(self, table: Table) -> tuple[int, str]:
        """A table is read through only if something has been committed on the server since it last was."""
        if table.in_sql not in self._fingerprints:
            values = ", ".join(expression for expression, _ in by_declared_type(table))
            hashed = f"('x' || left(md5(ROW({values})::text), 15))::bit(60)::bigint"
            [(count, total)] = self.rows(f"SELECT count(*), sum({hashed}) FROM {table.in_sql}")
            self._fingerprints[table.in_sql] = [count, str(total)]
        count, total = self._fingerprints[table.in_sql]
        return count, total

    def for_graph(self, table: Table) -> list[tuple[str, str]]:
        return by_declared_type(table)


def _value(connection: Connection, query: str) -> Any:
    with _as_our_errors():
        return connection.execute(query).fetchall()[0][0]


@contextmanager
def _as_our_errors() -> Iterator[None]:
    try:
        yield
    except Error as error:
        if (error.sqlstate or "").startswith(_FAULTS_OF_A_TABLE):
            raise UnreadableError(error.diag.message_primary) from None
        raise StoreDownError(f"PostgreSQL failed ({one_line(error)}). Mend that and try again.") from None
