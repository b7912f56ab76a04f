"""Our own tables, as a warehouse exports them. Which columns are read, and as what, follows from the schema."""

from ehr_pipeline.files.csv_layout import bare
from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import absence, tidy, values
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.readers.table_files import TableReader
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.schema import CODED_TABLES, FACTS, RECORD_TABLES
from ehr_pipeline.records.source_table import Column, ColumnType, Rule, Table

_UNUSED = ("careplans", "claims", "devices", "imaging_studies", "immunizations", "supplies")
_COMPUTED = {"date_precision", "stop_precision", "birth_precision", "value_text", *absence.HISTORIES.values()}
_TYPES: dict[str, ColumnType] = {"DATE": "date", "TIMESTAMP": "timestamp", "DOUBLE": "number", "INTEGER": "integer"}

_KNOWN_STATUS: Rule = (
    "status",
    f"lower(status) NOT IN ('active', 'ended', 'unknown') AND status NOT IN {values.ABSENT}",
    "is none of active, ended and unknown. Write one of them, and leave out the rows that are no facts.",
)
"""An unknown status is refused, since it might mean that the record is no fact at all."""

_STATED_STATUS = f"CASE WHEN status NOT IN {values.ABSENT} THEN lower(status) END"

# A reason of no stated system has the one that the patient's conditions give its code.
_SYSTEM_OF_REASON = """coalesce(reason_code_system, (
    SELECT min(c.code_system) FROM source_conditions c WHERE c.code = r.reason_code AND c.patient_id = r.patient_id))"""


class OwnTablesReader(TableReader):
    format: Format = "tables"

    def __init__(self, files: list[SavedFile]) -> None:
        super().__init__(files, [self.source(table) for table in FACTS], _UNUSED)

    def write_tables(self, reading: Reading) -> None:
        self.start(reading)
        self.read(reading, "patients", key="id")
        tidy.choose_patients(reading, "FROM source_patients")
        others = [table for table in FACTS if table != "patients"]
        for table in others:
            patient = "patient_id" if table in RECORD_TABLES else ""
            self.read(reading, table, patient=patient, counts_as=table, key="id" if table == "encounters" else "")
        tidy.write_tables(reading, {table: self.query(table) for table in others})

    def source(self, table: str) -> Table:
        """How one of our tables is read. A record's id is computed, so it is not read."""
        ignored = _COMPUTED | ({"id"} if table in RECORD_TABLES else set())
        columns = [_column(name, kind) for name, kind in FACTS[table].items() if name not in ignored]
        if table == "observations":
            columns += [Column("words", ("VALUETEXT",)), Column("type", ("TYPE",))]
        return Table(table, tuple(columns), (_KNOWN_STATUS,) if "status" in FACTS[table] else ())

    def system(self, kind: str, stated: str, code: str) -> str:
        """SQL for the system of a code of this kind of concept. `stated` is SQL for the one that the table gives."""
        return f"likely_system('{kind}', {stated}, {code})"

    def query(self, table: str) -> str:
        """The table's rows, with each code's system, and a status where the table states none."""
        columns, rows, changed = FACTS[table], f"source_{table}", []
        if "code" in columns:
            changed.append(f"{self.system(CODED_TABLES.get(table, 'encounter'), 'code_system', 'code')} AS code_system")
        if "reason_code" in columns:
            rows = f"(SELECT *, {_SYSTEM_OF_REASON} AS stated_for_reason FROM {rows} r)"
            changed.append(f"{self.system('condition', 'stated_for_reason', 'reason_code')} AS reason_code_system")
        if "status" in columns:
            changed.append(f"coalesce({_STATED_STATUS}, CASE WHEN stop IS NULL THEN 'active' END) AS status")
        if table == "observations":
            changed.append("coalesce(value_text, words) AS value_text")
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
