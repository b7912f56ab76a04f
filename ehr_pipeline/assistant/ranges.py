"""Whether a result is outside an adult's usual range, to put the abnormal first."""

from ehr_pipeline.terminology.labs import usual_range
from ehr_pipeline.tools.replies import Row


def usual(result: Row) -> tuple[float, float] | None:
    """The lowest and highest usual value of a result, or None if its test or its unit has no range."""
    if not isinstance(result["value"], float):
        return None
    return usual_range(result["code"], result["description"], result["unit"] or "")


def abnormality(result: Row) -> str:
    """The word "high" or "low" for a result outside its usual range, and otherwise an empty string."""
    limits = usual(result)
    if limits is None or limits[0] <= result["value"] <= limits[1]:
        return ""
    return "low" if result["value"] < limits[0] else "high"
