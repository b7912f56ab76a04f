"""A workspace that the release of format 1 has paid for. That release is taken from git, and really run."""

import io
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path

import polars as pl
import pytest

from ehr_pipeline_tests.assistant.conftest import Script, small_models  # noqa: F401
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.knowledge.test_suite import SOURCES
from ehr_pipeline_tests.project import MODEL, Project, script

FORMAT_1 = "caf5040"
SUITES = ("--suite", "ehr", "--suite", "biomed", "--suite", "safety")
KEPT = ("suite", "model", "approach", "tier", "question_id", "attempt", "cost_usd", "judge")


@pytest.fixture
def release(tmp_path):
    archive = subprocess.run(["git", "archive", FORMAT_1], cwd=Path(__file__).parents[1], capture_output=True)
    if archive.returncode:
        pytest.skip("this is no clone with the release in its history")
    with tarfile.open(fileobj=io.BytesIO(archive.stdout)) as files:
        files.extractall(tmp_path / "release", filter="data")
    return {"PYTHONPATH": str(tmp_path / "release")}


@pytest.mark.slow
def test_its_cells_in_all_three_suites_stay_done(tmp_path, monkeypatch, endpoint, release, small_models):  # noqa: F811
    def model_or_judge(request):
        told = request["messages"][0]["content"]
        if told.startswith("You grade a clinical"):
            return '{"reason": "scripted", "score": 1, "faithfulness": 1, "relevancy": 1}'
        return script(request) if told.startswith(("You answer", "You grade")) else Script()(request)

    project = Project(tmp_path / "project", endpoint)
    shutil.copytree(TINY, project.folder / "csv")
    monkeypatch.chdir(project.folder)
    project.configure(f'embedding_models = "{small_models}"', "input_price = 1\noutput_price = 2", sample=8)
    endpoint.script = model_or_judge
    run = ("run", *SUITES, "--sources", SOURCES, "--model", MODEL, "--model", "control/reference", "--judge", MODEL)
    where = "import ehr_pipeline; print(ehr_pipeline.__file__)"
    assert release["PYTHONPATH"] in subprocess.check_output([sys.executable, "-c", where], env=release, text=True)
    project.ehr(*run, env=release)
    project.ehr("export", "before.parquet", env=release)
    before, paid = pl.read_parquet("before.parquet").select(KEPT), len(endpoint.requests)
    assert set(before.filter(model=MODEL)["suite"]) == {"ehr", "biomed", "safety"}

    assert "An earlier release built" in project.ehr("status").stderr
    assert project.results().select(KEPT).equals(before)
    project.ehr("verify")
    project.ehr("clean")
    project.ehr(*run)
    assert len(endpoint.requests) == paid and project.results().select(KEPT).equals(before)
    assert "An earlier release built" not in project.ehr("status").stderr
    assert "has format 2" in project.ehr("status", status=2, env=release).stderr
