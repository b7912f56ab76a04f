"""The toolboxes over patient records, by the name that `ehr mcp` takes."""

from ehr_pipeline.stores.schema_text import in_words
from ehr_pipeline.tools import cohort, measurements, notes, patient, queries, search, temporal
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


_CURATED_NOTES = """\
Get a patient's id from search_patients. A patient with no name has only the id. Whatever a tool's description says \
of codes, these records use these systems: {systems}. Where a code alone is not enough, give its system first, as in \
"ICD9CM 4019". Words match every name that has them; a name in double quotes matches only itself. active is null where \
the records do not say whether something has ended, and that is listed with what is active. A hospital stay is an \
inpatient encounter."""
_WITH_NOTES = " get_encounter_detail gives an encounter's notes, if it has any."


def _preface(stores: ToolStores) -> str:
    if stores.tier.shifted_dates:
        return (
            "Read-only patient records. Each patient's dates are shifted on their own, so no date or year means "
            "anything across patients. Take a patient's as_of as today."
        )
    return f"Read-only patient records. They end on {stores.tier.as_of}: take that day as today."


def _curated_instructions(stores: ToolStores) -> str:
    told = _CURATED_NOTES.format(systems=in_words(stores.tier.code_systems))
    return f"{_preface(stores)} {told}{_WITH_NOTES if stores.tier.rows.get('notes') else ''}"


def _hybrid_instructions(stores: ToolStores) -> str:
    choice = "Use the ready-made tools where they fit, run_sql for anything else, and search_notes for notes."
    return f"{_curated_instructions(stores)}\n\n{choice} These are the tables of run_sql.\n\n{stores.sql_schema}"


TOOLBOXES = {
    toolbox.name: toolbox
    for toolbox in (
        Toolbox("hybrid", (*_CURATED, queries.run_sql, notes.search_notes), _hybrid_instructions),
        Toolbox("graph", _CURATED, _curated_instructions),
        Toolbox("cypher", (queries.run_cypher,), lambda stores: f"{_preface(stores)}\n\n{stores.graph_schema}"),
        Toolbox("sql", (queries.run_sql,), lambda stores: f"{_preface(stores)}\n\n{stores.sql_schema}"),
    )
}
