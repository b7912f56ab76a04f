"""Questions whose chief obstacle is time: periods that start from an event, courses, gaps and overlaps."""

from datetime import date, timedelta
from itertools import pairwise

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.template import Template, each, pairs
from ehr_pipeline.suites.clinic.templates import parts


def _highest_since_discharge(chart: Chart, p: Parameters) -> float | None:
    stays = chart.stays()
    return max((each.value for each in chart.results(p["test"]) if stays and each.day > stays[-1].stop), default=None)


def _baseline(chart: Chart, p: Parameters) -> float | None:
    started = chart.started(p["drug_class"])
    before = [each for each in chart.results(p["test"]) if started and 0 < (started - each.day).days <= 365]
    return before[-1].value if before else None


def _change_on_drug(chart: Chart, p: Parameters) -> float | None:
    started, results = chart.started(p["drug_class"]), chart.results(p["test"])
    before = [each for each in results if started and each.day < started]
    return results[-1].value - before[-1].value if started and before and results[-1].day > started else None


def _course_began(chart: Chart, p: Parameters) -> date | None:
    periods = chart.periods(p["drug"])
    after_breaks = [later.start for earlier, later in pairwise(periods) if (later.start - earlier.stop).days > 30]
    return max([periods[0].start, *after_breaks]) if periods else None


def _longest_gap(chart: Chart, p: Parameters) -> int | None:
    return max(((b.start - a.stop).days for a, b in pairwise(chart.periods(p["drug"]))), default=None)


def _drugs_before_admission(chart: Chart, p: Parameters) -> set[str]:
    stays = chart.stays()
    return chart.taking(*parts.FOR_PRESSURE, on=stays[-1].start - timedelta(1)) if stays else set()


def _days_at_home(chart: Chart, p: Parameters) -> int | None:
    stays = chart.stays()
    return (stays[-1].start - stays[-2].stop).days if len(stays) > 1 else None


_MONITORED = pairs(
    "test",
    "drug_class",
    *(("ldl", "statin"), ("creatinine", "ras_blocker"), ("creatinine", "nsaid"), ("weight", "diuretic")),
    *(("weight", "ssri"), ("hemoglobin", "anticoagulant"), ("systolic", "beta_blocker")),
)
_FIRST_START = "First find the earliest day on which any drug of that class was started."

