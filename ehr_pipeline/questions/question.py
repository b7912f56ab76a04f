"""A question and a reference solution, as every suite gives them to the runner."""

from collections.abc import Generator
from dataclasses import dataclass, field
from typing import Any, Literal, TypeVar

Form = Literal["number", "count", "measurement", "date", "name", "label", "list", "sentence", "table"]
"""The shape of an answer. The prompt names it, and it chooses the scoring rule. A judge scores a sentence."""

Value = float | int | str | list[str] | None
"""An answer: a number, an ISO date, a name, a label or a list of names. None means unanswerable.

An identifier with leading zeros has the form of a number, and is kept as text. So is a measurement, which has a unit
or is a bound.
"""

Rows = list[list[Any]]
"""A table of JSON values."""


@dataclass(frozen=True)
class Question:
    """One question with its gold. An approach is shown only its turns and its form."""

    id: str
    """An id made from the template and its parameters, which outlasts a change of wording, tier or other questions."""
    category: str
    template: str
    question: str
    form: Form
    answer: Value
    supporting_ids: tuple[str, ...] = ()
    choices: tuple[str, ...] = ()
    """For a label, every label that the question offers."""
    aliases: dict[str, list[str]] = field(default_factory=dict)
    """Other right spellings of a gold name or list item, such as a drug's ingredient."""
    parameters: dict[str, Any] = field(default_factory=dict)
    """What the wording was filled with. Reference solutions get these and never the answer."""
    on_request: bool = False
    """Whether it is asked only in a run that selects it."""
    difficulty: str | None = None
    expected_tools: tuple[str, ...] = ()
    graphs: tuple[str, ...] = ()
    """The knowledge graphs that it needs."""
    tolerance: float | None = None
    """For a user's number, how far from the gold an answer may lie, in the gold's unit."""
    rows: Rows | None = None
    """For a table, the gold that is scored. `answer` then holds its first rows as text, for people and judges."""
    comparison: str = "set"
    """The suite's name for how a table's rows are compared with the gold's."""
    obstacles: tuple[str, ...] = ()
    """What makes it hard."""
    twin_of: str | None = None
    """For a plain twin, the id of the question that it asks again with one obstacle taken away."""
    stem: str | None = None
    """Where the text goes on with context, the part that asks. The scorer reads the gold's unit from it alone."""
    earlier: tuple[str, ...] = ()
    """For a conversation, the user's turns before `question`. Each is answered, and only the last answer is scored."""

    @property
    def whole(self) -> str:
        """All of the user's turns, one to a line, for a reader or a judge."""
        return "\n".join((*self.earlier, self.question))


@dataclass(frozen=True)
class Call:
    """A tool call that a reference solution asks for."""

    tool: str
    arguments: dict[str, Any]


Solution = Generator[Call, dict[str, Any], Any]
"""A reference solution: it yields tool calls, is sent each reply, and returns the answer, a `Value`.

A refused call is answered with `{"error": message}`.
"""

T = TypeVar("T")
Lookup = Generator[Call, dict[str, Any], T]
"""A part of a reference solution, to be run with `yield from`. It yields tool calls, and returns what it found."""
