"""A race: a request whose approaches are asked in rounds, until `stopping` leaves one of them.

A race only decides how much of each partition is planned. How far it has come follows from the scores in the ledger,
so nothing of it is stored. Its cells are ordinary cells, which any other run reuses.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from statistics import fmean
from typing import Self

from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import draw
from ehr_pipeline.study import stopping
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.standing import Standing


@dataclass(frozen=True)
class Race:
    request: Request
    questions: list[str]
    """The ids of all the questions that could be asked, in the order of the draw."""
    progress: stopping.Progress

    @classmethod
    def of(
        cls,
        request: Request,
        banks: Sequence[Sequence[Question]],
        seed: int,
        standing: Callable[[Partition, list[str]], Standing],
    ) -> Self:
        """`banks` has each tier's questions, and `standing` gives a partition's cells for some of them."""
        assert request.margin is not None
        in_all = set.intersection(*({question.id for question in bank} for bank in banks))
        selected = [question for question in request.selection.among(banks[0]) if question.id in in_all]
        questions = draw(selected, seed)[: None if request.selection.ids else request.sample]
        scores = {
            approach: _scores(
                request,
                questions,
                [standing(each, questions) for each in request.partitions if each.approach == approach],
            )
            for approach in request.approaches
        }
        return cls(request, questions, stopping.progress(scores, len(questions), request.margin))

    def asked_of(self, approach: str) -> list[str]:
        """The questions that this approach is to have answered by now."""
        stopped_at = {stop.approach: stop.questions for stop in self.progress.stops}
        return self.questions[: stopped_at.get(approach, self.progress.questions)]


def _scores(request: Request, questions: list[str], standings: list[Standing]) -> list[float]:
    """An approach's mean on each question, over tiers and repeats, up to the first question that lacks a cell."""
    found: dict[str, list[float]] = defaultdict(list)
    for standing in standings:
        grades = standing.grades_of(standing.planned)
        for cell in standing.planned:
            if cell.attempt and cell.state == "done":
                found[cell.question.id].append(grades[cell.attempt.id, cell.question.id]["score"])
    scores = []
    for name in questions:
        if len(found[name]) < len(standings) * request.repeats:
            break
        scores.append(fmean(found[name]))
    return scores
