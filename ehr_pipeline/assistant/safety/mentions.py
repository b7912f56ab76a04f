"""A mention: a drug, an allergy or a condition, with whose it is, who says so, and what is said of it."""

from dataclasses import dataclass, replace
from typing import Literal, Self

from ehr_pipeline.assistant.safety.table import Substance

Kind = Literal["drug", "allergy", "condition"]
Subject = Literal["patient", "other"]
Status = Literal[
    "taken", "stopped", "proposed", "avoided", "asked about", "denied", "reacted to", "present", "reported", "unread"
]
"""What a text says of a name.

`asked about` is by a question of fact, `reported` is repeated from the record, and `unread` is named and no more.
"""

RECORD, MESSAGE, EARLIER, ANSWER, LIST = "the record", "the message", "an earlier turn", "the answer", "the list"


@dataclass(frozen=True)
class Mention:
    kind: Kind
    name: str
    status: Status
    source: str
    substance: Substance | None = None
    """The table's drug or class. It is None for a condition, and for a drug or an allergen that the table lacks."""
    subject: Subject = "patient"
    doubt: str = ""
    """Why the reading may be wrong. A conflict that rests on such a mention gives `review`."""
    quote: str = ""
    """The sentence in which the name stands."""
    is_dosed: bool = False
    is_long_ago: bool = False

    @property
    def is_unknown(self) -> bool:
        return self.status == "unread" if self.kind == "condition" else self.substance is None

    def doubted(self, why: str) -> Self:
        """This mention with a doubt. One that it already has is kept instead."""
        return replace(self, doubt=self.doubt or why)

    def as_json(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("kind", "name", "status", "subject", "source", "doubt")}
