"""The one reader of responses: what a request came to, what it cost, and whose doing it is if that is no reply.

An outcome is put down to the model only on evidence. Whatever is not understood here is the provider's fault.
"""

import json
import math
import re
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any, Literal

from ehr_pipeline.models import destination, gateway
from ehr_pipeline.models.faults import DETAILS, BrokenOffError, ProviderError, TransientError, classify
from ehr_pipeline.models.identity import Identity
from ehr_pipeline.models.repair import ends_with_answer, json_values, strict_json
from ehr_pipeline.models.reply import Message, is_same_model
from ehr_pipeline.models.request import Body
from ehr_pipeline.models.window import count_tokens, request_tokens

MAX_REPLY_CHARACTERS = 200_000
_MOST_TOKENS_OF_SILENCE = 8

_THOUGHTS = ("reasoning_content", "reasoning", "thinking_blocks", "reasoning_items")
WRITING = ("content", "tool_calls", *_THOUGHTS)
"""The fields of a message that a model writes."""

Finish = Literal["finished", "cut", "unexplained", "botched", "filtered", "unfinished"]
"""`cut`: it reached its limit of tokens. `unexplained`: the provider gave no known reason why it ended. `botched`: the
provider could not read the call that the model wrote. `filtered`: a content filter left no reply. `unfinished`: the
model was still writing when its time ran out."""

_ENDINGS: dict[Finish, str] = {
    "finished": "stop tool_calls function_call tool_use end_turn stop_sequence eos eos_token complete",
    "cut": "length max_tokens model_length model_context_window_exceeded",
    "filtered": "content_filter content_filtered refusal sensitive safety guardrail_intervened recitation "
    "prohibited_content blocklist",
}
_BROKEN_OFF = {"error", "abort", "network_error", "insufficient_system_resource", "missing_thought_signature"}
"""Finish reasons of Mistral, vLLM, Z.ai, DeepSeek and Gemini."""
_BOTCHED = re.compile(
    r"MALFORMED_(FUNCTION_CALL|RESPONSE)|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS"  # Gemini
    r"|tool_use_failed|json_validate_failed|output_parse_failed"  # Groq
    r"|error parsing tool call"  # Ollama
    r"|does not match the expected [\w -]+ format|Failed to parse input at pos"  # llama.cpp
    r"|invalid sequence as part of ToolUse|malformed_(tool_use|model_output)"  # Bedrock
)
_FILTERED = {
    400: re.compile(r"content[_ ](filter|policy|management policy)|violating our usage policy|flagged (for|by)", re.I),
    403: re.compile(r"requires moderation|flagged by moderation", re.I),  # OpenRouter
}
_THINKS_APART = re.compile(r"claude|^(anthropic|bedrock|gemini|vertex_ai)")
"""These never pass an answer off as thinking, and end a turn with no content as a matter of course."""


@dataclass
class Response:
    """What came back from one request. A transport fills it in."""

    status: int | None = None
    """None where no HTTP response was seen."""
    headers: Mapping[str, str] = field(default_factory=dict)
    text: str = ""
    translated: dict[str, Any] | None = None
    """The reply as one OpenAI chat completion, where it came as a stream or through LiteLLM."""
    listed_cost: float = 0.0
    """What LiteLLM makes of the usage, with its discounts for a cached prompt."""
    failure: Exception | None = None
    is_unfinished: bool = False
    seconds: float = 0.0
    """How long the server took. It is 0 where a library reached it by other means than our wire."""


@dataclass(frozen=True)
class Completion:
    message: Message
    ending: Finish = "finished"
    fault: ProviderError | None = None
    """Why this is no reply of the model's, though it must be paid for."""
    input_tokens: int = 0
    output_tokens: int = 0
    tokens_read: int = 0
    """The server's own count of the prompt, or 0 if it gave none or may have left a cached part out of it."""
    is_from_ollama: bool = False
    cost: float | None = None
    version: str | None = None
    temperature: float | None = None
    """The temperature that the provider was sent, if any."""
    seconds: float = 0.0


