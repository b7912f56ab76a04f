"""The one request builder. A request is the body of an OpenAI chat completion, whichever transport carries it."""

import hashlib
from collections.abc import Collection
from typing import Any

from ehr_pipeline.models import gateway, prompted
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.reply import CALL_IDS, CALLS_IN_TEXT, FOLLOWED_UP, INLINE_THINKING, Message, Tool
from ehr_pipeline.models.window import request_tokens
from ehr_pipeline.workspace.settings.tables import ToolMode

Body = dict[str, Any]
"""The body of a request."""

TOKEN_LIMITS = ("max_tokens", "max_completion_tokens")


def described(identity: Identity, mode: ToolMode, tools: list[Tool]) -> list[dict[str, Any]] | str:
    """Return the tools as the model is told of them: in a field of the request, or as an addition to its prompt."""
    if mode != "native":
        return prompted.instructions(tools, mode == "constrained")
    # Unless told otherwise, OpenAI's Responses API makes a tool strict, and so requires its optional arguments.
    loose = {"strict": False} if gateway.may_use_responses_api(identity.litellm_id) else {}
    return [
        {
            "type": "function",
            "function": {"name": tool.name, "description": tool.description, "parameters": tool.schema} | loose,
        }
        for tool in tools
    ]


def for_turn(identity: Identity, mode: ToolMode, messages: list[Message], tools: list[Tool]) -> Body:
    """Build the request for the next turn of a conversation."""
    told = described(identity, mode, tools)
    if not isinstance(told, str):
        request: Body = {"messages": list(map(_as_sent, messages))} | ({"tools": told} if told else {})
        followed_up = [index - len(messages) for index, message in enumerate(messages) if message.get(FOLLOWED_UP)]
        return _with_sampling(identity, _with_cache_marks(identity, request, [-1] if tools else followed_up[-1:]))
    schema = prompted.reply_schema(tools) if mode == "constrained" else None
    takes_any_schema = identity.provider == "ollama"
    return for_chat(identity, messages, told, schema and (schema if takes_any_schema else prompted.wrapped(schema)))


def for_chat(identity: Identity, messages: list[Message], addition: str, schema: dict[str, Any] | None) -> Body:
    """Build a request with no native tools. `addition` ends the system prompt, and `schema` constrains the reply."""
    request: Body = {"messages": prompted.as_plain_chat(messages, addition)}
    if schema:
        request["response_format"] = {"type": "json_schema", "json_schema": {"name": "reply", "schema": schema}}
    return _with_sampling(identity, _with_cache_marks(identity, request, []))


def without(request: Body, refused: Collection[str]) -> Body:
    """Return the request without the fields that its endpoint has refused. `max_tokens` goes by its newer name."""

    def kept(fields: dict[str, Any]) -> dict[str, Any]:
        found = {name: value for name, value in fields.items() if name not in refused or name == CALL_IDS}
        if CALL_IDS in refused:
            found |= {name: _nine_characters(found[name]) for name in ("id", CALL_IDS) if name in found}
        if found.get("tool_calls"):
            found["tool_calls"] = list(map(kept, found["tool_calls"]))
        return found

    accepted = kept(request) | {"messages": list(map(kept, request["messages"]))}
    if "max_tokens" in refused and "max_tokens" in request:
        accepted["max_completion_tokens"] = request["max_tokens"]
    return accepted


def without_token_limit(request: Body) -> Body:
    return {name: value for name, value in request.items() if name not in TOKEN_LIMITS}


def token_limit(request: Body) -> int | None:
    return next((request[name] for name in TOKEN_LIMITS if name in request), None)


def _with_cache_marks(identity: Identity, request: Body, read_again: list[int]) -> Body:
    """Mark for Claude's cache the system prompt, which cells share, and the messages that a later turn reads again.

    Writing to that cache costs a quarter more than not. Other providers cache a repeated prefix unasked.
    """
    if "claude" not in identity.litellm_id or gateway.is_direct(identity):
        return request
    marks: list[dict[str, Any]] = [{"role": "system"}, *({"index": index} for index in read_again)]
    return request | {"cache_control_injection_points": [{"location": "message", **mark} for mark in marks]}


def _with_sampling(identity: Identity, request: Body) -> Body:
    """Servers refuse a prompt and a limit that together pass the window, so the limit is lowered to what is left."""
    request = identity.sampling() | request
    if not identity.insists_on_temperature and not gateway.takes_temperature(identity):
        request.pop("temperature", None)
    for name in TOKEN_LIMITS:
        if identity.window and name in request:
            request[name] = min(request[name], max(1, identity.window - request_tokens(request)))
    return request


def _as_sent(message: Message) -> Message:
    """A model that is shown its call twice, as text and as a call, goes on to write every call twice."""
    sent = dict(message)
    sent.pop(FOLLOWED_UP, None)
    if sent.pop(CALLS_IN_TEXT, False):
        sent["content"] = None
    if thinking := sent.pop(INLINE_THINKING, None):
        sent["content"] = thinking + (sent["content"] or "")
    return sent


def _nine_characters(call_id: str) -> str:
    """Mistral's chat templates take only ids of nine letters and digits."""
    return hashlib.sha256(call_id.encode(errors="replace")).hexdigest()[:9]
