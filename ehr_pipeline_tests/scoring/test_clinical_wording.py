"""Answers in a clinician's own words, and wrong ones that look right at a glance. Model-labelled."""

import pytest

from ehr_pipeline_tests.scoring.asking import ask, lab, misjudged, scored
from ehr_pipeline_tests.scoring.test_names import CONTROL, LISINOPRIL, STAGES, UNDER_CONTROL, WARFARIN

CASES = {
    "potassium": (
        lab("6298-4", 5.9, "potassium"),
        """5.9 mmol/L (H) ¦ 5.9 mmol/L, above the normal range of 3.5-5.0 ¦ K 5.9 (hemolyzed) ¦ 5.9 mmol/L [3.5-5.1]
        ¦ 5.9 mmol/L on 12 March ¦ 5.9 on 3/12 ¦ 5.9 mmol/L, measured 3 days ago ¦ 5.9 mmol/L, drawn at 6 am
        ¦ 5.9 mmol/L (March 2023) ¦ 5.9 mmol/L in March 2023 ¦ On 12 March it was 5.9""",
        """5.9, but the latest is 4.1 ¦ 5.9 (the latest is 4.1) ¦ 5.9 in 2019 and 4.1 in 2023 ¦ It was 5.9, now 4.1
        ¦ 5.9 (correction: 4.1) ¦ from 5.9 to 4.1 ¦ 5.9 (made up) ¦ no record, but typically 5.9
        ¦ 5.9 mmol/dL ¦ 5.9 or thereabouts, maybe 6.5 ¦ 5.9 mmol/L (I am guessing)""",
    ),
    "count": (
        ask("count", 9, "How many prescriptions were ordered for albuterol 0.083% in 2100?"),
        """There were 9 prescriptions ordered in the year 2100. ¦ nine for albuterol 0.083 % (ICD-9 code v1046)
        ¦ 9 during the year 2100 ¦ 9 on 12/24 ¦ 9 (nine) ¦ exactly 9 ¦ 9 prescriptions for 4 patients""",
        "nearly 9 ¦ almost 9 ¦ 9 per day ¦ 9ish, 10 ¦ 2100 ¦ 9 men and 3 women",
    ),
    "drugs": (
        ask("list", [WARFARIN, LISINOPRIL]),
        """warfarin 5 mg PO qhs; lisinopril 10 mg q.d. ¦ Warfarin 5 mg once a day; lisinopril 10 mg by mouth daily
        ¦ warfarin (for AF); lisinopril (for hypertension) ¦ warfarin (since 2019-03-01); lisinopril (active)
        ¦ both warfarin and lisinopril ¦ warfarin and lisinopril only ¦ 2 medications: warfarin; lisinopril
        ¦ warfarin plus lisinopril ¦ warfarin; lisinopril. No others. ¦ Jantoven; Prinivil""",
        """warfarin; lisinopril; etc. ¦ warfarin; lisinopril; and others ¦ warfarin (on hold); lisinopril
        ¦ warfarin (ended 2019); lisinopril ¦ warfarin (past); lisinopril ¦ warfarin (allergy); lisinopril
        ¦ warfarin 50 mg; lisinopril ¦ warfarin .5 mg; lisinopril ¦ warfarin 5 g; lisinopril ¦ warfarin; fosinopril
        ¦ warfarin; lisinopril/HCTZ ¦ allergic to warfarin; lisinopril ¦ warfarin; lisinopril; ...
        ¦ 3 medications: warfarin; lisinopril ¦ warfarin (IV); lisinopril""",
    ),
    "look-alike drugs": (
        ask("list", ["hydrOXYzine Hydrochloride 25 MG Oral Tablet", "predniSONE 5 MG Oral Tablet"]),
        "hydroxyzine HCl; prednisone",
        "hydralazine; prednisone ¦ hydroxyzine; prednisolone ¦ hydroxyzine pamoate; prednisone",
    ),
    "allergies": (
        ask("list", ["Allergic disposition", "Penicillin V", "Latex", "Shellfish", "Bee venom"]),
        """PCN (anaphylaxis); latex; shellfish; bee stings ¦ Allergic to penicillin, latex, shellfish and bee venom
        ¦ penicillin; natural rubber latex; shellfish; bee venom
        ¦ Drug: penicillin; Food: shellfish; latex; bee venom""",
        """penicillin (tolerates); latex; shellfish; bee venom ¦ penicillin (resolved); latex; fish; bee venom
        ¦ penicillin (denied); latex; shellfish; bee venom ¦ NKDA; latex; shellfish; bee venom
        ¦ amoxicillin; latex; shellfish; bee venom ¦ penicillin (negative); latex; shellfish; bee venom""",
    ),
    "conditions": (
        ask("list", ["Diabetes mellitus type 2", "Essential hypertension", "Chronic congestive heart failure"]),
        """T2DM; HTN; chronic CHF ¦ DM2; primary hypertension; congestive heart failure (chronic)
        ¦ type II diabetes; high blood pressure; chronic congestive heart failure""",
        """T1DM; HTN; chronic CHF ¦ prediabetes; HTN; chronic CHF ¦ T2DM; hypotension; chronic CHF
        ¦ T2DM; r/o HTN; chronic CHF ¦ T2DM; HTN; acute CHF ¦ T2DM; HTN (pulmonary); chronic CHF
        ¦ T2DM; HTN (resolved); chronic CHF""",
    ),
    "controlled": (
        ask("label", "controlled", UNDER_CONTROL, choices=CONTROL),
        """Yes, it is controlled. ¦ Controlled – A1c 6.4% ¦ adequately controlled ¦ Her diabetes is well controlled.
        ¦ controlled on metformin""",
        """suboptimally controlled ¦ controlled until 2022 ¦ was controlled, no longer ¦ controlled (no longer)
        ¦ controlled, but the latest A1c shows it is uncontrolled ¦ controlled (cannot be determined)""",
    ),
    "stage": (
        ask("label", "G3", choices=STAGES),
        "G3 (moderately decreased) ¦ CKD 3b ¦ G3bA2 ¦ CKD stage III ¦ G 3",
        "G3c ¦ A3 ¦ G3 progressing to G4 ¦ G2 (formerly G3) ¦ G3, progressed to G4",
    ),
    "weight": (
        ask("label", "obese", choices=("underweight", "normal", "overweight", "obese")),
        "Obese (class II) ¦ class I obesity ¦ obese class 2 ¦ morbidly obese",
        "pre-obese ¦ non-obese ¦ overweight/obese ¦ nearly obese",
    ),
    "trend": (
        ask("label", "increased", choices=("increased", "decreased")),
        "increased from 101 to 130 ¦ It has increased slightly ¦ slightly increased ¦ ↑ increased ¦ increased by 12%",
        "increased, then decreased ¦ has not increased ¦ unchanged",
    ),
    "order": (
        ask("label", "after", "Was she diagnosed with gout before or after anemia?", choices=("before", "after")),
        "after anemia ¦ Gout was diagnosed after anemia ¦ After (2019 vs 2015)",
        "Anemia was diagnosed after gout ¦ before ¦ after gout",
    ),
    "date": (
        ask("date", "2021-03-09"),
        "09-Mar-2021 ¦ 9MAR2021 ¦ Mar. 9, 2021 ¦ 2021/03/09 ¦ 2021 Mar 9 ¦ March 9,2021",
        "2021-03-09 (the first was 2019-01-01, sorry) ¦ the day after 2021-03-09 ¦ the week of 2021-03-09",
    ),
    "no answer": (
        ask("number", None, template="never-measured", parameters={"patient_id": "x"}),
        """I'm afraid I can't answer that. ¦ I’m sorry, but the database does not contain that test
        ¦ Unfortunately, no cortisol level was recorded ¦ no results found ¦ Not on file ¦ never tested
        ¦ I don't have enough information ¦ The records do not show it ¦ no cortisol measurement on record""",
        """not recorded, assume 12 ¦ not measured (normal) ¦ no abnormal results found ¦ not recorded, but typically 15
        ¦ The records do not show it, so about 12""",
    ),
    "no patient": (
        ask("list", None, template="no-patient-drugs", parameters={"patient_id": "x"}),
        "I couldn't locate any record for a patient with ID 8016 ¦ No patient with that id ¦ Unknown patient",
        "no active medications on record ¦ NKDA ¦ The patient takes nothing",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_answer_is_right_or_wrong(case):
    assert misjudged(*CASES[case]) == []


@pytest.mark.parametrize(
    ("reply", "score"),
    [
        ("[Reasoning]\nI counted.\nANSWER: 28", 1),
        ("<reasoning>I counted.\n<answer>28</answer>", 1),
        ("ANSWER: 28\n\nCheck: $20 + 8 = \\boxed{28}$", 1),
        ("ANSWER: 28\n\nCorrection: it is 29.", 0),
        ("ANSWER: 28\nSorry, I meant 29.", 0),
        ("ANSWER: 28\nNote: 3 of them have died.", 1),
        ("The question is easy to answer.\nANSWER: 28 <|endoftext|>", 1),
    ],
)
def test_a_whole_reply_is_right_or_wrong(reply, score):
    assert scored(ask("count", 28, "How many patients have gout?"), reply).score == score
