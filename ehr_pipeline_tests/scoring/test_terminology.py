"""The scorer takes the terminology's exact synonyms, and the user's own. A class is no name for its members."""

import pytest

from ehr_pipeline.scoring.grading import basis
from ehr_pipeline.scoring.names import with_own_terms
from ehr_pipeline.terminology.lexicon import load
from ehr_pipeline_tests.scoring.asking import ask, misjudged


@pytest.mark.parametrize(
    ("gold", "right", "wrong"),
    [
        ("Cerebrovascular accident", "stroke ¦ CVA", "TIA ¦ ischemic stroke ¦ heat stroke ¦ no stroke"),
        ("Malignant neoplasm of breast", "breast cancer", "cancer ¦ lung cancer"),
        ("Inflammatory disorder due to increased blood urate level", "Gout", "arthritis"),
        ("Atrial fibrillation", "AF ¦ a-fib", "arrhythmia ¦ atrial flutter"),
        ("Acute ST segment elevation myocardial infarction", "", "NSTEMI ¦ heart disease"),
        ("Simvastatin 10 MG Oral Tablet", "Zocor", "statin ¦ Lipitor"),
    ],
)
def test_only_another_name_for_the_same_thing_is_right(gold, right, wrong):
    assert misjudged(ask("name", gold), right, wrong) == []


def test_a_users_name_for_the_answer_is_right_and_is_in_the_scores_key(tmp_path):
    (tmp_path / "terms.csv").write_text("term,means\nWarfant,warfarin\nVHF,afib\nthinner,warfarin; heparin\n")
    terms = load([tmp_path / "terms.csv"])
    drugs = ask("list", ["Warfarin Sodium 5 MG Oral Tablet", "lisinopril 10 MG Oral Tablet"])
    right = "Warfant; lisinopril ¦ lisinopril; warfant 5 mg"
    assert misjudged(with_own_terms(drugs, terms), right, "Warfant 2 mg; lisinopril ¦ thinner; lisinopril") == []
    assert misjudged(drugs, "", right) == []
    assert basis(with_own_terms(drugs, terms)) != basis(drugs)
    assert misjudged(with_own_terms(ask("name", "Atrial fibrillation"), terms), "VHF", "Warfant") == []
