"""How one partition stands: its cells with their keys, and which of the ledger's attempts and verdicts count.

`Standing._counting` is the one check of whether a score is current. Every screen and every job reads its outcome.
"""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from ehr_pipeline.approaches.approach import Approach
from ehr_pipeline.approaches.controls import REFERENCE
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.ledger.attempts import Attempt, Ledger
from ehr_pipeline.models.reply import is_same_model
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.grading import as_judged
from ehr_pipeline.scoring.judge import Case, verdict_key
from ehr_pipeline.study.cells import Cell, Partition, Scope
from ehr_pipeline.study.grades import Grades, jury
from ehr_pipeline.study.replays import Replays
from ehr_pipeline.study.suite import Suite, Task, Traits
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest

UNBUILT_CHANGE = "since the last build, the data or the questions"


def askable(task: Task, model: str, approaches: Iterable[str] = ()) -> list[Question]:
    """The questions that this model or control can be asked, less any that one of these approaches has learnt from."""
    learnt = {name for approach in approaches for name in task.learnt.get(approach, ())}
    questions = (each for each in task.bank.questions if each.id not in learnt)
    return [each for each in questions if model != REFERENCE or task.has_solution(each)]


@dataclass(frozen=True)
class Standing:
    """A partition's cells, read once from the ledger. To see later work, refresh the plan and ask it again."""

    partition: Partition
    scope: Scope
    suite: Suite
    traits: Traits
    task: Task
    model_parts: dict[str, keys.Parts]
    """The parts of a key that are the model's, and those of each judge."""
    ledger: Ledger
    grades: Grades
    replays: Replays
    is_outdated: bool
    """Whether the suite's inputs have changed since it was built, so that the next build could change any cell."""
    is_outside: bool
    """Whether its contestant answers outside our loop: an agent, or the client of an exam."""

    @property
    def approach(self) -> Approach:
        return self.task.approaches[self.partition.approach]

    @cached_property
    def model_hash(self) -> str:
        """The hash of the model's share of each key."""
        return digest(self.model_parts[self.partition.model])

    @cached_property
    def cells(self) -> list[Cell]:
        """The planned cells, and any others that are done: a smaller sample hides nothing that was paid for."""
        tier, model, approach = self.partition
        by_key, by_question = defaultdict(list), defaultdict(list)
        for attempt in self.ledger.attempts(self.model_hash, model=model, approach=approach, tier=tier):
            by_key[attempt.key].append(attempt)
            by_question[attempt.question_id, attempt.repeat].append(attempt)
        repeats = max([0, *self.scope.repeats.values(), *(repeat + 1 for _, repeat in by_question)])
        cells = []
        for question in askable(self.task, model, [approach]):
            for repeat in range(repeats):
                is_planned = repeat < self.scope.repeats.get(question.id, 0)
                if is_planned or (question.id, repeat) in by_question:
                    key, parts = self._key(question, repeat)
                    counting = self._counting(parts, by_key[key], by_question[question.id, repeat])
                    cell = Cell(self.partition, question, repeat, key, parts, *counting)
                    if is_planned or cell.state == "done" or cell.changed == UNBUILT_CHANGE:
                        cells.append(cell)
        return cells

    def _counting(
        self, parts: keys.Parts, with_key: list[Attempt], at_question: list[Attempt]
    ) -> tuple[Attempt | None, Attempt | None, str | None]:
        """A cell's `attempt`, `outdated` and `changed`. The latest finished attempt counts for which all of these hold:

        - it has the cell's key, or a replay shows that its model would be shown the same now;
        - it was answered by the version of the model that the provider reported last;
        - the suite's data and questions are still those that were built.
        """
        finished = [each for each in reversed(at_question) if each.status != "error"]
        matching = [each for each in reversed(with_key) if each.status != "error"]
        matching = matching or self.replays.unchanged(self.approach, parts, finished)
        current = [each for each in matching if self._is_of_last_version(each)]
        if current and self.is_outdated:
            return None, current[0], UNBUILT_CHANGE
        if current:
            return current[0], None, None
        if with_key and with_key[-1].status == "error":
            return with_key[-1], next(iter(matching or finished), None), None
        if matching:
            return None, matching[0], "provider's version"
        if finished:
            before = json.loads(finished[0].parts)
            changed = [name for name in parts | before if before.get(name) != parts.get(name)]
            return None, finished[0], " and ".join(changed)
        return None, None, None

    def _is_of_last_version(self, attempt: Attempt) -> bool:
        return not (attempt.version and self._version) or is_same_model(attempt.version, self._version)

    @cached_property
    def _version(self) -> str | None:
        return self.ledger.last_version(self.model_hash)

    @property
    def model_version(self) -> str:
        """A hash of the model as it is now: its settings, its weights and the version that its provider reports."""
        return digest(self.model_hash, self._version)

    @property
    def has_new_model(self) -> bool:
        """Whether any cell is unfinished because the model has changed since it answered."""
        outdated = [cell.outdated for cell in self.unfinished if cell.outdated]
        return any(each.contestant != self.model_hash or not self._is_of_last_version(each) for each in outdated)

    def _key(self, question: Question, repeat: int) -> tuple[str, keys.Parts]:
        """A cell's key, and the parts that it is made of."""
        tier, model, approach = self.partition
        name = (self.model_hash, approach, question.id)
        if name not in self.task.known_keys:
            ask = Ask.of(question)
            parts = self.model_parts[model] | self.approach.parts(ask)
            parts |= keys.question_parts(str(ask), model == REFERENCE, question.parameters.get("gold_sql"))
            self.task.known_keys[name] = parts, {}
        parts, by_repeat = self.task.known_keys[name]
        if repeat not in by_repeat:
            by_repeat[repeat] = keys.cell(parts, approach, tier, repeat)
        return by_repeat[repeat], parts

    @cached_property
    def planned(self) -> list[Cell]:
        """The cells of the scope alone."""
        return [cell for cell in self.cells if cell.repeat < self.scope.repeats.get(cell.question.id, 0)]

    @cached_property
    def unfinished(self) -> list[Cell]:
        return [cell for cell in self.cells if cell.state != "done"]

    def grades_of(self, cells: list[Cell]) -> dict[tuple[int, str], dict[str, Any]]:
        """Each done cell's grade, by attempt and question id. Where the rules give no score, the jury's counts."""
        graded = self._typed_grades(cells)
        unscored = [place for place, grade in graded.items() if grade["score"] is None]
        verdicts = self.verdicts_of(cells) if unscored else {}
        return graded | {each: as_judged(graded[each], jury(verdicts.get(each, {})).get("judge")) for each in unscored}

    def verdicts_of(self, cells: list[Cell]) -> dict[tuple[int, str], dict[str, dict[str, Any]]]:
        """By attempt and question id, the verdict of each judge that has given one, with its `key`."""
        cases, found = self.cases_of(cells), defaultdict[tuple[int, str], dict[str, Any]](dict)
        known = self.ledger.verdicts({case.key for case in cases})
        for case in (case for case in cases if case.key in known):
            found[case.attempt, case.question.id][case.judge] = known[case.key] | {"key": case.key}
        return found

    def _typed_grades(self, cells: list[Cell]) -> dict[tuple[int, str], dict[str, Any]]:
        return self.grades.of(self.suite.scorer, self.traits.is_curated, cells, self.task.bases)

    def cases_of(self, cells: list[Cell]) -> list[Case]:
        """One case for each judge and answered cell. A failed cell has no answer to judge."""
        graded = self._typed_grades(cells) if self.scope.judges else {}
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
        """The planned cells' cases that have no verdict yet. Cells with the same reply share one."""
        by_key = {case.key: case for case in self.cases_of(self.planned)}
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
        sentences = [cell for cell in cells if cell.question.form == "sentence" and self.scope.judges]
        by_judges = [grade["score"] for grade in self.grades_of(sentences).values()] if sentences else []
        return {
            "cell_plan": digest([cell.key for cell in cells]),
            "cells": answered,
            "scores": digest(answered, [self.task.bases[cell.question.id] for cell in cells], *by_judges),
            "verdicts": digest(answered, [case.key for case in self.cases_of(cells)]),
        }
