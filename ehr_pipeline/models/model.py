"""A language model as a contestant: the request for its tool mode and window, and its reply read into one shape."""

import json
from dataclasses import replace
from typing import Any

from ehr_pipeline.models import gateway, prompted, reading
from ehr_pipeline.models.client import Client
from ehr_pipeline.models.completion import Completion
from ehr_pipeline.models.faults import ContestantError, OutOfTimeError, TooLongError, UnsupportedError
from ehr_pipeline.models.reply import CALLS_IN_TEXT, Message, Reply, Tool
from ehr_pipeline.models.window import count_tokens, fit, prompt_tokens
from ehr_pipeline.workspace.settings.tables import ToolMode

REPLY_TOKENS = 1024
"""What is left free in the window for the reply, unless `max_tokens` says otherwise."""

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
            extra = self._native(tools) if mode == "native" else prompted.instructions(tools, mode == "constrained")
            overhead = count_tokens(str(extra))
            cut |= bool(room and fit(messages, room - overhead))
            try:
                completion = await self.client.complete(self._request(mode, messages, tools, extra), seconds)
            except UnsupportedError:
                if self._settings.tool_mode != "auto" or mode not in _PLAINER:
                    raise
                if self._mode == mode:  # another cell may have found out first
                    self._mode = _PLAINER[mode]
            except TooLongError:
                too_long += 1
                if too_long > 4:
                    raise
                room = overhead + prompt_tokens(messages) // 2
            else:
                # Where the model had no tools and no schema, every mode sends the same request.
                ran = mode if tools or mode == "constrained" else "none"
                read = reading.read(completion, mode, tools, self._settings.repair, turn=len(messages))
                return _unless_failed(replace(read, tool_mode=ran, prompt_cut=cut), completion, seconds)

    async def structured(self, messages: list[Message], schema: dict[str, Any], seconds: float) -> Reply:
        shape = prompted.SCHEMA.format(schema=json.dumps(schema))
        if messages[0]["role"] != "system":
            messages = [{"role": "system", "content": ""}, *messages]
        cut = bool(self.room and fit(messages, self.room - count_tokens(shape)))
        request: dict[str, Any] = {"messages": prompted.as_plain_chat(messages, shape)}
        constrained = self._takes_schema
        try:
            completion = await self.client.complete(request | (_format(schema) if constrained else {}), seconds)
        except UnsupportedError:
            if not constrained:
                raise
            self._takes_schema = False
            return await self.structured(messages, schema, seconds)
        read = reading.read(completion, "prompt", [], mend=False, turn=0)
        read = replace(read, tool_mode="constrained" if constrained else "prompt", prompt_cut=cut)
        return _unless_failed(read, completion, seconds)

    def _native(self, tools: list[Tool]) -> list[dict[str, Any]]:
        # Unless told otherwise, OpenAI's Responses API makes a tool strict, and so requires its optional arguments.
        loose = {"strict": False} if gateway.may_use_responses_api(self.client.identity.litellm_id) else {}
        return [
            {
                "type": "function",
                "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema} | loose,
            }
            for tool in tools
        ]

    def _request(self, mode: ToolMode, messages: list[Message], tools: list[Tool], extra: Any) -> dict[str, Any]:
        if mode == "native":
            return {"messages": list(map(_as_sent, messages))} | ({"tools": extra} if tools else {})
        request: dict[str, Any] = {"messages": prompted.as_plain_chat(messages, extra)}
        if mode == "prompt":
            return request
        schema = prompted.reply_schema(tools)
        takes_any_schema = self.client.identity.provider == "ollama"
        return request | _format(schema if takes_any_schema else prompted.wrapped(schema))


def _format(schema: dict[str, Any]) -> dict[str, Any]:
    return {"response_format": {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}}


def _as_sent(message: Message) -> Message:
    """A model that is shown its call twice, as text and as a call, goes on to write every call twice."""
    sent = dict(message)
    if sent.pop(CALLS_IN_TEXT, False):
        sent["content"] = None
    return sent


def _unless_failed(reply: Reply, completion: Completion, seconds: float) -> Reply:
    if completion.ending == "unfinished":
        raise OutOfTimeError(seconds, replace(reply, calls=(), repairs=0))
    if completion.ending == "filtered":
        raise ContestantError("stopped by the provider's content filter", reply)
    return reply
