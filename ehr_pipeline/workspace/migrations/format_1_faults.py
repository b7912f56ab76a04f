"""Attempts that the release of format 1 stored as the model's doing, when the fault was a provider's or its own.

The migration to format 2 withdraws them. It describes that release's texts and keys, so it does not follow today's.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.settings import Settings

_QUERY_APPROACHES = ("sql-t2s", "graph-cypher", "biomed-cypher")
_ASSISTANTS = ("assistant", "assistant-ungated")
_ASSISTANT_TIMEOUT = re.compile(r"\(unchecked\): (The call failed: )?out of time$", re.MULTILINE)
_SERVER_TIMEOUT = re.compile(r"Error: Request 'tools/call' timed out")
_QUERY_TIMEOUT = re.compile(r"Error: The query was stopped at the time limit of ([\d.]+) seconds")
_SILENT_TURNS = 2
"""An endpoint had hung if it was silent for longer than this many of the cell's usual turns."""
_TIME_LIMITS = [tenths / 10 for tenths in range(1, 100)] + [float(seconds) for seconds in range(10, 3601)]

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


class _Result(NamedTuple):
    tool: str
    query: str
    """The call's argument of that name, if it had one."""
    text: str


def reason_to_withdraw(attempt: Any, transcript: dict[str, Any], settings: Settings) -> str | None:
    """Why this row of a finished attempt must not count, or None if it stands."""
    tallies = json.loads(attempt.tallies)
    results = list(_tool_results(transcript["messages"]))
    if attempt.status == "failed" and not tallies["turns"]:
        return f"an earlier release scored it 0 with no reply at all ({attempt.detail})"
    if attempt.detail == "out of time" and _had_hung(attempt, tallies, [text for _, _, text in results], settings):
        return "an earlier release scored it 0 when the endpoint hung"
    if attempt.approach in _ASSISTANTS and _ASSISTANT_TIMEOUT.search(transcript["reply"] or ""):
        return "an earlier release scored it although the endpoint hung"
    setbacks = results if attempt.detail in ("out of turns", "out of time") else _never_made_good(results)
    if any(_SERVER_TIMEOUT.fullmatch(text) for _, _, text in setbacks):
        return "an earlier release scored it although its MCP server hung"
    if attempt.approach in _QUERY_APPROACHES:
        if any(_was_untrue(*each) for each in results):
            return "an earlier release gave a wrong result for a query"
        if any(_was_wrongly_refused(*each) for each in setbacks):
            return "an earlier release refused a valid query"
    return None


def _never_made_good(results: list[_Result]) -> list[_Result]:
    """The errors after which their tool gave no result. Any other cost the model only a turn, so its answer stands."""
    errors: list[_Result] = []
    for result in results:
        if result.text.startswith("Error: "):
            errors.append(result)
        else:
            errors = [error for error in errors if error.tool != result.tool]
    return errors


def _tool_results(messages: list[dict[str, Any]]) -> Iterator[_Result]:
    calls: dict[str, dict[str, str]] = {}
    for message in messages:
        calls |= {call["id"]: call["function"] for call in message.get("tool_calls", ())}
        if message["role"] == "tool" and (call := calls.get(message["tool_call_id"])):
            yield _Result(call["name"], str(json.loads(call["arguments"]).get("query", "")), message["content"])


def _had_hung(attempt: Any, tallies: dict[str, Any], results: list[str], settings: Settings) -> bool:
    """Whether an attempt ran out of time because its endpoint hung.

    The stored latency is that of the finished turns and the tools. The rest of the time limit passed in silence.
    """
    limit = _time_limit(json.loads(attempt.parts)["limits"], _other_limits(settings))
    if limit is None:
        return True  # nothing shows that the model was answering
    in_queries = sum(float(stopped[1]) for text in results if (stopped := _QUERY_TIMEOUT.match(text)))
    answering = max(0.0, tallies["latency_ms"] / 1000 - in_queries)
    return limit - answering > _SILENT_TURNS * answering / tallies["turns"]


def _other_limits(settings: Settings) -> tuple[int, int, float, int]:
    return settings.max_turns, settings.max_rows, settings.query_time_limit, settings.context_tokens


@cache
def _time_limit(stored: str, other_limits: tuple[int, int, float, int]) -> float | None:
    """The time limit that an attempt ran under. Only a digest of its limits was stored, so usual ones are tried."""
    for turns, rows, query_seconds, tokens in {other_limits, _other_limits(Settings())}:
        for seconds in _TIME_LIMITS:
            ways = ([turns, seconds, rows, query_seconds], [seconds, tokens], [seconds, None], seconds)
            if stored in map(digest, ways):
                return seconds
    return None


def _was_untrue(tool: str, query: str, result: str) -> bool:
    """Whether the model was told that a table does not exist, or was given months as 30 days each."""
    if tool != "run_sql":
        return False
    return bool(_MISSING_TABLE.fullmatch(result) or (_COUNTS_MONTHS.search(query) and _has_months_as_days(result)))


def _was_wrongly_refused(tool: str, query: str, result: str) -> bool:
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
