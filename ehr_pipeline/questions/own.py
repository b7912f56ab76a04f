"""A user's own questions, from CSV, a workbook or JSON. Each has a literal answer or a SQL query that gives it."""

import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, get_args

from ehr_pipeline.files.rows import read_json_rows, read_rows
from ehr_pipeline.questions import written_gold
from ehr_pipeline.questions.numbers_and_dates import measurement
from ehr_pipeline.questions.question import Form, Question, Value
from ehr_pipeline.questions.written_gold import UnclearGoldError
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, RefusalError, suggestion

_FORMS = [form for form in get_args(Form) if form != "table"]
"""The forms that a question may name. A table is the answer only of a question on a user's database."""
_ANSWER_HEADERS = ("gold", "gold_answer", "expected_answer", "correct_answer")
_MOST_PROBLEMS_TOLD = 10
DECIMALS = "decimals"
"""The parameter that says with how many decimals a gold number was typed. Its author may have rounded it to those."""


class EntryError(EhrError):
    """A fault in one row of a file of questions."""


@dataclass(frozen=True)
class Entry:
    """One row of a file of questions."""

    place: str
    """Its file and line, with which an error about it begins."""
    fields: dict[str, Any]

    def problem(self, cause: str) -> EntryError:
        return EntryError(f"{self.place}: {cause}")


def read_entries(paths: list[Path]) -> list[Entry]:
    """Read and validate these files' entries, sorted by id."""
    return checked(entry for path in paths for entry in rows_of(path))


def read_files(paths: Iterable[Path]) -> dict[Path, list[Entry]]:
    """Return each file's entries, sorted by id, under its resolved path. No two files share an id."""
    files = {path.resolve(): rows_of(path) for path in paths}
    checked(entry for entries in files.values() for entry in entries)
    return {path: sorted(entries, key=lambda entry: entry.fields["id"]) for path, entries in files.items()}


def rows_of(path: Path) -> list[Entry]:
    """A file's rows, without their empty fields."""
    is_json = ".json" in path.name.lower() or ".ndjson" in path.name.lower()
    return [
        Entry(f"{path}, line {line}", {name: value for name, value in row.items() if value not in (None, "")})
        for line, row in (read_json_rows(path) if is_json else read_rows(path, {"question"}))
    ]


def checked(rows: Iterable[Entry]) -> list[Entry]:
    """Validate that each row has a question and gold, and give it a unique id. Return the rows sorted by id."""
    entries: dict[str, Entry] = {}
    for entry in rows:
        fields = entry.fields
        if "question" not in fields:
            raise entry.problem("there is no question. Write one, or delete the row.")
        for header in _ANSWER_HEADERS:
            if header in fields and fields.keys().isdisjoint({"answer", "sql"}):
                fields["answer"] = fields.pop(header)
        if ("answer" in fields) == ("sql" in fields):
            raise entry.problem('give either an answer or sql. For no answer, write "unanswerable".')
        fields["id"] = str(fields["id"]) if "id" in fields else _new_id(entry, entries)
        if other := entries.get(fields["id"]):
            raise entry.problem(f"it has the id or the question of {other.place}. Change or delete one.")
        entries[fields["id"]] = entry
    return sorted(entries.values(), key=lambda entry: entry.fields["id"])


def _new_id(entry: Entry, taken: dict[str, Entry]) -> str:
    """Return a short hash of the entry's turns, or the whole hash if another question has the short one."""
    hashed = digest(*_turns(entry))
    other = taken.get(short := f"own-{hashed[:8]}")
    return short if other is None or _turns(other) == _turns(entry) else f"own-{hashed}"


def _turns(entry: Entry) -> list[Any]:
    earlier = entry.fields.get("earlier", [])
    lines = map(str, earlier) if isinstance(earlier, list) else str(earlier).splitlines()
    return [*filter(None, map(str.strip, lines)), entry.fields["question"]]


def asked(entry: Entry, form: Form, answer: Value) -> Question:
    """Return the entry as a question with this gold."""
    fields = entry.fields
    *earlier, last = _turns(entry)
    return Question(
        id=fields["id"],
        category=str(fields.get("category", "own")).lower(),
        template=str(fields.get("template", fields["id"])),
        question=str(last),
        form=form,
        answer=answer,
        earlier=tuple(earlier),
    )


