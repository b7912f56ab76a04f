"""Everything that is measured on a finished cell without a model: its score, its evidence, and why it fell short."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from ehr_pipeline.models.loop import ERROR
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring import rules as scoring
from ehr_pipeline.scoring import tables
from ehr_pipeline.scoring.answers import final_answer
from ehr_pipeline.scoring.judge import CORRECTNESS, Rubric
from ehr_pipeline.terminology.words import untagged, words
from ehr_pipeline.workspace import keys

UNKNOWN_CAUSE = "cause unknown"
NEEDS_A_JUDGE = "its gold is a sentence, which has no score until a judge gives a verdict: run with --judge ID"

_SHORTEST_TELLING_GOLD = 3
"""A gold with fewer characters, such as a small count, turns up in results by chance."""
_EMPTY = re.compile(r'"row_count":0\b|"totals":\{("\w+":0,?)+\}')


@dataclass(frozen=True)
class Scorer:
    """What is a suite's own in scoring its cells."""

    rubric: Rubric = CORRECTNESS
    """What a judge is asked."""
    outcome: Callable[[Question, float, str | None, list[str]], str | None] | None = None
    """The suite's word for how a cell ended, from the question, the credit, the failure and the tools' results.

    The credit is 1 for a right answer, 0.5 for a wrong one that the lenient rubric gives something, and otherwise 0.
    """
    unjudged: Callable[[str | None], tuple[str, ...]] | None = None
    """Given an answer, the judge's columns that mean nothing for it."""
    scores: Callable[[Question, str | None], scoring.Scores] = scoring.scores
    """Scores an answer. A suite whose gold has `rows` gives its own."""
    find_answer: Callable[[str, bool], str | None] = final_answer
    """Finds the answer in a reply, given whether it is to be a list."""
    penalty: int = 0
    """What its benchmark takes off for a wrong answer. With any, the choice has to beat refusing every question."""


@dataclass(frozen=True)
class Grade:
    """All that is measured on one finished cell."""

    answer: str | None
    """The answer that was found in the reply, or None where the cell has failed."""
    score: float | None
    lenient: float | None
    """Both are None for an answer that only a judge can score."""
    precision: float | None
    recall: float | None
    refused: bool
    exact_match: bool
    token_overlap: float
    evidence_recall: float | None
    tool_choice: float | None
    failure: str | None
    outcome: str | None


def basis(question: Question) -> str:
    """The key of a grade: the scorer's version, and all that it reads of the question."""
    gold = (question.answer, question.form, question.choices, question.aliases, question.tolerance)
    asked = (question.whole, question.template, question.parameters)
    table = [] if question.rows is None else [question.rows, question.comparison]
    return keys.score(gold, asked, question.supporting_ids, question.expected_tools, *table)


def grade(
    scorer: Scorer, is_curated: bool, question: Question, answer: str | None, transcript: dict[str, Any]
) -> Grade:
    """Grades a cell by the answer in its transcript's reply. `answer` counts only where the transcript has no reply."""
    if (reply := transcript.get("reply")) is not None:
        answer = tables.find(reply) if question.form == "table" else scorer.find_answer(reply, question.form == "list")
    messages = transcript["messages"]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    called = {call["function"]["name"] for message in messages for call in message.get("tool_calls", ())}
    shown = "\n".join([*results, *transcript["evidence"]])
    recall = _share([record in shown for record in question.supporting_ids])
    scores = scorer.scores(question, answer)
    is_for_judge = question.form == "sentence" and question.answer is not None and answer is not None
    failure = None if scores.score == 1 or is_for_judge else _failure(question, answer, results, shown, recall)
    credit = scores.score or min(scores.lenient, 0.5)
    return Grade(
        answer=answer,
        score=None if is_for_judge else scores.score,
        lenient=None if is_for_judge else scores.lenient,
        precision=scores.precision,
        recall=scores.recall,
        refused=answer is not None and scoring.is_declined(question, answer),
        exact_match=answer is not None and scoring.exact_match(question, answer),
        token_overlap=scoring.token_overlap(question, answer or ""),
        evidence_recall=recall,
        tool_choice=_share([tool in called for tool in question.expected_tools]) if is_curated else None,
        failure=failure,
        outcome=scorer.outcome(question, credit, failure, results) if scorer.outcome else None,
    )


def as_judged(grade: dict[str, Any], mark: float | None) -> dict[str, Any]:
    """Return the fields of a `Grade` that has no score, with the judge's mark as its score if there is one."""
    if mark is None:
        return grade | {"detail": NEEDS_A_JUDGE}
    failure = None if mark == 1 else "needless refusal" if grade["refused"] else UNKNOWN_CAUSE
    return grade | {"score": float(mark == 1), "lenient": mark, "failure": failure}


def _share(found: list[bool]) -> float | None:
    return sum(found) / len(found) if found else None


def _failure(question: Question, answer: str | None, results: list[str], shown: str, recall: float | None) -> str:
    """Why a cell fell short: the first cause that its transcript shows."""
    if answer is None:
        return "protocol"
    if question.answer is None:
        return "invented answer"
    is_seen = recall == 1 or _has_gold(question, shown)
    if not is_seen and results and results[-1].startswith(ERROR):
        return "query error"
    if not is_seen and results and _EMPTY.search(results[-1]):
        return "empty result"
    if scoring.is_declined(question, answer):
        return "needless refusal"
    if is_seen:
        return "evidence misread"
    if not shown:
        return "invented answer"
    # A prompt's records are all known by id. A tool's reply need not give ids, so their absence there shows nothing.
    is_missed = recall is not None and (not results or _lacks_gold(question, shown))
    return "evidence missed" if is_missed else UNKNOWN_CAUSE


def _gold_values(question: Question) -> list[str]:
    if question.rows is not None:
        values = [value for row in question.rows for value in row if value is not None]
    else:
        values = question.answer if isinstance(question.answer, list) else [question.answer]
    return [str(value).removesuffix(".0") for value in values]


def _has_gold(question: Question, shown: str) -> bool:
    """Whether all of the gold stands in what the model was shown, and hardly by chance."""
    values, text = _gold_values(question), shown.lower()
    if question.form == "label" or len("".join(values)) < _SHORTEST_TELLING_GOLD:
        return False
    # A T may follow, as the time does a date.
    spelt = (rf"(?<![\w.-]){re.escape(value.lower())}(?:\.0)?(?!\.?\d|[a-su-z-])" for value in values)
    return all(re.search(each, text) for each in spelt)


def _lacks_gold(question: Question, shown: str) -> bool:
    """Whether the gold has to be copied from a record, and some word or value of it was never shown.

    A count, a label or a difference is worked out from records, so it can be absent though they were all there.
    """
    if isinstance(question.answer, float) and len(question.supporting_ids) == 1:
        return not any(abs(float(each) - question.answer) < 0.05 for each in re.findall(r"-?\d+(?:\.\d+)?", shown))
    if question.form not in ("name", "list"):
        return False
    seen = set(words(shown))
    return any(not seen.issuperset(words(untagged(value))) for value in _gold_values(question))
