"""What every format shares: the chart's clock, "now", standing, absence, dosage and values that cannot be true."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.records import dosage, provenance, tidy
from ehr_pipeline_tests.records.reading import read

VISIT = "id,patient_id,start,stop,encounter_class\nstay,a,2024-05-28 10:00,2024-06-01 14:00,inpatient\n"


@pytest.fixture
def of(tmp_path):
    def read_tables(time_zone=None, **tables):
        export = tmp_path / "export"
        export.mkdir(exist_ok=True)
        for table, text in (
            {"patients": "id,death_date\na,\nb,\ndead,2023-01-01\n", "encounters": VISIT} | tables
        ).items():
            (export / f"{table}.csv").write_text(text)
        return read(export, tmp_path, time_zone=time_zone)

    return read_tables


@pytest.mark.parametrize(
    ("written", "zone", "start"),
    [
        ("2024-03-05T19:30:00-08:00", None, "2024-03-05 19:30:00"),
        ("2024-03-06T03:30:00Z", None, "2024-03-06 03:30:00"),
        ("2024-03-06T03:30:00Z", "America/Los_Angeles", "2024-03-05 19:30:00"),
        ("2024-07-06 03:30:00", "America/Los_Angeles", "2024-07-05 20:30:00"),
        ("2024-03-06 00:00:00", "America/Los_Angeles", "2024-03-06"),
        ("2024-03-06", "America/Los_Angeles", "2024-03-06"),
    ],
)
def test_a_time_is_on_the_charts_own_clock(of, written, zone, start):
    found = of(
        zone, encounters=f"id,patient_id,start\n1,a,{written}\n", conditions=f"patient_id,start,code\na,{written},1\n"
    )
    assert found.rows("start", "encounters") == [(start,)]
    assert found.rows("start", "conditions") == [(start[:10],)]


def test_no_one_future_date_moves_now(of):
    visits = "".join(f"{day},{day},2024-06-{day:02}\n" for day in range(1, 13))
    found = of(
        patients="id,death_date\n1,2024-12-31\n" + "".join(f"{day},\n" for day in range(2, 13)),
        encounters=f"id,patient_id,start\n{visits}mistyped,2,2042-06-01\n",
        medications="patient_id,start,description\n3,2024-06-30,Post-dated\n",
    )
    assert found.rows("DISTINCT as_of", "patients") == [("2024-06-12",)]


def test_one_rule_gives_each_order_its_standing(of):
    orders = {
        "a,,2024-01-01,,,": ("active", None),
        "a,,2024-01-01,2024-09-01,,": ("active", "2024-09-01"),
        "a,,2024-01-01,2024-02-01,,": ("ended", "2024-02-01"),
        "a,,2024-01-01,2024-09-01,ended,": ("ended", None),
        "a,,2024-01-01,2024-09-01,unknown,": ("unknown", "2024-09-01"),
        "a,,2024-01-01,2024-06,active,": ("active", "2024-06-30"),
        "a,,2024-01-01,2024,,": ("unknown", "2024-12-31"),
        "a,,2025-01-01,,active,": ("unknown", None),
        "a,stay,2024-05-29,2024-06-03,active,inpatient": ("ended", "2024-06-01 14:00:00"),
        "a,stay,2024-06-02 08:00,2024-06-01 20:00,,inpatient": ("ended", "2024-06-01 20:00:00"),
        "a,stay,2024-05-29,,,": ("active", None),
        "dead,,2020-01-01,,active,": ("ended", None),
    }
    rows = "".join(f"{number:02},{order}\n" for number, order in enumerate(orders))
    found = of(medications=f"description,patient_id,encounter_id,start,stop,status,setting\n{rows}")
    assert (
        dict(zip(orders, (row[1:] for row in found.rows("description, status, stop", "medications")), strict=True))
        == orders
    )


def test_death_resolves_no_diagnosis(of):
    found = of(
        conditions="patient_id,start,description,status\ndead,2020-01-01,Billed,unknown\ndead,2020-01-01,Listed,\n"
    )
    assert found.rows("description, status", "conditions") == [("Billed", "unknown"), ("Listed", "ended")]


def test_none_known_not_asked_and_not_exported_are_kept_apart(of):
    found = of(
        allergies="patient_id,description\na,NKDA\nb,Patient not asked\ndead,No known allergies\ndead,Peanut\n",
        medications="patient_id,description,setting\na,Heparin,inpatient\nb,No known medications,\n",
    )
    assert found.rows("id, allergy_history, medication_history, condition_history", "patients") == [
        ("a", "none known to drugs", "inpatient orders only", "not in this export"),
        ("b", "not asked", "none known", "not in this export"),
        ("dead", None, "inpatient orders only", "not in this export"),
    ]
    assert found.rows("description", "allergies") == [("Peanut",)]


def test_things_that_share_a_placeholder_code_keep_their_names(of):
    found = of(medications="patient_id,code,description\na,0,Heparin\nb,0,Insulin\n")
    assert found.rows("code, description", "concepts") == [("heparin", "Heparin"), ("insulin", "Insulin")]


def test_two_things_that_share_a_local_code_keep_their_names(of):
    names = [
        ("M1", "Warfarin 5 mg"),
        ("M1", "Warfarin 5 mg"),
        ("M1", "Aspirin"),
        ("M2", "Senna 8mg"),
        ("M2", "SENNA 8 MG"),
    ]
    found = of(
        medications="patient_id,code,description,start\n"
        + "".join(f"a,{code},{name},2024-01-0{day}\n" for day, (code, name) in enumerate(names, 1)),
        encounters="id,patient_id,start,reason_code,reason_description\n1,a,2024-06-01,P1,Asthma\n",
        conditions="patient_id,code,description\na,P1,Gout\na,44054006,Diabetes\nb,44054006,T2DM\n",
    )
    assert found.rows("code_system, code, description", "concepts") == [
        ("SNOMED", "44054006", "Diabetes"),
        ("local", "M2", "SENNA 8 MG"),
        ("text", "aspirin", "Aspirin"),
        ("text", "asthma", "Asthma"),
        ("text", "gout", "Gout"),
        ("text", "warfarin 5 mg", "Warfarin 5 mg"),
    ]
    assert found.remarks("medications")["kept by name, since their local code has another name too"] == 3


def test_a_later_patients_name_for_a_local_code_changes_nothing_for_earlier_ones(of, monkeypatch):
    monkeypatch.setattr(tidy, "ALWAYS_READ", 1)
    found = of(patients="id\na\nb\n", conditions="patient_id,code,description\na,P1,Gout\nb,P1,Asthma\n")
    assert found.rows("patient_id, code", "conditions") == [("a", "P1"), ("b", "asthma")]


def test_a_value_that_cannot_be_true_is_kept_with_a_doubt(of):
    values = [
        "a,2024-01-01,Weight,80,kg",
        "a,2024-01-10,Weight,81,kg",
        "a,2024-01-19,Weight,40,kg",
        "b,2020-01-01,Weight,120,kg",
        "b,2024-01-01,Weight,65,kg",
        "b,2024-01-01,Heart rate,880,/min",
    ]
    found = of(observations="patient_id,date,description,value,unit\n" + "\n".join(values) + "\n")
    assert found.rows("value", "observations WHERE doubt NOT NULL") == [(40,), (880,)]
    assert found.rows("count(*)", "observations") == [(6,)]


def test_a_record_is_traced_to_its_row(of):
    found = of(allergies="patient_id,description\na,Latex\nb,Peanut\n")
    [(peanut,)] = found.rows("id", "allergies WHERE description = 'Peanut'")
    assert provenance.sources(found.records.folder, [peanut, "stay", "nothing"]) == [
        "encounters stay: encounters.csv, row 1 below the header",
        f"allergies {peanut}: allergies.csv, row 2 below the header",
    ]


def test_routes_and_frequencies_are_as_clinicians_write_them():
    routes = {"IV DRIP": "IV", "Intravenous route": "IV", "p.o.": "PO", "po/ng": "PO/NG", "DWELL": "DWELL"}
    frequencies = {"2 per 1 d": "BID", "every 6 hours as needed": "q6h PRN", "PRN": "PRN", "with meals": "with meals"}
    assert {written: dosage.route(written) for written in routes} == routes
    assert {written: dosage.frequency(written) for written in frequencies} == frequencies


@given(st.lists(st.sampled_from(["iv", "Oral", "/", " ", "route", "q6h", "prn", "daily", "x"])).map("".join))
def test_a_usual_route_is_its_own_usual_name(written):
    assert dosage.route(dosage.route(written)) == dosage.route(written)
