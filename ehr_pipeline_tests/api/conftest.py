"""A database with a convention that nobody has written down: a dose counts only if its status is 'G'."""

import csv
import json
import re
import sqlite3
from contextlib import closing

import pytest

from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import Project

PATIENTS = {number: f"Zed{'abcdefghijklmnopqrstuvwxyz'[number]}canary" for number in range(24)}
NOTE = "- Count only the doses with status = 'G'."


def asked_of(number):
    return f"How many doses did {PATIENTS[number]} get?"


def given_to(number):
    return 7000 + number


def pupil(request):
    """Not a model. It keeps to the convention only if its prompt has it. As a teacher it also names a patient."""
    system, first, last = (request["messages"][place] for place in (0, 1, -1))
    asked = [each["content"] for each in request["messages"] if each["role"] == "user"]
    name = re.search(r"Zed\w+", " ".join(reversed(asked)))
    if request["model"] == "teacher":
        return f"{NOTE}\n- {name[0]} got many doses."
    if not name:
        return "ANSWER: unanswerable"
    if last["role"] == "tool":
        return f"ANSWER: {json.loads(last['content'])['result']}"
    given = " AND status = 'G'" * ("status = 'G'" in system["content"] + first["content"])
    return calls("run_sql", {"query": f"SELECT sum(count) FROM doses WHERE name = '{name[0]}'{given}"})


class Doses(Project):
    def configure(self, top="", rest="", model=""):
        prices = f'api_base = "{self.endpoint.url}"\ninput_price = 1\noutput_price = 1'
        (self.folder / "ehr.toml").write_text(
            f'suites = ["doses"]\napproaches = ["sql-t2s"]\nretry_delay = 0.01\n{top}\n'
            '[databases.doses]\nurl = "sqlite:///doses.db"\nquestions = "questions.csv"\ngraph = false\n'
            f'[models.pupil]\nmodel = "openai/pupil"\n{prices}\n{model}\n'
            f'[teachers.teacher]\nmodel = "openai/teacher"\n{prices}\n{rest}\n'
        )


@pytest.fixture
def doses(tmp_path, endpoint, monkeypatch):
    monkeypatch.chdir(tmp_path)
    rows = [(name, status, given_to(number)) for number, name in PATIENTS.items() for status in "GH"]
    with closing(sqlite3.connect("doses.db")) as database, database:
        database.execute("CREATE TABLE doses (name TEXT, status TEXT, count INTEGER)")
        database.executemany("INSERT INTO doses VALUES (?, ?, ?)", rows)
    with (tmp_path / "questions.csv").open("w", newline="") as file:
        csv.writer(file).writerow(("id", "question", "sql", "template"))
        for number, name in PATIENTS.items():
            sql = f"SELECT sum(count) FROM doses WHERE name = '{name}' AND status = 'G' -- gold {number + 100}"
            csv.writer(file).writerow((f"q{number}", asked_of(number), sql, f"kind {number % 16}"))
    endpoint.script = pupil
    made = Doses(tmp_path, endpoint)
    made.configure()
    return made
