"""Questions that count or list a clinic's patients. Each query and rule answers for one patient."""

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.template import Template, each, pairs
from ehr_pipeline.suites.clinic.templates import parts

_TREATED_WITH = pairs(
    "condition",
    "drug_class",
    *(("afib", "anticoagulant"), ("heart_failure", "beta_blocker"), ("heart_attack", "antiplatelet")),
    *(("stroke", "statin"), ("heart_attack", "beta_blocker"), ("heart_failure", "ras_blocker")),
)
_HARMED_BY = pairs(
    "condition",
    "drug_class",
    *(("heart_failure", "nsaid"), ("copd", "beta_blocker"), ("hypertension", "nsaid"), ("diabetes", "diuretic")),
    *(("sleep_apnea", "opioid"), ("diabetes", "beta_blocker")),
)


def _came_off(chart: Chart, p: Parameters) -> bool:
    stops = [fill.stop for fill in chart.fills(p["drug_class"]) if fill.stop]
    return any(chart.in_past(day, p["months"]) for day in stops) and not chart.taking(p["drug_class"])


def _is_new_to_class(chart: Chart, p: Parameters) -> bool:
    started = chart.started(p["drug_class"])
    return started is not None and chart.in_past(started, p["months"])


def _is_newly_diagnosed(chart: Chart, p: Parameters) -> bool:
    diagnosed = chart.diagnosed(p["condition"])
    return diagnosed is not None and chart.in_past(diagnosed, p["months"])


def _has_early_family_history(chart: Chart, p: Parameters) -> bool:
    is_early = any(age and age < 60 for age in chart.onsets_in_family(p["condition"]))
    return is_early and not chart.has(p["condition"])


