"""Reading a completion as a turn of the conversation: its words, its tool calls, and what must be sent back."""

import json
import re
from typing import Any

from ehr_pipeline.models import prompted, repair
from ehr_pipeline.models.completion import Completion
from ehr_pipeline.models.reply import INLINE_THINKING, SENT_BACK, SENT_BACK_WITH_A_CALL, Message, Reply, Tool, ToolCall
from ehr_pipeline.workspace.settings.tables import ToolMode

MAX_CALLS = 32
"""Tool calls read from one reply."""


def read(completion: Completion, mode: ToolMode, tools: list[Tool], mend: bool, turn: int) -> Reply:
    """With `mend`, a call that is written almost right is read as a call, and counted as a repair."""
    content = repair.without_thinking(completion.message["content"])
    calls = completion.message.get("tool_calls") or []
    is_last_call_cut = bool(calls) and completion.ending == "cut"
    calls_are_in_text, is_botched = False, completion.ending == "botched"
    if not calls and mode != "native":
        content, calls = _read_prompted(content, mode, tools)
    # A model that recounts a call on the way to its answer is not making it again.
    if not calls and tools and mend and not repair.ends_with_answer(content):
        names = {tool.name for tool in tools}
        written = repair.calls_in_text(content, names) or repair.fenced_query(
            content, tools, completion.ending == "cut"
        )
        calls = _as_native(written)
        calls_are_in_text = bool(calls)
        is_botched |= repair.begins_a_call(content, names) and "ANSWER:" not in content

    repairs = int(calls_are_in_text)
    read_calls: list[ToolCall] = []
    for number, call in enumerate(calls[:MAX_CALLS]):
        function = call.get("function", {})
        name, arguments, mended = _read_function(function, tools, mend)
        if is_last_call_cut and call is calls[-1]:  # a server may have closed its JSON in the middle of a query
            arguments, mended = None, False
        repairs += mended
        call_id = call.get("id")
        if not call_id or not isinstance(call_id, str) or any(call_id == earlier.id for earlier in read_calls):
            call_id = f"call{turn:03}{number:02}"
        extras = {key: call[key] for key in SENT_BACK_WITH_A_CALL if call.get(key)}
        read_calls.append(ToolCall(call_id, name, arguments, str(function.get("arguments"))[:2000], extras))

    return Reply(
        content,
        tuple(read_calls),
        repairs,
        input_tokens=completion.input_tokens,
        output_tokens=completion.output_tokens,
        cost=completion.cost,
        seconds=completion.seconds,
        version=completion.version,
        temperature=completion.temperature,
        reasoning=_reasoning(completion.message),
        calls_are_in_text=calls_are_in_text,
        is_botched=is_botched and not calls and not repair.ends_with_answer(content),
    )


def _as_native(written: list[tuple[str, object]]) -> list[Message]:
    return [{"function": {"name": name, "arguments": arguments}} for name, arguments in written]


def _read_prompted(content: str, mode: ToolMode, tools: list[Tool]) -> tuple[str, list[Message]]:
    """The words and the calls of a reply that is JSON from end to end, as the prompt asked."""
    whole = prompted.unwrapped(repair.strict_json(content))
    if mode == "constrained" and isinstance(whole, dict) and "answer" in whole:
        answer = whole["answer"]
        return f"ANSWER: {answer if isinstance(answer, str) else json.dumps(answer)}", []
    written = repair.as_calls(whole, {tool.name for tool in tools}) if tools else []
    return ("", _as_native(written)) if written else (content, [])


def _read_function(function: Message, tools: list[Tool], mend: bool) -> tuple[str, dict[str, Any] | None, bool]:
    """A call's name, its arguments if they can be read, and whether either needed repair."""
    schemas = {tool.name: tool.schema for tool in tools}
    name, written = str(function.get("name") or ""), function.get("arguments")
    arguments, mended = repair.read_arguments(written, mend)
    bare_name = name.rpartition(".")[2].strip().lower()
    if mend and name not in schemas and bare_name in schemas:
        name, mended = bare_name, True
    if mend and arguments is None and name in schemas:
        arguments = repair.named_arguments(written, schemas[name])
        mended = arguments is not None
    return re.sub(r"[^\w-]", "_", name, flags=re.ASCII)[:64] or "_", arguments, mended


def _reasoning(message: Message) -> Message:
    """LiteLLM moves the fields that it does not know into `provider_specific_fields`, where they would stay."""
    moved = message.get("provider_specific_fields") or {}
    fields = moved | message
    reasoning = {key: fields[key] for key in SENT_BACK if fields.get(key)}
    if moved.get("thought_signatures"):  # these it does read from there, for Gemini
        reasoning["provider_specific_fields"] = {"thought_signatures": moved["thought_signatures"]}
    if inline := repair.leading_thinking(message["content"]):
        reasoning[INLINE_THINKING] = inline
    return reasoning
