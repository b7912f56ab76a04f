"""Published exports of each format give their known counts, and one Synthea run gives the same facts in two formats."""

from collections import Counter
from functools import cache

import pytest

from ehr_pipeline_tests.conftest import SHARED
from ehr_pipeline_tests.records.reading import read

WITH_CODE = "(SELECT DISTINCT patient_id FROM {} WHERE {})".format
KNOWN = {
    "fhir/smart-bulk": {
        "patients": 13,
        "encounters": 1_215,
        "conditions": 555,
        "medications": 1_745,
        "notes": 1_215,
        "observations": 0,
    },
    "fhir/synthea-paired/fhir": {
        "patients": 10,
        "encounters": 317,
        "conditions": 237,
        "medications": 107,
        "procedures": 689,
        "observations": 2_621,
        "notes": 317,
    },
    "fhir/us-core": {"patients": 4, "patients WHERE gender = 'F'": 2, "patients WHERE gender = 'M'": 2},
    "fhir/mimic": {
        "patients": 100,
        "encounters": 637,
        "conditions WHERE date_precision = 'encounter'": 5_051,
        WITH_CODE(
            "conditions",
            "code = '4019' AND encounter_id IN (SELECT id FROM encounters WHERE encounter_class = 'inpatient')",
        ): 41,
    },
    "omop/Synthea27Nj_5.4.zip": {
        "patients": 28,
        "encounters": 1_791,
        "conditions WHERE code_system = 'SNOMED'": 470,
        "medications WHERE code_system = 'RxNorm'": 883,
        "observations": 10_040 + 8_099,
        WITH_CODE("conditions", "code = '444814009'"): 23,
        WITH_CODE("conditions", "code = '195662009'"): 16,
        WITH_CODE("medications", "code = '313782'"): 15,
    },
    "omop/mimic": {
        "patients WHERE medication_history = 'inpatient orders only'": 96,  # 81 rows belong to outpatient visits
        "encounters": 852,
        "conditions WHERE status = 'unknown'": 16_441,
        "medications WHERE status = 'ended'": 18_227,
        "medications": 18_229,
        "observations": 0,
    },
    "mimic-iv-demo": {
        "patients": 100,
        "patients WHERE death_date NOT NULL": 31,
        "encounters WHERE encounter_class = 'inpatient'": 275,
        "encounters WHERE encounter_class = 'inpatient' AND patient_id = '10014354'": 20,
        "conditions": 4_506,
        "procedures": 722,
        "medications": 18_087 - 2_843,  # without the diluents and containers
        "medications WHERE code = 'bag' OR status <> 'ended'": 0,
        "observations WHERE code_system = 'MIMIC-lab'": 107_727,
        "observations WHERE code_system = 'MIMIC-lab' AND encounter_id IS NULL": 28_420,
        "observations WHERE code_system = 'MIMIC-lab' AND value IS NULL": 12_481 + 1,  # and a bound in the comments
        WITH_CODE("conditions", "code_system = 'ICD9CM' AND code = '4019'"): 41,
        WITH_CODE("conditions", "code_system = 'ICD10CM' AND code = 'I10'"): 17,
        WITH_CODE("conditions", "code IN ('4019', 'I10')"): 53,
        WITH_CODE("medications", "code = 'warfarin'"): 23,
        """(FROM observations WHERE patient_id = '10014354' AND code = '50912' ORDER BY date DESC LIMIT 1)
           WHERE value = 1.1 AND date::DATE = '2150-10-08'""": 1,
    },
}


@pytest.fixture(scope="module")
def published(tmp_path_factory):
    @cache
    def once(name):
        if not (SHARED / name).exists():
            pytest.skip("the published exports are absent")
        zone = "America/New_York" if name.endswith("paired/csv") else None  # whose times are written in UTC
        return read(SHARED / name, tmp_path_factory.mktemp("published"), time_zone=zone)

    return once


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.shared if "mimic" in name else ()) for name in KNOWN]
)
def test_a_published_export_gives_its_known_counts(published, name):
    counts = ", ".join(f"(SELECT count(*) FROM {source})" for source in KNOWN[name])
    [found] = published(name).rows(counts, "(SELECT 1)")
    assert dict(zip(KNOWN[name], found, strict=True)) == KNOWN[name]


# Each expression undoes one way in which Synthea writes a fact differently. docs/formats.md lists them.
def _without_commas(column):
    return f"replace({column}, ',', ' ')"


CODED = f"patient_id, code, code_system, {_without_commas('description')}"
REASON = f"reason_code, {_without_commas('reason_description')}"
PAIRED = {
    "patients": """id, first_name, last_name, birth_date, death_date, gender, race, ethnicity, city, as_of,
        coalesce(marital_status, 'S'), replace(state, 'Massachusetts', 'MA')""",
    "organizations": f"id, {_without_commas('name')}, city, state",
    "providers": "id, organization_id, name, gender, replace(upper(specialty), ' PHYSICIAN', '')",
    "encounters": f"""id, {CODED}, {REASON}, provider_id, organization_id, start, stop,
        CASE WHEN encounter_class IN ('wellness', 'outpatient', 'urgentcare') THEN 'ambulatory'
             WHEN encounter_class = 'snf' THEN 'inpatient' ELSE encounter_class END""",
    "conditions": f"{CODED}, encounter_id, start, stop, status",
    "medications": f"{CODED}, {REASON}, encounter_id, start, status",
    "procedures": f"{CODED}, {REASON}, encounter_id, start, stop",
    "allergies": f"{CODED}, start, stop, status",
    "observations": f"{CODED}, encounter_id, date, nullif(unit, '{{nominal}}')",
}


def paired_rows(published, table, columns):
    """The CSVs have one patient more, and three scores of quality of life that Synthea does not write as FHIR."""
    fhir, csv = published("fhir/synthea-paired/fhir"), published("fhir/synthea-paired/csv")
    in_both = {"patients": "id NOT LIKE '0432d0f1-%'", "organizations": "true", "providers": "true"}.get(
        table, "patient_id NOT LIKE '0432d0f1-%' AND code NOT IN ('QALY', 'DALY', 'QOLS')"
    )
    return fhir.rows(columns, table), csv.rows(columns, f"{table} WHERE {in_both}")


@pytest.mark.parametrize("table", PAIRED)
def test_one_synthea_run_gives_the_same_records_from_fhir_as_from_csv(published, table):
    from_fhir, from_csv = paired_rows(published, table, PAIRED[table])
    assert from_fhir
    assert Counter(from_fhir) == Counter(from_csv)


def test_its_values_differ_only_by_rounding(published):
    """The CSVs keep one decimal, and the bundles five digits."""
    columns = "patient_id, date, code, coalesce(value, try_cast(value_text AS DOUBLE)) AS number, "
    columns += f"CASE WHEN number IS NULL THEN {_without_commas('value_text')} END"
    for (*fhir, in_fhir, fhir_text), (*csv, in_csv, csv_text) in zip(
        *paired_rows(published, "observations", columns), strict=True
    ):
        assert (fhir, fhir_text) == (csv, csv_text)
        assert in_fhir == in_csv or in_fhir == pytest.approx(in_csv, abs=0.0501, rel=5e-5)
