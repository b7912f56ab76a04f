"""Load a publisher's file into the raw tables: skip comments, pad short rows, and read "NULL" and the like as null."""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from ehr_pipeline.files.encodings import MB, ends_with_line_break
from ehr_pipeline.records import engine
from ehr_pipeline.suites.biomed.readers import api_pages
from ehr_pipeline.suites.biomed.readers.files import Found
from ehr_pipeline.suites.biomed.readers.layouts import API_PAGE, NEEDED
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.quoting import sql_string

LARGEST = 50_000 * MB
LARGEST_JSON = 1_000 * MB

_NO_VALUE = r"'NULL', 'null', '\N', '#N/A', 'NaN', 'nan'"
"""What databases, spreadsheets and pandas write for a missing value."""
_NO_NAME = f"{_NO_VALUE}, 'NA', 'N/A', 'None'"
"""The words for a missing value in a column of `_NAMES`. Elsewhere NA is a trial's phase, or an influenza gene."""
_NAMES = {"GENENAME", "DRUGNAME", "DRUGA", "DRUGB", "COMMONNAME", "INDICATIONFDB", "CLASS", "ADVERSEEVENTTERM"}


def load(db: engine.Connection, found: Found) -> list[str]:
    """Insert the file's rows into the raw tables. Return notes on what was repaired or is missing."""
    with _as_text(found) as text:
        if found.layout is API_PAGE:
            for table, rows in api_pages.rows_of(json.loads(text.read_bytes())).items():
                engine.insert(db, table, rows)
            return []
        if found.fields:
            _view_mended(db, found, text)
            notes = _notes(db, found, text)
        else:
            _view_lines(db, text)
            notes = []
        if not _insert(db, found):
            notes.append(f"{found.name} gives no rows. Check that it was saved whole.")
        return notes


@contextmanager
def _as_text(found: Found) -> Iterator[Path]:
    """Yield a temporary UTF-8 copy. A read error is raised as an EhrError that names the file."""
    with tempfile.TemporaryDirectory(prefix="ehr-knowledge-") as scratch:
        text = Path(scratch, "source.txt")
        found.file.copy_as_text(text, LARGEST_JSON if found.layout is API_PAGE else LARGEST)
        try:
            yield text
        except (engine.EngineError, ValueError, KeyError, TypeError, AttributeError) as error:
            cause = " ".join(str(error).split("Possible")[0].split("LINE ")[0].split())[:300]
            raise EhrError(f"{found.file} cannot be read ({cause}). Download it again, or move it away.") from None


def _insert(db: engine.Connection, found: Found) -> int:
    """Run the layout's queries and return the number of rows that they give. Rows with no id or name are dropped."""
    added = 0
    for table, query in found.layout.rows.items():
        added += db.execute(f"INSERT INTO {table} {query}").fetchall()[0][0]
        for column in NEEDED.get(table, ()):
            db.execute(f"DELETE FROM {table} WHERE {column} IS NULL")
    return added


def _view_lines(db: engine.Connection, text: Path) -> None:
    path = engine.exact_path(text)
    db.execute(f"""
        CREATE OR REPLACE VIEW whole AS FROM read_text({path});
        CREATE OR REPLACE VIEW lines AS FROM read_csv({path}, columns = {{line: 'VARCHAR'}}, header = false,
            delim = '\x01', quote = '', auto_detect = false)""")


def _view_mended(db: engine.Connection, found: Found, text: Path) -> None:
    """Make the views `written`, in which only the fields that a short row lacks are null, and `f`, for the layout."""
    first, last = found.columns[0], found.columns[-1]
    is_comment = f"""starts_with("{first}", '#') AND ("{first}"[2] IN ('', ' ') OR coalesce("{last}", '') = '')"""
    is_header = "false" if found.layout.unnamed else f""""{first}" = {sql_string(found.fields[0].strip('"'))}"""
    # Values are trimmed only if the file pads every field. Trimming a stray space would change a stored graph.
    is_spaced = all(field != field.strip() for field in found.fields[1:-1] or found.fields[1:])
    values = []
    for name in found.columns:
        value = f'trim("{name}")' if is_spaced else f'"{name}"'
        values.append(f"""if({value} IN ('', {_words_for_none(name)}), NULL, {value}) AS "{name}" """)
    # A file with no header comes without quoting, so a quote in it is text, unless a program has quoted every field.
    is_quoted = not found.layout.unnamed or all(field.startswith('"') for field in found.fields)
    arguments = _csv_arguments(found, _without_top(text, found.lines_above), is_quoted)
    db.execute(f"""
        CREATE OR REPLACE VIEW written AS
            FROM read_csv({arguments}, null_padding = true, nullstr = '\x01', parallel = false)
            WHERE NOT ({is_comment} OR {is_header});
        CREATE OR REPLACE VIEW f AS SELECT {", ".join(values)} FROM written""")


def _without_top(text: Path, lines: int) -> Path:
    """The text without its first lines. DuckDB's `skip` takes a quote in a comment for the start of a field."""
    if not lines:
        return text
    rest = text.with_name("table.txt")
    with text.open("rb") as stream, rest.open("wb") as copy:
        copy.writelines(islice(stream, lines, None))
    return rest


def _words_for_none(column: str) -> str:
    return _NO_NAME if column in _NAMES else _NO_VALUE


def _csv_arguments(found: Found, text: Path, quoted: bool) -> str:
    quote = '"' if quoted else ""
    is_strict = found.separator != "\t"  # publishers leave stray quotes in their tab-separated files
    return f"""
        {engine.exact_path(text)}, columns = {dict.fromkeys(found.columns, "VARCHAR")},
        header = {not found.layout.unnamed}, delim = {sql_string(found.separator)}, quote = '{quote}',
        escape = '{quote}', auto_detect = false, strict_mode = {is_strict}"""


def _notes(db: engine.Connection, found: Found, text: Path) -> list[str]:
    """Count the mended rows. A short last row with no line end is not mended: the file was cut short there."""
    is_short = f'"{found.columns[-1]}" IS NULL'
    has_word = " OR ".join(f'"{name}" IN ({_words_for_none(name)})' for name in found.columns)
    query = f"SELECT count(*) FILTER ({is_short}), count(*) FILTER ({has_word}), last({is_short}) FROM written"
    short, with_word, last_is_short = db.execute(query).fetchall()[0]
    if last_is_short and not ends_with_line_break(text):
        raise EhrError(f"{found.file} is cut short: it ends in the middle of a row. Download it again.")
    counts = {"are short": short, "hold NULL or the like": with_word}
    mended = " and ".join(f"{count:,} {fault}" for fault, count in counts.items() if count)
    if not mended:
        return []
    return [
        f"Of the rows of {found.name}, {mended}. Those values are read as blank, and a row that then lacks a name "
        "or an id is left out."
    ]
