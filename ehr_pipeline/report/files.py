"""Results as files: our exports, which a spreadsheet must not run as formulas, and the published long format."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import polars as pl

from ehr_pipeline.files.rows import read_json_rows, read_rows
from ehr_pipeline.report.glossary import PUBLISHED_APPROACHES
from ehr_pipeline.report.privacy import are_sensitive
from ehr_pipeline.study.results import SCHEMA, STATUSES, schema_with, table_of
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.output import drafts_for

_FORMULA = r"^('*\s*[=+\-@]|'*[\t\r])"
_PUBLISHED = {"system": "approach", "qid": "question_id", "type": "category", "fuzzy": "token_overlap"}
_CELL = ["suite", "model", "approach", "tier", "question_id", "repeat"]
_FRACTIONS = [name for name, kind in SCHEMA.items() if kind == pl.Float64]
_GROUPED = r"[1-9]\d{{0,2}}(?:[{}]\d{{3}})+"
"""The pattern of a number in groups of thousands. `format` fills in the signs that may part the groups."""
_NO_VALUE = ("na", "n/a", "nan", "null", "none")
_TRUTH = {"true": True, "false": False, "1": True, "0": False, "yes": True, "no": False}


def write_csv(frame: pl.DataFrame | pl.LazyFrame, path: Path) -> None:
    """Write a CSV. Text that a spreadsheet would take for a formula gets an apostrophe, which `read` takes off."""
    frame.lazy().with_columns(pl.col(pl.String).str.replace(_FORMULA, "'$1")).sink_csv(path)


_WRITERS: dict[str, Callable[[pl.LazyFrame, Path], object]] = {
    ".csv": write_csv,
    ".parquet": lambda rows, path: rows.sink_parquet(path, row_group_size=1_000),
    ".jsonl": lambda rows, path: rows.sink_ndjson(path),
}


def check_format(path: Path) -> None:
    if path.suffix.lower() not in _WRITERS:
        raise EhrError(f"{path} does not say which format to write. End its name in .csv, .parquet or .jsonl.")


def write(results: pl.DataFrame, path: Path) -> None:
    stream(results.lazy(), path, is_private=are_sensitive(results))


def stream(rows: pl.LazyFrame, path: Path, is_private: bool) -> None:
    """Write rows in the format that the file's name ends in. A failed write leaves any old file whole."""
    check_format(path)
    with drafts_for(path.parent, is_private) as drafts:
        _WRITERS[path.suffix.lower()](rows, drafts / path.name)


def read(path: Path, suites: Iterable[Suite] = ()) -> pl.DataFrame:
    """The results in an export, or in a file of the published long format, with the columns of these suites.

    A file with no `status` lists only finished cells, so the other cells that it implies are added as missing.
    """
    rows = [(line, {_PUBLISHED.get(name, name): value for name, value in row.items()}) for line, row in _rows(path)]
    if not rows:
        raise EhrError(f"{path} has no rows. Export it again.")
    has_a_score = any(row.get(name) not in (None, "") for _, row in rows for name in ("score", "judge"))
    if not has_a_score and not {"status", "score"} <= rows[0][1].keys():
        raise EhrError(f"{path} has no score and no judge value in any row. Give it an export of finished cells.")
    schema = schema_with(name for suite in suites for name in suite.columns)
    seen: dict[tuple[Any, ...], int] = {}
    typed, mark = [], _decimal_mark(row.get(name) for _, row in rows for name in _FRACTIONS)
    for line, row in rows:
        cell = _typed(row, schema, f"{path}, line {line}", mark)
        typed.append(cell)
        first = seen.setdefault(tuple(cell[name] for name in _CELL), line)
        if first != line:
            raise EhrError(f"{path}, line {line}: this cell is also on line {first}. Delete one, or number its repeat.")
    frame = table_of(typed, schema)
    return (frame if "status" in rows[0][1] else _with_missing(frame)).sort(_CELL)


