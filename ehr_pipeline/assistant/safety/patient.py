"""What a patient's record gives the gate."""

from ehr_pipeline.assistant.safety.verdict import Situation
from ehr_pipeline.tools.chart import Chart


def situation_of(chart: Chart) -> Situation:
    """Active drugs and conditions, and every allergy ever recorded.

    The chart is read directly, because a tool's reply may be cut and the gate must see every row.
    """
    conditions = filter(chart.is_active, chart.records("condition"))
    return Situation(
        drugs=tuple(record["description"] for record in chart.records("medication") if chart.is_active(record)),
        allergies=tuple(record["description"] for record in chart.records("allergy")),
        conditions=tuple(record["description"] for record in conditions),
    )
