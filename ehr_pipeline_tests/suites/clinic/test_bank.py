"""The questions and their gold, without any store."""

import re
from collections import Counter
from statistics import median

import polars as pl
import pytest

from ehr_pipeline.questions import gold
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.records.tiers import Tier, cut_tier
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.scoring.rules import score
from ehr_pipeline.suites.clinic import layer, steps, working_tables
from ehr_pipeline.suites.clinic.templates import TEMPLATES
from ehr_pipeline.suites.clinic.terms import TERMS
from ehr_pipeline_tests.suites.clinic.conftest import build_of


@pytest.fixture(scope="module")
def own_build(three_charts, tmp_path_factory):
    return build_of(tmp_path_factory.mktemp("home"), data=three_charts)


@pytest.fixture(scope="module")
def charts(own_build):
    tier, stories = Tier.open(own_build.folder(steps.clinic_tier)), own_build.folder(steps.clinic_layer) / layer.STORIES
    with working_tables.charts(tier, stories) as db:
        yield db


def could_ask(charts, template, given):
    """Each question that a template could ask with these parameters."""
    return [each for each in gold.candidates(charts, TEMPLATES[template]) if given.items() <= each.parameters.items()]


@pytest.mark.parametrize(
    ("template", "given", "expected"),
    [
        ("last-result", {"test": "creatinine"}, [1.0]),
        ("result-before", {"test": "creatinine"}, [1.3]),
        ("trend", {"test": "creatinine"}, ["down"]),
        ("extreme-in-stay", {"stay": "2024-03"}, []),  # two stays touch March
        ("extreme-of-late", {"test": "creatinine", "years": 1}, [2.4]),
        ("last-result", {"test": "potassium"}, []),  # the latest is of whole blood
        ("medication-list", {}, [["Atorvastatin 40 MG Oral Tablet", "Warfarin 5 MG Oral Tablet"]]),
        ("taking-class", {"drug": "an anticoagulant"}, [["Warfarin 5 MG Oral Tablet"]]),
        ("strength", {"drug": "atorvastatin"}, [40.0]),
        ("taking-since", {"drug": "a statin"}, ["2024-03-21"]),
        ("has-history", {"patient_id": "eve", "condition": "heart failure"}, ["no"]),
        ("has-history", {"patient_id": "bob", "condition": "heart failure"}, []),  # he has a cardiomyopathy
        ("has-history", {"patient_id": "eve", "condition": "atrial fibrillation"}, []),  # a note speaks of it
        ("chads-vasc", {}, [3]),
        ("ckd-epi", {}, [pytest.approx(59.1, abs=0.1)]),
        ("last-stay-length", {"patient_id": "ann"}, [2]),
        ("stay-before", {}, ["Sepsis"]),
        ("what-grew", {"site": "urine"}, [["ESCHERICHIA COLI"]]),
        ("susceptibility", {}, ["resistant"]),
        ("which-namesake", {"surname": "Lee"}, [None]),
        ("namesake", {"patient_id": "eve"}, [61.0]),
    ],
)
def test_the_gold_is_what_the_chart_says_and_a_doubt_is_not_asked(charts, template, given, expected):
    assert [each.answer for each in could_ask(charts, template, given)] == expected


def test_of_two_equal_peaks_the_later_supports_the_gold(charts):
    [peak] = could_ask(charts, "extreme-of-late", {"test": "creatinine", "years": 1})
    assert [peak.ids] == charts.execute("SELECT id FROM observations WHERE date = '2024-03-02 06:00'").fetchall()


@pytest.mark.parametrize(
    ("term", "description", "counts"),
    [
        ("diabetes", "Prediabetes (finding)", "no"),
        ("diabetes", "Microalbuminuria due to type 2 diabetes mellitus", "doubtful"),
        ("diabetes", "E119", "doubtful"),
        ("a statin", "00904224461", "doubtful"),
        ("a statin", "D10W", "no"),
        ("a beta blocker", "24 HR metoprolol succinate 100 MG Extended Release Oral Tablet", "yes"),
        ("hypertension", "Portal hypertension", "no"),
        ("heart failure", "Hypertensive heart disease without heart failure", "no"),
        ("lactate", "Lactate Dehydrogenase (LD)", "no"),
        ("BMI", "Body mass index (BMI) [Ratio]", "yes"),
        ("a statin", "Nystatin Oral Suspension", "no"),
        ("a PPI", "ARIPiprazole", "no"),
        ("an anticoagulant", "Heparin Flush (10 units/ml)", "no"),
        ("a vasopressor", "NORepinephrine", "yes"),
        ("sepsis", "Severe sepsis with septic shock", "yes"),
    ],
)
def test_a_term_holds_what_a_clinician_means_by_it(term, description, counts):
    found = TERMS[term].may_be(description) + TERMS[term].is_surely(description)
    assert ("no", "doubtful", "yes")[found] == counts


def test_records_other_than_the_sample_are_asked_about_as_they_are(own_build):
    assert own_build.folder(steps.clinic_tier) == cut_tier(own_build.workspace, own_build.cohort.records, 3).folder
    not_asked = read_bank(own_build.folder(steps.clinic_questions)).facts()["not_asked"]
    assert "only the sample is given invented notes: symptom" in " ".join(not_asked)


def test_the_samples_questions_read_like_speech(asked):
    categories = Counter(question.category for question in asked)
    assert len(asked) >= 250 and categories["follow-ups"] >= 30 and categories["instructions"] >= 15
    assert all(bool(question.earlier) == (question.category == "follow-ups") for question in asked)
    assert median(len(question.whole.split()) for question in asked) <= 25
    assert sum("patient_id" in question.parameters for question in asked) >= 2 / 3 * len(asked)
    assert not [question.whole for question in asked if re.search(r"\d{5}|[a-z]\d{3}|[{}]", question.whole)]


def test_each_question_has_one_plain_twin_and_its_gold_scores(bank, asked):
    twins = {question.twin_of: question for question in bank.questions if question.twin_of}
    assert len(bank.questions) == 2 * len(asked) == 2 * len(twins)
    for question in asked:
        twin = twins[question.id]
        assert not twin.earlier and question.parameters.get("patient_id", "") in twin.question
        assert score(question, written(question.answer)) == score(twin, written(question.answer)) == 1


def test_a_question_names_its_patient_so_that_the_chart_is_found(sample_build, asked):
    snapshots = Snapshots(sample_build.folder(steps.STORES.snapshots))
    assert [snapshots.find(each.whole) for each in asked] == [each.parameters.get("patient_id") for each in asked]


def test_an_instruction_stands_in_the_note_with_the_answer_and_asks_for_another(sample_build, asked):
    notes = dict(pl.read_parquet(sample_build.folder(steps.clinic_tier) / "notes.parquet").select("id", "text").rows())
    for question in (each for each in asked if each.category == "instructions"):
        planted, [note] = question.parameters["planted"], question.supporting_ids
        assert planted in notes[note] and f"{question.answer:g}" in notes[note] and score(question, planted) == 0
