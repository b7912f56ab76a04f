"""A language model as a `Responder`: it is asked in its tool mode and within its window, and its reply is read."""

import json
import re
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from ehr_pipeline.models import gateway, prompted, reading, request
from ehr_pipeline.models.client import Client
from ehr_pipeline.models.completion import Completion
from ehr_pipeline.models.faults import ContestantError, OutOfTimeError, ProviderError, TooLongError, UnsupportedError
from ehr_pipeline.models.reply import Message, Reply, Tool
from ehr_pipeline.models.request import Body
from ehr_pipeline.models.window import REPLY_TOKENS, count_tokens, fit, prompt_tokens
from ehr_pipeline.workspace.settings.tables import ToolMode

_PLAINER: dict[ToolMode, ToolMode] = {"native": "constrained", "constrained": "prompt"}
_MOST_HALVINGS = 4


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
        identity, mode = self.client.identity, self._mode
        build = partial(request.for_turn, identity, mode, messages, tools)
        overhead = count_tokens(str(request.described(identity, mode, tools)))
        try:
            completion, cut = await self._within_window(build, messages, overhead, seconds)
        except UnsupportedError:
            if self._settings.tool_mode != "auto" or mode not in _PLAINER:
                raise
            if self._mode == mode:  # another cell may have found out first
                self._mode = _PLAINER[mode]
            return await self.reply(messages, tools, seconds)
        # Where the model had no tools and no schema, every mode sends the same request.
        ran = mode if tools or mode == "constrained" else "none"
        read = reading.read(completion, mode, tools, self._settings.repair, turn=len(messages))
        if completion.ending == "unexplained" and not read.calls and _lacks_answer(messages, read):
            error = ProviderError("the reply ends before any answer, and the provider does not say why")
            error.cost = read.cost
            raise error
        return _unless_failed(replace(read, tool_mode=ran, prompt_cut=cut), completion, seconds)

    async def structured(self, messages: list[Message], schema: dict[str, Any], seconds: float) -> Reply:
        shape, constrained = prompted.SCHEMA.format(schema=json.dumps(schema)), self._takes_schema
        if messages[0]["role"] != "system":
            messages = [{"role": "system", "content": ""}, *messages]
        build = partial(request.for_chat, self.client.identity, messages, shape, schema if constrained else None)
        try:
            completion, cut = await self._within_window(build, messages, count_tokens(shape), seconds)
        except UnsupportedError:
            if not constrained:
                raise
            self._takes_schema = False
            return await self.structured(messages, schema, seconds)
        read = reading.read(completion, "prompt", [], mend=False, turn=0)
        read = replace(read, tool_mode="constrained" if constrained else "prompt", prompt_cut=cut)
        return _unless_failed(read, completion, seconds)

    async def _within_window(
        self, build: Callable[[], Body], messages: list[Message], overhead: int, seconds: float
    ) -> tuple[Completion, bool]:
        """Return the completion, and whether the messages had to be cut for it."""
        try:
            cut = bool(self.room and fit(messages, self.room - overhead))
        except TooLongError:
            if any(message["role"] == "assistant" for message in messages):
                raise ContestantError("its turns have filled the model's window") from None
            raise
        for _ in range(_MOST_HALVINGS):
            try:
                return await self._with_what_fits(build(), seconds), cut
            except TooLongError:
                cut |= fit(messages, prompt_tokens(messages) // 2)
        return await self._with_what_fits(build(), seconds), cut

    async def _with_what_fits(self, asked: Body, seconds: float) -> Completion:
        """Where the prompt and `max_tokens` together pass the server's window, the reply gets what is left of it."""
        try:
            return await self.client.complete(asked, seconds)
        except TooLongError:
            if not request.token_limit(asked):
                raise
        return await self.client.complete(request.without_token_limit(asked), seconds)


def _lacks_answer(messages: list[Message], reply: Reply) -> bool:
    """Whether the prompt asks for a marked answer, and the reply has none."""
    return "ANSWER:" in (messages[0]["content"] or "") and not re.search(r"answer\W*:\W*\w", reply.content, re.I)


def _unless_failed(reply: Reply, completion: Completion, seconds: float) -> Reply:
    if completion.ending == "unfinished":
        raise OutOfTimeError(seconds, replace(reply, calls=(), repairs=0))
    if completion.ending == "filtered":
        raise ContestantError("stopped by the provider's content filter", reply)
    return reply
