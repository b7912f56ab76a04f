"""What one request to a provider came to, and whose doing it is when that is no ordinary reply."""

import json
import re
from dataclasses import dataclass
from typing import Any, Literal

from ehr_pipeline.models.faults import TransientError
from ehr_pipeline.models.repair import json_values
from ehr_pipeline.models.reply import Message

MAX_REPLY_CHARACTERS = 200_000
_MOST_TOKENS_OF_SILENCE = 8

Ending = Literal["finished", "botched", "filtered", "unfinished", "broken off"]
"""`botched`: the provider could not read the call that the model wrote. `filtered`: a content filter left no reply.
`unfinished`: the model was still writing when its time ran out. These are the model's doing, and are paid for.
`broken off`: the provider failed part of the way through. That is paid for too, but is asked again."""

_BOTCHED = re.compile(
    r"MALFORMED_(FUNCTION_CALL|RESPONSE)|UNEXPECTED_TOOL_CALL|TOO_MANY_TOOL_CALLS"  # Gemini
    r"|tool_use_failed|json_validate_failed|output_parse_failed"  # Groq
    r"|error parsing tool call"  # Ollama
    r"|invalid sequence as part of ToolUse"  # Bedrock
)
_BROKEN_OFF = {"error", "abort", "network_error", "insufficient_system_resource", "missing_thought_signature"}
"""Finish reasons of Mistral, vLLM, Z.ai, DeepSeek and Gemini that LiteLLM passes off as an ordinary stop."""
_FILTERED = re.compile(
    r"ContentPolicyViolation|content[_ ](filter|policy|management policy)|violating our usage policy"
    r"|flagged (for|by)|requires moderation",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Completion:
    message: Message
    finish_reason: str | None = None
    ending: Ending = "finished"
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = None
    version: str | None = None
    temperature: float | None = None
    """The temperature that the provider was sent, if any."""
    seconds: float = 0.0


@dataclass(frozen=True)
class Response:
    """A provider's reply in OpenAI's terms, whether it came through LiteLLM or not."""

    message: Message
    finish_reason: str | None
    own_finish_reason: str | None
    """The provider's own word for it, which can say more."""
    model: str | None
    usage: dict[str, Any]
    computed_cost: float = 0.0
    """What LiteLLM makes of the usage. It is 0 for a model that it does not know."""


def from_response(response: Response) -> Completion:
    """The completion in a response, before its tokens and cost are known."""
    message, own_reason = dict(response.message), response.own_finish_reason
    refusal = message.get("refusal") or (message.get("provider_specific_fields") or {}).get("refusal")
    content = message.get("content") or refusal or ""
    if not isinstance(content, str):
        raise TransientError("the reply's content is not text")
    message["content"] = _shortened(content)
    ending: Ending = "finished"
    if _BOTCHED.search(str(own_reason)):
        ending = "botched"
    elif str(own_reason).lower() in _BROKEN_OFF:
        ending = "broken off"
    elif response.finish_reason == "content_filter" and _is_empty(message):
        ending = "filtered"
    return Completion(message, response.finish_reason, ending)


def from_error(status: int, text: str, body: object) -> Completion | None:
    """The completion that an error stands for, where the provider reports the model's own doing as an error."""
    found = body or next(json_values(text), None)  # LiteLLM gives the body, or else quotes it
    details = found.get("error", found) if isinstance(found, dict) else None
    if not isinstance(details, dict):
        details = {}
    words = f"{text} {json.dumps(details, default=str)}"
    if status != 429 and _BOTCHED.search(words):
        return Completion({"content": _shortened(str(details.get("failed_generation") or ""))}, ending="botched")
    if status in (400, 403) and _FILTERED.search(text):
        return Completion({"content": ""}, ending="filtered")
    return None


def is_lost(completion: Completion, litellm_id: str) -> bool:
    """Whether a reply is cut short or empty by the provider's fault, and not by the model's saying nothing."""
    message = completion.message
    if completion.ending == "broken off":
        return True
    if not _is_empty(message) or completion.ending != "finished" or completion.finish_reason == "length":
        return False
    # These end a turn with no content as a matter of course. From others, it is how an overloaded gateway fails.
    may_say_nothing = re.search(r"claude|^(anthropic|bedrock|gemini|vertex_ai|ollama)", litellm_id)
    return not (_has_thoughts(message) or (may_say_nothing and completion.output_tokens > 0))


def hides_what_was_written(completion: Completion) -> bool:
    """Whether a reply is empty although the model wrote more than it takes to end a turn."""
    is_blank = _is_empty(completion.message) and not _has_thoughts(completion.message)
    return is_blank and completion.output_tokens > _MOST_TOKENS_OF_SILENCE


def _has_thoughts(message: Message) -> bool:
    return any(message.get(key) for key in ("reasoning_content", "thinking_blocks", "reasoning_items"))


def _is_empty(message: Message) -> bool:
    return not (message["content"].strip() or message.get("tool_calls") or message.get("function_call"))


def _shortened(content: str) -> str:
    if len(content) <= MAX_REPLY_CHARACTERS:
        return content
    half = MAX_REPLY_CHARACTERS // 2
    return f"{content[:half]}\n[… cut …]\n{content[-half:]}"
