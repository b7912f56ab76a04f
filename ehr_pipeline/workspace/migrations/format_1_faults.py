"""Attempts that the release of format 1 stored as the model's doing, when the fault was a provider's or its own.

The migration to format 2 withdraws them. It describes that release's texts and keys, so it does not follow today's.
"""

import json
import re
from collections.abc import Iterator
from functools import cache
from typing import Any, NamedTuple

from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.migrations import format_1_queries
from ehr_pipeline.workspace.settings import Settings

_QUERY_APPROACHES = ("sql-t2s", "graph-cypher", "biomed-cypher")
_ASSISTANTS = ("assistant", "assistant-ungated")
_ASSISTANT_TIMEOUT = re.compile(r"\(unchecked\): (The call failed: )?out of time$", re.MULTILINE)
_SERVER_TIMEOUT = re.compile(r"Error: Request 'tools/call' timed out")
_QUERY_TIMEOUT = re.compile(r"Error: The query was stopped at the time limit of ([\d.]+) seconds")
_SILENT_TURNS = 2
"""An endpoint had hung if it was silent for longer than this many of the cell's usual turns."""
_TIME_LIMITS = [tenths / 10 for tenths in range(1, 100)] + [float(seconds) for seconds in range(10, 3601)]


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
        if any(format_1_queries.was_untrue(*each) for each in results):
            return "an earlier release gave a wrong result for a query"
        if any(format_1_queries.was_wrongly_refused(*each) for each in setbacks):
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
