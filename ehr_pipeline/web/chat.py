"""The chat, with the gate's verdict on each answer and citations that open their source."""

import uuid

import streamlit as st

from ehr_pipeline.assistant import citations
from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.assistant.threads import Answer
from ehr_pipeline.web import address, conversations
from ehr_pipeline.workspace.errors import EhrError

_BANNERS = {"halt": st.error, "review": st.warning, "caution": st.warning, "clear": st.success}
_LONGEST_SHOWN = 20_000


def show(assistant: Assistant, patient: str | None) -> None:
    thread = conversations.opened(assistant)
    name = thread.name if thread else address.get("thread") or _new_name()
    address.change(thread=name)
    if thread:
        st.button("New conversation", on_click=address.change, kwargs={"thread": _new_name()})
    for said, answer in thread.turns if thread else ():
        st.chat_message("user").text(said)
        with st.chat_message("assistant"):
            if answer:
                _show_answer(assistant, answer)
            else:
                st.warning("This message got no answer. What it says still counts.")
    if not assistant.settings.assistant_model:
        st.info("The chat needs a model: start this with `ehr ui --model PROVIDER/NAME`. The other pages do not.")
    elif message := st.chat_input("Describe the case, or ask about the records"):
        _ask(assistant, message, name, patient)


def _new_name() -> str:
    return uuid.uuid4().hex[:8]


def _ask(assistant: Assistant, message: str, thread: str, patient: str | None) -> None:
    """Asks the assistant, and draws the page again.

    An error is shown below the conversation, which is drawn already.
    """
    st.chat_message("user").text(message)
    with st.chat_message("assistant"):
        try:
            with st.spinner("Working, and checking the answer before it is shown"):
                assistant.ask(message, thread, patient)
        except EhrError as error:
            st.error("That did not work.")
            st.text(str(error))
            return
    st.rerun()


def _show_answer(assistant: Assistant, answer: Answer) -> None:
    verdict = answer.verdict
    _BANNERS[verdict.verdict](f"Safety verdict: {verdict.verdict}")
    st.text(answer.text)
    standing_cautions = [flag for flag in verdict.flags if flag.standing == "existing" and flag.level == "caution"]
    for flag in verdict.flags:
        if flag not in standing_cautions:
            st.text(f"• {flag}")
    st.caption(address.plain(answer.checked_for))
    numbered = list(enumerate(answer.sources, 1))
    cited = [(n, each) for n, each in numbered if each["kind"] == "record" or f"[{n}]" in answer.text]
    _show_sources(assistant, cited)
    if standing_cautions:  # folded away, since they are the same at every turn
        with st.expander(f"Cautions that the record already had: {len(standing_cautions)}"):
            st.text("\n".join(f"• {flag}" for flag in standing_cautions))
    with st.expander("What was read and checked"):
        _show_sources(assistant, [each for each in numbered if each not in cited])
        lines = [
            f"{each['name']}: {each['status']}, in {each['source']}"
            + (", of another person" if each["subject"] == "other" else "")
            + (f" ({each['doubt']})" if each["doubt"] else "")
            for each in verdict.mentions
        ]
        lines += [f"Checked against {name}" for name in verdict.checked_against]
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
