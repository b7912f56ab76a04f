"""Our own tables, as a warehouse exports them, and other records that were converted to Synthea's layout."""

from dataclasses import dataclass
from typing import Self

from ehr_pipeline.files.csv_layout import bare
from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import tidy, values
from ehr_pipeline.records.csv_table import Column, ColumnType, Need, Table
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.readers.synthea_layout import LAYOUT
from ehr_pipeline.records.readers.table_files import TableFiles
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.schema import CODED_TABLES, COLUMNS
from ehr_pipeline.records.source_table import count_ids, read_table

_OURS = [name for name in COLUMNS if name != "concepts"]
_UNUSED = ("careplans", "claims", "devices", "imaging_studies", "immunizations", "supplies")
_OTHER_HEADERS = {"code_system": ("SYSTEM",), "patient_id": ("PATIENT",), "encounter_id": ("ENCOUNTER",)}
_STATUSES = ("active", "ended", "unknown")
_TYPES: dict[str, ColumnType] = {"DATE": "date", "TIMESTAMP": "timestamp", "DOUBLE": "number", "INTEGER": "integer"}


def _column(table: str, name: str) -> Column:
    """How one of our columns is read. It may have our header or Synthea's."""
    synthea = [column for column in LAYOUT[table].columns if column.name == name] if table in LAYOUT else []
    headers = (bare(name), *_OTHER_HEADERS.get(name, ()), *(synthea[0].headers if synthea else ()))
    need: Need = "header" if name in ("id", "patient_id", "text") else "nothing"
    if name in ("id", "part_of") or name.endswith("_id"):
        return Column(name, headers, "id", need)
    if name.endswith("code"):
        return Column(name, headers, "code", need)
    return Column(name, headers, _TYPES.get(COLUMNS[table][name], "text"), need)


def _table(name: str) -> Table:
    """How one of our tables is read. A record's id and a date's precision are computed, so they are not read."""
    ignored = ("id", "date_precision") if "encounter_id" in COLUMNS[name] else ("date_precision",)
    columns = [_column(name, column) for column in COLUMNS[name] if column not in (*ignored, "value_text")]
    if name == "observations":
        columns += [Column("words", ("VALUETEXT",), need="nothing"), Column("type", ("TYPE",), need="nothing")]
    return Table(name, tuple(columns))


def _query(table: str) -> str:
    """The table's rows, with each code's system, and a status where the table states none."""
    columns, changed = COLUMNS[table], []
    if "code" in columns:
        changed.append(f"likely_system('{CODED_TABLES.get(table, 'encounter')}', code_system, code) AS code_system")
    if "reason_code" in columns:
        # A reason of no stated system has the one that the conditions give its code.
        stated = """(SELECT min(c.code_system) FROM source_conditions c
                     WHERE c.code = r.reason_code AND c.patient_id = r.patient_id)"""
        changed.append(
            f"likely_system('condition', coalesce(reason_code_system, {stated}), reason_code) AS reason_code_system"
        )
    if "status" in columns:
        changed.append("coalesce(lower(status), 'active') AS status")
    if table == "observations":
        changed.append("coalesce(value_text, words) AS value_text")
    replaced = f"REPLACE ({', '.join(changed)})" if changed else ""
    query = f"SELECT * {replaced} FROM source_{table} r"
    if table in ("organizations", "providers"):
        return tidy.one_for_each_id(query)
    return query


@dataclass(frozen=True)
class OwnTablesReader:
    found: TableFiles
    format: Format

    @classmethod
    def among(cls, files: list[SavedFile], layout: Format) -> Self:
        return cls(TableFiles.among(files, _OURS, _UNUSED), layout)

    @property
    def files(self) -> dict[str, SavedFile]:
        return self.found.by_name()

    def count_patients(self, reading: Reading) -> int:
        return count_ids(reading, self.found["patients"], _table("patients"))

    def write_tables(self, reading: Reading) -> None:
        self.count_patients(reading)
        reading.profile.unread = self.found.unread
        read_table(reading, self.found["patients"], _table("patients"), key="id")
        tidy.choose_patients(reading, "FROM source_patients")
        others = [name for name in _OURS if name != "patients"]
        for name in others:
            patient = "patient_id" if "encounter_id" in COLUMNS[name] else ""
            key = "id" if name == "encounters" else ""
            rules = _status_rules() if "status" in COLUMNS[name] else []
            read_table(reading, self.found[name], _table(name), patient=patient, counts_as=name, key=key, rules=rules)
        tidy.write_tables(reading, {name: _query(name) for name in others})


def _status_rules() -> list[values.Rule]:
    """The rule that refuses an unknown status, which might mean that the record is no fact at all."""
    cause = "is none of active, ended and unknown. Write one of them, and leave out the rows that are no facts."
    return [("status", f"lower(status) NOT IN {_STATUSES} AND status NOT IN {values.ABSENT}", cause)]
