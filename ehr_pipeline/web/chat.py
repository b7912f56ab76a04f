"""The chat, with the gate's verdict on each answer and citations that open their source."""

import uuid

import streamlit as st

from ehr_pipeline.assistant.assistant import Answer, Assistant

_BANNERS = {"halt": st.error, "review": st.warning, "caution": st.warning, "clear": st.success}


def show(assistant: Assistant, patient: str | None) -> None:
    if not assistant.settings.assistant_model:
        st.info("The chat needs a model: start this with `ehr ui --model PROVIDER/NAME`. The other pages do not.")
        return
    threads = st.session_state.setdefault("threads", {})
    if st.sidebar.button("New conversation") or patient not in threads:
        threads[patient] = (uuid.uuid4().hex[:8], [])
    thread, turns = threads[patient]
    if message := st.chat_input("Describe the case, or ask about the records"):
        with st.spinner("Working, and checking the answer before it is shown"):
            turns.append((message, answer := assistant.ask(message, thread, patient)))
        ids = {record for source in answer.sources for record in source["source"].split()}
        st.session_state.setdefault("evidence", {})[answer.patient] = ids
    for said, answer in turns:
        st.chat_message("user").text(said)
        with st.chat_message("assistant"):
            _answer(assistant, answer)


def _answer(assistant: Assistant, answer: Answer) -> None:
    verdict = answer.verdict
    _BANNERS[verdict.verdict](f"Safety verdict: {verdict.verdict}")
    st.text(answer.text)
    for flag in verdict.flags:
        st.text(f"• {flag}")
    documents = {each.id: each for each in assistant.library.documents()} if answer.sources else {}
    row = st.container(horizontal=True)
    for number, source in enumerate(answer.sources, 1):
        with row.popover(f"[{number}] {source['kind']}"):
            st.text(source["text"])
            if not (document := documents.get(source["source"])):
                st.text(f"Record: {source['source'] or source['id']}")
            elif document.is_image:
                st.image(str(assistant.library.image(document.id)))
            else:
                st.divider()
                st.text(f"{document.title}\n\n{document.text[:20_000]}")
    with st.expander("What was checked, and the steps"):
        st.text("\n".join([*(f"Checked against {name}" for name in verdict.checked_against), *answer.trace]))
