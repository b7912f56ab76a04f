"""Tools that read one patient's chart."""

from collections import Counter
from typing import Any, Literal

from ehr_pipeline.errors import RefusalError
from ehr_pipeline.tools.arguments import Day, Limit, Text
from ehr_pipeline.tools.chart import Chart, whole_years, within
from ehr_pipeline.tools.replies import Row, reply
from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.terms import match, vocabularies
from ehr_pipeline.tools.toolbox import ToolResult

Scope = Literal["all", "demographics", "conditions", "medications", "allergies", "labs", "providers", "encounters"]


def get_patient_summary(stores: ToolStores, patient_id: Text, scope: Scope = "all") -> ToolResult:
    """A patient's demographics and age, with one part of the chart, chosen by scope.

    conditions, medications: the active ones. allergies. labs: the latest value of each observation.
    providers: clinicians and organizations by number of visits. encounters: visits, newest first, with counts and the
    latest of each class (emergency, inpatient, wellness...). all: conditions, medications, allergies and providers.
    """
    chart = Chart.open(stores, patient_id)
    facts: Row = {"as_of": stores.tier.as_of, "patient": chart.patient}
    lists: dict[str, Any] = {}
    if scope in ("all", "conditions"):
        lists["conditions"] = [group for group in chart.grouped(chart.records("condition")) if group["active"]]
    if scope in ("all", "medications"):
        lists["medications"] = [group for group in chart.grouped(chart.records("medication")) if group["active"]]
    if scope in ("all", "allergies"):
        lists["allergies"] = [record | {"active": chart.is_active(record)} for record in chart.records("allergy")]
    if scope in ("all", "providers"):
        lists |= {"providers": chart.providers(), "organizations": chart.organizations()}
    if scope == "labs":
        latest = {record["code"]: record for record in chart.records("observation")}
        lists["labs"] = sorted(latest.values(), key=lambda record: (record["date"], record["id"]), reverse=True)
    if scope == "encounters":
        lists["encounters"] = visits = chart.encounters()
        facts["visits_by_class"] = Counter(visit["encounter_class"] for visit in visits)
        facts["latest_by_class"] = {visit["encounter_class"]: visit for visit in reversed(visits)}
        facts["first_encounter"] = visits[-1] if visits else None
    return reply(facts, lists, stores.limits.rows)


def get_patient_age(stores: ToolStores, patient_id: Text, as_of: Day | None = None) -> ToolResult:
    """A patient's age in whole years on a day, by default the last day of the records. Age stops at death."""
    patient = Chart.open(stores, patient_id).patient
    birth, death = patient["birth_date"], patient["death_date"]
    if as_of and as_of < birth:
        raise RefusalError(f"The patient was born on {birth}, after {as_of}.")
    on = min(as_of, death or as_of) if as_of else death or stores.tier.as_of
    facts = {
        "patient_id": patient_id,
        "age": whole_years(birth, on),
        "on": on,
        "birth_date": birth,
        "death_date": death,
    }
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
    groups = [group for group in groups if status == "all" or group["active"] == (status == "active")]
    concepts = vocabularies(stores.graph)["condition"].by_code
    kept = [group for group in groups if include_findings or not concepts[group["code"]].is_finding]
    facts = chart.heading | {"findings_left_out": len(groups) - len(kept)}
    return reply(facts, {"conditions": kept}, stores.limits.rows)


def get_medications(
    stores: ToolStores, patient_id: Text, active: bool | None = None, name: Text | None = None
) -> ToolResult:
    """A patient's medications, one entry for each product, with first start, last stop and reasons.

    active: true for current ones, false for stopped ones, left out for both. name: a drug's name or RxNorm code.
    """
    chart = Chart.open(stores, patient_id)
    drug = match(stores.graph, "medication", name) if name else None
    groups = chart.grouped(chart.records("medication", drug.codes if drug else None))
    facts = chart.heading | {"matched": [drug.told()] if drug else []}
    kept = [group for group in groups if active in (None, group["active"])]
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
    test = match(stores.graph, "observation", code) if code else None
    labs = within(chart.records("observation", test.codes if test else None), start_date, end_date)
    if test and len(test.codes) == 1:
        for lab in labs:
            del lab["description"]
    facts = chart.heading | {"matched": [test.told()] if test else [], "earliest": labs[0] if labs else None}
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
        return next(iter(stores.graph.query(query, id=encounter_id)), None)

    facts = {
        "patient_id": chart.patient["id"],
        "encounter": one(
            """MATCH (e:Encounter {id: $id})
               RETURN e.id AS id, e.start AS start, e.stop AS stop, e.encounter_class AS encounter_class,
                      e.description AS description, e.reason_description AS reason"""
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
    return reply(facts, lists, stores.limits.rows)


def _patient_of(stores: ToolStores, encounter_id: str) -> str:
    query = "MATCH (:Encounter {id: $id})<-[:HAD_ENCOUNTER]-(p:Patient) RETURN p.id AS id"
    for row in stores.graph.query(query, id=encounter_id):
        return row["id"]
    raise RefusalError(f"No encounter has the id {encounter_id!r}. A patient's records carry their encounter's id.")
