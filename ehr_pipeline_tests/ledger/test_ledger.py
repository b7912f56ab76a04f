import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from sqlalchemy import event

from ehr_pipeline.builds import cleaning
from ehr_pipeline.builds.published import open_stores
from ehr_pipeline.ledger import database
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.ledger.tables import METADATA
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.project import Project, script


def test_the_migrations_make_the_tables_that_the_code_uses(project):
    def differences(connection):
        return compare_metadata(
            MigrationContext.configure(connection, opts={"version_table": database.FORMAT_TABLE}), METADATA
        )

    assert Ledger(load_settings()).run(differences) == []


def test_newer_formats_are_refused(project):
    Ledger(load_settings()).close()
    with closing(sqlite3.connect(project.home / "ledger/ledger.sqlite")) as db, db:
        db.execute("UPDATE ehr_ledger_format SET version_num = '99'")
    with pytest.raises(EhrError, match=r"ledger has format 99.*Upgrade"):
        project.results()
    (project.home / "workspace.json").write_text('{"format": 99}')
    with pytest.raises(EhrError, match=r"workspace .* has format 99.*Upgrade"):
        project.results()


@pytest.mark.slow
def test_a_full_ledger_stops_the_run_and_damages_nothing(project, monkeypatch):
    project.run(sample=1)
    create = database.create_engine

    def cramped(*arguments, **options):
        engine = create(*arguments, **options)
        event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA max_page_count = 1"))
        return engine

    with monkeypatch.context() as patch, pytest.raises(EhrError, match="disk is full"):
        patch.setattr(database, "create_engine", cramped)
        project.run()
    project.run()
    assert project.states() == {("answered", None): 30} and len(project.attempts()) == 30


@pytest.mark.slow
def test_bad_data_leaves_the_last_build_and_clean_frees_only_what_is_superseded(project):
    project.run()
    project.edit("csv/observations.csv", "2020-01-15T09", "2020-41-15T09")
    with pytest.raises(EhrError, match="line 2"):
        project.build()
    assert len(project.attempts()) == len(project.results()) == 30
    old = open_stores(None)
    old.close()
    project.edit("csv/observations.csv", "2020-41-15T09", "2020-01-15T09")
    project.edit("csv/observations.csv", "9.0,%", "9.5,%")
    project.build()
    assert len(cleaning.clean(load_settings()).removed) == 6
    with old, open_stores(None) as new:
        assert not old.graph_folder.exists() and not old.is_loaded() and new.is_loaded()
    project.edit("csv/observations.csv", "9.5,%", "9.0,%")
    project.build()
    assert (project.run(), len(project.attempts())) == (0, 30)


@pytest.mark.slow
def test_the_ledger_works_on_postgresql_and_outlasts_its_connections(project, monkeypatch):
    project.configure(
        "budget = 9", "input_price = 1\noutput_price = 1", "[providers.openai]\nrequests_per_minute = 60_000"
    )
    with open_stores(None) as stores, stores.server.connect() as admin:
        admin.autocommit = True
        admin.execute("CREATE DATABASE ledger")
        monkeypatch.setenv("EHR_LEDGER_URL", f"postgresql://postgres@/ledger?host={admin.info.host}")

        def cut_off(request):
            if len(project.endpoint.requests) == 20:
                admin.execute("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = 'ledger'")
            return script(request)

        project.endpoint.script = cut_off
        assert (project.run(), project.run()) == (48, 0)
        assert Ledger(load_settings()).spent() == pytest.approx(48 * 110 / 1e6) and len(project.attempts()) == 30
    assert not (project.home / "ledger").exists()


@pytest.mark.slow
def test_a_workspace_of_the_first_commit_that_stored_cells_opens_whole(tmp_path, monkeypatch):
    """`format_1` is its ledger as SQL and its two JSON files. Its stores are left out, and are built again."""
    stored, project = Path(__file__).parent / "format_1", Project(tmp_path)
    monkeypatch.chdir(tmp_path)
    shutil.copytree(TINY, "csv")
    shutil.copytree(stored, project.home, ignore=shutil.ignore_patterns("*.sql"))
    (project.home / "ledger").mkdir()
    with closing(sqlite3.connect(project.home / "ledger/ledger.sqlite")) as db:
        db.executescript((stored / "ledger.sql").read_text(encoding="utf-8"))
    project.build()
    cells = project.results()
    assert cells["status"].to_list() == ["stale"] * 4, "the records have had a new schema since"
    attempts = project.attempts()
    assert [(each.status, each.answer) for each in attempts] == [("answered", "6.6")] * 4
    transcripts = dict(Ledger(load_settings()).transcripts(each.id for each in attempts))
    assert sorted(len(each["messages"]) for each in transcripts.values()) == [3, 3, 5, 5]
