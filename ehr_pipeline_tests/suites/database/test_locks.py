"""A caller that has its database open, as a notebook does, keeps its locks on it."""

import sqlite3
import subprocess
import sys
from contextlib import closing

import duckdb
import pytest

from ehr_pipeline import EhrError
from ehr_pipeline.records.export import format_of
from ehr_pipeline.workspace.content import file_digest
from ehr_pipeline_tests.suites.database.conftest import write_questions

STAYS = "CREATE TABLE stays (id INTEGER); INSERT INTO stays VALUES (1)"


def elsewhere(engine, path, statement):
    """Run a statement in another program."""
    code = f"import {engine}; db = {engine}.connect({str(path)!r}); db.execute({statement!r}); db.commit(); db.close()"
    return subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)


def use_in_every_way(project, engine, path):
    """The database's folder is also among an agent's files, and is given as an export."""
    write_questions(project.folder / "questions.csv", [("n", "How many?", "SELECT count(*) FROM stays", "", "")])
    (project.folder / "counter.py").write_text("def ask(question):\n    return 1\n")
    (project.folder / "ehr.toml").write_text(
        f'suites = ["ward"]\n[databases.ward]\nurl = "{engine}:///{path}"\nquestions = "questions.csv"\ngraph = false\n'
        '[agents.counter]\npython = "counter.py:ask"\nfiles = ["data"]\n'
    )
    project.build()
    project.here("run", "--dry-run")
    project.here("status", status=1)
    project.here("doctor")
    assert '"answer": ["1"]' in project.here("questions", "--suite", "ward").stdout
    with pytest.raises(EhrError):
        format_of(path.parent)


def test_no_row_of_a_sqlite_database_is_lost(empty):
    path = empty.folder / "data" / "ward.db"
    path.parent.mkdir()
    with closing(sqlite3.connect(path, isolation_level=None)) as notebook:
        notebook.executescript(f"PRAGMA journal_mode = WAL; {STAYS}")
        use_in_every_way(empty, "sqlite", path)
        elsewhere("sqlite3", path, "SELECT * FROM stays").check_returncode()
        notebook.execute("INSERT INTO stays VALUES (2)")
        elsewhere("sqlite3", path, "INSERT INTO stays VALUES (3)").check_returncode()
    with closing(sqlite3.connect(path)) as db:
        assert db.execute("SELECT id FROM stays ORDER BY 1").fetchall() == [(1,), (2,), (3,)]


def test_a_duckdb_database_stays_closed_to_other_writers(empty):
    path = empty.folder / "data" / "ward.duckdb"
    path.parent.mkdir()
    with duckdb.connect(path) as notebook:
        notebook.execute(STAYS)
        use_in_every_way(empty, "duckdb", path)
        assert "Could not set lock" in elsewhere("duckdb", path, "INSERT INTO stays VALUES (3)").stderr


def test_a_file_that_cannot_be_read_has_no_digest(tmp_path):
    with pytest.raises(OSError, match=r"absent\.db cannot be read"):
        file_digest(tmp_path / "absent.db")
