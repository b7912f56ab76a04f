"""The layer's labels: each says what one sentence of a note, or one untidy record, means."""

from dataclasses import dataclass
from datetime import date

UNTIDY = ("converted", "duplicate", "corrected", "void", "also_filed", "belongs_to", "transfer")
"""The kinds of fact that make a chart untidy. All other kinds are what notes add to it."""
UNWRITTEN = ("converted", "duplicate", "transfer")
"""The kinds of fact that no note tells of."""


@dataclass
class Fact:
    """One thing that the layer adds to a chart, or that it only seems to add."""

    kind: str
    subject: str = ""
    """A value set, an ingredient, `stays` or `emergency`."""
    day: date | None = None
    until: date | None = None
    value: float | None = None
    """A result in its test's usual unit, or a relative's age."""
    detail: str = ""
    """A relative, or the id of the patient's other registration."""
    record_id: str | None = None
    """The record in a table that it is about."""
    holds: bool = True
    """False for what only looks like such a fact: it is denied, another person's, only planned, or withdrawn."""
    word: str = ""
    """What the note calls the subject."""
    unit: str = ""
    """The unit in which the note gives the value."""
    noted: date | None = None
    """The day of the note."""
    note_id: str | None = None
    may_be_withdrawn: bool = False
    """Whether a later note may withdraw it for good, which is so if no other fact builds on it."""


COLUMNS = {
    "patient_id": "VARCHAR",
    "kind": "VARCHAR",
    "subject": "VARCHAR",
    "day": "DATE",
    "until": "DATE",
    "value": "DOUBLE",
    "detail": "VARCHAR",
    "record_id": "VARCHAR",
    "holds": "BOOLEAN",
    "note_id": "VARCHAR",
}
"""The columns of the table `facts`, which gold is computed from and which no contestant can reach."""
