"""The one agent loop: the model speaks, its tool calls run, and it speaks again until it calls none."""

import time
from dataclasses import dataclass, field
from typing import Any, Protocol

from ehr_pipeline.errors import RefusalError, suggestion
from ehr_pipeline.models.faults import ContestantError
from ehr_pipeline.models.repair import strict_json
from ehr_pipeline.models.reply import Contestant, Message, Reply, Tool, ToolCall, total_cost

ERROR = "Error: "
"""Starts the result of a tool call that was not carried out."""

_SCALARS: dict[str, tuple[type, ...]] = {"integer": (int,), "number": (int, float), "boolean": (bool,)}


class Session(Protocol):
    """The tools that a contestant may call."""

    @property
    def tools(self) -> list[Tool]: ...

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        """The result as text. A RefusalError is the caller's doing, and any other exception is ours."""


@dataclass
class Episode:
    """A transcript and its tallies. It is filled in place, so it is whole however the loop ends."""

    messages: list[Message] = field(default_factory=list)
    turns: int = 0
    tool_calls: int = 0
    repairs: int = 0
    protocol_errors: int = 0
    tool_mode: str = "none"
    prompt_cut: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    """The provider's time. Tools have their own limit, so that one cell's slow query is never charged to another."""
    tool_seconds: float = 0.0
    version: str | None = None
    evidence: list[str] = field(default_factory=list)
    """The ids of records that a prompt gave without their ids."""

    @property
    def latency(self) -> float:
        """What a user would wait, without our own waits for rate limits and retries."""
        return self.seconds + self.tool_seconds

    def count(self, reply: Reply) -> None:
        self.turns += 1
        self.tool_calls += len(reply.calls)
        self.repairs += reply.repairs
        self.tool_mode = self.tool_mode if reply.tool_mode == "none" else reply.tool_mode
        self.prompt_cut |= reply.prompt_cut
        self.input_tokens += reply.input_tokens
        self.output_tokens += reply.output_tokens
        self.cost = total_cost((self.cost, reply.cost))
        self.seconds += reply.seconds
        self.version = reply.version or self.version


async def converse(
    contestant: Contestant, episode: Episode, session: Session | None, turns: int = 20, seconds: float = 300.0
) -> str:
    """Go on from `episode.messages` to the contestant's last words. Out of turns or time is a ContestantError."""
    tools = session.tools if session else []
    for _ in range(turns):
        if episode.seconds >= seconds:
            raise ContestantError("out of time")
        reply = await contestant.reply(episode.messages, tools, seconds - episode.seconds)
        episode.count(reply)
        episode.messages.append(reply.message())
        if not reply.calls:
            return reply.content
        for call in reply.calls:
            started = time.monotonic()
            result = await _carry_out(call, session, episode)
            episode.tool_seconds += time.monotonic() - started
            episode.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
    raise ContestantError("out of turns")


async def _carry_out(call: ToolCall, session: Session | None, episode: Episode) -> str:
    schemas = {tool.name: tool.schema for tool in session.tools} if session else {}
    if session is None or call.name not in schemas:
        episode.protocol_errors += 1
        return f"{ERROR}There is no tool {call.name}. {suggestion(call.name, schemas) if schemas else 'Answer now.'}"
    if call.arguments is None:
        episode.protocol_errors += 1
        return f"{ERROR}The arguments of {call.name} are not a JSON object. Call it again."
    properties = schemas[call.name].get("properties", {})
    arguments = {name: _unquoted(value, properties.get(name)) for name, value in call.arguments.items()}
    try:
        return await session.call(call.name, arguments)
    except RefusalError as refusal:
        return f"{ERROR}{refusal}"


def _unquoted(value: Any, schema: Any) -> Any:
    """Models write "5" for 5, which a strict server would refuse."""
    if isinstance(value, str) and isinstance(schema, dict) and str(schema.get("type")) in _SCALARS:
        read = strict_json(value.lower())
        return read if type(read) in _SCALARS[schema["type"]] else value
    return value
