from collections import Counter
from dataclasses import replace

import pytest

from ehr_pipeline.questions import own
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.questions.selection import sample
from ehr_pipeline.questions.solutions import is_generated
from ehr_pipeline.records.export import sample_folder
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.suites.ehr.bank import SOLUTIONS, build_bank
from ehr_pipeline.suites.ehr.steps import confirmed
from ehr_pipeline.suites.ehr.templates import CATEGORIES, TEMPLATES
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.records.reading import write_table


@pytest.fixture(scope="module")
def bank(tiny_workspace, sample_tier):
    return read_bank(build_bank(tiny_workspace, sample_tier, sample_tier, 42)).questions


@pytest.fixture(scope="module")
def tiny_bank(tiny_workspace, tiny_tier):
    return read_bank(build_bank(tiny_workspace, tiny_tier, tiny_tier, 42))


def test_the_sample_fills_every_category_and_template(bank):
    counts = {"simple-lookup": 72, "multi-hop": 58, "temporal": 56, "cohort": 60, "reasoning": 60, "unanswerable": 28}
    assert Counter(question.category for question in bank) == counts
    assert len({question.question for question in bank}) == len({question.id for question in bank}) == 334
    released = {template.name for category in CATEGORIES for template in category.templates}
    assert {question.template for question in bank} == released and len(released) == 44
    assert all(len(template.wordings) > 1 for template in TEMPLATES.values())
    for question in bank:
        assert (question.answer is None) == (question.category == "unanswerable") == (not question.supporting_ids)


@pytest.mark.parametrize(
    ("template", "parameters", "answer"),
    [
        ("latest-lab", {"patient_id": "p-ada", "lab": "LOINC|4548-4"}, 6.6),
        ("usual-provider", {"patient_id": "p-ada"}, "Gail11 Gray22"),
        ("who-diagnosed", {"patient_id": "p-ben", "condition": "SNOMED|49436004"}, "Hugo33 Hale44"),
        ("lab-at-prescription", {"patient_id": "p-ada", "drug": "RxNorm|860975", "lab": "LOINC|4548-4"}, 8.4),
        ("days-on-drug", {"patient_id": "p-ada", "drug": "RxNorm|849574"}, 14),
        ("first-prescription", {"patient_id": "p-ada", "drug": "RxNorm|860975"}, "2020-01-15"),
        ("diabetes-control", {"patient_id": "p-ben"}, "uncontrolled"),
        ("diabetes-control", {"patient_id": "p-ada"}, "controlled"),
    ],
)
def test_gold_is_what_a_reader_finds_in_the_tiny_data(tiny_bank, template, parameters, answer):
    found = [
        q.answer for q in tiny_bank.questions if q.template == template and parameters.items() <= q.parameters.items()
    ]
    assert found == [answer]


def test_thin_data_gives_fewer_questions_and_says_so(tiny_bank):
    assert any("category cohort has 0 of its 60" in note for note in tiny_bank.notes)


def test_tiers_share_their_questions_and_differ_only_in_cohort_gold(tiny_workspace, sample_tier):
    small = cut_tier(tiny_workspace, ingest(tiny_workspace, sample_folder()), 60)
    lower, upper = (read_bank(build_bank(tiny_workspace, small, tier, 42)).questions for tier in (small, sample_tier))
    assert [q.question for q in lower] == [q.question for q in upper]
    assert {a.category for a, b in zip(lower, upper, strict=True) if a.answer != b.answer} == {"cohort"}
    other = read_bank(build_bank(tiny_workspace, small, small, 7)).questions
    assert len({q.id for q in other} & {q.id for q in lower}) < 200


def test_wrong_gold_is_caught_by_all_three_reference_solutions(bank, sample_stores):
    question = next(question for question in bank if question.template == "latest-lab")
    right, wrong = (
        confirmed([replace(question, answer=question.answer + by)], SOLUTIONS, sample_stores) for by in (0, 0.01)
    )
    assert right.problems == right.cypher_problems == []
    assert (len(wrong.problems), len(wrong.cypher_problems)) == (2, 1)


@pytest.mark.parametrize("named", [{"id": "city"}, {"template": "latest-lab"}])
def test_a_users_question_with_the_name_of_a_template_has_no_reference_solution(named):
    [entry] = own.checked([own.Entry("own.csv, line 2", {"question": "What is Ada's A1c?", "answer": "6.6"} | named)])
    question = own.question(entry, run_sql=None)
    assert question.template in TEMPLATES
    assert not is_generated(question) and SOLUTIONS.solve(question, "sql-t2s") is None


def test_a_sample_is_stratified_and_a_larger_one_contains_it(bank):
    samples = [sample(bank, size, 42) for size in (6, 30, 31, 167, 1000)]
    assert [len(each) for each in samples] == [6, 30, 31, 167, 334]
    assert all({q.id for q in a} < {q.id for q in b} for a, b in zip(samples, samples[1:], strict=False))  # noqa: RUF007
    assert len({question.category for question in samples[0]}) == 6
    assert Counter(question.category for question in samples[3])["simple-lookup"] == 36


@pytest.mark.parametrize("setting", ["reported", ""])
def test_a_question_says_so_where_a_reported_drug_counts_as_prescribed(tmp_path, setting):
    export = tmp_path / "export"
    export.mkdir()
    write_table(export / "patients.csv", "id,birth_date", "a,1950-01-01")
    write_table(export / "medications.csv", "patient_id,start,description,setting", f"a,2020-01-15,Atenolol,{setting}")
    workspace = Workspace(tmp_path / "workspace")
    tier = cut_tier(workspace, ingest(workspace, export), 1)
    questions = read_bank(build_bank(workspace, tier, tier, 42)).questions
    [first] = [question for question in questions if question.template == "first-prescription"]
    assert ("only reported as taken" in first.question) == bool(setting)
