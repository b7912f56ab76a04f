import csv

import numpy as np
import polars as pl
import pytest

from ehr_pipeline.errors import EhrError
from ehr_pipeline.report import files
from ehr_pipeline.report.page import write_report
from ehr_pipeline_tests.report.cells import simulate

ATTACK = "</script><script>document.title='run'</script><img src=x onerror=\"document.title='run'\">"


def small(means, **options):
    return simulate(np.random.default_rng(0), means, sizes=[2] * 5, **options)


def test_a_models_text_stays_text_in_a_browser_and_failed_cells_can_be_searched(tmp_path, browser):
    cells = small({"graph": 0.2}, model=f"=cmd $x_$ {ATTACK}").with_columns(answer=pl.lit(ATTACK), attempt=1)
    transcript = {"messages": [{"role": "assistant", "content": f"needle {ATTACK}"}]}
    path = write_report(cells, tmp_path, {"notes": [ATTACK]}, lambda _: [(1, transcript)])
    page, requests = browser.new_page(), []
    page.on("request", lambda request: requests.append(request.url))
    page.goto(path.as_uri())
    failed = (cells["score"] < 1).sum()
    for words, found in (("absent", 0), ("NEEDLE graph", failed)):
        page.fill("#search", words)
        assert page.inner_text("#count") == f"{found} of {failed}"
    page.click("#cells summary")
    assert f"answer: {ATTACK}" in page.inner_text("#cells") and page.title() == "ehr-pipeline report"
    assert [url for url in requests if not url.startswith("data:")] == [path.as_uri()]
    assert list(csv.reader((tmp_path / "tables/1_descriptive_means.csv").open()))[1][0].startswith("'=cmd")
    assert r"\$x\_\$ \textless{}" in (tmp_path / "tables/1_descriptive_means.tex").read_text()


@pytest.mark.parametrize(
    ("cells", "said"),
    [
        (small({"a": 2, "b": 2, "c": 2}, tiers=(200, 2000)), ["Too close to call", "every question is tied"]),
        (
            small({"graph": 0.5}).head(1),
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


def test_the_long_format_as_a_spreadsheet_saves_it(tmp_path):
    path = tmp_path / "long.csv"
    path.write_text(
        "Results\r\n\r\nQID;Model;System;Tier;Judge\r\nq1;m;Graph;2.000;0,5\r\n;;;;\r\nq2;m;sql;2000;1\r\n", "utf-8-sig"
    )
    found = files.read(path).select("approach", "question_id", "tier", "judge", "status").rows()
    assert found[:2] == [("graph", "q1", 2000, 0.5, "answered"), ("graph", "q2", 2000, None, "missing")]
    for row, told in (
        ("q3;m;sql;200;5", "line 7: judge is 5"),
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
