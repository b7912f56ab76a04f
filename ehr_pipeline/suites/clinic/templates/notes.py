"""Questions whose chief obstacle is a note: a fact that stands only there, is denied, or is a relative's."""

from datetime import timedelta

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.suites.clinic.layer.history import IN_FAMILIES
from ehr_pipeline.suites.clinic.reading.chart import Chart
from ehr_pipeline.suites.clinic.template import Template, each
from ehr_pipeline.suites.clinic.value_sets import ALLERGENS, SETS

_PLAIN_NAMES = {name: SETS[name].terms[0] for name in IN_FAMILIES}


def _youngest_onset(chart: Chart, p: Parameters) -> float | None:
    ages = chart.onsets_in_family(p["condition"])
    return min(filter(None, ages)) if ages and None not in ages else None


def _sent_home(chart: Chart, p: Parameters) -> int:
    stays = chart.stays()
    visits = chart.events("emergency", p["months"])
    return sum(not any(stay.start - timedelta(1) <= day <= stay.stop for stay in stays) for day in visits)


TEMPLATES = (
    Template(
        name="standing-allergies",
        category="notes",
        form="list",
        wordings=("To which of these is {patient} allergic, as things now stand: " + "; ".join(ALLERGENS) + "?",),
        reads=" ".join(ALLERGENS),
        gold="""
            SELECT n, list(allergen) AS answer, joined(ids) AS ids
            FROM asked JOIN allergens USING (patient_id) GROUP BY n""",
        solve=lambda chart, p: [name for name in ALLERGENS if chart.is_allergic(name)],
    ),
    Template(
        name="youngest-onset",
        category="notes",
        form="count",
        wordings=(
            "What is the youngest age at which a first-degree relative of {patient} was diagnosed with {a_condition}?",
        ),
        over=each(condition=IN_FAMILIES),
        reads="condition",
        gold="""
            SELECT n, min(onset) AS answer, arg_min(ids, (onset, ids)) AS ids
            FROM asked JOIN relatives USING (patient_id, condition) GROUP BY n HAVING count(onset) = count(*)""",
        solve=_youngest_onset,
        lacking="absence",
    ),
    Template(
        name="family-history",
        category="notes",
        form="list",
        wordings=(
            "Which of these is documented in a first-degree relative of {patient}: "
            + "; ".join(f"{{{name}}}" for name in IN_FAMILIES)
            + "?",
        ),
        reads=" ".join(IN_FAMILIES),
        gold=f"""
            SELECT n, list(MAP {_PLAIN_NAMES}[condition]) AS answer, joined(ids) AS ids
            FROM asked JOIN relatives USING (patient_id) GROUP BY n""",
        solve=lambda chart, p: [plain for name, plain in _PLAIN_NAMES.items() if chart.onsets_in_family(name)],
    ),
    Template(
        name="sent-home",
        category="notes",
        form="count",
        wordings=(
            "How many times in the past {months} months did {patient} go to any emergency department and not stay in?",
        ),
        rule="Count each day once, and leave out a visit during an inpatient stay or on the day before one.",
        over=each(months=(36, 60)),
        reads="emergency stays",
        gold="""
            SELECT n, count(*) AS answer, joined(ids) AS ids FROM asked JOIN events e USING (patient_id)
            ANTI JOIN stays s ON s.patient_id = e.patient_id AND day BETWEEN admitted - 1 AND discharged
            WHERE event = 'emergency' AND in_past(ago, months) GROUP BY n""",
        solve=_sent_home,
    ),
)
