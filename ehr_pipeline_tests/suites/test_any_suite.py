"""What the harness gives to any suite."""

import pytest
from click.testing import CliRunner

import ehr_pipeline
from ehr_pipeline import suites
from ehr_pipeline.cli import ehr
from ehr_pipeline.orchestration.definitions import build_definitions
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.suites.biomed.test_suite import SOURCES
from ehr_pipeline_tests.suites.toy import TOY


def test_a_suite_from_outside_gets_its_assets_cells_status_and_report(tmp_path, monkeypatch, endpoint):
    monkeypatch.setattr(suites, "_registered", {})
    monkeypatch.chdir(tmp_path)
    suites.register(TOY)
    (tmp_path / "ehr.toml").write_text(f'suites = ["toy"]\n[models."{MODEL}"]\napi_base = "{endpoint.url}"')
    endpoint.script = lambda request: "ANSWER: 4"

    graph = build_definitions(load_settings()).resolve_asset_graph()
    parents = {key.to_user_string(): graph.get(key).parent_keys for key in graph.get_all_asset_keys()}
    assert [key.to_user_string() for key in parents["cell_plan"]] == ["sums"]
    assert "sums_are_even" in {key.name for key in graph.asset_check_keys}

    results = ehr_pipeline.run()
    assert results.cells.select("suite", "tier", "score").rows() == [("toy", 0, 0), ("toy", 0, 1), ("toy", 0, 0)]
    assert "mental" in results.report.read_text() and MODEL in results.decision
    assert [folder.name.split("-")[0] for folder in (tmp_path / ".ehr/stores").iterdir()] == ["sums"]
    status = CliRunner().invoke(ehr, ["status"])
    assert status.exit_code == 0 and status.stdout.splitlines()[1].split()[:4] == [MODEL, "mental", "0", "3"]

    monkeypatch.setenv("SUMS", "4")
    assert CliRunner().invoke(ehr, ["status"]).exit_code == 1
    assert len(ehr_pipeline.run().cells) == len(endpoint.requests) == 4
    monkeypatch.setenv("ERROR", "1")
    with pytest.raises(ehr_pipeline.EhrError, match="The toy suite fails the check sums_are_even: sum-1 is odd"):
        ehr_pipeline.run()
    assert len(ehr_pipeline.results().cells) == len(endpoint.requests) == 4


@pytest.mark.slow
def test_a_step_that_keeps_crashing_raises_its_own_error_with_its_cause(tmp_path, monkeypatch):
    def crash(bank, folder):
        raise ValueError("The sums cannot be written.") from KeyError("sum-1")

    monkeypatch.setattr(suites, "_registered", {})
    monkeypatch.setattr("ehr_pipeline_tests.suites.toy.write_bank", crash)
    monkeypatch.chdir(tmp_path)
    suites.register(TOY)
    with pytest.raises(ValueError, match="The sums cannot be written") as raised:
        ehr_pipeline.build(suites=["toy"])
    assert isinstance(raised.value.__cause__, KeyError)


@pytest.mark.slow
def test_other_tiers_cost_the_biomed_suite_nothing_and_other_medications_only_their_questions(project):
    project.configure('approaches = ["biomed-cypher"]', sample=None)
    asked = project.run(sources=SOURCES) // 2
    about_patients = len(project.results().filter(template="major-for-patient"))
    assert 0 < about_patients < asked
    project.build(tiers=[2, 4], approaches=["graph"])
    assert project.run() == 0
    project.edit("csv/observations.csv", "24.0,a", "24.5,a")
    assert project.run() == 0
    project.edit("csv/medications.csv", "2023-04-18T11:00:00Z,,", "2023-04-18T11:00:00Z,2023-04-19T11:00:00Z,")
    assert project.run() == 2 * about_patients
