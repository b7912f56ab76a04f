"""A CSV file's shape: where its header is, what separates its fields, and on which line each row starts."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from ehr_pipeline.errors import EhrError
from ehr_pipeline.files.encodings import SavedFile

SEPARATORS = ",;\t|"
HEADER_WITHIN = 50
"""The header must stand in this many lines from the top."""
LONGEST_FIELD = 2_000_000
"""As long as DuckDB lets a row be."""

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_FIELD))


def bare(header: str) -> str:
    """What all spellings of a header share: `Reason code`, `reason_code` and `REASONCODE`."""
    return re.sub(r"[\W_]", "", header).upper()


@dataclass(frozen=True)
class CsvLayout:
    file: SavedFile
    text: Path
    """A working copy in plain UTF-8."""
    separator: str
    header_line: int
    headers: list[str]
    quote: str = '"'
    """Empty for a file that never quotes, in which a quotation mark is text."""

    @classmethod
    def open(
        cls, file: SavedFile, expected: Iterable[str], text: Path, most_bytes: int, *, only_start: bool = False
    ) -> Self:
        """The header is the line, and the separator the sign, that give the most of the expected names."""
        file.copy_as_text(text, most_bytes, only_start=only_start)
        with text.open(encoding="utf-8") as stream:
            top = list(islice(iter(lambda: stream.readline(100_000), ""), HEADER_WITHIN))
        grids = [
            cls(file, text, separator, number, [name.strip() for name in names])
            for number, line in enumerate(top, 1)
            if line.strip()
            for separator in SEPARATORS
            for names in csv.reader([line], delimiter=separator, skipinitialspace=True)
        ]
        if not grids:
            raise EhrError(f"{file}, line 1: the file is empty, with not even a header. Save or export it again.")
        known = set(map(bare, expected))

        def fit(grid: "CsvLayout") -> tuple[int, int]:
            found = len(known.intersection(map(bare, grid.headers)))
            return found, len(grid.headers) if found or not known else 0

        return max(grids, key=fit)

    def rows(self) -> Iterator[tuple[int, list[str]]]:
        """Each row that is not empty, trimmed, with the line it starts on. A row of the wrong shape is an error."""
        width = len(self.headers)
        with self.text.open(encoding="utf-8") as stream:
            below = islice(stream, self.header_line, None)
            reader = csv.reader(
                below, delimiter=self.separator, quotechar=self.quote or None, skipinitialspace=True, strict=True
            )
            line = self.header_line + 1
            try:
                for fields in reader:
                    if any(row := [field.strip() for field in fields]):
                        if len(row) < width or any(row[width:]):
                            raise self.misshapen(line, f"the row has {len(row)} fields and the header {width}")
                        yield line, row[:width]
                    line = self.header_line + reader.line_num + 1
            except csv.Error as error:
                raise self.misshapen(line, f"a quoted field does not end properly ({error})") from None

    def misshapen(self, line: int, fault: str) -> EhrError:
        return self.problem(
            line,
            f"{fault}. The file is cut short, or a quote or a separator is out of place: "
            "mend the row, or export the table again.",
        )

    def problem(self, line: int, cause: str) -> EhrError:
        return EhrError(f"{self.file}, line {line}: {cause}")
