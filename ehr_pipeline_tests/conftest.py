"""Data that many tests share. `tiny/` is four invented patients, few enough to check every answer by eye."""

import os
from pathlib import Path

import pytest

from ehr_pipeline.records.export import sample_folder
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.workspace import Workspace

TINY = Path(__file__).parent / "tiny"
SHARED = Path(__file__).parents[2] / "shared" / "data"


@pytest.fixture(scope="session", autouse=True)
def _own_environment():
    """No test sees the settings, keys or servers of whoever runs it."""
    with pytest.MonkeyPatch.context() as patch:
        for name in list(os.environ):
            if name.startswith(("EHR_", "PG_DSN", "KUZU_")) or name.endswith(("_API_KEY", "_API_BASE", "_BASE_URL")):
                patch.delenv(name)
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