def read(identity: Identity, request: Body, response: Response) -> Completion:
    """Return the completion in a response. Raises what `faults.classify` makes of a refusal."""
    said = _object(strict_json(response.text))
    body = _chat_completion(request, said, response.translated)
    if body is None or (response.status or 200) >= 300:
        completion = _from_error(identity, response, said)
    else:
        completion = replace(_from_choice(body, said, response), version=_version(response, said))
    usage = _object((body or {}).get("usage"))
    reported = _reported_tokens(usage, said)
    input_tokens = reported[0] or request_tokens(request)
    output_tokens = reported[1] or sum(count_tokens(str(completion.message.get(part) or "")) for part in WRITING)
    may_omit_cache = usage.get("cache_read_input_tokens") or usage.get("prompt_tokens_details")
    is_from_ollama = (body or {}).get("system_fingerprint") == "fp_ollama"
    completion = replace(
        completion,
        input_tokens=input_tokens,
        output_tokens=output_tokens,
        tokens_read=0 if may_omit_cache and not is_from_ollama else reported[0],
        is_from_ollama=is_from_ollama,
        temperature=request.get("temperature") if gateway.takes_temperature(identity) else None,
    )
    completion = replace(completion, cost=_cost(identity, response, usage, completion, is_counted=all(reported)))
    if completion.ending in ("finished", "unexplained") and _is_empty(completion.message) and not completion.fault:
        return _from_silence(identity, request, completion)
    return completion


def _chat_completion(request: Body, said: dict[str, Any], translated: dict[str, Any] | None) -> Message | None:
    """The server's own words where they are in OpenAI's layout, since LiteLLM drops and renames some of them.

    For a reply schema it is LiteLLM's, which for some providers asks for a tool call and turns that into the content.
    """
    for body in (translated, said) if "response_format" in request else (said, translated):
        choices = (body or {}).get("choices")
        if isinstance(choices, list) and choices and isinstance(_object(choices[0]).get("message"), dict):
            return body
    return None


def _from_choice(body: dict[str, Any], said: dict[str, Any], response: Response) -> Completion:
    choice = body["choices"][0]
    message = _message(choice["message"])
    if message is None:
        return Completion({"content": ""}, fault=TransientError("the reply's content or calls are of no known form"))
    # LiteLLM keeps the provider's own reason apart, and loses Bedrock's.
    own = _object(choice.get("provider_specific_fields")) | choice
    reasons = [
        str(each) for each in (choice.get("finish_reason"), own.get("native_finish_reason"), said.get("stopReason"))
    ]
    if any(map(_BOTCHED.search, reasons)):
        return Completion(message, "botched")
    error = choice.get("error") or _error_in(body)
    if error or _BROKEN_OFF.intersection(map(str.lower, reasons)):
        return Completion(message, fault=TransientError("the provider broke off the reply"))
    if response.is_unfinished:
        return Completion(message, "unfinished")
    known = (ending for ending, words in _ENDINGS.items() if reasons[0].lower() in words.split())
    ending: Finish = next(known, "unexplained")
    return Completion(message, "finished" if ending == "filtered" and not _is_empty(message) else ending)


def _message(given: Message) -> Message | None:
    """Return the message with its content as text and without empty calls, or None if it has no known form."""
    message = {name: value for name, value in given.items() if value is not None}
    refusal = message.get("refusal") or _object(message.get("provider_specific_fields")).get("refusal")
    content, calls = message.get("content") or refusal or "", message.get("tool_calls") or []
    if isinstance(content, list):
        parts = (part if isinstance(part, dict) else {"text": part} for part in content)
        content = "".join(str(part.get("text") or "") for part in parts if "text" in str(part.get("type", "text")))
    if not isinstance(content, str) or not isinstance(calls, list):
        return None
    calls = calls or [{"function": message.get("function_call")}]
    return message | {"content": _shortened(content), "tool_calls": list(filter(_holds_something, calls))}


def _holds_something(call: object) -> bool:
    """Some servers add a call with no name and no arguments to an ordinary answer."""
    function = _object(_object(call).get("function"))
    return bool(function.get("name")) or function.get("arguments") not in (None, "", "{}", {})


def _from_silence(identity: Identity, request: Body, completion: Completion) -> Completion:
    """Tell a model that said nothing from a server that lost what it said."""
    message = completion.message
    has_thoughts = any(message.get(name) for name in _THOUGHTS)
    if _THINKS_APART.search(identity.litellm_id):
        if has_thoughts or completion.output_tokens:
            return completion
    elif has_thoughts:
        thought = str(message.get("reasoning_content") or message.get("reasoning") or "").strip()
        is_json = isinstance(strict_json(thought), dict)
        if is_json or ends_with_answer(thought):
            answer = thought if is_json else thought.rstrip("` \n").rpartition("\n")[2]
            return replace(completion, message=message | {"content": _shortened(answer)})
        lost = "the server gave the whole reply as reasoning, and no answer: check its reasoning parser"
        return replace(completion, fault=ProviderError(lost))
    elif identity.provider == "ollama" and completion.output_tokens:
        # Ollama drops a call that it cannot parse, with no error.
        has_written = "tools" in request and completion.output_tokens > _MOST_TOKENS_OF_SILENCE
        return replace(completion, ending="botched") if has_written else completion
    return replace(completion, fault=TransientError("the reply is empty"))


