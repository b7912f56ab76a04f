"""What every contestant is told. An approach adds only what it is given to work with."""

from dataclasses import dataclass
from typing import Self

from ehr_pipeline.questions.question import Form, Question

FORMAT = """\
End your reply with one line: "ANSWER: " and then the answer alone, in the form that the question asks for.
If the data cannot answer the question, end with "ANSWER: unanswerable"."""

FORMS: dict[Form, str] = {
    "number": "a number",
    "count": "a whole number",
    "date": "a date, as YYYY-MM-DD",
    "name": "a name",
    "label": "one of the labels offered",
    "list": 'a list of names separated by semicolons, or "none" for an empty list',
    "table": 'one value, or rows as JSON such as [["a", 1], ["b", 2]], with only the columns that are asked for',
}


@dataclass(frozen=True)
class Ask:
    """All that an approach may know of a question."""

    text: str
    form: Form

    @classmethod
    def of(cls, question: Question) -> Self:
        return cls(question.question, question.form)

    def __str__(self) -> str:
        return f"{self.text}\n\nForm of the answer: {FORMS[self.form]}."


def system(role: str, instructions: str = "") -> str:
    """The system prompt: the role, any instructions of the tools, and how to end a reply."""
    return "\n\n".join(filter(None, (role, instructions, FORMAT)))
