"""Replies that people have marked right or wrong, read from their files, to measure a judge against."""

from contextlib import suppress
from pathlib import Path
from typing import Any

from ehr_pipeline.files.csv_layout import bare
from ehr_pipeline.files.rows import read_json_rows, read_rows
from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring.judge_check import Probe
from ehr_pipeline.workspace.errors import EhrError

KINDS = {1.0: "marked right", 0.5: "marked half right", 0.0: "marked wrong"}

_COLUMNS = {
    "question": ("question", "query"),
    "gold": ("gold", "golden truth", "ground truth", "gold answer", "expected"),
    "reply": ("reply", "model answer", "response", "answer"),
    "label": ("label", "correct/incorrect", "correct", "mark", "score"),
}
"""Each field, and the headers that it may have. The first of them that a file has counts."""
_MARKS = (
    dict.fromkeys(("1", "1.0", "1,0", "true", "yes", "correct", "right"), 1.0)
    | dict.fromkeys(("0.5", "0,5", ".5", "partial"), 0.5)
    | dict.fromkeys(("0", "0.0", "0,0", "false", "no", "incorrect", "wrong"), 0.0)
)
_SUFFIXES = {".csv", ".tsv", ".json", ".jsonl", ".ndjson"}


def read_marked(path: Path) -> list[Probe]:
    """The marked replies of a CSV or JSON Lines file, or of every such file in a folder."""
    files = [path]
    if path.is_dir():
        visible = [file for file in sorted(path.iterdir()) if not file.name.startswith((".", "~$"))]
        files = [file for file in visible if _SUFFIXES.intersection(map(str.lower, file.suffixes))]
    found = [_probe(f"{file}, line {line}", row) for file in files for line, row in _rows(file)]
    if not found:
        raise EhrError(f"{path} has no marked replies. Give a CSV file with the columns {', '.join(_COLUMNS)}.")
    return found


def _rows(file: Path) -> list[tuple[int, dict[str, Any]]]:
    if "json" in "".join(file.suffixes).lower():
        return read_json_rows(file)
    try:
        return read_rows(file, {"question"})
    except EhrError as error:
        if "no question column" not in str(error):
            raise
        with suppress(EhrError):
            return read_rows(file, {"query"})
        raise


def _probe(place: str, row: dict[str, Any]) -> Probe:
    values = {bare(header): value for header, value in row.items()}
    fields = {}
    for name, headers in _COLUMNS.items():
        value = next((values[bare(header)] for header in headers if bare(header) in values), None)
        if value in (None, ""):
            raise EhrError(f"{place}: there is no {name}. Each row needs {', '.join(_COLUMNS)}.")
        fields[name] = "; ".join(map(str, value)) if isinstance(value, list) else str(value)
    mark = _MARKS.get(fields["label"].lower())
    if mark is None:
        raise EhrError(f"{place}: the label {fields['label'][:80]!r} is no mark. Write 1, 0.5 or 0.")
    gold = None if fields["gold"].lower() == "unanswerable" else fields["gold"]
    question = Question(place, "marked", "marked", fields["question"], "name", gold)
    return Probe(KINDS[mark], question, fields["reply"], mark)
