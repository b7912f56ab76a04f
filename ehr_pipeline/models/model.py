"""A language model as a contestant: the request for its tool mode and window, and its reply read into one shape."""

import json
import re
from dataclasses import replace
from typing import Any

from ehr_pipeline.models import gateway, prompted, repair
from ehr_pipeline.models.client import Client
from ehr_pipeline.models.faults import TooLongError, UnsupportedError
from ehr_pipeline.models.gateway import Completion
from ehr_pipeline.models.reply import Message, Reply, Tool, ToolCall
from ehr_pipeline.models.window import count_tokens, fit, prompt_tokens
from ehr_pipeline.settings import ToolMode

REPLY_TOKENS = 1024
"""What is left free in the window for the reply, unless `max_tokens` says otherwise."""
MAX_CALLS = 32
"""Tool calls read from one reply."""

_PLAINER: dict[ToolMode, ToolMode] = {"native": "constrained", "constrained": "prompt"}


class Model:
    def __init__(self, client: Client) -> None:
        self.client = client
        identity = client.identity
        self._settings = identity.settings
        usual: ToolMode = "native" if identity.observed.native_tools else "constrained"
        self._mode: ToolMode = usual if self._settings.tool_mode == "auto" else self._settings.tool_mode
        self._takes_schema = self._settings.tool_mode != "prompt"
        window = identity.window or gateway.listing(identity.litellm_id).get("max_input_tokens")
        self.room: int | None = window and window - min(self._settings.max_tokens or REPLY_TOKENS, window // 2)

    async def reply(self, messages: list[Message], tools: list[Tool], seconds: float) -> Reply:
        room, cut, too_long = self.room, False, 0
        while True:
            mode = self._mode
            extra = _native(tools) if mode == "native" else prompted.instructions(tools, mode == "constrained")
            overhead = count_tokens(str(extra))
            cut |= bool(room and fit(messages, room - overhead))
            try:
                completion, took = await self.client.complete(_request(mode, messages, tools, extra), seconds)
            except UnsupportedError:
                if self._settings.tool_mode != "auto" or mode not in _PLAINER:
                    raise
                if self._mode == mode:  # another cell may have found out first
                    self._mode = _PLAINER[mode]
            except TooLongError:
                if (too_long := too_long + 1) > 4:
                    raise
                room = overhead + prompt_tokens(messages) // 2
            else:
                # Where the model had no tools and no schema, every mode sends the same request.
                ran = mode if tools or mode == "constrained" else "none"
                read = _read(completion, mode, tools, self._settings.repair, turn=len(messages))
                return replace(read, tool_mode=ran, seconds=took, prompt_cut=cut)

    async def structured(self, messages: list[Message], schema: dict[str, Any], seconds: float) -> Reply:
        shape = prompted.SCHEMA.format(schema=json.dumps(schema))
        if messages[0]["role"] != "system":
            messages = [{"role": "system", "content": ""}, *messages]
        cut = bool(self.room and fit(messages, self.room - count_tokens(shape)))
        request: dict[str, Any] = {"messages": prompted.as_plain_chat(messages, shape)}
        constrained = self._takes_schema
        try:
            completion, took = await self.client.complete(request | (_format(schema) if constrained else {}), seconds)
        except UnsupportedError:
            if not constrained:
                raise
            self._takes_schema = False
            return await self.structured(messages, schema, seconds)
        read = _read(completion, "prompt", [], mend=False, turn=0)
        return replace(read, tool_mode="constrained" if constrained else "prompt", seconds=took, prompt_cut=cut)


def _format(schema: dict[str, Any]) -> dict[str, Any]:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}


def _native(tools: list[Tool]) -> list[dict[str, Any]]:
    return [
        {
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema},
        }
        for tool in tools
    ]


def _request(mode: ToolMode, messages: list[Message], tools: list[Tool], extra: Any) -> dict[str, Any]:
    if mode == "native":
        return {"messages": [dict(message) for message in messages]} | ({"tools": extra} if tools else {})
    request: dict[str, Any] = {"messages": prompted.as_plain_chat(messages, extra)}
    return request | _format(prompted.reply_schema(tools)) if mode == "constrained" else request


def _read(completion: Completion, mode: ToolMode, tools: list[Tool], mend: bool, turn: int) -> Reply:
    message = completion.message
    content = repair.without_thinking(message["content"])
    names = {tool.name for tool in tools}
    native = message.get("tool_calls") or ([{"function": old}] if (old := message.get("function_call")) else [])
    written = [
        (call.get("function", {}).get("name") or "", call.get("function", {}).get("arguments")) for call in native
    ]
    repairs = 0
    if not written:
        whole = repair.strict_json(content)
        if mode == "constrained" and isinstance(whole, dict) and "answer" in whole:
            answer = whole["answer"]
            content = f"ANSWER: {answer if isinstance(answer, str) else json.dumps(answer)}"
        elif tools and mode != "native" and (written := repair.as_calls(whole, names)):
            content = ""
        elif tools and mend and not _ends_with_answer(content) and (written := repair.calls_in_text(content, names)):
            repairs += 1
    calls: list[ToolCall] = []
    for number, (name, text) in enumerate(written[:MAX_CALLS]):
        arguments, mended = repair.read_arguments(text, mend)
        if mend and name not in names and (bare := name.rpartition(".")[2].strip().lower()) in names:
            name, mended = bare, True
        repairs += mended
        given = native[number].get("id") if native else None
        unique = given if given and all(given != call.id for call in calls) else f"call{turn:03}{number:02}"
        calls.append(
            ToolCall(unique, re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:64] or "_", arguments, str(text)[:2000])
        )
    return Reply(
        content,
        tuple(calls),
        repairs,
        input_tokens=completion.input_tokens,
        output_tokens=completion.output_tokens,
        cost=completion.cost,
        version=completion.version,
        reasoning={key: message[key] for key in ("thinking_blocks", "reasoning_content") if message.get(key)},
    )


def _ends_with_answer(content: str) -> bool:
    """A model that recounts a call on the way to its answer is not making it again."""
    return bool(re.match(r"\W*(final )?answer\W*:", content.rstrip("` \n").rpartition("\n")[2], re.IGNORECASE))
