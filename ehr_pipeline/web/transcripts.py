"""One cell: how it ended, what it cost, and its transcript."""

import json
from contextlib import suppress
from typing import Any

import streamlit as st

from ehr_pipeline.report.tables import dollars
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.web import address

_LONGEST = 20_000
_LINES_AT_ONCE = 14
_ROLES = {"system": "Instructions", "user": "Asked", "assistant": "Reply", "tool": "Result", "script": "Scripted"}


def show(plan: Plan, cell: dict[str, Any]) -> None:
    if cell["score"] is None:
        st.info(address.plain(f"Not scored: {cell['status']}"))
    elif cell["score"]:
        st.success("Right")
    else:
        st.error(address.plain(f"Wrong: {cell['outcome'] or cell['failure']}"))
    told = {"Answer": cell["answer"], "Why": cell["detail"], "Judge": cell["judge_reason"]}
    st.text("\n".join(f"{name}: {text}" for name, text in told.items() if text))
    if cell["attempt"] is None:
        return
    st.caption(address.plain(_tallies(cell)))
    for _, transcript in plan.ledger.transcripts([cell["attempt"]]):
        messages = transcript["messages"]
        for message in messages:
            if message["content"]:
                role = message["role"]
                _message(_ROLES.get(role, role), str(message["content"]), is_open=role not in ("system", "user"))
            for call in message.get("tool_calls", ()):
                _message(f"Call of {call['function']['name']}", call["function"]["arguments"])
        if transcript["reply"] and transcript["reply"] not in [message["content"] for message in messages[-1:]]:
            _message("What was scored", transcript["reply"])


def _tallies(cell: dict[str, Any]) -> str:
    tokens = (cell["input_tokens"] or 0) + (cell["output_tokens"] or 0)
    cost = "unknown" if cell["cost_usd"] is None else dollars(cell["cost_usd"])
    figures = {"Turns": cell["turns"], "tool calls": cell["tool_calls"], "tokens": f"{tokens:,}"}
    figures |= {"seconds": f"{(cell['latency_ms'] or 0) / 1000:.1f}", "cost": cost, "judge": cell["judge"]}
    return " · ".join(f"{name} {value}" for name, value in figures.items() if value is not None)


def _message(title: str, text: str, is_open: bool = True) -> None:
    language = None
    with suppress(ValueError, RecursionError):
        value = json.loads(text)
        if isinstance(value, dict) and list(value) == ["query"]:
            text = str(value["query"])
        elif isinstance(value, dict | list):
            text, language = json.dumps(value, indent=2, ensure_ascii=False), "json"
    if len(text) > _LONGEST:
        text = f"{text[:_LONGEST]}\n… and {len(text) - _LONGEST:,} more characters, which `ehr show` prints."
    with st.expander(address.plain(title), expanded=is_open):
        is_long = text.count("\n") + len(text) // 80 > _LINES_AT_ONCE
        st.code(text, language=language, wrap_lines=True, height=320 if is_long else "content")
