"""What must work on a built workspace, whichever format its records came in."""

from pathlib import Path

import pytest

from ehr_pipeline import web
from ehr_pipeline.assistant import documents
from ehr_pipeline.builds.published import patient_tiers
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.tools.catalog import TOOLBOXES

APPROACHES = {"graph", "graph-cypher", "sql-t2s", "sql-fts", "llm-only"}


def bank_of(assistant):
    [built] = patient_tiers(assistant.settings).values()
    return read_bank(built.folder(assistant.settings.workspace, "questions"))


def not_asked(bank):
    """Why each template is left out, as the bank's notes say."""
    notes = (note.removeprefix("Not asked, because ").rstrip(".").split(": ") for note in bank.facts()["not_asked"])
    return {name: reason for reason, names in notes for name in names.split(", ")}


def call(assistant, tool, /, **arguments):
    return TOOLBOXES["graph"].call(assistant.stores, tool, arguments)


def patients_missed(assistant):
    """The questions whose text leads the approaches without tools to another patient than the one who is meant."""
    missed = []
    for question in bank_of(assistant).questions:
        is_invented = question.template.startswith("no-patient")
        meant = None if is_invented else question.parameters.get("patient_id")
        if assistant.find_patient(question.question) != meant:
            missed.append(question.question)
    return missed


def documents_of(assistant, patient_id):
    chart = assistant.chart(patient_id)
    return {kind: assistant.document(kind, chart) for kind in documents.kinds(None)}


def patient_pages(patient_id):
    """Each patient page, drawn by Streamlit with no browser, for the workspace of the working folder."""
    testing = pytest.importorskip("streamlit.testing.v1")
    app = testing.AppTest.from_file(Path(web.__file__).with_name("app.py"), default_timeout=300).run()
    app.sidebar.selectbox[0].set_value(patient_id)
    for page, name in (("graph", "Patient graph"), ("timeline", "Timeline"), ("documents", "Documents")):
        app.sidebar.radio[0].set_value(page).run()
        assert not app.exception and not app.error and app.header[0].value == name
        yield name, app
