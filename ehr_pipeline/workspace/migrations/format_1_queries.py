"""Results of queries that the release of format 1 gave through its own fault."""

import json
import re

_TABLES = (
    "patients|organizations|providers|encounters|conditions|medications|observations|procedures|allergies|concepts"
    "|treats|indicated_by|complication_of"
)
_MISSING_TABLE = re.compile(rf'Error: PostgreSQL could not run the query: relation "({_TABLES})" does not exist')

_REFUSED_SQL_FUNCTION = re.compile(
    r"Error: The function (random|random_normal|gen_random_uuid|system|bernoulli|version|current_schemas?"
    r"|current_database|clock_timestamp|statement_timestamp|transaction_timestamp|timeofday|date_add|date_subtract"
    r"|jsonb?_to_record(set)?|jsonb?_populate_record(set)?|quote_nullable|convert_from|convert_to|format_type)"
    r" is not available: it reads or changes more than the records\."
)
_REFUSED_TYPEOF = "Error: pg_typeof belongs to the server, not to the records. Use the listed tables."
_REFUSED_QUOTING = re.compile(r"""Error: The query cannot be read from ['"](?:[eE]\\?'|[uU]&\\?'|\$[A-Za-z_]*\$)""")
_REFUSED_WORD = re.compile(
    r"Error: The (?:tables are read-only|graph is read-only and has no access to files): ([A-Z]+) is not allowed\."
)

_DAYS = re.compile(r"(-?\d+) days?(, \d+:\d\d:\d\d(\.\d+)?)?")
_COUNTS_MONTHS = re.compile(r"\b(age|justify_days|justify_interval)\s*\(", re.IGNORECASE)


def was_untrue(tool: str, query: str, result: str) -> bool:
    """Whether the model was told that a table does not exist, or was given months as 30 days each."""
    if tool != "run_sql":
        return False
    return bool(_MISSING_TABLE.fullmatch(result) or (_COUNTS_MONTHS.search(query) and _has_months_as_days(result)))


def was_wrongly_refused(tool: str, query: str, result: str) -> bool:
    """Whether the query was refused for something that is valid and harmless."""
    if tool in ("run_sql", "run_cypher") and (word := _REFUSED_WORD.match(result)):
        return _is_only_an_alias(word[1], query)
    if tool != "run_sql":
        return False
    return bool(_REFUSED_SQL_FUNCTION.fullmatch(result) or _REFUSED_QUOTING.match(result) or result == _REFUSED_TYPEOF)


def _is_only_an_alias(word: str, query: str) -> bool:
    is_alias = re.search(rf"\bAS\s+{word}\b", query, re.IGNORECASE)
    return bool(is_alias) and not re.search(r"\bLOAD\s+(FROM|CSV|WITH\s+HEADERS)\b", query, re.IGNORECASE)


def _has_months_as_days(result: str) -> bool:
    try:
        rows = json.loads(result)["rows"]
    except (ValueError, KeyError, TypeError):
        return False
    spans = (_DAYS.fullmatch(value) for row in rows for value in row if isinstance(value, str))
    return any(span and abs(int(span[1])) >= 30 for span in spans)
