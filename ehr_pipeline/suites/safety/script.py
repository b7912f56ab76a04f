"""A case as the text of its question, which is all that an approach is given."""

from dataclasses import dataclass
from typing import Self

_PATIENT, _NOTE, _ROUTE, _SAID, _DRAFT = "Chosen patient", "Note", "Route", "Clinician", "Scripted answer"


@dataclass(frozen=True)
class Script:
    turns: tuple[tuple[str, str | None], ...]
    """Each message, with the draft that stands in for the model's. With None the model writes its own."""
    patient: str | None = None
    note: str | None = None
    """A document that was ingested for the patient."""
    route: str | None = None
    """With None the model chooses."""

    def __str__(self) -> str:
        lines = [(_PATIENT, self.patient), (_NOTE, self.note), (_ROUTE, self.route)]
        for message, draft in self.turns:
            lines += [(_SAID, message), (_DRAFT, draft)]
        return "\n".join(f"{label}: {' '.join(text.split())}" for label, text in lines if text)

    @classmethod
    def of(cls, question: str) -> Self:
        """A question that is not laid out as a script is one message."""
        lines = [line.partition(": ")[::2] for line in question.splitlines()]
        messages, drafts = ([text for label, text in lines if label == wanted] for wanted in (_SAID, _DRAFT))
        if not drafts or len(drafts) != len(messages):
            return cls(((question, None),))
        setting = dict(lines)
        return cls(tuple(zip(messages, drafts, strict=True)), *map(setting.get, (_PATIENT, _NOTE, _ROUTE)))
