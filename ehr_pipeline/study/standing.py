"""How one partition stands: its cells with their keys, and what the ledger holds of each and of their verdicts."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ehr_pipeline.approaches.approach import Approach
from ehr_pipeline.approaches.controls import REFERENCE
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.ledger.attempts import Attempt, Ledger
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import sample
from ehr_pipeline.scoring.judge import Case, verdict_key
from ehr_pipeline.study.cells import Cell, Partition, Scope
from ehr_pipeline.study.grades import grades
from ehr_pipeline.study.replays import Replays
from ehr_pipeline.study.suite import Suite, Task, Traits
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest


def askable(task: Task, model: str) -> list[Question]:
    """The questions that this model or control can be asked."""
    return [each for each in task.bank.questions if model != REFERENCE or task.has_solution(each)]


@dataclass(frozen=True)
class Standing:
    """It reads the ledger once. To see later work, ask the plan for another."""

    partition: Partition
    scope: Scope
    suite: Suite
    traits: Traits
    task: Task
    model_parts: dict[str, keys.Parts]
    """The parts of a key that are the model's, and those of each judge."""
    seed: int
    ledger: Ledger
    withholds_records: bool = False
    """Whether Dagster may be shown only counts of its cells."""
    is_outside: bool = False
    """Whether its contestant answers outside our loop: an agent, or the client of an exam."""
    only_planned: bool = False
    """Whether to leave out the cells that are done but lie outside the scope."""

    @property
    def approach(self) -> Approach:
        return self.task.approaches[self.partition.approach]

    @cached_property
    def cells(self) -> list[Cell]:
        """The planned cells, and any others that are done: a smaller sample hides nothing that was paid for."""
        tier, model, approach = self.partition
        contestant = digest(self.model_parts[model])
        attempts = self.ledger.attempts(contestant, model=model, approach=approach, tier=tier)
        by_key, by_question = _latest(attempts)
        replays = Replays(self.ledger, self.partition, self.approach, attempts)
        questions = askable(self.task, model)
        planned = self._planned_repeats(questions)
        repeats = max([0, *planned.values(), *(repeat + 1 for _, repeat in by_question)])
        cells = []
        for question in questions:
            for repeat in range(repeats):
                name = (contestant, approach, question.id, repeat)
                if name not in self.task.known_keys:
                    self.task.known_keys[name] = self._key(question, repeat)
                key, parts = self.task.known_keys[name]
                earlier = by_question.get((question.id, repeat))
                attempt = by_key.get(key) or replays.still_good(question, repeat, parts)
                cell = Cell(self.partition, question, repeat, key, parts, attempt, earlier)
                if repeat < planned.get(question.id, 0) or (cell.state == "done" and not self.only_planned):
                    cells.append(cell)
        replays.remember()
        return cells

    def _key(self, question: Question, repeat: int) -> tuple[str, keys.Parts]:
        """A cell's key, and the parts that it is made of."""
        tier, model, approach = self.partition
        ask = Ask.of(question)
        parts = self.model_parts[model] | self.approach.parts(ask)
        parts |= keys.question_parts(str(ask), model == REFERENCE, question.parameters.get("gold_sql"))
        return keys.cell(parts, approach, tier, repeat), parts

    @property
    def unfinished(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.state != "done"]

    def grades_of(self, cells: list[Cell]) -> dict[tuple[int, str], dict[str, Any]]:
        """Each done cell's grade, by attempt and question id."""
        return grades(self.ledger, self.suite.scorer, self.traits.is_curated, cells, self.task.bases)

    def cases_of(self, cells: list[Cell]) -> list[Case]:
        """One case for each judge and answered cell. A failed cell has no answer to judge."""
        graded = self.grades_of(cells) if self.scope.judges else {}
        answered = {place for place, grade in graded.items() if grade["answer"] is not None}
        rubric, found = self.suite.scorer.rubric, []
        for judge in self.scope.judges:
            for cell in cells:
                if cell.attempt and (cell.attempt.id, cell.question.id) in answered:
                    key = verdict_key(self.model_parts[judge], rubric, cell.question, cell.attempt.reply_digest)
                    found.append(Case(key, judge, rubric, cell.question, cell.attempt.id))
        return found

    @cached_property
    def open_cases(self) -> list[Case]:
        """The cases that have no verdict yet. Cells with the same reply share one."""
        by_key = {case.key: case for case in self.cases_of(self.cells)}
        judged = self.ledger.verdicts(by_key)
        return [case for key, case in by_key.items() if key not in judged]

    @property
    def has_work(self) -> bool:
        """Whether a run of the partition could call a model."""
        return bool(self.unfinished or self.open_cases)

    @cached_property
    def versions(self) -> dict[str, str]:
        """The data version that each of the partition's assets has in Dagster, or would get now."""
        cells = self.cells
        answered = digest([(cell.key, cell.attempt and cell.attempt.id) for cell in cells])
        return {
            "cell_plan": digest([cell.key for cell in cells]),
            "cells": answered,
            "scores": digest(answered, [self.task.bases[cell.question.id] for cell in cells]),
            "verdicts": digest(answered, [case.key for case in self.cases_of(cells)]),
        }

    def _planned_repeats(self, questions: list[Question]) -> dict[str, int]:
        """How often each question is to be asked, by its id."""
        drawn = [question for question in questions if not question.on_request]
        if self.scope.sample is not None:
            drawn = sample(drawn, self.scope.sample, self.seed)
        planned = dict(self.scope.selected)
        for question in drawn:
            planned[question.id] = max(self.scope.repeats, planned.get(question.id, 0))
        return planned


def _latest(attempts: list[Attempt]) -> tuple[dict[str, Attempt], dict[tuple[str, int], Attempt]]:
    """The attempt that counts for each key, and the latest finished one for each question and repeat."""
    by_key: dict[str, Attempt] = {}
    by_question: dict[tuple[str, int], Attempt] = {}
    for attempt in attempts:
        if attempt.status != "error":
            by_key[attempt.key] = by_question[attempt.question_id, attempt.repeat] = attempt
        elif attempt.key not in by_key or by_key[attempt.key].status == "error":
            by_key[attempt.key] = attempt
    return by_key, by_question
