"""What is served is what was measured."""

import json
import sqlite3
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import httpx
import openai
import pytest

import ehr_pipeline
from ehr_pipeline import EhrError
from ehr_pipeline.api import serving
from ehr_pipeline.api.asking import Service
from ehr_pipeline.scoring import readable
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.api.conftest import NOTE, PATIENTS, asked_of, given_to, pupil
from ehr_pipeline_tests.assistant.conftest import small_models  # noqa: F401
from ehr_pipeline_tests.endpoint import Raw, calls, completion
from ehr_pipeline_tests.project import MODEL, wait_for
from ehr_pipeline_tests.servers import BEARER, TOKEN, free_port
from ehr_pipeline_tests.tools.test_outside_servers import SCRIPT

VARIANTS = """
[variants.with-tools]
approach = "graph"
notes = "Mind the dates."
examples = [{ question = "How many patients are there?", query = "count_patients()" }]
[variants.in-prompt]
approach = "llm-only"
prompt = "Read the chart."
notes = "Mind the dates."
"""
NOTED = f'[variants.noted]\napproach = "sql-t2s"\nnotes = "{NOTE}"'


def sent(requests):
    return [{name: value for name, value in each.items() if name != "headers"} for each in requests]


@pytest.mark.slow
def test_a_served_question_and_its_cell_send_the_same_requests(project, small_models):  # noqa: F811
    (project.folder / "plan.json").write_text("{}")
    server = f"[servers.mine]\ncommand = {json.dumps([sys.executable, '-S', str(SCRIPT), 'plan'])}"
    project.configure(f'embedding_models = "{small_models}"', rest=VARIANTS + server, sample=1)
    approaches = ["graph", "graph-cypher", "sql-t2s", "sql-fts", "llm-only", "vector-rag", "hybrid"]
    approaches += ["mine", "with-tools", "in-prompt"]
    project.run(approaches=approaches)
    [question], measured = set(project.last.cells["question"]), sent(project.endpoint.requests)
    project.endpoint.requests.clear()
    answers = [ehr_pipeline.ask(question, model=MODEL, approach=approach) for approach in approaches]
    assert sorted(sent(project.endpoint.requests), key=json.dumps) == sorted(measured, key=json.dumps)
    assert len(measured) == 16 and not any(answer.warnings for answer in answers)


def test_an_agent_is_served_as_it_was_asked_and_a_follow_up_asks_it_once(doses):
    asked = []

    def mine(question):
        asked.append(str(question))
        return "ANSWER: 3"

    doses.run(agents={"mine": mine}, models=["mine"], question_ids=["q1"], approaches=["mine"])
    assert ehr_pipeline.ask(asked_of(1), model="mine", agents={"mine": mine}).answer == "3"
    ehr_pipeline.ask("And now?", earlier=[("Hello?", "Yes.")], model="mine", agents={"mine": mine})
    assert len(asked) == 3 and asked[0] == asked[1] and asked[2].startswith("User: Hello?\n\nAssistant: Yes.")


@pytest.mark.slow
def test_the_choice_is_served_until_it_changes_and_within_the_budget(doses):
    doses.configure(rest=NOTED)
    doses.edit("ehr.toml", '["sql-t2s"]', '["sql-t2s", "noted"]')
    doses.run()
    answer = ehr_pipeline.ask(f"{PATIENTS[3]}: how many doses?")
    assert (answer.approach, answer.answer, answer.warnings) == ("noted", f"[[{given_to(3)}]]", ())
    assert answer.text == f"{given_to(3)}\n\n```\n{answer.queries[0]}\n```"
    assert ehr_pipeline.ask("Who will win?").text == "The data cannot answer this question."
    with pytest.raises(EhrError, match="raise --budget"):
        ehr_pipeline.ask(asked_of(3), budget=0.0001)

    doses.endpoint.script = lambda request: Raw(200, completion(pupil(request), "pupil-2"))
    assert "Warning: The provider answered with pupil-2, but pupil" in ehr_pipeline.ask(asked_of(3)).text
    doses.edit("ehr.toml", "Count only", "Add up only")
    assert "notes or examples changed" in ehr_pipeline.ask(asked_of(3), approach="noted").text
    with pytest.raises(EhrError, match=r"chosen none.*notes or examples changed"):
        ehr_pipeline.ask(asked_of(3))


