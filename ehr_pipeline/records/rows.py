"""A user's small table, such as questions or results, read as forgivingly as an export's."""

import re
import tempfile
from pathlib import Path

from ehr_pipeline.records.grid import Grid, bare
from ehr_pipeline.records.saved import MB, SavedFile

LARGEST = 100 * MB
"""All rows are held in memory."""


def read_rows(path: Path, required: set[str]) -> list[tuple[int, dict[str, str]]]:
    """Each row that is not empty, with the line it starts on. Headers are in snake_case, values are trimmed text.

    `required` names the columns that must be there, by which the header is found. Columns with no name are left out.
    """
    with tempfile.TemporaryDirectory(prefix="ehr-rows-") as scratch:
        grid = Grid.open(SavedFile.at(path), required, Path(scratch) / "table.csv", LARGEST)
        spellings = {bare(name): name for name in required}
        names = [spellings.get(bare(header)) or _snake_case(header) for header in grid.headers]
        if missing := sorted(required.difference(names)):
            raise grid.problem(
                grid.header_line,
                f"the header has no {' or '.join(missing)} column. The file needs {', '.join(sorted(required))}.",
            )
        if twice := [name for name in names if name and names.count(name) > 1]:
            raise grid.problem(grid.header_line, f"two columns are named {twice[0]}. Delete or rename one.")
        return [
            (line, {name: value for name, value in zip(names, row, strict=True) if name}) for line, row in grid.rows()
        ]


def _snake_case(header: str) -> str:
    return re.sub(r"[\W_]+|(?<=[a-z])(?=[A-Z])", "_", header).strip("_").lower()
