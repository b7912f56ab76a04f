"""Questions whose chief obstacle is several steps: a named score or formula, which is not given."""

from statistics import fmean

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.template import Template
from ehr_pipeline.suites.clinic.templates import parts

_STAGES = {"G1": 90, "G2": 60, "G3": 30, "G4": 15, "G5": 0}
_TODAYS_AGE = "Use today's age, in whole years."


def _clearance(chart: Chart, p: Parameters) -> float | None:
    creatinine, weight = chart.latest("creatinine"), chart.latest("weight")
    if not (creatinine and weight):
        return None
    return (140 - chart.age) * weight / (72 * creatinine) * (0.85 if chart.is_female else 1)


def _stage(chart: Chart, p: Parameters) -> str | None:
    rate = parts.egfr(chart)
    return next(stage for stage, least in _STAGES.items() if rate >= least) if rate else None


def _average_glucose(chart: Chart, p: Parameters) -> float | None:
    results = chart.results("a1c")
    return 28.7 * fmean(each.value for each in results[-3:]) - 46.7 if len(results) >= 3 else None


def _weight_change(chart: Chart, p: Parameters) -> float | None:
    share = parts.change(chart, "weight")
    return None if share is None else 100 * (share - 1)


def _supported_by_diagnoses(score: str, conditions: str) -> str:
    return f"""
        SELECT n, any_value({score}) AS answer,
               flatten(list(diagnosis_ids) FILTER (condition IN {tuple(conditions.split())})) AS ids
        FROM asked LEFT JOIN diagnoses USING (patient_id) GROUP BY n"""


TEMPLATES = (
    Template(
        name="cha2ds2-vasc",
        category="steps",
        form="count",
        wordings=("What is the CHA₂DS₂-VASc score of {patient} today?", "CHA2DS2-VASc for {patient}, as of today?"),
        rule=f"{parts.EVER} {parts.VASC_RULE}",
        reads=parts.VASC,
        gold=_supported_by_diagnoses(parts.VASC_SQL, parts.VASC),
        solve=lambda chart, p: parts.vasc(chart),
        plainly={"steps": parts.VASC_PLAINLY},
    ),
    Template(
        name="ckd-epi",
        category="steps",
        form="number",
        wordings=("What is the eGFR of {patient} in mL/min/1.73 m², by CKD-EPI 2021 from {his} latest {creatinine}?",),
        rule=f"{_TODAYS_AGE} Give one decimal.",
        reads="creatinine",
        gold=f"""
            SELECT n, {parts.EGFR_SQL} AS answer, ids
            FROM asked JOIN latest USING (patient_id) WHERE test = 'creatinine'""",
        solve=lambda chart, p: parts.egfr(chart),
        plainly={"steps": parts.EGFR_PLAINLY},
        lacking="absence",
        tolerance=0.6,
    ),
    Template(
        name="kidney-stage",
        category="steps",
        form="label",
        labels=tuple(_STAGES),
        wordings=("Which KDIGO GFR category does the latest {creatinine} of {patient} give, by CKD-EPI 2021?",),
        rule=_TODAYS_AGE,
        reads="creatinine",
        gold=f"""
            SELECT n, 'G' || 5 - len([least FOR least IN [15, 30, 60, 90] IF rate >= least]) AS answer, ids
            FROM (SELECT *, {parts.EGFR_TO_CLASSIFY_SQL} AS rate
            FROM asked JOIN latest USING (patient_id) WHERE test = 'creatinine')""",
        solve=_stage,
        plainly={"steps": f"{parts.EGFR_PLAINLY} G1 is 90 or more, G2 from 60, G3 from 30, G4 from 15, and G5 less."},
    ),
    Template(
        name="cockcroft-gault",
        category="steps",
        form="number",
        wordings=(
            "For dosing, what is the Cockcroft-Gault clearance of {patient} in mL/min, from the latest {creatinine} "
            "and {weight}?",
        ),
        rule=f"Use actual weight. {_TODAYS_AGE} Give one decimal.",
        reads="creatinine weight",
        gold="""
            SELECT n, (140 - age) * w.value / (72 * c.value) * if(is_female, 0.85, 1) AS answer, c.ids || w.ids AS ids
            FROM asked JOIN latest c USING (patient_id) JOIN latest w USING (patient_id)
            WHERE c.test = 'creatinine' AND w.test = 'weight'""",
        solve=_clearance,
        plainly={"steps": "It is (140 - age) × weight in kg / (72 × creatinine in mg/dL), times 0.85 for a woman."},
        lacking="absence",
        tolerance=0.6,
    ),
    Template(
        name="average-glucose",
        category="steps",
        form="number",
        wordings=(
            "What estimated average glucose (ADAG), in mg/dL, does the mean of the last three {a1c} results of "
            "{patient} give?",
        ),
        rule="Round nothing but the answer, to one decimal.",
        reads="a1c",
        gold="""
            SELECT n, 28.7 * avg(value) - 46.7 AS answer, joined(ids) AS ids FROM asked JOIN results USING (patient_id)
            WHERE test = 'a1c' AND place <= 3 GROUP BY n HAVING count(*) = 3""",
        solve=_average_glucose,
        plainly={"steps": "Average the three results in percent, multiply by 28.7, and subtract 46.7."},
        tolerance=1.0,
    ),
    Template(
        name="weight-change",
        category="steps",
        form="number",
        wordings=("By what percent did the {weight} of {patient} change between the last two weighings?",),
        rule="Give a loss as a negative number, to one decimal.",
        reads="weight",
        gold="""
            SELECT n, 100 * (arg_min(value, place) / arg_max(value, place) - 1) AS answer, joined(ids) AS ids
            FROM asked JOIN results USING (patient_id)
            WHERE test = 'weight' AND place <= 2 GROUP BY n HAVING count(*) = 2""",
        solve=_weight_change,
        plainly={
            "steps": "Subtract the last weight but one from the last, divide by the last but one, and multiply by 100."
        },
        tolerance=0.25,
    ),
)
