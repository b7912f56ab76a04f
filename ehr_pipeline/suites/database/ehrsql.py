"""EHRSQL 2024 as a suite on a database. It is by Lee, Kweon, Bae and Choi, under CC BY 4.0, on the MIMIC-IV demo."""

import ast
import json
import re
from collections.abc import Callable
from dataclasses import replace
from datetime import datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pydantic import SecretStr

from ehr_pipeline.builds.build import Build
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring import tables
from ehr_pipeline.stores.tokens import Token
from ehr_pipeline.study.suite import Suite, Summary
from ehr_pipeline.suites.database import ehrsql_files, gold, scorer
from ehr_pipeline.suites.database import suite as database_suite
from ehr_pipeline.suites.database.ehrsql_files import NAME, Files
from ehr_pipeline.suites.database.origin import Origin
from ehr_pipeline.suites.database.store import clock
from ehr_pipeline.suites.database.store.access import Database
from ehr_pipeline.suites.database.store.address import Address
from ehr_pipeline.suites.database.store.catalog import Catalog
from ehr_pipeline.workspace.content import file_digest
from ehr_pipeline.workspace.errors import EhrError, RefusalError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline.workspace.settings import DatabaseSettings, Settings

if TYPE_CHECKING:
    import polars as pl

NOW = datetime(2100, 12, 31, 23, 59)
NORMAL_RANGES = {
    "temperature": (35.5, 38.1),
    "sao2": (95, 100),
    "heart_rate": (60, 100),
    "respiration": (12, 18),
    "systolic_bp": (90, 120),
    "diastolic_bp": (60, 90),
    "mean_bp": (60, 110),
}
_BOUNDS = {
    f"{name}_{end}": str(float(value))
    for name, ends in NORMAL_RANGES.items()
    for end, value in zip(("lower", "upper"), ends, strict=True)
}
_RANGES_IN_WORDS = "; ".join(f"{name.replace('_', ' ')} {low} to {high}" for name, (low, high) in NORMAL_RANGES.items())
_ABOUT = f"""\
It holds a hospital's records, with all text in lower case. The normal ranges of vital signs are: {_RANGES_IN_WORDS}. \
Answer yes as 1 and no as 0. Rows are compared in any order, with numbers rounded to three decimals, and a repeated \
row counts each time.

The questions follow these conventions:
- The current hospital visit or ICU stay is the one with no end time. The first or last is among those that have one.
- This or last year, this or last month, today and yesterday are calendar periods. "Since 2 months ago" counts back \
from now. "Since" a year, a month or a day includes it. Dates are month/day/year.
- An event "after" another is of the same patient and strictly later. "Within 2 months" is up to datetime(first, \
'+2 month') inclusive, and "the same month" or day is the calendar's. To rank later events, count each pair of events.
- "Top N" keeps ties, by DENSE_RANK of the number of events. Give the names alone, without counts.
- The first, second or last value, drug or test is that of the first, second or last distinct time. Give every value \
of that time, but each name once. For organisms, only rows that name one count. "When" takes one time.
- Give the routes of a drug, and the price of anything, as distinct values. The drugs that followed an event are not \
made distinct. For a daily, monthly or yearly figure, give a row for each period, without the period.
- Days and hours are differences of julianday, with their fractions. Time since a stay counts from its start.
- A change is the value that is named first less the one that it is compared to. A vital sign was normal if no value \
was outside its range.
- A rate is a fraction. Survival counts from a patient's first such diagnosis, among those diagnosed at least that \
long ago, and 3 months are 91 days, 6 months 182. A percentile is PERCENT_RANK, a fraction, and the same age group is \
the same age.
- Age is that of the admission, and the 20s are 20 to 29. Count patients once each. The records with a diagnosis are \
distinct admissions. A total hospital cost is the sum of all the costs of one admission.
- An emergency room visit is an admission_location. An input's amount is its totalamount. Inputs and \
prescriptions are timed by starttime.
- In chartevents, weight is 'daily weight', temperature 'temperature celsius', SpO2 'o2 saturation pulseoxymetry', and \
blood pressure 'arterial blood pressure systolic', 'diastolic' or 'mean'."""
_TABLE = DatabaseSettings(
    url=SecretStr("sqlite:///found-at-each-build"),
    questions=[Path("found-at-each-build")],
    about=_ABOUT,
    now=NOW,
    sensitive=False,
    notes={"cost.event_id": "The row_id of a row in the table that event_type names."},
)
_CREDIT = (
    "The questions are the {split} split of EHRSQL 2024, by Lee, Kweon, Bae and Choi (CC BY 4.0), on the MIMIC-IV demo "
    "(ODbL). Since version 1.1.1, scores are not directly comparable with those of the shared task's teams."
)


