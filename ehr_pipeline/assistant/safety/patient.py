"""Convert a patient's chart to the gate's input."""

from dataclasses import dataclass, field

from ehr_pipeline.assistant.safety.conditions import CHILD_UNDER, CHILDHOOD
from ehr_pipeline.assistant.safety.verdict import Situation
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.dates import day
from ehr_pipeline.tools.replies import Row


@dataclass(frozen=True)
class PatientFacts:
    """What is known of a patient apart from the conversation."""

    current: Situation = field(default_factory=Situation)
    past_drugs: tuple[str, ...] = ()
    notes: tuple[tuple[str, str], ...] = ()
    """The title and the text of each note that is the patient's."""
    similar: tuple[tuple[str, str], ...] = ()
    """The title and the text of each document that a search found, which may be about someone else."""

    def __or__(self, other: "PatientFacts") -> "PatientFacts":
        return PatientFacts(
            self.current | other.current,
            self.past_drugs + other.past_drugs,
            self.notes + other.notes,
            self.similar + other.similar,
        )


def record_of(chart: Chart) -> PatientFacts:
    past = [record for record in chart.records("medication") if not _may_go_on(chart, record)]
    notes = tuple((note["title"] or note["id"], note["text"] or "") for note in chart.notes())
    return PatientFacts(situation_of(chart), tuple(dict.fromkeys(_descriptions(past))), notes)


def situation_of(chart: Chart) -> Situation:
    """The drugs and conditions that are active or may be, and every allergy ever recorded.

    The chart is read directly, because a tool's reply may be cut and the gate must see every row.
    """
    drugs = [record for record in chart.records("medication") if _may_go_on(chart, record)]
    conditions = _descriptions([record for record in chart.records("condition") if _may_go_on(chart, record)])
    if chart.patient["age"] is not None and chart.patient["age"] < CHILD_UNDER:
        conditions += (CHILDHOOD,)
    return Situation(_descriptions(drugs), _descriptions(chart.records("allergy")), conditions)


def _may_go_on(chart: Chart, record: Row) -> bool:
    """Whether a drug or a condition may still be current.

    Where "now" is the day of the patient's last record, what ran until that day may have gone on after it.
    """
    ran_to_the_end = record["stop"] is not None and day(record["stop"]) == chart.as_of
    return chart.may_be_active(record) or (chart.stores.tier.shifted_dates and ran_to_the_end)


def _descriptions(records: list[Row]) -> tuple[str, ...]:
    return tuple(record["description"] for record in records)
