"""The types of argument that several tools take."""

from datetime import date, datetime
from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field, WithJsonSchema

_LONGEST_TEXT = 500
_MOST_ITEMS = 20


def _day(value: object) -> date:
    """Read a date. A timestamp that was copied from a reply reads as its day."""
    try:
        return datetime.fromisoformat(str(value).strip()).date()
    except ValueError:
        raise ValueError("write a date as YYYY-MM-DD") from None


def _gender(value: object) -> object:
    names = {"female": "F", "woman": "F", "women": "F", "male": "M", "man": "M", "men": "M"}
    return names.get(str(value).strip().lower(), value)


def _short(text: str) -> str:
    if len(text) > _LONGEST_TEXT:
        raise ValueError(f"write at most {_LONGEST_TEXT} characters")
    return text


Text = Annotated[str, AfterValidator(_short)]
Terms = Annotated[list[Text], Field(max_length=_MOST_ITEMS)]
Gender = Annotated[Literal["F", "M"], BeforeValidator(_gender)]

# A model reads these schemas in every turn, so they leave out the bounds, which a refusal states.
_TEXT, _INTEGER = {"type": "string"}, WithJsonSchema({"type": "integer"})
Criteria = Annotated[Terms, WithJsonSchema({"type": "array", "items": _TEXT})]
Thresholds = Annotated[
    list[float], Field(max_length=_MOST_ITEMS), WithJsonSchema({"type": "array", "items": {"type": "number"}})
]
Day = Annotated[date, BeforeValidator(_day), WithJsonSchema(_TEXT)]
Age = Annotated[int, Field(ge=0, le=1000), _INTEGER]
Limit = Annotated[int, Field(ge=1), _INTEGER]
Offset = Annotated[int, Field(ge=0), _INTEGER]
