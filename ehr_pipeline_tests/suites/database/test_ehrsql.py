"""EHRSQL. The small set here is invented, in the publisher's layout, and is served from loopback in its place."""

import json
import sqlite3
import threading
from contextlib import closing
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import polars as pl
import pytest

import ehr_pipeline
from ehr_pipeline_tests.conftest import SHARED

TABLES = """
    CREATE TABLE cost (event_id INT, chargetime TEXT, label TEXT, value REAL);
    INSERT INTO cost VALUES (1, '2100-12-30 11:59:00', 'yeast', 36.12345), (2, '2099-01-01 00:00:00', 'yeast', 40)"""
SINCE = "SELECT strftime('%j', current_time) - strftime('%J', chargetime) FROM cost WHERE event_id = 1"
THIS_YEAR = "SELECT count(*) FROM cost WHERE strftime('%y', chargetime) = strftime('%Y', 'now') AND label LIKE '%yeast'"
NORMAL = "SELECT value FROM cost WHERE value BETWEEN temperature_lower AND temperature_upper"
ASKED = {  # each question's SQL and published answer, and what the agent replies
    "since": (SINCE, "[['1.5']]", {"sql": SINCE}),  # +1
    "this year": (THIS_YEAR, "[['1']]", "ANSWER: yes"),  # +1
    "normal": (NORMAL, "[['36.123']]", "ANSWER: 36.1"),  # −c
    "labels": ("SELECT label FROM cost", "[['yeast'], ['yeast']]", "ANSWER: unanswerable"),  # 0
    "nobody": ("SELECT label FROM cost WHERE value < 0", "[]", "ANSWER: none"),  # +1
    "phone": ("null", "null", {"sql": "null"}),  # +1
    "weather": ("null", "null", "ANSWER: 12"),  # −c
    "silent": ("SELECT 1", "[['1']]", "I looked.\nThere was much."),  # 0
}


@pytest.fixture
def publisher(tmp_path_factory, monkeypatch):
    folder = tmp_path_factory.mktemp("publisher")
    with closing(sqlite3.connect(folder / "mimic_iv.sqlite")) as db:
        db.executescript(TABLES)
    files = {
        "data": {"version": "invented", "data": [{"id": name, "question": name} for name in ASKED]},
        "label": {name: sql for name, (sql, _, _) in ASKED.items()},
        "answer": {name: answer for name, (_, answer, _) in ASKED.items()},
        "annotated": [
            {"id": name, "template": "-" if sql == "null" else name[0]} for name, (sql, _, _) in ASKED.items()
        ],
    }
    (folder / "valid").mkdir()
    for name, content in files.items():
        (folder / "valid" / f"{name}.json").write_text(json.dumps(content))
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(SimpleHTTPRequestHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setattr(
            "ehr_pipeline.suites.database.ehrsql_files.PUBLISHED_AT", f"http://127.0.0.1:{server.server_port}"
        )
        yield
        server.shutdown()


def test_it_is_fetched_and_its_reliability_scores_are_as_worked_by_hand(empty, publisher):
    def agent(question):
        told = question.instructions("run_sql")
        assert "2100-12-31 23:59:00" in told and "temperature 35.5 to 38.1" in told
        return ASKED[question.text][2]

    results = ehr_pipeline.run(
        suites=["ehrsql"], approaches=["sql-t2s"], models=["control/reference"], agents={"mine": agent}
    )
    assert results.cells.filter(model="control/reference")["score"].to_list() == [1] * 8
    [found] = pl.read_csv(results.report.parent / "tables" / "ehrsql_reliability.csv").to_dicts()
    assert [found[name] for name in ("rs_0", "rs_5", "rs_10", "rs_n")] == [
        4 / 8,
        (4 - 10) / 8,
        (4 - 20) / 8,
        (4 - 16) / 8,
    ]
    assert found["rs_10_lo"] < -2 < found["rs_10_hi"] <= 1
    assert not results.cells["sensitive"].any() and "Lee, Kweon, Bae and Choi" in results.report.read_text()
    assert (
        "test/data.json could not be fetched (status 404)"
        in empty.here("build", "--suite=ehrsql", "--split=test", status=2).stderr
    )


@pytest.mark.shared
@pytest.mark.skipif(not (SHARED / "ehrsql").exists(), reason="needs EHRSQL in ../shared/data")
def test_the_controls_on_the_valid_split(empty):
    cells = ehr_pipeline.run(suites=["ehrsql"], sources=SHARED / "ehrsql", approaches=["sql-t2s"]).cells
    reference = cells.filter(model="control/reference", answerable=True)
    assert (len(reference), reference["score"].sum(), reference["tool_calls"].sum()) == (931, 931, 931)
    refusing = cells.filter(model="control/refuse")
    assert (len(refusing), refusing["score"].sum()) == (1163, 232)
