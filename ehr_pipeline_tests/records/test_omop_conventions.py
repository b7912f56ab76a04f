"""What the OMOP CDM's conventions make a row mean. Each row's number stands for its case."""

from contextlib import closing

import pytest

from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.stores.graph import load
from ehr_pipeline.stores.graph.store import Graph
from ehr_pipeline.tools.terms import vocabularies
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.records.reading import read, write_table

NAMES = {
    1: "Lupus nephritis",
    2: "Disorder of kidney",
    3: "Warfarin",
    4: "Potassium",
    5: "Allergy to sulfonamide",
    6: "Peanut allergy",
    7: "Propensity to adverse reactions to drug",
    8: "Family history of peanut allergy",
    9: "Intravenous",
}
STAY, VISIT, ONGOING = 1, 2, 3
CONDITIONS = {
    # start, end, type, status, visit: stop, status, doubt
    f"2023-06-01,2023-06-01,32817,,{VISIT}": (None, "unknown", None),
    f"2023-03-02,2023-03-05,32817,,{STAY}": (None, "unknown", None),
    "2023-03-01,2023-03-31,32810,,": (None, "unknown", None),
    f"2023-03-01,2023-04-10,32817,,{STAY}": ("2023-04-10", "ended", None),
    f"2023-03-01,2023-03-05,32840,,{STAY}": ("2023-03-05", "ended", None),
    "2023-03-01,,32840,,": (None, "active", None),
    "2023-03-01,,32817,32906,": (None, "ended", None),
    "2023-03-01,,32817,32899,": (None, "unknown", "unconfirmed"),
}
EXPOSURES = {
    # start, end, verbatim end, type, visit, days' supply, refills, stop reason: stop, status, setting
    f"2023-06-01,2023-06-01,,32838,{VISIT},,,": (None, "unknown", None),
    "2023-01-01,2023-01-30,,32838,,,,": (None, "unknown", None),
    "2023-01-01,2023-01-30,,32838,,30,,": ("2023-01-30", "ended", None),
    "2023-01-01,2023-01-01,2023-02-10,32838,,,,": ("2023-02-10", "ended", None),
    "2023-01-01,2023-01-01,,32838,,,,Bleeding": (None, "ended", None),
    "2023-05-01,2023-05-30,,32838,,30,5,": (None, "active", None),
    "2023-01-01,2023-01-30,,32838,,30,1,": (None, "unknown", None),
    f"2023-03-02,2023-03-02,,32818,{STAY},,,": ("2023-03-02", "ended", "inpatient"),
    f"2023-03-02,2023-03-06,,32838,{STAY},,,": ("2023-03-05", "ended", "inpatient"),
    f"2023-03-05,2023-09-05,,32838,{STAY},,,": ("2023-09-05", "active", None),
    f"2023-03-05,2023-03-05,,32838,{STAY},,,": (None, "unknown", None),
    f"2023-03-02,2023-03-02,,32830,{STAY},,,": (None, "unknown", None),
}
DOSAGES = {
    # type, quantity, unit, sig, route, route's source value: dose, unit, frequency, route
    "32818,2.5,mg,,9,7": (2.5, "mg", None, "IV"),
    "32838,90,TAB,,4132161,": (None, None, None, "PO"),
    "32838,90,,Take 2 tablets (10 mg) by mouth twice daily for pain.,,": (2, "tablet", "BID", None),
    "32838,,,Take 10 mg daily for 3 days then 5 mg daily,,": (None, None, None, None),
    "32838,,,1-2 tabs q6h,,": (None, None, None, None),
}
RESULTS = {
    # time, number, source value, unit: time, value, text, unit
    "18:00:00,4.1,,NA": ("2023-06-01 18:00:00", 4.1, None, None),
    "8:05,,6.5,mmol/L": ("2023-06-01 08:05:00", 6.5, None, "mmol/L"),
    ",10,GREATER THAN 10,": ("2023-06-01", None, ">10", None),
    ",2,<=2.0,": ("2023-06-01", None, "<=2.0", None),
}
OBSERVATIONS = {
    # concept, value's concept, value's string, value's source value: the allergy
    "439224,0,,CEFAZOLIN": "CEFAZOLIN",
    "40772948,3,,": "Warfarin",
    "7,3,,": "Warfarin",
    "5,4188539,,": "Allergy to sulfonamide",
    "6,,,": "Peanut allergy",
    "1340204,5,,": "Allergy to sulfonamide",
    "5,4188540,,": None,
    "6,,denies,": None,
    "8,,,": None,
    "1340204,1,,": None,
}


