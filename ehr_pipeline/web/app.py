"""The script that Streamlit runs."""

import re
from collections import Counter
from pathlib import Path

import streamlit as st

from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.assistant.patients import Patients
from ehr_pipeline.assistant.prompts import DISCLAIMER
from ehr_pipeline.terminology.words import unaccented
from ehr_pipeline.web import address, cells, chat, conversations, documents, graph, timeline
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import load_settings

PAGES = {
    "chat": "Chat",
    "conversations": "Conversations",
    "graph": "Patient graph",
    "timeline": "Timeline",
    "documents": "Documents",
    "cells": "Benchmark cells",
}
PATIENT_PAGES = {"graph": graph.show, "timeline": timeline.show, "documents": documents.show}


def main(assistant: Assistant) -> None:
    page = address.choice(st.sidebar.radio, "Page", "page", list(PAGES), "chat", cells.NAMES, format_func=PAGES.get)
    st.header(PAGES[page], anchor=False)
    st.container(key="notice").caption(DISCLAIMER)  # shown where the side bar is folded away
    if page == "cells":
        cells.show(assistant.settings)
        return
    conversations.follow_the_thread(assistant)
    chosen = _patient(assistant.patients)
    if page == "conversations":
        conversations.show(assistant)
        return
    if chosen:
        st.text(assistant.patients.label(chosen))
    if page == "chat":
        chat.show(assistant, chosen)
    elif not assistant.patients.by_id:
        st.info("This workspace has no records yet. Run `ehr run`, and load this page again.")
    elif chosen:
        PATIENT_PAGES[page](assistant, assistant.chart(chosen))
    else:
        st.info("Choose a patient in the side bar.")


def _patient(patients: Patients) -> str | None:
    """Draws the side bar's list of patients, and gives the id of the chosen one."""
    namesakes = Counter(map(patients.name, patients.by_id))

    def label(patient: str) -> str:
        """A patient's entry. The search goes letter by letter, so the name is also given as "Last, First"."""
        name, born = patients.name(patient), patients.by_id[patient]["born"]
        apart = [str(born or patient)] if namesakes[name] > 1 else []
        *first, last = re.sub(r"(?<=[^\W\d])\d+", "", unaccented(name)).split()
        reversed_name = [f"{last}, {' '.join(first)}"] if first and patients.by_id[patient]["name"] else []
        return " · ".join(dict.fromkeys([name, *apart, unaccented(name), *reversed_name]))

    ids = list(patients.by_id)
    chosen = address.choice(
        st.sidebar.selectbox, "Patient", "patient", ids, resets=["thread"], format_func=label, placeholder="None"
    )
    if address.get("patient") and not chosen:
        raise EhrError(f"This workspace has no patient {address.get('patient')}. Choose one in the side bar.")
    return chosen


st.set_page_config("ehr-pipeline", layout="wide")
st.html(Path(__file__).with_name("templates") / "pages.css")
try:
    with Assistant(load_settings()) as opened:
        main(opened)
except EhrError as error:
    st.error("That did not work.")
    st.text(str(error))
st.sidebar.warning(DISCLAIMER)
