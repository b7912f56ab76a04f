"""Whole runs on published FHIR, OMOP and MIMIC-IV data, against the figures that come with each set."""

import asyncio
import sys
from collections import Counter

import polars as pl
import pytest
from mcp import Client, StdioServerParameters

from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.suites.ehr.templates import CATEGORIES, TEMPLATES
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.conftest import SHARED
from ehr_pipeline_tests.project import MODEL, Project
from ehr_pipeline_tests.suites import hospital
from ehr_pipeline_tests.suites.hospital import call

pytestmark = [pytest.mark.shared, pytest.mark.skipif(not (SHARED / "fhir").is_dir(), reason="the data is absent")]

KNOWN = {
    "mimic-iv-demo": {"patients": 100, "conditions": 4_506, "procedures": 722, "medications": 15_244},
    "fhir/synthea-paired/fhir": {
        "patients": 10,
        "encounters": 317,
        "conditions": 237,
        "medications": 107,
        "procedures": 689,
        "observations": 2_621,
        "notes": 317,
    },
    "fhir/smart-bulk": {"patients": 13, "encounters": 1_215, "conditions": 555, "medications": 1_745, "notes": 1_215},
    "fhir/mimic": {"patients": 100, "encounters": 637, "conditions": 5_051},
    "fhir/us-core": {},
    "omop/Synthea27Nj_5.4.zip": {
        "patients": 28,
        "encounters": 1_791,
        "conditions": 470,
        "medications": 883,
        "observations": 10_040 + 8_099,
    },
    "omop/mimic": {"patients": 100, "encounters": 852, "conditions": 16_441, "medications": 18_229},
}
COHORTS = {
    "mimic-iv-demo": [
        ("conditions", "ICD-9 4019", 41),
        ("conditions", "I10", 17),
        ("conditions", "essential hypertension", 53),
        ("conditions", "hypertension", 68),
        ("medications", "Warfarin", 23),
    ],
    "omop/Synthea27Nj_5.4.zip": [
        ("conditions", "444814009", 23),
        ("conditions", "195662009", 16),
        ("medications", "313782", 15),
    ],
    "omop/mimic": [("conditions", "4019", 41), ("conditions", "I10", 17)],
}
FEWEST_QUESTIONS = dict.fromkeys(KNOWN, 100) | {"mimic-iv-demo": 200, "fhir/us-core": 1}


@pytest.mark.parametrize("name", KNOWN)
def test_from_an_export_to_a_report(name, tmp_path, endpoint, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path, endpoint)
    said = project.ehr("run", "--data", SHARED / name, "--model", "control/reference")
    assert (project.home / "report/index.html").is_file()
    by_query = project.results().filter(pl.col("approach") != "graph", model="control/reference")
    assert set(by_query["approach"]) == {"graph-cypher", "sql-t2s"} and set(by_query["score"]) == {1}

    with Assistant(load_settings()) as assistant:
        check_bank(name, hospital.bank_of(assistant), said.stdout + said.stderr)
        assert hospital.patients_missed(assistant) == []
        everyone = [patient["id"] for patient in call(assistant, "find_cohort")["patients"]]
        check_known_answers(name, assistant, everyone)
        for patient_id in everyone[:10]:
            assert all(f"[{patient_id}]" in text for text in hospital.documents_of(assistant, patient_id).values())
    assert len(list(hospital.patient_pages(everyone[0]))) == 3
    assert asyncio.run(patients_by_mcp()) == [len(everyone)] * 3

    project.configure(sample=2)
    project.run(data=SHARED / name, models=[MODEL])
    asked = project.last.cells.filter(model=MODEL)
    assert set(asked["approach"]) == hospital.APPROACHES and set(asked["status"]) == {"answered"}


def check_bank(name, bank, said):
    assert len(bank.questions) >= FEWEST_QUESTIONS[name]
    assert name != "mimic-iv-demo" or len({each.category for each in bank.questions}) == 6
    unasked = TEMPLATES.keys() - {each.template for each in bank.questions}
    stand_ins = {template.name for category in CATEGORIES for template in category.stand_ins}
    not_asked = hospital.not_asked(bank)
    assert not_asked.keys() in (unasked, unasked - stand_ins)  # none stands in where the data lacks nothing
    assert all(template in said and reason in said for template, reason in not_asked.items())


def check_known_answers(name, assistant, everyone):
    found = Counter(patients=len(everyone))
    for patient_id in everyone:
        found += records_of(assistant, patient_id, with_notes="notes" in KNOWN[name])
    assert {table: found[table] for table in KNOWN[name]} == KNOWN[name]
    for criterion, term, size in COHORTS.get(name, ()):
        assert call(assistant, "count_cohort", **{criterion: [term]})["cohort_size"] == size
    if name == "mimic-iv-demo":
        assert (call(assistant, "count_cohort")["living"], found["inpatient"]) == (100 - 31, 275)
        assert records_of(assistant, "10014354")["inpatient"] == 20
        latest = call(assistant, "get_labs", patient_id="10014354", code="creatinine")["labs"][0]
        assert (latest["code"], latest["value"], latest["date"][:10]) == ("50912", 1.1, "2150-10-08")
    if name == "fhir/mimic":
        with_4019 = call(assistant, "count_cohort", conditions=["4019"])["cohort_size"]
        assert with_4019 >= 41 and sum(has_4019_in_a_stay(assistant, each) for each in everyone) == 41


def records_of(assistant, patient_id, with_notes=False):
    """A patient's records by table. A reply's list is cut short, so what it does not total is read from the chart."""
    visits = call(assistant, "get_patient_summary", patient_id=patient_id, scope="encounters")
    chart = assistant.chart(patient_id)
    return Counter(
        encounters=visits["totals"]["encounters"],
        inpatient=visits["visits_by_class"].get("inpatient", 0),
        observations=call(assistant, "get_labs", patient_id=patient_id)["totals"]["labs"],
        procedures=call(assistant, "get_procedures", patient_id=patient_id)["totals"]["procedures"],
        conditions=len(chart.records("condition")),
        medications=len(chart.records("medication")),
        notes=len(chart.notes()) if with_notes else 0,
    )


def has_4019_in_a_stay(assistant, patient_id):
    visits = call(assistant, "get_patient_summary", patient_id=patient_id, scope="encounters")["encounters"]
    stays = [each["id"] for each in visits if each["encounter_class"] == "inpatient"]
    details = (call(assistant, "get_encounter_detail", encounter_id=stay) for stay in stays)
    return any(condition["code"] == "4019" for detail in details for condition in detail["conditions"])


async def patients_by_mcp():
    async def reply(server, tool, **arguments):
        command = StdioServerParameters(command=sys.executable, args=["-m", "ehr_pipeline", "mcp", server])
        async with Client(command) as client:
            return (await client.call_tool(tool, arguments)).structured_content

    return [
        (await reply("graph", "count_cohort"))["cohort_size"],
        (await reply("cypher", "run_cypher", query="MATCH (p:Patient) RETURN count(*)"))["rows"][0][0],
        (await reply("sql", "run_sql", query="SELECT count(*) FROM patients"))["rows"][0][0],
    ]
