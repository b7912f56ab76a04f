"""What every contestant is told. An approach adds only what it is given to work with."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

from ehr_pipeline.questions.question import Form, Question

FORMAT = """\
End your reply with one line: "ANSWER: " and then the answer alone, in the form that the question asks for.
If the data cannot answer the question, end with "ANSWER: unanswerable"."""

FORMS: dict[Form, str] = {
    "number": "a number",
    "count": "a whole number",
    "measurement": "a number with its unit, if it has one, and with any < or > that the record has",
    "date": "a date, as YYYY-MM-DD",
    "name": "a name",
    "label": "one of the labels offered",
    "list": 'a list of names separated by semicolons, or "none" for an empty list',
    "sentence": "a sentence or two",
    "table": 'one value, or rows as JSON such as [["a", 1], ["b", 2]], with only the columns that are asked for',
}


@dataclass(frozen=True)
class Ask:
    """All that an approach may know of a question."""

    text: str
    form: Form | None
    """None for a turn that is not scored."""
    earlier: tuple[str, ...] = ()
    """The user's turns before this one."""
    replies: tuple[str, ...] = ()
    """The contestant's replies to those turns, once it has given them."""
    conventions: str = ""
    """For an agent, which has no system prompt, what that tells a model of how to read the suite's questions."""

    @classmethod
    def of(cls, question: Question) -> Self:
        return cls(question.question, question.form, question.earlier)

    @property
    def turns(self) -> list[str]:
        """The user's messages. The last one names the form of the answer."""
        return [*self.earlier, f"{self.text}\n\nForm of the answer: {FORMS[self.form]}." if self.form else self.text]

    @property
    def whole(self) -> str:
        """All that the user says, one turn to a line."""
        return "\n".join((*self.earlier, self.text))

    def after(self, replies: Sequence[str]) -> "Ask":
        """Return the turn that follows these replies, which knows nothing of later turns."""
        turn = len(replies)
        if turn == len(self.earlier):
            return replace(self, replies=tuple(replies))
        return Ask(self.earlier[turn], None, self.earlier[:turn], tuple(replies))

    @property
    def messages(self) -> list[dict[str, str]]:
        """The conversation so far as chat messages, ending with the turn that has no reply yet."""
        found = []
        for turn, reply in zip(self.turns, self.replies, strict=False):
            found += [{"role": "user", "content": turn}, {"role": "assistant", "content": reply}]
        return [*found, {"role": "user", "content": self.turns[len(self.replies)]}]

    @property
    def follow_ups(self) -> list[str]:
        """The user's messages after the last of `messages`."""
        return self.turns[len(self.replies) + 1 :]

    def __str__(self) -> str:
        return "\n\nUser: ".join(self.turns)


def system(role: str, instructions: str = "", notes: str = "") -> str:
    """The system prompt: the role, any instructions of the tools, a variant's notes, and how to end a reply."""
    return "\n\n".join(filter(None, (role, instructions, notes, FORMAT)))


def opening(system_prompt: str, ask: Ask, *given: str) -> list[dict[str, str]]:
    """The messages that a cell begins with.

    What is `given` for this question alone goes with it, so that a provider can cache one system prompt for all cells.
    """
    first, *rest = ask.messages
    if shown := "\n\n".join(filter(None, given)):
        first = {"role": "user", "content": f"{shown}\n\nQuestion: {first['content']}"}
    return [{"role": "system", "content": system_prompt}, first, *rest]
