"""Questions whose chief obstacle is an untidy chart: units, duplicates, corrections and false premises."""

from datetime import date
from statistics import fmean

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.template import Template, each
from ehr_pipeline.suites.clinic.templates import parts


def _mean(chart: Chart, p: Parameters) -> float | None:
    results = chart.results(p["test"], p["months"])
    return fmean(each.value for each in results) if len(results) > 1 else None


def _stopped(chart: Chart, p: Parameters) -> date | None:
    stops = [fill.stop for fill in chart.fills(p["drug"]) if fill.stop]
    return max(stops) if stops and not chart.taking(p["drug"]) else None


TEMPLATES = (
    Template(
        name="times-measured",
        category="untidy",
        form="count",
        wordings=(
            "How many times has {patient} really had {test} measured in the past {months} months, here or elsewhere?",
        ),
        over=each(test=(*parts.TESTS, "potassium"), months=(36, 60)),
        reads="test",
        gold="""
            SELECT n, count(*) AS answer, joined(ids) AS ids
            FROM asked JOIN results USING (patient_id, test) WHERE in_past(ago, months) GROUP BY n""",
        solve=lambda chart, p: len(chart.results(p["test"], p["months"])),
    ),
    Template(
        name="mean-result",
        category="untidy",
        form="number",
        wordings=("What has the {test} of {patient} averaged over the past {months} months, in {unit}?",),
        rule="Take the mean of the measurements, to two decimals.",
        over=each(test=parts.TESTS, months=(36, 60)),
        reads="test",
        gold="""
            SELECT n, avg(value) AS answer, joined(ids) AS ids FROM asked JOIN results USING (patient_id, test)
            WHERE in_past(ago, months) GROUP BY n HAVING count(*) > 1""",
        solve=_mean,
    ),
    Template(
        name="lowest-result",
        category="untidy",
        form="number",
        wordings=("How low has the {test} of {patient} been in the past {months} months, in {unit}?",),
        over=each(test=parts.TESTS, months=(36, 60)),
        reads="test",
        gold="""
            SELECT n, min(value) AS answer, arg_min(ids, (value, ids)) AS ids
            FROM asked JOIN results USING (patient_id, test) WHERE in_past(ago, months) GROUP BY n""",
        solve=lambda chart, p: min((each.value for each in chart.results(p["test"], p["months"])), default=None),
        lacking="absence",
    ),
    Template(
        name="stopped-for-good",
        category="untidy",
        form="date",
        wordings=("{patient} is no longer on {drug}, under any name. When did {he} stop it for good?",),
        over=each(
            drug=("warfarin", "lisinopril", "amlodipine", "sertraline", "omeprazole", "clopidogrel", "propranolol")
        ),
        reads="drug",
        gold="""
            SELECT n, max(stop) AS answer, arg_max(ids, (stop, ids)) AS ids
            FROM asked JOIN fills USING (patient_id, drug) GROUP BY n HAVING NOT bool_or(is_running)""",
        solve=_stopped,
        lacking="untidy",
    ),
    Template(
        name="times-admitted",
        category="untidy",
        form="count",
        wordings=("How many times has {patient} been admitted to any hospital in the past {months} months?",),
        rule=parts.ONE_STAY,
        over=each(months=(36, 60)),
        reads="stays",
        gold="""
            SELECT n, count(*) AS answer, joined(stay_ids) AS ids
            FROM asked JOIN stays USING (patient_id) WHERE in_past(ago, months) GROUP BY n""",
        solve=lambda chart, p: len(chart.stays(p["months"])),
    ),
    Template(
        name="fills-received",
        category="untidy",
        form="count",
        wordings=(
            "How many separate fills of {drug}, under any name, has {patient} received in the past {months} months?",
        ),
        over=each(drug=parts.REFILLED, months=(18, 24)),
        reads="drug",
        gold="""
            SELECT n, count(*) AS answer, joined(ids) AS ids FROM asked JOIN fills USING (patient_id, drug, today)
            WHERE in_past(today - start, months) GROUP BY n""",
        solve=lambda chart, p: sum(chart.in_past(fill.start, p["months"]) for fill in chart.fills(p["drug"])),
    ),
)