@pytest.fixture(scope="module")
def omop(tmp_path_factory):
    export = tmp_path_factory.mktemp("export")

    def write(table, header, rows, before=""):
        write_table(export / f"{table}.csv", header, *(f"{before}{row}" for row in rows))

    write("person", "person_id,year_of_birth", [f"{person},1950" for person in (1, 2, 3, 4)])
    write("death", "person_id,death_date,death_datetime", ["2,2023-12-31,", "3,2022-12-31,2022-12-31 14:00:00"])
    concepts = [f"{concept},{name},SNOMED,c{concept}" for concept, name in NAMES.items()]
    write("concept", "concept_id,concept_name,vocabulary_id,concept_code", concepts)
    write("concept_ancestor", "ancestor_concept_id,descendant_concept_id", ["1,1", "2,1"])
    write(
        "visit_occurrence",
        "person_id,visit_occurrence_id,visit_concept_id,visit_start_date,visit_end_date,visit_type_concept_id",
        [
            f"1,{STAY},9201,2023-03-01,2023-03-05,",
            f"1,{VISIT},9202,2023-06-01,2023-06-01,",
            f"4,{ONGOING},9201,2023-05-30,2023-06-01,32220",
        ],
    )
    write(
        "condition_occurrence",
        "person_id,condition_concept_id,condition_source_value,condition_source_concept_id,condition_start_date,"
        "condition_end_date,condition_type_concept_id,condition_status_concept_id,visit_occurrence_id",
        [*(f"1,1,,,{row}" for row in CONDITIONS), "4,0,V200,801,2023-01-01,,,,", "4,0,V200,802,2023-01-01,,,,"],
    )
    write(
        "drug_exposure",
        "person_id,drug_concept_id,drug_exposure_start_date,drug_exposure_end_date,verbatim_end_date,"
        "drug_type_concept_id,visit_occurrence_id,days_supply,refills,stop_reason,"
        "quantity,dose_unit_source_value,sig,route_concept_id,route_source_value",
        [
            *(f"1,3,{row},,,,," for row in EXPOSURES),
            *(f"4,3,2023-01-01,,,{row.replace(',', ',,,,,', 1)}" for row in DOSAGES),
            "2,3,2023-01-01,,,32869,,-30,,,,,,,",
        ],
    )
    write(
        "measurement",
        "person_id,measurement_concept_id,measurement_date,measurement_time,value_as_number,value_source_value,"
        "unit_source_value",
        RESULTS,
        before="1,4,2023-06-01,",
    )
    write(
        "observation",
        "observation_date,person_id,observation_concept_id,value_as_concept_id,value_as_string,value_source_value",
        [*(f"1,{row}" for row in OBSERVATIONS), "2,439224,0,NKDA,", "3,43530807,4188540,,"],
        before="2022-06-01,",
    )
    return read(export, tmp_path_factory.mktemp("omop"))


def by_case(omop, cases, columns, source):
    return dict(zip(cases, (row[1:] for row in omop.rows(f"source_row::INTEGER, {columns}", source)), strict=True))


def test_a_condition_has_ended_only_if_its_end_is_not_that_of_its_visit_or_claim(omop):
    assert by_case(omop, CONDITIONS, "stop, status, doubt", "conditions WHERE patient_id = '1'") == CONDITIONS


def test_an_end_that_the_model_demands_is_no_end_and_an_order_for_a_stay_ends_with_it(omop):
    assert by_case(omop, EXPOSURES, "stop, status, setting", "medications WHERE patient_id = '1'") == EXPOSURES
    assert omop.left_out("medications") == {"that reverse a claim": 1}


def test_a_dose_is_that_of_an_administration_or_of_a_simple_sig(omop):
    assert by_case(omop, DOSAGES, "dose, dose_unit, frequency, route", "medications WHERE patient_id = '4'") == DOSAGES


def test_a_result_keeps_its_time_and_a_bound_is_no_number(omop):
    assert by_case(omop, RESULTS, "date, value, value_text, unit", "observations WHERE code = 'c4'") == RESULTS


def test_an_allergy_is_found_however_it_is_modelled_unless_it_is_denied(omop):
    found = dict(omop.rows("source_row::INTEGER, description", "allergies"))
    assert {case: found.get(row) for row, case in enumerate(OBSERVATIONS, 1)} == OBSERVATIONS
    assert omop.rows("id, allergy_history", "patients WHERE allergy_history NOT NULL") == [
        ("2", "none known to drugs"),
        ("3", "none known"),
    ]


def test_a_death_put_on_31_december_has_no_day_and_a_stay_that_goes_on_has_no_end(omop):
    assert omop.rows("id, death_date, as_of", "patients WHERE vital_status = 'deceased'") == [
        ("2", None, "2023-06-01"),
        ("3", "2022-12-31", "2023-06-01"),
    ]
    assert omop.rows("id", "encounters WHERE stop IS NULL") == [(str(ONGOING),)]


def test_one_source_value_of_two_source_concepts_is_two_codes(omop):
    assert omop.rows("code", "conditions WHERE patient_id = '4'") == [("V200#801",), ("V200#802",)]


def test_a_term_finds_what_the_exports_hierarchy_puts_under_it(omop, tmp_path):
    assert omop.rows("code, ancestors", "concepts WHERE ancestors NOT NULL") == [
        ("c1", ["SNOMED|c2|Disorder of kidney"])
    ]
    (tmp_path / "graph").mkdir()
    load.load(cut_tier(Workspace(tmp_path), omop.records, 4), tmp_path / "graph")
    with closing(Graph(tmp_path / "graph")) as graph:
        assert vocabularies(graph)["condition"].match("disorder of kidney").keys == ["SNOMED|c1"]
