"""Making the layer from a tier's first patients, and adding it to a copy of a tier. The records are only read."""

import json
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path
from random import Random

from ehr_pipeline.records import engine
from ehr_pipeline.records.ingest import Records
from ehr_pipeline.records.schema import CODED_TABLES, COLUMNS
from ehr_pipeline.records.tiers import write_changed_tier
from ehr_pipeline.suites.clinic.layer import facts, history
from ehr_pipeline.suites.clinic.layer.draft import Draft, Row
from ehr_pipeline.suites.clinic.layer.drugs import add_drugs
from ehr_pipeline.suites.clinic.layer.notes import write_notes
from ehr_pipeline.suites.clinic.layer.results import add_results
from ehr_pipeline.suites.clinic.value_sets import memberships
from ehr_pipeline.workspace.content import digest

MOST_PATIENTS = 200
"""The most patients that the layer is made for. They are the first ones of the smallest tier."""

_ADDED_TO = ("patients", "organizations", "encounters", "conditions", "medications", "observations", "notes")
_MEMBERS = dict.fromkeys(("source", "code_system", "code", "description", "subject", "drug"), "VARCHAR")
_MEMBERS["is_sure"] = "BOOLEAN"
_MOST_RECORDS = 800
_NAMESAKES = 12
"""The most pairs of patients that are given one surname. As many again are given one whole name."""


def write_layer(records: Records, size: int, seed: int, out: Path) -> None:
    """Write the added records, the labels, the members of the value sets, and who was left out and why."""
    with engine.connect(records.folder) as db:
        db.execute(f"CREATE TABLE first AS FROM patients ORDER BY md5(id), id LIMIT {min(size, MOST_PATIENTS)}")
        patients = engine.rows(db, "FROM first ORDER BY id")
        concepts = [row for table in CODED_TABLES for row in engine.rows(db, _concepts_of(table))]
        _save(db, "members", _MEMBERS, _members(concepts), out)  # `_charts` reads this table
        charts = _charts(db)
        reasons = {patient["id"]: _why_left_out(patient, charts[patient["id"]]) for patient in patients}
        kept = [patient for patient in patients if not reasons[patient["id"]]]
        _make_namesakes(kept, Random(digest(seed, "namesakes")))
        miscodes = _miscodes(concepts)
        drafts = [_draft(patient, charts[patient["id"]], miscodes, seed) for patient in kept]
        added = {table: [row for draft in drafts for row in draft.added[table]] for table in _ADDED_TO}
        added["patients"] += kept
        added["organizations"] = [{"id": clinic_id, "name": name} for name, clinic_id in history.CLINICS.items()]
        for table, rows in added.items():
            _save(db, f"added_{table}", COLUMNS[table], rows, out)
        products = {row["code"]: row | {"source": "medications"} for row in added["medications"]}
        # The added fills are of products that the data may lack, so the members are written again with them.
        _save(db, "members", _MEMBERS, _members([*concepts, *products.values()]), out)
        labels = [vars(fact) | {"patient_id": draft.patient["id"]} for draft in drafts for fact in draft.facts]
        _save(db, "facts", facts.COLUMNS, labels, out)
        _save(db, "removed", {"id": "VARCHAR"}, [{"id": each} for draft in drafts for each in draft.removed], out)
        _save(db, "layered", COLUMNS["patients"], kept, out)
        [(notes,)] = db.execute("SELECT count(*) FROM notes SEMI JOIN first ON first.id = patient_id").fetchall()
    left_out = Counter(sorted(reason for reason in reasons.values() if reason))
    counts = {"patients": len(kept), "notes": len(added["notes"]), "left_out": left_out, "notes_of_source": notes}
    (out / "layer.json").write_text(json.dumps(counts), encoding="utf-8")


def write_tier(records: Records, layer: Path, size: int, out: Path) -> None:
    """Write a tier with the layer in it. The source's own notes are left out, as they could contradict the layer's."""
    changes = {table: f"FROM {{old}} UNION ALL FROM added_{table}" for table in _ADDED_TO}
    changes["patients"] = "FROM {old} ANTI JOIN added_patients USING (id) UNION ALL FROM added_patients"
    changes["observations"] = "FROM {old} ANTI JOIN removed USING (id) UNION ALL FROM added_observations"
    changes["notes"] = "FROM added_notes"
    changes["concepts"] = """
        FROM {old} UNION ALL BY NAME
        SELECT DISTINCT 'medication' AS kind, code, description, []::VARCHAR[] AS aliases, code_system
        FROM added_medications ANTI JOIN (FROM {old} WHERE kind = 'medication') USING (code_system, code)"""
    write_changed_tier(records, size, sorted(layer.glob("*.parquet")), changes, out)


