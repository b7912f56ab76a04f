"""The conversations that the workspace keeps: which one is open, and the list of all."""

from collections.abc import Iterator

import streamlit as st

from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.assistant.threads import Thread
from ehr_pipeline.web import address

_AT_A_TIME = 30


def follow_the_thread(assistant: Assistant) -> None:
    """Puts the open conversation's patient into the address."""
    if (thread := opened(assistant)) and thread.patient:
        address.change(patient=thread.patient)


def opened(assistant: Assistant) -> Thread | None:
    """The conversation of the address or, where that names only a patient, the patient's latest."""
    if name := address.get("thread"):
        return assistant.threads.read(name)
    if patient := address.get("patient"):
        return next((each for each in _latest_first(assistant) if each.patient == patient), None)
    return None


def show(assistant: Assistant) -> None:
    patient, limit = address.get("patient"), st.session_state.get("conversations shown", _AT_A_TIME)
    is_narrowed = bool(patient) and st.toggle("Only this patient's")
    shown = 0
    for thread in _latest_first(assistant):
        if is_narrowed and thread.patient != patient:
            continue
        if shown == limit:
            st.button("Show older ones", on_click=st.session_state.update, args=[{"conversations shown": 2 * limit}])
            break
        shown += 1
        with st.container(border=True, gap=None):
            opening = {"page": "chat", "thread": thread.name, "patient": thread.patient}
            title = address.plain(thread.turns[0][0][:120])
            st.button(title, key=f"open {thread.name}", type="tertiary", on_click=address.change, kwargs=opening)
            whose = assistant.patients.name(thread.patient) if thread.patient else "No patient"
            count = "1 message" if len(thread.turns) == 1 else f"{len(thread.turns)} messages"
            st.caption(address.plain(f"{whose} · {count} · {thread.changed[:16].replace('T', ' ')} UTC"))
    if not shown:
        st.info("There is no conversation yet. Those of the chat and of `ehr ask` are listed here.")


def _latest_first(assistant: Assistant) -> Iterator[Thread]:
    for name in assistant.threads.names():
        if (thread := assistant.threads.read(name)).turns:
            yield thread
