"""The user's own questions in the bank: those of `question_files`, and those of each file that a run was given."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.patients import sql_store, stores_of
from ehr_pipeline.questions import own
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.replies import ToolResult
from ehr_pipeline.suites.database.gold_query import GoldQuery


def always_asked(build: Build) -> list[own.Entry]:
    """The entries of `question_files`, which every run asks."""
    return own.read_entries(build.settings.question_files)


def on_request(build: Build) -> dict[str, list[own.Entry]]:
    """The entries of each file that `questions` names now, or has named since the workspace was given this data.

    They are remembered, so that their cells stay in the report when the file is no longer named, or is gone.
    """
    configured = {path.resolve() for path in build.settings.question_files}
    read = own.read_files([*build.settings.question_files, *build.settings.questions])
    files = {str(path): entries for path, entries in read.items() if path not in configured}
    taken = {entry.fields["id"] for entries in read.values() for entry in entries}
    if build.remembered.get("data") == build.cohort.data:
        for path, entries in build.remembered.get("asked", {}).items():
            kept = [own.Entry(**entry) for entry in entries if entry["fields"]["id"] not in taken]
            if kept and Path(path) not in configured:
                files.setdefault(path, kept)
    return files


def remember(build: Build) -> dict[str, Any]:
    """The entries that `on_request` needs in later commands, with the data that they were asked of."""
    asked = {path: [vars(entry) for entry in entries] for path, entries in build.once(on_request).items()}
    return {"data": build.cohort.data, "asked": asked} if asked else {}


def entries(build: Build) -> list[tuple[own.Entry, bool]]:
    """Every entry, with whether it is asked only on request."""
    requested = [entry for of_file in build.once(on_request).values() for entry in of_file]
    requested.sort(key=lambda entry: entry.fields["id"])
    return [(entry, False) for entry in build.once(always_asked)] + [(entry, True) for entry in requested]


def added_to(generated: Bank, build: Build) -> Bank:
    """The generated bank, with the user's own questions added at its end."""
    taken = {question.id for question in generated.questions}
    for entry, _ in entries(build):
        if entry.fields["id"] in taken:
            raise entry.problem("a generated question has this id. Choose another.")
    day_first = build.cohort.date_order and build.cohort.date_order == "day-first"
    build.made(sql_store)
    added, problems = [], []
    with stores_of(build) as stores:
        for entry, is_requested in entries(build):
            try:
                question = own.question(entry, partial(run_gold, entry, stores), day_first)
                added.append(replace(question, on_request=is_requested))
            except own.EntryError as error:
                problems.append(str(error))
    if problems:
        raise own.unsound(problems, len(added) + len(problems), "Mend them.")
    return generated + Bank(added, [])


def run_gold(entry: own.Entry, stores: Stores, sql: str) -> ToolResult:
    """Run an entry's gold SQL, unless its result would depend on the day or on chance."""
    query = GoldQuery(sql, "postgresql", stores.limits, stores.sql.untrusted)
    if query.reads_the_clock:
        raise entry.problem("its SQL reads the clock, which is not the records' today. Use patients.as_of, or a date.")
    reply = stores.sql.untrusted(sql)
    if query.cuts_a_tie(reply["rows"]):
        raise entry.problem("its LIMIT cuts rows that tie. Break the tie, in its ORDER BY and in the question.")
    return reply
