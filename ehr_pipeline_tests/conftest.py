"""Data that many tests share. `tiny/` is four invented patients, few enough to check every answer by eye."""

import os
import shutil
from pathlib import Path

import pytest
from hypothesis import settings

from ehr_pipeline.records.export import sample_folder
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.endpoint import Endpoint
from ehr_pipeline_tests.project import Project, script

TINY = Path(__file__).parent / "tiny"
SHARED = Path(__file__).parents[2] / "shared" / "data"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.register_profile("fuzz", deadline=None, max_examples=20_000)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def _own_environment():
    """No test sees the settings, keys or servers of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("EHR_", "PG_DSN", "KUZU_")) or name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
                patch.delenv(name)
        patch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)  # or each process of a test would compile every library
        yield


@pytest.fixture(scope="session")
def tiny_workspace(tmp_path_factory):
    return Workspace(tmp_path_factory.mktemp("tiny"))


@pytest.fixture(scope="session")
def tiny_tier(tiny_workspace):
    return cut_tier(tiny_workspace, ingest(tiny_workspace, TINY), 4)


@pytest.fixture(scope="session")
def sample_tier(tiny_workspace):
    return cut_tier(tiny_workspace, ingest(tiny_workspace, sample_folder()), 200)


def _stores(workspace, tier):
    from ehr_pipeline.stores.access import Stores

    with Stores(workspace, tier) as stores:
        stores.build_graph()
        stores.build_sql()
        yield stores


@pytest.fixture(scope="session")
def tiny_stores(tiny_workspace, tiny_tier):
    yield from _stores(tiny_workspace, tiny_tier)


@pytest.fixture(scope="session")
def sample_stores(tiny_workspace, sample_tier):
    yield from _stores(tiny_workspace, sample_tier)


@pytest.fixture(scope="session")
def _built(tmp_path_factory):
    built = Project(tmp_path_factory.mktemp("built"))
    shutil.copytree(TINY, built.folder / "csv")
    built.configure()
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(built.folder)
        built.build()
    return built


@pytest.fixture
def endpoint():
    with Endpoint(script) as server:
        yield server


@pytest.fixture
def project(_built, tmp_path, endpoint, monkeypatch):
    """A copy of a built workspace, in a folder with a space and an accent, with one scripted model."""
    copy = _built.copy(tmp_path / "étude 1", endpoint)
    monkeypatch.chdir(copy.folder)
    copy.configure()
    yield copy
    shutil.rmtree(copy.home / "postgres", ignore_errors=True)


@pytest.fixture
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("no Chromium on the PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path, args=["--disable-background-networking"])


@pytest.fixture
def sums(tmp_path, endpoint, monkeypatch):
    from ehr_pipeline_tests.sums import Sums

    monkeypatch.chdir(tmp_path)
    return Sums(tmp_path, endpoint)
