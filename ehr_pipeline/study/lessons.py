"""What is learnt from the cells of the learning part: worked examples, and a teacher's notes on the failures."""

from collections.abc import Sequence
from dataclasses import dataclass

from ehr_pipeline.approaches.controls import REFERENCE, Control
from ehr_pipeline.approaches.masking import identifiers
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models import gateway
from ehr_pipeline.models.faults import ContestantError, ProviderError, StoppedError
from ehr_pipeline.models.loop import Episode, lookups_in
from ehr_pipeline.models.reply import Message, as_text
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.answers import without_thinking, written
from ehr_pipeline.study.estimate import Estimate
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.runner import Runner
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import OutstandingError
from ehr_pipeline.workspace.settings.tables import Example

_TEACH = """\
A model answers questions about some data. Below are its instructions, and then questions that it got wrong, each with \
what it did and with the right answer. Work out the conventions of this data and of these askers that it did not know: \
what a term means, how a period is counted, which rows count, what shape an answer takes, what cannot be answered.

Write notes that will be added to its instructions, for new questions. State each convention once, precisely, and as a \
general rule. Name no person, and give no id and no fact from a record. Reply with at most 25 notes and nothing else, \
each on one line that begins with "- "."""
_MOST_TOKENS = 40_000
"""The most that a teacher reads."""
_NOTES_TOKENS = 1_000
_MESSAGE_CHARACTERS = 1_500
_LAST_LOOKUPS = 4
"""An example keeps so many of its last calls. A model's first ones only explore."""


@dataclass(frozen=True)
class Worked:
    """A question, with the transcript of one answer to it."""

    question: Question
    messages: list[Message]
    is_right: bool

    @property
    def example(self) -> Example | None:
        if self.question.answer is None:
            return Example(question=self.question.whole, query="unanswerable")
        query = "\n".join(lookups_in(self.messages)[-_LAST_LOOKUPS:])
        return Example(question=self.question.whole, query=query) if query and self.is_right else None


def by_model(standing: Standing) -> dict[str, Worked]:
    """By question id, the transcripts of the planned cells that are done."""
    cells = [cell for cell in standing.planned if cell.state == "done" and not cell.repeat]
    grades, questions = standing.grades_of(cells), {cell.attempt.id: cell.question for cell in cells if cell.attempt}
    found = {}
    for attempt, transcript in standing.ledger.transcripts(questions):
        question = questions[attempt]
        if (score := grades[attempt, question.id]["score"]) is not None:
            found[question.id] = Worked(question, transcript["messages"], score == 1)
    return found


def by_reference(runner: Runner, standing: Standing, questions: Sequence[Question]) -> dict[str, Worked]:
    """By question id, the transcripts of the reference solutions, which call no model."""
    found = {}
    for question in questions if REFERENCE in standing.traits.controls else ():
        solution = standing.task.solve(question, standing.partition.approach)
        if solution or question.answer is None:
            episode = Episode()
            runner.wait_for(runner.ask(standing, Control(solution), Ask.of(question), episode))
            found[question.id] = Worked(question, episode.messages, True)
    return found


def notes(
    plan: Plan, runner: Runner, teacher: str, failures: Sequence[Worked], examples: dict[str, Example]
) -> list[str]:
    """The teacher's notes on these failures. Its reply is kept in the ledger, so it is never paid for twice."""
    model = plan.models.model(teacher)
    text = f"Its instructions:\n{as_text(failures[0].messages[0])}"
    for failure in failures:
        longer = f"{text}\n\n{_lesson(failure, examples.get(failure.question.id))}"
        if count_tokens(longer) + _NOTES_TOKENS <= min(_MOST_TOKENS, model.room or _MOST_TOKENS):
            text = longer
    messages = [{"role": "system", "content": _TEACH}, {"role": "user", "content": text}]
    key = digest(plan.models.parts(teacher), messages)
    if not plan.ledger.verdicts([key]):
        try:
            reply = runner.wait_for(model.reply(messages, [], plan.settings.time_limit))
        except (ProviderError, StoppedError, ContestantError) as error:
            raise OutstandingError(f"The teacher wrote no notes: {error} The same command asks it again.") from None
        plan.ledger.add_verdict(key, teacher, {"notes": reply.content, "cost_usd": reply.cost})
    lines = without_thinking(plan.ledger.verdicts([key])[key]["notes"]).splitlines()
    return [line.strip() for line in lines if line.strip()]


def naming_no_one(lines: list[str], failures: Sequence[Worked], examples: dict[str, Example]) -> list[str]:
    """The notes that repeat no name or id of the records. A word of the instructions or of a right query is neither."""
    asked = identifiers(" ".join(f"{each.question.whole} {each.question.answer}" for each in failures))
    said = (message for each in failures for message in each.messages if message["role"] in ("user", "tool"))
    shown = identifiers(" ".join(map(as_text, said)))
    harmless = identifiers(" ".join([as_text(failures[0].messages[0]), *(each.query for each in examples.values())]))
    every_question = identifiers(" ".join(each.question for each in examples.values()))
    private = (asked | shown) - (harmless - every_question - asked)
    return [line for line in lines if identifiers(line).isdisjoint(private)]


def most_for_notes(plan: Plan, teacher: str) -> Estimate:
    price = gateway.likely_price(plan.models.identity(teacher), _MOST_TOKENS, _NOTES_TOKENS)
    return Estimate(_MOST_TOKENS, _NOTES_TOKENS, price)


def _lesson(failure: Worked, right: Example | None) -> str:
    turns = [f"[{each['role']}] {as_text(each)[-_MESSAGE_CHARACTERS:]}" for each in failure.messages[1:]]
    lines = [f"## {failure.question.whole}", *turns]
    lines.append(f"The right answer: {written(failure.question.answer)[:_MESSAGE_CHARACTERS]}")
    if query := (right.query if right else failure.question.parameters.get("gold_sql")):
        lines.append(f"The right query: {query}")
    return "\n".join(lines)
