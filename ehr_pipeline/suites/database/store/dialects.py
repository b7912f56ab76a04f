"""What the SQL guard must know of SQLite and DuckDB, and how each engine's queries are split into tokens."""

import re
from functools import cache

from ehr_pipeline.stores.sql import postgres_dialect
from ehr_pipeline.stores.sql.guard import Dialect
from ehr_pipeline.stores.tokens import names

_LETTER = r"A-Za-z_\x80-\U0010ffff"

TOKENS = {
    "postgresql": postgres_dialect.TOKENS,
    "duckdb": re.compile(postgres_dialect.TOKENS.pattern.replace(r"\[\]]", r"\[\]{}]"), re.VERBOSE | re.DOTALL),
    "sqlite": re.compile(
        rf"""
          (?P<space>[ \t\r\n\f]+)
        | (?P<comment>--[^\n]*|/\*.*?\*/)
        | (?P<string>(?:'[^']*')++)
        | (?P<quoted>(?:"[^"]*")++|(?:`[^`]*`)++|\[[^\]]*\])
        | (?P<number>(?>0[xX][0-9a-fA-F]+|[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)(?![{_LETTER}$]))
        | (?P<word>[{_LETTER}][{_LETTER}0-9$]*)
        | (?P<sign>[-+*%=<>!~|&.,;()]|/(?!\*))
        """,
        re.VERBOSE | re.DOTALL,
    ),
}

_SQLITE = Dialect(
    name="sqlite",
    tokens=TOKENS["sqlite"],
    closed_tables=names("pragma_database_list dbstat sqlite_dbpage sqlite_stmt"),
    closed_functions=names("load_extension readfile writefile edit fsdir zipfile fts3_tokenizer"),
)

_OPEN_TABLE_FUNCTIONS = names("range generate_series unnest repeat repeat_row json_each json_tree histogram")
_CLOSED_SCALARS = names("getenv nextval currval current_setting write_log sleep_ms json_serialize_plan")


@cache
def of_file(engine: str) -> Dialect:
    """The guard's dialect for SQLite or DuckDB.

    DuckDB reads files and changes its state through table functions, so all but a few of those are closed.
    """
    if engine == "sqlite":
        return _SQLITE
    from ehr_pipeline.records.engine import connect

    with connect() as db:
        listed = db.execute("SELECT function_name FROM duckdb_functions() WHERE function_type = 'table'").fetchall()
    closed = {name.lower() for (name,) in listed} - _OPEN_TABLE_FUNCTIONS
    return Dialect(
        name="duckdb",
        tokens=TOKENS["duckdb"],
        closed_tables=names("duckdb_databases duckdb_logs pragma_database_list pg_settings"),
        closed_functions=_CLOSED_SCALARS | closed,
        has_methods=True,
        openings=names("select with values table from pivot unpivot describe summarize ("),
    )
