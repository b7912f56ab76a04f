"""Quality measures over a clinic's patients. A patient whose answer is null is outside the denominator."""

from itertools import pairwise

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.template import Template, each, pairs
from ehr_pipeline.suites.clinic.templates import parts

_ONE_DECIMAL = "Give one decimal."
_TO_ONE_DECIMAL = 0.11


def _is_poorly_controlled(chart: Chart, p: Parameters) -> bool | None:
    if not chart.has("diabetes") or chart.age > 75 or chart.has("cancer"):
        return None
    latest = chart.latest("a1c", p["months"])
    return latest is None or latest > p["threshold"]


def _has_controlled_pressure(chart: Chart, p: Parameters) -> bool | None:
    if not chart.has("hypertension") or chart.age > 85 or chart.has("heart_failure"):
        return None
    latest = chart.latest("systolic", p["months"])
    return latest is not None and latest < p["threshold"]


def _is_screened(chart: Chart, p: Parameters) -> bool | None:
    is_due = 50 <= chart.age <= 75 and not chart.has("cancer")
    return bool(chart.events("colonoscopy", p["months"])) if is_due else None


def _has_statin(chart: Chart, p: Parameters) -> bool | None:
    is_due = chart.has("heart_attack", "stroke") or (chart.has("diabetes") and 40 <= chart.age <= 75)
    return bool(chart.taking("statin")) if is_due and not chart.has(p["condition"]) else None


def _lacks_anticoagulant(chart: Chart, p: Parameters) -> bool:
    return chart.has("afib") and parts.vasc(chart) >= 2 + chart.is_female and not chart.taking("anticoagulant")


def _has_kidneys_at_risk(chart: Chart, p: Parameters) -> bool:
    rate = parts.egfr(chart)
    return bool(chart.taking(p["drug_class"])) and rate is not None and rate < p["threshold"]


def _readmissions(chart: Chart, p: Parameters) -> int:
    stays = pairwise(chart.stays())
    return sum(chart.in_past(b.start, p["months"]) and (b.start - a.stop).days <= 30 for a, b in stays)


def _lacks_follow_up(chart: Chart, p: Parameters) -> bool:
    stays = chart.stays(p["months"])
    return bool(stays) and not any(each.day > stays[-1].stop for each in chart.results(p["test"]))


def _is_short_of_supply(chart: Chart, p: Parameters) -> bool:
    return bool(chart.fills(p["drug"])) and len(parts.days_on(chart, p["drug"])) < 365 * p["percent"] / 100


