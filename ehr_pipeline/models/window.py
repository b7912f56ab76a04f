"""Counting tokens without the model's tokenizer, and cutting a prompt ourselves before a server does it silently."""

import json
import re
import string
from typing import Any

from ehr_pipeline.models.faults import TooLongError
from ehr_pipeline.models.reply import Message

REPLY_TOKENS = 1024
"""What a reply is taken to need, unless `max_tokens` says otherwise."""
CUT_MARK = "\n[… cut to fit the context window …]\n"
_KEEP = 600
"""Characters kept at the end of a cut message, where the question or a reply's totals stand."""

_LETTERS = (string.ascii_letters + " ").encode()


def count_tokens(text: str) -> int:
    """An estimate on the high side: records are full of digits and signs, which some tokenizers take one by one."""
    data = text.encode(errors="replace")
    signs = len(data.translate(None, _LETTERS))
    return signs + (len(data) - signs + 3) // 4


def fewest_tokens(text: str) -> int:
    """An estimate on the low side: a token for each word, number and run of signs, and five characters to a token."""
    return min(len(re.findall(r"[^\W\d_]+|\d{1,3}|[^\w\s]{2,}", text)), len(text) // 5)


def prompt_tokens(messages: list[Message]) -> int:
    return sum(
        8
        + count_tokens((message["content"] or "") + (json.dumps(calls) if (calls := message.get("tool_calls")) else ""))
        for message in messages
    )


def request_tokens(request: dict[str, Any]) -> int:
    return prompt_tokens(request["messages"]) + count_tokens(str(request.get("tools", "")))


def fit(messages: list[Message], room: int) -> bool:
    """Shorten the longest messages in place, never the instructions, until all fit. True if anything was cut."""
    cut = False
    while (over := prompt_tokens(messages) - room) > 0:
        longest = max((m for m in messages if m["role"] != "system"), key=lambda m: len(m["content"] or ""))
        text = longest["content"] or ""
        if len(text) <= _KEEP + len(CUT_MARK):
            raise TooLongError("the prompt does not fit the model's window, even when cut: check its context_window")
        share = max(0.5, 0.95 - over / count_tokens(text))
        longest["content"] = text[: max(0, int(len(text) * share) - _KEEP - len(CUT_MARK))] + CUT_MARK + text[-_KEEP:]
        cut = True
    return cut