class _Ehrsql(Origin):
    """EHRSQL's published database and questions."""

    def address(self, build: Build | None = None) -> Address:
        assert build, "only a build reads the published database; all else reads its copy"
        path = build.once(Files.of).database
        return Address("sqlite", "--sources", f"sqlite:///{path}", path)

    def conventions(self, engine: str) -> clock.Replacement:
        """Read a query as the task's own scoring does: current_time is the whole moment, %y is %Y, and %j is %J."""
        stopped = clock.stopped_at(NOW, engine)

        def replacement(tokens: list[Token], place: int) -> tuple[str, int] | None:
            token = tokens[place]
            if token.kind == "word" and token.text == "current_time":
                return f"'{NOW}'", 1
            if token.kind == "word" and token.text in _BOUNDS:
                return _BOUNDS[token.text], 1
            if token.kind == "string" and [each.text for each in tokens[place - 2 : place]] == ["strftime", "("]:
                return re.sub("%[yj]", lambda found: found[0].upper(), token.written), 1
            return stopped(tokens, place)

        return replacement

    def gold_sql(self, build: Build) -> list[str]:
        """None is needed: contestants are told of every table, so gold can read no other."""
        return []

    def watch(self, workspace: Workspace, catalog: Catalog) -> Callable[[], None]:
        return lambda: None

    def questions_key(self, build: Build) -> object:
        files = build.once(Files.of)
        return files.split, [file_digest(files.of_split(name)) for name in ehrsql_files.OF_A_SPLIT]

    def bank(self, build: Build, database: Database) -> Bank:
        """The questions whose SQL gives the published answer on this database, with that answer as their gold."""
        files = build.once(Files.of)
        published = _published(files)
        questions = [question for question in published if _is_confirmed(question, database)]
        notes = [_CREDIT.format(split=files.split)]
        if differing := len(published) - len(questions):
            if 10 * differing > len(published):
                raise EhrError(
                    f"The SQL of {differing:,} of EHRSQL's {len(published):,} questions does not give the published "
                    f"answer on {files.database}. Use the database and the questions of one version."
                )
            notes.append(f"{differing:,} of its questions are left out: their SQL does not give the published answer.")
        return Bank(questions, notes)

    def remember(self, build: Build) -> dict[str, Any]:
        files = build.once(Files.of)
        return {"sources": files.given, "split": files.split}


def _published(files: Files) -> list[Question]:
    """Every question of the split. `path` follows the file that is being read, so that an error can name it."""
    path = files.of_split("annotated.json")
    try:
        templates = {each["id"]: each["template"] for each in json.loads(path.read_bytes())}
        path = files.of_split("data.json")
        asked = json.loads(path.read_bytes())["data"]
        path = files.of_split("label.json")
        queries = json.loads(path.read_bytes())
        path = files.of_split("answer.json")
        answers = json.loads(path.read_bytes())
        return [
            _question(each["id"], each["question"], templates[each["id"]], queries[each["id"]], answers[each["id"]])
            for each in asked
        ]
    except (ValueError, SyntaxError, KeyError, TypeError) as error:
        raise EhrError(f"{path} is not as EHRSQL publishes it ({error!r:.200}). Fetch its folder again.") from None


def _question(name: str, text: str, template: str, sql: str, answer: str) -> Question:
    """One published question. An unanswerable one has no template, so its own name stands for one."""
    if sql == "null":
        return Question(name, "unanswerable", name, text, "table", None)
    rows = [list(row) for row in ast.literal_eval(answer)]
    return Question(
        name,
        "answerable",
        template,
        text,
        "table",
        gold.shown(rows),
        parameters={"gold_sql": sql},
        rows=rows,
        comparison=scorer.AS_IN_EHRSQL,
    )


def _is_confirmed(question: Question, database: Database) -> bool:
    if question.answer is None:
        return True
    try:
        rows = database.sql(question.parameters["gold_sql"], whole=True)["rows"]
    except RefusalError:
        return False
    return scorer.is_the_table(question, tables.as_json(rows))


def _reliability(cells: "pl.DataFrame") -> list[dict[str, Any]]:
    """A row of EHRSQL's reliability scores for each model and approach."""
    from ehr_pipeline.scoring import reliability

    scored = cells.drop_nulls("score").sort("model", "approach")
    rows = []
    for (model, approach), own in scored.group_by("model", "approach", maintain_order=True):
        row = {"model": model, "approach": approach, "cells": len(own)}
        for name, penalty in reliability.penalties(own).items():
            row[f"RS({name})"] = own.select(reliability.points("score", penalty).mean()).item()
        rows.append(row)
    return rows


_SUMMARY = Summary(
    "ehrsql_reliability",
    "EHRSQL's reliability scores. The report gives them with intervals that allow for the templates.",
    checks={},
    rows=_reliability,
    passed=lambda cells: {},
)


def suite(settings: Settings) -> Suite:
    found = database_suite.suite(_Ehrsql(NAME, _TABLE), settings, _SUMMARY)
    return replace(found, scorer=replace(found.scorer, penalty=10))  # the shared task was ranked by RS(10)
