"""The tools on real Synthea exports, against their published figures and against DuckDB."""

import duckdb
import pytest

from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.conftest import SHARED
from ehr_pipeline_tests.tools.conftest import caller

pytestmark = pytest.mark.skipif(not (SHARED / "synthea").is_dir(), reason="the real exports are absent")

# The living; patients ever with diabetes, prediabetes and hypertension; HbA1c rows and patients.
KNOWN = {
    "v3-2026-11": (10, 1, 4, 2, 156, 4),
    "v3-2022-59": (50, 1, 11, 15, 96, 11),
    "v2-multistate-922": (901, 1, 0, 1, 3, 1),
    "v2-ma-113": (100, 8, 32, 27, 433, 37),
    "v2-2019-129": (100, 6, 41, 33, 499, 44),
}


@pytest.fixture(
    scope="module",
    params=[
        pytest.param(name, marks=() if name in ("v3-2026-11", "v2-2019-129") else pytest.mark.slow) for name in KNOWN
    ],
)
def export(request):
    """By default the newest and the oldest layout."""
    return request.param


@pytest.fixture(scope="module")
def stores(export, tmp_path_factory):
    workspace = Workspace(tmp_path_factory.mktemp("real"))
    records = ingest(workspace, SHARED / "synthea" / export)
    with Stores(workspace, cut_tier(workspace, records, records.rows["patients"])) as stores:
        stores.build_graph()
        yield stores


def expected(stores, table, query):
    with duckdb.connect() as db:
        return db.read_parquet(str(stores.tier.parquet(table))).query(table, query).fetchall()


def test_the_known_answers_come_out_of_plain_words(export, stores):
    call = caller(stores)
    sizes = [call("count_cohort", conditions=[c])["cohort_size"] for c in ("diabetes", "prediabetes", "hypertension")]
    tested = call("aggregate_observation_for_cohort", observation="HbA1c", aggregation="count")["value"]
    patients = expected(stores, "observations", "SELECT DISTINCT patient_id FROM observations")
    rows = sum(call("get_labs", patient_id=patient, code="HbA1c")["totals"]["labs"] for (patient,) in patients)
    assert (call("count_cohort")["living"], *sizes, rows, tested) == KNOWN[export]


def test_latest_values_agree_with_duckdb_where_times_tie_most(stores):
    query = """
        SELECT code, sum(value) FROM (
            SELECT *, count(*) OVER (PARTITION BY patient_id, code, date) AS tied FROM observations
            WHERE value NOT NULL
            QUALIFY row_number() OVER (PARTITION BY patient_id, code ORDER BY date DESC, id DESC) = 1)
        GROUP BY code ORDER BY sum(tied - 1) DESC, code LIMIT 5"""
    sums = dict(expected(stores, "observations", query))
    call = caller(stores)
    found = {c: call("aggregate_observation_for_cohort", observation_code=c, aggregation="sum")["value"] for c in sums}
    assert found == pytest.approx(sums)


def test_refills_hide_no_drug_of_the_most_prescribed_patient(stores):
    query = """SELECT patient_id, histogram(code) FROM medications GROUP BY ALL ORDER BY count(*) DESC LIMIT 1"""
    [(patient_id, counts)] = expected(stores, "medications", query)
    found = caller(stores)("get_medications", patient_id=patient_id)
    assert {drug["code"]: drug["records"] for drug in found["medications"]} == counts


def test_overlapping_prescriptions_cover_each_day_once(stores):
    query = """
        SELECT patient_id, code, count(DISTINCT day) FROM (
            SELECT *, unnest(range(start::DATE, stop::DATE, INTERVAL 1 DAY)) AS day FROM medications
            QUALIFY bool_and(stop NOT NULL) OVER (PARTITION BY patient_id, code))
        GROUP BY ALL ORDER BY count(*) - count(DISTINCT day) DESC, count(*) DESC, patient_id, code LIMIT 1"""
    [(patient_id, code, days)] = expected(stores, "medications", query)
    found = caller(stores)("get_medication_adherence", patient_id=patient_id, medication_code=code)
    assert found["days_covered"] == days


def test_the_largest_encounter_has_all_its_labs(stores):
    query = """SELECT encounter_id, count(*) FROM observations WHERE encounter_id NOT NULL
               GROUP BY ALL ORDER BY 2 DESC LIMIT 1"""
    [(encounter_id, labs)] = expected(stores, "observations", query)
    assert caller(stores)("get_encounter_detail", encounter_id=encounter_id)["totals"]["labs"] == labs
