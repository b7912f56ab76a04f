"""Audits of a clinic's illness and gaps in care. Each rests on several facts about every one of its patients."""

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.template import Template, each, pairs
from ehr_pipeline.suites.clinic.templates import parts
from ehr_pipeline.suites.clinic.value_sets import ALLERGENS

_CHRONIC = ("diabetes", "hypertension", "heart_failure", "afib", "copd", "sleep_apnea")
_MONITORED = ("a1c", "ldl", "creatinine")
_PREMATURE_BEFORE = {"father": 55, "brother": 55, "mother": 65, "sister": 65}


def _care_gaps(chart: Chart, p: Parameters) -> int:
    if not chart.has(p["condition"]):
        return 0
    return sum(not chart.results(test, p["months"]) for test in _MONITORED) + (not chart.taking("statin"))


def _has_premature_history(chart: Chart, p: Parameters) -> bool:
    relatives = chart.said("relative", "heart_attack", "stroke")
    is_premature = any(each.value and each.value < _PREMATURE_BEFORE[str(each.who)] for each in relatives)
    return is_premature and not chart.taking(p["drug_class"])


def _is_undertreated(chart: Chart, p: Parameters) -> bool:
    is_high = (chart.latest("systolic") or 0) >= p["threshold"]
    return is_high and sum(bool(chart.taking(name)) for name in parts.FOR_PRESSURE) < 2


TEMPLATES = (
    Template(
        name="clinic-register-entries",
        category="words",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "We are setting up six disease registers at {clinic}: "
            + "; ".join(f"{{{name}}}" for name in _CHRONIC)
            + ". How many entries will they hold in all, for patients aged {least_age} or over?",
        ),
        rule=f"A patient has one entry in each register that applies. {parts.EVER}",
        over=each(least_age=(18, 40, 50)),
        reads=" ".join(_CHRONIC),
        gold=f"SELECT n, len(list_intersect(conditions, {list(_CHRONIC)})) AS answer FROM asked WHERE age >= least_age",
        solve=lambda chart, p: sum(map(chart.has, _CHRONIC)) if chart.age >= p["least_age"] else 0,
    ),
    Template(
        name="clinic-mean-chads",
        category="steps",
        form="number",
        total="mean",
        is_audit=True,
        wordings=(
            "What is today's mean CHADS₂ score among patients of {clinic} aged {least_age} or over, whatever their "
            "rhythm?",
        ),
        rule=f"{parts.EVER} Give three decimals.",
        over=each(least_age=(18, 40, 50)),
        reads=parts.CHADS,
        gold=f"SELECT n, {parts.CHADS_SQL} AS answer FROM asked WHERE age >= least_age",
        solve=lambda chart, p: parts.chads(chart) if chart.age >= p["least_age"] else None,
        plainly={"steps": parts.CHADS_PLAINLY},
        tolerance=0.006,
    ),
    Template(
        name="clinic-care-gaps",
        category="absence",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "How many care gaps are open in all among patients of {clinic} who have had {a_condition}? Count one for "
            "each of {a1c}, {ldl} and {creatinine} that has not been measured anywhere in the past {months} months, "
            "and one for not being on {a_statin}.",
        ),
        rule=f"{parts.EVER} {parts.NOW}",
        over=each(condition=("diabetes", "hypertension", "heart_attack"), months=(12, 18, 24)),
        reads=" ".join(("condition", "statin", *_MONITORED)),
        gold=f"""
            SELECT n, {len(_MONITORED)} - count(*) FILTER (test IN {_MONITORED} AND in_past(ago, months))
                      + any_value('statin' NOT IN classes)::INT AS answer
            FROM asked LEFT JOIN latest USING (patient_id) WHERE condition IN conditions GROUP BY n""",
        solve=_care_gaps,
        plainly={"absence": parts.NO_RECORD_COUNTS},
    ),
    Template(
        name="clinic-undertreated-pressure",
        category="steps",
        form="count",
        total="count",
        is_audit=True,
        wordings=(
            "How many patients of {clinic} have a latest {systolic} of {threshold} or more, and are on fewer than two "
            "of these four classes: {ras_blocker}; {beta_blocker}; {diuretic}; {calcium_blocker}?",
        ),
        rule=parts.NOW,
        over=each(threshold=(120, 130, 140)),
        reads=" ".join(("systolic", *parts.FOR_PRESSURE)),
        gold=f"""
            SELECT n, value >= threshold AND len(list_intersect(classes, {list(parts.FOR_PRESSURE)})) < 2 AS answer
            FROM asked JOIN latest USING (patient_id) WHERE test = 'systolic'""",
        solve=_is_undertreated,
        plainly={
            "steps": (
                "First list the patients whose latest reading is that high. Then count the classes that each is on "
                "today, and keep those with none or one."
            ),
        },
    ),
    Template(
        name="clinic-premature-history",
        category="notes",
        form="list",
        total="names",
        is_audit=True,
        wordings=(
            "Which patients of {clinic} have a first-degree relative known to have had {a_heart_attack} or {a_stroke} "
            "prematurely, by the age limits of the 2018 ACC/AHA cholesterol guideline, and are not on {a_drug_class}?",
        ),
        rule=parts.NOW,
        over=each(drug_class=("statin", "antiplatelet")),
        reads="heart_attack stroke drug_class",
        gold=f"""
            SELECT n, bool_or(onset < MAP {_PREMATURE_BEFORE}[kin] AND drug_class NOT IN classes) AS answer
            FROM asked JOIN relatives USING (patient_id) WHERE condition IN ('heart_attack', 'stroke') GROUP BY n""",
        solve=_has_premature_history,
        plainly={"steps": "Premature means before 55 in a father or brother, and before 65 in a mother or sister."},
    ),
    Template(
        name="clinic-allergy-alerts",
        category="notes",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "We are rebuilding the allergy alerts of {clinic} for " + "; ".join(ALLERGENS) + ". As things now stand, "
            "how many alerts do its patients need in all?",
        ),
        rule="A patient needs one alert for each of these to which they are allergic.",
        reads=" ".join(ALLERGENS),
        gold="SELECT n, count(*) AS answer FROM asked JOIN allergens USING (patient_id) GROUP BY n",
        solve=lambda chart, p: sum(map(chart.is_allergic, ALLERGENS)),
    ),
    Template(
        name="clinic-mean-on-drug",
        category="untidy",
        form="number",
        total="mean",
        is_audit=True,
        wordings=(
            "Among patients of {clinic} who are on {a_drug_class} today, what is the mean of each one's latest {test}, "
            "in {unit}?",
        ),
        rule=f"Leave out those with no result. {parts.NOW} Give two decimals.",
        over=pairs(
            "drug_class",
            "test",
            *(("statin", "ldl"), ("ras_blocker", "systolic"), ("diuretic", "weight"), ("beta_blocker", "systolic")),
        ),
        reads="drug_class test",
        gold="SELECT n, value AS answer FROM asked JOIN latest USING (patient_id, test) WHERE drug_class IN classes",
        solve=lambda chart, p: chart.latest(p["test"]) if chart.taking(p["drug_class"]) else None,
    ),
)
