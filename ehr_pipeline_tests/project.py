"""A user's folder, with data, an ehr.toml and a workspace, and a scripted endpoint to run against."""

import io
import json
import os
import shutil
import signal
import subprocess
import sys
import time
from collections import Counter
from contextlib import redirect_stderr, redirect_stdout
from pathlib import Path

import pytest

import ehr_pipeline
from ehr_pipeline import cli
from ehr_pipeline.api.reading import open_plan
from ehr_pipeline.report import current
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import calls

MODEL = "openai/scripted"
FIRST_CALLS = {
    "search_patients": {"query": "Ada101"},
    "run_sql": {"query": "SELECT count(*) AS patients FROM patients"},
    "run_cypher": {"query": "MATCH (p:Patient) RETURN count(*) AS patients"},
}


def script(request):
    """Not a model. It makes one call where it has tools, and then answers by the length of the question."""
    if "response_format" in request:
        return json.dumps({"reason": "scripted", "score": 1, "over_answered": False, "gt_suspect": False})
    if request.get("tools") and request["messages"][-1]["role"] != "tool":
        name = request["tools"][0]["function"]["name"]
        return calls(name, FIRST_CALLS.get(name, {}))
    return "ANSWER: " + ("unanswerable", "2020-01-15", "6.6")[len(question_of(request)) % 3]


def question_of(request):
    return request["messages"][1]["content"].rpartition("Question: ")[2]


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "it did not happen in time"
        time.sleep(0.1)
    return found


class Project:
    """Its folder must be the working folder."""

    def __init__(self, folder: Path, endpoint=None):
        self.folder, self.endpoint = folder, endpoint
        self.home = folder / ".ehr"

    def copy(self, folder, endpoint=None):
        wait_for(lambda: not (self.home / "postgres/data/postmaster.pid").exists())
        shutil.copytree(self.folder, folder)
        return Project(folder, endpoint)

    def configure(self, top="", model="", rest="", sample=6, sensitive=False):
        """The records are declared harmless, unless `top` says otherwise or `sensitive` is None."""
        if sensitive is not None and "sensitive" not in top:
            top = f"sensitive = {json.dumps(sensitive)}\n{top}"
        table = f'[models."{MODEL}"]\napi_base = "{self.endpoint.url}"\n{model}' if self.endpoint else ""
        limit = f"sample = {sample}\n" if sample else ""
        (self.folder / "ehr.toml").write_text(f'data = "csv"\nretry_delay = 0.01\n{limit}{top}\n{table}\n{rest}\n')

    def edit(self, name, old, new):
        text = (self.folder / name).read_text(encoding="utf-8")
        assert old in text
        (self.folder / name).write_text(text.replace(old, new), encoding="utf-8")

    def build(self, **settings):
        ehr_pipeline.build(**settings)

    def run(self, **settings):
        """Gives the number of requests that the endpoint got. The results are left in `last`."""
        before = len(self.endpoint.requests)
        self.last = ehr_pipeline.run(**settings)
        return len(self.endpoint.requests) - before

    @property
    def problems(self):
        return " ".join(self.last.problems)

    def results(self, **settings):
        """The cells of `ehr_pipeline.results`, without drawing the report."""
        with open_plan(load_settings(**settings)) as plan:
            return current.results(plan)

    def states(self, **flags):
        return Counter(self.results(**flags).select("status", "detail").iter_rows())

    def attempts(self):
        with open_plan(load_settings()) as plan:
            return plan.ledger.attempts()

    def start(self, *words, env=None, **options):
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True} | options
        command = [sys.executable, "-m", "ehr_pipeline", *map(str, words)]
        return subprocess.Popen(command, cwd=self.folder, env=os.environ | (env or {}), **options)

    def here(self, *words, status=0):
        """The real command in this process, which saves the seconds that its imports take."""
        out, err, handler = io.StringIO(), io.StringIO(), signal.getsignal(signal.SIGTERM)
        with pytest.MonkeyPatch.context() as patch, redirect_stdout(out), redirect_stderr(err):
            patch.setattr(sys, "argv", ["ehr", *map(str, words)])
            with pytest.raises(SystemExit) as ended:
                cli.main()
        signal.signal(signal.SIGTERM, handler)
        assert status in (None, ended.value.code), out.getvalue() + err.getvalue()
        return subprocess.CompletedProcess(words, ended.value.code, out.getvalue(), err.getvalue())

    def ehr(self, *words, status=0, env=None):
        """The real command, in a process of its own."""
        process = self.start(*words, env=env)
        out, err = process.communicate(timeout=900)
        assert "Traceback" not in err, err
        assert process.returncode == status, out + err
        return subprocess.CompletedProcess(words, status, out, err)
