"""The gold of questions on a user's database. Gold SQL passes the same guard as a contestant's."""

import json
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from ehr_pipeline.questions import own, written_gold
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.own import Entry
from ehr_pipeline.questions.question import Question, Rows
from ehr_pipeline.stores.limits import StoreDownError
from ehr_pipeline.stores.replies import ToolResult
from ehr_pipeline.suites.database import scorer
from ehr_pipeline.suites.database.gold_query import GoldQuery
from ehr_pipeline.suites.database.store.access import MOST_ROWS, Database
from ehr_pipeline.workspace.errors import DiskFullError, EhrError, RefusalError

_SHOWN_ROWS = 100
_YES, _NO = ("yes", "y", "true", "1", "x"), ("no", "n", "false", "0")


def bank(entries: list[Entry], database: Database, skips_bad: bool, day_first: bool | None) -> Bank:
    """The entries as questions with gold. Any that cannot be asked stop the build, unless `skips_bad` is set."""
    entries = [_with_null_sql_as_answer(entry) for entry in entries]
    has_tables = any(_is_table(entry) and not _is_unanswerable(entry) for entry in entries)
    questions, problems = [], []
    for entry in entries:
        try:
            questions.append(_question(entry, database, has_tables, day_first))
        except (StoreDownError, DiskFullError):
            raise
        except EhrError as error:
            problems.append((entry, str(error)))
    if problems and not (skips_bad and questions):
        remedy = "Mend them, or set skip_bad_gold = true in the database's table to ask the others."
        raise own.unsound([problem for _, problem in problems], len(entries), remedy)
    # The cause can quote a value of the records, and these notes go into the report.
    places = "; ".join(entry.place.rpartition("/")[2] for entry, _ in problems)
    note = f"Left out, since their gold fails or gives nothing: {places}. Without skip_bad_gold, a build says why."
    return Bank(questions, [note] if problems else [])


def shown(rows: Rows) -> list[str]:
    """A table's first rows, as people and judges read them."""
    lines = [" | ".join("" if value is None else str(value) for value in row) for row in rows[:_SHOWN_ROWS]]
    return [*lines, f"and {len(rows) - _SHOWN_ROWS:,} more rows"] if len(rows) > _SHOWN_ROWS else lines


def _with_null_sql_as_answer(entry: Entry) -> Entry:
    """The entry with the answer "unanswerable", if it has "null" or that word in place of its SQL."""
    if str(entry.fields.get("sql", "")).strip().lower() not in ("null", "unanswerable"):
        return entry
    fields = {name: value for name, value in entry.fields.items() if name != "sql"}
    return Entry(entry.place, fields | {"answer": "unanswerable"})


def _is_unanswerable(entry: Entry) -> bool:
    return written_gold.is_no_answer(entry.fields.get("answer", ""))


def _is_table(entry: Entry) -> bool:
    """Whether an entry's answer is a table: it says so, or it has SQL or rows and names no form or tolerance."""
    form = str(entry.fields.get("form", "")).lower()
    if form or "tolerance" in entry.fields:
        return form == "table"
    return "sql" in entry.fields or _written_rows(entry.fields["answer"]) is not None


def _question(entry: Entry, database: Database, has_tables: bool, day_first: bool | None) -> Question:
    """The question that an entry describes.

    One with no answer and no form is asked as a table where others are, so that its form gives nothing away.
    """
    fields = entry.fields
    is_unanswerable = _is_unanswerable(entry)
    shape = {}
    if _is_table(entry) or (is_unanswerable and has_tables and "form" not in fields):
        rows = None if is_unanswerable else _rows(entry, database)
        comparison = _comparison(entry, database)
        if rows and "sql" in fields:
            shape = _query(entry, database).parameters(rows, comparison == scorer.ORDERED)
        found = own.asked(entry, "table", None if rows is None else shown(rows))
        found = replace(found, rows=rows, comparison=comparison)
    else:
        found = own.question(entry, partial(_run_without_ties, entry, database), day_first)
    parameters = {"gold_sql": str(fields["sql"])} | shape if "sql" in fields else found.parameters
    difficulty = str(fields["difficulty"]) if "difficulty" in fields else None
    return replace(found, parameters=parameters, difficulty=difficulty)


def _rows(entry: Entry, database: Database) -> Rows:
    if "sql" in entry.fields:
        return _run(entry, database, str(entry.fields["sql"]))["rows"]
    answer = entry.fields["answer"]
    rows = [] if str(answer).lower() in ("none", "[]") else _written_rows(answer)
    if rows is None or len(set(map(len, rows))) > 1:
        raise entry.problem('its answer is not a table. Write rows of one length, like [["a", 1], ["b", 2]].')
    return rows


def _written_rows(answer: Any) -> Rows | None:
    """The rows of an answer that is a list of lists, or JSON for one. None for any other answer."""
    if isinstance(answer, str):
        with suppress(ValueError, RecursionError):
            answer = json.loads(answer)
    is_table = isinstance(answer, list) and answer and all(isinstance(row, list) and row for row in answer)
    return answer if is_table else None


def _query(entry: Entry, database: Database) -> GoldQuery:
    sql = str(entry.fields["sql"])
    return GoldQuery(sql, database.catalog.engine, database.limits, partial(database.sql, whole=True))


def _run(entry: Entry, database: Database, sql: str) -> ToolResult:
    """The whole reply to an entry's gold SQL. Raises if that could not serve as gold."""
    try:
        if not database.conventions and _query(entry, database).reads_the_clock:
            raise entry.problem(
                "its SQL reads the clock, so its gold would be wrong tomorrow. "
                'Write the date into it, or stop the clock with now = "2024-06-30" in the database\'s table.'
            )
        reply = database.sql(sql, whole=True)
    except RefusalError as refusal:
        raise entry.problem(f"its SQL failed. {refusal}") from None
    if reply["truncated"]:
        raise entry.problem(f"its SQL gives more than {MOST_ROWS:,} rows, or 5 MB. Narrow it.")
    if all(value is None for row in reply["rows"] for value in row):
        raise entry.problem('its SQL gives nothing. If that is right, give it the answer "none" and the form "table".')
    return reply


def _run_without_ties(entry: Entry, database: Database, sql: str) -> ToolResult:
    """As `_run`, for gold that is no table, and so has no way to accept the rows that tie with its own."""
    reply = _run(entry, database, sql)
    if _query(entry, database).cuts_a_tie(reply["rows"]):
        raise entry.problem("its LIMIT cuts rows that tie. Break the tie, or leave out its form to accept any of them.")
    return reply


def _comparison(entry: Entry, database: Database) -> str:
    if str(entry.fields.get("ordered", "")).lower() == "as the query":
        is_ordered = "sql" in entry.fields and _query(entry, database).has_order
    else:
        is_ordered = _says_yes(entry, "ordered", "no")
    if is_ordered:
        return scorer.ORDERED
    return scorer.ANY_ORDER if _says_yes(entry, "repeats", "yes") else scorer.AS_IN_BIRD


def _says_yes(entry: Entry, field: str, default: str) -> bool:
    said = str(entry.fields.get(field, default)).lower()
    if said not in (*_YES, *_NO):
        raise entry.problem(f"{field} cannot be {said[:80]!r}. Write yes or no.")
    return said in _YES
