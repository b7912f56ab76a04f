"""Charts as the gzipped CSV tables of Synthea 3. A column with nothing behind it, such as a cost, is left empty."""

import csv
import gzip
import io
import uuid
import zlib
from collections import Counter
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from chart import Entry
from simulate import END, Life

HEADERS = {
    "patients": "Id BIRTHDATE DEATHDATE SSN DRIVERS PASSPORT PREFIX FIRST MIDDLE LAST SUFFIX MAIDEN MARITAL RACE "
    "ETHNICITY GENDER BIRTHPLACE ADDRESS CITY STATE COUNTY FIPS ZIP LAT LON HEALTHCARE_EXPENSES HEALTHCARE_COVERAGE "
    "INCOME",
    "organizations": "Id NAME ADDRESS CITY STATE ZIP LAT LON PHONE REVENUE UTILIZATION",
    "providers": "Id ORGANIZATION NAME GENDER SPECIALITY ADDRESS CITY STATE ZIP LAT LON ENCOUNTERS PROCEDURES",
    "encounters": "Id START STOP PATIENT ORGANIZATION PROVIDER PAYER ENCOUNTERCLASS CODE DESCRIPTION "
    "BASE_ENCOUNTER_COST TOTAL_CLAIM_COST PAYER_COVERAGE REASONCODE REASONDESCRIPTION",
    "conditions": "START STOP PATIENT ENCOUNTER SYSTEM CODE DESCRIPTION",
    "medications": "START STOP PATIENT PAYER ENCOUNTER CODE DESCRIPTION BASE_COST PAYER_COVERAGE DISPENSES TOTALCOST "
    "REASONCODE REASONDESCRIPTION",
    "observations": "DATE PATIENT ENCOUNTER CATEGORY CODE DESCRIPTION VALUE UNITS TYPE",
    "procedures": "START STOP PATIENT ENCOUNTER SYSTEM CODE DESCRIPTION BASE_COST REASONCODE REASONDESCRIPTION",
    "allergies": "START STOP PATIENT ENCOUNTER CODE SYSTEM DESCRIPTION TYPE CATEGORY REACTION1 DESCRIPTION1 SEVERITY1 "
    "REACTION2 DESCRIPTION2 SEVERITY2",
}
DAY, MOMENT = "%Y-%m-%d", "%Y-%m-%dT%H:%M:%SZ"

Row = dict[str, object]


def write(charts: list[Life], out: Path) -> None:
    tables: dict[str, list[Row]] = {table: [] for table in HEADERS}
    for table, row in (*_directory(charts), *(pair for chart in charts for pair in _rows(chart))):
        tables[table].append(row)
    out.mkdir(parents=True, exist_ok=True)
    for table, rows in tables.items():
        text = io.StringIO()
        writer = csv.DictWriter(text, HEADERS[table].split(), extrasaction="ignore", lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)
        with gzip.GzipFile(out / f"{table}.csv.gz", "wb", mtime=0) as file:
            file.write(text.getvalue().encode())


def _rows(chart: Life) -> Iterator[tuple[str, Row]]:
    patient = _id("patient", chart["number"])
    yield "patients", {"Id": patient} | _person(chart["person"], patient)
    for table in ("encounters", "conditions", "medications", "observations", "procedures", "allergies"):
        form = DAY if table in ("conditions", "allergies") else MOMENT
        for entry in sorted(chart[table], key=lambda each: each["time"]):
            row: Row = {"PATIENT": patient, "ENCOUNTER": entry.get("encounter"), "SYSTEM": "SNOMED-CT"}
            row["START"] = row["DATE"] = _time(entry["time"], form)
            row["STOP"] = _time(entry["stop"], form)
            row["CODE"], row["DESCRIPTION"] = (part.strip() for part in entry["code"])
            row["REASONCODE"], row["REASONDESCRIPTION"] = entry["cause"] or (None, None)
            yield table, row | _particulars(table, entry)


def _person(person: Entry, patient: str) -> Row:
    death = person.get("death_date")
    return {
        "BIRTHDATE": _time(person["birth_date"], DAY),
        "DEATHDATE": _time(death, DAY) if death and death <= END else None,
        "PREFIX": person.get("name_prefix"),
        "FIRST": _numbered(person["first_name"], patient),
        "LAST": _numbered(person["last_name"], patient),
        "MARITAL": person["marital_status"]["code"],
        "RACE": person["race"],
        "ETHNICITY": person["ethnicity"].replace("_", ""),
        "GENDER": person["gender"],
        "ADDRESS": person["address"],
        "CITY": person["city"],
        "STATE": person["state"],
        "ZIP": person["zip_code"],
    }


def _particulars(table: str, entry: Entry) -> Row:
    if table == "encounters":
        return {
            "Id": entry["id"],
            "ORGANIZATION": _id("organization", entry["organization"]["id"]),
            "PROVIDER": _id("provider", entry["provider"]["id"]),
            "ENCOUNTERCLASS": entry["class"],
        }
    if table == "observations":
        value = entry["value"]
        row: Row = {"CATEGORY": entry["category"], "UNITS": entry["unit"]}
        if isinstance(value, int | float) and not isinstance(value, bool):
            return row | {"VALUE": round(float(value), 1 if abs(value) >= 2 else 2), "TYPE": "numeric"}
        return row | {"VALUE": value["display"] if isinstance(value, dict) else value, "TYPE": "text"}
    if table == "allergies":
        onset = entry["definition"]
        return {
            "SYSTEM": onset["codes"][0].system,
            "TYPE": onset.get("allergy_type"),
            "CATEGORY": onset.get("category"),
        }
    return {}


def _directory(charts: list[Life]) -> Iterator[tuple[str, Row]]:
    visits = [visit for chart in charts for visit in chart["encounters"]]
    for kind, table in (("organization", "organizations"), ("provider", "providers")):
        counts = Counter(visit[kind]["id"] for visit in visits)
        for key, visit in sorted({visit[kind]["id"]: visit for visit in visits}.items()):
            place, clinician = visit["organization"], visit["provider"]
            row: Row = {"Id": _id(kind, key), "UTILIZATION": counts[key], "ENCOUNTERS": counts[key]}
            row |= {name.upper(): place[name] for name in ("name", "address", "city", "state")}
            row["ZIP"], (row["LAT"], row["LON"]) = place["zip_code"], place["coordinates"]
            if kind == "provider":
                row["ORGANIZATION"] = _id("organization", place["id"])
                row["NAME"] = " ".join(_numbered(clinician[part], key) for part in ("first_name", "last_name"))
                row["SPECIALITY"] = "GENERAL PRACTICE"  # as in Synthea; the package sends adults to paediatricians
            yield table, row


def _id(kind: str, key: object) -> str:
    return str(uuid.uuid5(uuid.NAMESPACE_OID, f"{kind}/{key}"))


def _numbered(name: str, owner: str) -> str:
    """Digits mark a name as invented, as in Synthea, and tell namesakes apart."""
    return f"{name}{zlib.crc32(f'{owner}/{name}'.encode()) % 999 + 1}"


def _time(moment: datetime | None, form: str) -> str | None:
    return moment.strftime(form) if moment else None
