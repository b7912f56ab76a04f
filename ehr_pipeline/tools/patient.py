"""Tools that read one patient's chart."""

from collections import Counter
from typing import Any, Literal

from ehr_pipeline.tools.arguments import Day, Limit, Text
from ehr_pipeline.tools.chart import Chart, tidied
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import age_on, first_dated, in_order, within
from ehr_pipeline.tools.replies import Row, reply
from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.terms import match, vocabularies
from ehr_pipeline.tools.toolbox import ToolResult
from ehr_pipeline.workspace.errors import RefusalError

Scope = Literal["all", "demographics", "conditions", "medications", "allergies", "labs", "providers", "encounters"]

_LONGEST_NOTE = 12_000
"""A note is cut to this many characters, so that it leaves room in a reply for the records beside it."""


def get_patient_summary(stores: ToolStores, patient_id: Text, scope: Scope = "all") -> ToolResult:
    """A patient's demographics and age, with one part of the chart, chosen by scope.

    conditions, medications: the active ones. allergies. labs: the latest value of each observation.
    providers: clinicians and organizations by number of visits. encounters: visits, newest first, with counts and the
    latest of each class (emergency, inpatient, wellness...). all: conditions, medications, allergies and providers.
    """
    chart = Chart.open(stores, patient_id)
    facts: Row = {"as_of": chart.as_of, "patient": chart.patient}
    lists: dict[str, Any] = {}
    if scope in ("all", "conditions"):
        lists["conditions"] = _with_state(chart.grouped(chart.records("condition")), active=True)
    if scope in ("all", "medications"):
        lists["medications"] = _with_state(chart.grouped(chart.records("medication")), active=True)
    if scope in ("all", "allergies"):
        lists["allergies"] = [record | {"active": chart.is_active(record)} for record in chart.records("allergy")]
    if scope in ("all", "providers"):
        lists |= {"providers": chart.providers(), "organizations": chart.organizations()}
    if scope == "labs":
        latest = {concept_key(record): record for record in chart.records("observation")}
        lists["labs"] = in_order(latest.values())[::-1]
    if scope == "encounters":
        notes = chart.notes()
        counts = Counter(note["encounter_id"] for note in notes)
        visits = [each | {"notes": counts[each["id"]]} if each["id"] in counts else each for each in chart.encounters()]
        lists["encounters"] = visits
        facts["visits_by_class"] = Counter(visit["encounter_class"] for visit in visits)
        facts["latest_by_class"] = {visit["encounter_class"]: visit for visit in reversed(visits)}
        facts["first_encounter"] = first_dated(visits[::-1]) if visits else None
        lists |= _notes(notes, encounter_id=None)
    return reply(facts, lists, stores.limits.rows)


def get_patient_age(stores: ToolStores, patient_id: Text, as_of: Day | None = None) -> ToolResult:
    """A patient's age in whole years on a day, by default the last day of the records. Age stops at death."""
    chart = Chart.open(stores, patient_id)
    birth, year, death = chart.patient["birth_date"], chart.patient["birth_year"], chart.patient["death_date"]
    if as_of and birth and as_of < birth:
        raise RefusalError(f"The patient was born on {birth}, after {as_of}.")
    if as_of and year and as_of.year < year:
        raise RefusalError(f"The patient was born in {year}, after {as_of}.")
    on = as_of or death or chart.as_of
    if death:
        on = min(on, death)
    facts = {
        "patient_id": patient_id,
        "age": age_on(chart.patient, on),
        "on": on,
        "birth_date": birth,
        "death_date": death,
    }
    if not birth and year:
        facts |= {"birth_year": year, "note": "Only the year of birth is known: this is the age reached in that year."}
    elif not birth:
        facts["note"] = "The records do not say when the patient was born."
    return reply(facts, {}, stores.limits.rows)


def get_diagnoses(
    stores: ToolStores,
    patient_id: Text,
    status: Literal["all", "active", "resolved"] = "all",
    include_findings: bool = False,
) -> ToolResult:
    """A patient's conditions, one entry each, with when and at which encounter each was first diagnosed.

    Those tagged (finding), (situation) or (person), such as employment but also obesity and prediabetes, are listed
    only with include_findings.
    """
    chart = Chart.open(stores, patient_id)
    groups = chart.grouped(chart.records("condition"))
    if status != "all":
        groups = _with_state(groups, active=status == "active")
    concepts = vocabularies(stores.graph)["condition"].by_key
    kept = [group for group in groups if include_findings or not concepts[concept_key(group)].is_finding]
    facts = chart.heading | {"findings_left_out": len(groups) - len(kept)}
    return reply(facts, {"conditions": kept}, stores.limits.rows)


