"""A contestant cannot retype a hundred rows, so it may answer with the name of a query's result."""

import json
import re
from contextlib import suppress

from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.faults import ContestantError
from ehr_pipeline.models.loop import ERROR
from ehr_pipeline.models.reply import Message
from ehr_pipeline.questions.question import Rows
from ehr_pipeline.scoring import tables
from ehr_pipeline.scoring.answers import final_answer, written
from ehr_pipeline.suites.database.store.access import MOST_ROWS, Database
from ehr_pipeline.suites.database.tools import RESULT_NAME
from ehr_pipeline.workspace.errors import RefusalError

HOW = (
    'Each query\'s reply has a "result", such as result_1a2b3c. To answer with all the rows of a query, even if its '
    'reply was cut, end with "ANSWER: " and that name alone. Do not round what you are not asked to round.'
)


def spelled_out(database: Database, ask: Ask, reply: str, messages: list[Message]) -> str:
    """The reply, followed by the rows that it names. The transcript then holds all that a scorer needs."""
    named = re.fullmatch(rf"\W*({RESULT_NAME})\W*", (final_answer(reply) or "").lower().replace("result ", "result_"))
    if not named:
        return reply
    rows = _rows_of(database, named[1], messages)
    if ask.form == "table":
        return f"{reply}\n\nANSWER: {tables.as_json(rows)}"
    values = [_in_words(value) for row in rows for value in row if value is not None]
    return f"{reply}\n\nANSWER: {written(values)}"


def _rows_of(database: Database, name: str, messages: list[Message]) -> Rows:
    """The rows that the contestant was shown or, where those were cut, all that its query gives."""
    calls: dict[str, dict[str, str]] = {}
    for message in messages:
        calls |= {call["id"]: call["function"] for call in message.get("tool_calls") or ()}
        if message["role"] != "tool" or not _is_result(message["content"], name):
            continue
        with suppress(ValueError):  # it was shortened to fit the model's window
            if not (shown := json.loads(message["content"]))["truncated"]:
                return shown["rows"]
        call = calls[message["tool_call_id"]]
        run = database.cypher if call["name"] == "run_cypher" else database.sql
        try:
            whole = run(str(json.loads(call["arguments"])["query"]), whole=True)
        except RefusalError as refusal:
            raise ContestantError(f"the query that it named as its answer did not run to its end: {refusal}") from None
        if whole["truncated"]:
            raise ContestantError(f"the result that it named as its answer has over {MOST_ROWS:,} rows, or 5 MB")
        return whole["rows"]
    raise ContestantError("it named as its answer a result that none of its queries gave")


def _is_result(reply: str, name: str) -> bool:
    """Whether a tool's reply is the result of this name, which it then opens with. A refusal may only quote a name."""
    return name in reply[:40] and not reply.startswith(ERROR)


def _in_words(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return str(value)
