"""Synthea's CSV export. Synthea writes nothing untidy, so whatever is untidy is damage, and is refused."""

from dataclasses import dataclass
from pathlib import Path

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import code_systems, engine
from ehr_pipeline.records.concepts import concepts_query
from ehr_pipeline.records.csv_table import CsvTable
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.readers.synthea_layout import LAYOUT
from ehr_pipeline.records.readers.synthea_values import typed_query
from ehr_pipeline.records.readers.table_files import TableFiles
from ehr_pipeline.records.reading import Reading
from ehr_pipeline.records.record_ids import with_ids
from ehr_pipeline.records.schema import ADDED_COLUMNS, CODED_TABLES, no_rows
from ehr_pipeline.workspace.errors import EhrError


def synthea_files(files: list[SavedFile]) -> dict[str, SavedFile]:
    """The file of each table, among those of one folder. Synthea writes neither Parquet nor numbered parts."""
    named = [file for file in files if file.name.name.lower().split(".")[0] in LAYOUT]
    texts = [file for file in named if file.name.suffix.lower() not in (".parquet", ".pq")]
    return {table: found[0] for table, found in TableFiles.among(texts, LAYOUT).tables.items()}


@dataclass(frozen=True)
class SyntheaReader:
    """The reader of Synthea's CSVs. It reads all patients whatever the tiers, since together they name the concepts."""

    export: Path
    files: dict[str, SavedFile]
    format: Format = "synthea"

    def __post_init__(self) -> None:
        if missing := [f"{table}.csv" for table in LAYOUT if table not in self.files]:
            raise EhrError(
                f"{self.export} has no {', '.join(missing)}. Export again from Synthea with every CSV table."
            )

    def count_patients(self, reading: Reading) -> int:
        file = CsvTable.open(self.files["patients"], LAYOUT["patients"], reading.scratch)
        position = file.headers.index("ID")
        count = len({row[position] for _, row in file.layout.rows()} - {""})
        if not count:
            raise file.no_rows()
        return count

    def write_tables(self, reading: Reading) -> None:
        db = reading.db
        files = {name: CsvTable.open(self.files[name], table, reading.scratch) for name, table in LAYOUT.items()}
        for name, file in files.items():
            file.stage(db, reading.scratch / f"staged_{name}.parquet")
            file.refuse_cut_field(db, f"staged_{name}")
            file.warn_of_open_end()
            if name in ("patients", "encounters") and not reading.count(f"staged_{name}"):
                raise file.no_rows()
            db.execute(f"CREATE OR REPLACE VIEW typed AS {typed_query(db, file, f'staged_{name}', reading.order)}")
            if name in CODED_TABLES:
                query = with_ids(db, name, "typed")
            elif name == "encounters":
                query = _with_providers(db, file, files["providers"])
            else:
                query = "SELECT DISTINCT * FROM typed"
            if name == "patients":
                reading.stage(name, query)  # their "now" is not known until the encounters are read
            else:
                reading.write(name, _with_added_columns(name, query))
            _check_keys(db, file)
            repeats = reading.count(f"staged_{name}") - reading.count(name)
            reading.profile.of(name).leave_out("that repeat another row", repeats)
        reading.write("patients", _with_added_columns("patients", "FROM patients"))
        reading.write("notes", no_rows("notes"))
        reading.write("concepts", concepts_query())


def _with_added_columns(table: str, query: str) -> str:
    added = {
        "birth_year": "year(birth_date)::INTEGER",
        "as_of": "(SELECT max(start)::DATE FROM encounters)",
        "vital_status": "if(death_date IS NULL, 'living', 'deceased')",
        "code_system": _system(table, "code"),
        "reason_code_system": _system("conditions", "reason_code"),
        "status": "if(stop IS NULL, 'active', 'ended')",
    }
    columns = (f"{added.get(name, 'NULL::VARCHAR')} AS {name}" for name in ADDED_COLUMNS[table])
    return f"SELECT {', '.join(['*', *columns])} FROM ({query})"


def _system(table: str, code: str) -> str:
    """SQL for a code's system. Most of Synthea's tables state none, but the table and the code's shape show it."""
    if table == "medications":
        return "'RxNorm'"
    if table == "allergies":
        return f"if(system_by_shape('allergy', {code}) = 'SNOMED', 'SNOMED', 'RxNorm')"
    return f"""CASE WHEN regexp_full_match({code}, '{code_systems.LOINC}') THEN 'LOINC'
                    WHEN regexp_full_match({code}, '{code_systems.SNOMED}') THEN 'SNOMED'
                    WHEN regexp_full_match({code}, '{code_systems.CDT}') THEN 'CDT'
                    WHEN regexp_full_match({code}, '{code_systems.ICD10}') THEN 'ICD10'
                    WHEN {code} NOT NULL THEN 'local' END"""


def _with_providers(db: engine.Connection, file: CsvTable, providers: CsvTable) -> str:
    """A query for the encounters. Early layouts have no ORGANIZATION column, and put its id under PROVIDER."""
    if (
        "ORGANIZATION" not in file.headers
        and not db.execute("FROM typed SEMI JOIN providers p ON p.id = provider_id LIMIT 1").fetchall()
    ):
        _check_reference(db, file, "typed", "provider_id", "organizations")
        return "SELECT DISTINCT * REPLACE (NULL::VARCHAR AS provider_id, provider_id AS organization_id) FROM typed"
    # Some exports give several clinicians one id. That matters only where an encounter names it.
    _check_unique(db, providers, "WHERE id IN (SELECT provider_id FROM typed)")
    return "SELECT DISTINCT * FROM typed"


def _check_keys(db: engine.Connection, file: CsvTable) -> None:
    """Refuse a repeated id, a reference that leads nowhere, and a record in another patient's encounter."""
    name = file.table.name
    if name not in CODED_TABLES and name != "providers":
        _check_unique(db, file)
    for column in file.table.columns:
        if column.name.endswith("_id"):
            _check_reference(db, file, name, column.name, column.name.removesuffix("_id") + "s")
    if name in CODED_TABLES:
        crossed = db.execute(
            f"""SELECT r.encounter_id FROM {name} r JOIN encounters e ON e.id = r.encounter_id
                WHERE e.patient_id <> r.patient_id LIMIT 1"""
        ).fetchall()
        if crossed:
            raise file.problem("encounter_id", crossed[0][0], "is used for another patient than its own. Mend the row.")


def _check_unique(db: engine.Connection, file: CsvTable, where: str = "") -> None:
    twice = db.execute(f"SELECT id FROM {file.table.name} {where} GROUP BY id HAVING count(*) > 1 LIMIT 1").fetchall()
    if twice:
        raise file.problem("id", twice[0][0], "is also the id of an earlier, different row. Delete one.", occurrence=2)


def _check_reference(db: engine.Connection, file: CsvTable, table: str, column: str, target: str) -> None:
    unknown = db.execute(
        f"SELECT r.{column} FROM {table} r ANTI JOIN {target} t ON t.id = r.{column} WHERE r.{column} NOT NULL LIMIT 1"
    ).fetchall()
    if unknown:
        raise file.problem(
            column,
            unknown[0][0],
            f"is not in the {target} table, which may be cut short or from another export. "
            "Use the files of one export.",
        )
