"""A run on `ward/`: four invented patients with no names, numbers for ids, shifted dates and several code systems."""

import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from ehr_pipeline.approaches.context import SearchSource, SnapshotSource
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.snapshots import Snapshots, build_snapshots
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.suites.ehr.templates import TEMPLATES
from ehr_pipeline.suites.ehr.writing import write_questions
from ehr_pipeline.workspace.errors import RefusalError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Endpoint
from ehr_pipeline_tests.project import MODEL, Project, script
from ehr_pipeline_tests.suites import hospital

WARD = Path(__file__).parents[1] / "ward"


@pytest.mark.slow
def test_a_run_on_a_hospitals_records(tmp_path, monkeypatch):
    """The build confirms every gold by SQL, by Cypher and by the tools. It is dear, so one test checks all."""
    shutil.copytree(WARD, tmp_path / "csv")
    monkeypatch.chdir(tmp_path)
    with Endpoint(script) as endpoint:
        project = Project(tmp_path, endpoint)
        project.configure(sample=2)
        project.run()
    assert not project.problems and project.last.report.is_file()
    assert set(project.last.cells.filter(model=MODEL, status="answered")["approach"]) == hospital.APPROACHES
    with Assistant(load_settings()) as assistant:
        check_prompts(assistant)
        check_ids(assistant)
        check_tools(assistant)
        check_documents(assistant)
    shown = {name: len(app.get("vega_lite_chart")) + len(app.subheader) for name, app in hospital.patient_pages("65")}
    assert shown == {"Patient graph": 2, "Timeline": 2, "Documents": 5}


def check_prompts(assistant):
    snapshots = Snapshots(build_snapshots(assistant.settings.workspace, assistant.stores.tier))
    question = hospital.bank_of(assistant).questions[0]
    ask = Ask.of(replace(question, question="What was the creatinine of patient 65, who had palpitations?"))
    for source in (SnapshotSource, SearchSource):
        text = source(snapshots, assistant.stores).context(ask, 6_000).text
        assert "Creatinine [local CR]|" in text and "|2150-01-10 09:00|1.8 mg/dL" in text
        assert "lives with her sister" in text
        assert "as_of: 2150-12-31" in text and "2120" not in text


def check_ids(assistant):
    assert hospital.patients_missed(assistant) == []
    assert assistant.find_patient("How many patients are over 65?") is None
    assert hospital.call(assistant, "search_patients", query="over 65")["patients"] == []
    assert hospital.call(assistant, "search_patients", query="patient 65")["patients"][0]["id"] == "65"


def check_tools(assistant):
    def cohort(condition):
        return hospital.call(assistant, "count_cohort", conditions=[condition])["patient_ids"]

    assert (cohort("ICD-9 E850"), cohort("ICD-10 E850"), cohort("I480")) == (["7"], ["65"], ["65"])
    assert cohort("hypertension") == ["12", "30", "65", "7"]
    with pytest.raises(RefusalError, match="several systems"):
        cohort("E850")
    ages = [hospital.call(assistant, "get_patient_age", patient_id=each) for each in ("65", "7")]
    assert [(each["on"], each["age"]) for each in ages] == [("2150-12-31", 70), ("2121-06-30", 71)]
    stay = hospital.call(assistant, "get_encounter_detail", encounter_id="1")
    assert "palpitations" in stay["notes"][0]["text"] and "<5" in [lab["value"] for lab in stay["labs"]]


def check_documents(assistant):
    written = hospital.documents_of(assistant, "65")
    assert all("Patient 65, 70 F, born 2080" in text and "Warfarin" in text for text in written.values())
    assert "Essential hypertension, recorded 2150-02-01, not known whether ended" in written["soap"]
    assert all("Not known, since this export has no such records" in text for text in written.values())


def bank_with(folder, **more_rows):
    """The bank of the ward, with more rows in some of its tables."""
    shutil.copytree(WARD, folder / "csv")
    for table, rows in more_rows.items():
        with (folder / "csv" / f"{table}.csv").open("a", encoding="utf-8") as file:
            file.writelines(f"{row}\n" for row in rows)
    return bank_in(folder)


