"""An agent as an approach: its limits, the tools that it may call, and who is blamed when it gives no answer."""

import asyncio
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from ehr_pipeline.approaches.agents import firewall, function, key, process
from ehr_pipeline.approaches.agents.key import key_of
from ehr_pipeline.approaches.agents.question import Asker
from ehr_pipeline.approaches.approach import Answerer, Size, ToolApproach, Tools
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.models.faults import ContestantError
from ehr_pipeline.models.guard import HostRefusedError
from ehr_pipeline.models.loop import ERROR, Episode
from ehr_pipeline.models.reply import Reply, Responder, ToolCall
from ehr_pipeline.scoring.answers import final_answer
from ehr_pipeline.tools.replies import compact
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import ApproachStoppedError, OutstandingError, RefusalError, suggestion
from ehr_pipeline.workspace.settings import Settings, config_path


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
    conventions: str = ""

    def parts(self, ask: Ask) -> dict[str, str]:
        """The agent's parts of a cell's key. It may call any of the suite's tools, so they are all in it."""
        of_tools = [approach.parts(ask) for approach in self.tool_approaches]
        shared = {name: digest([parts.get(name) for parts in of_tools]) for name in ("tools", "limits")}
        shared |= {"prompt": digest(self.conventions)} if self.conventions else {}
        return shared | {"agent": self.key, "data": of_tools[0]["data"]}

    def size(self, ask: Ask) -> Size:
        return Size(0, 1)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Answerer]:
        async with self._reach() as asker:
            yield partial(self._answer, asker)

    @asynccontextmanager
    async def _reach(self) -> AsyncIterator[Asker]:
        name, settings, guard = self.name, self.settings, Privacy.of(self.settings).guard
        if name not in settings.agents:
            raise ApproachStoppedError(
                f"The agent {name} was given to ehr_pipeline.run. Give it to that function again to go on with it."
            )
        python = settings.agents[name].python
        if python is None:
            from ehr_pipeline.approaches.agents import endpoint

            async with endpoint.reach(name, settings, guard) as asker:
                yield asker
        elif isinstance(python, str):
            async with process.reach(name, python, config_path().parent, guard, settings.time_limit) as asker:
                if await asyncio.to_thread(key_of, name, settings) != self.key:
                    raise ApproachStoppedError(f"The agent {name} was changed during this run. Run it again.")
                yield asker
        else:
            with key.running(name, settings):
                async with function.reach(name, python, guard) as asker:
                    yield asker

    async def _answer(self, asker: Asker, _: Responder, ask: Ask, episode: Episode) -> str:
        """Ask the agent one question. An exception or a timeout may be its provider's outage, so it is an error."""
        episode.turns, episode.cost = len(ask.turns), None
        most_calls = self.settings.max_turns * len(ask.turns)
        harness = _Harness([approach.tools for approach in self.tool_approaches], episode, most_calls)
        replies = list(ask.replies)
        started, seconds = time.monotonic(), self.settings.time_limit
        try:
            async with asyncio.timeout(seconds):
                for turn in ask.turns[len(replies) :]:
                    episode.messages.append({"role": "user", "content": turn})
                    text = await asker(
                        replace(ask.after(replies), conventions=self.conventions), self.suite, self.tier, harness
                    )
                    if harness.fault:
                        raise harness.fault
                    episode.messages.append({"role": "assistant", "content": text})
                    replies.append(text)
        except TimeoutError:
            late = OutstandingError(f"The agent {self.name} gave no reply within the time_limit of {seconds:g} s.")
            raise harness.fault or late from None
        except RefusalError as refusal:
            raise harness.fault or ContestantError(f"it did not go on from a refused call: {refusal}") from None
        except HostRefusedError as refusal:  # or each later question would be paid for, and end the same way
            raise ApproachStoppedError(str(refusal)) from None
        except Exception as error:
            raise harness.fault or error from None
        finally:
            episode.seconds = max(0.0, time.monotonic() - started - episode.tool_seconds)
            # An agent's thread cannot be stopped, so any call that it still makes must be turned away.
            harness.fault = RuntimeError("This question is over.")
        is_bare = len(text.strip().splitlines()) == 1 and final_answer(text) is None
        return f"ANSWER: {text.strip()}" if is_bare else text


class _Harness:
    """Serves an agent for one question. Each tool call goes into the transcript as a model's would."""

    def __init__(self, offered: Sequence[Tools], episode: Episode, most_calls: int) -> None:
        self._episode, self._most_calls = episode, most_calls
        self._owners: dict[str, Tools] = {}
        for tools in offered:
            if tools.toolbox:
                for name in tools.toolbox.tools:
                    self._owners.setdefault(name, tools)
        self.fault: Exception | None = None
        """What ends the cell, even if the agent catches it and answers: a store's outage, or too many calls."""

    def tools(self) -> list[dict[str, Any]]:
        offered = [owner.toolbox.tools[name] for name, owner in self._owners.items() if owner.toolbox]
        return [{"name": each.name, "description": each.description, "parameters": each.schema} for each in offered]

    def instructions(self, tool: str) -> str:
        return self._owner_of(tool).instructions

    def add_cost(self, usd: float) -> None:
        self._episode.cost = (self._episode.cost or 0.0) + usd

    def call(self, tool: str, arguments: dict[str, Any]) -> dict[str, Any]:
        if self._episode.tool_calls >= self._most_calls:
            self.fault = self.fault or ContestantError("out of turns")
        if self.fault:
            raise self.fault
        self._episode.tool_calls += 1
        call = ToolCall(f"call{self._episode.tool_calls}", tool, arguments)
        started = time.monotonic()
        try:
            owner = self._owner_of(tool)
            assert owner.toolbox
            with firewall.exempt():
                reply = owner.toolbox.call(owner.stores, tool, arguments)
        except RefusalError as refusal:
            self._record(call, f"{ERROR}{refusal}")
            raise
        except Exception as error:
            self.fault = error
            raise
        finally:
            self._episode.tool_seconds += time.monotonic() - started
        self._record(call, compact(reply))
        return reply

    def _owner_of(self, tool: str) -> Tools:
        """The tools that hold the one of this name. Raises RefusalError if there is none."""
        if tool not in self._owners:
            raise RefusalError(f"There is no tool {tool!r:.80}. {suggestion(str(tool), self._owners)}")
        return self._owners[tool]

    def _record(self, call: ToolCall, result: str) -> None:
        self._episode.messages += [
            Reply("", (call,)).message(),
            {"role": "tool", "tool_call_id": call.id, "content": result},
        ]
