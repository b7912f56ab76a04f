"""A user's folder in which `features.py` times one checkout on one input, and the scripted model that it calls."""

import json
import os
import random
import shlex
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from string import Template

import polars as pl
import psutil
from playwright.sync_api import Page

CHECKOUT = Path(__file__).absolute().parents[1]
sys.path.insert(0, str(CHECKOUT))
from ehr_pipeline_tests import project, servers  # noqa: E402
from ehr_pipeline_tests.endpoint import Endpoint  # noqa: E402

SECONDS = 900
"""How long anything may take before it counts as failed."""
MODEL, RIVAL = "openai/scripted", "openai/rival"

_SETTINGS = """\
data = "{records}"
sensitive = false
tiers = ["all"]
sample = {questions}
assistant_model = "{model}"
models = {{ "{model}" = {table}, "{rival}" = {table} }}
"""
_NOTE = "Case {number}. A {age}-year-old on warfarin has had a productive cough and fever for {days} days. " * 5
_PLAN = "Get a chest X-ray [1]."


def script(request: dict) -> object:
    """Not a model: the tests' script for cells and judges, and a harmless plan for the assistant."""
    system = str(request["messages"][0]["content"])
    if system.startswith("You route"):
        return json.dumps({"route": "plan", "question": "", "facts": [], "asked_for": []})
    if system.startswith("You draft"):
        return json.dumps({"text": _PLAN, "orders": []}) if "response_format" in request else _PLAN
    if system.startswith("You are the safety reviewer"):
        return json.dumps({"flags": []})
    if system.startswith("You extract"):
        return json.dumps({"findings": []})
    return project.script(request)


def cpu_seconds() -> float:
    """The processor time of all that this process has started, but not its own, which is the scripted model's.

    It misses the embedded PostgreSQL of a command that has ended, since the command does not wait for it.
    """
    own = psutil.Process().cpu_times()
    total = own.children_user + own.children_system
    for process in psutil.Process().children(recursive=True):
        with suppress(psutil.Error):
            total += sum(process.cpu_times()[:4])
    return total


@dataclass(frozen=True)
class Timing:
    """Seconds on the clock and of the processor, and anything that is to be said beside them."""

    wall: float
    cpu: float
    remark: str = ""


@dataclass(frozen=True)
class Size:
    """How large an input is. The notes and the database's rows grow with the patients."""

    records: Path
    patients: int
    questions: int
    patient: str
    """The id of one of them."""


class Workbench:
    """Runs one checkout's commands, in this environment's Python and in a folder of its own."""

    def __init__(self, folder: Path, checkout: Path, size: Size, endpoint: Endpoint, page: Page) -> None:
        self.folder, self.size, self.endpoint, self.page = folder, size, endpoint, page
        self.serving = self.url = ""
        """The command that `serve` has started, and its address."""
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("EHR_")}
        self._environment = inherited | {"PYTHONPATH": str(checkout), "EHR_TOKEN": servers.TOKEN}
        self._environment["HOSTED_VLLM_API_BASE"] = endpoint.url
        if not folder.exists():
            self._write_inputs()

    def _write_inputs(self) -> None:
        for name in ("notes", "sample", "ward", "biomed"):
            (self.folder / name).mkdir(parents=True)
        table = f'{{ api_base = "{self.endpoint.url}", input_price = 1, output_price = 2 }}'
        settings = _SETTINGS.format(**vars(self.size), model=MODEL, rival=RIVAL, table=table)
        (self.folder / "ehr.toml").write_text(settings)
        for number in range(self.size.patients // 20):
            note = _NOTE.format(number=number, age=20 + number % 70, days=2 + number % 9)
            (self.folder / "notes" / f"{number}.txt").write_text(note)
        self._write_database(self.folder / "ward")

    def _write_database(self, folder: Path) -> None:
        chance, people = random.Random(0), 20 * self.size.patients
        with closing(sqlite3.connect(folder / "ward.db")) as db, db:
            db.execute("CREATE TABLE people (id INTEGER PRIMARY KEY, name TEXT)")
            db.execute("CREATE TABLE stays (id INTEGER PRIMARY KEY, person INTEGER REFERENCES people, days INTEGER)")
            db.executemany("INSERT INTO people VALUES (?, ?)", ((n, f"Person {n}") for n in range(people)))
            stays = ((n, chance.randrange(people), chance.randint(1, 30)) for n in range(10 * people))
            db.executemany("INSERT INTO stays VALUES (?, ?, ?)", stays)
        row = "How many days did person {0} stay?,SELECT sum(days) FROM stays WHERE person = {0}\n"
        (folder / "questions.csv").write_text("question,sql\n" + "".join(map(row.format, range(self.size.questions))))
        (folder / "ehr.toml").write_text('[databases.ward]\nurl = "sqlite:///ward.db"\nquestions = "questions.csv"')

    @cached_property
    def _question(self) -> str:
        """The id of a question that the run has asked."""
        return pl.read_parquet(self.folder / "cells.parquet")["question_id"].min()

    def filled(self, text: str) -> str:
        """The text with each of the variables below, or $question, replaced by its value in this workspace."""
        values = {"model": MODEL, "rival": RIVAL, "token": servers.TOKEN}
        values |= {"patient": self.size.patient, "tier": self.size.patients}
        if "$question" in text:
            values["question"] = self._question
        return Template(text).substitute(values)

    def _start(self, words: list[str], within: str = ".", **streams: object) -> subprocess.Popen:
        command = [sys.executable, "-P", *words]
        return subprocess.Popen(command, cwd=self.folder / within, env=self._environment, text=True, **streams)

    def python(self, *words: str, within: str = ".") -> str:
        """Run Python with these arguments, and return what it prints. Raises if it does not exit with 0."""
        with self._start(list(words), within, stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
            try:
                out, err = process.communicate(timeout=SECONDS)
            finally:
                process.kill()
        if process.returncode:
            raise RuntimeError(f"exit status {process.returncode}: {(out + err)[-2000:]}")
        return out

    def ehr(self, line: str, within: str = ".") -> str:
        return self.python("-m", "ehr_pipeline", *shlex.split(self.filled(line)), within=within)

    def serve(self, line: str) -> None:
        """Start a command that takes `--port`, and wait until the port is open. It may not answer yet."""
        port, log = servers.free_port(), self.folder / "server.log"
        words = ["-m", "ehr_pipeline", *shlex.split(self.filled(line)), "--port", str(port)]
        with log.open("w") as stream:
            self._server = self._start(words, stdout=stream, stderr=stream)
        self.serving, self.url = line, f"http://127.0.0.1:{port}"
        deadline = time.monotonic() + SECONDS
        while not _is_open(port):
            if self._server.poll() is not None or time.monotonic() > deadline:
                raise RuntimeError(f"it did not start: {log.read_text()[-2000:]}")
            time.sleep(0.02)

    def stop_serving(self) -> None:
        if self.serving:
            self.page.goto("about:blank")
            self._server.terminate()
            self._server.wait(SECONDS)
            self.serving = ""


def _is_open(port: int) -> bool:
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0
