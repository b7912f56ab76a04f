"""Which data is sensitive: all that we did not make, unless the user says otherwise."""

import json
import shutil

import pytest

from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.builds import privacy
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.manifest import Built, Manifest
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.models.guard import HostRefusedError
from ehr_pipeline.records.export import sample_folder
from ehr_pipeline.records.synthetic import LIST, declare_synthetic
from ehr_pipeline.workspace.settings import Settings, load_settings
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.project import MODEL, Project

LETTER = "Dear colleague, Zebedee has asthma."


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def is_sensitive(**settings):
    return Privacy.of(Settings(**settings)).is_sensitive


def publish(**settings):
    """Record what a build of these settings records, without making its stores."""
    cohort = Cohort(Settings(**settings))
    with Manifest.change(cohort.workspace) as manifest:
        manifest.suites["ehr"] = [Built(4, "key", {"records": cohort.records_name})]
        cohort.remember(manifest)
        privacy.remember(cohort, manifest)


def test_records_that_look_like_syntheas_are_sensitive_whenever_they_are_not_declared_harmless():
    assert "999-" in (TINY / "patients.csv").read_text()
    assert is_sensitive(data=TINY) and not is_sensitive(data=TINY, sensitive=False)
    publish(data=TINY, sensitive=False)
    assert is_sensitive()


def test_the_sample_is_known_by_its_content(tmp_path):
    copy = shutil.copytree(sample_folder(), tmp_path / "copy", ignore=shutil.ignore_patterns(LIST))
    assert not is_sensitive() and not is_sensitive(data=copy)
    declare_synthetic(copy)
    assert (copy / LIST).read_text() == (sample_folder() / LIST).read_text()


def test_a_file_that_is_put_in_a_generated_folder_does_not_inherit_its_standing(tmp_path):
    export = shutil.copytree(TINY, tmp_path / "generated")
    declare_synthetic(export)
    publish(data=export)
    assert not is_sensitive()
    (export / "patients.csv").write_text((TINY / "patients.csv").read_text().replace("Ada101", "Zebedee"))
    assert Privacy.of_export(Cohort(Settings())).is_sensitive
    publish()
    assert is_sensitive()


def test_a_mark_on_the_sample_is_remembered_until_it_is_taken_back():
    publish(sensitive=True)
    publish()
    assert is_sensitive()
    publish(sensitive=False)
    assert not is_sensitive()


def test_conversations_and_attempts_stay_sensitive_when_the_sample_takes_the_place_of_real_records():
    publish(data=TINY)
    (Settings().workspace.folder("threads") / "threads.sqlite").touch()
    publish(data=sample_folder())
    assert not is_sensitive() and Privacy.of_assistant(Settings()).is_sensitive
    assert Privacy.of_history(Settings()).is_sensitive


@pytest.mark.parametrize(
    ("data", "marked", "expected"), [(None, [], False), (None, ["the shipped sample"], True), (str(TINY), [], True)]
)
def test_a_workspace_does_not_keep_an_earlier_releases_guess(data, marked, expected):
    built = {"size": 4, "key": "key", "stores": {"records": "records-1"}}
    saved = {"data": data, "records": "records-1", "suites": {"ehr": [built]}}
    Settings().workspace.write("builds", saved | {"sensitive_records": [], "sensitive_exports": marked})
    assert is_sensitive() == expected


def test_a_document_is_sensitive_although_the_records_are_the_sample(tmp_path, endpoint):
    (letter := tmp_path / "letter.txt").write_text(LETTER)
    (tmp_path / "ehr.toml").write_text(f'allow_hosts = []\n[models."{MODEL}"]\napi_base = "{endpoint.url}"')
    with Assistant(load_settings(assistant_model=MODEL)) as hosted, Assistant(load_settings()) as without_model:
        with pytest.raises(HostRefusedError):
            hosted.ingest(letter)
        assert hosted.model(hosted.privacy) and hosted.library.documents() == []
        without_model.ingest(letter)
        with pytest.raises(HostRefusedError):
            hosted.ask("Who has asthma?", "thread")
    assert endpoint.requests == []
    assert not Privacy.of_assistant(Settings(sensitive=False)).is_sensitive

    assert not is_sensitive()
    with Manifest.change(Settings().workspace) as manifest:
        manifest.suites["safety"] = [Built(4, "key", {}, remembered={privacy.READS_DOCUMENTS: True})]
    assert is_sensitive()


def test_replies_that_people_have_marked_are_sensitive(tmp_path, endpoint):
    (tmp_path / "ehr.toml").write_text(f'allow_hosts = []\n[models."{MODEL}"]\napi_base = "{endpoint.url}"')
    (tmp_path / "marks.jsonl").write_text(json.dumps({"question": "Who?", "gold": "Al", "reply": LETTER, "label": 0}))
    said = Project(tmp_path).here("judge-check", "--judge", MODEL, "--labels", "marks.jsonl", status=2)
    assert "allow_hosts" in said.stderr and endpoint.requests == []


def test_a_file_that_sensitive_questions_are_redirected_to_is_closed_to_others(project):
    project.configure(sensitive=None)
    with (file := project.folder / "questions.jsonl").open("w") as output:
        file.chmod(0o644)
        project.start("questions", stdout=output).communicate()
    assert "Ada101" in file.read_text() and file.stat().st_mode & 0o777 == 0o600
