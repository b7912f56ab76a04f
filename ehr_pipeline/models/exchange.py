"""One request to a provider, and what it came to: the reply, its tokens and its cost."""

import asyncio
import math
import os
import re
import time
from contextlib import aclosing
from dataclasses import replace
from typing import Any

from ehr_pipeline.models.completion import Completion, Response, from_error, from_response, hides_what_was_written
from ehr_pipeline.models.faults import StoppedError, TransientError, classify
from ehr_pipeline.models.gateway import is_plain, listed_price, load, price, takes_temperature
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.repair import strict_json
from ehr_pipeline.models.window import count_tokens, request_tokens

_LONGEST_PAUSE = 30.0
"""Seconds without a word, at the end of its time, after which a model no longer counts as writing."""
_WRITING = ("content", "reasoning_content", "thinking_blocks", "tool_calls")
_USAGE = ("prompt_tokens", "completion_tokens", "cost", "is_byok", "cost_details")
_BOTCHED_AT_BEDROCK = re.compile(r'"stopReason": ?"malformed_')


async def complete(identity: Identity, request: dict[str, Any], seconds: float) -> Completion:
    """Send one request. Raises TimeoutError after `seconds`, or what `faults.classify` makes of a failure."""
    arguments = arguments_for(identity, request, seconds)
    bodies: list[object] = []
    # Of a botched call, LiteLLM leaves out Gemini's tokens and Bedrock's reason for stopping.
    if "gemini" in identity.litellm_id or identity.provider == "bedrock":
        arguments["logger_fn"] = lambda call: bodies.append(call.get("original_response"))
    async with asyncio.timeout(seconds):
        try:
            response = await _send(identity, arguments)
        except TransientError:
            raise
        except Exception as error:
            return _from_failure(identity, arguments, error, bodies[-1] if bodies else None)
    completion = _from_response(identity, arguments, response)
    if bodies and _BOTCHED_AT_BEDROCK.search(str(bodies[-1])):
        return replace(completion, ending="botched")
    return completion


async def _send(identity: Identity, arguments: dict[str, Any]) -> Response:
    if is_plain(identity):
        from ehr_pipeline.models import plain

        return await plain.send(arguments)
    return _of_litellm(await load().acompletion(**arguments))


async def stream(identity: Identity, request: dict[str, Any], seconds: float) -> Completion:
    """As `complete`, but a model that is still writing after `seconds` gives an unfinished completion."""
    arguments = arguments_for(identity, request, seconds)
    litellm = await asyncio.to_thread(load)  # streams are rare, so all go through it, and it may not be imported yet
    chunks: list[Any] = []
    last_wrote = None
    try:
        async with asyncio.timeout(seconds):
            try:
                arriving = await litellm.acompletion(**arguments, stream=True, stream_options={"include_usage": True})
                async with aclosing(arriving):
                    async for chunk in arriving:
                        chunks.append(chunk)
                        if any(choice.delta.get(part) for choice in chunk.choices for part in _WRITING):
                            last_wrote = time.monotonic()
            except Exception as error:
                return _from_failure(identity, arguments, error, None)
    except TimeoutError:
        if last_wrote is None or time.monotonic() - last_wrote > min(_LONGEST_PAUSE, seconds / 2):
            raise
        written = from_response(_of_litellm(litellm.stream_chunk_builder(chunks)))
        return _with_usage(identity, arguments, replace(written, ending="unfinished"))
    if last_wrote is None:
        raise TransientError("the reply is empty")
    return _from_response(identity, arguments, _of_litellm(litellm.stream_chunk_builder(chunks)))


def arguments_for(identity: Identity, request: dict[str, Any], seconds: float) -> dict[str, Any]:
    """All that LiteLLM is given. A temperature of None in the request leaves the temperature out."""
    arguments = identity.sampling() | request | _connection(identity)
    is_refused = not identity.insists_on_temperature and not takes_temperature(identity)
    if is_refused or arguments.get("temperature") is None:
        arguments.pop("temperature", None)
    if identity.provider == "ollama":
        arguments["num_ctx"] = identity.window
    if identity.provider == "vertex_ai" and "codestral" in identity.litellm_id:
        # LiteLLM checks the arguments against Codestral's API for completing code, which has no tools.
        arguments["allowed_openai_params"] = ["tools"]
    if "claude" in identity.litellm_id:  # other providers cache a repeated prefix unasked
        arguments["cache_control_injection_points"] = [
            {"location": "message", "role": "system"},
            {"location": "message", "index": -1},
        ]
    return arguments | {"model": identity.litellm_id, "timeout": seconds + 5, "max_retries": 0, "num_retries": 0}