TEMPLATES = (
    Template(
        name="highest-since-discharge",
        category="time",
        form="number",
        wordings=("What is the highest {test} of {patient} since {he} last came out of hospital, in {unit}?",),
        over=each(test=(*parts.TESTS, "systolic")),
        reads="test stays",
        gold="""
            SELECT n, max(value) AS answer, arg_max(ids || stay_ids, (value, ids)) AS ids
            FROM asked JOIN results USING (patient_id, test) JOIN stays USING (patient_id)
            WHERE stay_place = 1 AND NOT at_most(day - discharged, 0) GROUP BY n""",
        solve=_highest_since_discharge,
        plainly={"time": "First find the last day of the latest inpatient stay, then take the results after that day."},
        lacking="absence",
    ),
    Template(
        name="baseline-before-drug",
        category="time",
        form="number",
        wordings=("In the year before {patient} first went on {a_drug_class}, what was {his} last {test}, in {unit}?",),
        over=_MONITORED,
        reads="test drug_class",
        gold="""
            SELECT n, arg_min(value, place) AS answer, arg_min(ids || start_ids, place) AS ids
            FROM asked JOIN results USING (patient_id, test) JOIN starts USING (patient_id, drug_class)
            WHERE at_most(day - started, -1) AND at_most(started - day, 365) GROUP BY n""",
        solve=_baseline,
        plainly={"time": f"{_FIRST_START} Take the latest result from 365 days to 1 day before it."},
        lacking="absence",
    ),
    Template(
        name="change-on-drug",
        category="time",
        form="number",
        wordings=(
            "For {patient}, what is the latest {test} minus the last one before {he} ever took {a_drug_class}, in "
            "{unit}?",
        ),
        over=_MONITORED,
        reads="test drug_class",
        gold="""
            SELECT n, any_value(l.value) - arg_min(r.value, r.place) AS answer,
                   arg_min(l.ids || r.ids || start_ids, r.place) AS ids
            FROM asked JOIN latest l USING (patient_id, test) JOIN starts USING (patient_id, drug_class)
            JOIN results r USING (patient_id, test)
            WHERE at_most(r.day - started, -1) AND l.day > started GROUP BY n""",
        solve=_change_on_drug,
        plainly={"time": f"{_FIRST_START} Subtract the latest result before that day from the latest of all."},
    ),
    Template(
        name="course-began",
        category="time",
        form="date",
        wordings=("When did the latest course of {drug} begin for {patient}?",),
        rule="Refills under any name or strength are one course, unless the supply lapsed for more than 30 days.",
        over=each(drug=parts.REFILLED),
        reads="drug",
        gold="""
            SELECT n, max(start) AS answer, arg_max(ids, start) AS ids FROM asked JOIN periods USING (patient_id, drug)
            WHERE gap_before IS NULL OR NOT at_most(gap_before, 30) GROUP BY n""",
        solve=_course_began,
        plainly={
            "time": (
                "Sort the fills by start. Give the last start that is over 30 days after every earlier stop, or else "
                "the first start."
            ),
        },
    ),
    Template(
        name="days-covered",
        category="time",
        form="count",
        wordings=("On how many of the 365 days before today did {patient} have a supply of {drug}, under any name?",),
        rule=f"Today is not among them. {parts.SUPPLY}",
        over=each(drug=parts.REFILLED),
        reads="drug",
        gold=f"""
            SELECT n, {parts.COVERED_SQL} AS answer, flatten(list(ids) FILTER (stop > today - 365)) AS ids
            FROM asked JOIN periods USING (patient_id, drug) GROUP BY n""",
        solve=lambda chart, p: len(parts.days_on(chart, p["drug"])),
        plainly={
            "time": (
                "List the days from today minus 365 to yesterday, and count those with start <= day < stop for any "
                "fill."
            ),
        },
    ),
    Template(
        name="longest-gap",
        category="time",
        form="count",
        wordings=("Between fills, how many days at the longest has {patient} gone without {drug}, under any name?",),
        rule=parts.SUPPLY,
        over=each(drug=parts.REFILLED),
        reads="drug",
        gold="""
            SELECT n, max(gap_before) AS answer, arg_max(ids, (gap_before, start)) AS ids
            FROM asked JOIN periods USING (patient_id, drug) WHERE gap_before NOT NULL GROUP BY n""",
        solve=_longest_gap,
        plainly={
            "time": "For each fill, subtract the latest earlier stop from its start. Give the greatest difference."
        },
    ),
    Template(
        name="days-on-both",
        category="time",
        form="count",
        wordings=(
            "On how many of the 730 days before today was {patient} on both {drug} (any brand) and {a_drug_class}?",
        ),
        rule="Today is not among them. A drug is taken from its start up to, but not including, the day it stops.",
        over=each(drug=parts.REFILLED, drug_class=("ssri", "ras_blocker", "diuretic", "beta_blocker", "ppi")),
        reads="drug drug_class",
        gold="""
            SELECT n, count(DISTINCT day) AS answer, list_distinct(joined(ids)) AS ids FROM (
                SELECT n, a.ids || b.ids AS ids,
                       unnest(range(greatest(a.start, b.start, today - 730), least(a.stop, b.stop), INTERVAL 1 DAY))
                           AS day
                FROM asked q JOIN periods a ON (a.patient_id, a.drug) = (q.patient_id, q.drug)
                JOIN periods b ON (b.patient_id, b.drug_class) = (q.patient_id, q.drug_class)
            ) GROUP BY n""",
        solve=lambda chart, p: len(parts.days_on(chart, p["drug"], 730) & parts.days_on(chart, p["drug_class"], 730)),
        plainly={
            "time": (
                "List the days from today minus 730 to yesterday, and count those with start <= day < stop for a "
                "prescription of each."
            ),
        },
    ),
    Template(
        name="drugs-before-admission",
        category="time",
        form="list",
        wordings=(
            "On the day before {patient} was last admitted to a hospital, which of {his} drugs were {a_ras_blocker}, "
            "{a_beta_blocker}, {a_diuretic} or {a_calcium_blocker}?",
        ),
        rule=f"{parts.ONE_STAY} {parts.GENERIC}",
        reads=" ".join(("stays", *parts.FOR_PRESSURE)),
        gold=f"""
            SELECT n, list(drug) AS answer, joined(ids || stay_ids) AS ids
            FROM asked JOIN stays USING (patient_id) JOIN fills USING (patient_id)
            WHERE stay_place = 1 AND drug_class IN {parts.FOR_PRESSURE}
              AND at_most(start - admitted, -1) AND (stop IS NULL OR at_most(admitted - stop, 0)) GROUP BY n""",
        solve=_drugs_before_admission,
        only_of="SELECT patient_id FROM stays",
        plainly={
            "time": "First find the day before the latest stay began, then the drugs with start <= that day < stop."
        },
    ),
    Template(
        name="hospital-nights",
        category="time",
        form="count",
        wordings=("How many nights has {patient} spent in hospital, in stays that began in the past {months} months?",),
        rule=parts.ONE_STAY,
        over=each(months=(24, 36, 60)),
        reads="stays",
        gold="""
            SELECT n, sum(discharged - admitted) AS answer, joined(stay_ids) AS ids
            FROM asked JOIN stays USING (patient_id) WHERE in_past(ago, months) GROUP BY n""",
        solve=lambda chart, p: sum(stay.days for stay in chart.stays(p["months"])),
        plainly={"time": "Join stays that touch or overlap, and add up each one's last date minus its first."},
    ),
    Template(
        name="days-between-stays",
        category="time",
        form="count",
        wordings=("How many days after {his} previous discharge was {patient} last admitted to a hospital?",),
        rule=f"Count calendar days. {parts.ONE_STAY}",
        reads="stays",
        gold="""
            SELECT n, admitted - discharged_before AS answer, stay_ids AS ids
            FROM asked JOIN stays USING (patient_id) WHERE stay_place = 1""",
        solve=_days_at_home,
        plainly={
            "time": "Join stays that touch or overlap. Subtract the end of the last but one from the start of the last."
        },
        lacking="untidy",
    ),
)
