"""What a model is sent and what comes back, in one shape whatever the provider or the tool mode."""

import json
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Protocol

Message = dict[str, Any]
"""A chat message in OpenAI's layout."""

CALLS_IN_TEXT = "calls_in_text"
"""Marks a transcript's message whose calls were read from its text. The model is sent the calls without that text."""

FOLLOWED_UP = "followed_up"
"""Marks a user's message after which another turn is sure to come, so that a provider may cache the prompt up to it."""

INLINE_THINKING = "inline_thinking"
"""Holds the thinking with which a message's text began, tags and all. The model is sent it back in that place."""

SENT_BACK = (
    "thinking_blocks",
    "reasoning",
    "reasoning_content",
    "reasoning_items",
    "reasoning_details",
    "extra_content",
)
"""Fields of a message that some provider requires back, unchanged, in the next request."""
SENT_BACK_WITH_A_CALL = ("extra_content", "provider_specific_fields")
CALL_IDS = "tool_call_id"
"""Stands among the refused fields where a server refuses the form of the ids that it gave its calls."""


def total_cost(costs: Iterable[float | None]) -> float | None:
    """Unknown if any part is: an unknown price is never counted as nothing."""
    parts = list(costs)
    return None if None in parts else round(float(sum(filter(None, parts))), 12)


def is_same_model(one: str, other: str) -> bool:
    """Whether two reported models are the same. LiteLLM puts the provider before the name in some replies only."""
    return f"/{one}".endswith(f"/{other}") or f"/{other}".endswith(f"/{one}")


def as_text(message: Message) -> str:
    """What a message says, with its tool calls, for people to read."""
    calls = [f"{call['function']['name']}({call['function']['arguments']})" for call in message.get("tool_calls", [])]
    return "\n".join(filter(None, [message["content"], *calls]))


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    schema: dict[str, Any]


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: dict[str, Any] | None
    """None where what the model wrote is not a JSON object."""
    written: str = ""
    extras: Message = field(default_factory=dict)
    """Fields that the provider requires back with the call, such as Gemini's signature of its thinking."""


@dataclass(frozen=True)
class Reply:
    content: str
    calls: tuple[ToolCall, ...] = ()
    repairs: int = 0
    tool_mode: str = "none"
    input_tokens: int = 0
    output_tokens: int = 0
    cost: float | None = 0.0
    """US dollars. None where the price is unknown."""
    seconds: float = 0.0
    """The provider's time, without our waits for rate limits and retries."""
    version: str | None = None
    """The model's name as the provider reported it."""
    temperature: float | None = None
    """The temperature that the provider was sent, if any."""
    prompt_cut: bool = False
    reasoning: Message = field(default_factory=dict)
    """Thinking that some providers require back, unchanged, in the next request."""
    calls_are_in_text: bool = False
    is_botched: bool = False
    """The model tried to call a tool, and not even the tool's name could be read."""

    def message(self) -> Message:
        """The reply as a turn of the transcript. Unreadable arguments are kept as text: providers insist on JSON."""
        if not self.calls:
            return {"role": "assistant", "content": self.content or ("…" if self.is_botched else "")} | self.reasoning
        calls = [
            {
                "id": call.id,
                "type": "function",
                "function": {
                    "name": call.name,
                    "arguments": json.dumps({"unreadable": call.written} if call.arguments is None else call.arguments),
                },
            }
            | call.extras
            for call in self.calls
        ]
        message: Message = {"role": "assistant", "content": self.content or None, "tool_calls": calls}
        if self.calls_are_in_text:
            message[CALLS_IN_TEXT] = True
        return message | self.reasoning


class Responder(Protocol):
    """A model or a control, as the agent loop sees it."""

    @property
    def room(self) -> int | None:
        """The tokens that a prompt may take, where that is known."""

    async def reply(self, messages: list[Message], tools: list[Tool], seconds: float) -> Reply:
        """The next turn, within `seconds` of the provider's time. Messages that do not fit are cut in place."""

    async def structured(self, messages: list[Message], schema: dict[str, Any], seconds: float) -> Reply:
        """A reply whose content should be JSON of this schema. The caller checks it: not every server enforces it."""
