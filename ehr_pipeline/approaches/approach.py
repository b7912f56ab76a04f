"""An approach is a way for a contestant to reach the data. This module has the two kinds: with tools and without."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, Protocol, Self

from ehr_pipeline.approaches import prompts
from ehr_pipeline.approaches.guidance import Guidance
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.loop import Episode, Session, converse
from ehr_pipeline.models.reply import Responder
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.settings import Settings

if TYPE_CHECKING:
    from ehr_pipeline.tools.restarts import RestartingSession
    from ehr_pipeline.tools.session import McpSession

Answerer = Callable[[Responder, Ask, Episode], Awaitable[str]]
"""Puts one question to a contestant, records all that happens in the episode, and gives the final reply."""

_USUAL_TURNS_WITH_TOOLS = 3
_TURNS_WITHOUT_TOOLS = 2
"""The second turn is for a model that calls a tool all the same, and is told that there is none."""
_SPARE_TOKENS = 200
"""The part of a model's window that records never fill, since tokens are counted only roughly."""


class Approach(Protocol):
    """A way for a contestant to reach the data, as the runner sees it."""

    def parts(self, ask: Ask) -> dict[str, str]:
        """The approach's parts of a cell's key: all of its own that can change the answer."""

    def open(self) -> AbstractAsyncContextManager[Answerer]:
        """Open what the approach's cells share, such as an MCP session."""

    def size(self, ask: Ask) -> "Size":
        """Guess how large the cell of this question will be."""


@dataclass(frozen=True)
class Size:
    """A guess at the size of a cell, from which `--dry-run` estimates its cost."""

    prompt_tokens: int
    turns: int


@dataclass(frozen=True)
class Tools:
    """The tools of an MCP server: what a cell's key needs to know of them, and the way to connect to them."""

    fingerprint: str
    instructions: str
    tokens: int
    connect: Callable[[], AbstractAsyncContextManager["McpSession | RestartingSession"]]
    toolbox: Toolbox | None = None
    """For the project's own tools, the toolbox that an agent or `ehr mcp` calls directly with `stores`."""
    stores: Any = None

    @classmethod
    def in_memory(cls, toolbox: Toolbox, stores: Any) -> Self:
        """The tools of a toolbox, served over MCP within this process."""

        def connect() -> AbstractAsyncContextManager["McpSession"]:
            from ehr_pipeline.tools import server, session

            return session.connect(server.serve(toolbox, stores))

        listed = str([(tool.description, tool.schema) for tool in toolbox.tools.values()])
        told = toolbox.instructions(stores) if toolbox.instructions else ""
        return cls(toolbox.fingerprint(), told, count_tokens(listed), connect, toolbox, stores)


@dataclass(frozen=True)
class ToolApproach:
    """An approach in which the model calls tools, turn by turn, until it answers."""

    role: str
    """The opening of the system prompt."""
    tools: Tools
    data: str
    """The key of the data that the tools read."""
    settings: Settings
    guidance: Guidance = field(default_factory=Guidance, kw_only=True)
    excused: Callable[[str], bool] | None = field(default=None, kw_only=True)
    """Tells the replies that can be right with no lookup, and so get no reminder to make one."""

    def parts(self, ask: Ask) -> dict[str, str]:
        return self._parts | self.guidance.parts(ask)

    @cached_property
    def _parts(self) -> dict[str, str]:
        limits = [getattr(self.settings, name) for name in ("max_turns", "time_limit", "max_rows", "query_time_limit")]
        prompt = prompts.system(self.role, self.tools.instructions)
        return keys.approach_parts(prompt=[prompt], limits=limits, tools=self.tools.fingerprint, data=self.data)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Answerer]:
        async with self.tools.connect() as session:

            async def answer(responder: Responder, ask: Ask, episode: Episode) -> str:
                system = prompts.system(self.role, session.instructions, self.guidance.for_all)
                episode.messages += prompts.opening(system, ask, self.guidance.shown_with(ask))
                turns, seconds, follow_ups = self.settings.max_turns, self.settings.time_limit, ask.follow_ups
                tools = self.as_seen(session, episode)
                return await converse(
                    responder, episode, tools, turns, seconds, remind=True, follow_ups=follow_ups, excused=self.excused
                )

            yield answer

    def as_seen(self, session: Session, episode: Episode) -> Session:
        """The tools as one cell's contestant sees them."""
        return session

    def size(self, ask: Ask) -> Size:
        prompt = prompts.system(self.role, self.tools.instructions, self.guidance.for_all)
        tokens = count_tokens(prompt + self.guidance.shown_with(ask) + str(ask))
        return Size(self.tools.tokens + tokens, _USUAL_TURNS_WITH_TOOLS * len(ask.turns))


@dataclass(frozen=True)
class Context:
    """Records as text, and their ids, which the text leaves out to save tokens."""

    text: str = ""
    ids: tuple[str, ...] = ()
    cut: bool = False


class ContextSource(Protocol):
    """Where a prompt's records come from."""

    def parts(self, ask: Ask) -> dict[str, str]:
        """The source's parts of a cell's key."""

    def context(self, ask: Ask, tokens: int) -> Context:
        """The records for a question, or for all of a conversation, in at most this many tokens."""

    def usual_tokens(self, ask: Ask) -> int:
        """Guess how many tokens the records will take, without fetching them."""


@dataclass(frozen=True)
class PromptApproach:
    """An approach with one prompt and no tools. With no source, the model answers from what it knows."""

    role: str
    source: ContextSource | None
    settings: Settings
    guidance: Guidance = field(default_factory=Guidance, kw_only=True)

    def parts(self, ask: Ask) -> dict[str, str]:
        return self._parts | self.guidance.parts(ask) | (self.source.parts(ask) if self.source else {})

    @cached_property
    def _parts(self) -> dict[str, str]:
        limits = (self.settings.time_limit, self.source and self.settings.context_tokens)
        return keys.approach_parts(prompt=[prompts.system(self.role)], limits=limits)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Answerer]:
        yield self._answer

    async def _answer(self, responder: Responder, ask: Ask, episode: Episode) -> str:
        budget = self.settings.context_tokens
        if responder.room:
            spare = _SPARE_TOKENS * len(ask.turns)
            budget = min(budget, responder.room - self._tokens_without_records(ask) - spare)
        found = await asyncio.to_thread(self.source.context, ask, budget) if self.source else Context()
        episode.evidence += found.ids
        episode.prompt_cut |= found.cut
        episode.messages += prompts.opening(self._system, ask, self.guidance.shown_with(ask), found.text)
        seconds = self.settings.time_limit
        return await converse(responder, episode, None, _TURNS_WITHOUT_TOOLS, seconds, follow_ups=ask.follow_ups)

    def size(self, ask: Ask) -> Size:
        records = min(self.source.usual_tokens(ask), self.settings.context_tokens) if self.source else 0
        return Size(records + self._tokens_without_records(ask), len(ask.turns))

    @property
    def _system(self) -> str:
        return prompts.system(self.role, notes=self.guidance.for_all)

    def _tokens_without_records(self, ask: Ask) -> int:
        return count_tokens(self._system + self.guidance.shown_with(ask) + str(ask))
