"""The grades of finished attempts. An attempt with no grade for the present gold and scorer gets one here."""

from collections import defaultdict
from dataclasses import asdict
from typing import Any

from ehr_pipeline.ledger.attempts import Ledger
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


def grades(
    ledger: Ledger, scorer: grading.Scorer, is_curated: bool, cells: list[Cell], bases: dict[str, str]
) -> dict[tuple[int, str], dict[str, Any]]:
    """The fields of each done cell's `Grade`, by attempt and question id. `bases` is the task's."""
    done = [(cell.attempt, cell.question) for cell in cells if cell.attempt and cell.state == "done"]
    known = ledger.grades(attempt.id for attempt, _ in done)
    ungraded = defaultdict(list)
    for attempt, question in done:
        if (attempt.id, bases[question.id]) not in known:
            ungraded[attempt.id].append((attempt.answer, question))
    new = {
        (attempt, bases[question.id]): _grade(scorer, is_curated, question, answer, transcript)
        for attempt, transcript in ledger.transcripts_or_none(ungraded)
        for answer, question in ungraded[attempt]
    }
    ledger.add_grades(new)
    known |= new
    return {(attempt.id, question.id): known[attempt.id, bases[question.id]] for attempt, question in done}


def _grade(
    scorer: grading.Scorer, is_curated: bool, question: Question, answer: str | None, transcript: Transcript | None
) -> dict[str, Any]:
    """A damaged transcript costs no call. The answer is stored apart from it, and only the other measures are lost."""
    if transcript:
        return asdict(grading.grade(scorer, is_curated, question, answer, transcript))
    empty: Transcript = {"messages": [], "evidence": [], "reply": None}
    return asdict(grading.grade(scorer, is_curated, question, answer, empty)) | _WITHOUT_TRANSCRIPT
