"""The one agent loop: the model speaks, its tool calls run, and it speaks again until it calls none."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any, Protocol

from ehr_pipeline.models.faults import ContestantError, OutOfTimeError, ProviderError
from ehr_pipeline.models.repair import strict_json
from ehr_pipeline.models.reply import FOLLOWED_UP, Message, Reply, Responder, Tool, ToolCall, is_same_model, total_cost
from ehr_pipeline.workspace.errors import RefusalError, suggestion

ERROR = "Error: "
"""Starts the result of a tool call that was not carried out."""
REMINDER = (
    "You have not looked anything up yet. Reply now with a tool call and nothing else. "
    "You will give your answer after you have read its result."
)
"""Said once to a model that answers before any lookup. It is the same for every approach and every question."""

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
    reminded: bool = False
    tool_mode: str = "none"
    prompt_cut: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    seconds: float = 0.0
    """The provider's time. Tools have their own limit, so that one cell's slow query is never charged to another."""
    tool_seconds: float = 0.0
    version: str | None = None
    temperature: float | None = None
    evidence: list[str] = field(default_factory=list)
    """The ids of records that a prompt gave without their ids."""

    @property
    def lookups(self) -> int:
        """The calls that reached a tool, whether or not the tool could carry them out."""
        return self.tool_calls - self.protocol_errors

    @property
    def latency(self) -> float:
        """What a user would wait, without our own waits for rate limits and retries."""
        return self.seconds + self.tool_seconds

    def count(self, reply: Reply) -> None:
        """Add a turn to the tallies. Raises ProviderError if another model gave it than gave the turns before."""
        self.turns += 1
        self.tool_calls += 1 if reply.is_botched else len(reply.calls)
        self.repairs += reply.repairs
        self.tool_mode = self.tool_mode if reply.tool_mode == "none" else reply.tool_mode
        self.prompt_cut |= reply.prompt_cut
        self.input_tokens += reply.input_tokens
        self.output_tokens += reply.output_tokens
        self.cost = total_cost((self.cost, reply.cost))
        self.seconds += reply.seconds
        self.temperature = reply.temperature
        before, self.version = self.version, reply.version or self.version
        if before and self.version and not is_same_model(before, self.version):
            raise ProviderError(f"the server reported {before} and then {self.version} as the model within one cell")


async def converse(
    responder: Responder,
    episode: Episode,
    session: Session | None,
    turns: int = 20,
    seconds: float = 300.0,
    remind: bool = False,
    follow_ups: Sequence[str] = (),
    excused: Callable[[str], bool] | None = None,
) -> str:
    """Go on from `episode.messages` to the responder's last words. Out of turns or time is a ContestantError.

    With `remind`, a model that answers before any lookup is told once to make one, if it has the turns for it.
    A reply that is `excused` stands without one.
    Each follow-up is said once the message before it is answered. Each gets its own `turns`, and all share `seconds`.
    """

    def needs_lookup(reply: str) -> bool:
        return remind and not (excused and excused(reply))

    for follow_up in follow_ups:
        episode.messages[-1][FOLLOWED_UP] = True
        await _answer(responder, episode, session, turns, seconds, needs_lookup)
        episode.messages.append({"role": "user", "content": follow_up})
    return await _answer(responder, episode, session, turns, seconds, needs_lookup)


async def _answer(
    responder: Responder,
    episode: Episode,
    session: Session | None,
    turns: int,
    seconds: float,
    needs_lookup: Callable[[str], bool],
) -> str:
    tools = session.tools if session else []
    for turns_left in reversed(range(turns)):
        reply = await _next_reply(responder, episode, tools, seconds)
        if reply.calls:
            for call in reply.calls:
                started = time.monotonic()
                result = await _carry_out(call, session, episode)
                episode.tool_seconds += time.monotonic() - started
                episode.messages.append({"role": "tool", "tool_call_id": call.id, "content": result})
        elif reply.is_botched:
            episode.protocol_errors += 1
            advice = "Call it again." if tools else "Answer now."
            episode.messages.append({"role": "user", "content": f"{ERROR}Your tool call could not be read. {advice}"})
        elif tools and turns_left >= 2 and _is_before_any_lookup(reply, episode) and needs_lookup(reply.content):
            episode.reminded = True
            episode.messages.append({"role": "user", "content": REMINDER})
        else:
            return reply.content
    raise ContestantError("out of turns")


def calls_in(messages: list[Message]) -> Iterator[tuple[str, dict[str, Any], str]]:
    """Each call of a transcript that reached a tool: the tool, the arguments, and the result that was shown."""
    made: dict[str, dict[str, str]] = {}
    for message in messages:
        made |= {call["id"]: call["function"] for call in message.get("tool_calls", ())}
        call = made.get(message["tool_call_id"]) if message["role"] == "tool" else None
        if call and not message["content"].startswith(f"{ERROR}The arguments "):
            yield call["name"], json.loads(call["arguments"]), message["content"]


def lookups_in(messages: list[Message]) -> list[str]:
    """The calls that were carried out, as people write them: a query as it is, and any other as `tool(name=value)`."""
    return [
        str(arguments["query"])
        if tool.startswith("run_") and list(arguments) == ["query"]
        else f"{tool}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"
        for tool, arguments, result in calls_in(messages)
        if not result.startswith(ERROR)
    ]


async def _next_reply(responder: Responder, episode: Episode, tools: list[Tool], seconds: float) -> Reply:
    """Each turn may take the whole limit: a turn cut off at the cell's last second could not be told from a hang."""
    try:
        reply = await responder.reply(episode.messages, tools, seconds)
    except ContestantError as error:
        if error.reply:
            episode.count(error.reply)
            episode.messages.append(error.reply.message())
        raise
    except ProviderError as error:
        episode.cost = total_cost((episode.cost, error.cost))
        raise
    episode.count(reply)
    episode.messages.append(reply.message())
    if episode.seconds > seconds:
        raise OutOfTimeError(seconds)
    return reply


def _is_before_any_lookup(reply: Reply, episode: Episode) -> bool:
    is_from_a_model = reply.tool_mode != "none"  # a control reads no prompt, so its answer has no tool mode
    return is_from_a_model and bool(reply.content) and not episode.lookups and not episode.reminded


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
