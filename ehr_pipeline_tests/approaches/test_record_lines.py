"""Records as the lines of a prompt."""

from ehr_pipeline.approaches.record_lines import LineWriter


def record(code, system="LOINC", description="Glucose", **fields):
    given = {"id": "r", "start": "2020-01-31T08:30:00", "date_precision": None, "encounter_id": "e", "value": "5"}
    return given | {"code": code, "code_system": system, "description": description} | fields


def written(kind, *rows):
    writer = LineWriter()
    return [writer.line(kind, row)[0] for row in rows]


def test_a_code_is_given_wherever_the_concept_changes_and_its_system_where_that_is_unusual():
    rows = record("2339-0"), record("2339-0", encounter_id="f"), record("2345-7"), record("2345-7", "local")
    assert written("observation", *rows) == [
        "observation|Glucose [2339-0]|2020-01-31 08:30|5|v1",
        "observation|Glucose|2020-01-31 08:30|5|v2",
        "observation|Glucose [2345-7]|2020-01-31 08:30|5|v1",
        "observation|Glucose [local 2345-7]|2020-01-31 08:30|5|v1",
    ]


def test_a_visit_repeats_its_day_only_if_it_ends_on_another():
    stops = "2020-01-31T09:00:00", "2020-02-01T09:00:00", None
    visits = (record("emergency", description="Visit", value=None, stop=stop) for stop in stops)
    assert [line.split("|")[2] for line in written("visit", *visits)] == [
        "2020-01-31 08:30 to 09:00",
        "2020-01-31 08:30 to 2020-02-01 09:00",
        "2020-01-31 08:30",
    ]
