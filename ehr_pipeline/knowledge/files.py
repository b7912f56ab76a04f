"""Finding the publishers' files anywhere under a folder, and reading them into the raw tables."""

import json
import re
import tempfile
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ehr_pipeline.errors import EhrError
from ehr_pipeline.files.csv_layout import SEPARATORS, bare
from ehr_pipeline.files.encodings import MB, SavedFile, zip_members
from ehr_pipeline.knowledge import api_pages
from ehr_pipeline.knowledge.layouts import API_PAGE, LAYOUTS, Layout
from ehr_pipeline.quoting import sql_string
from ehr_pipeline.records import engine

LARGEST = 50_000 * MB
LARGEST_JSON = 1_000 * MB
_TEXT = re.compile(r"[^.].*\.(csv|tsv|txt|json|gmt|gaf|obo)(\.gz)?", re.IGNORECASE)


@dataclass(frozen=True)
class Found:
    file: SavedFile
    layout: Layout
    separator: str = "\t"
    columns: tuple[str, ...] = ()


def find(folder: Path) -> list[Found]:
    if not folder.is_dir():
        raise EhrError(f"There is no folder {folder}. Run `ehr knowledge download`, or give --sources your own.")
    files = []
    for path in sorted(path for path in folder.rglob("*") if path.is_file()):
        files += (
            [SavedFile(path, name) for name in zip_members(path)]
            if path.suffix.lower() == ".zip"
            else [SavedFile(path)]
        )
    found = [known for file in files if _TEXT.fullmatch(_name(file)) and (known := _recognize(file))]
    if not found:
        raise EhrError(f"{folder} holds none of the publishers' files. docs/biomed.md lists those that are read.")
    return found


def _name(file: SavedFile) -> str:
    return PurePosixPath(str(file)).name


def _recognize(file: SavedFile) -> Found | None:
    start = file.start()
    if ".json" in _name(file).lower():
        return Found(file, API_PAGE) if '"protocolSection"' in start else None
    line = start.lstrip().partition("\n")[0].rstrip("\r")
    separator = max(SEPARATORS, key=line.count) if set(SEPARATORS) & set(line) else " "
    columns = tuple(map(bare, line.split(separator)))
    for layout in LAYOUTS:
        if re.search(layout.name, _name(file), re.IGNORECASE) and set(layout.header.upper().split()) <= set(columns):
            if layout.unnamed:
                return Found(file, layout, "\t", tuple(f"C{number}" for number in range(line.count("\t") + 1)))
            return Found(file, layout, separator, columns if layout.header else ())
    return None


def load(db: engine.Connection, found: Found) -> None:
    with tempfile.TemporaryDirectory(prefix="ehr-knowledge-") as scratch:
        text = Path(scratch, "source.txt")
        found.file.copy_as_text(text, LARGEST_JSON if found.layout is API_PAGE else LARGEST)
        try:
            if found.layout is API_PAGE:
                for table, rows in api_pages.rows_of(json.loads(text.read_bytes())).items():
                    engine.insert(db, table, rows)
                return
            db.execute(_view(found, engine.exact_path(text)))
            for table, query in found.layout.rows.items():
                db.execute(f"INSERT INTO {table} {query}")
        except (engine.EngineError, ValueError, KeyError, TypeError, AttributeError) as error:
            cause = " ".join(str(error).split("Possible")[0].split())[:300]
            raise EhrError(f"{found.file} cannot be read ({cause}). Download it again, or move it away.") from None


def _view(found: Found, path: str) -> str:
    if not found.columns:
        return f"""
            CREATE OR REPLACE VIEW whole AS FROM read_text({path});
            CREATE OR REPLACE VIEW lines AS FROM read_csv({path}, columns = {{line: 'VARCHAR'}}, header = false,
                delim = '\x01', quote = '', auto_detect = false)"""
    names = {
        name if found.columns.count(name) == 1 and name else f"X{at}": "VARCHAR"
        for at, name in enumerate(found.columns)
    }
    quote = "" if found.layout.unnamed else '"'
    return f"""
        CREATE OR REPLACE VIEW f AS FROM read_csv({path}, columns = {names}, header = {not found.layout.unnamed},
            delim = {sql_string(found.separator)}, quote = '{quote}', escape = '{quote}', auto_detect = false,
            strict_mode = {found.separator != chr(9)})"""
