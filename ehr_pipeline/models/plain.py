"""Requests to an OpenAI-compatible `api_base`, sent without LiteLLM, which takes seconds to import and most of a call.

Only a request that LiteLLM would pass on unchanged goes this way, and its reply is read as LiteLLM reads it. So a cell
is the same whichever way it went, which `test_plain.py` holds.
"""

import asyncio
import json
import os
import re
import ssl
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import httpx

from ehr_pipeline.models.completion import Response

_OWN_ARGUMENTS = ("api_base", "api_key", "timeout", "max_retries", "num_retries", "extra_body")
_FINISH_REASONS = {
    **dict.fromkeys(("length", "max_tokens", "model_length", "model_context_window_exceeded"), "length"),
    **dict.fromkeys(("content_filter", "content_filtered", "refusal", "sensitive", "safety"), "content_filter"),
    **dict.fromkeys(("guardrail_intervened", "recitation", "prohibited_content", "blocklist"), "content_filter"),
}
_LEADING_THOUGHT = re.compile(r"<(?:think|thinking|budget:thinking)>(.*?)</(?:think|thinking|budget:thinking)>", re.S)

_idle_clients: dict[asyncio.AbstractEventLoop, tuple[list[httpx.AsyncClient], asyncio.Task[None]]] = {}


class EndpointError(Exception):
    """A failed request, with the attributes that LiteLLM's errors have."""

    def __init__(self, status_code: int, text: str, body: object = None, response: object = None) -> None:
        super().__init__(text)
        self.status_code, self.body, self.response = status_code, body, response


async def send(arguments: dict[str, Any]) -> Response:
    """Post the request that LiteLLM would make of these arguments. The caller limits the time."""
    body = {name: value for name, value in _given(arguments).items() if name not in _OWN_ARGUMENTS}
    body["messages"] = list(map(_given, body["messages"]))
    body |= {"model": arguments["model"].removeprefix("openai/")} | arguments.get("extra_body", {})
    key = arguments.get("api_key") or os.environ["OPENAI_API_KEY"]
    url = f"{arguments['api_base'].rstrip('/')}/chat/completions"
    headers = {"Authorization": f"Bearer {key}", "Content-Type": "application/json"}
    try:
        with _idle_client() as client:
            reply = await client.post(url, content=json.dumps(body), headers=headers)
    except (httpx.HTTPError, httpx.InvalidURL, UnicodeError) as error:  # whose words may quote the key
        raise EndpointError(500, f"Connection error ({type(error).__name__}).") from None
    return _read(reply)


def _given(fields: dict[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _read(reply: httpx.Response) -> Response:
    try:
        body = reply.json()
    except (ValueError, RecursionError):
        body = None
    error = body.get("error") if isinstance(body, dict) else None
    if not reply.is_success:
        raise EndpointError(reply.status_code, _words_of(error) or reply.text, error or body, reply)
    code = error.get("code") if isinstance(error, dict) else None
    if _words_of(error) or code is not None:  # some routers report a failure in a reply that says 200
        status = int(str(code)) if re.fullmatch(r"[45]\d\d", str(code)) else 422
        raise EndpointError(status, _words_of(error), error, reply)
    try:
        return _response(body)
    except (LookupError, TypeError, AttributeError):
        raise EndpointError(500, "The reply is not a chat completion.") from None


def _words_of(error: object) -> str:
    return str((error.get("message") if isinstance(error, dict) else error) or "")


def _response(body: dict[str, Any]) -> Response:
    choice = body["choices"][0]
    message = _given(choice["message"])
    if "reasoning" in message:
        message.setdefault("reasoning_content", message["reasoning"])
    content = message.get("content")
    if "reasoning_content" not in message and isinstance(content, str) and (thought := _LEADING_THOUGHT.match(content)):
        message |= {"reasoning_content": thought[1], "content": content[thought.end() :]}
    message["tool_calls"] = [_call(call) for call in message.get("tool_calls", ())]
    reason = str(choice.get("finish_reason"))
    return Response(
        message,
        finish_reason=_FINISH_REASONS.get(reason.lower(), "tool_calls" if message["tool_calls"] else "stop"),
        own_finish_reason=reason if reason not in ("stop", "tool_calls") else choice.get("native_finish_reason"),
        model=body.get("model"),
        usage=dict(body.get("usage") or {}),
    )


def _call(call: dict[str, Any]) -> dict[str, Any]:
    function = dict(call["function"])
    if isinstance(function.get("arguments"), dict):
        function["arguments"] = json.dumps(function["arguments"])
    return call | {"function": function}


@contextmanager
def _idle_client() -> Iterator[httpx.AsyncClient]:
    """A client of the running loop's that no other request is using.

    One shared client would do, but its pool looks at every connection for each request, which is slow with many.
    """
    loop = asyncio.get_running_loop()
    if loop not in _idle_clients:
        _idle_clients[loop] = [], loop.create_task(_close_at_the_end(loop))
    idle, _ = _idle_clients[loop]
    client = idle.pop() if idle else httpx.AsyncClient(timeout=None, verify=_ssl_context(), follow_redirects=True)
    try:
        yield client
    finally:
        idle.append(client)


@cache
def _ssl_context() -> ssl.SSLContext:
    return httpx.create_ssl_context()


async def _close_at_the_end(loop: asyncio.AbstractEventLoop) -> None:
    """Close a loop's clients when its tasks are cancelled."""
    try:
        await asyncio.Event().wait()
    finally:
        idle, _ = _idle_clients.pop(loop)
        for client in idle:
            await client.aclose()
