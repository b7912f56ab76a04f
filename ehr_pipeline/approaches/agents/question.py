"""The question as an agent is given it, and the record of the tool calls that the agent makes through it."""

import asyncio
import json
import math
from collections.abc import Sequence
from typing import Any, Self

from ehr_pipeline.approaches import prompts
from ehr_pipeline.approaches.approach import Tools
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.faults import ContestantError
from ehr_pipeline.models.loop import ERROR, Episode
from ehr_pipeline.models.reply import Reply, ToolCall
from ehr_pipeline.tools.replies import compact
from ehr_pipeline.workspace.errors import EhrError, RefusalError, suggestion


class AgentQuestion(str):
    """The question as a model would be asked it. It is a string, with these attributes and methods besides."""

    text: str
    """The question alone."""
    form: str
    """The form of its answer, such as number, date, list or table."""
    suite: str
    tier: int
    answer_format: str = prompts.FORMAT
    """What a model is told of how to end its reply."""
    _use: "ToolUse"

    @classmethod
    def of(cls, ask: Ask, suite: str, tier: int, use: "ToolUse") -> Self:
        question = cls(ask)
        question.text, question.form, question.suite, question.tier = ask.text, ask.form, suite, tier
        question._use = use
        return question

    def __reduce__(self) -> tuple[type, tuple[str]]:
        """A framework that copies or stores the question gets its text."""
        return str, (str(self),)

    @property
    def tools(self) -> list[dict[str, Any]]:
        """The `name`, `description` and `parameters` of each tool that `call` takes."""
        offered = [owner.toolbox.tools[name] for name, owner in self._use.owners.items() if owner.toolbox]
        return [{"name": each.name, "description": each.description, "parameters": each.schema} for each in offered]

    def instructions(self, tool: str) -> str:
        """What a model that has this tool is told, such as the schema."""
        return self._use.owner_of(tool).instructions

    def call(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """A tool's reply. Raises `EhrError` if the call is refused, with a message that is written for a model."""
        return self._use.call(tool, arguments)

    async def acall(self, tool: str, /, **arguments: Any) -> dict[str, Any]:
        """The same as `call`, for an async agent."""
        return await asyncio.to_thread(self._use.call, tool, arguments)

    def report_cost(self, usd: float) -> None:
        """Add US dollars to what this answer has cost. They count against the budget, even if the agent then fails."""
        if isinstance(usd, bool) or not isinstance(usd, int | float) or not 0 <= usd < math.inf:
            raise EhrError(f"An agent's cost cannot be {usd!r:.80}. Report it as a number of US dollars.")
        self._use.episode.cost = (self._use.episode.cost or 0.0) + usd


class ToolUse:
    """An agent's calls for one question. Each goes into the transcript as a model's would."""

    def __init__(self, offered: Sequence[Tools], episode: Episode, most_calls: int) -> None:
        self.episode, self._most_calls = episode, most_calls
        self.owners: dict[str, Tools] = {}
        for tools in offered:
            if tools.toolbox:
                for name in tools.toolbox.tools:
                    self.owners.setdefault(name, tools)
        self.fault: Exception | None = None
        """What ends the cell, even if the agent catches it and answers: a store's outage, or too many calls."""

    def owner_of(self, tool: str) -> Tools:
        """The tools that hold the one of this name. Raises RefusalError if there is none."""
        if tool not in self.owners:
            raise RefusalError(f"There is no tool {tool!r:.80}. {suggestion(str(tool), self.owners)}")
        return self.owners[tool]

    def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if self.episode.tool_calls >= self._most_calls:
            self.fault = self.fault or ContestantError("out of turns")
        if self.fault:
            raise self.fault
        self.episode.tool_calls += 1
        as_json = json.loads(json.dumps(arguments, default=str))  # a model's arguments are JSON values too
        call = ToolCall(f"call{self.episode.tool_calls}", tool, as_json)
        try:
            owner = self.owner_of(tool)
            assert owner.toolbox
            reply = owner.toolbox.call(owner.stores, tool, call.arguments or {})
        except RefusalError as refusal:
            self._record(call, f"{ERROR}{refusal}")
            raise
        except Exception as error:
            self.fault = error
            raise
        self._record(call, compact(reply))
        return reply

    def _record(self, call: ToolCall, result: str) -> None:
        self.episode.messages += [
            Reply("", (call,)).message(),
            {"role": "tool", "tool_call_id": call.id, "content": result},
        ]
