"""Questions whose chief obstacle is absence: what was not done, and "none" against "cannot be known"."""

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.template import Template, each, pairs
from ehr_pipeline.suites.clinic.templates import parts
from ehr_pipeline.suites.clinic.value_sets import SETS

_ROUTINE = ("a1c", "ldl", "creatinine", "potassium", "hemoglobin")
_AFTER_INFARCT = ("statin", "beta_blocker", "ras_blocker", "antiplatelet", "diuretic")
_PLAIN_NAMES = {name: SETS[name].terms[0] for name in (*_ROUTINE, *_AFTER_INFARCT)}


def _first_after_diagnosis(chart: Chart, p: Parameters) -> float | None:
    diagnosed = chart.diagnosed(p["condition"])
    return next((each.value for each in chart.results(p["test"]) if diagnosed and each.day > diagnosed), None)


def _given_up(chart: Chart, p: Parameters) -> set[str]:
    fills = [fill for name in parts.FOR_PRESSURE for fill in chart.fills(name)]
    ended = {fill.drug for fill in fills if fill.stop and chart.in_past(fill.stop, p["months"])}
    return ended - chart.taking(*parts.FOR_PRESSURE)


TEMPLATES = (
    Template(
        name="overdue-tests",
        category="absence",
        form="list",
        wordings=(
            "Which of these has {patient} not had measured, anywhere, in the past {months} months: {a1c}; {ldl}; "
            "{creatinine}; {potassium}; {hemoglobin}?",
        ),
        over=each(months=(12, 18, 24)),
        reads=" ".join(_ROUTINE),
        gold=f"""
            SELECT n, list(MAP {_PLAIN_NAMES}[test]) FILTER (ago IS NULL OR NOT in_past(ago, months)) AS answer,
                   joined(ids) AS ids
            FROM asked CROSS JOIN unnest({list(_ROUTINE)}) wanted(test) LEFT JOIN latest USING (patient_id, test)
            GROUP BY n""",
        solve=lambda chart, p: [_PLAIN_NAMES[test] for test in _ROUTINE if not chart.results(test, p["months"])],
        plainly={"absence": 'List a test that has no record at all too. If all were measured, the answer is "none".'},
    ),
    Template(
        name="missing-classes",
        category="absence",
        form="list",
        wordings=(
            "Which of these is {patient} not on at present: {statin}; {beta_blocker}; {ras_blocker}; {antiplatelet}; "
            "{diuretic}?",
        ),
        rule=parts.NOW,
        reads=" ".join(_AFTER_INFARCT),
        gold=f"""
            SELECT n, list(MAP {_PLAIN_NAMES}[drug_class]) FILTER (drug_class NOT IN classes) AS answer, joined(ids)
                AS ids
            FROM asked CROSS JOIN unnest({list(_AFTER_INFARCT)}) wanted(drug_class)
            LEFT JOIN (FROM fills WHERE is_running) USING (patient_id, drug_class) GROUP BY n""",
        solve=lambda chart, p: [_PLAIN_NAMES[name] for name in _AFTER_INFARCT if not chart.taking(name)],
        plainly={"absence": 'List a class that has no record at all too. If all are taken, the answer is "none".'},
    ),
    Template(
        name="first-after-diagnosis",
        category="absence",
        form="number",
        wordings=(
            "What was the first {test} of {patient} after the day {he} was first diagnosed with {a_condition}, in "
            "{unit}?",
        ),
        over=pairs(
            "test",
            "condition",
            *(("a1c", "diabetes"), ("ldl", "heart_attack"), ("ldl", "stroke"), ("weight", "heart_failure")),
            *(("creatinine", "afib"), ("systolic", "sleep_apnea")),
        ),
        reads="test condition",
        gold="""
            SELECT n, arg_max(value, place) AS answer, arg_max(ids || diagnosis_ids, place) AS ids
            FROM asked JOIN results USING (patient_id, test) JOIN diagnoses USING (patient_id, condition)
            WHERE day > diagnosed GROUP BY n""",
        solve=_first_after_diagnosis,
        plainly={"time": "First find the earliest date of the diagnosis, then the earliest result on a later day."},
        lacking="absence",
    ),
    Template(
        name="last-colonoscopy",
        category="absence",
        form="date",
        wordings=("When did {patient} last have a colonoscopy?",),
        reads="colonoscopy",
        gold="""
            SELECT n, max(day) AS answer, arg_max(ids, day) AS ids
            FROM asked JOIN events USING (patient_id) WHERE event = 'colonoscopy' GROUP BY n""",
        solve=lambda chart, p: max(chart.events("colonoscopy"), default=None),
        lacking="absence",
    ),
    Template(
        name="given-up-drugs",
        category="absence",
        form="list",
        wordings=(
            "Which drugs has {patient} come off in the past {months} months and not gone back on, counting only "
            "{a_ras_blocker}, {a_beta_blocker}, {a_diuretic} or {a_calcium_blocker}?",
        ),
        rule=f"A prescription that ran out counts. {parts.GENERIC}",
        over=each(months=(18, 30)),
        reads=" ".join(parts.FOR_PRESSURE),
        gold=f"""
            SELECT n, list(drug) AS answer, joined(ids) AS ids FROM (
                SELECT n, drug, joined(ids) AS ids FROM asked JOIN fills USING (patient_id, today)
                WHERE drug_class IN {parts.FOR_PRESSURE} GROUP BY n, drug
                HAVING bool_or(in_past(today - stop, months)) AND NOT bool_or(is_running)
            ) GROUP BY n""",
        solve=_given_up,
        plainly={"absence": parts.NONE_IS_AN_ANSWER},
    ),
)
