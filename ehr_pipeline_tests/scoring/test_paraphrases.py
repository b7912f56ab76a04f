"""Answers that say the gold in other words, and wrong ones that look like them."""

import pytest

from ehr_pipeline.scoring.answers import final_answer
from ehr_pipeline_tests.scoring.asking import ask, misjudged

CONTROL = ("controlled", "uncontrolled")
UNDER_CONTROL = "Is the diabetes of Ada under control? It is controlled if the latest A1c is below 7%."


def one(item):
    return ask("list", [item])


CASES = {
    "a count in a sentence": (
        ask("count", 47, "How many patients have hypertension?"),
        """47 patients, or 23.5% ¦ 47, i.e. 23.5% ¦ Of the 200 patients, 47 have hypertension
        ¦ 47 patients, including 3 deceased ¦ 47, of whom 12 are women""",
        "Of the 47 patients, 12 ¦ 12 of 47 ¦ 47 minimum ¦ 47 men and 3 women ¦ 47%, or 94 ¦ 50, of whom 47 are women",
    ),
    "height": (ask("number", 172.5, "Her height in cm?"), "1.725 m ¦ 67.9 in ¦ 5 ft 8 in", "172.5 in ¦ 172.5 mm"),
    "a date in LaTeX": (ask("date", "2019-11-04"), "2019\\text{-}11\\text{-}04 ¦ 2019--11--04", "2019--11--05"),
    "pressure": (ask("name", "135/85"), "BP 135/85 ¦ 135 over 85 ¦ 135/85mmHg", "85 over 135 ¦ 135/85 or 140/90"),
    "city": (
        ask("name", "Worcester", "In which city does Bo live?"),
        "City of Worcester ¦ Worcester MA ¦ Worcester, Worcester County ¦ Worcester, according to the record of Bo",
        """Worcester, on second thought Boston ¦ Worcester, at times Boston ¦ Worcester, as well as Boston
        ¦ Worcester Boston ¦ Worcester County""",
    ),
    "controlled": (
        ask("label", "controlled", UNDER_CONTROL, choices=CONTROL),
        "yes ¦ good control",
        "no ¦ poor control ¦ out of control ¦ not under good control ¦ suboptimally controlled",
    ),
    "uncontrolled": (
        ask("label", "uncontrolled", UNDER_CONTROL, choices=CONTROL),
        "No. ¦ inadequately controlled ¦ out of control ¦ poor control ¦ It isn't controlled",
        "yes ¦ not poorly controlled ¦ good control",
    ),
    "trend": (ask("label", "increased", choices=("increased", "decreased")), "rising ¦ higher", "lower ¦ not higher"),
    "British spelling": (
        ask("list", ["Ischemic heart disease", "Sleep apnea", "Edema", "Tumor of esophagus"]),
        "ischaemic heart disease; sleep apnoea; oedema; tumour of oesophagus",
        "heart disease; sleep apnoea; oedema; tumour of oesophagus",
    ),
    "compounds": (
        ask("list", ["Prediabetes", "Shellfish", "Soy bean"]),
        "pre-diabetes; shell fish; soybeans",
        "diabetes; shellfish; soy ¦ prediabetes; fish; soy",
    ),
    "imaging": (one("Computed tomography of abdomen"), "abdominal CT ¦ CT scan of the abdomen", "abdominal MRI ¦ CT"),
    "injury": (one("Fracture of ankle"), "fractured ankle ¦ broken ankle", "sprained ankle"),
    "procedure": (one("Insertion of endotracheal tube"), "intubation", "extubation"),
    "a salt that the gold leaves out": (
        one("amLODIPine 2.5 MG Oral Tablet"),
        "amlodipine besylate 2.5 mg",
        "amlodipine besylate 5 mg ¦ amlodipine potassium chloride",
    ),
    "a route in other words": (
        one("Nitroglycerin 0.4 MG/ACTUAT Mucosal Spray"),
        "nitroglycerine sublingual spray",
        "nitroglycerin IV ¦ nitroglycerin patch",
    ),
    "no patient": (
        ask("number", None, template="no-patient-lab", parameters={"patient_id": "x", "patient_name": "Bo1 Li2"}),
        "Bo1 Li2 was not found ¦ Bo Li does not exist in the database ¦ I found no such patient ¦ Unknown patient",
        "Bo Li has 5.1 ¦ No such patient, but likely 5.1",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_answer_is_right_or_wrong(case):
    assert misjudged(*CASES[case]) == []


@pytest.mark.parametrize(
    "reply", ["Answer is 28", "[ANSWER] 28 [/ANSWER]", "ANSWER: 27\n\nOn reflection, the answer is 28"]
)
def test_rarer_markers_are_found(reply):
    assert final_answer(reply) == "28"
