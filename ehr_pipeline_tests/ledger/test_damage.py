"""What the commands say of a damaged ledger, transcript or `builds.json`, and that their advice works."""

import os
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import polars as pl
import pytest

from ehr_pipeline_tests.endpoint import Endpoint
from ehr_pipeline_tests.project import MODEL, script

LEDGER = Path(".ehr/ledger/ledger.sqlite")


@pytest.fixture(scope="module")
def _paid(_built, tmp_path_factory):
    with Endpoint(script) as endpoint, pytest.MonkeyPatch.context() as patch:
        paid = _built.copy(tmp_path_factory.mktemp("paid") / "project", endpoint)
        patch.chdir(paid.folder)
        paid.configure('approaches = ["llm-only"]', "input_price = 1000\noutput_price = 1000", sample=2)
        assert paid.run() == 2
        yield paid


@pytest.fixture
def paid(_paid, tmp_path, monkeypatch):
    """A workspace with two cells, which cost $0.22."""
    copy = _paid.copy(tmp_path / "project", _paid.endpoint)
    monkeypatch.chdir(copy.folder)
    return copy


def change_ledger(script):
    with closing(sqlite3.connect(LEDGER)) as db:
        db.executescript(script)


def refusal(project, *words):
    """The one line with which a command stops, before any call."""
    calls = len(project.endpoint.requests)
    _, _, error = project.here(*words, status=2).stderr.partition("ehr: ")  # a run gives its notes on the data first
    [line] = error.splitlines()
    assert len(project.endpoint.requests) == calls
    return line


def overwrite_all_but_the_first_page():
    content = LEDGER.read_bytes()
    LEDGER.write_bytes(content[:4096].ljust(len(content), b"x"))


@pytest.mark.parametrize(
    ("damage", "told"),
    [
        pytest.param(lambda: os.truncate(LEDGER, 0), "has been emptied", id="emptied"),
        pytest.param(lambda: shutil.rmtree(".ehr/ledger"), "is gone", id="removed"),
        pytest.param(lambda: os.truncate(LEDGER, 10_001), "cut short", id="cut in a page"),
        pytest.param(lambda: os.truncate(LEDGER, 8192), "cut short", id="cut between pages"),
        pytest.param(overwrite_all_but_the_first_page, "overwritten", id="overwritten"),
        pytest.param(lambda: change_ledger("DROP TABLE ehr_ledger_format"), "lost its tables", id="no format"),
    ],
)
def test_a_lost_or_damaged_ledger_stops_each_command_until_it_is_restored(paid, damage, told):
    shutil.copytree(".ehr/ledger", "backup")
    damage()
    for command in (["status"], ["run"], ["export", "cells.csv"]):
        line = refusal(paid, *command)
        assert told in line and "Restore it from a backup" in line and "disk" not in line
    shutil.copytree("backup", ".ehr/ledger", dirs_exist_ok=True)
    assert "$0.2200" in paid.here("status").stdout


def test_removing_what_the_message_names_starts_a_new_ledger(paid):
    os.truncate(LEDGER, 0)
    folder, note = refusal(paid, "status").rpartition(", remove ")[2].removesuffix(".").split(" and ")
    shutil.rmtree(folder)
    Path(note).unlink()
    assert "$0.00" in paid.here("status", status=1).stdout


@pytest.mark.parametrize("content", ["", '{"data": "/home/', "{}", "[]", "null", '{"suites": 5}'])
def test_the_advice_for_a_damaged_manifest_keeps_the_users_data(paid, content):
    paid.edit("ehr.toml", 'data = "csv"', "")  # as if --data had named it
    (paid.home / "builds.json").write_text(content)
    for command in ("status", "build", "run", "clean"):
        assert "builds.json is damaged. Delete it, and its copy" in refusal(paid, command)
    (paid.home / "builds.json").unlink()
    assert paid.results().select("tier", "status").rows() == [(4, "answered")] * 2


def test_a_run_after_that_advice_builds_no_sample_and_pays_nothing(paid):
    paid.edit("ehr.toml", 'data = "csv"', "")
    (paid.home / "builds.json").unlink()
    assert paid.run() == 0 and paid.last.cells["tier"].to_list() == [4, 4]
    assert (paid.home / "builds.json").read_text() == (paid.home / "builds.copy.json").read_text()

    for name in ("builds.json", "builds.copy.json"):
        (paid.home / name).write_text("{")
    line = refusal(paid, "status")
    assert "`ehr build --data PATH`" in line and "Without --data it builds the sample" in line


@pytest.mark.slow
def test_a_damaged_transcript_is_named_and_costs_a_call_only_for_a_judge(paid):
    before = paid.results()
    question, attempt = before.select("question_id", "attempt").row(0)
    change_ledger(f"UPDATE ehr_transcripts SET zlib_json = x'7801ff' WHERE attempt = {attempt}; DELETE FROM ehr_scores")
    assert "This transcript is damaged" in paid.here("show", question).stdout
    assert paid.run() == 0 and not paid.problems
    paid.here("export", "cells.parquet")
    after = pl.read_parquet("cells.parquet")
    assert after.select("status", "answer", "score").equals(before.select("status", "answer", "score"))
    assert "transcript is damaged" in after["detail"][0] and after["detail"][1] is None

    assert "transcript is damaged" in paid.here("run", "--judge", MODEL, status=1).stderr
    assert paid.run(judges=[MODEL]) == 2  # the cell and its verdict
    assert paid.last.cells.select("detail", "judge").rows() == [(None, 1)] * 2
