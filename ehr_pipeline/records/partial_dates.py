"""A record's date as text that claims no more than the source knew."""

from datetime import date

_LENGTHS = {"year": len("2020"), "month": len("2020-01")}


def as_known(moment: date | str | None, precision: str | None = None, with_time: bool = False) -> str:
    """The day, or as much of it as `precision`, the record's `date_precision`, says is known."""
    if moment is None:
        return "an unknown date"
    text = str(moment).replace("T", " ")
    if precision == "approximate":
        return f"about {text[: _LENGTHS['year']]}"
    if precision in _LENGTHS:
        return text[: _LENGTHS[precision]]
    day, time = text[:10], text[11:16]
    return f"{day} {time}" if with_time and time not in ("", "00:00") else day
