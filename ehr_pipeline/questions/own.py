"""A user's own questions, from JSON Lines or CSV. Each has a literal answer or a SQL query that gives it."""

import json
import math
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, get_args

from ehr_pipeline.files.rows import read_json_rows, read_rows
from ehr_pipeline.questions.numbers_and_dates import NUMBER, dates_in, decimal, number
from ehr_pipeline.questions.question import Form, Question, Value
from ehr_pipeline.questions.template import as_form
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, RefusalError, suggestion

_FORMS = [form for form in get_args(Form) if form != "table"]
"""The forms that a question may name. A table is the answer only of a question on a user's database."""

_YES_OR_NO = {"yes": "yes", "true": "yes", "no": "no", "false": "no"}


@dataclass(frozen=True)
class Entry:
    """One row of a file of questions."""

    place: str
    """Its file and line, with which an error about it begins."""
    fields: dict[str, Any]

    def problem(self, cause: str) -> EhrError:
        return EhrError(f"{self.place}: {cause}")


def read_entries(paths: list[Path]) -> list[Entry]:
    """Read and validate these files' entries, sorted by id."""
    return checked(entry for path in paths for entry in rows_of(path))


def rows_of(path: Path) -> list[Entry]:
    """A file's rows, without their empty fields."""
    is_json = ".json" in path.name.lower() or ".ndjson" in path.name.lower()
    return [
        Entry(f"{path}, line {line}", {name: value for name, value in row.items() if value not in (None, "")})
        for line, row in (read_json_rows(path) if is_json else read_rows(path, {"question"}))
    ]


def checked(rows: Iterable[Entry]) -> list[Entry]:
    """Validate that each row has a question, gold and a unique id. Return the rows sorted by id."""
    entries: dict[str, Entry] = {}
    for entry in rows:
        fields = entry.fields
        if "question" not in fields:
            raise entry.problem("there is no question. Write one, or delete the row.")
        if ("answer" in fields) == ("sql" in fields):
            raise entry.problem('give either an answer or sql. For no answer, write "unanswerable".')
        fields["id"] = str(fields.get("id", f"own-{digest(fields['question'])[:8]}"))
        if other := entries.get(fields["id"]):
            raise entry.problem(f"it has the id or the question of {other.place}. Change or delete one.")
        entries[fields["id"]] = entry
    return sorted(entries.values(), key=lambda entry: entry.fields["id"])


def question(entry: Entry, run_sql: Callable[[str], dict[str, Any]], day_first: bool | None = None) -> Question:
    """The question that an entry describes, with its gold.

    `run_sql` is the tool that contestants have, so a user can try their gold SQL with `ehr tool run_sql`.
    """
    fields = entry.fields
    form = str(fields.get("form", "")).lower()
    if form and form not in _FORMS:
        raise entry.problem(f"{form!r} is not a form. {suggestion(form, _FORMS)}")
    value = _from_sql(entry, run_sql, form) if "sql" in fields else fields["answer"]
    if value is None or str(value).strip().lower() == "unanswerable":
        if not form:  # a guess would differ from that of the answerable questions, and so give this one away
            raise entry.problem("a question with no answer needs a form, such as number, date, name or list.")
        value = None
    chosen: Any = form or _form_of(value)
    answer = None if value is None else _typed(entry, value, chosen, day_first)
    category = str(fields.get("category", "own")).lower()
    return Question(
        id=fields["id"],
        category=category,
        template=str(fields.get("template", fields["id"])),
        question=str(fields["question"]),
        form=chosen,
        answer=answer,
        choices=("yes", "no") if chosen == "label" and str(value).lower() in _YES_OR_NO else (),
        tolerance=_tolerance(entry, chosen, answer),
    )


def _tolerance(entry: Entry, form: Form, answer: Value) -> float | None:
    """The tolerance in the answer's own unit, from a number or from a percentage of the answer."""
    if "tolerance" not in entry.fields:
        return None
    text = str(entry.fields["tolerance"]).strip()
    given = re.fullmatch(rf"(?:±|\+/?-)?\s*({NUMBER})\s*(%?)", text)
    if not given or not 0 <= number(given[1]) < math.inf:
        raise entry.problem(f"its tolerance {text[:80]!r} is not an amount. Write it like 0.5, or like 5%.")
    amount = number(given[1])
    if isinstance(answer, int | float):
        return abs(answer) * amount / 100 if given[2] else amount
    if amount and answer is not None:
        kind = "an identifier" if form == "number" else f"a {form}"
        raise entry.problem(f"its answer is {kind}, and only a number has a tolerance. Leave the tolerance empty.")
    return None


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


def _form_of(value: Any) -> Form:
    """Infer an answer's form, for an entry that names none."""
    text = str(value).strip()
    if isinstance(value, list) or ";" in text or text.startswith("["):
        return "list"
    if text.lower() in _YES_OR_NO:
        return "label"
    if re.fullmatch(NUMBER, text):
        return "number"
    return "date" if dates_in(text) else "name"


def _typed(entry: Entry, value: Any, form: Form, day_first: bool | None) -> Value:
    """Parse an entry's answer as a value of its form."""
    text = str(value).strip()
    if form == "list":
        names = [str(item).strip() for item in _items(entry, value)]
        return as_form([name for name in names if name.lower() not in ("", "none")], form) or []
    if form in ("number", "count"):
        if not re.fullmatch(NUMBER, text):
            raise entry.problem(f"its answer {text[:80]!r} is not a number. Write it like 1234.5, with no unit.")
        if form == "number" and re.fullmatch(r"0\d{2,}", text):
            return text  # an identifier, whose zeros count
        exact = decimal(text)
        return int(exact) if exact == exact.to_integral_value() else number(text)
    if form == "date":
        dates = dates_in(text, day_first=bool(day_first))
        if day_first is None and dates != dates_in(text, day_first=True):
            raise entry.problem(f"{text!r} can be read day first or month first. Write it like 2024-01-31.")
        if len(dates) != 1:
            raise entry.problem(f"its answer {text[:80]!r} is not a date. Write it like 2024-01-31.")
        return dates[0].isoformat()
    if form == "label":
        return _YES_OR_NO.get(text.lower(), text.lower())
    return text


def _items(entry: Entry, value: Any) -> list[Any]:
    """Parse a list answer, given as a list, a JSON array, or text with semicolons."""
    if isinstance(value, list):
        return value
    text = str(value).strip()
    if not text.startswith("["):
        return text.split(";")
    try:
        return json.loads(text)
    except ValueError:
        raise entry.problem("its answer is not a JSON list. Separate the items with semicolons.") from None
