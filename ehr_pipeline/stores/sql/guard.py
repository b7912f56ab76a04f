"""Which SQL a model may run. Behind this stand a role that can only read one tier, and a read-only transaction."""

import re

from ehr_pipeline.errors import RefusalError
from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.stores.tokens import names, statement, with_neighbours

# E'…', $$…$$ and U&"…" are left out: each is a second way to write what would otherwise be refused.
_LANGUAGE = re.compile(
    r"""
      (?P<space>[ \t\r\n\f]+)
    | (?P<comment>--[^\r\n]*|/\*.*?\*/)
    | (?P<string>(?:'[^']*')++)
    | (?P<quoted>(?:"[^"\\]*")++)
    | (?P<number>(?>[0-9]+(?:\.[0-9]*)?(?:[eE][-+]?[0-9]+)?)(?!\w))
    | (?P<word>(?![eE]'|[uU]&["'])[^\W0-9]\w*)
    | (?P<sign>[-+*%^=<>!~|&@\#?.,:;()\[\]]|/(?!\*))
    """,
    re.VERBOSE | re.DOTALL,
)

_OPENINGS = names("select with values table (")
_WRITES = names("insert update delete merge into")

IMPURE_FUNCTIONS = """
    SELECT DISTINCT lower(proname) FROM pg_proc
    WHERE provolatile <> 'i' OR pronamespace <> 'pg_catalog'::regnamespace"""
"""Asked of the server itself, so that an extension's functions are covered too."""

_HARMLESS = names("""
    age date date_bin date_part date_trunc extract generate_series make_timestamptz now overlaps time timestamp
    timestamptz timezone to_char to_date to_number to_timestamp
    array_to_json array_to_string concat concat_ws format length money numeric quote_literal row_to_json
    json_agg json_build_array json_build_object json_object_agg to_json
    jsonb_agg jsonb_build_array jsonb_build_object jsonb_object_agg to_jsonb
    phraseto_tsquery plainto_tsquery to_tsquery to_tsvector ts_headline websearch_to_tsquery
""")
"""Not immutable only because they read the clock, the time zone or the locale."""


def check(text: str, limits: QueryLimits, impure: frozenset[str]) -> str:
    """The statement to run, or a RefusalError. Any function is allowed that the server knows to be immutable."""
    clean, tokens = statement(text, _LANGUAGE, limits)
    if tokens[0].text not in _OPENINGS:
        raise RefusalError(f"The tables are read-only: a query cannot start with {clean.split()[0][:40]}. Use SELECT.")
    for before, token, after in with_neighbours(tokens):
        if token.kind == "word" and token.text in _WRITES:
            raise RefusalError(f"The tables are read-only: {token.text.upper()} is not allowed. Use SELECT.")
        if token.is_name and token.text.startswith("pg_"):
            raise RefusalError(f"{token.text[:60]} belongs to the server, not to the records. Use the listed tables.")
        # x.f is another way to write f(x).
        called = token.is_name and (after.is_sign("(") or before.is_sign("."))
        if called and token.text in impure and token.text not in _HARMLESS:
            raise RefusalError(
                f"The function {token.text} is not available: it reads or changes more than the records."
            )
    return clean
