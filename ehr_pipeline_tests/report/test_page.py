"""What the page says, read without a browser, and the files that results are read from."""

import csv
import json

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from ehr_pipeline.cli import report
from ehr_pipeline.report import files
from ehr_pipeline.report.page import write_report
from ehr_pipeline.report.tables import percent
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.report.cells import simulate, unscored
from ehr_pipeline_tests.report.reading import cards, text_of


def small(means, **options):
    return simulate(np.random.default_rng(0), means, sizes=[2] * 5, **options)


@pytest.fixture(scope="module")
def mixed(tmp_path_factory):
    """The page of a model that is finished, one that is not, one that is down, one that is stale, and a control."""
    rng, means = np.random.default_rng(0), {"graph": 0.9, "sql-t2s": 0.4}
    names = ("finished", "partial", "down", "outdated", "control/refuse")
    cells = pl.concat(simulate(rng, means, model=name, sizes=[5] * 20) for name in names)
    model = pl.col("model")
    cells = unscored(
        cells, (model == "down") | ((model == "partial") & (pl.col("approach") == "graph")), "error", "503"
    )
    cells = unscored(cells, model == "outdated", "stale", "prompt changed")
    cells = cells.with_columns(cost_usd=0.00000042, chance=0.25, refused=False, answerable=True, gt_suspect=False)
    data = {"name": "ward-7", "format": "OMOP", "patients": 200, "as_of": "2024-05-06"}
    return write_report(cells.with_columns(over_answered=False), tmp_path_factory.mktemp("mixed"), {"data": data})


def test_the_first_screen_says_what_decision_json_says(mixed):
    decisions, shown = json.loads(mixed.with_name("decision.json").read_text()), cards(mixed)
    assert {model: entry["decision"] for model, entry in decisions.items()} == {
        "finished": "ship",
        "partial": "incomplete",
        "down": "incomplete",
        "outdated": "incomplete",
    }
    for model, entry in decisions.items():
        scores = [f"{row['approach']} {row['score']:.3f}" for row in entry["ranking"] if row["shared"]]
        for words in (entry["decision"], entry["headline"], *entry["reasons"], entry["command"] or "", *scores):
            assert words in shown[model]
        assert ("Ship" in shown[model]) == (model == "finished")


def test_a_model_with_no_score_has_a_card_and_controls_are_counted_apart(mixed):
    assert "200 ended in error. The commonest error: 503." in cards(mixed)["down"]
    assert "Why they are stale: prompt changed." in cards(mixed)["outdated"]
    assert "300 of 800 planned cells of models" in text_of(mixed) and "200 of 200 cells of controls" in text_of(mixed)


def test_the_page_explains_itself(mixed):
    text = text_of(mixed)
    assert "ward-7 (OMOP; patients: 200; as of 2024-05-06)" in text and "Written 20" in text
    for explained in ("sql-t2s Text to SQL", "rs_n: the same when", "gt_suspect_rate: how often the judge doubted"):
        assert explained in text
    assert "$0.00000042" in text and "$0.0000 " not in text
    assert "The diamond is chance, 0.250" in text
    assert pl.read_csv(mixed.parent / "tables/chance.csv").rows() == [("all", 100, 0.25)]


def test_the_page_counts_the_questions_that_models_were_asked(tmp_path):
    sampled, control = small({"graph": 0.5}).head(4), small({"graph": 0.5}, model="control/refuse")
    assert "Questions: 4 " in text_of(write_report(pl.concat([sampled, control]), tmp_path, {}))


def test_the_command_reports_on_the_lenient_rubric_when_asked_and_says_so(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write(small({"graph": -1}).with_columns(lenient=0.5), tmp_path / "a.csv")
    CliRunner().invoke(report.command, ["--from", "a.csv", "--out", "out", "--metric", "lenient"])
    assert "graph 0.500" in cards(tmp_path / "out/index.html")["simulated"]
    assert "scored by the lenient rubric" in text_of(tmp_path / "out/index.html")


def test_a_suite_without_patients_speaks_of_none(tmp_path):
    cells = small({"mine": 0.9, "yours": 0.2}, tiers=(0,)).with_columns(suite=pl.lit("sums"))
    page = write_report(unscored(cells, pl.col("question_id") == "1"), tmp_path, {})
    drawn = "".join(path.read_text() for path in tmp_path.glob("figures/*.svg"))
    assert "mine" in drawn and "patients" not in drawn
    assert not any(words in text_of(page) for words in ("0 patients", "tier 0", "--tier"))


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (small({"a": 2, "b": 2, "c": 2}, tiers=(200, 2000)), ["Too close to call", "every question is tied"]),
        (
            small({"graph": 2}).head(1),
            ["nothing to compare", "It needs at least 3 approaches", "needs at least two tiers"],
        ),
        (small({"graph": 0.5}, model="control/refuse"), ["no recommendation", "is a control, not a model"]),
        (
            small({"graph": 0.5}).with_columns(score=pl.lit(None, pl.Float64), status=pl.lit("error")),
            ["0 of 10 planned"],
        ),
    ],
)
def test_what_cannot_be_computed_is_left_out_with_the_reason(tmp_path, cells, said):
    text = write_report(cells, tmp_path, {}).read_text()
    assert all(words in text for words in said) and ">nan<" not in text