def _rows(path: Path) -> list[tuple[int, dict[str, Any]]]:
    if path.suffix.lower() == ".parquet" and path.is_file():
        try:
            with path.open("rb") as stream:
                return list(enumerate(pl.read_parquet(stream).rename(str.lower).iter_rows(named=True), 1))
        except pl.exceptions.PolarsError as error:
            raise EhrError(f"{path} is not whole Parquet ({error}). Export it again.") from None
    if ".json" in path.name.lower():
        return read_json_rows(path)
    guarded = re.compile(f"'(?={_FORMULA[1:]})")
    return [
        (line, {name: value[1:] if guarded.match(value) else value for name, value in row.items()})
        for line, row in read_rows(path, {"model", "tier"})
    ]


def _typed(row: dict[str, Any], schema: pl.Schema, place: str, mark: str | None) -> dict[str, Any]:
    """One row as a cell with typed values. `mark` is the file's decimal mark, where that is known."""
    cell: dict[str, Any] = {"suite": "ehr", "repeat": 0, "category": "all"}
    for name in row.keys() & schema.keys():
        text, kind = str(row[name]).strip(), schema[name]
        if row[name] is None or not text or (kind != pl.String and text.lower() in _NO_VALUE):
            continue
        try:
            if kind == pl.Float64 and not mark and re.fullmatch(_GROUPED.format(","), text):
                raise EhrError(f"{place}: in {name} {text!r}, a comma can mark thousands or decimals. Write 1234.5.")
            if kind.is_numeric():
                cell[name] = _number(text, kind, mark if isinstance(row[name], str) else ".")
            else:
                cell[name] = _TRUTH[text.lower()] if kind == pl.Boolean else text
        except (KeyError, ValueError, OverflowError):
            raise EhrError(f"{place}: {name} cannot be {text[:80]!r}. Mend it, or leave it empty.") from None
    cell |= {name: cell[name].lower() for name in ("suite", "category") if name in cell}
    if cell.get("approach", "").lower() in PUBLISHED_APPROACHES:
        cell["approach"] = cell["approach"].lower()
    if absent := [name for name in _CELL if name not in cell]:
        raise EhrError(f"{place}: there is no {absent[0]}. Every row needs model, approach, tier and question_id.")
    for name in ("score", "lenient", "judge", "chance"):
        if not 0 <= cell.get(name, 0) <= 1:
            raise EhrError(f"{place}: {name} is {cell[name]:g}. Scores run from 0 to 1.")
    cell["status"] = cell.get("status", "answered" if cell.keys() & {"score", "judge"} else "missing").lower()
    if cell["status"] not in STATUSES or cell["tier"] < 0:
        raise EhrError(f"{place}: the tier must be a number of patients, and the status one of {', '.join(STATUSES)}.")
    if cell["status"] not in ("answered", "failed"):  # such a cell has no score, whatever a spreadsheet filled in
        cell |= {"score": None, "lenient": None, "judge": None}
    return cell


def _decimal_mark(values: Iterable[object]) -> str | None:
    """A file's decimal mark: the commoner one among the values that can be read in one way only, such as 0,5."""
    texts = (str(value) for value in values if not re.fullmatch(_GROUPED.format(",."), str(value)))
    marks = Counter(found[1] for text in texts if (found := re.search(r"([,.])\d+$", text)))
    return max(marks, key=marks.__getitem__, default=None)


def _number(text: str, kind: Any, mark: str | None) -> float:
    if kind == pl.Int64:
        thousands = ",. '"
    elif mark == ",":
        thousands = ". '"
    else:
        thousands = ", '"
    if grouped := re.fullmatch(rf"({_GROUPED.format(thousands)})(?P<rest>[,.]\d+)?", text):
        text = re.sub(r"\D", "", grouped[1]) + (grouped["rest"] or "")
    value = float(text.replace(",", "."))
    if not abs(value) < 1e15 or (kind == pl.Int64 and not value.is_integer()):
        raise ValueError(text)
    return int(value) if kind == pl.Int64 else value


def _with_missing(frame: pl.DataFrame) -> pl.DataFrame:
    """The results, with a missing cell for each question of a suite that one of its partitions lacks."""
    partitions = frame.select("suite", "model", "approach", "tier", "repeat").unique()
    questions = frame.select("suite", "question_id", "category", "template").unique(["suite", "question_id"])
    absent = partitions.join(questions, on="suite").join(frame, on=_CELL, how="anti")
    return pl.concat([frame, absent.with_columns(status=pl.lit("missing"))], how="diagonal")
