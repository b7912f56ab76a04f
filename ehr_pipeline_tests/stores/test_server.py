"""The embedded PostgreSQL's life, and a server of the user's own."""

import os
import signal

import psutil
import pytest

from ehr_pipeline.builds.published import open_stores
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.project import wait_for

COUNT = "SELECT count(*) FROM patients"


def postmaster(project):
    return int((project.home / "postgres/data/postmaster.pid").read_text().split()[0])


def test_it_stops_with_its_last_user_and_opens_no_folder(project):
    project.folder.chmod(0o700)
    with open_stores(None) as first:
        with open_stores(None) as second:
            assert first.sql.untrusted(COUNT)["rows"] == second.sql.untrusted(COUNT)["rows"] == [[4]]
        assert first.sql.untrusted(COUNT)["rows"] == [[4]]
        pid = postmaster(project)
        assert os.stat(first.server._embedded.address()["host"]).st_mode & 0o077 == 0  # noqa: PTH116
    wait_for(lambda: not psutil.pid_exists(pid))
    assert project.folder.stat().st_mode & 0o077 == 0


def test_it_comes_back_after_a_crash(project):
    with open_stores(None) as stores:
        stores.sql.untrusted(COUNT)
        before = postmaster(project)
        os.kill(before, signal.SIGQUIT)
        wait_for(lambda: not psutil.pid_exists(before))
        assert stores.sql.untrusted(COUNT)["rows"] == [[4]]
        assert postmaster(project) != before


def test_pg_dsn_is_used_in_its_place(tiny_stores, tmp_path):
    with tiny_stores.server.connect() as admin:
        admin.autocommit = True
        admin.execute("CREATE DATABASE own")
        dsn = f"host={admin.info.host} user=postgres dbname=own"
    with Stores(Workspace(tmp_path), tiny_stores.tier, dsn) as stores:
        assert not stores.is_loaded()
        stores.build_sql()
        assert stores.sql.untrusted(COUNT)["rows"] == [[4]]
    assert not (tmp_path / "postgres").exists()


def test_a_bad_dsn_is_refused_without_its_password(tiny_tier, tmp_path):
    with pytest.raises(EhrError, match="PG_DSN") as error:
        Stores(Workspace(tmp_path), tiny_tier, "hunter2 is no dsn").is_loaded()
    assert "hunter2" not in str(error.value)
