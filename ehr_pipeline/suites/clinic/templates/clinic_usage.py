"""Audits of how much a clinic's patients have used. Each is an exact total, which one misread note makes wrong."""

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.template import Template, each, pairs
from ehr_pipeline.suites.clinic.templates import parts

_PATIENT_DAYS = (
    "Today does not count. A drug is taken from its start up to, but not including, the day it stops, and a day "
    "counts once for each patient."
)
_TAKEN_TOGETHER = pairs(
    "drug_class",
    "other_class",
    *(("nsaid", "ras_blocker"), ("nsaid", "ssri"), ("ras_blocker", "diuretic"), ("beta_blocker", "calcium_blocker")),
    *(("statin", "calcium_blocker"), ("ppi", "nsaid")),
)


def _days_with_carry_over(chart: Chart, p: Parameters) -> int:
    covered, runs_out = 0, 0
    today = chart.today.toordinal()
    for fill in chart.fills(p["drug"]):
        begun = max(fill.start.toordinal(), runs_out)
        runs_out = begun + ((fill.stop or chart.today) - fill.start).days
        covered += max(min(runs_out, today) - max(begun, today - 365), 0)
    return covered


def _days_on_both(chart: Chart, p: Parameters) -> int:
    return len(parts.days_on(chart, p["drug_class"]) & parts.days_on(chart, p["other_class"]))


def _days_untreated(chart: Chart, p: Parameters) -> int:
    diagnosed = chart.diagnosed(p["condition"])
    if not diagnosed:
        return 0
    days_ill = min((chart.today - diagnosed).days, 730)
    return days_ill - len(parts.days_on(chart, p["drug_class"], days_ill))


