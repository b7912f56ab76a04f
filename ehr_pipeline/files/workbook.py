"""The table in an Excel workbook, with each cell as the text that its author meant."""

import re
import warnings
import zipfile
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from datetime import datetime, time, timedelta
from decimal import Decimal
from pathlib import Path
from typing import Any, Self

from ehr_pipeline.files.csv_layout import HEADER_WITHIN, bare
from ehr_pipeline.files.encodings import MB, in_one_spelling
from ehr_pipeline.workspace.errors import EhrError

SUFFIXES = (".xlsx", ".xlsm")
LARGEST = 50 * MB
"""The most that a workbook may unpack to, since it is held in memory at many times that size."""
_MOST_CELLS = 2_000_000
_LITERAL = re.compile(r'"([^"]*)"|\\(.)|\[[^]]*\]|[_*].')
"""The parts of a number format that stand for no digits: text, colours and padding."""


@dataclass(frozen=True)
class Sheet:
    """A sheet whose header has been found. Its lines are the rows, as Excel numbers them."""

    path: Path
    header_line: int
    headers: list[str]
    below: dict[int, list[str]]

    @classmethod
    def open(cls, path: Path, expected: Iterable[str]) -> Self:
        """Return the one visible sheet that has the expected names in a row near its top."""
        sheets, wanted = _read(path), set(map(bare, expected))
        found = {}
        for title, rows in sheets.items():
            fitting = [line for line, row in rows.items() if line <= HEADER_WITHIN and wanted <= set(map(bare, row))]
            if fitting:
                line = max(fitting, key=lambda line: sum(map(bool, rows[line])))
                found[title] = cls(path, line, rows[line], {at: row for at, row in rows.items() if at > line})
        if not found:
            raise EhrError(f"{path}: no sheet has a header with {', '.join(sorted(expected))}. Add one above the rows.")
        filled = [title for title, sheet in found.items() if sheet.below] or list(found)[:1]
        if len(filled) > 1:
            raise EhrError(f"{path} has tables on the sheets {', '.join(filled)}. Join them, or hide all but one.")
        return found[filled[0]]

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        return iter(self.below.items())

    def problem(self, line: int, cause: str) -> EhrError:
        return EhrError(f"{self.path}, line {line}: {cause}")


def _read(path: Path) -> dict[str, dict[int, list[str]]]:
    """Return the rows of each visible sheet, by its title."""
    import openpyxl

    too_large = EhrError(f"{path} is too large a workbook. Save its sheet as CSV UTF-8.")
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > LARGEST:
                raise too_large
        with warnings.catch_warnings(action="ignore"):  # about features that it would lose in saving
            book = openpyxl.load_workbook(path, data_only=True, keep_links=False)
    except EhrError:
        raise
    except Exception as error:  # openpyxl has no error of its own for a damaged file
        raise EhrError(f"{path} cannot be read as a workbook ({error}). Save it as .xlsx, with no password.") from None
    sheets = [sheet for sheet in book.worksheets if sheet.sheet_state == "visible"]
    if any(sheet.max_row * sheet.max_column > _MOST_CELLS for sheet in sheets):
        raise too_large
    return {sheet.title: _rows(sheet) for sheet in sheets}


def _rows(sheet: Any) -> dict[int, list[str]]:
    """Return the rows that are not empty. A cell that is merged over several rows counts in each of them."""
    rows = {line: list(map(_text, row)) for line, row in enumerate(sheet.iter_rows(), 1)}
    rows = {line: row for line, row in rows.items() if any(row)}
    for merged in sheet.merged_cells.ranges:
        for line in rows.keys() & range(merged.min_row + 1, merged.max_row + 1):
            rows[line][merged.min_col - 1] = _text(sheet.cell(merged.min_row, merged.min_col))
    return rows


def _text(cell: Any) -> str:
    value = cell.value
    if value is None:
        return ""
    shape = cell.number_format.partition(";")[0]
    if isinstance(value, datetime):
        return _date(value, _LITERAL.sub("", shape).lower())
    if isinstance(value, time):
        return value.isoformat("seconds" if value.second else "minutes")
    if isinstance(value, timedelta):  # what Excel makes of a titre such as 1:160, too
        return f"{value / timedelta(hours=1):g} hours"
    if isinstance(value, int | float) and not isinstance(value, bool):
        return _number(value, shape)
    return in_one_spelling(str(value)).strip()


def _date(value: datetime, shape: str) -> str:
    """Excel makes dates of 5/10 and of March 2021 too. The year or day that it invents, and hides, is left out."""
    if "y" not in shape:
        return f"{value.day}-{value:%b}"
    if "d" not in shape:
        return f"{value:%b-%Y}"
    return value.isoformat(" ", "minutes").removesuffix(" 00:00")


def _number(value: float, shape: str) -> str:
    """Return all of the number's digits, with the zeros, percent sign and unit that its format adds."""
    digits = _LITERAL.sub("", shape)
    exact = Decimal(f"{value:.15g}")  # Excel keeps 15 digits
    if abs(exact) >= 10**15:
        return f"{exact:E}"
    whole, _, fraction = digits.upper().partition("E+")[0].partition(".")
    exact = (exact.scaleb(2) if "%" in digits else exact).normalize()
    before, _, after = f"{abs(exact):f}".partition(".")
    text = f"{before.zfill(whole.count('0'))}.{after.ljust(fraction.count('0'), '0')}".removesuffix(".")
    unit = "".join(map("".join, _LITERAL.findall(re.split(r"[0#?]|General", shape)[-1])))
    return f"{'-' * (exact < 0)}{text}{'%' * ('%' in digits)}{unit}".strip()
