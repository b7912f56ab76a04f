"""A patient's documents, to read and to download."""

import re

import streamlit as st

from ehr_pipeline.assistant import documents
from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.web import address


def show(assistant: Assistant, chart: Chart) -> None:
    kinds = documents.kinds(assistant.settings.document_templates)
    kind = address.choice(st.radio, "Document", "document", kinds, kinds[0], horizontal=True)
    text = assistant.document(kind, chart)
    st.download_button("Download", text, documents.file_name(kind, chart))
    # Only the headings are drawn as such: the rest holds the record's own words.
    for part in filter(str.strip, re.split(r"(?m)^(#+ .*)$", text)):
        if part.startswith("#"):
            st.subheader(address.plain(part.lstrip("# ")), anchor=False)
        else:
            st.text(re.sub(r"(?m)^- ", "• ", part.strip()))
