"""From the ledger to the table of results."""

import json
from collections.abc import Iterable
from typing import Any

import polars as pl

from ehr_pipeline.models.reply import total_cost
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.study.cells import Cell
from ehr_pipeline.study.grades import jury
from ehr_pipeline.study.recording import TALLIES
from ehr_pipeline.study.results import SCHEMA, schema_with, table_of
from ehr_pipeline.study.standing import Standing

Row = dict[str, Any]

_TALLIES = pl.Struct({name: SCHEMA[name] for name in (*TALLIES, "latency_ms", "model_ms")})


def results(standings: Iterable[Standing]) -> pl.DataFrame:
    charged: set[str] = set()
    return stacked([table(each, each.cells, charged) for each in standings])


def results_at(standings: Iterable[Standing], revision: str) -> pl.DataFrame:
    """A model's latest answers at an earlier revision, to the questions that are still asked in the same words."""
    found = []
    for standing in standings:
        attempts = standing.ledger.attempts(**standing.partition._asdict(), revision=revision)
        latest = {(each.question_id, each.repeat): each for each in attempts if each.status != "error"}
        cells = [
            cell._replace(attempt=attempt)
            for cell in standing.cells
            if (attempt := latest.get((cell.question.id, cell.repeat)))
            and all(json.loads(attempt.parts).get(part) == cell.parts.get(part) for part in ("question", "data"))
        ]
        found.append(table(standing, cells))
    return stacked(found)


def stacked(tables: list[pl.DataFrame]) -> pl.DataFrame:
    """Return these tables as one, with every column of the table of results."""
    schema = schema_with(name for each in tables for name in each.columns)
    return pl.concat([pl.DataFrame(schema=schema), *tables], how="diagonal")


def table(standing: Standing, cells: list[Cell], charged: set[str] | None = None) -> pl.DataFrame:
    """The results of some of a partition's cells.

    `charged` collects the verdicts whose cost a row already carries: cells with the same reply share one.
    """
    schema = schema_with(standing.suite.columns)
    if not cells:
        return pl.DataFrame(schema=schema)
    questions = {cell.question.id: cell.question for cell in cells}
    asked = _columns([_as_asked(standing, question) for question in questions.values()], schema)
    ended = _columns(_outcomes(standing, cells, set() if charged is None else charged), schema)
    tallies = pl.Series([cell.attempt and cell.attempt.tallies for cell in cells], dtype=pl.String)
    found = ended.hstack(tallies.str.json_decode(_TALLIES).struct.unnest())
    found = stacked([found.join(asked, on="question_id", maintain_order="left")])
    calls = pl.col("tool_calls")
    if standing.traits.agent:  # what it read by its own means is not known
        found = found.with_columns(pl.when(calls > 0).then(pl.col("evidence_recall", "failure")))
    if standing.traits.has_tools:
        found = found.with_columns(no_lookup=pl.when(status="answered").then(calls <= pl.col("protocol_errors")))
    return found


def _columns(rows: list[Row], schema: pl.Schema) -> pl.DataFrame:
    """Return the rows as a table of just those of the schema's columns that any of them has."""
    present = set().union(*rows)
    return table_of(rows, pl.Schema({name: kind for name, kind in schema.items() if name in present}))


def _outcomes(standing: Standing, cells: list[Cell], charged: set[str]) -> list[Row]:
    """The columns that tell how each cell ended."""
    graded, verdicts = standing.grades_of(cells), standing.verdicts_of(cells)
    unjudged, found = standing.suite.scorer.unjudged, []
    for cell in cells:
        row: Row = {"question_id": cell.question.id, "repeat": cell.repeat, "status": cell.state, "detail": cell.why}
        if attempt := cell.attempt:
            row |= {"cost_usd": attempt.cost_usd, "revision": attempt.revision, "attempt": attempt.id}
        if attempt and (grade := graded.get(place := (attempt.id, cell.question.id))):
            # The status goes by the answer that is found now, whatever was found when the cell ran.
            if grade["answer"] is None:
                row |= {"status": "failed", "detail": attempt.detail or "no ANSWER line"}
                row["judge"] = 0.0 if standing.scope.judges else None
            else:
                row |= {"status": "answered", "detail": None}
            row |= grade
            if place in verdicts:
                row |= _judged(verdicts[place], charged)
            if unjudged:
                row |= dict.fromkeys(unjudged(grade["answer"]))
        found.append(row)
    return found


def _as_asked(standing: Standing, question: Question) -> Row:
    """The columns that the repeats of a question share."""
    row = standing.partition._asdict() | {
        "approach": standing.traits.agent or standing.partition.approach,
        "outside_loop": standing.is_outside,
        "suite": standing.suite.name,
        "question_id": question.id,
        "category": question.category,
        "template": question.template,
        "question": question.whole,
        "gold": written(question.answer),
        "answerable": question.answer is not None,
        "difficulty": question.difficulty,
        "twin_of": question.twin_of,
        "patient_id": question.parameters.get("patient_id"),
        "chance": standing.task.chance[question.id],
    }
    return row | {name: value(question) for name, value in standing.suite.columns.items()}


def _judged(verdicts: dict[str, Row], charged: set[str]) -> Row:
    cost = total_cost(0.0 if each["key"] in charged else each["cost_usd"] for each in verdicts.values())
    charged.update(each["key"] for each in verdicts.values())
    return jury(verdicts) | {"judge_cost_usd": cost}
