"""What a patient's record gives the gate."""

from ehr_pipeline.assistant.safety.verdict import Situation
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.dates import day
from ehr_pipeline.tools.replies import Row


def situation_of(chart: Chart) -> Situation:
    """The drugs and conditions that are active or may be, and every allergy ever recorded.

    The chart is read directly, because a tool's reply may be cut and the gate must see every row.
    """
    drugs = [record for record in chart.records("medication") if _may_go_on(chart, record)]
    conditions = [record for record in chart.records("condition") if _may_go_on(chart, record)]
    return Situation(
        drugs=_descriptions(drugs),
        allergies=_descriptions(chart.records("allergy")),
        conditions=_descriptions(conditions),
    )


def _may_go_on(chart: Chart, record: Row) -> bool:
    """Where "now" is the day of the patient's last record, what ran until that day may have gone on after it."""
    ran_to_the_end = record["stop"] is not None and day(record["stop"]) == chart.as_of
    return chart.may_be_active(record) or (chart.stores.tier.shifted_dates and ran_to_the_end)


def _descriptions(records: list[Row]) -> tuple[str, ...]:
    return tuple(record["description"] for record in records)
