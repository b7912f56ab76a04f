"""A race: the requests of one run in one suite, asked in rounds until `stopping` leaves one contestant.

A race only decides how much of each partition is planned. How far it has come follows from the scores in the ledger,
so nothing of it is stored. Its cells are ordinary cells, which any other run reuses.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self

from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import draw
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.standing import Standing

if TYPE_CHECKING:
    from ehr_pipeline.study.stopping import RaceState
    from ehr_pipeline.workspace.settings.tables import Requirements

_CAUSES = {
    "error": "are in error",
    "answered": "wait for a judge (add a --judge)",
    "unscored": "were left unscored by their judge (add another --judge)",
}
"""By a cell's status or its verdict's, why it has no score."""


@dataclass(frozen=True)
class Race:
    requests: Sequence[Request]
    contestants: dict[Partition, str]
    """The name of each partition's contestant."""
    questions: list[str]
    """The ids of all the questions that could be asked, in the order of the draw."""
    progress: "RaceState"
    obstacles: list[str]
    """For the cells that are asked by now and have no score, a clause for each contestant and cause."""

    @classmethod
    def of(
        cls,
        requests: Sequence[Request],
        banks: Sequence[Sequence[Question]],
        seed: int,
        require: "Requirements",
        standing: Callable[[Partition, list[str]], Standing],
    ) -> Self | None:
        """`banks` has each partition's questions, and `standing` gives a partition's cells for some of them."""
        # Every command reads the plan, and only one with a race should wait for the statistics to be imported.
        from ehr_pipeline.study import stopping, tabulation
        from ehr_pipeline.study.choosing import Contest, Criteria
        from ehr_pipeline.study.scoresheet import Scoresheet, contestant_name

        first = requests[0]
        assert first.margin is not None
        in_all = set.intersection(*({question.id for question in bank} for bank in banks))
        selected = [question for question in first.selection.among(banks[0]) if question.id in in_all]
        questions = draw(selected, seed)[: None if first.selection.ids else first.sample]
        standings = [standing(each, questions) for request in requests for each in request.partitions]
        results = tabulation.stacked([tabulation.table(each, each.planned) for each in standings])
        if results.is_empty():
            return None
        cells = Scoresheet.of(results, "score").planned
        contest = Contest.of(cells, Criteria.of(cells, standings[0].suite, first.margin, require))
        names = {
            each.partition: contestant_name(each.partition.model, each.traits.agent or each.partition.approach)
            for each in standings
        }
        progress = stopping.progress(contest, questions)
        place = {question: number for number, question in enumerate(questions)}
        unscored = cells.filter(cells["y"].is_null()).select("contestant", "question_id", "status", "judge_status")
        causes = Counter(
            (name, _CAUSES.get(judged or status, f"are {status}"))
            for name, question, status, judged in unscored.rows()
            if place[question] < progress.asked_of(name)
        )
        obstacles = [f"{count:,} cells of {name} {cause}" for (name, cause), count in causes.items()]
        return cls(requests, names, questions, progress, obstacles)

    @property
    def id(self) -> str:
        return self.requests[0].race_id

    @property
    def remaining(self) -> list[Partition]:
        return [partition for partition, name in self.contestants.items() if name in self.progress.remaining]

    def asked_of(self, partition: Partition) -> list[str]:
        """The questions that this partition is to have answered by now."""
        return self.questions[: self.progress.asked_of(self.contestants[partition])]
