"""An approach is a way for a contestant to reach the data. This module has the two kinds: with tools and without."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

from ehr_pipeline import keys
from ehr_pipeline.approaches import prompts
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.loop import Episode, converse
from ehr_pipeline.models.reply import Contestant
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.settings import Settings
from ehr_pipeline.tools.toolbox import Toolbox

if TYPE_CHECKING:
    from ehr_pipeline.tools.restarts import RestartingSession
    from ehr_pipeline.tools.session import McpSession

Answerer = Callable[[Contestant, Ask, Episode], Awaitable[str]]
"""Fills the episode and gives the contestant's last words."""


class Approach(Protocol):
    def parts(self, ask: Ask) -> dict[str, str]:
        """The approach's parts of a cell's key: all of its own that can change the answer."""

    def open(self) -> AbstractAsyncContextManager[Answerer]:
        """Open what the approach's cells share, such as an MCP session."""

    def size(self, ask: Ask) -> "Size": ...


@dataclass(frozen=True)
class Size:
    """A guess for `--dry-run`."""

    prompt_tokens: int
    turns: int


@dataclass(frozen=True)
class Tools:
    """An MCP server as far as a cell's key goes, and the way to reach it."""

    fingerprint: str
    instructions: str
    tokens: int
    connect: Callable[[], AbstractAsyncContextManager["McpSession | RestartingSession"]]
    toolbox: Toolbox | None = None
    """For tools of our own, what an agent or `ehr mcp` calls them through, with their stores."""
    stores: Any = None

    @classmethod
    def in_memory(cls, toolbox: Toolbox, stores: Any) -> Self:
        def connect() -> AbstractAsyncContextManager["McpSession"]:
            from ehr_pipeline.tools import server, session

            return session.connect(server.serve(toolbox, stores))

        listed = str([(tool.description, tool.schema) for tool in toolbox.tools.values()])
        told = toolbox.instructions(stores) if toolbox.instructions else ""
        return cls(toolbox.fingerprint(), told, count_tokens(listed), connect, toolbox, stores)


@dataclass(frozen=True)
class ToolApproach:
    role: str
    tools: Tools
    data: str
    settings: Settings

    def parts(self, ask: Ask) -> dict[str, str]:
        return self._parts

    @cached_property
    def _parts(self) -> dict[str, str]:
        limits = [getattr(self.settings, name) for name in ("max_turns", "time_limit", "max_rows", "query_time_limit")]
        prompt = prompts.system(self.role, self.tools.instructions)
        return keys.approach_parts(prompt=[prompt], limits=limits, tools=self.tools.fingerprint, data=self.data)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Answerer]:
        async with self.tools.connect() as session:
            system = prompts.system(self.role, session.instructions)

            async def answer(contestant: Contestant, ask: Ask, episode: Episode) -> str:
                episode.messages += [{"role": "system", "content": system}, {"role": "user", "content": str(ask)}]
                turns, seconds = self.settings.max_turns, self.settings.time_limit
                return await converse(contestant, episode, session, turns, seconds, remind=True)

            yield answer

    def size(self, ask: Ask) -> Size:
        return Size(self.tools.tokens + count_tokens(prompts.system(self.role, self.tools.instructions) + str(ask)), 3)


@dataclass(frozen=True)
class Context:
    """Records as text, and their ids, which the text leaves out to save tokens."""

    text: str = ""
    ids: tuple[str, ...] = ()
    cut: bool = False


class ContextSource(Protocol):
    """Where a prompt's records come from."""

    def parts(self, ask: Ask) -> dict[str, str]: ...

    def context(self, ask: Ask, tokens: int) -> Context: ...

    def usual_tokens(self, ask: Ask) -> int: ...


@dataclass(frozen=True)
class PromptApproach:
    """One prompt and no tools. With no source, the model is on its own."""

    role: str
    source: ContextSource | None
    settings: Settings

    def parts(self, ask: Ask) -> dict[str, str]:
        return self._parts | (self.source.parts(ask) if self.source else {})

    @cached_property
    def _parts(self) -> dict[str, str]:
        limits = (self.settings.time_limit, self.source and self.settings.context_tokens)
        return keys.approach_parts(prompt=[prompts.system(self.role)], limits=limits)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Answerer]:
        yield self._answer

    async def _answer(self, contestant: Contestant, ask: Ask, episode: Episode) -> str:
        system, budget = prompts.system(self.role), self.settings.context_tokens
        if contestant.room:
            budget = min(budget, contestant.room - count_tokens(system + str(ask)) - _SPARE_TOKENS)
        found = await asyncio.to_thread(self.source.context, ask, budget) if self.source else Context()
        episode.evidence += found.ids
        episode.prompt_cut |= found.cut
        user = f"{found.text}\n\nQuestion: {ask}" if found.text else str(ask)
        episode.messages += [{"role": "system", "content": system}, {"role": "user", "content": user}]
        return await converse(contestant, episode, None, _TURNS_WITHOUT_TOOLS, self.settings.time_limit)

    def size(self, ask: Ask) -> Size:
        records = min(self.source.usual_tokens(ask), self.settings.context_tokens) if self.source else 0
        return Size(records + count_tokens(prompts.system(self.role) + str(ask)), 1)


_SPARE_TOKENS = 200
_TURNS_WITHOUT_TOOLS = 2
"""A model that calls a tool all the same is told once that there is none."""