TEMPLATES = (
    Template(
        name="clinic-with-condition",
        category="words",
        form="count",
        total="count",
        wordings=("How many patients of {clinic} have had {a_condition}?",),
        rule=parts.EVER,
        over=each(condition=(*parts.COMMON_CONDITIONS, "cancer", "vte", "sleep_apnea")),
        reads="condition",
        gold="SELECT n, condition IN conditions AS answer FROM asked",
        solve=lambda chart, p: chart.has(p["condition"]),
    ),
    Template(
        name="clinic-on-class",
        category="words",
        form="count",
        total="count",
        wordings=("How many patients of {clinic} are on {a_drug_class} today?",),
        rule=parts.NOW,
        over=each(drug_class=(*parts.LONG_TERM, "anticoagulant", "nsaid", "calcium_blocker")),
        reads="drug_class",
        gold="SELECT n, drug_class IN classes AS answer FROM asked",
        solve=lambda chart, p: bool(chart.taking(p["drug_class"])),
    ),
    Template(
        name="clinic-risky-drug",
        category="words",
        form="list",
        total="names",
        wordings=("Which patients of {clinic} with {a_condition} are on {a_drug_class}?",),
        rule=f"{parts.EVER} {parts.NOW}",
        over=_HARMED_BY,
        reads="condition drug_class",
        gold="SELECT n, condition IN conditions AND drug_class IN classes AS answer FROM asked",
        solve=lambda chart, p: chart.has(p["condition"]) and bool(chart.taking(p["drug_class"])),
    ),
    Template(
        name="clinic-unprotected-stomach",
        category="absence",
        form="count",
        total="count",
        wordings=("How many patients of {clinic} take {a_nsaid} together with {a_drug_class}, and no {ppi}?",),
        rule=parts.NOW,
        over=each(drug_class=("ssri", "antiplatelet", "ras_blocker", "diuretic")),
        reads="nsaid drug_class ppi",
        gold="SELECT n, list_has_all(classes, ['nsaid', drug_class]) AND 'ppi' NOT IN classes AS answer FROM asked",
        solve=lambda chart, p: (
            bool(chart.taking("nsaid") and chart.taking(p["drug_class"])) and not chart.taking("ppi")
        ),
        plainly={"absence": parts.NO_RECORD_COUNTS},
    ),
    Template(
        name="clinic-untreated",
        category="absence",
        form="list",
        total="names",
        wordings=("Which patients of {clinic} have had {a_condition} and are not on {a_drug_class}?",),
        rule=f"{parts.EVER} {parts.NOW}",
        over=_TREATED_WITH,
        reads="condition drug_class",
        gold="SELECT n, condition IN conditions AND drug_class NOT IN classes AS answer FROM asked",
        solve=lambda chart, p: chart.has(p["condition"]) and not chart.taking(p["drug_class"]),
        plainly={"absence": parts.NO_RECORD_COUNTS},
    ),
    Template(
        name="clinic-untested",
        category="absence",
        form="count",
        total="count",
        wordings=(
            "How many patients of {clinic} with {a_condition} have had no {test}, anywhere, in the past {months} "
            "months?",
        ),
        rule=parts.EVER,
        over=tuple(
            pair | {"months": months}
            for pair in pairs(
                "condition", "test", ("diabetes", "a1c"), ("diabetes", "ldl"), ("hypertension", "creatinine")
            )
            for months in (12, 18)
        ),
        reads="condition test",
        gold="""
            SELECT n, condition IN conditions AND (ago IS NULL OR NOT in_past(ago, months)) AS answer
            FROM asked LEFT JOIN latest USING (patient_id, test)""",
        solve=lambda chart, p: chart.has(p["condition"]) and not chart.results(p["test"], p["months"]),
        plainly={"absence": parts.NO_RECORD_COUNTS},
    ),
    Template(
        name="clinic-unmonitored",
        category="absence",
        form="count",
        total="count",
        wordings=(
            "How many patients of {clinic} who are on {a_drug_class} lack {a_potassium} or {a_creatinine} result, or "
            "both, from the past {months} months?",
        ),
        rule=f"Results from anywhere count. {parts.NOW}",
        over=each(drug_class=("ras_blocker", "diuretic"), months=(12, 24)),
        reads="drug_class potassium creatinine",
        gold="""
            SELECT n, any_value(drug_class IN classes)
                      AND count(*) FILTER (test IN ('potassium', 'creatinine') AND in_past(ago, months)) < 2 AS answer
            FROM asked LEFT JOIN latest USING (patient_id) GROUP BY n""",
        solve=lambda chart, p: (
            bool(chart.taking(p["drug_class"]))
            and not (chart.results("potassium", p["months"]) and chart.results("creatinine", p["months"]))
        ),
        plainly={"absence": parts.NO_RECORD_COUNTS},
    ),
    Template(
        name="clinic-no-eye-exam",
        category="absence",
        form="count",
        total="count",
        wordings=(
            "How many patients of {clinic} with {diabetes} have had no retinal exam in the past {months} months?",
        ),
        rule=parts.EVER,
        over=each(months=(12, 24)),
        reads="diabetes eye_exam",
        gold="""
            SELECT n, any_value('diabetes' IN conditions)
                      AND count(*) FILTER (event = 'eye_exam' AND in_past(ago, months)) = 0 AS answer
            FROM asked LEFT JOIN events USING (patient_id) GROUP BY n""",
        solve=lambda chart, p: chart.has("diabetes") and not chart.events("eye_exam", p["months"]),
        plainly={"absence": parts.NO_RECORD_COUNTS},
    ),
    Template(
        name="clinic-new-to-class",
        category="time",
        form="count",
        total="count",
        wordings=(
            "How many patients of {clinic} went on {a_drug_class} for the first time in the past {months} months?",
        ),
        over=each(drug_class=parts.LONG_TERM, months=(18, 30)),
        reads="drug_class",
        gold="""
            SELECT n, in_past(today - started, months) AS answer
            FROM asked JOIN starts USING (patient_id, drug_class)""",
        solve=_is_new_to_class,
        plainly={
            "time": (
                "For each patient find the earliest start of any drug of the class, and count it if it is in the "
                "period."
            ),
        },
    ),
    Template(
        name="clinic-newly-diagnosed",
        category="time",
        form="list",
        total="names",
        wordings=("Which patients of {clinic} were first diagnosed with {a_condition} in the past {months} months?",),
        rule=parts.EVER,
        over=each(condition=("diabetes", "afib", "heart_failure", "copd", "stroke"), months=(36, 48)),
        reads="condition",
        gold="""
            SELECT n, in_past(today - diagnosed, months) AS answer
            FROM asked JOIN diagnoses USING (patient_id, condition)""",
        solve=_is_newly_diagnosed,
        plainly={
            "time": "For each patient find the earliest date of the diagnosis, and list them if it is in the period."
        },
    ),
    Template(
        name="clinic-above-threshold",
        category="untidy",
        form="count",
        total="count",
        wordings=("For how many patients of {clinic} is the latest {test} above {threshold} {unit}?",),
        over=pairs("test", "threshold", ("a1c", 7.5), ("a1c", 8.5), ("ldl", 130), ("ldl", 160), ("weight", 90)),
        reads="test",
        gold="SELECT n, value > threshold AS answer FROM asked JOIN latest USING (patient_id, test)",
        solve=lambda chart, p: (chart.latest(p["test"]) or 0) > p["threshold"],
    ),
    Template(
        name="clinic-fallen",
        category="untidy",
        form="count",
        total="count",
        wordings=(
            "For how many patients of {clinic} is the latest {test} more than {percent} percent below the one before?",
        ),
        rule="The fall is relative to the earlier measurement.",
        over=pairs("test", "percent", ("weight", 5), ("weight", 7), ("ldl", 30), ("a1c", 10), ("hemoglobin", 15)),
        reads="test",
        gold="""
            SELECT n, arg_min(value, place) / arg_max(value, place) < 1 - any_value(percent) / 100 AS answer
            FROM asked JOIN results USING (patient_id, test) WHERE place <= 2 GROUP BY n""",
        solve=lambda chart, p: (parts.change(chart, p["test"]) or 1) < 1 - p["percent"] / 100,
    ),
    Template(
        name="clinic-allergic",
        category="notes",
        form="count",
        total="count",
        wordings=("How many patients of {clinic} are allergic to {allergen}, as things now stand?",),
        over=each(allergen=("penicillin", "sulfa", "latex", "contrast")),
        reads="allergen",
        gold="SELECT n, true AS answer FROM asked JOIN allergens USING (patient_id, allergen)",
        solve=lambda chart, p: chart.is_allergic(p["allergen"]),
    ),
    Template(
        name="clinic-early-in-family",
        category="notes",
        form="list",
        total="names",
        wordings=(
            "Which patients of {clinic} have a first-degree relative known to have had {a_condition} before the age of "
            "60, and have never had it themselves?",
        ),
        rule=parts.EVER,
        over=each(condition=("heart_attack", "stroke", "diabetes", "afib")),
        reads="condition",
        gold="""
            SELECT n, bool_or(onset < 60 AND condition NOT IN conditions) AS answer
            FROM asked JOIN relatives USING (patient_id, condition) GROUP BY n""",
        solve=_has_early_family_history,
    ),
    Template(
        name="clinic-family-unscreened",
        category="notes",
        form="list",
        total="names",
        wordings=(
            "Which patients of {clinic} have a first-degree relative who has had {colon_cancer}, and have had no "
            "colonoscopy in the past {months} months?",
        ),
        over=each(months=(36, 60)),
        reads="colon_cancer colonoscopy",
        gold="""
            SELECT n, count(*) FILTER (event = 'colonoscopy' AND in_past(ago, months)) = 0 AS answer
            FROM asked JOIN relatives USING (patient_id) LEFT JOIN events USING (patient_id)
            WHERE condition = 'colon_cancer' GROUP BY n""",
        solve=lambda chart, p: (
            bool(chart.onsets_in_family("colon_cancer")) and not chart.events("colonoscopy", p["months"])
        ),
        plainly={"absence": parts.NO_RECORD_COUNTS},
    ),
    Template(
        name="clinic-came-off",
        category="notes",
        form="count",
        total="count",
        wordings=(
            "How many patients of {clinic} came off {a_drug_class} in the past {months} months, and are on none now?",
        ),
        rule="A prescription that ran out counts as coming off.",
        over=each(drug_class=("ras_blocker", "beta_blocker", "diuretic", "ssri", "ppi"), months=(24, 36)),
        reads="drug_class",
        gold="""
            SELECT n, bool_or(in_past(today - stop, months)) AND NOT bool_or(is_running) AS answer
            FROM asked JOIN fills USING (patient_id, drug_class, today) GROUP BY n""",
        solve=_came_off,
    ),
)
