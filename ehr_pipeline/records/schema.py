"""Our typed tables, which every reader gives and all else reads."""

_PLACE = ("city", "state")
_OWNER = ("id", "patient_id", "encounter_id")
_CODED = ("code", "description")
_REASON = ("reason_code", "reason_description")
_PERSON = ("first_name", "last_name", "birth_date", "death_date", "gender", "race", "ethnicity", "marital_status")

TABLES = {
    "patients": ("id", *_PERSON, *_PLACE),
    "organizations": ("id", "name", *_PLACE),
    "providers": ("id", "organization_id", "name", "gender", "specialty"),
    "encounters": (
        *("id", "patient_id", "provider_id", "organization_id", "start", "stop", "encounter_class"),
        *_CODED,
        *_REASON,
    ),
    "conditions": (*_OWNER, "start", "stop", *_CODED),
    "medications": (*_OWNER, "start", "stop", *_CODED, *_REASON),
    "observations": (*_OWNER, "date", *_CODED, "value", "value_text", "unit"),
    "procedures": (*_OWNER, "start", "stop", *_CODED, *_REASON),
    "allergies": (*_OWNER, "start", "stop", *_CODED),
}
"""The tables and columns that Synthea's data fills. Contestants see no others of it."""

ADDED_COLUMNS = dict.fromkeys(TABLES, ()) | {
    "patients": ("birth_year", "as_of", "vital_status"),
    "encounters": ("code_system", "reason_code_system", "date_precision", "part_of"),
    "conditions": ("code_system", "date_precision", "status"),
    "medications": ("code_system", "reason_code_system", "date_precision", "status"),
    "observations": ("code_system", "date_precision"),
    "procedures": ("code_system", "reason_code_system", "date_precision"),
    "allergies": ("code_system", "date_precision", "status"),
    "notes": (*_OWNER, "date", "title", "text"),
    "concepts": ("code_system",),
}
"""The columns that a hospital's data needs in addition to those of `TABLES`."""

CODED_TABLES = {
    "conditions": "condition",
    "medications": "medication",
    "observations": "observation",
    "procedures": "procedure",
    "allergies": "allergy",
}
"""The tables of a patient's coded records, each with its kind of concept."""

TABLES_WITH_REASONS = ("encounters", "medications", "procedures")
"""The tables whose rows may name a condition as their reason."""

_TYPES = {
    "birth_date": "DATE",
    "death_date": "DATE",
    "as_of": "DATE",
    "birth_year": "INTEGER",
    "start": "TIMESTAMP",
    "stop": "TIMESTAMP",
    "date": "TIMESTAMP",
    "value": "DOUBLE",
    "aliases": "VARCHAR[]",
}


def _type(table: str, column: str) -> str:
    if table in ("conditions", "allergies") and column in ("start", "stop"):
        return "DATE"
    return _TYPES.get(column, "VARCHAR")


COLUMNS = {
    table: {column: _type(table, column) for column in (*columns, *ADDED_COLUMNS[table])}
    for table, columns in (TABLES | {"notes": (), "concepts": ("kind", *_CODED, "aliases")}).items()
}
"""Every table's columns, in order, with their DuckDB types."""


def no_rows(table: str) -> str:
    """A query with the table's columns and no rows."""
    return f"SELECT {', '.join(f'NULL::{kind} AS {name}' for name, kind in COLUMNS[table].items())} WHERE false"
