"""An agent as an approach: its key, its limits, and what is made of its reply."""

import asyncio
import time
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

from ehr_pipeline.approaches import outside
from ehr_pipeline.approaches.agents import function
from ehr_pipeline.approaches.agents.question import AgentQuestion, ToolUse
from ehr_pipeline.approaches.approach import Answerer, Size, ToolApproach
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.models.faults import ContestantError
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.models.loop import Episode
from ehr_pipeline.models.reply import Contestant
from ehr_pipeline.scoring import tables
from ehr_pipeline.scoring.answers import final_answer, written
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import ApproachStoppedError, EhrError, OutstandingError, RefusalError
from ehr_pipeline.workspace.settings import Settings

Asker = Callable[[AgentQuestion], Awaitable[Any]]

_TEXT_FIELDS = ("reply", "answer", "text", "output")


def key_of(name: str, settings: Settings) -> str:
    """The key of an agent of the settings, from its code or its address, its revision and its files."""
    agent = settings.agents[name]
    program = function.program(agent.python) if agent.python else outside.without_secrets(str(agent.url))
    return keys.agent(program, agent.revision, outside.file_digests(agent.files, f"agents.{name}", settings))


@dataclass(frozen=True)
class Agent:
    """A user's agent as an approach of one suite at one tier."""

    name: str
    key: str
    suite: str
    tier: int
    tool_approaches: Sequence[ToolApproach]
    """The suite's own approaches with tools, which the agent may call."""
    settings: Settings

    def parts(self, ask: Ask) -> dict[str, str]:
        """The agent's parts of a cell's key. It may call any of the suite's tools, so they are all in it."""
        of_tools = [approach.parts(ask) for approach in self.tool_approaches]
        shared = {name: digest([parts.get(name) for parts in of_tools]) for name in ("tools", "limits")}
        return shared | {"agent": self.key, "data": of_tools[0]["data"]}

    def size(self, ask: Ask) -> Size:
        return Size(0, 1)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Answerer]:
        async with self._reach() as asker:
            yield partial(self._answer, asker, Privacy.of(self.settings).guard)

    def _reach(self) -> AbstractAsyncContextManager[Asker]:
        if self.name not in self.settings.agents:
            raise ApproachStoppedError(
                f"The agent {self.name} was given to ehr_pipeline.run. Give it to that function again to go on with it."
            )
        if python := self.settings.agents[self.name].python:
            return function.reach(self.name, python)
        from ehr_pipeline.approaches.agents import endpoint

        return endpoint.reach(self.name, self.settings)

    async def _answer(self, asker: Asker, guard: Guard, _: Contestant, ask: Ask, episode: Episode) -> str:
        """Ask the agent one question. An exception or a timeout may be its provider's outage, so it is an error."""
        episode.messages.append({"role": "user", "content": str(ask)})
        episode.turns, episode.cost = 1, None
        use = ToolUse([approach.tools for approach in self.tool_approaches], episode, self.settings.max_turns)
        question = AgentQuestion.of(ask, self.suite, self.tier, use)
        started = time.monotonic()
        try:
            async with asyncio.timeout(self.settings.time_limit) as limit:
                with guard.watching(f"the agent {self.name}"):
                    text = await self._as_text(await asker(question), question)
        except Exception as error:
            raise use.fault or self._blame(error, limit.expired()) from None
        finally:
            episode.seconds = time.monotonic() - started
            fault = use.fault
            # An agent's thread cannot be stopped, so any call that it still makes must be turned away.
            use.fault = OutstandingError("This question is over.")
        if fault:
            raise fault
        episode.messages.append({"role": "assistant", "content": text})
        is_bare = len(text.strip().splitlines()) == 1 and final_answer(text) is None
        return f"ANSWER: {text.strip()}" if is_bare else text

    def _blame(self, error: Exception, is_late: bool) -> Exception:
        """The exception that ends the cell: a `ContestantError` if it has failed, and any other for an error."""
        if is_late:
            seconds = self.settings.time_limit
            return OutstandingError(f"The agent {self.name} gave no reply within the time_limit of {seconds:g} s.")
        if isinstance(error, RefusalError):
            return ContestantError(f"it did not go on from a refused call: {error}")
        if isinstance(error, EhrError | ContestantError):
            return error
        return OutstandingError(f"The agent {self.name} raised {type(error).__name__}: {str(error)[:300]}")

    async def _as_text(self, reply: Any, question: AgentQuestion) -> str:
        """The text of what an agent returned: text, a plain value, or a dict with one of those or `sql`."""
        if isinstance(reply, dict):
            if reply.get("cost_usd") is not None:
                question.report_cost(reply["cost_usd"])
            field = next((name for name in _TEXT_FIELDS if reply.get(name) is not None), None)
            if field is None and "sql" in reply:
                return await _by_query(reply["sql"], question)
            if field is None:
                raise OutstandingError(f'The reply of the agent {self.name} has no "reply" or "sql". Add one.')
            reply = reply[field]
        if isinstance(reply, str):
            return reply
        if isinstance(reply, bool):
            return f"ANSWER: {'yes' if reply else 'no'}"
        if isinstance(reply, int | float):
            return f"ANSWER: {reply}"
        if isinstance(reply, list | tuple):
            return f"ANSWER: {_listed(list(reply), question.form)}"
        raise OutstandingError(f"The agent {self.name} gave {type(reply).__name__}. Have it return its reply's text.")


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