TEMPLATES = (
    Template(
        name="clinic-poor-control",
        category="steps",
        form="number",
        total="percent",
        wordings=(
            "At {clinic}, what percent of patients with {diabetes}, aged 75 or under and with no history of {cancer}, "
            "are poorly controlled: the latest {a1c} of the past {months} months is above {threshold}%, or there is "
            "none?",
        ),
        rule=f"{parts.EVER} {_ONE_DECIMAL}",
        over=each(months=(12, 24), threshold=(8, 9)),
        reads="diabetes cancer a1c",
        gold="""
            SELECT n, ago IS NULL OR NOT in_past(ago, months) OR value > threshold AS answer
            FROM asked LEFT JOIN (FROM latest WHERE test = 'a1c') USING (patient_id)
            WHERE 'diabetes' IN conditions AND age <= 75 AND 'cancer' NOT IN conditions""",
        solve=_is_poorly_controlled,
        plainly={
            "steps": (
                "First list the patients with diabetes, and drop those over 75 or with cancer: that is the "
                "denominator. Then count those of them with a high or no result, and divide."
            ),
            "absence": parts.NO_RECORD_COUNTS,
        },
        tolerance=_TO_ONE_DECIMAL,
    ),
    Template(
        name="clinic-pressure-control",
        category="steps",
        form="number",
        total="percent",
        wordings=(
            "At {clinic}, what percent of patients with {hypertension}, aged 85 or under and with no history of "
            "{heart_failure}, have a latest {systolic} that is under {threshold} and from the past {months} months?",
        ),
        rule=f"A patient with no such reading is not controlled. {parts.EVER} {_ONE_DECIMAL}",
        over=each(months=(12, 24), threshold=(140, 150)),
        reads="hypertension heart_failure systolic",
        gold="""
            SELECT n, ago NOT NULL AND in_past(ago, months) AND value < threshold AS answer
            FROM asked LEFT JOIN (FROM latest WHERE test = 'systolic') USING (patient_id)
            WHERE 'hypertension' IN conditions AND age <= 85 AND 'heart_failure' NOT IN conditions""",
        solve=_has_controlled_pressure,
        plainly={
            "steps": (
                "First list the patients with hypertension, and drop those over 85 or with heart failure: that is the "
                "denominator. Then count those of them whose latest reading qualifies, and divide."
            ),
        },
        tolerance=_TO_ONE_DECIMAL,
    ),
    Template(
        name="clinic-screening-rate",
        category="steps",
        form="number",
        total="percent",
        wordings=(
            "At {clinic}, what percent of patients aged 50 to 75 with no history of {cancer} have had a colonoscopy, "
            "anywhere, in the past {months} months?",
        ),
        rule=f"{parts.EVER} {_ONE_DECIMAL}",
        over=each(months=(36, 60)),
        reads="cancer colonoscopy",
        gold="""
            SELECT n, count(*) FILTER (event = 'colonoscopy' AND in_past(ago, months)) > 0 AS answer
            FROM asked LEFT JOIN events USING (patient_id)
            WHERE age BETWEEN 50 AND 75 AND 'cancer' NOT IN conditions GROUP BY n""",
        solve=_is_screened,
        plainly={
            "steps": (
                "First list the patients aged 50 to 75, and drop those with cancer: that is the denominator. Then "
                "count those of them with a colonoscopy in the period, and divide."
            ),
        },
        tolerance=_TO_ONE_DECIMAL,
    ),
    Template(
        name="clinic-statin-rate",
        category="steps",
        form="number",
        total="percent",
        wordings=(
            "At {clinic}, {a_statin} is due after {a_heart_attack} or {a_stroke}, and with {diabetes} at ages 40 to "
            "75. Leaving out anyone who has had {a_condition}, what percent of those who are due are on one?",
        ),
        rule=f"{parts.EVER} {parts.NOW} {_ONE_DECIMAL}",
        over=each(condition=("cancer", "heart_failure")),
        reads="statin heart_attack stroke diabetes condition",
        gold="""
            SELECT n, 'statin' IN classes AS answer FROM asked
            WHERE (list_has_any(conditions, ['heart_attack', 'stroke'])
                OR ('diabetes' IN conditions AND age BETWEEN 40 AND 75))
              AND condition NOT IN conditions""",
        solve=_has_statin,
        plainly={
            "steps": (
                "First list the patients who are due for any of the reasons, each once, and drop those who are left "
                "out: that is the denominator. Then count those of them on the drug, and divide."
            ),
        },
        tolerance=_TO_ONE_DECIMAL,
    ),
    Template(
        name="clinic-not-anticoagulated",
        category="steps",
        form="list",
        total="names",
        wordings=(
            "Which patients of {clinic} with {afib} have a CHA₂DS₂-VASc of at least 2 (men) or 3 (women), and are not "
            "on {a_anticoagulant}?",
        ),
        rule=f"{parts.EVER} {parts.VASC_RULE} {parts.NOW}",
        reads=f"afib anticoagulant {parts.VASC}",
        gold=f"""
            SELECT n, 'afib' IN conditions AND {parts.VASC_SQL} >= 2 + is_female::INT AND 'anticoagulant' NOT IN classes
                   AS answer FROM asked""",
        solve=_lacks_anticoagulant,
        plainly={"steps": parts.VASC_PLAINLY, "absence": parts.NO_RECORD_COUNTS},
    ),
    Template(
        name="clinic-high-chads",
        category="steps",
        form="count",
        total="count",
        wordings=(
            "How many patients of {clinic}, whatever their rhythm, have a CHADS₂ score of {threshold} or more today?",
        ),
        rule=parts.EVER,
        over=each(threshold=(2, 3)),
        reads=parts.CHADS,
        gold=f"SELECT n, {parts.CHADS_SQL} >= threshold AS answer FROM asked",
        solve=lambda chart, p: parts.chads(chart) >= p["threshold"],
        plainly={"steps": parts.CHADS_PLAINLY},
    ),
    Template(
        name="clinic-kidneys-at-risk",
        category="steps",
        form="count",
        total="count",
        wordings=(
            "How many patients of {clinic} are on {a_drug_class} while their latest {creatinine} gives an eGFR under "
            "{threshold} by CKD-EPI 2021?",
        ),
        rule=f"Use today's age, in whole years. {parts.NOW}",
        over=each(drug_class=("nsaid", "diuretic", "ras_blocker"), threshold=(45, 60)),
        reads="drug_class creatinine",
        gold=f"""
            SELECT n, drug_class IN classes AND {parts.EGFR_TO_CLASSIFY_SQL} < threshold AS answer
            FROM asked JOIN latest USING (patient_id) WHERE test = 'creatinine'""",
        solve=_has_kidneys_at_risk,
        plainly={"steps": parts.EGFR_PLAINLY},
    ),
    Template(
        name="clinic-readmissions",
        category="time",
        form="count",
        total="sum",
        wordings=(
            "Among patients of {clinic}, how many admissions to any hospital in the past {months} months came within "
            "30 days of a discharge?",
        ),
        rule=parts.ONE_STAY,
        over=each(months=(12, 24, 36)),
        reads="stays",
        gold="""
            SELECT n, count(*) AS answer FROM asked JOIN stays USING (patient_id)
            WHERE in_past(ago, months) AND at_most(admitted - discharged_before, 30) GROUP BY n""",
        solve=_readmissions,
        plainly={
            "time": (
                "Join each patient's stays that touch or overlap. Count a stay that began in the period, 1 to 30 days "
                "after the one before it ended."
            ),
        },
    ),
    Template(
        name="clinic-hospital-nights",
        category="time",
        form="count",
        total="sum",
        wordings=(
            "How many nights have the patients of {clinic} spent in any hospital, in stays that began in the past "
            "{months} months?",
        ),
        rule=parts.ONE_STAY,
        over=each(months=(6, 12, 18)),
        reads="stays",
        gold="""
            SELECT n, sum(discharged - admitted) AS answer FROM asked JOIN stays USING (patient_id)
            WHERE in_past(ago, months) GROUP BY n""",
        solve=lambda chart, p: sum(stay.days for stay in chart.stays(p["months"])),
        plainly={
            "time": "Join each patient's stays that touch or overlap, and add up each one's last date minus its first."
        },
    ),
    Template(
        name="clinic-no-follow-up",
        category="time",
        form="count",
        total="count",
        wordings=(
            "How many patients of {clinic} were admitted to any hospital in the past {months} months, and have had no "
            "{test} since the day of their last discharge?",
        ),
        rule=f"A result of that day itself does not count. {parts.ONE_STAY}",
        over=each(test=("creatinine", "hemoglobin", "weight"), months=(12, 24)),
        reads="stays test",
        gold="""
            SELECT n, day IS NULL OR day <= discharged AS answer
            FROM asked JOIN stays s USING (patient_id) LEFT JOIN latest USING (patient_id, test)
            WHERE stay_place = 1 AND in_past(s.ago, months)""",
        solve=_lacks_follow_up,
        plainly={
            "time": (
                "For each patient take the latest stay, if it began in the period, and look for a result after its "
                "last day."
            ),
            "absence": parts.NO_RECORD_COUNTS,
        },
    ),
    Template(
        name="clinic-short-of-supply",
        category="time",
        form="list",
        total="names",
        wordings=(
            "Of the patients of {clinic} who have ever had {drug}, under any name, which had a supply on fewer than "
            "{percent} percent of the 365 days before today?",
        ),
        rule=parts.SUPPLY,
        over=each(drug=parts.REFILLED, percent=(70, 80)),
        reads="drug",
        gold=f"""
            SELECT n, at_most({parts.COVERED_SQL}, ceil(3.65 * any_value(percent)) - 1) AS answer
            FROM asked JOIN periods USING (patient_id, drug) GROUP BY n""",
        solve=_is_short_of_supply,
        plainly={
            "time": (
                "For each patient list the days from today minus 365 to yesterday, and count those with start <= day "
                "< stop for any fill."
            ),
        },
    ),
    Template(
        name="clinic-mean-latest",
        category="untidy",
        form="number",
        total="mean",
        wordings=(
            "Among patients of {clinic} with {a_condition}, what is the mean of each one's latest {test}, in {unit}?",
        ),
        rule=f"Leave out those with no result. {parts.EVER} Give two decimals.",
        over=pairs(
            "condition",
            "test",
            ("diabetes", "a1c"),
            ("diabetes", "ldl"),
            ("heart_attack", "ldl"),
            ("sleep_apnea", "weight"),
            ("afib", "hemoglobin"),
        ),
        reads="condition test",
        gold="SELECT n, value AS answer FROM asked JOIN latest USING (patient_id, test) WHERE condition IN conditions",
        solve=lambda chart, p: chart.latest(p["test"]) if chart.has(p["condition"]) else None,
    ),
    Template(
        name="clinic-times-measured",
        category="untidy",
        form="count",
        total="sum",
        wordings=(
            "In all, how many times was {test} really measured in the past {months} months, anywhere, for patients of "
            "{clinic}?",
        ),
        over=each(test=("a1c", "ldl"), months=(6, 12, 18)),
        reads="test",
        gold="""
            SELECT n, count(*) AS answer
            FROM asked JOIN results USING (patient_id, test) WHERE in_past(ago, months) GROUP BY n""",
        solve=lambda chart, p: len(chart.results(p["test"], p["months"])),
    ),
)
