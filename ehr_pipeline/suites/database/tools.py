"""The tools on a user's database. A query's result has a name, by which a contestant can give it as its answer."""

from collections.abc import Sequence

from ehr_pipeline.suites.database.store import graph_layout, schema_text
from ehr_pipeline.suites.database.store.access import Database
from ehr_pipeline.suites.database.store.address import ENGINES
from ehr_pipeline.suites.database.store.catalog import Table
from ehr_pipeline.suites.database.store.graph_layout import Layout
from ehr_pipeline.tools import replies
from ehr_pipeline.tools.toolbox import Toolbox, ToolResult
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import RefusalError, suggestion
from ehr_pipeline.workspace.quoting import sql_name, sql_string

RESULT_NAME = r"result_[0-9a-f]{6}"
_EXAMPLE_ROWS = 3
_EXAMPLE_CHARACTERS = 200
_MOST_WORDS = 10


def run_sql(database: Database, query: str) -> ToolResult:
    """Run one read-only SELECT on the database. The reply names its result, and says if its rows were cut."""
    return {"result": _result_name(query)} | database.sql(query)


def run_cypher(database: Database, query: str) -> ToolResult:
    """Run one read-only Cypher statement on the Kuzu graph. The reply names its result, and says if it was cut."""
    return {"result": _result_name(query)} | database.cypher(query)


def list_tables(database: Database, containing: str = "", skip: int = 0) -> ToolResult:
    """List the tables. With `containing`, only those that have this text in their name, a column's name or a note.

    If the list is cut, `skip` passes over those that you have seen.
    """
    wanted = containing.casefold()
    listed = []
    for table in database.catalog.tables:
        columns = [each.name for each in table.columns if wanted in f"{each.name} {each.note}".casefold()]
        if columns or wanted in f"{table.full_name} {table.note}".casefold():
            entry: replies.Row = {"table": table.full_name}
            if table.rows is not None:
                entry["rows"] = table.rows
            if table.note:
                entry["note"] = table.note
            if wanted and columns:
                entry["matching_columns"] = columns
            listed.append(entry)
    return replies.reply({}, {"tables": listed[max(0, skip) :]}, database.limits.rows)


def describe_table(database: Database, table: str) -> ToolResult:
    """A table's columns, keys and notes, the tables that refer to it, and a few of its rows."""
    found, catalog = _table(database, table), database.catalog
    children = [each for each in catalog.tables if any(key.parent == found.full_name for key in each.foreign_keys)]
    columns = ", ".join(sql_name(column.name) for column in found.columns)
    rows = database.sql_as_written(f"SELECT {columns} FROM {found.in_sql} LIMIT {_EXAMPLE_ROWS}")["rows"]
    lists: dict[str, Sequence[object]] = {
        "referred_to_by": [each.full_name for each in children],
        "example_rows": [_shortened(row) for row in rows],
    }
    return replies.reply({"definition": schema_text.of_table(found, catalog)}, lists, database.limits.rows)


def search_values(database: Database, table: str, column: str, text: str = "") -> ToolResult:
    """The values of a column that hold every word of `text`, in any letter case, with the commonest first."""
    found = _table(database, table)
    if not (searched := found.column(column)):
        known = [each.name for each in found.columns]
        raise RefusalError(f"{found.full_name} has no column {column[:80]!r}. {suggestion(column, known)}")
    value = f"CAST({sql_name(searched.name)} AS TEXT)"
    position = "instr" if database.catalog.engine == "sqlite" else "strpos"
    tests = [f"{position}(lower({value}), lower({sql_string(word)})) > 0" for word in text.split()[:_MOST_WORDS]]
    where = " AND ".join([f"{value} IS NOT NULL", *tests])
    return database.sql_as_written(
        f'SELECT {value} AS "value", count(*) AS "rows" FROM {found.in_sql} WHERE {where} GROUP BY 1 ORDER BY 2 DESC, 1'
    )


def _result_name(query: str) -> str:
    return f"result_{digest(query)[:6]}"


def _table(database: Database, name: str) -> Table:
    if table := database.catalog.table(name):
        return table
    raise RefusalError(f"There is no table {name[:80]!r}. list_tables finds the tables by a part of their name.")


def _shortened(row: list[object]) -> list[object]:
    return [f"{str(each)[:_EXAMPLE_CHARACTERS]}…" if len(str(each)) > _EXAMPLE_CHARACTERS else each for each in row]


def _sql_preface(database: Database) -> str:
    return f"A read-only {ENGINES[database.catalog.engine]} database. {database.about}".strip()


def _with_schema(database: Database) -> str:
    return f"{_sql_preface(database)}\n\n{schema_text.of_catalog(database.catalog)}"


def _without_schema(database: Database) -> str:
    return (
        f"{_sql_preface(database)}\n\nIt has {len(database.catalog.tables):,} tables. Find those that you need first."
    )


def _with_graph_schema(database: Database) -> str:
    if not database.graph_folder:  # the settings ask for it, and the next run builds it before any cell
        return ""
    schema = graph_layout.in_words(Layout.read(database.graph_folder), database.catalog)
    preface = f"A read-only graph of a database. {database.about}".strip()
    return f"{preface}\n\n{schema}"


SQL = Toolbox("database-sql", (run_sql,), _with_schema)
EXPLORE = Toolbox("database-explore", (list_tables, describe_table, search_values, run_sql), _without_schema)
CYPHER = Toolbox("database-cypher", (run_cypher,), _with_graph_schema)
