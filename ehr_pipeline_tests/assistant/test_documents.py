"""Documents and plots of the bundled sample's patients."""

from datetime import datetime

import polars as pl

from ehr_pipeline.assistant import documents, ranges
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.patient import latest_of_each, record_of
from ehr_pipeline.assistant.safety.verdict import Verdict
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.web import timeline


def chart_with(stores, condition):
    rows = pl.read_parquet(stores.tier.parquet("conditions")).filter(pl.col("stop").is_null(), description=condition)
    return Chart.open(stores, rows["patient_id"].min())


def test_only_what_is_social_is_left_off_the_problems_and_it_is_named(sample_stores):
    for finding in ("At risk for suicide (finding)", "History of renal transplant (situation)"):
        assert f"\n- {finding}, since" in documents.write("referral", chart_with(sample_stores, finding), Verdict())
    text = documents.write("soap", chart_with(sample_stores, "Full-time employment (finding)"), Verdict())
    [line] = [line for line in text.splitlines() if "Full-time employment" in line]
    assert line.startswith("Left out as social circumstances: ")


def test_every_test_is_listed_with_the_abnormal_first(sample_stores):
    chart = chart_with(sample_stores, "History of renal transplant (situation)")
    text = documents.write("referral", chart, Verdict())
    lines = [line for line in text.splitlines() if "[obs-" in line]
    marked = ["(high)" in line or "(low)" in line for line in lines]
    assert len(lines) == len({each["code"] for each in chart.records("observation")}) > 20
    assert any(marked) and marked == sorted(marked, reverse=True) and "earlier procedures." in text


def test_a_range_holds_only_for_its_own_test_and_unit():
    for description, value, unit, expected in (
        ("Diastolic Blood Pressure", 115.0, "mm[Hg]", "high"),
        ("Systolic blood pressure", 128.0, "mm[Hg]", ""),
        ("Cholesterol in HDL [Mass/volume] in Serum or Plasma", 31.0, "mg/dL", "low"),
        ("Glucose", 5.4, "mmol/L", ""),
        ("Glucose [Mass/volume] in Urine by Test strip", 1.0, "mg/dL", ""),
    ):
        assert ranges.abnormality({"code": "", "description": description, "value": value, "unit": unit}) == expected


def test_the_first_plots_are_of_values_that_vary(sample_stores):
    chart = chart_with(sample_stores, "Essential hypertension (disorder)")
    plots = timeline.series([each for each in chart.records("observation") if isinstance(each["value"], float)])
    assert all(len({lab["value"] for lab in labs}) > 1 for labs in list(plots.values())[:3])


def test_a_stopped_drug_is_listed_with_its_last_stop_and_an_open_order_is_not_known(sample_stores):
    chart = chart_with(sample_stores, "Essential hypertension (disorder)")
    order = chart.records("medication")[0] | {"status": "ended"}
    long = order | {"id": "long", "start": datetime(2020, 1, 1), "stop": datetime(2020, 3, 1)}
    short = order | {"id": "short", "start": datetime(2020, 2, 1), "stop": datetime(2020, 2, 2)}
    unknown = long | {"stop": None, "status": "unknown"}
    assert latest_of_each(chart, [long, short]) == [long] and latest_of_each(chart, [unknown, short]) == [unknown]
    assert timeline.span(chart, "medication", unknown)["state"] == "not known whether ended"


def test_the_gate_reads_the_charts_results_and_age(sample_stores):
    gate, results = Gate(), pl.read_parquet(sample_stores.tier.parquet("observations")).sort("date")
    latest = results.filter(code="33914-3").group_by("patient_id").last().sort("date", "patient_id")
    row = latest.filter(pl.col("value") < 30).row(-1, named=True)
    record = record_of(Chart.open(sample_stores, row["patient_id"]), gate.names)
    assert record.header["eGFR"].startswith(str(row["value"])) and row["id"] in record.header["eGFR"]
    assert {"age", "sex", "weight", "pregnancy", "allergies", "potassium", "INR", "ALT"} <= record.header.keys()
    flags = gate.check_prose("", "Start valacyclovir 1 g tid.", record).raised
    assert any(flag.level == "halt" and f"eGFR {row['value']:g}" in flag.rationale for flag in flags)


def test_a_result_that_is_a_bound_counts(sample_stores):
    class WithBound(Chart):
        def records(self, kind, keys=None):
            egfr = {"id": "obs-1", "code_system": "LOINC", "code": "33914-3", "description": "eGFR", "unit": "mL/min"}
            return [egfr | {"date": self.as_of, "value": "<30"}] if kind == "observation" else []

    gate, patient = Gate(), chart_with(sample_stores, "Essential hypertension (disorder)").patient
    record = record_of(WithBound(sample_stores, patient), gate.names)
    assert record.header["eGFR"].startswith("<30")
    assert gate.check_prose("", "Start metformin 500 mg daily.", record).verdict == "halt"
