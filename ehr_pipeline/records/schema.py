"""The typed tables, and the Synthea headers that each column is read from."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Column:
    name: str
    headers: tuple[str, ...]
    """Its header in each Synthea layout, the newest first."""
    type: Literal["id", "code", "text", "date", "timestamp"] = "text"
    need: Literal["value", "header", "nothing"] = "header"
    """What an export must have: a value in every row, just the header, or neither."""


@dataclass(frozen=True)
class Table:
    name: str
    columns: tuple[Column, ...]
    concept: str | None = None
    """For a table of coded records, the kind of concept. Such rows have no id in the export, so they are given one."""


_ID = Column("id", ("ID",), "id", "value")
_OWNER = (Column("patient_id", ("PATIENT",), "id", "value"), Column("encounter_id", ("ENCOUNTER",), "id"))
_CODED = (Column("code", ("CODE",), "code", "value"), Column("description", ("DESCRIPTION",), need="value"))
_REASON = (Column("reason_code", ("REASONCODE",), "code"), Column("reason_description", ("REASONDESCRIPTION",)))
_DAYS = (Column("start", ("START",), "date", "value"), Column("stop", ("STOP",), "date"))
_TIMES = (Column("start", ("START",), "timestamp", "value"), Column("stop", ("STOP",), "timestamp"))
_PLACE = (Column("city", ("CITY",), need="nothing"), Column("state", ("STATE",), need="nothing"))

TABLES = {
    table.name: table
    for table in (
        Table(
            "patients",
            (
                _ID,
                Column("first_name", ("FIRST",), need="value"),
                Column("last_name", ("LAST",), need="value"),
                Column("birth_date", ("BIRTHDATE",), "date", "value"),
                Column("death_date", ("DEATHDATE",), "date"),
                Column("gender", ("GENDER",), need="value"),
                Column("race", ("RACE",)),
                Column("ethnicity", ("ETHNICITY",)),
                Column("marital_status", ("MARITAL",)),
                *_PLACE,
            ),
        ),
        Table("organizations", (_ID, Column("name", ("NAME",), need="value"), *_PLACE)),
        Table(
            "providers",
            (
                _ID,
                Column("organization_id", ("ORGANIZATION",), "id"),
                Column("name", ("NAME",), need="value"),
                Column("gender", ("GENDER",), need="nothing"),
                Column("specialty", ("SPECIALITY", "SPECIALTY"), need="nothing"),
            ),
        ),
        Table(
            "encounters",
            (
                _ID,
                _OWNER[0],
                Column("provider_id", ("PROVIDER",), "id"),
                Column("organization_id", ("ORGANIZATION",), "id", "nothing"),
                *_TIMES,
                Column("encounter_class", ("ENCOUNTERCLASS",), need="value"),
                *_CODED,
                *_REASON,
            ),
        ),
        Table("conditions", (*_OWNER, *_DAYS, *_CODED), "condition"),
        Table("medications", (*_OWNER, *_TIMES, *_CODED, *_REASON), "medication"),
        Table(
            "observations",
            (
                *_OWNER,
                Column("date", ("DATE",), "timestamp", "value"),
                *_CODED,
                Column("value_text", ("VALUE",)),
                Column("unit", ("UNITS",)),
                Column("type", ("TYPE",)),
            ),
            "observation",
        ),
        Table(
            "procedures",
            (
                *_OWNER,
                Column("start", ("START", "DATE"), "timestamp", "value"),
                Column("stop", ("STOP",), "timestamp", "nothing"),
                *_CODED,
                *_REASON,
            ),
            "procedure",
        ),
        Table("allergies", (*_OWNER, *_DAYS, *_CODED), "allergy"),
    )
}

CODED_TABLES = {table.name: table.concept for table in TABLES.values() if table.concept}
"""The tables of a patient's coded records, each with its kind of concept."""
