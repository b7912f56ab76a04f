"""Sensitive records go only where the user allows. Every server here is the test's own, on loopback."""

import json
import sqlite3
import stat
from contextlib import closing

import pytest
from click.testing import CliRunner

import ehr_pipeline
from ehr_pipeline.cli import ehr
from ehr_pipeline.models.destination import destinations
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.records.synthetic import declare_synthetic
from ehr_pipeline.workspace.hosts import Host
from ehr_pipeline.workspace.settings import ModelSettings, settings_from_arguments
from ehr_pipeline_tests.endpoint import Endpoint, Raw
from ehr_pipeline_tests.project import MODEL, Project, script

NOWHERE = "sensitive = true\nallow_hosts = []"
THE_LINE = 'allow_hosts = ["127.0.0.1"]'


def refusal(*words):
    error = CliRunner().invoke(ehr, words).exception
    assert isinstance(error, ehr_pipeline.EhrError) and error.exit_status == 2, error
    return str(error)


def mode_of(path):
    return stat.S_IMODE(path.stat().st_mode)


def test_data_that_we_did_not_make_is_sensitive_unasked(tmp_path, endpoint, monkeypatch):
    monkeypatch.chdir(tmp_path)
    project = Project(tmp_path, endpoint)
    (tmp_path / "csv").mkdir()
    patient = {"resourceType": "Patient", "id": "1", "gender": "female", "birthDate": "1950-02-03"}
    (tmp_path / "csv/Patient.ndjson").write_text(json.dumps(patient) + "\n")
    project.configure("allow_hosts = []", sensitive=None)
    assert project.ehr("run", status=2).stderr.strip().endswith(THE_LINE)
    assert refusal("run", "--dry-run").endswith(THE_LINE)
    assert THE_LINE in CliRunner().invoke(ehr, ["doctor"]).stdout
    assert endpoint.requests == []


def test_a_judge_the_assistant_and_a_remote_server_are_refused_like_a_contestant(project):
    project.configure(NOWHERE, rest=f'[servers.remote]\nurl = "{project.endpoint.url}/mcp"')
    control = ("run", "--model", "control/refuse")
    assert MODEL in refusal(*control, "--approach", "sql-t2s", "--judge", MODEL)
    assert "the approach remote" in refusal(*control, "--approach", "remote")
    assert refusal("ask", "What is she taking?", "--model", MODEL).endswith(THE_LINE)
    assert project.endpoint.requests == []


def test_a_redirect_to_a_host_that_is_not_allowed_is_not_followed(project):
    with Endpoint(script) as other:
        project.endpoint.script = lambda _: Raw(307, b"", {"Location": f"{other.url}/chat/completions"})
        project.configure(f'sensitive = true\nallow_hosts = ["localhost:{project.endpoint.server_port}"]', sample=1)
        assert project.run(approaches=["sql-t2s"]) == 1
        assert other.requests == [] and f"127.0.0.1:{other.server_port}" in project.problems


@pytest.mark.slow
def test_neither_the_report_nor_dagster_holds_a_record_and_the_mark_is_remembered(project):
    project.endpoint.script = lambda request: "ANSWER: Zebedee" if len(request["messages"]) > 2 else script(request)
    assert project.run(approaches=["sql-t2s"]) == 12  # Dagster records this before the data is marked
    project.configure("sensitive = true")
    declare_synthetic(project.folder / "csv")
    project.build(force=True)
    project.configure(sensitive=None)
    assert project.run(approaches=["sql-t2s"], repeats=2) == 12
    cells = project.last.cells
    patients = [line.split(",")[0] for line in (project.folder / "csv/patients.csv").read_text().splitlines()[1:]]
    records = ["Zebedee", "Ada101", *cells["question"], *patients]

    def found_in(texts):
        return {record for record in records for text in texts if record in text}

    def report():
        return [path.read_text(errors="replace") for path in project.last.report.parent.rglob("*.*")]

    dagster = []
    for path in (project.home / "dagster").rglob("*.db"):
        with closing(sqlite3.connect(path)) as database:
            dagster.append("\n".join(database.iterdump()))
    assert "sql-t2s" in " ".join(dagster)
    assert found_in(dagster) == found_in(report()) == set()

    assert project.run(approaches=["sql-t2s"], include_records=True) == 0
    assert "Zebedee" in found_in(report())
    with pytest.raises(ehr_pipeline.EhrError, match="sensitive"):
        project.run(approaches=["sql-t2s"], allow_hosts=[])
    assert project.run(approaches=["sql-t2s"], allow_hosts=[], sensitive=False) == 0


def test_a_workspace_is_private_when_new_and_when_old_unless_a_cluster_shares_it(tmp_path):
    home = tmp_path / "home"
    settings_from_arguments({"home": home}).workspace.folder("stores")
    assert mode_of(home) == 0o700
    home.chmod(0o775)
    settings_from_arguments({"home": home, "ledger_url": "postgresql:///ehr"}).workspace.write("note", {})
    assert mode_of(home) == 0o775
    assert settings_from_arguments({"home": home}).workspace.read("note") == {}
    assert mode_of(home) == 0o700


def test_a_folder_that_everyone_uses_keeps_its_permissions(tmp_path):
    tmp_path.chmod(0o1777)
    settings_from_arguments({"home": tmp_path}).workspace.folder("stores")
    assert mode_of(tmp_path) == 0o1777


def test_a_model_with_a_forgotten_api_base_is_known_to_go_to_its_provider():
    """Only the address is worked out. No client is made."""
    assert destinations(Identity("openai/mine", ModelSettings(), 0, Observed())) == ["https://api.openai.com"]
    assert destinations(Identity("unheard-of/mine", ModelSettings(), 0, Observed())) == []
    in_ireland = ModelSettings(options={"aws_region_name": "eu-west-1"})
    for route, expected in {"": ["https://bedrock-runtime.eu-west-1.amazonaws.com"], "mantle/": []}.items():
        assert destinations(Identity(f"bedrock/{route}anthropic.claude-opus-5", in_ireland, 0, Observed())) == expected


@pytest.mark.parametrize(
    ("entry", "url", "is_allowed"),
    [
        ("localhost", "http://127.0.0.1:8000/v1", True),
        ("localhost", "http://[::1]:8000", True),
        ("localhost", "http://localhost.example.org", False),
        ("localhost", "http://localhost@example.org", False),
        ("LLM.example.org", "https://llm.example.org./v1", True),
        ("llm.example.org:8000", "https://llm.example.org/v1", False),
        ("*.example.org", "https://llm.example.org", True),
        ("*.example.org", "https://notexample.org", False),
    ],
)
def test_an_entry_allows_its_own_hosts_alone(entry, url, is_allowed):
    assert Host.parse(entry).covers(Host.parse(url)) == is_allowed
