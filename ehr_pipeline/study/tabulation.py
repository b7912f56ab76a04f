"""From the ledger to the table of results."""

import json
from collections import defaultdict
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import polars as pl

from ehr_pipeline.ledger.attempts import Attempt
from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.study import verdicts
from ehr_pipeline.study.cells import Cell
from ehr_pipeline.study.results import schema_with, table_of
from ehr_pipeline.study.standing import Standing

Row = dict[str, Any]


def results(standings: Iterable[Standing]) -> pl.DataFrame:
    charged: set[str] = set()
    found: list[Row] = []
    own_columns: list[str] = []
    for standing in standings:
        found += rows(standing, standing.cells, charged)
        own_columns += standing.suite.columns
    return frame(found, own_columns)


def results_at(standings: Iterable[Standing], revision: str) -> pl.DataFrame:
    """A model's latest answers at an earlier revision, to the questions that are still asked in the same words."""
    found = []
    for standing in standings:
        attempts = standing.ledger.attempts(**standing.partition._asdict(), revision=revision)
        latest = {(each.question_id, each.repeat): each for each in attempts if each.status != "error"}
        cells = [
            replace(cell, attempt=attempt)
            for cell in standing.cells
            if (attempt := latest.get((cell.question.id, cell.repeat)))
            and all(json.loads(attempt.parts).get(part) == cell.parts.get(part) for part in ("question", "data"))
        ]
        found += rows(standing, cells, set())
    return frame(found)


def frame(found: list[Row], own_columns: Iterable[str] = ()) -> pl.DataFrame:
    return table_of(found, schema_with(own_columns))


def rows(standing: Standing, cells: list[Cell], charged: set[str]) -> list[Row]:
    """`charged` collects the verdicts whose cost a row already carries: cells with the same reply share one."""
    graded, judged = standing.grades_of(cells), _judged(standing, cells, charged)
    has_judges, found = bool(standing.scope.judges), []
    unjudged = standing.suite.scorer.unjudged
    for cell in cells:
        question, attempt = cell.question, cell.attempt
        row: Row = standing.partition._asdict() | {
            "approach": standing.traits.agent or standing.partition.approach,
            "outside_loop": standing.is_outside,
            "suite": standing.suite.name,
            "question_id": question.id,
            "category": question.category,
            "repeat": cell.repeat,
            "status": cell.state,
            "template": question.template,
            "question": question.whole,
            "gold": written(question.answer),
            "answerable": question.answer is not None,
            "difficulty": question.difficulty,
            "twin_of": question.twin_of,
            "patient_id": question.parameters.get("patient_id"),
            "detail": cell.why,
            "chance": standing.task.chance[question.id],
        }
        row |= {name: value(question) for name, value in standing.suite.columns.items()}
        if attempt:
            row |= json.loads(attempt.tallies)
            row |= {"cost_usd": attempt.cost_usd, "revision": attempt.revision, "attempt": attempt.id}
        if attempt and (grade := graded.get((attempt.id, question.id))):
            row |= _ending(attempt, grade["answer"]) | grade | judged.get(attempt.id, {})
            if has_judges and grade["answer"] is None:
                row["judge"] = 0.0
            if unjudged:
                row |= dict.fromkeys(unjudged(grade["answer"]))
            if standing.traits.agent and not row["tool_calls"]:  # what it read by its own means is not known
                row |= {"evidence_recall": None, "failure": None}
            if standing.traits.has_tools and grade["answer"] is not None:
                row["no_lookup"] = row["tool_calls"] <= row["protocol_errors"]
        found.append(row)
    return found


def _ending(attempt: Attempt, answer: str | None) -> Row:
    """A finished cell's status goes by the answer that is found now, whatever was found when it ran."""
    if answer is not None:
        return {"status": "answered", "detail": None}
    return {"status": "failed", "detail": attempt.detail or "no ANSWER line"}


def _judged(standing: Standing, cells: list[Cell], charged: set[str]) -> dict[int, Row]:
    cases = standing.cases_of(cells)
    known = standing.ledger.verdicts({case.key for case in cases})
    by_attempt: dict[int, dict[str, Row]] = defaultdict(dict)
    costs: dict[int, list[float | None]] = defaultdict(list)
    for case in (case for case in cases if case.key in known):
        by_attempt[case.attempt][case.judge] = known[case.key]
        costs[case.attempt].append(0.0 if case.key in charged else known[case.key]["cost_usd"])
        charged.add(case.key)
    return {
        attempt: verdicts.jury(each) | {"judge_cost_usd": total_cost(costs[attempt])}
        for attempt, each in by_attempt.items()
    }
