"""`ehr doctor` in an empty workspace, with the scripted endpoint in a model's place."""

import json
import shutil
import socket
import sys
import threading
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from click.testing import CliRunner

from ehr_pipeline.cli import ehr
from ehr_pipeline.study.doctor import machine, models
from ehr_pipeline_tests.assistant.conftest import small_models  # noqa: F401
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.endpoint import Endpoint, Raw, calls
from ehr_pipeline_tests.project import MODEL, Project

EXAMPLE = Path(__file__).parents[2] / "docs/example/roster_server.py"
KNOWN = "input_price = 1000\noutput_price = 2000\ncontext_window = 100000"


def healthy(request):
    """Not a model. It calls the first tool, and repeats the result."""
    last = request["messages"][-1]
    if last["role"] == "tool":
        return f"The code is {last['content']}."
    return calls(request["tools"][0]["function"]["name"], {"locker": "B"}) if "tools" in request else '{"yes": true}'


@pytest.fixture
def empty(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(TINY, tmp_path / "csv")
    with Endpoint(healthy) as endpoint:
        project = Project(tmp_path, endpoint)
        project.configure(model=KNOWN)
        yield project


def doctor(*words):
    """The exit status, and the state and text of each finding by its subject."""
    ran = CliRunner().invoke(ehr, ["doctor", *words])
    found = {}
    for line in ran.stdout.partition("\n\n")[0].splitlines():
        subject, _, text = line[9:].partition(": ")
        found[subject] = (line[:9].strip(), text)
    return (ran.exception.exit_status if ran.exception else 0), found


def problems(*words):
    status, found = doctor(*words)
    named = {subject: text for subject, (state, text) in found.items() if state == "problem"}
    assert status == (1 if named else 0)
    return named


@pytest.mark.slow
def test_a_healthy_setup_passes_and_its_calls_are_metered_and_hold_no_records(empty):
    server = f"[servers.roster]\ncommand = {json.dumps([sys.executable, str(EXAMPLE)])}"
    empty.configure(top=f'judges = ["{MODEL}"]', model=KNOWN, rest=server)
    said = empty.ehr("doctor").stdout
    for line in (f"{MODEL} tools: Its key works", f"{MODEL} judging: ", "server roster: It starts and lists 1 tool."):
        assert f"ok       {line}" in said
    assert "$1000 for a million tokens in, and $2000 out" in said and "may take 98,976 tokens" in said
    assert [request["messages"][-1]["role"] for request in empty.endpoint.requests] == ["user", "tool", "user"]
    assert "Ada101" not in str(empty.endpoint.requests)
    assert "has spent $0.3600" in doctor("--model", "control/refuse")[1]["ledger"][1]


def test_with_no_settings_at_all_it_passes_and_says_that_no_model_is_named(empty):
    (empty.folder / "ehr.toml").unlink()
    status, found = doctor()
    assert status == 0 and found["models"][0] == "warning" and "200 patients" in found["data"][1]


@pytest.mark.parametrize(
    ("reply", "remedy"),
    [
        (Raw(401, {"error": {"message": "Incorrect API key"}}), "set a valid one"),
        (Raw(404, {"error": {"message": "The model does not exist"}}), "check its id"),
        (Raw(402, {"error": {"message": "Insufficient credits"}}), "add credit"),
        (Raw(500, {"error": {"message": "Down"}}), "when its provider is up"),
    ],
)
def test_a_refusal_is_a_problem_with_its_remedy(empty, reply, remedy):
    empty.endpoint.script = lambda request: reply
    assert remedy in problems()[MODEL]


def test_a_provider_that_refuses_only_the_tools_result_is_found_out(empty):
    refusal = Raw(400, {"error": {"message": "A signature is missing"}})
    empty.endpoint.script = lambda request: refusal if len(request["messages"]) > 2 else healthy(request)
    assert "A signature is missing" in problems()[MODEL]


def test_an_endpoint_that_hangs_or_asks_for_a_long_wait_is_not_waited_for(empty, monkeypatch):
    monkeypatch.setattr(models, "REPLY_SECONDS", 1)
    ended = threading.Event()
    for script in (lambda request: ended.wait(600), lambda request: Raw(429, {}, {"Retry-After": "500"})):
        empty.endpoint.script = script
        assert "no reply in 1 s" in problems()[MODEL]
    ended.set()


def test_each_models_problem_is_its_own_and_a_flag_chooses_one(empty):
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        dead = f'api_base = "http://127.0.0.1:{closed.getsockname()[1]}"'
        unset = f'api_base = "{empty.endpoint.url}"\napi_key_env = "NO_SUCH_KEY"'
        others = f'[models."openai/dead"]\n{dead}\n[models."ollama/dead"]\n{dead}\n[models."openai/unset"]\n{unset}'
        empty.configure(model=KNOWN, rest=others)
        found = problems()
    assert set(found) == {"openai/dead", "ollama/dead", "openai/unset"}
    assert "NO_SUCH_KEY is not set" in found["openai/unset"] and "ollama serve" in found["ollama/dead"]
    assert not problems("--model", MODEL)


def test_what_only_lowers_a_score_or_hides_a_cost_is_a_warning(empty):
    empty.configure()
    empty.endpoint.script = lambda request: "I guess 1234."
    status, found = doctor()
    assert status == 0 and [found[f"{MODEL} {part}"][0] for part in ("tools", "price", "window")] == ["warning"] * 3


def test_a_budget_needs_a_price_and_money_left(empty):
    empty.configure(top="budget = 5")
    assert "input_price" in problems()[f"{MODEL} price"]
    empty.configure(top="budget = 0", model=KNOWN)
    empty.endpoint.requests.clear()
    assert "budget" in problems()[MODEL] and not empty.endpoint.requests


def test_a_server_that_does_not_start_and_missing_data_are_problems(empty):
    empty.configure(model=KNOWN, rest='[servers.absent]\ncommand = ["./no-such-program"]')
    empty.edit("ehr.toml", '"csv"', '"elsewhere"')
    assert set(problems()) == {"data", "servers"}
    empty.edit("ehr.toml", '"elsewhere"', '"csv"')
    assert "Check servers.absent.command" in problems()["server absent"]


@pytest.mark.parametrize("choice", ['approaches = ["vector-rag"]', 'suites = ["clinic"]', 'suites = ["safety"]'])
def test_a_broken_embedding_model_is_a_problem_for_the_approaches_that_need_it(empty, choice):
    (empty.folder / "models/text").mkdir(parents=True)
    empty.configure('embedding_models = "models"', KNOWN)
    assert not problems() and doctor()[1]["embeddings"][0] == "warning"
    empty.configure(f'embedding_models = "models"\n{choice}', KNOWN)
    assert "cannot be loaded" in problems()["embeddings"]


def test_a_sound_embedding_model_passes(empty, small_models):  # noqa: F811
    empty.configure(f'embedding_models = "{small_models}"\napproaches = ["hybrid"]', KNOWN)
    assert doctor()[1]["embeddings"][0] == "ok"


def test_too_little_disk_or_memory_is_a_problem_and_then_nothing_is_paid(empty, monkeypatch):
    (empty.folder / "limit").write_text("100000000\n")
    monkeypatch.setattr(machine, "CONTAINER_LIMIT", empty.folder / "limit")
    monkeypatch.setattr(psutil, "virtual_memory", lambda: SimpleNamespace(available=64 * machine.GB))
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    found = problems()
    assert "EHR_HOME" in found["disk"] and "TMPDIR" in found["temporary files"] and "0.1 GB" in found["memory"]
    assert not empty.endpoint.requests


def test_a_database_that_is_named_by_a_flag_is_checked(empty):
    empty.configure(model=KNOWN, rest='[databases.ward]\nurl = "sqlite:///absent.db"\nquestions = "absent.csv"')
    assert list(problems("--suite", "ward")) == ["database ward"]
