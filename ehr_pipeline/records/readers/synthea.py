"""Synthea's CSV export, and other records in its layout: our own tables under other headers, with implied systems."""

from dataclasses import replace

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records import code_systems, values
from ehr_pipeline.records.readers.own_tables import OwnTablesReader
from ehr_pipeline.records.readers.reader import Format
from ehr_pipeline.records.schema import FACTS
from ehr_pipeline.records.source_table import Table
from ehr_pipeline.workspace.errors import EhrError

TABLES = (
    "patients",
    "organizations",
    "providers",
    "encounters",
    "conditions",
    "medications",
    "observations",
    "procedures",
    "allergies",
)
"""The tables of ours that Synthea writes."""

OWN_HEADERS = {"SSN", "DRIVERS", "PASSPORT"}
"""The headers of `patients.csv` that tell Synthea's own export from tables that only borrow its names."""

_HEADERS = {
    "first_name": "FIRST",
    "last_name": "LAST",
    "marital_status": "MARITAL",
    "specialty": "SPECIALITY",
    "patient_id": "PATIENT",
    "encounter_id": "ENCOUNTER",
    "provider_id": "PROVIDER",
    "organization_id": "ORGANIZATION",
    "start": "DATE",  # of a procedure, before version 3
    "code_system": "SYSTEM",
    "unit": "UNITS",
}
"""Synthea's header for each of our columns that it names otherwise."""

_ALWAYS_WRITTEN = {
    *("first_name", "last_name", "birth_date", "death_date", "name", "encounter_id", "encounter_class", "start"),
    *("stop", "date", "code", "description", "reason_code", "value", "unit", "type"),
}
"""The columns that every version of Synthea writes, but for a procedure's stop."""

_SHAPES = {"LOINC": code_systems.LOINC, "SNOMED": code_systems.SNOMED, "CDT": code_systems.CDT}

# Early layouts have no ORGANIZATION column, and put the organization's id under PROVIDER.
_ENCOUNTERS = """
    SELECT * REPLACE (if(is_organization, NULL, provider_id) AS provider_id,
                      if(is_organization, provider_id, organization_id) AS organization_id)
    FROM (SELECT *, organization_id IS NULL AND provider_id IN (SELECT id FROM source_organizations)
                    AND provider_id NOT IN (SELECT id FROM source_providers WHERE id NOT NULL) AS is_organization
          FROM ({}))"""


class SyntheaLayoutReader(OwnTablesReader):
    format: Format = "synthea-layout"

    def source(self, table: str) -> Table:
        ours = super().source(table)
        columns = (
            replace(column, headers=(_HEADERS[column.name], *column.headers)) if column.name in _HEADERS else column
            for column in ours.columns
        )
        return replace(ours, columns=tuple(columns))

    def system(self, kind: str, stated: str, code: str) -> str:
        """Most of Synthea's tables state no system, but each uses only a few, which the code's shape tells apart."""
        shapes = {"RxNorm": code_systems.RXNORM} if kind in ("medication", "allergy") else _SHAPES
        implied = " ".join(f"WHEN regexp_full_match({code}, '{shape}') THEN '{name}'" for name, shape in shapes.items())
        return f"coalesce(nullif({super().system(kind, stated, code)}, 'local'), CASE {implied} END)"

    def query(self, table: str) -> str:
        return _ENCOUNTERS.format(super().query(table)) if table == "encounters" else super().query(table)


class SyntheaReader(SyntheaLayoutReader):
    """Synthea writes every table and column, and nothing that leads nowhere. An export that differs is damaged."""

    format: Format = "synthea"

    def __init__(self, files: list[SavedFile]) -> None:
        super().__init__(files)
        if missing := [f"{table}.csv" for table in TABLES if table not in self.parts]:
            folder = self.parts["patients"][0].name.parent
            raise EhrError(f"{folder} has no {', '.join(missing)}. Export again from Synthea with every CSV table.")

    def source(self, table: str) -> Table:
        layout = super().source(table)
        required = _ALWAYS_WRITTEN - {"stop"} if table == "procedures" else _ALWAYS_WRITTEN
        columns = (replace(each, is_required=each.is_required or each.name in required) for each in layout.columns)
        rules = [
            (
                f"{target}_id",
                f"{target}_id NOT IN {values.ABSENT} AND {target}_id NOT IN (SELECT id FROM source_{target}s)",
                f"is not in the {target}s table, which may be cut short or from another export. "
                "Use the files of one export.",
            )
            for target in ("patient", "encounter")
            if f"{target}_id" in FACTS[table]
        ]
        if table == "observations":
            no_number = r"lower(type) = 'numeric' AND NOT coalesce(regexp_matches(value, '\pN'), false)"
            rules.append(("value", no_number, "is not a number, though TYPE is numeric. Write it like 1234.5."))
        return Table(table, tuple(columns), (*layout.rules, *rules))
