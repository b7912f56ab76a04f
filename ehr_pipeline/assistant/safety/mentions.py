"""A mention: a drug, an allergy or a condition, with whose it is, who says so, and what is said of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Literal, Self

from ehr_pipeline.assistant.safety.orders import Order
from ehr_pipeline.assistant.safety.table import Substance

Kind = Literal["drug", "allergy", "condition", "measure"]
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
    is_remote: bool = False
    """Whether it probably does not bear on the patient now. Then only a severe conflict is shown, as a caution."""
    value: float = 0
    """The number of a measure: a result, an age or a weight."""
    order: Order | None = None

    @property
    def is_unknown(self) -> bool:
        return self.substance is None if self.is_a_substance else self.status == "unread"

    @property
    def is_a_substance(self) -> bool:
        return self.kind in ("drug", "allergy")

    @property
    def is_class(self) -> bool:
        return self.substance is not None and self.substance.is_class

    def is_among(self, others: Iterable["Mention"]) -> bool:
        """Whether one of the others is the same drug, or a class that holds it."""
        return any(
            other.name == self.name or (other.substance and self.name in other.substance.possible) for other in others
        )

    def overlaps(self, others: Sequence["Mention"]) -> bool:
        """Whether one of the others is the same drug, a class that holds it, or a drug of this class."""
        return self.is_among(others) or any(other.is_among([self]) for other in others)

    def doubted(self, why: str) -> Self:
        """This mention with a doubt. One that it already has is kept instead."""
        return replace(self, doubt=self.doubt or why)

    def as_json(self) -> dict[str, str]:
        return {name: getattr(self, name) for name in ("kind", "name", "status", "subject", "source", "doubt")}
