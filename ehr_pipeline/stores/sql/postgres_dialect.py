"""What the SQL guard must know of PostgreSQL: how it reads a query, and which of its names are closed to a model."""

import re
from collections.abc import Callable

from ehr_pipeline.stores.replies import Row
from ehr_pipeline.stores.sql.guard import Dialect
from ehr_pipeline.stores.tokens import names

_LETTER = r"A-Za-z_\x80-\U0010ffff"
_COMMENT_TEXT = r"[^*/]|\*(?!/)|/(?!\*)"
_INNER_COMMENT = rf"/\*(?:{_COMMENT_TEXT})*+\*/"

# U&"…" is left out, since it spells a name in a way that the guard would not recognise.
TOKENS = re.compile(
    rf"""
      (?P<space>[ \t\r\n\f]+)
    | (?P<comment>--[^\r\n]*|/\*(?:{_COMMENT_TEXT}|{_INNER_COMMENT})*+\*/)
    | (?P<escaped>[eE]'(?:[^'\\]|\\.|'')*+')
    | (?P<string>(?:'[^']*')++|(?P<tag>\$(?:[{_LETTER}][{_LETTER}0-9]*)?\$).*?(?P=tag))
    | (?P<quoted>(?:"[^"]*")++)
    | (?P<number>(?>0[xX][0-9a-fA-F_]+|0[oObB][0-7_]+|[0-9][0-9_]*(?:\.[0-9_]*)?(?:[eE][-+]?[0-9]+)?)(?![{_LETTER}$]))
    | (?P<word>(?![eE]'|[uU]&")[{_LETTER}][{_LETTER}0-9$]*)
    | (?P<sign>[-+*%^=<>!~|&@\#?.,:;()\[\]]|/(?!\*))
    """,
    re.VERBOSE | re.DOTALL,
)

_SERVER_TABLES = "SELECT lower(relname) AS name FROM pg_class WHERE starts_with(relname, 'pg_')"

# SQL cannot call a function that takes an argument of the type `internal`. A function of a user's own database can
# change something, or reach another server, only if it is volatile.
_IMPURE_FUNCTIONS = """
    SELECT lower(proname) AS name, bool_or(pronargs > 0 AND pronargs - pronargdefaults <= 1) AS takes_one
    FROM pg_proc
    WHERE (provolatile = 'v' OR provolatile = 's' AND pronamespace = 'pg_catalog'::regnamespace)
      AND 'internal'::regtype <> ALL (proargtypes)
    GROUP BY 1"""

_HARMLESS = names("""
    age clock_timestamp date date_add date_bin date_part date_subtract date_trunc extract generate_series
    make_timestamptz now overlaps statement_timestamp time timeofday timestamp timestamptz timetz timezone to_char
    to_date to_number to_timestamp transaction_timestamp
    array_sample array_shuffle gen_random_uuid random random_normal
    array_to_string concat concat_ws convert convert_from convert_to enum_first enum_last enum_range format length money
    numeric quote_literal quote_nullable xml xml_is_well_formed
    array_to_json row_to_json to_json json_agg json_agg_strict json_build_array json_build_object json_object_agg
    json_object_agg_strict json_object_agg_unique json_object_agg_unique_strict json_populate_record
    json_populate_recordset json_to_record json_to_recordset json_to_tsvector
    to_jsonb jsonb_agg jsonb_agg_strict jsonb_build_array jsonb_build_object jsonb_object_agg jsonb_populate_record
    jsonb_populate_recordset jsonb_to_record jsonb_to_recordset jsonb_to_tsvector jsonb_path_exists_tz
    jsonb_path_match_tz jsonb_path_query_array_tz jsonb_path_query_first_tz jsonb_path_query_tz
    phraseto_tsquery plainto_tsquery to_tsquery to_tsvector ts_debug ts_headline ts_parse ts_token_type
    websearch_to_tsquery
    current_database current_schema current_schemas current_user session_user version
    col_description format_type obj_description pg_collation_for pg_column_size pg_input_is_valid pg_typeof to_regclass
""")
"""Functions that a model may call although they are not immutable. They only read the clock, the locale, a random
number, or the name of a type or a schema."""


def read(query: Callable[[str], list[Row]]) -> Dialect:
    """The dialect of one server. Any function is open that the server itself knows to be immutable."""
    closed = [function for function in query(_IMPURE_FUNCTIONS) if function["name"] not in _HARMLESS]
    return Dialect(
        name="postgres",
        tokens=TOKENS,
        closed_tables=frozenset(table["name"] for table in query(_SERVER_TABLES)),
        closed_functions=frozenset(function["name"] for function in closed),
        closed_attributes=frozenset(function["name"] for function in closed if function["takes_one"]),
        function_schema="pg_catalog",
    )
