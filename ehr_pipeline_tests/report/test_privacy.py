"""What a report and a comparison show of sensitive records."""

import json
import os

import numpy as np
import polars as pl
from click.testing import CliRunner

from ehr_pipeline.cli import compare, report
from ehr_pipeline.report import files
from ehr_pipeline.report.page import write_report
from ehr_pipeline.report.privacy import shareable_results
from ehr_pipeline_tests.report.cells import analysed, simulate, unscored
from ehr_pipeline_tests.report.reading import text_of

NAME = "Zebedee"


def telling(means):
    """Cells that name a patient in every column where that can happen."""
    cells = simulate(np.random.default_rng(0), means, sizes=[2] * 8)
    cells = unscored(cells, pl.col("question_id") == "0")
    texts = ("question_id", "template", "question", "gold", "answer", "detail", "judge_reason")
    return cells.with_columns(*((f"{NAME} " + pl.col(name).fill_null("said")).alias(name) for name in texts), attempt=1)


def files_that_name_the_patient(folder):
    return [path.name for path in folder.rglob("*.*") if NAME.encode() in path.read_bytes()]


def test_no_file_of_a_sensitive_report_names_a_patient(tmp_path):
    manifest = {
        "sensitive": True,
        "data": {"name": f"{NAME}.json", "patients": 1},
        "notes": [f"The question {NAME} 3 is odd.", "Not asked: the lab questions."],
        "settings": {"prompts": {"graph": f"For example, {NAME} has asthma."}},
    }
    transcript = {"messages": [{"role": "tool", "content": NAME}]}
    page = write_report(telling({"graph": 0.5}), tmp_path, manifest, lambda _: [(1, transcript)])
    assert files_that_name_the_patient(tmp_path) == []
    assert "Not asked: the lab questions." in text_of(page) and "--include-records" in text_of(page)


def test_withholding_the_records_changes_no_figure():
    cells = simulate(np.random.default_rng(0), {"a": 0.4, "b": 0.7})
    cells = cells.with_columns(
        pl.when(pl.col("question_id").cast(int) > 40).then("t" + pl.col("template")).alias("template")
    )
    withheld, whole = (analysed(shareable_results(cells, {"sensitive": flag}))[0] for flag in (True, False))
    assert withheld["reasons"] == whole["reasons"]


def test_an_export_of_sensitive_records_is_withheld_elsewhere_too_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    files.write(telling({"graph": 0.5}).with_columns(sensitive=True), tmp_path / "a.csv")
    for flags, naming in (([], []), (["--include-records"], ["choice.json", "decision.json", "index.html"])):
        said = CliRunner().invoke(report.command, ["--from", "a.csv", "--out", "out", *flags], catch_exceptions=False)
        assert sorted(files_that_name_the_patient(tmp_path / "out")) == naming
        assert said.stdout == f"{tmp_path / 'out/index.html'}\n"
        assert json.loads((tmp_path / "out/choice.json").read_text())["headline"] in said.stderr
    assert "This page holds sensitive records" in text_of(tmp_path / "out/index.html")


def test_files_with_sensitive_records_are_their_owners_alone_also_in_place_of_open_ones(tmp_path):
    def open_to_others():
        return {path.name for path in tmp_path.rglob("*.*") if path.stat().st_mode & 0o077}

    before = os.umask(0o022)
    try:
        cells = telling({"graph": 0.5})
        files.write(cells.with_columns(sensitive=False), tmp_path / "a.csv")
        assert open_to_others() == {"a.csv"}
        cells = cells.with_columns(sensitive=True)
        write_report(cells, tmp_path, {"sensitive": True})
        assert "index.html" in open_to_others()  # which withholds the records, and is there to be shared
        write_report(cells, tmp_path, {"sensitive": False})
        with (tmp_path / "a.csv").open() as opened_earlier:
            for name in ("a.csv", "a.parquet", "a.jsonl"):
                files.write(cells.with_columns(answer=pl.lit("new")), tmp_path / name)
            assert ",new," not in opened_earlier.read()
        assert open_to_others() == set()
    finally:
        os.umask(before)


def test_a_comparison_lists_no_sensitive_answer_unless_asked(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, mean in (("a.csv", 2), ("b.csv", -1)):
        files.write(telling({"graph": mean}).with_columns(sensitive=True, template=None), tmp_path / name)
    said = CliRunner().invoke(compare.command, ["a.csv", "b.csv"], catch_exceptions=False).output
    assert NAME not in said and "15 scores changed" in said
    assert NAME in CliRunner().invoke(compare.command, ["a.csv", "b.csv"], env={"EHR_INCLUDE_RECORDS": "1"}).output
