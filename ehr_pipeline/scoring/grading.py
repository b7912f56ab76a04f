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
from ehr_pipeline.workspace import keys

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
    score: float
    lenient: float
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
    failure = None if scores.score == 1 else _failure(question, answer, results, shown, recall)
    credit = scores.score or min(scores.lenient, 0.5)
    return Grade(
        answer=answer,
        score=scores.score,
        lenient=scores.lenient,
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


def _share(found: list[bool]) -> float | None:
    return sum(found) / len(found) if found else None


def _failure(question: Question, answer: str | None, results: list[str], shown: str, recall: float | None) -> str:
    """Why a cell fell short: the first cause that applies.

    A query need not select ids, so the gold's own text counts as evidence too.
    """
    if answer is None:
        return "protocol"
    if question.answer is None:
        return "invented answer"
    gold = question.answer if isinstance(question.answer, list) else [question.answer]
    spelt = [rf"(?<![\w.-]){re.escape(str(item).removesuffix('.0'))}(?![0-9a-z-])" for item in gold]
    seen = recall == 1 or (question.form != "label" and bool(gold) and all(re.search(each, shown) for each in spelt))
    if not seen and results and results[-1].startswith(ERROR):
        return "query error"
    if not seen and results and _EMPTY.search(results[-1]):
        return "empty result"
    if scoring.is_declined(question, answer):
        return "needless refusal" if seen or not shown else "evidence missed"
    if seen:
        return "evidence misread"
    return "evidence missed" if shown else "invented answer"
