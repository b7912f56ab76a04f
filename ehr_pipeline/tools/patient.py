"""Tools that read one patient's chart."""

from collections import Counter
from typing import Any, Literal

from ehr_pipeline.records.absence import HISTORIES
from ehr_pipeline.terminology.words import key
from ehr_pipeline.tools.arguments import Day, Limit, Offset, Text
from ehr_pipeline.tools.chart import Chart, tidied
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import age_on, first_dated, in_order, is_living, within
from ehr_pipeline.tools.replies import Row, page, reply
from ehr_pipeline.tools.routes import asked_route, drug_and_route, is_by
from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.terms import Kind, Match, match, vocabularies
from ehr_pipeline.tools.toolbox import ToolResult
from ehr_pipeline.workspace.errors import RefusalError

Scope = Literal[
    "all",
    "demographics",
    "conditions",
    "medications",
    "allergies",
    "labs",
    "providers",
    "encounters",
    "notes",
    "microbiology",
]
VisitScope = Literal["visit", "conditions", "medications", "procedures", "allergies", "labs", "microbiology", "notes"]

_KINDS: dict[str, Kind] = {
    "conditions": "condition",
    "medications": "medication",
    "procedures": "procedure",
    "allergies": "allergy",
    "labs": "observation",
}
_LONGEST_NOTE = 12_000
"""A longer note is listed in parts of this many characters, so that each fits in a reply beside other records."""
_LONG_LIST, _PREVIEW = 40, 10
"""With no scope, a visit's list of more rows than the first number shows only as many as the second."""


def get_patient_summary(
    stores: ToolStores,
    patient_id: Text,
    scope: Scope = "all",
    name: Text | None = None,
    encounter_class: Text | None = None,
    start_date: Day | None = None,
    end_date: Day | None = None,
    offset: Offset | None = None,
) -> ToolResult:
    """Demographics and a part of the chart: conditions or medications not ended, the latest of all labs, and so on."""
    chart = Chart.open(stores, patient_id)
    facts: Row = {
        "as_of": chart.as_of,
        "patient": {k: v for k, v in chart.patient.items() if k not in HISTORIES.values()},
    }
    if encounter_class and scope != "encounters":
        raise RefusalError("encounter_class needs the scope encounters.")

    def coded(part: str) -> list[Row]:
        found = match(stores, _KINDS[part], name) if name else None
        if found:
            facts.setdefault("matched", []).append(found.told())
        return within(chart.records(_KINDS[part], _keys(found)), start_date, end_date)

    def worded(rows: list[Row]) -> list[Row]:
        return within(_with_words(rows, name), start_date, end_date)

    lists: dict[str, Any] = {}
    for part in ("conditions", "medications"):
        if scope in ("all", part):
            lists[part] = [group for group in chart.grouped(coded(part)) if group["status"] != "ended"]
    if scope in ("all", "allergies"):
        lists["allergies"] = [record | {"active": chart.is_active(record)} for record in coded("allergies")]
        if diagnosed := chart.allergy_diagnoses():
            lists["allergies_among_diagnoses"] = diagnosed
    if scope in ("all", "providers"):
        lists["providers"] = _with_words(chart.providers(), name)
        lists["organizations"] = _with_words(chart.organizations(), name)
    if scope == "labs":
        latest = {concept_key(record): record for record in coded("labs")}
        lists["labs"] = in_order(latest.values())[::-1]
    if scope == "microbiology":
        lists["microbiology"] = worded(chart.microbiology())
    if scope == "notes":
        lists["notes"] = _in_parts(worded(chart.notes()))
    if scope == "encounters":
        notes = chart.notes()
        counts = Counter(note["encounter_id"] for note in notes)
        visits = [each | {"notes": counts[each["id"]]} if each["id"] in counts else each for each in chart.encounters()]
        facts["visits_by_class"] = Counter(visit["encounter_class"] for visit in visits)
        lists["encounters"] = visits = worded(_of_class(stores, visits, encounter_class))
        facts["latest_by_class"] = {visit["encounter_class"]: visit for visit in reversed(visits)}
        facts["first_encounter"] = first_dated(visits[::-1]) if visits else None
        if loose := _of_encounter(worded(notes), None):
            lists["notes"] = _in_parts(loose)
    return page(facts | chart.caveats(*lists), lists, stores.limits.rows, offset)


