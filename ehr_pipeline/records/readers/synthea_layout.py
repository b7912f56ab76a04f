"""The Synthea headers that each of our columns is read from."""

from ehr_pipeline.records.csv_table import Column, Table

_ID = Column("id", ("ID",), "id", "value")
_OWNER = (Column("patient_id", ("PATIENT",), "id", "value"), Column("encounter_id", ("ENCOUNTER",), "id"))
_CODED = (Column("code", ("CODE",), "code", "value"), Column("description", ("DESCRIPTION",), need="value"))
_REASON = (Column("reason_code", ("REASONCODE",), "code"), Column("reason_description", ("REASONDESCRIPTION",)))
_DAYS = (Column("start", ("START",), "date", "value"), Column("stop", ("STOP",), "date"))
_TIMES = (Column("start", ("START",), "timestamp", "value"), Column("stop", ("STOP",), "timestamp"))
_PLACE = (Column("city", ("CITY",), need="nothing"), Column("state", ("STATE",), need="nothing"))

LAYOUT = {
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
        Table("conditions", (*_OWNER, *_DAYS, *_CODED)),
        Table("medications", (*_OWNER, *_TIMES, *_CODED, *_REASON)),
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
        ),
        Table("allergies", (*_OWNER, *_DAYS, *_CODED)),
    )
}