def _from_error(identity: Identity, response: Response, said: dict[str, Any]) -> Completion:
    """Raise the fault, unless the provider's own error reports the model's doing."""
    status, text = response.status, response.text
    error = _error_in(said) or said
    if status is None:
        status, text = getattr(response.failure, "status_code", 500), str(response.failure)
    elif status < 300:
        if _BOTCHED.search(str([_object(each).get("finishReason") for each in said.get("candidates") or ()])):
            return Completion({"content": ""}, "botched")  # LiteLLM makes an error of Gemini's reason
        if not _error_in(said):
            raise BrokenOffError("the reply is not a whole chat completion")
        code = str(_object(error).get("code"))  # some routers report a failure in a reply that says 200
        status = int(code) if re.fullmatch(r"[45]\d\d", code) else 422
    elif not said and (status == 403 or (status == 400 and text.lstrip().startswith("<"))):
        raise ProviderError(f"status {status} from a firewall or proxy, it seems: the reply is not the provider's JSON")
    if said:
        words = _object(error).get("message", error if isinstance(error, str) else "")
        text = DETAILS.join(filter(None, [str(words or ""), json.dumps(error, ensure_ascii=False)]))
        if status != 429 and _BOTCHED.search(text):
            return Completion({"content": _shortened(str(_object(error).get("failed_generation") or ""))}, "botched")
        if status in _FILTERED and _FILTERED[status].search(text):
            return Completion({"content": ""}, "filtered")
    if len(key := destination.api_key(identity) or "") > 7:
        text = text.replace(key, "[redacted]")
    raise classify(identity.name, status, text, response.headers)


def _error_in(body: dict[str, Any]) -> object:
    error = body.get("error")
    return error if not isinstance(error, dict) or any(error.values()) else None


def _version(response: Response, said: dict[str, Any]) -> str | None:
    """Return the model that the server reports. LiteLLM's spelling of it is kept, as stored cells have that."""
    first = said or _object(next(json_values(response.text), None))  # the first event of a stream
    first = _object(first.get("message")) | _object(first.get("response")) | first
    reported, translated = first.get("model") or first.get("modelVersion"), (response.translated or {}).get("model")
    if not isinstance(reported, str) or not reported:
        return translated if said or response.status is None else None
    return translated if translated and is_same_model(translated, reported) else reported


def _reported_tokens(usage: dict[str, Any], said: dict[str, Any]) -> tuple[int, int]:
    """Return the tokens in and out, with 0 for a count that is missing or absurd."""
    counts = [usage.get("prompt_tokens"), usage.get("completion_tokens")]
    if not usage and (gemini := _object(said.get("usageMetadata"))):  # which LiteLLM leaves out for a botched call
        counts = [gemini.get("promptTokenCount"), gemini.get("totalTokenCount", 0) - gemini.get("promptTokenCount", 0)]
    tokens_in, tokens_out = (int(count or 0) if _is_amount(count) else 0 for count in counts)
    return tokens_in, tokens_out


def _cost(
    identity: Identity, response: Response, usage: dict[str, Any], completion: Completion, is_counted: bool
) -> float | None:
    """The provider's own figure, or else the user's prices, or else LiteLLM's."""
    tokens = completion.input_tokens, completion.output_tokens
    if (reported := _reported_cost(usage)) is not None:
        return reported
    if identity.settings.input_price is None and is_counted:
        by_proxy = strict_json(response.headers.get("x-litellm-response-cost", ""))
        if _is_amount(by_proxy) and by_proxy:
            return float(by_proxy)
        if response.listed_cost > 0:
            return float(response.listed_cost)
    price = gateway.price(identity, *tokens)
    if price is None and gateway.is_direct(identity):  # a proxy's own name has no price, but the one in its reply may
        return gateway.listed_price(f"openai/{completion.version}", *tokens)
    return price


def _reported_cost(usage: dict[str, Any]) -> float | None:
    """With one's own key, OpenRouter's figure is only its fee, and the rest is billed upstream."""
    parts = [usage.get("cost")]
    if usage.get("is_byok"):
        parts.append(_object(usage.get("cost_details")).get("upstream_inference_cost"))
    return float(sum(filter(None, parts))) if all(map(_is_amount, parts)) else None


def _is_amount(value: Any) -> bool:
    return isinstance(value, int | float) and 0 <= value < math.inf


def _object(value: object) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _is_empty(message: Message) -> bool:
    return not (message["content"].strip() or message.get("tool_calls"))


def _shortened(content: str) -> str:
    if len(content) <= MAX_REPLY_CHARACTERS:
        return content
    half = MAX_REPLY_CHARACTERS // 2
    return f"{content[:half]}\n[… cut …]\n{content[-half:]}"
