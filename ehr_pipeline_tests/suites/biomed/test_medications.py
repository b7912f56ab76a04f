"""Linking the medications of records that are not Synthea's."""

from ehr_pipeline.records import engine
from ehr_pipeline.suites.biomed.readers.graphs import link_medications

TABLES = {
    "drugs": "FROM (VALUES ('D1', 'Warfarin', ['Coumadin']), ('D2', 'Metformin', [])) t(id, name, synonyms)",
    "concepts": """
        SELECT 'medication' AS kind, '1' AS code, *
        FROM (VALUES ('A|1', 'Warfarin'), ('B|1', 'Metformin')) t(concept, description)""",
    "patients": """
        SELECT *, NULL::TEXT AS first_name, NULL::DATE AS death_date FROM (VALUES
            ('active', 'Ash', 'living', DATE '2150-01-01'), ('ended', 'Birch', 'living', DATE '2150-01-01'),
            ('dead', 'Cedar', 'deceased', DATE '2150-01-01'), ('early', NULL, 'living', DATE '2110-01-01')
        ) t(id, last_name, vital_status, as_of)""",
    "medications": """
        SELECT *, '1' AS code FROM (VALUES
            ('active', 'A|1', 'active', NULL), ('ended', 'A|1', 'ended', NULL), ('dead', 'A|1', 'ended', NULL),
            ('early', 'B|1', 'active', DATE '2110-06-01'), ('early', 'A|1', 'unknown', NULL)
        ) t(patient_id, concept, status, stop)""",
}


def test_a_drug_is_taken_if_its_standing_is_active(tmp_path):
    with engine.connect() as db:
        for name, query in TABLES.items():
            engine.save(db, query, tmp_path / f"{name}.parquet")
    link_medications(tmp_path, tmp_path, tmp_path)
    with engine.connect(tmp_path) as db:
        taken = "SELECT name, drug_id FROM takes JOIN ingredients USING (code) JOIN people ON id = patient_id"
        assert sorted(db.execute(taken).fetchall()) == [("Ash", "D1"), ("early", "D2")]