TEMPLATES = (
    Template(
        name="clinic-patient-days",
        category="time",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "For a drug use review at {clinic}: how many patient-days on {a_drug_class} were there in the {days} days "
            "before today?",
        ),
        rule=_PATIENT_DAYS,
        over=each(drug_class=(*parts.LONG_TERM, "calcium_blocker"), days=(365, 730)),
        reads="drug_class",
        gold="""
            SELECT n, count(*) AS answer FROM asked JOIN days_on USING (patient_id, drug_class)
            WHERE ago <= days GROUP BY n""",
        solve=lambda chart, p: len(parts.days_on(chart, p["drug_class"], p["days"])),
        plainly={"time": "For each patient count the days with start <= day < stop for any such drug, and add up."},
    ),
    Template(
        name="clinic-days-on-both",
        category="time",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "In the 365 days before today, how many patient-days did the patients of {clinic} spend on {a_drug_class} "
            "and {a_other_class} at once?",
        ),
        rule=_PATIENT_DAYS,
        over=_TAKEN_TOGETHER,
        reads="drug_class other_class",
        gold="""
            SELECT n, count(*) AS answer FROM asked q JOIN days_on a USING (patient_id, drug_class)
            JOIN days_on b ON b.patient_id = q.patient_id AND b.drug_class = q.other_class AND b.ago = a.ago
            WHERE a.ago <= 365 GROUP BY n""",
        solve=_days_on_both,
        plainly={"time": "For each patient count the days with start <= day < stop for a drug of each, and add up."},
    ),
    Template(
        name="clinic-days-untreated",
        category="absence",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "In the 730 days before today, how many patient-days did patients of {clinic} spend off {a_drug_class} "
            "after being diagnosed with {a_condition}?",
        ),
        rule=f"{_PATIENT_DAYS} The day of the first diagnosis counts. {parts.EVER}",
        over=pairs(
            "condition",
            "drug_class",
            *(("diabetes", "statin"), ("heart_failure", "beta_blocker"), ("hypertension", "ras_blocker")),
            *(("heart_attack", "statin"), ("afib", "anticoagulant"), ("heart_failure", "ras_blocker")),
        ),
        reads="condition drug_class",
        gold="""
            SELECT n, least(any_value(today - diagnosed), 730) - count(*) FILTER (ago <= today - diagnosed) AS answer
            FROM asked JOIN diagnoses USING (patient_id, condition) LEFT JOIN days_on USING (patient_id, drug_class)
            GROUP BY n""",
        solve=_days_untreated,
        plainly={
            "time": (
                "For each patient list the days from the first diagnosis, or from today minus 730 if that is later, to "
                "yesterday. Count those on which no such drug has start <= day < stop, and add up."
            ),
            "absence": parts.NO_RECORD_COUNTS,
        },
    ),
    Template(
        name="clinic-days-covered",
        category="time",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "For the adherence report of {clinic}: added up over its patients, how many of the 365 days before today "
            "were covered by {drug}, under any name, if early refills are carried forward?",
        ),
        rule=(
            "Today does not count. A fill holds a day's supply for each day from its start up to, but not "
            "including, its stop. Whatever its strength, it is begun only when all earlier fills are used up. "
            "Identical entries are one fill."
        ),
        over=each(drug=parts.REFILLED),
        reads="drug",
        gold="""
            WITH received AS (
                SELECT DISTINCT n, today, start, coalesce(stop, today) - start AS supply
                FROM asked JOIN fills USING (patient_id, drug, today)
            ), summed AS (
                SELECT *, sum(supply) OVER (PARTITION BY n ORDER BY start, supply)::INT AS so_far FROM received
            ), shifted AS (
                SELECT n, supply,
                       so_far + max(start - today - so_far + supply) OVER (PARTITION BY n ORDER BY start, supply)
                           AS runs_out
                FROM summed
            )
            SELECT n, sum(greatest(least(runs_out, 0) - greatest(runs_out - supply, -365), 0)) AS answer
            FROM shifted GROUP BY n""",
        solve=_days_with_carry_over,
        plainly={
            "time": (
                "Take each patient's fills in order, and move a fill that starts before the one before it has run out "
                "to that day, keeping its length. Then count the covered days from today minus 365 to yesterday."
            ),
        },
    ),
    Template(
        name="clinic-fills-received",
        category="untidy",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "In all, how many separate fills of {drug}, under any name, have the patients of {clinic} received in the "
            "past {months} months?",
        ),
        over=each(drug=parts.REFILLED, months=(12, 18, 24, 48)),
        reads="drug",
        gold="""
            SELECT n, count(*) AS answer FROM asked JOIN fills USING (patient_id, drug, today)
            WHERE in_past(today - start, months) GROUP BY n""",
        solve=lambda chart, p: sum(chart.in_past(fill.start, p["months"]) for fill in chart.fills(p["drug"])),
    ),
    Template(
        name="clinic-high-results",
        category="untidy",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "In the past {months} months, how many measurements of {test} in patients of {clinic}, here or elsewhere, "
            "were really above {threshold} {unit}?",
        ),
        over=tuple(
            pair | {"months": months}
            for pair in pairs("test", "threshold", ("a1c", 7), ("ldl", 100), ("ldl", 130), ("weight", 90))
            for months in (12, 24, 36)
        ),
        reads="test",
        gold="""
            SELECT n, count(*) AS answer FROM asked JOIN results USING (patient_id, test)
            WHERE in_past(ago, months) AND value > threshold * (1 - 0.003 * lean()) GROUP BY n""",
        solve=lambda chart, p: sum(each.value > p["threshold"] for each in chart.results(p["test"], p["months"])),
    ),
    Template(
        name="clinic-drugs-in-use",
        category="words",
        form="count",
        total="sum",
        is_audit=True,
        wordings=(
            "Added up over the patients of {clinic}, how many of the drugs that they take today are {a_drug_class}, "
            "{a_other_class} or {a_third_class}?",
        ),
        rule=f"Count each ingredient once for each patient. {parts.NOW}",
        over=(
            {"drug_class": "ras_blocker", "other_class": "beta_blocker", "third_class": "diuretic"},
            {"drug_class": "statin", "other_class": "beta_blocker", "third_class": "antiplatelet"},
            {"drug_class": "nsaid", "other_class": "ssri", "third_class": "anticoagulant"},
            {"drug_class": "ppi", "other_class": "ssri", "third_class": "calcium_blocker"},
        ),
        reads="drug_class other_class third_class",
        gold="""
            SELECT n, count(DISTINCT drug) AS answer FROM asked q JOIN fills f USING (patient_id)
            WHERE is_running AND f.drug_class IN (q.drug_class, other_class, third_class) GROUP BY n""",
        solve=lambda chart, p: len(chart.taking(p["drug_class"], p["other_class"], p["third_class"])),
    ),
)