def question(entry: Entry, run_sql: Callable[[str], dict[str, Any]], day_first: bool | None = None) -> Question:
    """The question that an entry describes, with its gold.

    `run_sql` is the tool that contestants have, so a user can try their gold SQL with `ehr tool run_sql`.
    """
    fields, text = entry.fields, str(entry.fields["question"])
    form: Any = str(fields.get("form", "")).lower()
    if form and form not in _FORMS:
        raise entry.problem(f"{form!r} is not a form. {suggestion(form, _FORMS)}")
    is_written = "answer" in fields
    gold = fields["answer"] if is_written else _from_sql(entry, run_sql, form)
    try:
        if written_gold.is_no_answer(gold) if is_written else gold in (None, "unanswerable"):
            form, answer = form or written_gold.form_without_answer(text), None
        else:
            form = form or (written_gold.form_of(gold, text) if is_written else written_gold.form_of_value(gold))
            answer = written_gold.typed(gold, form, text, day_first)
    except UnclearGoldError as error:
        raise entry.problem(str(error)) from None
    typed = is_written and isinstance(answer, int | float) and measurement(str(gold))
    decimals = -int(typed.value.as_tuple().exponent) if typed else 0
    return replace(
        asked(entry, form, answer),
        choices=("yes", "no") if form == "label" and answer in ("yes", "no") else (),
        tolerance=_tolerance(entry, form, answer),
        parameters={DECIMALS: decimals} if decimals > 0 else {},
    )


def unsound(problems: list[str], total: int, remedy: str) -> EhrError:
    """Return one error for the entries whose gold cannot be used, so that a file can be mended in one go."""
    more = [f"And {len(problems) - _MOST_PROBLEMS_TOLD:,} more."] if len(problems) > _MOST_PROBLEMS_TOLD else []
    opening = f"{len(problems):,} of {total:,} questions have no sound gold. {remedy}"
    return EhrError("\n".join([opening, *problems[:_MOST_PROBLEMS_TOLD], *more]))


def _tolerance(entry: Entry, form: Form, answer: Value) -> float | None:
    """The tolerance in the answer's own unit, from a number or from a percentage of the answer."""
    if "tolerance" not in entry.fields:
        return None
    text = str(entry.fields["tolerance"]).strip()
    given = measurement(re.sub(r"^(?:±|\+/?-)\s*", "", text))
    is_share = text.endswith("%")
    gold = measurement(str(answer)) if form in ("number", "count", "measurement") else None
    if not given or given.bound or not 0 <= float(given.value) < math.inf:
        raise entry.problem(f"its tolerance {text[:80]!r} is not an amount. Write it like 0.5, or like 5%.")
    if not gold or (isinstance(answer, str) and answer.isdigit()):
        if answer is None or not given.value:
            return None
        kind = "an identifier" if gold else f"a {form}"
        raise entry.problem(f"its answer is {kind}, and only a number has a tolerance. Leave the tolerance empty.")
    is_unclear = given.unit == gold.unit if is_share else given.unit not in (None, gold.unit)  # as 1% of 5.5% is
    if is_unclear:
        raise entry.problem(f"its tolerance {text[:80]!r} is unclear. Write a bare number, in the answer's unit.")
    return float(abs(gold.value) * given.value / 100 if is_share else given.value)


def _from_sql(entry: Entry, run_sql: Callable[[str], dict[str, Any]], form: str) -> Any:
    try:
        reply = run_sql(str(entry.fields["sql"]))
    except RefusalError as refusal:
        raise entry.problem(f"its SQL was refused. {refusal}") from None
    if reply["truncated"] or len(reply["columns"]) != 1:
        raise entry.problem("its SQL must select one column and at most 100 rows.")
    values = [value for (value,) in reply["rows"] if value is not None]
    if form == "list" or (not form and len(values) > 1):
        return values
    if len(values) > 1:
        raise entry.problem(f"its SQL gives {len(values)} rows for a {form}. Narrow it, or set form to list.")
    return values[0] if values else None
