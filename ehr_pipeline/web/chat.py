"""The chat, with the gate's verdict on each answer and citations that open their source."""

import re
import uuid

import streamlit as st

from ehr_pipeline.assistant import citations
from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.assistant.prompts import FACT_KINDS
from ehr_pipeline.assistant.safety.patient import Fact
from ehr_pipeline.assistant.threads import Answer, Thread
from ehr_pipeline.web import address, conversations
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings

_BANNERS = {"halt": st.error, "review": st.warning, "caution": st.warning, "clear": st.success}
_LONGEST_SHOWN = 20_000
_MARKUP = re.compile(r"[\\`\[\]<$~]|:(?=\w)")
_ADDRESS = re.compile(r"(?i)((?:https?://|www\.|[\w.+-]{1,64}@)[^\s`]+)")


def show(assistant: Assistant, patient: str | None) -> None:
    thread = conversations.opened(assistant) or Thread(address.get("thread") or _new_name())
    address.change(thread=thread.name)
    if assistant.settings.assistant_model:
        arguments = (assistant.settings, thread.name, patient)
        st.chat_input("Describe the case, or ask about the records", key="message", on_submit=_send, args=arguments)
    if thread.history:
        st.button("New conversation", on_click=address.change, kwargs={"thread": _new_name()})
    if patient:
        with st.expander("What the chart says"):
            st.text(citations.readable(assistant.record(patient).header))
    for said, answer in thread.turns:
        st.chat_message("user").text(said)
        if answer:
            with st.chat_message("assistant"):
                _show_answer(assistant, answer)
    if thread.history:
        _show_facts(assistant, thread)
    if refusal := st.session_state.pop("refusal", None):
        raise EhrError(refusal)
    if not assistant.settings.assistant_model:
        st.info("The chat needs a model: start this with `ehr ui --model PROVIDER/NAME`. The other pages do not.")
    elif thread.waiting:
        with st.spinner("Working, and checking the answer before it is shown"):
            assistant.answer(thread.name)
        st.rerun()


def formatted(text: str) -> str:
    """Markdown that keeps a text's emphasis, lists, tables and line breaks, and has no link, image or HTML."""
    parts = _ADDRESS.split(text)
    safe = (f"`{part}`" if at % 2 else _MARKUP.sub(r"\\\g<0>", part) for at, part in enumerate(parts))
    return "".join(safe).replace("\n", "  \n")


def _new_name() -> str:
    return uuid.uuid4().hex[:8]


def _send(settings: Settings, thread: str, patient: str | None) -> None:
    """Save the message. As a callback, this runs before anything is drawn, so a reload cannot interrupt it."""
    message = st.session_state["message"]
    try:
        with Assistant(settings) as assistant:
            assistant.send(message, thread, patient)
    except EhrError as error:
        st.session_state["refusal"] = f"{error}\n\nYour message was: {message}"


def _show_facts(assistant: Assistant, thread: Thread) -> None:
    """The facts that answers are checked against beside the chart, for the clinician to correct."""
    with st.expander(f"Facts from this conversation: {len(thread.facts)}", expanded=bool(thread.facts)):
        for fact in thread.facts:
            row = st.container(horizontal=True, vertical_alignment="center")
            row.text(str(fact))
            row.button("Remove", key=f"remove {fact!r}", on_click=assistant.threads.correct, args=(thread.name, fact))
        with st.popover("Add a fact"), st.form("fact", clear_on_submit=True, border=False):
            kind = st.radio("Kind", FACT_KINDS, horizontal=True)
            text = st.text_input("A fact to add", max_chars=200, placeholder="penicillin, warfarin, eGFR 25").strip()
            if st.form_submit_button("Add") and text:
                assistant.threads.correct(thread.name, add=Fact(kind, text))
                st.rerun()
        st.caption("A correction counts from the next answer on.")


def _show_answer(assistant: Assistant, answer: Answer) -> None:
    verdict = answer.verdict
    _BANNERS[verdict.verdict](f"Safety verdict: {verdict.verdict}")
    st.markdown(formatted(answer.text), anchors=False)
    if answer.orders:
        with st.container(border=True):
            st.caption("Orders")
            st.text("\n".join(map(str, answer.orders)))
    for heading, flags in verdict.sections.items():
        if heading:
            st.caption(heading)
        st.text("\n".join(f"• {flag}" for flag in flags))
    st.caption(address.plain(answer.checked_for))
    _show_sources(assistant, answer.cited_sources)
    with st.expander("What was read and checked"):
        _show_sources(assistant, [each for each in enumerate(answer.sources, 1) if each not in answer.cited_sources])
        lines = [*map(str, answer.told), *(f"Checked against {name}" for name in verdict.checked_against)]
        st.text("\n".join([*lines, f"Steps: {' → '.join(answer.trace)}"]))


def _show_sources(assistant: Assistant, numbered: list[tuple[int, citations.Source]]) -> None:
    if not numbered:
        return
    documents = {each.id: each for each in assistant.library.documents()}
    row = st.container(horizontal=True)
    for number, source in numbered:
        labels = {"record": source["id"], "tool": f"Lookup: {source['id']}"}
        with row.popover(address.plain(labels.get(source["kind"], f"[{number}] {source['kind']}"))):
            if source["kind"] == "tool":
                st.text(citations.readable_result(source["text"]))
                continue
            st.text(source["text"])
            if document := documents.get(source["source"]):
                if document.is_image:
                    st.image(str(assistant.library.image(document.id)))
                else:
                    st.divider()
                    st.text(f"{document.title}\n\n{document.text[:_LONGEST_SHOWN]}")
            elif source["kind"] != "record":
                st.text(f"Record: {source['source']}")
