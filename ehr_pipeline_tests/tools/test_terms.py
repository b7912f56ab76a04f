import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.tools.terms import Concept, Vocabulary

SYSTEMS = {"condition": "SNOMED", "medication": "RxNorm", "observation": "LOINC"}
NAMES = {
    "condition": {
        "44054006": "Diabetes mellitus type 2 (disorder)",
        "pre-old": "Prediabetes",
        "pre-new": "Prediabetes (finding)",
        "neuropathy": "Neuropathy due to type 2 diabetes mellitus (disorder)",
        "past-mi": "History of myocardial infarction (situation)",
        "ckd1": "Chronic kidney disease stage 1 (disorder)",
        "ckd2": "Chronic kidney disease stage 2 (disorder)",
        "plain": "Sinusitis (disorder)",
        "viral": "Viral sinusitis (disorder)",
        "meniere": "Ménière's disease",
    },
    "medication": {
        "bare": "Simvastatin",
        "10": "Simvastatin 10 MG Oral Tablet",
        "20": "simvastatin 20 MG Oral Tablet",
        "2.5": "amLODIPine 2.5 MG Oral Tablet",
        "5": "amLODIPine 5 MG Oral Tablet",
    },
    "observation": {
        "4548-4": "Hemoglobin A1c/Hemoglobin.total in Blood",
        "718-7": "Hemoglobin [Mass/\u200bvolume] in Blood",
        "2571-8": "Triglyceride [Mass/volume] in Serum or Plasma",
    },
}


def vocabulary(kind):
    return Vocabulary(kind, [Concept(kind, SYSTEMS[kind], code, name) for code, name in NAMES[kind].items()])


@pytest.mark.parametrize(
    ("kind", "term", "codes"),
    [
        ("condition", "44054006", {"44054006"}),
        ("condition", "DIABETES", {"44054006"}),
        ("condition", "diabetes type 2", {"44054006"}),
        ("condition", "prediabetes", {"pre-old", "pre-new"}),
        ("condition", "neuropathy", {"neuropathy"}),
        ("condition", "chronic kidney disease", {"ckd1", "ckd2"}),
        ("condition", "Chronic kidney disease stage 2 (disorder)", {"ckd2"}),
        ("condition", "sinusitis", {"plain", "viral"}),
        ("condition", "meniere disease", {"meniere"}),
        ("condition", "history of myocardial infarction", {"past-mi"}),
        ("condition", "%", set()),
        ("medication", "simvastatin", {"bare", "10", "20"}),
        ("medication", "Simvastatin 20 mg oral tablet", {"20"}),
        ("medication", "amlodipine 5mg", {"5"}),
        ("observation", "HbA1c", {"4548-4"}),
        ("observation", "hemoglobin", {"718-7"}),
        ("observation", "Hemoglobin [Mass/volume] in Blood", {"718-7"}),
        ("observation", "triglycerides", {"2571-8"}),
    ],
)
def test_a_term_matches_the_concepts_that_it_names(kind, term, codes):
    assert {each.code for each in vocabulary(kind).match(term).concepts} == codes


def test_another_description_of_the_code_matches_too():
    renal = Concept(
        "condition", "SNOMED", "1", "Disorder of kidney due to diabetes mellitus", ("Diabetic renal disease",)
    )
    assert Vocabulary("condition", [renal]).match("diabetic renal disease").keys == ["SNOMED|1"]


@pytest.mark.parametrize(("term", "near"), [("myocardial infarction", "past-mi"), ("sinusitus", "plain")])
def test_a_mention_or_a_misspelling_is_suggested_and_not_used(term, near):
    told = vocabulary("condition").match(term).told()
    assert (told["concepts"], told["near"][0]["code"]) == ([], near)
    assert "No condition" in told["note"]


PIECES = [
    "CKD",
    "stage",
    "2",
    "a",
    "non-",
    "of",
    "statin",
    "Zocor",
    "mg",
    "diabetes",
    "(disorder)",
    '"',
    "|",
    "é",
    "\0",
]


@given(st.sampled_from(list(NAMES)), st.lists(st.sampled_from(PIECES), max_size=4).map(" ".join))
def test_any_term_is_read_whatever_its_case_and_nothing_is_both_used_and_offered(kind, term):
    found = vocabulary(kind).match(term)
    assert set(found.concepts).isdisjoint(found.near)
    assert vocabulary(kind).match(term.swapcase()).keys == found.keys
