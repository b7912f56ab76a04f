"""What several templates share: choices of parameters, sentences of their rules, and scores."""

from ehr_pipeline.suites.clinic.reading.chart import Chart

TESTS = ("a1c", "ldl", "creatinine", "weight", "hemoglobin")
COMMON_CONDITIONS = ("diabetes", "hypertension", "heart_failure", "afib", "stroke", "heart_attack", "copd", "ckd")
LONG_TERM = ("statin", "ras_blocker", "beta_blocker", "diuretic", "ssri", "ppi")
FOR_PRESSURE = ("ras_blocker", "beta_blocker", "diuretic", "calcium_blocker")
REFILLED = ("allopurinol", "montelukast", "gabapentin")

EVER = "A diagnosis counts if it was ever rightly made, and is not inferred from drugs or results."
NOW = "A prescription that has run out does not count."
GENERIC = "Give generic names."
ONE_STAY = "A transfer does not begin a new stay."
SUPPLY = "A fill covers the days from its start up to, but not including, its stop, and no day counts twice."
ITS_PATIENTS = "The clinic's patients are all who have had an encounter there."

NONE_IS_AN_ANSWER = 'Finding no such record is an answer here: it is "none" or 0, and not "unanswerable".'
NO_RECORD_COUNTS = "A patient with no such record at all is among those who are meant: look for what is not there."

VASC = "heart_failure hypertension diabetes stroke heart_attack vascular"
VASC_RULE = "Coronary disease counts as vascular disease, and venous clots count for nothing."
VASC_PLAINLY = (
    "CHA2DS2-VASc gives 1 point each for heart failure, hypertension, diabetes, vascular disease (which includes a "
    "myocardial infarction), female sex and an age of 65 to 74, and 2 each for a stroke and an age of 75 or more."
)
VASC_SQL = """(
    len(list_intersect(conditions, ['heart_failure', 'hypertension', 'diabetes'])) + 2 * ('stroke' IN conditions)::INT
    + list_has_any(conditions, ['heart_attack', 'vascular'])::INT + is_female::INT
    + CASE WHEN age >= 75 THEN 2 WHEN age >= 65 THEN 1 ELSE 0 END)"""

CHADS = "heart_failure hypertension diabetes stroke"
CHADS_PLAINLY = (
    "CHADS2 gives 1 point each for heart failure, hypertension, diabetes and an age of 75 or more, and 2 for a stroke."
)
CHADS_SQL = """(
    len(list_intersect(conditions, ['heart_failure', 'hypertension', 'diabetes'])) + 2 * ('stroke' IN conditions)::INT
    + (age >= 75)::INT)"""

EGFR_PLAINLY = (
    "CKD-EPI 2021 is 142 × min(Scr/k, 1)^a × max(Scr/k, 1)^-1.2 × 0.9938^age, times 1.012 for a woman, with Scr as "
    "mg/dL. For a woman k is 0.7 and a is -0.241; for a man k is 0.9 and a is -0.302."
)
EGFR_SQL = """(
    142 * pow(least(abs(value) / if(is_female, 0.7, 0.9), 1), if(is_female, -0.241, -0.302))
    * pow(greatest(value / if(is_female, 0.7, 0.9), 1), -1.2) * pow(0.9938, age) * if(is_female, 1.012, 1))"""
EGFR_TO_CLASSIFY_SQL = f"({EGFR_SQL} + if(lean() < 0, 0.5, 0))"
"""Laboratories report a whole number, so it is in doubt whether 59.6 is under 60."""

COVERED_SQL = "sum(greatest(least(stop, today) - greatest(start, today - 365), 0))"
"""The days of supply among the 365 before today, as an aggregate over the table `periods`."""


def chads(chart: Chart) -> int:
    """The patient's CHADS2 score."""
    of_one_point = [chart.has("heart_failure"), chart.has("hypertension"), chart.has("diabetes"), chart.age >= 75]
    return sum(of_one_point) + 2 * chart.has("stroke")


def vasc(chart: Chart) -> int:
    """The patient's CHA2DS2-VASc score. From the age of 75, CHADS2 has already given the second point for age."""
    return chads(chart) + (chart.age >= 65) + chart.has("heart_attack", "vascular") + chart.is_female


def egfr(chart: Chart) -> float | None:
    """The patient's eGFR by CKD-EPI 2021, from the latest creatinine."""
    creatinine = chart.latest("creatinine")
    if not creatinine:
        return None
    knot, slope, factor = (0.7, -0.241, 1.012) if chart.is_female else (0.9, -0.302, 1.0)
    return 142 * (creatinine / knot) ** (slope if creatinine < knot else -1.2) * 0.9938**chart.age * factor


def days_on(chart: Chart, name: str, back: int = 365) -> set[int]:
    """The days, among the `back` before today, on which a class or an ingredient was supplied, as days ago."""
    days: set[int] = set()
    for period in chart.periods(name):
        days.update(range((chart.today - period.stop).days + 1, min((chart.today - period.start).days, back) + 1))
    return days


def change(chart: Chart, test: str) -> float | None:
    """The latest result, as a share of the one before it."""
    results = chart.results(test)
    return results[-1].value / results[-2].value if len(results) > 1 and results[-2].value else None