def _of_litellm(response: Any) -> Response:
    if not response.choices:
        raise TransientError("the reply has no choices")
    choice, usage = response.choices[0], getattr(response, "usage", None)
    return Response(
        choice.message.model_dump(exclude_none=True),
        choice.finish_reason,
        own_finish_reason=(getattr(choice, "provider_specific_fields", None) or {}).get("native_finish_reason"),
        model=response.model,
        usage={name: getattr(usage, name, None) for name in _USAGE},
        computed_cost=response._hidden_params.get("response_cost") or 0.0,
    )


def _from_response(identity: Identity, arguments: dict[str, Any], response: Response) -> Completion:
    completion = replace(from_response(response), version=response.model)
    tokens = (_count(response.usage.get("prompt_tokens")), _count(response.usage.get("completion_tokens")))
    completion = _with_usage(identity, arguments, completion, *tokens)
    if identity.provider == "ollama" and arguments.get("tools") and hides_what_was_written(completion):
        completion = replace(completion, ending="botched")  # Ollama drops a call that it cannot parse, with no error
    if (reported := _reported_cost(response.usage)) is not None:
        return replace(completion, cost=reported)
    # LiteLLM's figure knows cache discounts, but trusts any token count.
    computed = response.computed_cost
    if is_plain(identity):  # a proxy's own name for a model has no price, but the name in its reply may have
        computed = listed_price(f"openai/{response.model}", *tokens) or 0.0
    is_sound = computed > 0 and tokens == (completion.input_tokens, completion.output_tokens)
    if is_sound and identity.settings.input_price is None:
        return replace(completion, cost=float(computed))
    return completion


def _count(tokens: object) -> int:
    return int(tokens) if isinstance(tokens, int | float) and math.isfinite(tokens) else 0


def _from_failure(identity: Identity, arguments: dict[str, Any], error: Exception, body: object) -> Completion:
    """Raises the fault, unless the error is the provider's report of the model's own doing."""
    status, text = getattr(error, "status_code", 500), str(error)
    if len(arguments.get("api_key", "")) > 7:
        text = text.replace(arguments["api_key"], "[redacted]")
    completion = from_error(status, text, getattr(error, "body", None))
    if completion is None:
        response_headers = getattr(getattr(error, "response", None), "headers", {})
        headers = getattr(error, "litellm_response_headers", None) or response_headers
        raise classify(identity.name, status, text, headers) from None
    reply = strict_json(body) if isinstance(body, str) else None
    usage = (reply.get("usageMetadata") or {}) if isinstance(reply, dict) else {}
    input_tokens = usage.get("promptTokenCount", 0)
    return _with_usage(identity, arguments, completion, input_tokens, usage.get("totalTokenCount", 0) - input_tokens)


def _with_usage(
    identity: Identity, arguments: dict[str, Any], completion: Completion, input_tokens: int = 0, output_tokens: int = 0
) -> Completion:
    """Tokens that the provider left out, or gave as less than none, are estimated, so that the call is still paid."""
    message = completion.message
    if input_tokens <= 0:
        input_tokens = request_tokens(arguments)
    if output_tokens <= 0:
        output_tokens = sum(count_tokens(str(message.get(part) or "")) for part in _WRITING)
    return replace(
        completion,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        cost=price(identity, input_tokens, output_tokens),
        temperature=arguments.get("temperature") if takes_temperature(identity) else None,
    )


def _connection(identity: Identity) -> dict[str, Any]:
    connection = {"api_base": identity.api_base} if identity.api_base else {}
    if variable := identity.settings.api_key_env:
        if not os.environ.get(variable):
            raise StoppedError(f"{identity.name} is stopped because {variable} is not set: put its API key there.")
        connection["api_key"] = os.environ[variable]
    elif identity.api_base and identity.provider == "openai" and not os.environ.get("OPENAI_API_KEY"):
        connection["api_key"] = "none"  # a local server needs none, but the client insists on one
    return connection


def _reported_cost(usage: dict[str, Any]) -> float | None:
    """The provider's own figure. With one's own key, OpenRouter's is only its fee, and the rest is billed upstream."""
    cost = usage.get("cost")
    if not isinstance(cost, int | float) or not 0 <= cost < math.inf:
        return None
    if not usage.get("is_byok"):
        return float(cost)
    upstream = (usage.get("cost_details") or {}).get("upstream_inference_cost")
    return float(cost + upstream) if isinstance(upstream, int | float) and upstream >= 0 else None
