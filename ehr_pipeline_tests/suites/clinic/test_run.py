"""The suite as a user runs it, on the real stores."""

import polars as pl
import pytest

import ehr_pipeline
from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.report import files
from ehr_pipeline.study.scores import Scoresheet
from ehr_pipeline.suites.clinic import obstacles, steps
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.conftest import SHARED, TINY
from ehr_pipeline_tests.project import Project
from ehr_pipeline_tests.report.cells import complete
from ehr_pipeline_tests.suites.clinic.conftest import build_of


@pytest.mark.slow
def test_a_run_confirms_the_gold_and_ends_in_a_report_on_the_obstacles(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    chosen = {"suites": ["clinic"], "approaches": ["hybrid"], "models": ["control/reference"]}
    results = ehr_pipeline.run(data=TINY, sensitive=False, sample=4, twins=True, **chosen)
    asked, twins = (results.cells.filter(pl.col("twin_of").is_null() == wanted) for wanted in (True, False))
    assert len(asked) == 4 and len(twins) == asked["obstacles"].str.split("; ").list.len().sum()
    assert results.cells.select("approach", "score").unique().rows() == [("clinic-hybrid", 1.0)]
    assert "What each obstacle costs" in results.report.read_text("utf-8")
    assert pl.read_csv(results.report.parent / "tables/clinic_obstacle_costs.csv")["n"].sum() == len(twins)
    # No command that serves or shows a user's patients can pick the copy with invented notes.
    assert Manifest.read(Workspace(tmp_path / ".ehr")).holding("graph_store") == {}


def cells_with_twins():
    rows = []
    for number in range(4):
        question = {"question_id": f"q{number}", "template": f"t{number}"}
        rows.append(question | {"obstacles": "held-out-words; notes", "twin_of": None, "score": float(number == 0)})
        for left, score in (("notes", number == 0), ("held-out-words", number < 3)):
            twin = {"question_id": f"q{number}-{left}", "obstacles": left, "twin_of": f"q{number}"}
            rows.append(question | twin | {"score": float(score)})
    same = {"suite": pl.lit("clinic"), "model": pl.lit("control/reference"), "approach": pl.lit("any")}
    return complete(pl.DataFrame(rows).with_columns(**same), "obstacles")


def test_a_report_on_an_export_alone_has_the_section_on_obstacles(tmp_path):
    files.write(cells_with_twins(), tmp_path / "cells.csv")
    Project(tmp_path).ehr("report", "--from", "cells.csv", "--out", "report")
    assert "What each obstacle costs" in (tmp_path / "report/index.html").read_text("utf-8")
    assert pl.read_csv(tmp_path / "report/tables/clinic_obstacle_costs.csv")["cost"].to_list() == [0.5, 0.0]


def test_an_obstacle_costs_what_its_twin_gains_and_twins_count_in_no_mean():
    sheet = Scoresheet.of(cells_with_twins())
    costs, _, terms = obstacles.sections(sheet)["Obstacles"]
    assert costs.frame.select("obstacle", "with_it", "without_it", "cost").rows() == [
        ("notes", 0.25, 0.75, 0.5),
        ("held-out-words", 0.25, 0.25, 0.0),
    ]
    assert terms.frame.select("terms", "n", "mean").rows() == [("held out", 4, 0.25)]
    assert sheet.scored["y"].mean() == 0.25


def test_patients_who_cannot_be_asked_about_are_named_as_the_cause(tmp_path):
    (tmp_path / "data").mkdir()
    for path in TINY.glob("*.csv"):
        (tmp_path / "data" / path.name).write_bytes(path.read_bytes())
    people = pl.read_csv(TINY / "patients.csv", infer_schema=False)
    people.with_columns(DEATHDATE=pl.lit("2030-01-01")).write_csv(tmp_path / "data/patients.csv")
    with pytest.raises(ehr_pipeline.EhrError, match="none of these patients: 4 have died"):
        build_of(tmp_path / "home", data=tmp_path / "data").folder(steps.clinic_layer)


@pytest.mark.shared
@pytest.mark.parametrize(
    ("data", "tiers"),
    [
        (None, []),
        ("synthea/v2-ma-113", [30, 113]),
        ("fhir/smart-bulk", []),
        ("omop/Synthea27Nj_5.4.zip", []),
        ("mimic-iv-demo", []),
    ],
)
def test_the_reference_gives_the_gold_on_every_format(tmp_path, data, tiers):
    if data and not (SHARED / data).exists():
        pytest.skip("the third-party data is absent")
    build = build_of(tmp_path, data=data and SHARED / data, tiers=tiers)
    assert sum(not each.twin_of for each in read_bank(build.folder(steps.clinic_questions)).questions) > 100
    build.folder(steps.clinic_sql_store)
    assert [check.run(build).problems for check in steps.CHECKS] == [[], []]