def test_a_variants_tools_are_served_with_its_notes_and_a_warning_of_what_they_lack(doses):
    doses.configure(rest=f'{NOTED}\nprompt = "Be brief."')
    doses.build()
    warnings = []
    with serving.deployed("noted", None, warnings.append) as (toolbox, stores):
        told = toolbox.instructions(stores)
    assert "doses" in told.removesuffix(NOTE) and told.endswith(NOTE) and "`ehr serve`" in warnings[0]


def test_commands_that_read_one_suite_take_that_of_the_settings(doses):
    doses.build()
    assert asked_of(0) in doses.here("questions").stdout
    assert "7023" in doses.here("tool", "run_sql", '--args={"query": "SELECT max(count) FROM doses"}').stdout


@pytest.mark.slow
def test_an_export_that_has_lost_a_patient_is_served_at_its_new_size(project):
    patients = project.folder / "csv" / "patients.csv"
    patients.write_text("".join(patients.read_text().splitlines(keepends=True)[:-1]))
    ehr_pipeline.ask("How many patients are there?", model=MODEL, approach="sql-t2s")
    assert json.loads(project.endpoint.requests[-1]["messages"][-1]["content"])["rows"] == [[3]]


def test_a_database_file_that_changes_is_never_answered_from_its_old_copy(doses):
    doses.run(sample=1)
    with Service.open(load_settings(), None, None, None) as service:
        assert not service.ask(asked_of(3), [], {}).warnings
        with closing(sqlite3.connect("doses.db")) as database, database:
            database.execute("UPDATE doses SET count = 1")
        with pytest.raises(EhrError, match="database has changed"):
            service.ask(asked_of(3), [], {})
    again = ehr_pipeline.ask(asked_of(3))
    assert [warning.rpartition(": ")[2] for warning in again.warnings] == ["data changed."]


@pytest.mark.slow
def test_tuning_keeps_the_requirements_that_the_last_run_was_given(doses):
    doses.run(sample=2, require={"min_score": 0.9}, margin=0.1)
    choice = ehr_pipeline.tune(model="pupil", approach="sql-t2s", name="tuned", sample=12).results.choice
    assert (choice["require"], choice["margin"]) == ({"min_score": 0.9}, 0.1)


def test_a_lone_contestant_that_misses_a_requirement_is_served_only_by_name(doses):
    doses.configure(rest="[require]\nmin_score = 0.9")
    doses.run(sample=2)
    with pytest.raises(EhrError, match="None qualifies"):
        ehr_pipeline.ask(asked_of(3))
    assert ehr_pipeline.ask(asked_of(3), model="pupil").answer