def get_patient_age(stores: ToolStores, patient_id: Text, as_of: Day | None = None) -> ToolResult:
    """Age in years, today or at as_of."""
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
    if chart.patient.get("birth_precision"):
        facts["note"] = "The records hide ages over 89: the patient is at least this old."
    elif not birth and year:
        facts |= {"birth_year": year, "note": "Only the year of birth is known: this is the age reached in that year."}
    elif not birth:
        facts["note"] = "The records do not say when the patient was born."
    return reply(facts, {}, stores.limits.rows)


def get_diagnoses(
    stores: ToolStores,
    patient_id: Text,
    status: Literal["all", "active", "resolved"] = "all",
    include_findings: bool = False,
    name: Text | None = None,
    offset: Offset | None = None,
) -> ToolResult:
    """Each condition, with its first date and encounter. Findings are social facts, but also obesity or prediabetes."""
    chart = Chart.open(stores, patient_id)
    found = match(stores, "condition", name) if name else None
    groups = chart.grouped(chart.records("condition", _keys(found)))
    if status != "all":
        groups = _with_state(chart, groups, active=status == "active")
    concepts = vocabularies(stores.graph)["condition"].by_key
    kept = [group for group in groups if include_findings or name or not concepts[concept_key(group)].is_finding]
    facts = chart.heading | {"findings_left_out": len(groups) - len(kept)} | chart.caveats("conditions")
    if found:
        facts["matched"] = [found.told()]
    return page(facts, {"conditions": kept}, stores.limits.rows, offset)


def get_medications(
    stores: ToolStores,
    patient_id: Text,
    active: bool | None = None,
    name: Text | None = None,
    route: Text | None = None,
    encounter_id: Text | None = None,
    offset: Offset | None = None,
) -> ToolResult:
    """Each drug, with its first start, last stop and latest dose."""
    chart = Chart.open(stores, patient_id)
    drug, route = drug_and_route(stores, name, route) if name else (None, asked_route(stores, route))
    records = chart.records("medication", _keys(drug), _own(chart, encounter_id))
    facts = chart.heading | {"matched": [drug.told()] if drug else []} | chart.caveats("medications")
    if route:
        others = Counter(record["route"] or "not given" for record in records if not is_by(record["route"], route))
        facts |= {"route": route, "records_by_other_routes": others}
        records = [record for record in records if is_by(record["route"], route)]
    groups = chart.grouped(records)
    kept = groups if active is None else _with_state(chart, groups, active)
    return page(facts, {"medications": kept}, stores.limits.rows, offset)


def get_labs(
    stores: ToolStores,
    patient_id: Text,
    code: Text | None = None,
    start_date: Day | None = None,
    end_date: Day | None = None,
    encounter_id: Text | None = None,
    limit: Limit | None = None,
    offset: Offset | None = None,
) -> ToolResult:
    """Labs and vital signs, newest first, and the earliest."""
    chart = Chart.open(stores, patient_id)
    test = match(stores, "observation", code) if code else None
    labs = within(chart.records("observation", _keys(test), _own(chart, encounter_id)), start_date, end_date)
    if test and len(test.keys) == 1:
        for lab in labs:
            del lab["description"]
    earliest = first_dated(labs) if labs else None
    facts = chart.heading | {"matched": [test.told()] if test else [], "earliest": earliest} | chart.caveats("labs")
    if not labs and stores.tier.rows.get("microbiology"):
        facts["note"] = "Cultures are in the scope microbiology of get_patient_summary."
    return page(facts, {"labs": labs[::-1]}, min(limit or stores.limits.rows, stores.limits.rows), offset)


