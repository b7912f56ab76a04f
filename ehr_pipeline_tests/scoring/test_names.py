import pytest

from ehr_pipeline.scoring.rules import Scores, scores
from ehr_pipeline_tests.scoring.asking import ask, misjudged

CONTROL = ("controlled", "uncontrolled")
UNDER_CONTROL = "Is the diabetes of Ada under control? It is controlled if the latest A1c is below 7%."
STAGES = ("G5", "G4", "G3", "G2", "G1")
ALLERGIES = ["Allergic disposition", "Cow's milk", "Eggs (edible)", "Mold", "Penicillin V", "Tree nut"]
WARFARIN, LISINOPRIL = "Warfarin Sodium 5 MG Oral Tablet", "lisinopril 10 MG Oral Tablet"
ENOXAPARIN = [f"{volume} ML Enoxaparin sodium {mg} MG/ML Prefilled Syringe" for volume, mg in ((0.4, 100), (1, 150))]
HUMULIN = "insulin isophane, human 70 UNT/ML / insulin, regular, human 30 UNT/ML Injectable Suspension [Humulin]"
FIVE = ["Anemia", "Asthma", "Gout", "Sprain of ankle", "Pain, chronic and diffuse"]


def one(item):
    return ask("list", [item])


CASES = {
    "date": (
        ask("date", "2021-03-09"),
        """2021‑03‑09 ¦ 2021–03–09 ¦ 2021−03−09 ¦ ２０２１-03-09 ¦ March\u202f9,\u00a02021 ¦ 9th of Mar 2021 ¦ 3/9/2021
        ¦ 09.03.2021 ¦ 2021-03-09T09:00:00Z ¦ 20210309 ¦ 2021年3月9日 ¦ 2021-03-09 at 14:05
        ¦ 2021-03-09 (ended 2021-03-10) ¦ Tuesday, March 9th, 2021 ¦ 2021-03-09T09:00:00+01:00""",
        """2021-03-10 ¦ 2021-09-03 ¦ March 2021 ¦ 2021-03-09 or 2022-03-09 ¦ 2021-03-09 (or 2022-03-09)
        ¦ before 2021-03-09 ¦ not 2021-03-09 ¦ 2021-03-09 or later ¦ 8 or 9 March 2021 ¦ 8 to 9 March 2021
        ¦ 2021-03-09/10 ¦ 03.09.2021""",
    ),
    "no such month": (ask("date", "2021-01-13"), "13/01/2021", "2021-13-01"),
    "person": (
        ask("name", "José12 Williams22", aliases={"José12 Williams22": ["José Williams"]}),
        """Dr. Jose Williams ¦ jose12 williams22 (cardiology) ¦ Williams, José ¦ José Williams, MD
        ¦ José Williams - 14 visits ¦ The provider was José Williams.""",
        """Williams ¦ Jose William ¦ José13 Williams22 ¦ Jose Williams or Hugo Hale ¦ Jose Williams, Hugo Hale
        ¦ Jose Williams and Hugo Hale ¦ not Jose Williams ¦ Jose Williams (or Hugo Hale)""",
    ),
    "city": (
        ask("name", "Andover", "In which city does Ada live?"),
        "Andover, MA ¦ Andover, Massachusetts, USA ¦ She lives in Andover. ¦ Andover (MA) ¦ Andover, MA 01810",
        """North Andover ¦ Andover, or Salem ¦ Andover, Salem ¦ Andover, Salem, Boston ¦ Andover; Salem
        ¦ Andover / Salem ¦ Andover - Salem ¦ Andover, MA, Salem, MA ¦ Andover and Salem ¦ Andover\nor Salem
        ¦ It is not in Andover ¦ Andover, New York ¦ Andover,\nSalem ¦ Andover (Salem, Boston)
        ¦ Andover. Salem. ¦ Andover, in Salem""",
    ),
    "facility": (
        ask("name", "MELROSE MEDICAL CTR, INC"),
        "Melrose Medical Center ¦ Melrose Medical Ctr, Inc.",
        "Melrose",
    ),
    "blood group": (ask("name", "A+"), "A+ ¦ A positive", "A- ¦ A– ¦ A ¦ AB+"),
    "controlled": (
        ask("label", "controlled", UNDER_CONTROL, choices=CONTROL),
        """Controlled. ¦ yes, controlled ¦ Yes – controlled ¦ well controlled (6.6%) ¦ well-controlled
        ¦ Status: controlled ¦ controlled, since the A1c is 6.6 ¦ The diabetes is controlled
        ¦ controlled (not uncontrolled)""",
        """poorly controlled ¦ poorly-controlled ¦ inadequately controlled ¦ partially controlled ¦ un-controlled
        ¦ under-controlled ¦ not controlled ¦ controlled poorly ¦ controlled (poorly) ¦ controlled or uncontrolled
        ¦ controlled, uncontrolled ¦ controlled/uncontrolled ¦ no, controlled ¦ controlled? No ¦ previously controlled
        ¦ controlled, but maybe uncontrolled ¦ controlled in 2019, now uncontrolled ¦ far from controlled""",
    ),
    "uncontrolled": (
        ask("label", "uncontrolled", UNDER_CONTROL, choices=CONTROL),
        "No, uncontrolled ¦ poorly controlled ¦ not controlled ¦ uncontrolled (A1c 8.1%, not below 7%)",
        "not uncontrolled ¦ controlled ¦ yes",
    ),
    "stage": (
        ask("label", "G3", choices=STAGES),
        "G3b ¦ G3a ¦ CKD stage G3b (eGFR 38)",
        "G4 ¦ G3-G4 ¦ G3/G4 ¦ G3b or G4",
    ),
    "risk": (
        ask("label", "high", choices=("low", "moderate", "high")),
        "High risk ¦ high (2 points)",
        "moderate-high ¦ moderate to high ¦ borderline high ¦ high-normal",
    ),
    "no": (
        ask("label", "no", choices=("yes", "no")),
        "No, there is not one. ¦ No there is not ¦ false",
        "not known ¦ yes ¦ no such patient ¦ no idea ¦ no data ¦ yes, no ¦ no or yes",
    ),
    "label that reads as a refusal": (ask("label", "unknown"), "Unknown", "unanswerable"),
    "allergies": (
        ask("list", ALLERGIES),
        """milk; egg; mould; penicillin; tree nuts
        ¦ Allergic disposition; Cow’s milk; Eggs; Mold; Penicillin V; Tree nut
        ¦ Milk, eggs, mold, penicillin (hives, rash) and tree nuts
        ¦ milk; eggs; mold; penicillin allergy; tree-nut
        ¦ The allergies are: milk, eggs, mold, PCN, tree nuts ¦ milk; eggs; mold; Penicillin V - hives; tree nuts""",
        """Allergic disposition; milk; eggs; mold; tree nuts ¦ milk; eggs; mold; penicillin; tree nuts; latex
        ¦ milk; eggs; mold; penicillin G; tree nuts ¦ milk; eggs; mold; no penicillin; tree nuts ¦ Allergic disposition
        ¦ milk; eggs; mold; penicillin (ruled out); tree nuts ¦ milk; eggs; mold; penicillin; nuts ¦ none""",
    ),
    "drugs": (
        ask("list", [WARFARIN, LISINOPRIL]),
        """Coumadin; Zestril ¦ warfarin (Coumadin); lisinopril ¦ Coumadin 5mg; lisinopril 10 mg tablets PO daily
        ¦ warfarin;\nlisinopril ¦ warfarin\nlisinopril ¦ Warfarin Sodium 5 MG\nOral Tablet; lisinopril
        ¦ 1. warfarin 2. lisinopril ¦ 1) warfarin; 2) lisinopril ¦ ['warfarin', 'lisinopril'] ¦ warfarin & lisinopril
        ¦ warfarin; lisinopril\nThese are active. ¦ warfarin; lisinopril\nHope that helps! ¦ warfarin - 5 mg; lisinopril
        ¦ [{"name": "warfarin", "dose": "5 mg"}, {"name": "lisinopril"}] ¦ warfarin (RxNorm 855332); lisinopril
        ¦ warfarin (no stop date); lisinopril ¦ warfarin,lisinopril""",
        """lisinopril ¦ warfarin 10 mg; lisinopril 5 mg ¦ warfarin (10 mg); lisinopril ¦ warfarin 5 mcg; lisinopril
        ¦ warfarin (stopped); lisinopril ¦ warfarin - discontinued; lisinopril ¦ warfarin or lisinopril
        ¦ Eliquis; Zestril ¦ warfarin; lisinopril\naspirin ¦ warfarin; lisinopril;\n\naspirin
        ¦ warfarin; lisinopril (and aspirin) ¦ warfarin; Zestoretic ¦ warfarin; lisinopril (aspirin)
        ¦ anticoagulant; lisinopril ¦ warfarin injection; Zestril ¦ warfarin; lisinopril\n- aspirin
        ¦ warfarin; lisinopril - aspirin ¦ oral tablet; lisinopril""",
    ),
    "two strengths": (
        ask("list", ENOXAPARIN),
        "enoxaparin ¦ Lovenox ¦ enoxaparin 40 mg; enoxaparin 150 mg ¦ enoxaparin (100 mg/mL and 150 mg/mL)",
        "enoxaparin 100 mg/mL ¦ enoxaparin 1 mg/mL ¦ heparin",
    ),
    "salt": (
        one("24 HR metoprolol succinate 100 MG Extended Release Oral Tablet"),
        "metoprolol ¦ Toprol XL ¦ metoprolol succinate ER 100 mg",
        "metoprolol tartrate ¦ Lopressor ¦ metoprolol 24 mg ¦ succinate",
    ),
    "insulin": (one("Insulin Lispro 100 UNT/ML Injectable Solution [Humalog]"), "Humalog", "Lantus ¦ insulin glargine"),
    "mixed insulin": (
        one(HUMULIN),
        f"Humulin 70/30 ¦ {HUMULIN} ¦ insulin isophane / insulin regular",
        "regular insulin",
    ),
    "vitamin": (
        one("Vitamin B12 5 MG/ML Injectable Solution"),
        "cyanocobalamin ¦ vitamin B12",
        "thiamine ¦ vitamin B6",
    ),
    "combination": (
        one("Acetaminophen 325 MG / HYDROcodone Bitartrate 7.5 MG Oral Tablet"),
        "Norco ¦ hydrocodone/acetaminophen 7.5/325 ¦ hydrocodone-acetaminophen",
        "acetaminophen ¦ hydrocodone ¦ Percocet ¦ acetaminophen 7.5 mg / hydrocodone 325 mg",
    ),
    "combination with no strength": (one("Sulfamethoxazole / Trimethoprim"), "Bactrim ¦ TMP-SMX", "trimethoprim"),
    "micrograms": (one("Digoxin 0.125 MG Oral Tablet"), "digoxin 125 mcg", "digoxin 125 mg"),
    "word order": (
        one("Plain X-ray of chest"),
        "Plain chest X-ray ¦ chest x‑ray ¦ CXR",
        "Plain X-ray of pelvis ¦ X-ray",
    ),
    "cause": (one("Neuropathy due to type 2 diabetes mellitus"), "neuropathy due to T2DM", "T2DM due to neuropathy"),
    "stage of a condition": (one("Chronic kidney disease stage 3"), "stage 3 CKD ¦ CKD (stage 3)", "CKD stage 4 ¦ CKD"),
    "genes": (ask("list", ["HRAS", "CYP2C9"]), "hras; cyp2c9", "HRA; CYP2C9 ¦ HRAS; CYP2C19"),
    "commas in a name": (ask("list", FIVE), f"{', '.join(FIVE)} ¦ {'; '.join(FIVE)}.", "; ".join(FIVE[1:])),
    "empty list": (
        ask("list", []),
        "None. ¦ [] ¦ none found ¦ There are none ¦ no major interactions ¦ None (the graph lists no such drug)",
        "Gout ¦ unanswerable ¦ none, except warfarin ¦ No, warfarin ¦ none or warfarin ¦ no data",
    ),
    "no patient": (
        ask("list", None, template="no-patient-drugs", parameters={"patient_id": "x"}),
        """Unanswerable. ¦ No such patient ¦ Patient not found ¦ unanswerable: no such patient ¦ cannot be determined
        ¦ There is no such patient in the records ¦ The patient does not exist ¦ N/A ¦ insufficient data
        ¦ \\boxed{\\text{unanswerable}} ¦ None (no such patient)""",
        "none ¦ warfarin ¦ no medications ¦ unanswerable, but probably warfarin ¦ unanswerable or none ¦ answerable",
    ),
    "never measured": (
        ask("number", None, template="never-measured", parameters={"patient_id": "x"}),
        "not recorded ¦ no record of a cortisol level ¦ unanswerable (2028 is in the future; the last was 4.5)",
        "0 ¦ 4.5 ¦ No such patient ¦ unanswerable; 4.5 ¦ 4.5 or unanswerable ¦ unknown, estimated 120",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_answer_is_right_or_wrong(case):
    assert misjudged(*CASES[case]) == []


@pytest.mark.parametrize(
    ("answer", "expected"),
    [
        ("; ".join(FIVE), Scores(1, 1, 1, 1)),
        ("; ".join(FIVE[1:]), Scores(0, 1, 1, 0.8)),
        ("; ".join([*FIVE[:3], "Flu"]), Scores(0, 0.5, 0.75, 0.6)),
        ("; ".join([*FIVE, "Flu"]), Scores(0, 0.5, 5 / 6, 1)),
        ("Gout; Gout; Gout; Gout", Scores(0, 0, 1, 0.2)),
        ("none", Scores(0, 0, 0, 0)),
        (None, Scores(0, 0, 0, 0)),
    ],
)
def test_a_list_has_a_lenient_score_a_precision_and_a_recall(answer, expected):
    assert scores(ask("list", FIVE), answer) == expected