@pytest.mark.slow
def test_openais_client_gets_32_right_replies_at_once_and_each_is_logged(doses):
    doses.configure(top="retries = 0", rest=NOTED)
    doses.build()
    port, log = free_port(), doses.folder / "server.log"
    with log.open("w") as stream:
        words = ("serve", "--model=pupil", "--approach=noted", f"--port={port}")
        server = doses.start(*words, env={"EHR_TOKEN": TOKEN}, stderr=stream)
    try:
        wait_for(lambda: "Serving at" in log.read_text() or server.poll() is not None)
        assert "pupil with noted has not been measured" in log.read_text()
        url = f"http://127.0.0.1:{port}/v1"
        client = openai.OpenAI(base_url=url, api_key=TOKEN)
        [model] = [each.id for each in client.models.list()]

        def reply_to(turn):
            messages = [{"role": "user", "content": asked_of(turn % 24)}]
            got = client.chat.completions.create(model=model, messages=messages, stream=turn % 2 == 1, user=f"u{turn}")
            if turn % 2:
                return "".join(chunk.choices[0].delta.content or "" for chunk in got)
            return got.choices[0].message.content

        with ThreadPoolExecutor(32) as pool:
            replies = list(pool.map(reply_to, range(32)))
        assert [reply.split()[0] for reply in replies] == [str(given_to(turn % 24)) for turn in range(32)]
        logged = [json.loads(line) for line in (doses.home / "served/log.jsonl").read_text().splitlines()]
        assert {each["user"]: each["reply"] for each in logged} == {f"u{n}": reply for n, reply in enumerate(replies)}

        chat = [
            {"role": "system", "content": "Be a pirate."},
            {"role": "user", "content": asked_of(5)},
            {"role": "assistant", "content": replies[5]},
            {"role": "user", "content": [{"type": "text", "text": "Are you sure?"}]},
        ]
        assert client.chat.completions.create(model=model, messages=chat).choices[0].message.content == replies[5]
        followed = doses.endpoint.requests[-2]["messages"]
        assert followed[1:3] == chat[1:3] and "pirate" not in str(followed) and len(doses.endpoint.requests) == 66

        with pytest.raises(openai.AuthenticationError):
            client.with_options(api_key="wrong").models.list()
        with pytest.raises(openai.BadRequestError, match="must be the user's question"):
            client.chat.completions.create(model=model, messages=chat[:3])
        assert httpx.post(f"{url}/chat/completions", content=b" " * 1_000_001, headers=BEARER).status_code == 413
        assert httpx.post(f"{url}/chat/completions", content=b"{", headers=BEARER).status_code == 400
        doses.endpoint.script = lambda request: Raw(500, {"error": {"message": "down"}})
        for turn in range(10):
            with pytest.raises(openai.InternalServerError, match="pupil"):
                reply_to(turn)
        doses.endpoint.script = pupil
        assert reply_to(0) == replies[0]
    finally:
        server.terminate()
        server.communicate()
    assert "Traceback" not in log.read_text()


def test_an_answer_is_readable_and_a_value_stays_text():
    assert readable.answer('[["a"], ["![x](http://b)"]]') == "- a\n- !\\[x](http://b)"
    replies = ['{"columns": ["<b>", "dose"], "rows": [["a|b", null]]}', '{"columns": ["n"], "rows": [[1]]}', "Error"]
    assert readable.answer('[["a|b", null]]', replies) == "| \\<b> | dose |\n| --- | --- |\n| a\\|b | (empty) |"
    assert readable.answer('[["a", 1], ["b", 2]]', replies) == "- a, 1\n- b, 2"
    assert readable.query("SELECT '```'") == "````\nSELECT '```'\n````"


@pytest.mark.slow
def test_a_variant_of_a_clinic_approach_is_served_with_its_own_prompt_and_no_invented_note(project):
    project.configure(
        rest='[variants.mine]\napproach = "clinic-sql-t2s"\nprompt = "Be brief."\nnotes = "Mind the dates."'
    )
    project.edit("ehr.toml", 'data = "csv"', 'home = "sample"\ntiers = [20]')  # only the sample gets notes
    count = calls("run_sql", {"query": "SELECT count(*) FROM notes"})
    project.endpoint.script = lambda request: "ANSWER: 0" if request["messages"][-1]["role"] == "tool" else count
    project.run(suites=["clinic"], approaches=["mine"], sample=1)
    measured = next(each for each in project.endpoint.requests[-1]["messages"] if each["role"] == "tool")
    assert json.loads(measured["content"])["rows"] != [[0]]  # the cell reads the invented notes
    project.build(suites=["ehr"])
    ehr_pipeline.ask("How many notes are there?", model=MODEL, approach="mine")
    system, *_, result = project.endpoint.requests[-1]["messages"]
    assert system["content"].startswith("Be brief.") and "Mind the dates." in system["content"]
    assert json.loads(result["content"])["rows"] == [[0]]
