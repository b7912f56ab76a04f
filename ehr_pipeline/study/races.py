"""Races: one model's approaches in one suite, asked in rounds until `stopping` leaves one of them.

A race only decides how much of each partition is planned. Its cells are ordinary cells, which any other run reuses.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from statistics import fmean
from typing import Self

from ehr_pipeline.questions.selection import draw
from ehr_pipeline.study import stopping
from ehr_pipeline.study.cells import Partition, Scope
from ehr_pipeline.study.plan import Plan, race_name


@dataclass(frozen=True)
class Race:
    """One model's approaches in one suite, run with `--until-decided`.

    A question's score is the mean of its cells over the tiers and the repeats.
    """

    model: str
    suite: str
    approaches: list[str]
    tiers: list[int]
    margin: float
    repeats: int
    judges: list[str]
    questions: list[str]
    """The ids of all the questions that could be asked, in the order of the draw."""
    flags: list[str]
    """The flags of `ehr run` that chose those questions."""

    @classmethod
    def chosen(cls, plan: Plan) -> list[Self]:
        """A race for each chosen model and suite that has several approaches. Controls and agents are run in full."""
        groups = defaultdict(list)
        for partition in plan.chosen:
            if plan.models.is_model(partition.model):
                groups[partition.model, plan.choice.suite_of[partition.approach].name].append(partition)
        settings, found = plan.settings, []
        for (model, suite), partitions in groups.items():
            approaches = list(dict.fromkeys(each.approach for each in partitions))
            tiers = sorted({each.tier for each in partitions})
            questions = _questions(plan, suite, tiers)
            if len(approaches) > 1 and questions:
                margin, repeats, judges = settings.margin, settings.repeats, list(settings.judges)
                found.append(cls(model, suite, approaches, tiers, margin, repeats, judges, questions, _flags(plan)))
        return found

    @classmethod
    def remembered(cls, plan: Plan) -> list[Self]:
        """The races that earlier runs began, of the partitions that are still planned."""
        planned = plan.partitions
        names = dict.fromkeys(race_name(each.model, plan.choice.suite_of[each.approach].name) for each in planned)
        races = [cls(**kept) for kept in map(plan.ledger.seen, names) if kept]
        return [race for race in races if set(race.partitions()) <= set(planned)]

    def remember(self, plan: Plan) -> None:
        plan.ledger.set_seen(race_name(self.model, self.suite), asdict(self))

    def partitions(self, *approaches: str) -> list[Partition]:
        """The race's partitions for these approaches, or for all of them if none is named."""
        return [Partition(tier, self.model, name) for name in approaches or self.approaches for tier in self.tiers]

    def progress(self, plan: Plan) -> stopping.Progress:
        scores = {name: self._scores(plan, name) for name in self.approaches}
        return stopping.progress(scores, len(self.questions), self.margin)

    def plan_round(self, plan: Plan) -> None:
        """Have the plan ask each approach for the questions that the race now needs of it."""
        progress = self.progress(plan)
        sizes = dict.fromkeys(progress.remaining, progress.questions)
        sizes |= {stop.approach: stop.questions for stop in progress.stops}
        for name, size in sizes.items():
            plan.rounds |= dict.fromkeys(self.partitions(name), self._scope(size))

    def _scope(self, size: int) -> Scope:
        return Scope(0, self.repeats, tuple(self.judges), dict.fromkeys(self.questions[:size], self.repeats))

    def _scores(self, plan: Plan, approach: str) -> list[float]:
        """The scores of the first questions, up to the first that lacks a cell."""
        found: dict[str, list[float]] = defaultdict(list)
        for partition in self.partitions(approach):
            standing = plan.within(partition, self._scope(len(self.questions)))
            grades = standing.grades_of(standing.cells)
            for cell in standing.cells:
                if cell.attempt and cell.state == "done":
                    found[cell.question.id].append(grades[cell.attempt.id, cell.question.id]["score"])
        scores = []
        for name in self.questions:
            if len(found[name]) < len(self.tiers) * self.repeats:
                break
            scores.append(fmean(found[name]))
        return scores


def next_round(plan: Plan, races: list[Race]) -> bool:
    """Plan each race's next round. False if none has moved on: it is over, or its last round could not be finished."""
    before = dict(plan.rounds)
    for race in races:
        race.plan_round(plan)
    return plan.rounds != before


def _questions(plan: Plan, suite: str, tiers: list[int]) -> list[str]:
    """The chosen questions that every tier has."""
    first, *others = (plan.tasks.get(plan.choice.every_suite[suite], tier).bank.questions for tier in tiers)
    shared = {each.id for each in first}.intersection(*({each.id for each in bank} for bank in others))
    holds = plan.filter.holds if plan.filter else lambda question: not question.on_request
    chosen = [question for question in first if question.id in shared and holds(question)]
    return draw(chosen, plan.manifest.seed)[: plan.settings.sample]


def _flags(plan: Plan) -> list[str]:
    settings = plan.settings
    given: dict[str, Sequence[object]] = {
        "--questions": settings.questions,
        "--category": settings.categories,
        "--question": ["ID"] if settings.question_ids and plan.privacy.withholds_records else settings.question_ids,
        "--sample": [settings.sample] if settings.sample else [],
        "--repeats": [settings.repeats] if settings.repeats > 1 else [],
        "--judge": list(settings.judges),
        "--margin": [settings.margin],
    }
    return [str(word) for flag, values in given.items() for value in values for word in (flag, value)]
