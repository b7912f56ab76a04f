"""Answers about hospital data: numeric ids, ICD codes, pharmacy names, other units and negative values."""

import pytest

from ehr_pipeline_tests.scoring.asking import ask, misjudged


def measured(name, unit, answer):
    text = f"What is the most recent {name} (MIMIC 51265) of patient 10009628?"
    return ask("number", answer, text, parameters={"lab": "MIMIC:51265", "unit": unit, "patient_id": "10009628"})


CASES = {
    "patient id": (
        ask("number", 10025612, "Which patient had cataract surgery (ICD-9 V45.61)?"),
        "10025612 ¦ Patient 10025612 ¦ subject_id 10025612 ¦ subject_id = 10025612 ¦ patient #10025612",
        "10025613 ¦ 10025600 ¦ 1.0e7 ¦ 10 million ¦ 10025612 and 10025613 ¦ patient 10025612 or patient 10021487",
    ),
    "patient ids": (
        ask("list", ["10021666", "10021938"], "Which patients had heart failure?"),
        """10021938, 10021666 ¦ 10021666,10021938 ¦ Patients 10021666 and 10021938 ¦ patient 10021666; patient 10021938
        ¦ [10021666, 10021938] ¦ 10021666 10021938 ¦ subject_id 10021666; subject_id 10021938""",
        "10021666 ¦ 10021666; 10021939 ¦ 10021666 10021938 10023117 ¦ 10021666 or 10021938",
    ),
    "ICD-10 code": (
        ask("name", "I48.0", "Which ICD-10 code was given first?"),
        """I48.0 ¦ i48.0 ¦ I480 ¦ ICD-10 I48.0 ¦ ICD-10-CM: I48.0 ¦ I48.0 (paroxysmal atrial fibrillation)
        ¦ I48.0 - Paroxysmal atrial fibrillation ¦ Paroxysmal atrial fibrillation (I48.0) ¦ I48.0, paroxysmal AF""",
        """I48 ¦ I48.1 ¦ I48.00 ¦ I4.80 ¦ 148.0 ¦ J48.0 ¦ I48.0 or I48.1 ¦ I48.0, I48.1 ¦ I48.0 (I48.1) ¦ not I48.0
        ¦ I48.0 - I48.9 ¦ I48.0 (ruled out)""",
    ),
    "codes without dots": (
        ask("list", ["E119", "I480", "42731"], "Which ICD codes does she have?"),
        "E11.9; I48.0; 427.31 ¦ E119, I480, 42731 ¦ E11.9 (diabetes); I48.0 (AF); 427.31 (AF)",
        "E11.9; I48.0; 427.3 ¦ E11.9; I48.0; 42.731 ¦ E11; I48; 427 ¦ E11.9; I48.0; 427.31; I10",
    ),
    "ICD-9 code read as a number": (
        ask("number", 427.31, "What is the ICD-9 code of her first diagnosis?"),
        "427.31 ¦ ICD-9 427.31 ¦ 427.31 (atrial fibrillation)",
        "427.3 ¦ 427 ¦ 427.32",
    ),
    "diagnoses": (
        ask(
            "list",
            ["Gout, unspecified", "Long-term (current) use of anticoagulants", "Essential (primary) hypertension"],
        ),
        """Gout, unspecified, Long‑term (current) use of anticoagulants, Essential (primary) hypertension
        ¦ gout; long term use of anticoagulants; essential hypertension ¦ Gout NOS; long-term use of anticoagulants; HTN
        ¦ Gout (M10.9); Long-term (current) use of anticoagulants (Z79.01); Essential (primary) hypertension (I10)
        ¦ M10.9 Gout, unspecified; Z79.01 - Long-term use of anticoagulants; I10: Essential hypertension""",
        "gout; anticoagulants; hypertension ¦ gout; long-term use of anticoagulants; pulmonary hypertension",
    ),
    "a word that must not be dropped": (
        ask("list", ["Type 2 diabetes mellitus without complications", "Fracture of left femur", "Hepatitis B"]),
        "type 2 diabetes without complications; left femur fracture; hepatitis B",
        """type 2 diabetes with complications; left femur fracture; hepatitis B
        ¦ type 1 diabetes without complications; left femur fracture; hepatitis B
        ¦ type 2 diabetes without complications; right femur fracture; hepatitis B
        ¦ type 2 diabetes without complications; left femur fracture (right); hepatitis B
        ¦ type 2 diabetes without complications; left femur fracture; hepatitis C
        ¦ type 2 diabetes without complications; left femur fracture; hepatitis B (suspected)
        ¦ type 2 diabetes without complications; left femur fracture; hepatitis B (family history)
        ¦ type 2 diabetes without complications; left femur fracture; hepatitis B?""",
    ),
    "pharmacy names": (
        ask("list", ["WARFARIN", "HYDROmorphone (Dilaudid)", "Metoprolol Tartrate", "0.9% Sodium Chloride"]),
        """warfarin; hydromorphone; metoprolol; sodium chloride 0.9% ¦ Coumadin; Dilaudid; Lopressor; normal saline
        ¦ warfarin 5 mg daily; hydromorphone 2 mg; metoprolol tartrate 25 mg tablet; 0.9 % sodium chloride""",
        """warfarin; morphine; metoprolol; 0.9% sodium chloride ¦ warfarin; Dilaudid; Toprol XL; 0.9% sodium chloride
        ¦ warfarin; Dilaudid; metoprolol; 0.45% sodium chloride
        ¦ warfarin; Dilaudid; metoprolol; 0.9% potassium chloride
        ¦ warfarin (held); Dilaudid; metoprolol; normal saline""",
    ),
    "upper-case allergens": (
        ask("list", ["PENICILLINS", "PEANUTS"]),
        "penicillin; peanut ¦ Penicillins; Peanuts",
        "penicillamine; peanuts ¦ NKDA",
    ),
    "minerals": (
        ask("list", ["Magnesium Sulfate", "Potassium Chloride"]),
        "magnesium sulphate; KCl",
        "magnesium oxide; potassium chloride ¦ magnesium sulfate; sodium chloride ¦ morphine sulfate; KCl",
    ),
    "platelets": (
        measured("Platelet Count", "K/uL", 14.0),
        """14 ¦ 14 K/uL ¦ 14 k/µL ¦ 14 × 10³/µL ¦ 14 x10^9/L ¦ 14 10*3/uL ¦ 14,000/µL ¦ 14,000 cells/mm³
        ¦ 14 thousand/µL ¦ Patient 10009628: 14 K/uL ¦ 14 K/uL (hadm_id 25926192) ¦ 14 K/uL at 2100-10-01 13:08:00""",
        "14/µL ¦ 14 × 10⁶/µL ¦ 14 mg/dL ¦ 140 K/uL ¦ 14,000 K/uL ¦ 14 m/uL",
    ),
    "red cells": (
        measured("Red Blood Cells", "m/uL", 4.21),
        "4.21 m/uL ¦ 4.21 million/µL ¦ 4.2 × 10¹²/L",
        "4.21 K/uL",
    ),
    "glucose": (measured("Glucose", "mg/dL", 180.0), "180 mg/dL ¦ 10.0 mmol/L", "180 mmol/L ¦ 18 mmol/L"),
    "calcium": (measured("Calcium, Total", "mg/dL", 9.2), "2.3 mmol/L ¦ 4.6 mEq/L", "9.2 mmol/L ¦ 2.3 mEq/L"),
    "sodium": (measured("Sodium", "mEq/L", 140.0), "140 mmol/L ¦ 140 mEq/L ¦ Na 140", "140 mg/dL ¦ 140 mEq"),
    "thyrotropin": (measured("TSH", "uIU/mL", 2.1), "2.1 µIU/mL ¦ 2.1 mIU/L ¦ 2.1 mU/L", "2.1 IU/L ¦ 2.1 mIU/mL"),
    "volume": (measured("MCV", "fL", 88.0), "88 fL ¦ 88", "88 pg ¦ 88 mL"),
    "temperature": (
        measured("Temperature", "[degF]", 100.4),
        "100.4 °F ¦ 100.4F ¦ 38.0 °C ¦ 38 C",
        "100.4 °C ¦ 100.4 C",
    ),
    "no unit": (measured("INR(PT)", "", 2.5), "2.5 ¦ INR 2.5 ¦ 2.5 (target 2-3)", "2-3 ¦ 2.5 or 3 ¦ 2"),
    "base excess": (
        measured("Base Excess", "mEq/L", -5.0),
        "-5 ¦ −5 mEq/L ¦ – 5.0 ¦ BE -5 ¦ Base excess: −5 ¦ Base excess −5 mEq/L ¦ (-5)",
        "5 ¦ +5 ¦ Base excess - 5 or 5 ¦ -0.5",
    ),
    "small value": (
        measured("Troponin T", "ng/mL", 0.04),
        "0.04 ¦ .04 ¦ 0.040 ng/mL ¦ 40 ng/L ¦ 0.04 µg/L",
        "0.4 ¦ 0 ¦ 0.0 ¦ <0.04 ¦ 0.04 ng/L ¦ 0.05",
    ),
    "a limit as the result": (ask("name", "<0.01"), "<0.01 ¦ < 0.01 ¦ less than 0.01", "0.01 ¦ >0.01"),
    "culture": (
        ask("name", "STAPH AUREUS COAG +"),
        "Staph aureus coag + ¦ staph aureus coag positive",
        "staph aureus coag -",
    ),
    "shifted date": (
        ask("date", "2180-07-23"),
        "2180-07-23 12:35:00 ¦ July 23 2180 ¦ 23‑Jul‑2180 ¦ 07‑23‑2180",
        "2080-07-23 ¦ 2180-07-24 00:00:00",
    ),
    "times": (
        ask("count", 1, "How many times was patient 10020786 admitted since 2100?"),
        "once ¦ Patient 10020786 was admitted once since the year 2100. ¦ one (1) ¦ a single admission ¦ 1 time",
        "twice ¦ more than once ¦ never ¦ at least once ¦ once or twice",
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_an_answer_is_right_or_wrong(case):
    assert misjudged(*CASES[case]) == []
