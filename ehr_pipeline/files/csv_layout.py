"""A CSV file's shape: where its header is, what separates its fields, and on which line each row starts."""

import csv
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.workspace.errors import EhrError

SEPARATORS = "\t;|,"
"""The separators that are read. Of several in a header the first is taken, since a name may well hold a comma."""
HEADER_WITHIN = 50
"""The header must stand in this many lines from the top."""
LONGEST_FIELD = 2_000_000
"""The longest field that is read, which is as long as DuckDB lets a row be."""

csv.field_size_limit(max(csv.field_size_limit(), LONGEST_FIELD))


def bare(header: str) -> str:
    """A header in the form that all its spellings share: `Reason code` and `reason_code` are both `REASONCODE`."""
    return re.sub(r"[\W_]", "", header).upper()


def separator_of(header: str) -> str | None:
    """What separates the names in a header, or None if it has only one."""
    sniffer = csv.Sniffer()
    sniffer.preferred = list(SEPARATORS)
    try:
        return sniffer.sniff(header, SEPARATORS).delimiter
    except csv.Error:
        return None


@dataclass(frozen=True)
class CsvLayout:
    """A CSV file whose header and separator have been found."""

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
        """Copy the file to `text`, and take for its header the line with the most of the expected names."""
        file.copy_as_text(text, most_bytes, only_start=only_start)
        with text.open(encoding="utf-8") as stream:
            top = list(islice(iter(lambda: stream.readline(100_000), ""), HEADER_WITHIN))
        lines = {number: line for number, line in enumerate(top, 1) if line.strip()}
        if not lines:
            raise EhrError(f"{file}, line 1: the file is empty, with not even a header. Save or export it again.")
        known = set(map(bare, expected))

        def fit(number: int) -> tuple[int, int]:
            names = re.split(f"[{SEPARATORS}]", lines[number])
            found = len(known.intersection(map(bare, names)))
            if known and not found:
                return 0, 0  # so that the first line is the one blamed for the missing headers
            return found, len(names)

        number = max(lines, key=fit)
        separator = separator_of(lines[number]) or ","
        [names] = csv.reader([lines[number]], delimiter=separator, skipinitialspace=True)
        return cls(file, text, separator, number, [name.strip() for name in names])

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
        """The error for a row that does not have the shape of the header."""
        return self.problem(
            line,
            f"{fault}. The file is cut short, or a quote or a separator is out of place: "
            "mend the row, or export the table again.",
        )

    def problem(self, line: int, cause: str) -> EhrError:
        """An error that names the file and the line."""
        return EhrError(f"{self.file}, line {line}: {cause}")
