"""The toolboxes over patient records, by the name that `ehr mcp` takes."""

from ehr_pipeline.tools import cohort, measurements, patient, queries, search, temporal
from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.toolbox import Toolbox

_CURATED = (
    search.search_patients,
    search.find_observation_concepts,
    patient.get_patient_summary,
    patient.get_patient_age,
    patient.get_diagnoses,
    patient.get_medications,
    patient.get_labs,
    patient.get_procedures,
    patient.get_encounter_detail,
    temporal.get_medication_adherence,
    temporal.compare_observations,
    temporal.get_temporal_relation,
    cohort.find_cohort,
    cohort.count_cohort,
    cohort.rank_conditions_in_cohort,
    measurements.aggregate_observation_for_cohort,
    measurements.cohort_observation_distribution,
    cohort.list_treatments_for_condition,
)


def _preface(stores: ToolStores) -> str:
    return f"Read-only patient records. They end on {stores.tier.as_of}: take that day as today."


TOOLBOXES = {
    toolbox.name: toolbox
    for toolbox in (
        Toolbox("graph", _CURATED, lambda stores: f"{_preface(stores)} Get a patient's id from search_patients."),
        Toolbox("cypher", (queries.run_cypher,), lambda stores: f"{_preface(stores)}\n\n{stores.graph_schema}"),
        Toolbox("sql", (queries.run_sql,), lambda stores: f"{_preface(stores)}\n\n{stores.sql_schema}"),
    )
}
