"""The question as an agent is given it, and how its reply is read."""

import asyncio
import json
import math
from collections.abc import Awaitable, Callable
from typing import Any, Protocol, Self

from ehr_pipeline.approaches import prompts
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.scoring import tables
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.workspace.errors import EhrError, OutstandingError

_TEXT_FIELDS = ("reply", "answer", "text", "output")


class Harness(Protocol):
    """What an agent can ask of us while it answers one question."""

    def tools(self) -> list[dict[str, Any]]: ...

    def instructions(self, tool: str) -> str: ...

    def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]: ...

    def add_cost(self, usd: float) -> None: ...


Asker = Callable[[Ask, str, int, Harness], Awaitable[str]]
"""Puts a question of a suite and a tier to an agent, and returns the text of its reply."""


class AgentQuestion(str):
    """The question as a model would be asked it. It is a string, with these attributes and methods besides."""

    text: str
    """The question alone. A follow-up comes after the conversation so far, so an agent needs no memory."""
    form: str
    """The form of its answer, such as number, date, list or table. It is "text" for a turn that is not scored."""
    messages: list[dict[str, str]]
    """The conversation so far as chat messages. The last is the turn to answer."""
    conventions: str
    """What a model's prompt says of how to read this suite's questions, if anything. The string begins with it."""
    suite: str
    tier: int
    answer_format: str = prompts.FORMAT
    """What a model is told of how to end its reply."""
    _harness: Harness

    @classmethod
    def of(cls, ask: Ask, suite: str, tier: int, harness: Harness) -> Self:
        *before, last = ask.messages
        history = "".join(f"{each['role'].title()}: {each['content']}\n\n" for each in before)
        history += "User: " if before else ""
        question = cls("\n\n".join(filter(None, (ask.conventions, history + last["content"]))))
        question.text, question.form, question.messages = history + ask.text, ask.form or "text", ask.messages
        question.conventions, question.suite, question.tier = ask.conventions, suite, tier
        question._harness = harness
        return question

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """A framework that copies or stores the question gets its text."""
        return str, (str(self),)

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The `name`, `description` and `parameters` of each tool that `call` takes."""
        return self._harness.tools()

    def instructions(self, tool: str) -> str:
        """What a model that has this tool is told, such as the schema."""
        return self._harness.instructions(tool)

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """A tool's reply. Raises `EhrError` if the call is refused, with a message that is written for a model."""
        as_json = json.loads(json.dumps(arguments, default=str))  # a model's arguments are JSON values too
        return self._harness.call(tool, as_json)

    async def acall(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """The same as `call`, for an async agent."""
        return await asyncio.to_thread(self.call, tool, **arguments)

    def report_cost(self, usd: float) -> None:
        """Add US dollars to what this answer has cost. They count against the budget, even if the agent then fails."""
        if isinstance(usd, bool) or not isinstance(usd, int | float) or not 0 <= usd < math.inf:
            raise EhrError(f"An agent's cost cannot be {usd!r:.80}. Report it as a number of US dollars.")
        self._harness.add_cost(float(usd))


async def text_of(reply: Any, question: AgentQuestion, agent: str) -> str:
    """The text of what an agent returned: text, a plain value, or a dict with one of those or `sql`."""
    if isinstance(reply, dict):
        if reply.get("cost_usd") is not None:
            question.report_cost(reply["cost_usd"])
        if error := _reported_error(reply):
            raise OutstandingError(f"The agent {agent} reported an error: {error!s:.300}")
        field = next((name for name in _TEXT_FIELDS if reply.get(name) is not None), None)
        if field is None and "sql" in reply:
            return await _by_query(reply["sql"], question)
        if field is None:
            raise OutstandingError(f'The reply of the agent {agent} has no "reply" or "sql". Add one.')
        reply = reply[field]
    if isinstance(reply, str):
        return str(reply)
    if isinstance(reply, bool):
        return f"ANSWER: {'yes' if reply else 'no'}"
    if isinstance(reply, int | float):
        return f"ANSWER: {reply}"
    if isinstance(reply, list | tuple):
        return f"ANSWER: {_listed(list(reply), question.form)}"
    raise OutstandingError(f"The agent {agent} gave {type(reply).__name__}. Have it return its reply's text.")


def _reported_error(reply: dict[str, Any]) -> object:
    """What a reply says went wrong, if anything. The rest of such a reply is a placeholder, and no answer."""
    has_failed = str(reply.get("status")).lower() in ("error", "failed") or reply.get("success") is False
    return reply.get("error") or reply.get("errors") or (has_failed and (reply.get("message") or "it gave no cause"))


async def _by_query(sql: object, question: AgentQuestion) -> str:
    """The reply of an agent that answers with SQL, which is the query's result. No SQL at all is a refusal."""
    if sql is None or str(sql).strip().lower() in ("", "null"):
        return f"ANSWER: {written(None)}"
    found = await question.acall("run_sql", query=sql)
    return f"ANSWER: {found.get('result') or _listed(found['rows'], question.form)}"


def _listed(items: list[Any], form: str) -> str:
    """A list of values or of rows, written as an answer of the given form."""
    rows = [list(item) if isinstance(item, list | tuple) else [item] for item in items]
    if form == "table":
        return tables.as_json(rows)
    return written([str(value) for row in rows for value in row if value is not None])
