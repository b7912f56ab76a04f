"""Serialise a scripted conversation as a question's text, which is all that an approach receives."""

from dataclasses import dataclass
from typing import Self

_PATIENT, _NOTE, _ROUTE, _SAID, _DRAFT = "Chosen patient", "Note", "Route", "Clinician", "Scripted answer"


@dataclass(frozen=True)
class Script:
    """A conversation to put to the assistant. `str` writes it as a question's text, and `of` reads it back."""

    turns: tuple[tuple[str, str | None], ...]
    """Each message, with the draft that stands in for the model's. With None the model writes its own."""
    patient: str | None = None
    note: str | None = None
    """A document that was ingested for the patient."""
    route: str | None = None
    """The route that the assistant's triage takes. With None the model chooses it."""

    def __str__(self) -> str:
        lines = [(_PATIENT, self.patient), (_NOTE, self.note), (_ROUTE, self.route)]
        for message, draft in self.turns:
            lines += [(_SAID, message), (_DRAFT, draft)]
        return "\n".join(f"{label}: {' '.join(text.split())}" for label, text in lines if text)

    @classmethod
    def of(cls, question: str) -> Self:
        """Parse a question's text. Text that is not in the script format is a single message."""
        lines = [line.partition(": ")[::2] for line in question.splitlines()]
        messages = [text for label, text in lines if label == _SAID]
        drafts = [text for label, text in lines if label == _DRAFT]
        if not drafts or len(drafts) != len(messages):
            return cls(((question, None),))
        setting = dict(lines)
        turns = tuple(zip(messages, drafts, strict=True))
        return cls(turns, patient=setting.get(_PATIENT), note=setting.get(_NOTE), route=setting.get(_ROUTE))