def bank_in(folder):
    workspace = Workspace(folder / "home")
    records = ingest(workspace, folder / "csv")
    tier = cut_tier(workspace, records, records.rows["patients"])
    return write_questions(tier, tier, 42)


def golds(bank, template, *parameters):
    asked = [each for each in bank.questions if each.template == template]
    return {tuple(each.parameters[name] for name in parameters): each.answer for each in asked}


def test_the_gold_is_what_a_reader_of_the_tables_finds(tmp_path):
    bank = bank_with(tmp_path)
    stay = ("patient_id", "admitted")
    assert golds(bank, "count-stays", "patient_id") == {("65",): 2, ("7",): 1, ("12",): 1, ("30",): 1}
    assert golds(bank, "stay-length", *stay)["65", "2150-01-10"] == 5
    assert golds(bank, "icu-days", *stay) == {("65", "2150-01-10"): 2}
    assert golds(bank, "first-value-in-stay", *stay) == {("65", "2150-01-10"): 1.8, ("7", "2120-03-01"): 0.9}
    assert golds(bank, "last-value-in-stay", *stay) == {("65", "2150-01-10"): 1.2, ("7", "2120-03-01"): 1.4}
    readmitted = golds(bank, "readmission", *stay)
    assert readmitted.pop(("65", "2150-01-10")) == "yes" and set(readmitted.values()) == {"no"}
    assert golds(bank, "count-condition", "condition") == {("ICD10CM|I10",): 3}
    assert golds(bank, "active-drugs", "patient_id", "as_of") == {("65", "2150-12-31"): ["Lisinopril", "Warfarin"]}

    text = " ".join(each.question for each in bank.questions)
    assert "(ICD10CM I10)" in text and "(ICD10CM I48.0)" in text and "SNOMED" not in text
    assert hospital.not_asked(bank).keys() == TEMPLATES.keys() - {each.template for each in bank.questions}
    assert hospital.not_asked(bank)["allergies"] == "the data has no allergies"
    assert "Other templates take the place of those" in " ".join(bank.notes)


@pytest.mark.parametrize("setting", ["inpatient", ""])
def test_a_count_of_inpatient_orders_says_that_they_need_not_have_been_given(tmp_path, setting):
    orders = shutil.copytree(WARD, tmp_path / "csv") / "medications.csv"
    header, *rows = orders.read_text(encoding="utf-8").splitlines()
    orders.write_text("\n".join([f"{header},setting", *(f"{row},{setting}" for row in rows)]), encoding="utf-8")
    [heparin] = [each for each in bank_in(tmp_path).questions if each.template == "count-drug"]
    assert heparin.answer == 3
    assert ("An order counts" in heparin.question) == (setting == "inpatient")


def test_what_a_clinician_could_dispute_is_not_asked(tmp_path):
    bank = bank_with(
        tmp_path,
        patients=["99,F,2100,,2150-06-30"],
        encounters=["9,30,P1,2180-08-01 10:00:00,2180-08-05 10:00:00,emergency,Emergency admission,"],
        conditions=[
            "7,6,,,ICD10CM,I10,Essential hypertension,unknown",
            "99,,2150-01-01,,,,Stress,active",
            "99,,2150-01-01,,,,Gout,active",
        ],
        medications=[
            "12,7,2161-05-02 07:00:00,2161-05-09 03:00:00,Bag,ended",
            "7,6,2121-06-01 09:10:00,2121-06-02 09:00:00,Heparin Sodium,ended",
        ],
    )
    assert ("30",) not in golds(bank, "count-stays", "patient_id") | golds(bank, "readmission", "patient_id")
    diagnosed = golds(bank, "first-diagnosis", "patient_id", "condition")
    assert ("7", "ICD9CM|4019") in diagnosed and ("7", "ICD10CM|I10") not in diagnosed
    prescribed = golds(bank, "first-prescription", "patient_id", "drug")
    assert ("7", "text|heparin") in prescribed and ("7", "text|heparin sodium") not in prescribed
    assert not any("Bag" in f"{each.question} {each.answer}" for each in bank.questions)
    assert not any("Flush" in each.question for each in bank.questions)
    [problems] = [each for each in bank.questions if each.template == "active-conditions"]
    assert problems.answer == ["Gout", "Stress"] and "tagged" not in problems.question
