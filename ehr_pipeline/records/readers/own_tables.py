"""Our own tables, as a warehouse exports them. Which columns are read, and as what, follows from the schema."""

from dataclasses import dataclass
from typing import Self

from ehr_pipeline.files.csv_layout import bare
from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import absence, tidy, values
from ehr_pipeline.records.csv_table import Column, ColumnType, Table
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.readers.table_files import TableFiles
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.schema import CODED_TABLES, FACTS, RECORD_TABLES
from ehr_pipeline.records.source_table import count_ids, read_table

_UNUSED = ("careplans", "claims", "devices", "imaging_studies", "immunizations", "supplies")
_COMPUTED = {"date_precision", "stop_precision", "birth_precision", "value_text", *absence.HISTORIES.values()}
_TYPES: dict[str, ColumnType] = {"DATE": "date", "TIMESTAMP": "timestamp", "DOUBLE": "number", "INTEGER": "integer"}

_KNOWN_STATUS: values.Rule = (
    "status",
    f"lower(status) NOT IN ('active', 'ended', 'unknown') AND status NOT IN {values.ABSENT}",
    "is none of active, ended and unknown. Write one of them, and leave out the rows that are no facts.",
)
"""An unknown status is refused, since it might mean that the record is no fact at all."""

_STATED_STATUS = f"CASE WHEN status NOT IN {values.ABSENT} THEN lower(status) END"

# A reason of no stated system has the one that the patient's conditions give its code.
_SYSTEM_OF_REASON = """coalesce(reason_code_system, (
    SELECT min(c.code_system) FROM source_conditions c WHERE c.code = r.reason_code AND c.patient_id = r.patient_id))"""


@dataclass(frozen=True)
class OwnTablesReader:
    found: TableFiles
    format: Format = "tables"

    @classmethod
    def among(cls, files: list[SavedFile]) -> Self:
        return cls(TableFiles.among(files, FACTS, _UNUSED))

    @property
    def files(self) -> dict[str, SavedFile]:
        return self.found.by_name()

    def count_patients(self, reading: Reading) -> int:
        return count_ids(reading, self.found["patients"], self.source("patients"))

    def write_tables(self, reading: Reading) -> None:
        self.count_patients(reading)
        reading.profile.unread = self.found.unread
        read_table(reading, self.found["patients"], self.source("patients"), key="id")
        tidy.choose_patients(reading, "FROM source_patients")
        others = [table for table in FACTS if table != "patients"]
        for table in others:
            read_table(
                reading,
                self.found[table],
                self.source(table),
                patient="patient_id" if table in RECORD_TABLES else "",
                counts_as=table,
                key="id" if table == "encounters" else "",
                rules=self.rules(table),
            )
        tidy.write_tables(reading, {table: self.query(table) for table in others})

    def source(self, table: str) -> Table:
        """How one of our tables is read. A record's id is computed, so it is not read."""
        ignored = _COMPUTED | ({"id"} if table in RECORD_TABLES else set())
        columns = [_column(name, kind) for name, kind in FACTS[table].items() if name not in ignored]
        if table == "observations":
            columns += [Column("words", ("VALUETEXT",)), Column("type", ("TYPE",))]
        return Table(table, tuple(columns))

    def rules(self, table: str) -> list[values.Rule]:
        """The values of a table that are refused, beyond those that no column of their type may have."""
        return [_KNOWN_STATUS] if "status" in FACTS[table] else []

    def system(self, kind: str, stated: str, code: str) -> str:
        """SQL for the system of a code of this kind of concept. `stated` is SQL for the one that the table gives."""
        return f"likely_system('{kind}', {stated}, {code})"

    def query(self, table: str) -> str:
        """The table's rows, with each code's system, and a status where the table states none."""
        columns, changed = FACTS[table], []
        if "code" in columns:
            changed.append(f"{self.system(CODED_TABLES.get(table, 'encounter'), 'code_system', 'code')} AS code_system")
        if "reason_code" in columns:
            changed.append(f"{self.system('condition', 'stated_for_reason', 'reason_code')} AS reason_code_system")
        if "status" in columns:
            changed.append(f"coalesce({_STATED_STATUS}, CASE WHEN stop IS NULL THEN 'active' END) AS status")
        if table == "observations":
            changed.append("coalesce(value_text, words) AS value_text")
        rows = f"source_{table}"
        if "reason_code" in columns:
            rows = f"(SELECT *, {_SYSTEM_OF_REASON} AS stated_for_reason FROM {rows} r)"
        if table == "medications":
            remark = "CASE WHEN dose_text NOT NULL THEN 'with a dose that is no number' END"
            rows = f"(SELECT *, {remark} AS remark FROM {rows})"
        query = f"SELECT * REPLACE ({', '.join(changed)}) FROM {rows}" if changed else f"FROM {rows}"
        return tidy.one_for_each_id(query) if table in ("organizations", "providers") else query


def _column(name: str, kind: str) -> Column:
    read_as = _TYPES.get(kind, "text")
    if name in ("id", "part_of") or name.endswith("_id"):
        read_as = "id"
    elif name.endswith("code"):
        read_as = "code"
    return Column(name, (bare(name),), read_as, is_required=name in ("id", "patient_id", "text"))
