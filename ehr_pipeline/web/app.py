"""The script that Streamlit runs."""

import streamlit as st

from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.assistant.prompts import DISCLAIMER
from ehr_pipeline.builds.published import patient_tiers
from ehr_pipeline.errors import EhrError
from ehr_pipeline.settings import load_settings
from ehr_pipeline.web import cells, chat, patient

PATIENT_PAGES = {"Patient graph": patient.graph, "Timeline": patient.timeline, "Documents": patient.documents}


def main(assistant: Assistant) -> None:
    page = st.sidebar.radio("Page", ["Chat", *PATIENT_PAGES, "Benchmark cells"])
    is_built = bool(patient_tiers(assistant.settings))
    query = "MATCH (p:Patient) RETURN p.id AS id, coalesce(p.name, concat('Patient ', p.id)) AS name ORDER BY name"
    names = {row["id"]: row["name"] for row in assistant.stores.graph.query(query)} if is_built else {}
    chosen = st.sidebar.selectbox("Patient", list(names), None, names.__getitem__, placeholder="None")
    st.header(page)
    if page == "Chat":
        chat.show(assistant, chosen)
    elif page == "Benchmark cells":
        cells.show(assistant.settings)
    elif not is_built:
        st.info("This workspace has no records yet. Run `ehr run`, and load this page again.")
    elif chosen:
        PATIENT_PAGES[page](assistant, assistant.chart(chosen))
    else:
        st.info("Choose a patient on the left.")


st.set_page_config("ehr-pipeline", layout="wide")
st.sidebar.warning(DISCLAIMER)
try:
    with Assistant(load_settings()) as opened:
        main(opened)
except EhrError as error:
    st.error("That did not work.")
    st.text(str(error))