@pytest.mark.parametrize("suffix", ["csv", "parquet", "jsonl"])
def test_an_export_reads_back_whole_and_holds_no_formula(tmp_path, suffix):
    answers = ["=cmd|' /C calc'!A0", "+1", "-2", "@x", "'=y", "'plain", 'a,"b"\nc', "NA", "é", "1/3"]
    cells = small({"graph": 0.5}).with_columns(answer=pl.Series(answers), latency_ms=1 / 3)
    files.write(cells, tmp_path / f"cells.{suffix}")
    assert files.read(tmp_path / f"cells.{suffix}").equals(cells)
    if suffix == "csv":
        assert not any(
            value.startswith(tuple("=+-@")) for row in csv.reader((tmp_path / "cells.csv").open()) for value in row
        )


def test_a_users_suite_keeps_its_capitals_so_that_its_export_pairs_with_the_workspace(tmp_path):
    (path := tmp_path / "a.csv").write_text("suite,qid,model,system,tier,score\nICU,q,m,a,0,1\nEHR,q,m,a,0,1\n")
    assert files.read(path)["suite"].to_list() == ["ICU", "ehr"]


def test_the_long_format_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text(
        "Results\r\n\r\nQID;Model;System;Tier;Judge\r\nq1;m;Graph;2.000;0,5\r\n;;;;\r\nq2;m;sql;2000;1\r\n", "utf-8-sig"
    )
    found = files.read(path).select("approach", "question_id", "tier", "judge", "status").rows()
    assert found[:2] == [("graph", "q1", 2000, 0.5, "answered"), ("graph", "q2", 2000, None, "missing")]
    for row, told in (
        ("q3;m;sql;200;5", "line 7: judge is 5"),
        ("q3;m;sql;2,5;1", "line 7: tier cannot be '2,5'"),
        (";m;sql;200;1", "line 7: there is no question_id"),
        ("q2;m;sql;2000;0", "line 7: this cell is also on line 6"),
    ):
        (tmp_path / "bad.csv").write_bytes(path.read_bytes() + row.encode())
        with pytest.raises(EhrError, match=told):
            files.read(tmp_path / "bad.csv")


@pytest.mark.parametrize(
    ("score", "latency", "read"),
    [
        ("0,5", "10.420", 10420),
        ("0,5", "10,420", 10.42),
        ("0,5", "1.234,5", 1234.5),
        ("0.5", "10,420", 10420),
        ("0.5", "10.420", 10.42),
        ("0.5", "1 234.5", 1234.5),
        ("1", "10,420", None),
    ],
)
def test_a_files_own_decimal_mark_settles_its_thousands(tmp_path, score, latency, read):
    (path := tmp_path / "a.csv").write_text(f"qid;model;system;tier;score;latency_ms\nq;m;a;200;{score};{latency}\n")
    if read is None:
        with pytest.raises(EhrError, match=r"line 2.*thousands or decimals"):
            files.read(path)
    else:
        assert files.read(path)["latency_ms"][0] == read


def test_a_folder_of_the_users_own_figures_is_not_overwritten(tmp_path):
    (tmp_path / "figures").mkdir()
    with pytest.raises(EhrError, match="another --out"):
        write_report(small({"graph": 0.5}), tmp_path, {})


def test_one_case_in_many_thousands_is_not_rounded_away():
    shares = (0, 0.0004, 0.004, 0.5, 0.99, 0.996, 0.9998, 1)
    assert list(map(percent, shares)) == ["0%", "0.04%", "0.4%", "50%", "99%", "99.6%", "99.98%", "100%"]
