"""The toolboxes over patient records, by the name that `ehr mcp` takes, and the two tools that run a model's query."""

from ehr_pipeline.tools import cohort, measurements, notes, patient, search, temporal
from ehr_pipeline.tools.codes import short_name
from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.toolbox import Toolbox, ToolResult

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
Use search_patients only if you have no id. A name or code argument takes words, a "quoted" exact name, or a code such \
as ICD9CM 4019. Code systems: {systems}. Dates are YYYY-MM-DD, and bounds are included. A status of unknown is listed \
with the active. A hospital stay is an inpatient encounter."""


def run_cypher(stores: ToolStores, query: str) -> ToolResult:
    """Run one read-only Cypher statement on the Kuzu graph of patient records. The reply says if its rows were cut."""
    return stores.graph.untrusted(query)


def run_sql(stores: ToolStores, query: str) -> ToolResult:
    """Run one read-only SELECT on the PostgreSQL tables of patient records. The reply says if its rows were cut."""
    return stores.sql.untrusted(query)


def _preface(stores: ToolStores) -> str:
    if stores.tier.shifted_dates:
        return (
            "Read-only patient records. Each patient's dates are shifted on their own, so no date or year means "
            "anything across patients. Take a patient's as_of as today."
        )
    return f"Read-only patient records. They end on {stores.tier.as_of}: take that day as today."


def _curated_instructions(stores: ToolStores) -> str:
    systems = dict.fromkeys(short_name(name) for names in stores.tier.code_systems.values() for name in names)
    return f"{_preface(stores)} {_CURATED_NOTES.format(systems=', '.join(systems))}"


def _hybrid_instructions(stores: ToolStores) -> str:
    choice = "Use the ready-made tools where they fit, run_sql for anything else, and search_notes for notes."
    return f"{_curated_instructions(stores)}\n\n{choice} These are the tables of run_sql.\n\n{stores.sql_schema}"


TOOLBOXES = {
    toolbox.name: toolbox
    for toolbox in (
        Toolbox("hybrid", (*_CURATED, run_sql, notes.search_notes), _hybrid_instructions),
        Toolbox("graph", _CURATED, _curated_instructions),
        Toolbox("cypher", (run_cypher,), lambda stores: f"{_preface(stores)}\n\n{stores.graph_schema}"),
        Toolbox("sql", (run_sql,), lambda stores: f"{_preface(stores)}\n\n{stores.sql_schema}"),
    )
}