def _draft(patient: Row, chart: dict[str, list[Row]], miscodes: dict[str, Row], seed: int) -> Draft:
    draft = Draft(patient, chart, Random(digest(seed, patient["id"])))
    add_results(draft)
    history.add_diagnoses(draft, miscodes)
    add_drugs(draft)
    history.add_relatives(draft)
    history.add_allergies(draft)
    history.add_procedures(draft)
    history.add_stays(draft)
    history.add_clinics(draft)
    write_notes(draft)
    return draft


def _concepts_of(table: str) -> str:
    return f"""
        SELECT '{table}' AS source, code_system, code, description FROM concepts
        SEMI JOIN (FROM {table} r SEMI JOIN first p ON p.id = r.patient_id) USING (code_system, code)
        WHERE kind = '{CODED_TABLES[table]}' ORDER BY ALL"""


def _members(concepts: list[Row]) -> list[Row]:
    return [row | vars(member) for row in concepts for member in memberships(row["source"], row["description"])]


def _miscodes(concepts: list[Row]) -> dict[str, Row]:
    """For each condition that can be coded in error, the data's concept with the shortest name that means only that."""
    found: dict[str, Row] = {}
    for row in sorted(concepts, key=lambda row: len(row["description"])):
        members = memberships(row["source"], row["description"])
        if len(members) == 1 and members[0].is_sure and members[0].subject in history.MISCODED:
            found.setdefault(members[0].subject, row)
    return found


def _charts(db: engine.Connection) -> dict[str, dict[str, list[Row]]]:
    """Each patient's records that a question can rest on, by subject."""
    queries = [
        f"""SELECT r.*, r.{"date" if table == "observations" else "start"}::DATE AS day, subject, is_sure, drug
            FROM {table} r JOIN members m USING (code_system, code) WHERE source = '{table}'"""
        for table in CODED_TABLES
    ]
    queries.append(
        """SELECT *, start::DATE AS day, if(encounter_class = 'inpatient', 'stays', 'emergency') AS subject
           FROM encounters WHERE encounter_class IN ('inpatient', 'emergency')"""
    )
    charts: dict[str, dict[str, list[Row]]] = defaultdict(dict)
    for query in queries:
        of_first_patients = f"FROM ({query}) r SEMI JOIN first p ON p.id = r.patient_id ORDER BY day, id, subject"
        for row in engine.rows(db, of_first_patients):
            charts[row["patient_id"]].setdefault(row["subject"], []).append(row)
    return charts


def _why_left_out(patient: Row, chart: dict[str, list[Row]]) -> str:
    """Why a patient is not asked about, as the end of a sentence on "patients who". It is empty if they are."""
    if patient["vital_status"] != "living":
        return "have died"
    if not (patient["birth_year"] and patient["as_of"] and patient["gender"] in ("M", "F")):
        return "have no year of birth, or a sex for which the formulas are not defined"
    if patient["as_of"].year - patient["birth_year"] < 24:
        return "are too young for five years of adult history"
    rows = [row for rows in chart.values() for row in rows]
    if any(
        not row["day"] or row["day"] > patient["as_of"] or row["date_precision"] in ("month", "year") for row in rows
    ):
        return "have a record that matters and has no exact day in the past"
    if len(rows) > _MOST_RECORDS:
        return "have more results and prescriptions than one reply of a tool can hold"
    return ""


def _make_namesakes(patients: list[Row], random: Random) -> None:
    """Give pairs who were born in one year the same surname, and pairs who were not the same whole name."""
    free = [patient for patient in patients if patient["first_name"] and patient["last_name"] and patient["birth_date"]]
    random.shuffle(free)
    for same_year, shared in ((True, ("last_name",)), (False, ("first_name", "last_name"))):
        for _ in range(min(_NAMESAKES, len(patients) // 8)):
            pairs = (
                (a, b)
                for place, a in enumerate(free)
                for b in free[:place]
                if a["gender"] == b["gender"] and (a["birth_year"] == b["birth_year"]) == same_year
            )
            if pair := next(pairs, None):
                pair[1].update({name: pair[0][name] for name in shared})
                free = [patient for patient in free if patient not in pair]


def _save(db: engine.Connection, name: str, columns: dict[str, str], rows: Sequence[Row], out: Path) -> None:
    declared = ", ".join(f'"{column}" {kind}' for column, kind in columns.items())
    db.execute(f"CREATE OR REPLACE TABLE unsaved ({declared})")
    texts = [[None if row.get(column) is None else str(row[column]) for column in columns] for row in rows]
    engine.insert(db, "unsaved", texts)
    engine.save(db, "FROM unsaved", out / f"{name}.parquet")
