"""A user's small table, such as questions or results, from CSV, an Excel workbook or JSON."""

import json
import logging
import re
import tempfile
from pathlib import Path
from typing import Any

from ehr_pipeline.files import workbook
from ehr_pipeline.files.csv_layout import CsvLayout, bare
from ehr_pipeline.files.encodings import MB, SavedFile
from ehr_pipeline.workspace.errors import EhrError

LARGEST = 100 * MB
"""The largest file that is read, since all its rows are held in memory."""
_NEXT_VALUE = re.compile(r"[^\s,\[\]]")


def read_rows(path: Path, required: set[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with the line it starts on. Headers are in snake_case, values are trimmed text.

    `required` names the columns that must be there, by which the header is found. Columns with no name are left out.
    """
    with tempfile.TemporaryDirectory(prefix="ehr-rows-") as scratch:
        layout = (
            workbook.Sheet.open(path, required)
            if path.suffix.lower() in workbook.SUFFIXES and path.is_file()
            else CsvLayout.open(SavedFile.at(path), required, Path(scratch) / "table.csv", LARGEST)
        )
        spellings = {bare(name): name for name in required}
        names = [spellings.get(bare(header)) or _snake_case(header) for header in layout.headers]
        if missing := sorted(required.difference(names)):
            raise layout.problem(
                layout.header_line,
                f"the header has no {' or '.join(missing)} column. The file needs {', '.join(sorted(required))}.",
            )
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise layout.problem(layout.header_line, f"two columns are named {twice[0]}. Delete or rename one.")
        rows = [
            (line, {name: value for name, value in zip(names, row, strict=True) if name}) for line, row in layout.rows()
        ]
    _warn_if_empty(rows, path)
    return rows


def read_json_rows(path: Path) -> list[tuple[int, dict[str, Any]]]:
    """Each JSON object of a file, with the line it starts on. Names are in snake_case, and values keep their types.

    The file may have one object on each line, or all of them in a list.
    """
    text = "".join(SavedFile.at(path).texts(LARGEST))
    rows, decoder = [], json.JSONDecoder()
    line, row_start, row_end = 1, 0, 0
    while found := _NEXT_VALUE.search(text, row_end):
        line += text.count("\n", row_start, found.start())
        row_start = found.start()
        try:
            row, row_end = decoder.raw_decode(text, row_start)
        except (ValueError, RecursionError) as error:
            line, cause = getattr(error, "lineno", line), getattr(error, "msg", "it is nested too deeply")
            raise EhrError(
                f"{path}, line {line}: this is not JSON ({cause}). Mend it, or copy the file again."
            ) from None
        if not isinstance(row, dict):
            raise EhrError(f"{path}, line {line}: this is not a JSON object. Write each row between braces.")
        rows.append((line, {_snake_case(name): _trimmed(value) for name, value in row.items()}))
    if text.lstrip().startswith("[") and not text.rstrip().endswith("]"):
        raise EhrError(f"{path}, line {line}: the list does not end, so the file is cut short. Copy it again.")
    _warn_if_empty(rows, path)
    return rows


def _warn_if_empty(rows: list[Any], path: Path) -> None:
    if not rows:
        logging.getLogger(__name__).warning("%s has no rows. Check that it was saved whole.", path)


def _trimmed(value: Any) -> Any:
    return value.strip() if isinstance(value, str) else value


def _snake_case(header: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", header).strip("_").lower()
