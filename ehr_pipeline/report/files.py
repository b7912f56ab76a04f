"""Results as files: our exports, which a spreadsheet must not run as formulas, and the published long format."""

from collections.abc import Callable, Iterable
from pathlib import Path

import polars as pl

from ehr_pipeline.files.rows import read_json_rows, read_rows
from ehr_pipeline.report.glossary import PUBLISHED_APPROACHES
from ehr_pipeline.report.privacy import are_sensitive
from ehr_pipeline.study.results import SCHEMA, STATUSES, schema_with
from ehr_pipeline.study.scoresheet import MAIN_SUITE
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.output import drafts_for

_FORMULA = r"^('*\s*[=+\-@]|'*[\t\r])"
_PUBLISHED = {"system": "approach", "qid": "question_id", "type": "category", "fuzzy": "token_overlap"}
_CELL = ["suite", "model", "approach", "tier", "question_id", "repeat"]
_LINE = "line of the file"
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
    known = {suite.name: suite.columns for suite in suites}
    schema = schema_with(name for columns in known.values() for name in columns)
    texts = _texts(path, schema)
    if texts.is_empty():
        raise EhrError(f"{path} has no rows. Export it again.")
    cells, has_score = _typed(path, texts, schema), pl.any_horizontal(pl.col("score", "judge").is_not_null())
    if not cells.select(has_score.any()).item() and not {"status", "score"} <= set(texts.columns):
        raise EhrError(f"{path} has no score and no judge value in any row. Give it an export of finished cells.")
    status = pl.when(has_score).then(pl.lit("answered")).otherwise(pl.lit("missing"))
    cells = cells.with_columns(
        _as_known("suite", [MAIN_SUITE, *known]).fill_null(MAIN_SUITE),
        _as_known("approach", list(PUBLISHED_APPROACHES)),
        pl.col("category").str.to_lowercase().fill_null("all"),
        pl.col("status").str.to_lowercase().fill_null(status),
        pl.col("repeat").fill_null(0),
    )
    _check(path, cells)
    # An unfinished cell has no score, whatever a spreadsheet filled in.
    scores = pl.when(pl.col("status").is_in(["answered", "failed"])).then(pl.col("score", "lenient", "judge"))
    cells = cells.with_columns(scores).drop(_LINE)
    return (cells if "status" in texts else _with_missing(cells)).sort(_CELL)


def _texts(path: Path, schema: pl.Schema) -> pl.DataFrame:
    """The file's columns that the schema has, as trimmed text or null, and the line that each row starts on."""

    def wanted(headers: Iterable[str]) -> dict[str, str]:
        return {name: header for header in headers if (name := _PUBLISHED.get(header, header)) in schema}

    if path.suffix.lower() == ".parquet" and path.is_file():
        try:
            with path.open("rb") as stream:
                stored = pl.read_parquet(stream).rename(str.lower)
            texts = stored.select(**wanted(stored.columns)).cast(pl.String).with_row_index(_LINE, 1)
        except pl.exceptions.PolarsError as error:
            raise EhrError(f"{path} is not whole Parquet ({error}). Export it again.") from None
    else:
        is_json = ".json" in path.name.lower()
        rows = read_json_rows(path) if is_json else read_rows(path, {"model", "tier"})
        texts = pl.DataFrame(
            pl.Series(name, [None if row.get(header) is None else str(row[header]) for _, row in rows], pl.String)
            for name, header in wanted({header: None for _, row in rows for header in row}).items()
        ).with_columns(pl.Series(_LINE, [line for line, _ in rows]))
        if not is_json:
            texts = texts.with_columns(pl.col(pl.String).str.replace(f"^'{_FORMULA[1:]}", "$1"))
    return texts.with_columns(pl.col(pl.String).str.strip_chars().replace("", None))


