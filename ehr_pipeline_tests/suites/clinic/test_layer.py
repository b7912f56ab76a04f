"""The layer says in its notes just what its labels say, and leaves the records as they were."""

import pytest

from ehr_pipeline.records import engine
from ehr_pipeline.records.patient_names import as_typed
from ehr_pipeline.records.snapshots import Snapshots
from ehr_pipeline.suites.clinic import steps
from ehr_pipeline.suites.clinic.layer.facts import UNWRITTEN
from ehr_pipeline.suites.clinic.reading.notes import statements
from ehr_pipeline.suites.clinic.value_sets import CLASS_OF, memberships


def meaning(kind, subject, day, value, **_):
    return kind, CLASS_OF.get(subject, subject), str(day), round(value or 0, 4)


def test_each_patients_notes_read_back_as_their_labels_and_no_lookalike_is_believed(sample_build):
    with engine.connect(sample_build.folder(steps.clinic_layer)) as db:
        notes = engine.rows(db, "SELECT patient_id, date::DATE AS day, text FROM added_notes")
        facts = engine.rows(db, f"FROM facts WHERE kind NOT IN {UNWRITTEN}")
    assert sum(not fact["holds"] for fact in facts) > 300
    for patient_id in sorted({fact["patient_id"] for fact in facts}):
        own = {note["day"]: note["text"] for note in notes if note["patient_id"] == patient_id}
        true = {meaning(**fact) for fact in facts if fact["patient_id"] == patient_id and fact["holds"]}
        assert {meaning(**vars(statement)) for statement in statements(own)} == true, own


def test_the_layer_is_in_a_copy_and_no_label_is(sample_build, sample_tier):
    copy = sample_build.folder(steps.clinic_tier)
    assert {path.stem for path in copy.glob("*.parquet")} == {*sample_tier.rows, "notes"}
    with engine.connect(sample_build.folder(steps.records)) as db:
        assert db.execute("SELECT (SELECT count(*) FROM notes), count(*) FROM observations").fetchall() == [(0, 68_818)]


def test_a_prompt_approach_finds_the_patient_as_a_question_names_them(sample_build, asked):
    snapshots = Snapshots(sample_build.folder(steps.clinic_snapshots))
    for question in asked:
        found, meant = snapshots.find(question.question), question.parameters.get("patient_id")
        if found != meant:  # a former surname leads to the second registration, whose note leads on
            assert meant in snapshots.read(found)["notes"][0]["text"]


@pytest.mark.parametrize(
    ("table", "description", "sure", "doubtful"),
    [
        ("conditions", "Neuropathy due to type 2 diabetes mellitus (disorder)", "diabetes", ""),
        ("conditions", "Prediabetes (finding)", "", ""),
        ("conditions", "Family history of malignant neoplasm of breast", "", ""),
        ("conditions", "Suspected lung cancer (situation)", "", ""),
        ("conditions", "Hypertensive heart disease without heart failure", "hypertension", ""),
        ("conditions", "Pulmonary hypertension, unspecified", "", ""),
        ("conditions", "Transient cerebral ischemic attack, unspecified", "", "stroke"),
        ("conditions", "Acute ST segment elevation myocardial infarction (disorder)", "heart_attack", ""),
        ("medications", "Nystatin Oral Suspension", "", ""),
        ("medications", "aripiprazole 10 MG Oral Tablet", "", ""),
        ("medications", "Heparin Flush (10 units/ml)", "", "anticoagulant"),
        ("medications", "hydrochlorothiazide 12.5 MG / losartan potassium 50 MG", "diuretic ras_blocker", ""),
        ("observations", "Hemoglobin A1c/Hemoglobin.total in Blood", "a1c", ""),
        ("observations", "Hemoglobin [Presence] in Urine by Test strip", "", ""),
        ("observations", "Creatinine, Urine", "", ""),
        ("allergies", "ferrous sulfate", "", ""),
    ],
)
def test_what_a_value_set_holds(table, description, sure, doubtful):
    found = memberships(table, description)
    assert sorted(each.subject for each in found if each.is_sure) == sure.split()
    assert sorted(each.subject for each in found if not each.is_sure) == doubtful.split()


@pytest.mark.parametrize(
    ("filed", "typed"), [("María Luisa937 Chacón121", "Maria Luisa Chacon"), ("Patient_10000032", "Patient_10000032")]
)
def test_a_name_is_typed_without_accents_and_without_only_syntheas_digits(filed, typed):
    assert as_typed(filed) == typed
