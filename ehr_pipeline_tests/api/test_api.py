"""The three functions, as a program or a notebook calls them."""

import json
import os
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

import ehr_pipeline
from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw
from ehr_pipeline_tests.project import MODEL, script, wait_for

EXAMPLE = Path(__file__).parents[2] / "docs" / "example"

IN_A_LOOP = """
import asyncio, gc, json, logging, os, signal, sys, threading, warnings
import ehr_pipeline

def state():
    return [
        os.getcwd(), sys.path[:], sys.getswitchinterval(), gc.get_threshold(), gc.get_freeze_count(),
        str(warnings.filters), [each.stream is None for each in logging.root.handlers], logging.root.level,
        signal.getsignal(signal.SIGINT), signal.getsignal(signal.SIGTERM), sys.excepthook,
    ]

async def main():
    engines = {"dagster", "litellm", "kuzu", "duckdb", "polars"} & set(sys.modules)
    logging.basicConfig(filename=os.devnull, filemode="w")
    before, variables = state(), set(os.environ.items())
    table = {"model": "openai/scripted", "api_base": sys.argv[2], "api_key_env": "OWN_KEY"}
    ran = ehr_pipeline.run(home=sys.argv[1], models={"mine": table}, approaches=["sql-t2s", "llm-only"], sample=3)
    read = ehr_pipeline.results(home=sys.argv[1])
    changed = [str([old, new]) for old, new in zip(before, state()) if old != new]
    changed += [name for name, _ in variables ^ set(os.environ.items())]
    print(json.dumps([list(engines), changed, ran.cells.equals(read.cells), read.cells["status"].to_list(),
                      list(read.decision), str(read.report), ran.problems]))

asyncio.run(main())
"""


@pytest.mark.slow
def test_it_works_in_a_running_loop_from_any_folder_and_changes_nothing_for_good(project, tmp_path):
    (elsewhere := tmp_path / "elsewhere").mkdir()
    (elsewhere / ".env").write_text("OWN_KEY=sk-from-the-file\n")
    command = [sys.executable, "-c", IN_A_LOOP, project.home, project.endpoint.url]
    done = subprocess.run(command, cwd=elsewhere, capture_output=True, text=True)
    assert done.stderr == ""
    report = str(project.home / "report/index.html")
    assert json.loads(done.stdout) == [[], [], True, ["answered"] * 6, ["mine"], report, []]
    assert project.endpoint.requests[0]["headers"]["authorization"] == "Bearer sk-from-the-file"
    assert os.listdir(elsewhere) == [".env"]  # noqa: PTH208


def test_a_run_leaves_no_worker_threads_behind(project):
    def workers():
        return {each for each in threading.enumerate() if each.name.startswith(("ThreadPoolExecutor", "asyncio_"))}

    project.configure('approaches = ["sql-t2s"]', sample=2)
    before = workers()
    assert project.run() == 4
    wait_for(lambda: workers() <= before, 20)


def test_a_bad_argument_is_named_as_it_was_given(project):
    with pytest.raises(ehr_pipeline.EhrError, match=r"^sample cannot be 0"):
        ehr_pipeline.run(sample=0)
    with pytest.raises(ehr_pipeline.EhrError, match=r"^model is not a setting. Did you mean models\?"):
        ehr_pipeline.run(model=MODEL)
    with pytest.raises(ehr_pipeline.EhrError, match="no built and checked tier"):
        ehr_pipeline.results(home="empty")


def test_a_model_is_called_only_while_the_dagster_run_of_its_partition_is_in_progress(project):
    project.configure('approaches = ["sql-t2s", "graph-cypher", "graph"]\nconcurrency = 2', sample=2)
    approach_of, outside = {"run_sql": "sql-t2s", "run_cypher": "graph-cypher", "search_patients": "graph"}, []
    with open_instance(load_settings()) as instance:

        def watched(request):
            running = [run for run in instance.get_runs() if run.status.value == "STARTED"]
            approach = approach_of[request["tools"][0]["function"]["name"]]
            outside.append(f"{approach}:{MODEL}|4" not in [run.tags["dagster/partition"] for run in running])
            return script(request)

        project.endpoint.script = watched
        project.run()
    assert outside == [False] * 12


@pytest.mark.slow
def test_with_two_runs_at_once_the_last_report_has_both_models(project):
    project.configure('approaches = ["llm-only"]', sample=2)
    has_started, other_has_ended = threading.Event(), threading.Event()

    def held_back(request):
        if request["model"] == "slow":
            has_started.set()
            other_has_ended.wait(120)
        return script(request)

    def run(name):
        return ehr_pipeline.run(models={f"openai/{name}": {"api_base": project.endpoint.url}})

    project.endpoint.script = held_back
    with ThreadPoolExecutor() as pool:
        slow = pool.submit(run, "slow")
        assert has_started.wait(120)
        run("quick")
        other_has_ended.set()
    answered = slow.result().cells.filter(status="answered")
    assert answered["model"].to_list() == ["openai/quick"] * 2 + ["openai/slow"] * 2
    assert slow.result().decision.keys() == {"openai/slow", "openai/quick", MODEL}


def test_what_could_not_be_finished_is_in_the_problems(project):
    project.configure('approaches = ["llm-only"]', sample=2)
    project.endpoint.script = lambda request: Raw(401, {"error": {"message": "bad key"}})
    results = ehr_pipeline.run()
    assert "API key" in results.problems[0] and "2 cells and 0 verdicts are outstanding" in results.problems[-1]
    assert results.decision[MODEL]["decision"] == "incomplete"


@pytest.mark.slow
def test_the_example_notebook_runs(tmp_path):
    import nbformat
    from nbclient import NotebookClient

    notebook = nbformat.read(EXAMPLE / "first_run.ipynb", as_version=4)
    NotebookClient(notebook, timeout=900, resources={"metadata": {"path": tmp_path}}).execute()
    shown = json.dumps([cell.get("outputs") for cell in notebook.cells])
    assert "control/reference" in shown and "index.html" in shown and "Warning" not in shown
