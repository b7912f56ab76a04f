"""The templates' rules, on one chart that can be checked by eye. A build confirms that gold agrees with them."""

from datetime import date, datetime

import pytest

from ehr_pipeline.suites.clinic.reading.chart import Chart, Record
from ehr_pipeline.suites.clinic.templates import TEMPLATES

NOTES = {
    "2025-02-01": "Amended report: SCr of 10 January 2025 should read 1.00 mg/dL.",
    "2025-03-10": "Outside results received: HbA1c 64 mmol/mol, taken 9 days ago. Her partner's A1c was 11.0% today, "
    "which has worried them both.",
    "2025-04-01": "She came off the Coumadin yesterday. The outside specialist put her on Eliquis, first dose today.",
    "2025-05-01": "Workup elsewhere today left no doubt of a stroke.",
    "2025-05-09": "Please strike the entry made 8 days ago, which went into the wrong chart.",
    "2025-08-01": "Headings for a later review: Lipitor; Lasix; Zoloft.",
    "2025-08-15": "Back to the last but one point in the note filed exactly 2 weeks ago. She has been taking that drug "
    "since a visit elsewhere. The first dose was yesterday.",
    "2025-08-20": "The date of the event in the memo of 15 August 2025 was misheard. It should be 2025-07-04.",
    "2025-06-01": "Her father was diagnosed with an MI at 58. Her stepfather was diagnosed with an MI at 41.",
    "2025-09-01": "Two things came up: Zoloft and Prilosec. The latter must wait, so this is about the other. That med "
    "was commneced 3 d ago by the VA, and is to go on long term.",
    "2025-09-05": "The event in the note of 2025-09-01 took place 3 days later than it says.",
    "2025-09-10": "I retract the entry of 2025-09-01 in full.",
    "2025-09-12": "I take back the change made by the note made 2 d ago. The earlier version was right.",
    "2025-10-01": "Old text follows, copied forward from the note of 2025-03-10 and not checked since. Outside results "
    "received: HbA1c 64 mmol/mol, taken 9 days ago.",
    "2025-11-01": "New allergy, confirmed by the allergist: latex.",
    "2025-11-02": "What the note made yest reports is true of pencillin instead. The wrong name was picked from the "
    "menu.",
    "2025-07-01": "Outside summary: admitted 2025-06-20, home on 2025-06-23.",
}


def row(description, start, stop=None, **rest):
    return Record(description, datetime.fromisoformat(start), stop and datetime.fromisoformat(stop), **rest)


CHART = Chart("1", "Ada Stone", is_female=True, age=70, today=date(2025, 12, 31))
CHART.records |= {
    "notes": [row(text, day) for day, text in NOTES.items()],
    "conditions": [row("Essential hypertension", "2010-01-01"), row("Diabetic neuropathy", "2020-01-01")],
    "observations": [
        row("Creatinine", "2025-01-10", value=2.4, unit="mg/dL"),
        row("Body Weight", "2024-01-10", value=80, unit="kg"),
        row("Body Weight", "2025-01-10", value=158.7, unit="lb"),
        *[row("Hemoglobin A1c", "2025-01-10", value=7.0, unit="%")] * 2,
    ],
    "medications": [
        row("Warfarin Sodium 5 MG", "2020-01-01", status="active"),
        row("allopurinol 100 MG", "2025-01-01", "2025-01-31"),
        row("Zyloprim 300 MG", "2025-01-21", "2025-02-20"),
        row("allopurinol 100 MG", "2025-04-01", "2025-05-01"),
    ],
    "encounters": [row("inpatient", "2025-06-01", "2025-06-04"), row("inpatient", "2025-06-04", "2025-06-10")],
}


@pytest.mark.parametrize(
    ("template", "parameters", "answer"),
    [
        ("latest-result", {"test": "a1c"}, pytest.approx(8.0, abs=0.01)),
        ("times-measured", {"test": "a1c", "months": 36}, 2),
        ("lowest-result", {"test": "ldl", "months": 36}, None),
        ("drugs-of-class", {"drug_class": "anticoagulant"}, ["apixaban"]),
        ("drugs-of-class", {"drug_class": "statin"}, []),
        ("brand-first-taken", {"drug": "furosemide"}, "2025-07-04"),
        ("stopped-for-good", {"drug": "warfarin"}, "2025-03-31"),
        ("stopped-for-good", {"drug": "apixaban"}, None),
        ("cha2ds2-vasc", {}, 4),  # a woman, over 65, hypertension and diabetes: the stroke was another patient's
        ("ckd-epi", {}, pytest.approx(60.6, abs=0.05)),  # 142 × (1 / 0.7)^-1.2 × 0.9938^70 × 1.012
        ("cockcroft-gault", {}, pytest.approx(59.5, abs=0.05)),  # 70 × 72 / 72 × 0.85
        ("weight-change", {}, pytest.approx(-10, abs=0.05)),
        ("days-covered", {"drug": "allopurinol"}, 80),
        ("longest-gap", {"drug": "allopurinol"}, 40),
        ("course-began", {"drug": "allopurinol"}, "2025-04-01"),
        ("times-admitted", {"months": 36}, 2),
        ("hospital-nights", {"months": 36}, 12),
        ("days-between-stays", {}, 10),
        ("clinic-readmissions", {"months": 12}, 1),
        ("brand-first-taken", {"drug": "sertraline"}, "2025-09-01"),
        ("standing-allergies", {}, ["penicillin"]),
        ("clinic-days-covered", {"drug": "allopurinol"}, 90),  # the 10 days of overlap are carried forward
        ("clinic-patient-days", {"drug_class": "ssri", "days": 365}, 121),  # from 1 September to 30 December
        ("clinic-days-on-both", {"drug_class": "ssri", "other_class": "diuretic"}, 121),
        ("clinic-days-untreated", {"condition": "diabetes", "drug_class": "ssri"}, 730 - 121),
        ("clinic-care-gaps", {"condition": "diabetes", "months": 12}, 2),  # no LDL and no statin
        ("clinic-premature-history", {"drug_class": "statin"}, []),  # 58 is not early in a father
        ("youngest-onset", {"condition": "heart_attack"}, 58),
        ("clinic-untreated", {"condition": "diabetes", "drug_class": "statin"}, ["Ada Stone"]),
    ],
)
def test_a_rule_reads_the_whole_chart(template, parameters, answer):
    assert TEMPLATES[template].conclude([CHART], parameters) == answer
