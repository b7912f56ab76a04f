"""Whether files in Synthea's layout hold Synthea's own invented patients, or other records converted to it."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory

from ehr_pipeline.files.csv_layout import CsvLayout, bare
from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records.code_systems import CDT, ICD10, LOINC, RXNORM, SNOMED
from ehr_pipeline.records.csv_table import LARGEST
from ehr_pipeline.workspace.errors import EhrError

_CODES = {
    "conditions": re.compile(SNOMED),
    "medications": re.compile(RXNORM),
    "procedures": re.compile(f"{SNOMED}|{CDT}|{LOINC}"),
    "observations": re.compile(f"{LOINC}|{SNOMED}|QALY|DALY|QOLS?"),
}
_MOST_FOREIGN = 0.2
"""The share of codes that may look foreign. Synthea uses a few of other systems, and a spreadsheet may damage some."""
_NUMBERED_NAME = re.compile(r"(\D+)\d+")
_KNOWN_HEADERS = ("id", "first", "last", "ssn", "patient", "code", "system")


def made_by_synthea(files: dict[str, SavedFile]) -> bool:
    """Whether both the patients and the codes are Synthea's, as far as the first megabyte of each table shows."""
    stamps = {table: (file.path.stat().st_size, file.path.stat().st_ctime_ns) for table, file in files.items()}
    return all(_is_syntheas(table, files[table], stamps[table]) for table in ("patients", *_CODES) if table in files)


@lru_cache(maxsize=32)
def _is_syntheas(table: str, file: SavedFile, stamp: tuple[int, int]) -> bool:
    """A command asks this many times. `stamp` changes with the file, so that the file is then read again."""
    rows = _first_rows(file)
    return _are_invented(rows) if table == "patients" else _has_synthea_codes(table, rows)


def _are_invented(patients: list[dict[str, str]]) -> bool:
    """Whether patients are Synthea's, whose social security numbers begin with 999 and whose names end in digits."""
    if not patients:
        return True  # Synthea's reader says what is wrong with the file
    if all(patient.get("SSN", "").startswith("999-") for patient in patients):
        return True
    names = [_NUMBERED_NAME.fullmatch(patient.get("LAST") or patient.get("FIRST", "")) for patient in patients]
    stems = [name[1] for name in names if name]
    are_pseudonyms = len(stems) > 3 and len(set(stems)) == 1  # Patient1, Patient2 and so on
    return 2 * len(stems) > len(patients) and not are_pseudonyms


def _has_synthea_codes(table: str, rows: list[dict[str, str]]) -> bool:
    foreign = 0
    for row in rows:
        code = row.get("CODE", "")
        is_icd = table == "conditions" and re.fullmatch(ICD10, code)
        if is_icd and "ICD" not in row.get("SYSTEM", "").upper():
            return False  # where Synthea uses ICD-10, it says so
        as_exported = re.sub(r"[, ]|(?<=\d{4})\.0$", "", code)
        if code and not _CODES[table].fullmatch(as_exported):
            foreign += 1
    return foreign <= max(1, _MOST_FOREIGN * len(rows))


def _first_rows(file: SavedFile) -> list[dict[str, str]]:
    rows = []
    with TemporaryDirectory(prefix="ehr-start-") as scratch:
        layout = CsvLayout.open(file, _KNOWN_HEADERS, Path(scratch) / "start.csv", LARGEST, only_start=True)
        headers = [bare(header) for header in layout.headers]
        with suppress(EhrError):  # a misshapen row is for the reader to refuse
            for _, row in layout.rows():
                rows.append(dict(zip(headers, row, strict=True)))
    return rows