def get_medications(
    stores: ToolStores, patient_id: Text, active: bool | None = None, name: Text | None = None
) -> ToolResult:
    """A patient's medications, one entry for each product, with first start, last stop and reasons.

    active: true for current ones, false for stopped ones, left out for both. name: a drug's name or RxNorm code.
    """
    chart = Chart.open(stores, patient_id)
    drug = match(stores, "medication", name) if name else None
    groups = chart.grouped(chart.records("medication", drug.keys if drug else None))
    facts = chart.heading | {"matched": [drug.told()] if drug else []}
    kept = groups if active is None else _with_state(groups, active)
    return reply(facts, {"medications": kept}, stores.limits.rows)


def get_labs(
    stores: ToolStores,
    patient_id: Text,
    code: Text | None = None,
    start_date: Day | None = None,
    end_date: Day | None = None,
) -> ToolResult:
    """A patient's lab results, vital signs and other observations, newest first.

    code: a LOINC code or a name such as "HbA1c". Both dates are included.
    """
    chart = Chart.open(stores, patient_id)
    test = match(stores, "observation", code) if code else None
    labs = within(chart.records("observation", test.keys if test else None), start_date, end_date)
    if test and len(test.keys) == 1:
        for lab in labs:
            del lab["description"]
    earliest = first_dated(labs) if labs else None
    facts = chart.heading | {"matched": [test.told()] if test else [], "earliest": earliest}
    return reply(facts, {"labs": labs[::-1]}, stores.limits.rows)


def get_procedures(
    stores: ToolStores,
    patient_id: Text,
    encounter_id: Text | None = None,
    start_date: Day | None = None,
    end_date: Day | None = None,
    limit: Limit | None = None,
) -> ToolResult:
    """A patient's procedures, newest first: all, those of one encounter, or those between two dates, both included."""
    chart = Chart.open(stores, patient_id)
    if encounter_id and _patient_of(stores, encounter_id) != patient_id:
        raise RefusalError(f"The encounter {encounter_id!r} is another patient's.")
    procedures = within(chart.records("procedure", encounter_id=encounter_id), start_date, end_date)
    rows = min(limit or stores.limits.rows, stores.limits.rows)
    return reply(chart.heading, {"procedures": procedures[::-1]}, rows)


def get_encounter_detail(stores: ToolStores, encounter_id: Text) -> ToolResult:
    """One visit: its provider and organization, and the conditions, medications, procedures and labs recorded at it."""
    chart = Chart.open(stores, _patient_of(stores, encounter_id))

    def one(query: str) -> Row | None:
        return next(map(tidied, stores.graph.query(query, id=encounter_id)), None)

    facts = {
        "patient_id": chart.patient["id"],
        "encounter": one(
            """MATCH (e:Encounter {id: $id})
               RETURN e.id AS id, e.start AS start, e.stop AS stop, e.encounter_class AS encounter_class,
                      e.description AS description, e.reason_description AS reason,
                      e.date_precision AS date_precision, e.part_of AS part_of"""
        ),
        "provider": one(
            """MATCH (:Encounter {id: $id})-[:TREATED_BY]->(d:Provider)
               RETURN d.id AS id, d.name AS name, d.specialty AS specialty"""
        ),
        "organization": one(
            """MATCH (:Encounter {id: $id})-[:AT_ORGANIZATION]->(o:Organization)
               RETURN o.id AS id, o.name AS name, o.city AS city"""
        ),
    }
    lists: dict[str, Any] = {
        "conditions": chart.records("condition", encounter_id=encounter_id),
        "medications": chart.records("medication", encounter_id=encounter_id),
        "procedures": chart.records("procedure", encounter_id=encounter_id),
        "allergies": chart.records("allergy", encounter_id=encounter_id),
        "labs": chart.records("observation", encounter_id=encounter_id),
    }
    for records in lists.values():
        for record in records:
            del record["encounter_id"]
    return reply(facts, lists | _notes(chart.notes(), encounter_id), stores.limits.rows)


def _with_state(groups: list[Row], active: bool) -> list[Row]:
    """The active groups, or the ended ones. One that may be either is listed with the active, and says so."""
    return [group for group in groups if (group["active"] is not False) == active]


def _notes(every: list[Row], encounter_id: str | None) -> dict[str, Any]:
    """A reply's list of the notes of one encounter, or of those that have none. With no such note there is no list."""
    notes = []
    for note in every:
        if note.pop("encounter_id") == encounter_id:
            text = note["text"]
            notes.append(note | {"text": text[:_LONGEST_NOTE], "text_is_cut": len(text) > _LONGEST_NOTE})
    return {"notes": notes} if notes else {}


def _patient_of(stores: ToolStores, encounter_id: str) -> str:
    query = "MATCH (:Encounter {id: $id})<-[:HAD_ENCOUNTER]-(p:Patient) RETURN p.id AS id"
    if found := stores.graph.query(query, id=encounter_id):
        return found[0]["id"]
    raise RefusalError(f"No encounter has the id {encounter_id!r}. A patient's records carry their encounter's id.")