def _typed(path: Path, texts: pl.DataFrame, schema: pl.Schema) -> pl.DataFrame:
    """The texts as the schema's columns. A value that does not fit its column is refused."""
    mark, columns = _decimal_mark(texts), []
    for name, kind in schema.items():
        text = pl.col(name)
        if name not in texts or kind == pl.String:
            columns.append(text if name in texts else pl.lit(None, kind).alias(name))
            continue
        if kind == pl.Float64 and not mark:
            cause = f"in {name} {{{name}!r}}, a comma can mark thousands or decimals. Write 1234.5."
            _refuse(path, texts, text.str.contains(f"^{_GROUPED.format(',')}$"), cause)
        word = text.str.to_lowercase()
        value = word.replace_strict(_TRUTH, default=None) if kind == pl.Boolean else _number(text, kind, mark)
        cause = f"{name} cannot be {{{name}!r:.80}}. Mend it, or leave it empty."
        _refuse(path, texts, value.is_null() & ~word.is_in(_NO_VALUE), cause)
        columns.append(value.cast(kind).alias(name))
    return texts.select(_LINE, *columns)


def _decimal_mark(texts: pl.DataFrame) -> str | None:
    """A file's decimal mark: the commoner one among the values that can be read in one way only, such as 0,5."""
    values = pl.concat([pl.Series(dtype=pl.String), *(texts[name] for name in _FRACTIONS if name in texts)])
    marks = values.filter(~values.str.contains(f"^{_GROUPED.format(',.')}$")).str.extract(r"([,.])\d+$")
    return marks.drop_nulls().mode().sort().first()  # type: ignore[return-value]


def _number(text: pl.Expr, kind: pl.DataType, mark: str | None) -> pl.Expr:
    """The number that a text gives, or null. `mark` is the file's decimal mark, where that is known."""
    thousands = ",. '" if kind == pl.Int64 else ",. '".replace(mark or ".", "")
    is_grouped = text.str.contains(rf"^{_GROUPED.format(thousands)}([,.]\d+)?$")
    ungrouped = pl.when(is_grouped).then(text.str.replace_all(rf"[{thousands}](\d{{3}})\b", "$1")).otherwise(text)
    value = ungrouped.str.replace(",", ".").cast(pl.Float64, strict=False)
    return pl.when(value.abs() < 1e15, value % 1 == 0 if kind == pl.Int64 else True).then(value)


def _as_known(column: str, names: list[str]) -> pl.Expr:
    """A column with these names in their own case. Any other name is a user's, and stays as it is written."""
    lower = pl.col(column).str.to_lowercase()
    return pl.when(lower.is_in(names) & ~pl.col(column).is_in(names)).then(lower).otherwise(column)


def _check(path: Path, cells: pl.DataFrame) -> None:
    for name in _CELL:
        cause = f"there is no {name}. Every row needs model, approach, tier and question_id."
        _refuse(path, cells, pl.col(name).is_null(), cause)
    for name in ("score", "lenient", "judge", "chance"):
        _refuse(path, cells, ~pl.col(name).is_between(0, 1), f"{name} is {{{name}:g}}. Scores run from 0 to 1.")
    cause = f"the tier must be a number of patients, and the status one of {', '.join(STATUSES)}."
    _refuse(path, cells, ~pl.col("status").is_in(STATUSES) | (pl.col("tier") < 0), cause)
    cause = "this cell is also on line {first}. Delete one, or number its repeat."
    _refuse(path, cells.with_columns(first=pl.first(_LINE).over(_CELL)), ~pl.struct(_CELL).is_first_distinct(), cause)


def _refuse(path: Path, rows: pl.DataFrame, is_bad: pl.Expr, cause: str) -> None:
    """Raise for the first bad row, if there is one. `cause` may name that row's values in braces."""
    for row in rows.filter(is_bad).iter_rows(named=True):
        raise EhrError(f"{path}, line {row[_LINE]}: {cause.format_map(row)}")


def _with_missing(frame: pl.DataFrame) -> pl.DataFrame:
    """The results, with a missing cell for each question of a suite that one of its partitions lacks."""
    partitions = frame.select("suite", "model", "approach", "tier", "repeat").unique()
    questions = frame.select("suite", "question_id", "category", "template").unique(["suite", "question_id"])
    absent = partitions.join(questions, on="suite").join(frame, on=_CELL, how="anti")
    return pl.concat([frame, absent.with_columns(status=pl.lit("missing"))], how="diagonal")
