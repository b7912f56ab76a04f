"""The commands as a user types them, each in a process of its own."""

import json
import subprocess
import sys

import polars as pl
import pytest

from ehr_pipeline_tests.conftest import SHARED
from ehr_pipeline_tests.endpoint import Raw
from ehr_pipeline_tests.project import MODEL, Project


def scores(project):
    project.ehr("export", "cells.parquet")
    cells = pl.read_parquet(project.folder / "cells.parquet")
    return {(model, approach): own["score"].mean() for (model, approach), own in cells.group_by("model", "approach")}


@pytest.mark.slow
def test_with_no_settings_the_controls_run_on_the_sample(tmp_path):
    said = (project := Project(tmp_path)).ehr("run")
    assert "not models" in said.stdout and "ehr run --model" in said.stdout and "DEBUG" not in said.stderr
    assert f"Report: {tmp_path}/.ehr/report/index.html" in said.stdout
    found = scores(project)
    assert 0.9 <= found.pop(("control/reference", "graph")) < 1
    assert found.pop(("control/reference", "sql-t2s")) == found.pop(("control/reference", "graph-cypher")) == 1
    assert list(found.values()) == pytest.approx([28 / 334] * 5)


@pytest.mark.shared
@pytest.mark.parametrize("export", sorted(SHARED.glob("synthea/v*")), ids=lambda path: path.name)
def test_the_reference_is_right_on_each_real_export(tmp_path, export):
    (project := Project(tmp_path)).ehr("run", "--data", export, "--model", "control/reference")
    found = scores(project)
    assert found.pop(("control/reference", "graph")) >= 0.9 and list(found.values()) == [1, 1]


@pytest.mark.slow
def test_a_model_goes_through_all_five_approaches_and_every_command(project):
    (project.folder / "ehr.toml").write_text('data = "csv"\nsensitive = false')
    run = ("run", "--model", MODEL, "--sample", "6", "--judge", MODEL)
    env = {"OPENAI_BASE_URL": project.endpoint.url, "OPENAI_API_KEY": "sk-not-a-real-key"}
    assert "30 cells would run" in project.ehr(*run, "--dry-run", env=env).stdout
    assert project.endpoint.requests == []
    said = project.ehr(*run, env=env)
    assert said.stdout.count("6/6") == 5 and "same family" in said.stderr
    results = [
        m["content"] for request in project.endpoint.requests for m in request["messages"] if m["role"] == "tool"
    ]
    assert (
        sum('"rows":[[4]]' in text for text in results) == 12 and sum('"id":"p-ada"' in text for text in results) == 6
    )
    assert len(project.endpoint.requests) == 48 + 6
    project.ehr(*run, env=env)
    assert len(project.endpoint.requests) == 48 + 6
    assert not any(b"sk-not" in path.read_bytes() for path in project.home.rglob("*") if path.is_file())

    assert project.ehr("status").stdout.count(MODEL) == 5
    assert "6 stale: sampling changed" in project.ehr("status", status=1, env={"EHR_TEMPERATURE": "1"}).stdout
    question = project.results()["question_id"][0]
    assert question in [json.loads(line)["id"] for line in project.ehr("questions", "--tier", "4").stdout.splitlines()]
    project.ehr(*run, "--recompute", question, "--approach", "sql-t2s", env=env)
    shown = project.ehr("show", question, "--approach", "sql-t2s").stdout
    assert all(words in shown for words in ("gold: ", "run_sql(", "judge_reason: scripted", "other attempt"))
    checked = project.ehr("judge-check", "--judge", MODEL, "--each", "2", env=env).stdout
    accuracy = {line.split("  ")[1]: line.split()[-1] for line in checked.splitlines()}
    assert (accuracy["gold reworded"], accuracy["orders full marks"]) == ("1.000", "0.000")


@pytest.mark.slow
def test_compare_gates_on_a_drop_between_revisions(project):
    gold = {row["question"]: row["gold"] for row in project.results(sample=40).to_dicts()}
    for revision, reply in (("old", lambda text: next(gold[q] for q in gold if q in text)), ("new", lambda text: "0")):
        project.endpoint.script = lambda request, reply=reply: f"ANSWER: {reply(request['messages'][1]['content'])}"
        project.configure('approaches = ["llm-only"]', f'revision = "{revision}"', sample=40)
        project.run()
    said = project.ehr("compare", f"{MODEL}@old", MODEL, "--fail-on-drop", status=1).stdout
    assert "40 scores changed" in said and "significantly worse on llm-only" in said
    project.ehr("compare", MODEL, f"{MODEL}@old", "--fail-on-drop")


def test_a_bad_key_is_one_sentence(project):
    project.endpoint.script = lambda request: Raw(401, {"error": {"message": "bad key"}})
    assert project.ehr("run", "--approach", "llm-only", status=1).stderr.count("API key") == 1


@pytest.mark.slow
def test_the_published_design_is_priced_without_its_data(tmp_path):
    said = Project(tmp_path).ehr("run", "--preset", "published", "--dry-run")
    assert "15,030 cells would run" in said.stdout and "unknown" not in said.stdout and "ehr generate" in said.stderr


@pytest.mark.parametrize(
    ("words", "told"),
    [
        (("run", "--approach", "sql"), "Did you mean sql-"),
        (("run", "--sample", "0"), "--sample cannot be 0"),
        (("build", "--tier", "9"), "larger than the data"),
        (("questions", "--tier", "3"), "Tier 3 is not built"),
        (("tool", "run_sql", "--args", '{"query": "DROP TABLE patients"}'), "read-only"),
        (("export", "cells.xlsx"), ".csv, .parquet or .jsonl"),
        (("show", "nothing"), "No planned cell"),
    ],
)
def test_bad_input_exits_2_with_one_sentence(project, words, told):
    assert told in project.ehr(*words, status=2).stderr


def test_a_misspelt_setting_gets_the_nearest_name(project):
    project.configure("max_turn = 3")
    assert "Did you mean max_turns?" in project.ehr("status", status=2).stderr


def test_help_loads_no_engine():
    code = "import sys; from ehr_pipeline.cli import ehr; ehr(['--help'], standalone_mode=False); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout.split()
    assert "ehr_pipeline.cli.run" in loaded and not {"dagster", "litellm", "kuzu", "duckdb", "polars"} & set(loaded)