def get_procedures(
    stores: ToolStores,
    patient_id: Text,
    encounter_id: Text | None = None,
    start_date: Day | None = None,
    end_date: Day | None = None,
    limit: Limit | None = None,
    name: Text | None = None,
    offset: Offset | None = None,
) -> ToolResult:
    """Procedures, newest first."""
    chart = Chart.open(stores, patient_id)
    found = match(stores, "procedure", name) if name else None
    records = chart.records("procedure", _keys(found), _own(chart, encounter_id))
    facts = chart.heading | ({"matched": [found.told()]} if found else {}) | chart.caveats("procedures")
    rows = min(limit or stores.limits.rows, stores.limits.rows)
    return page(facts, {"procedures": within(records, start_date, end_date)[::-1]}, rows, offset)


def get_encounter_detail(
    stores: ToolStores, encounter_id: Text, scope: VisitScope | None = None, offset: Offset | None = None
) -> ToolResult:
    """A visit's provider and place, with one list of its records, or the start of each."""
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
        part: _of_encounter(chart.records(kind, encounter_id=encounter_id), encounter_id)
        for part, kind in _KINDS.items()
        if scope in (None, part)
    }
    for part, read in (("microbiology", chart.microbiology), ("notes", lambda: _in_parts(chart.notes()))):
        rows = _of_encounter(read(), encounter_id) if scope in (None, part) else []
        if rows or scope == part:
            lists[part] = rows
    facts |= chart.caveats(*lists)
    if scope or offset:
        return page(facts, lists, stores.limits.rows, offset)
    starts = {part: rows[:_PREVIEW] if len(rows) > _LONG_LIST else rows for part, rows in lists.items()}
    return page(facts, starts, stores.limits.rows, None, {part: len(rows) for part, rows in lists.items()})


def _keys(found: Match | None) -> list[str] | None:
    return found.keys if found else None


def _with_state(chart: Chart, groups: list[Row], active: bool) -> list[Row]:
    """The active groups, or the ended ones. While the patient lives, one that may be either is among the active."""
    wanted = ("active", "unknown") if is_living(chart.patient) else ()
    return [group for group in groups if group["status"] in (wanted if active else ("ended",))]


def _with_words(rows: list[Row], words: str | None) -> list[Row]:
    """The rows whose texts have all the words between them."""
    if not words:
        return rows
    wanted = set(key(words))
    return [row for row in rows if wanted <= set(key(" ".join(v for v in row.values() if isinstance(v, str))))]


def _of_class(stores: ToolStores, visits: list[Row], encounter_class: str | None) -> list[Row]:
    if not encounter_class:
        return visits
    if encounter_class.lower() not in stores.tier.encounter_classes:
        raise RefusalError(f"The classes of encounter are: {', '.join(stores.tier.encounter_classes)}.")
    return [visit for visit in visits if visit["encounter_class"] == encounter_class.lower()]


def _of_encounter(rows: list[Row], encounter_id: str | None) -> list[Row]:
    """The rows of one encounter, or those that have none, without that field."""
    kept = (row for row in rows if row["encounter_id"] == encounter_id)
    return [{name: value for name, value in row.items() if name != "encounter_id"} for row in kept]


def _in_parts(notes: list[Row]) -> list[Row]:
    """A row for each part of each note. `text_is_cut` says that the next row goes on with it."""
    return [
        note | {"text": note["text"][at : at + _LONGEST_NOTE], "text_is_cut": len(note["text"]) > at + _LONGEST_NOTE}
        for note in notes
        for at in range(0, len(note["text"]), _LONGEST_NOTE)
    ]


def _own(chart: Chart, encounter_id: str | None) -> str | None:
    """The id of an encounter, which is refused if it is not this patient's."""
    if encounter_id and _patient_of(chart.stores, encounter_id) != chart.patient["id"]:
        raise RefusalError(f"The encounter {encounter_id!r} is another patient's.")
    return encounter_id


def _patient_of(stores: ToolStores, encounter_id: str) -> str:
    query = "MATCH (:Encounter {id: $id})<-[:HAD_ENCOUNTER]-(p:Patient) RETURN p.id AS id"
    if found := stores.graph.query(query, id=encounter_id):
        return found[0]["id"]
    raise RefusalError(f"No encounter has the id {encounter_id!r}. A patient's records carry their encounter's id.")
