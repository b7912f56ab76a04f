"""The one schema of records: the typed tables that every reader fills and all else reads.

A column that is added here is read from our own tables, kept in each tier, and loaded into every store. Until an export
has values for it, it is in no prompt of a store and in no tier's digest.
"""


def _text(*names: str) -> dict[str, str]:
    return dict.fromkeys(names, "VARCHAR")


_PLACE = _text("city", "state")
_OWNER = _text("id", "patient_id", "encounter_id")
_CODED = _text("code", "description")
_REASON = _text("reason_code", "reason_description")
_STANDING = _text("status", "stop_precision", "doubt")
_DAYS = {"start": "DATE", "stop": "DATE"}
_TIMES = {"start": "TIMESTAMP", "stop": "TIMESTAMP"}

FACTS = {
    "patients": {
        **_text("id", "first_name", "last_name"),
        "birth_date": "DATE",
        "death_date": "DATE",
        **_text("gender", "race", "ethnicity", "marital_status"),
        **_PLACE,
        "birth_year": "INTEGER",
        "as_of": "DATE",
        **_text("vital_status", "birth_precision", "condition_history", "medication_history", "allergy_history"),
    },
    "organizations": _text("id", "name") | _PLACE,
    "providers": _text("id", "organization_id", "name", "gender", "specialty"),
    "encounters": {
        **_text("id", "patient_id", "provider_id", "organization_id"),
        **_TIMES,
        "encounter_class": "VARCHAR",
        **_CODED,
        **_REASON,
        **_text("code_system", "reason_code_system", "date_precision", "part_of"),
    },
    "conditions": _OWNER | _DAYS | _CODED | _text("code_system", "date_precision") | _STANDING,
    "medications": {
        **_OWNER,
        **_TIMES,
        **_CODED,
        **_REASON,
        **_text("code_system", "reason_code_system", "date_precision"),
        **_STANDING,
        "dose": "DOUBLE",
        **_text("dose_unit", "route", "frequency", "setting"),
    },
    "observations": {
        **_OWNER,
        "date": "TIMESTAMP",
        **_CODED,
        "value": "DOUBLE",
        **_text("value_text", "unit", "code_system", "date_precision", "doubt"),
    },
    "procedures": {
        **_OWNER,
        **_TIMES,
        **_CODED,
        **_REASON,
        **_text("code_system", "reason_code_system", "date_precision", "doubt"),
    },
    "allergies": _OWNER | _DAYS | _CODED | _text("code_system", "date_precision") | _STANDING,
    "notes": _OWNER | {"date": "TIMESTAMP"} | _text("title", "text"),
    "microbiology": {
        **_OWNER,
        "date": "TIMESTAMP",
        **_text("specimen", "test", "organism", "antibiotic", "susceptibility", "comment", "date_precision"),
    },
}
"""The tables that a reader fills, with their columns in order and the columns' DuckDB types."""

PROVENANCE = _text("source_file", "source_row")
"""Where a row came from: the file's path in the export, and the row's number below the header or a FHIR `Type/id`.

Only the store of records has these columns. A tier leaves them out, so no model can see them.
"""

COLUMNS = {table: columns | PROVENANCE for table, columns in FACTS.items()} | {
    "concepts": _text("kind") | _CODED | {"aliases": "VARCHAR[]", "code_system": "VARCHAR", "ancestors": "VARCHAR[]"}
}
"""Every table and column of a store of records. An ancestor is written `system|code|name`."""

RECORD_TABLES = tuple(table for table, columns in FACTS.items() if "encounter_id" in columns)
"""The tables of a patient's records, whose ids are computed."""

PATIENT_TABLES = ("encounters", *RECORD_TABLES)
"""The tables whose rows belong to a patient."""

CODED_TABLES = {
    "conditions": "condition",
    "medications": "medication",
    "observations": "observation",
    "procedures": "procedure",
    "allergies": "allergy",
}
"""The tables of a patient's coded records, each with its kind of concept."""

TABLES_WITH_REASONS = tuple(table for table, columns in FACTS.items() if "reason_code" in columns)
"""The tables whose rows may name a condition as their reason."""


def date_column(table: str) -> str:
    """The column that says when a record was made or began."""
    return "date" if "date" in FACTS[table] else "start"


def no_rows(table: str) -> str:
    """A query with the table's columns and no rows."""
    return f"SELECT {', '.join(f'NULL::{kind} AS {name}' for name, kind in COLUMNS[table].items())} WHERE false"
