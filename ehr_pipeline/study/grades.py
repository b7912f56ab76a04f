"""The grades of finished attempts, and what a jury's verdicts come to.

An attempt with no grade for the present gold and scorer gets one here.
"""

from collections import defaultdict
from statistics import median
from typing import Any

from ehr_pipeline.ledger.attempts import Ledger, storable
from ehr_pipeline.ledger.transcripts import Transcript
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring import grading
from ehr_pipeline.study.cells import Cell

_WITHOUT_TRANSCRIPT = {
    "evidence_recall": None,
    "tool_choice": None,
    "failure": None,
    "detail": "its transcript is damaged in the ledger, so it is scored by its stored answer alone",
}


class Grades:
    """Reads stored grades, and works out the others. Those are stored only by `save`, so reading writes nothing."""

    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._unsaved: dict[tuple[int, str], dict[str, Any]] = {}

    def of(
        self, scorer: grading.Scorer, is_curated: bool, cells: list[Cell], bases: dict[str, str]
    ) -> dict[tuple[int, str], dict[str, Any]]:
        """The fields of each done cell's `Grade`, by attempt and question id. `bases` is the task's."""
        done = [(cell.attempt, cell.question) for cell in cells if cell.attempt and cell.state == "done"]
        known = self._ledger.grades(attempt.id for attempt, _ in done) | self._unsaved
        ungraded = defaultdict(list)
        for attempt, question in done:
            if (attempt.id, bases[question.id]) not in known:
                ungraded[attempt.id].append((attempt.answer, question))
        for graded, transcript in self._ledger.transcripts_or_none(ungraded):
            for answer, question in ungraded[graded]:
                place = graded, bases[question.id]
                known[place] = self._unsaved[place] = _grade(scorer, is_curated, question, answer, transcript)
        return {(attempt.id, question.id): known[attempt.id, bases[question.id]] for attempt, question in done}

    def save(self) -> None:
        unsaved, self._unsaved = self._unsaved, {}
        self._ledger.add_grades(dict(unsaved))


def _grade(
    scorer: grading.Scorer, is_curated: bool, question: Question, answer: str | None, transcript: Transcript | None
) -> dict[str, Any]:
    """A damaged transcript costs no call. The answer is stored apart from it, and only the other measures are lost."""
    empty: Transcript = {"messages": [], "evidence": [], "reply": None}
    grade = grading.grade(scorer, is_curated, question, answer, transcript or empty)
    return vars(grade) | {"answer": storable(grade.answer)} | ({} if transcript else _WITHOUT_TRANSCRIPT)


def jury(verdicts: dict[str, dict[str, Any]]) -> dict[str, Any]:
    """Result columns from each judge's verdict: the median grade, and the flags that most of them raise."""
    scored = [verdict for verdict in verdicts.values() if verdict["status"] == "scored"]
    is_a_jury = len(verdicts) > 1
    reasons = (f"{name}: {each['reason']}" if is_a_jury else each["reason"] for name, each in verdicts.items())
    columns: dict[str, Any] = {
        "judge_status": "scored" if scored else "unscored",
        "judge_reason": storable(" | ".join(reasons)),
    }
    for name in ("score", "faithfulness", "relevancy"):
        if given := [verdict[name] for verdict in scored if verdict.get(name) is not None]:
            columns["judge" if name == "score" else name] = median(given)
    for flag in ("over_answered", "gt_suspect"):
        if scored:
            columns[flag] = 2 * sum(verdict.get(flag, False) for verdict in scored) > len(scored)
    return columns
