import pytest

from ehr_pipeline.scoring.rules import scores
from ehr_pipeline_tests.scoring.asking import ask, lab, misjudged

PATIENTS = "How many patients have had type 2 diabetes since 2019?"

CASES = {
    "count": (
        ask("count", 28, PATIENTS),
        """28 ¦ 28. ¦ 28.0 ¦ 28 patients ¦ twenty-eight ¦ Twenty eight patients ¦ ２８ ¦ ٢٨ ¦ 28 of 200 ¦ 28/200
        ¦ 28 out of 200 patients (14%) ¦ about 28 ¦ 28 patients with type 2 diabetes ¦ Since 2019, 28 ¦ n = 28
        ¦ 20 + 8 = 28 ¦ 28 patients, living or dead ¦ ~~27~~ 28 ¦ 28 (12 men, 16 women) ¦ 28, not 29 ¦ count = 28
        ¦ 28 [1] ¦ [28] ¦ <28> ¦ A total of 28 ¦ 28 patients in tier 200""",
        """27 ¦ 29 ¦ 28.4 ¦ 280 ¦ 2.8 ¦ -28 ¦ 28 or 29 ¦ 29 or 28 ¦ 28-30 ¦ 28–30 ¦ 28 to 30
        ¦ between 28 and 30 ¦ 28, 29 ¦ 28; 29 ¦ 28 (or 29) ¦ 28 (maybe 29) ¦ 28 ± 3 ¦ at least 28
        ¦ more than 28 ¦ >28 ¦ ≤ 28 ¦ 28+ ¦ 28 or more ¦ not 28 ¦ 28% ¦ 28 thousand ¦ 28k
        ¦ 28 or unanswerable ¦ 28, no wait, 29 ¦ 28 → 29 ¦ 28² ¦ 28½ ¦ ~~28~~ 27 ¦ twenty-eight hundred
        ¦ twenty ¦ 28 or twenty-nine ¦ 200 (28 women) ¦ unanswerable (28 maybe) ¦ 28 mg
        ¦ 28 (or possibly more) ¦ 28 to thirty ¦ \\frac{28}{3}x ¦ 28 at least""",
    ),
    "thousands": (
        ask("count", 1462),
        """1,462 ¦ 1 462 ¦ 1\u202f462 ¦ 1\u2009462 ¦ 1'462 ¦ $1{,}462$ ¦ 1\\,462
        ¦ one thousand four hundred and sixty-two""",
        "1.462 ¦ 1,463 ¦ 1460 ¦ 1.5e3 ¦ 1.5 thousand ¦ 1 ¦ 462 ¦ 14 62",
    ),
    "small": (ask("count", 13), "thirteen ¦ Thirteen.", "thirty ¦ three ¦ 13th ¦ 1 3"),
    "one": (ask("count", 1), "one ¦ Only one patient ¦ 1", "no one ¦ 1 462 ¦ one hundred ¦ one third ¦ one or two"),
    "zero": (ask("count", 0), "0 ¦ zero ¦ none ¦ no patients", "1 ¦ no data ¦ no such patient ¦ 0.4"),
    "days": (
        ask("count", 14, "For how many days was she on Naproxen 220 MG?"),
        """14 days and 3 hours ¦ 14 days, 3 hours, 5 minutes ¦ 2 weeks ¦ two weeks ¦ 1 week and 7 days ¦ 336 hours
        ¦ 14 days (2021-03-09 to 2021-03-23) ¦ From 2021-03-09 to 2021-03-23: 14 days ¦ a 14-day course
        ¦ Naproxen 220 MG for 14 days""",
        "14 weeks ¦ 14 hours ¦ 14 months ¦ 14 days and 30 hours ¦ 14 and 3 ¦ 2 weeks and 3 days ¦ 14 and a half days",
    ),
    "sodium": (
        ask("number", 140.0),
        "140 ¦ 140.0 mmol/L ¦ 1.4e2 ¦ 1.4 × 10² ¦ $1.4 \\times 10^{2}$",
        "126 ¦ 141 ¦ 1e2",
    ),
    "a1c": (
        lab("4548-4", 8.1),
        """8.1 ¦ 8.10 ¦ 8,1 % ¦ 8·1 ¦ 8.1\\% ¦ HbA1c 8.1% on 2024-06-30 ¦ 65 mmol/mol ¦ 8.1% (65 mmol/mol)
        ¦ eight point one ¦ 8.1%, up from 7.3% ¦ In 2023 it was 8.1 ¦ 8.1 percent ¦ 8.1% (reference 4.0-5.6)
        ¦ 8.1, normal range 4-5.6""",
        "7.3 ¦ 8 ¦ 8.0 ¦ 8.14 ¦ 8.1 mmol/mol ¦ 8.1 mg/dL ¦ 0.081 ¦ 81 ¦ 7.3%, down from 8.1% ¦ 8.1 / 7.3",
    ),
    "glucose": (
        lab("2339-0", 177.3),
        """177 ¦ 177.3 mg/dL ¦ 177.3mg/dl ¦ 9.8 mmol/L ¦ 9.85 mmol/L ¦ 1.773 g/L ¦ 177.3 milligrams per deciliter
        ¦ 177.3 mg/dL or 9.84 mmol/L ¦ $177.3\\ \\text{mg/dL}$ ¦ \\(177.3~\\mathrm{mg/dL}\\) ¦ Glucose—177.3""",
        """177.3 mmol/L ¦ 177.3 g/dL ¦ 177.3 mg/L ¦ 177.3 µmol/L ¦ 177.3 (mmol/L) ¦ 177.3 mg ¦ 177.3% ¦ 177.3 mOsm/kg
        ¦ 177.3 mM ¦ 180 ¦ 177.4 ¦ 178 ¦ 9.8 ¦ 9.7 mmol/L ¦ 9.95 mmol/L ¦ 177.3 mmol L⁻¹ ¦ 177.3 in mmol/L
        ¦ 177.3 mg/dL/min""",
    ),
    "potassium": (
        lab("6298-4", 4.5),
        "4.5 mEq/L ¦ 4.5 mM ¦ 4½ ¦ four and a half ¦ K+ 4.5",
        "4 ¦ 5 ¦ 4.5 mg/dL ¦ 4,500",
    ),
    "weight": (lab("29463-7", 80.0), "80 kg ¦ 176 lb ¦ 176.4 pounds ¦ 80,000 g", "80 lb ¦ 80 g ¦ 177 lb ¦ 80 kg/m2"),
    "egfr": (lab("33914-3", 60.2), "60.2 mL/min/1.73 m² ¦ 60 mL/min/{1.73_m2} ¦ 60.2 ml/min/1.73m2", "60.2 mL/s"),
    "bmi": (lab("39156-5", 31.1), "31.1 kg/m² ¦ 31.1 kg/m^2 ¦ 31 ¦ $31.1\\,\\text{kg/m}^2$", "31.1 kg ¦ 30"),
    "pulse": (lab("8867-4", 72.0), "72 bpm ¦ 72/min ¦ 72 beats per minute", "72 mmHg ¦ 72/s"),
    "systolic": (
        lab("8480-6", 128.0, "systolic pressure"),
        "128/82 mmHg ¦ 128 mm[Hg] ¦ 128 over 82",
        "82/128 ¦ 128 kPa",
    ),
    "diastolic": (lab("8462-4", 82.0, "diastolic pressure"), "128/82 mmHg ¦ 82 mm Hg", "82/60 ¦ 128"),
    "pressure": (ask("name", "128/82"), "128/82 mmHg ¦ 128 / 82 mm Hg", "82/128 ¦ 128/83 ¦ 128 ¦ 128/82 kPa"),
    "negative": (
        ask("number", -2.4),
        "–2.4 ¦ −2.4 ¦ ‑2.4 ¦ —2.4 ¦ － 2.4 ¦ minus 2.4 ¦ $-2.4$ ¦ a decrease of 2.4 ¦ change: -2.4 ¦ **-**2.4",
        "2.4 ¦ +2.4 ¦ ±2.4",
    ),
    "positive": (
        ask("number", 2.4),
        "+2.4 ¦ ≈2.4 ¦ ~2.4",
        "–2.4 ¦ −2.4 ¦ ‑2.4 ¦ ➖2.4 ¦ negative 2.4 ¦ down 2.4 ¦ ±2.4",
    ),
    "mean": (lab("2339-0", 87.9074), "87.907407 ¦ 87.91 ¦ 87.9 ¦ 88", "87.90 ¦ 87 ¦ 90 ¦ 9e1 ¦ 87.9174"),
    "tie": (ask("number", 51.25), "51.2 ¦ 51.3 ¦ 51 ¦ 51.25 visits/patient", "51.4 ¦ 51.26"),
    "share": (
        ask("number", 28.0, "What percentage have a glucose above 90 mg/dL?", parameters={"lab": "2339-0"}),
        "28% ¦ 28 ¦ 7/25 = 28% ¦ 28% (7 of 25) ¦ 28% are above 90 mg/dL",
        "0.28 ¦ 28 mg/dL ¦ 28‰",
    ),
    "identifier": (ask("number", "00482913"), "00482913 ¦ MRN 00482913 ¦ #00482913", "00499999 ¦ 482913 ¦ 0482913"),
    "long identifier": (ask("number", 12345678901234567), "12345678901234567", "12345678901234568"),
    "year": (ask("number", 2019), "2019 ¦ in 2019", "2020 ¦ 2e3 ¦ before 2019 ¦ 2019-2020 ¦ 2019/20"),
    "unit in the gold": (ask("name", "177.3 mg/dL"), "177.3 ¦ 177 mg/dl ¦ 1.773 g/L", "177.3 mmol/L ¦ 170 mg/dL"),
    "unit in the question": (ask("number", 37.0, "Her temperature, in °C?"), "37 °C ¦ 98.6°F", "37 °F"),
    "tolerance": (ask("number", 140, tolerance=2.0), "138 ¦ 141.5 ¦ 142", "137.9 ¦ 143 ¦ 140 or 150 ¦ over 140"),
    "no tolerance": (ask("number", 177.3, tolerance=0.0), "177.3 ¦ 177.30", "177"),
}


@pytest.mark.parametrize("case", CASES)
def test_a_number_is_right_or_wrong(case):
    assert misjudged(*CASES[case]) == []


def test_the_lenient_score_is_the_published_rubric():
    expected = {"110": 1, "90 mg/dL": 1, "110.1": 0.5, "75": 0.5, "125.1": 0, "-100": 0, "high": 0, "80-100": 0.5}
    assert {answer: scores(ask("number", 100.0), answer).lenient for answer in expected} == expected
    assert scores(ask("number", 140, tolerance=50.0), "189").lenient == 1
