"""A user's own agent, as a function and as an HTTP endpoint."""

import asyncio
import copy
import time
from concurrent.futures import ThreadPoolExecutor
from urllib.request import urlopen

import pytest

import ehr_pipeline
from ehr_pipeline import EhrError
from ehr_pipeline_tests.endpoint import Endpoint, Raw
from ehr_pipeline_tests.project import MODEL

ONLY = {"suites": ["sqlite"], "models": ["mine"]}


def endings(cells):
    return {row["question_id"]: (row["status"], row["score"]) for row in cells.filter(model="mine").to_dicts()}


@pytest.mark.slow
def test_an_agent_runs_once_beside_the_models_and_is_remembered(project):
    asked = []

    async def agent(question):
        asked.append(copy.deepcopy(question))
        reply = await question.acall("run_sql", query="SELECT count(*) FROM patients")
        assert reply["rows"] == [[4]] and "search_patients" in [tool["name"] for tool in question.tools]
        return {"reply": "ANSWER: unanswerable", "cost_usd": 0.25}

    given = {"models": [MODEL, "control/refuse"], "approaches": ["sql-t2s"]}
    project.run(**given, agents={"mine": agent})
    of_model = [request["messages"][1]["content"] for request in project.endpoint.requests]
    assert sorted(asked) == sorted(set(of_model)) and len(asked) == 6
    mine = project.last.cells.filter(model="mine")
    assert mine.select("approach", "cost_usd", "tool_calls", "outside_loop").unique().rows() == [
        ("mine", 0.25, 1, True)
    ]
    assert mine["score"].equals(project.last.cells.filter(model="control/refuse")["score"])
    assert "mine" in project.last.decision and "run outside our loop" in project.last.report.read_text()
    assert project.results().filter(model="mine").equals(mine)
    assert "$1.50" in project.here("status", "--model", "mine").stdout
    project.run(**given, agents={"mine": agent})
    assert len(asked) == 6
    project.run(**given, agents={"mine": lambda question: asked.append(question) or "7"})
    assert len(asked) == 12


@pytest.mark.slow
def test_only_an_agents_own_failures_are_scored(shops):
    def agent(question):
        if "How many orders are there" in question:
            return "3"
        if "each order" in question:
            raise ConnectionError("its provider is down")
        if "days" in question:
            time.sleep(30)
        if "future" in question:
            question.call("run_sql", query="SELECT nothing FROM nowhere")
        while True:
            question.call("list_tables")

    results = ehr_pipeline.run(**ONLY, agents={"mine": agent}, time_limit=3, max_turns=4)
    assert endings(results.cells) == {
        "orders": ("answered", 1),
        "items": ("error", None),
        "days": ("error", None),
        "today": ("failed", 0),
        "phone": ("failed", 0),
    }
    assert "raised ConnectionError: its provider is down" in " ".join(results.problems)
    assert "ehr_pipeline.run" in shops.here("run", "--suite=sqlite", "--model=mine", status=1).stderr


def test_an_agent_keeps_to_the_budget(shops):
    async def agent(question):
        await asyncio.sleep(0.05)
        question.report_cost(1)
        return "ANSWER: 3"

    results = ehr_pipeline.run(**ONLY, agents={"mine": agent}, budget=1.5)
    assert results.cells["cost_usd"].sum() == 2 and "budget" in results.problems[0]


def test_an_endpoint_is_asked_with_its_headers_and_its_files_make_it_stale(shops, monkeypatch):
    replies = {
        "How many orders are there?": [
            Raw(503, b""),
            Raw(200, {"sql": 'SELECT count(*) FROM "order"', "cost_usd": 0.5}),
        ]
    }

    def script(request):
        assert request["headers"]["authorization"] == "Bearer k3y-of-the-agent"
        if "each order" in request["question"]:
            return Raw(500, b"")
        if "future" in request["question"]:
            return Raw(200, {"sql": None, "error": "the model is overloaded"})
        return replies.get(request["text"], [Raw(200, b"ANSWER: unanswerable", {"Content-Type": "text/plain"})]).pop(0)

    monkeypatch.setenv("AGENT_KEY", "k3y-of-the-agent")
    (shops.folder / "prompts").mkdir()
    (shops.folder / "prompts/one.txt").write_text("Be brief.")
    with Endpoint(script) as server, (shops.folder / "ehr.toml").open("a") as file:
        headers = 'headers = { Authorization = "Bearer ${AGENT_KEY}" }'
        print(f'[agents.mine]\nurl = "{server.url}?k=s3cret"\n{headers}\nfiles = ["prompts"]', file=file, flush=True)
        results = ehr_pipeline.run(**ONLY)
    assert endings(results.cells) == {
        "orders": ("answered", 1),
        "items": ("error", None),
        "days": ("answered", 0),
        "today": ("error", None),
        "phone": ("answered", 1),
    }
    assert results.cells["cost_usd"].sum() == 0.5 and results.cells["cost_usd"].null_count() == 4
    assert not [path for path in shops.folder.glob(".ehr/**/*") if path.is_file() and b"s3cret" in path.read_bytes()]
    (shops.folder / "prompts/one.txt").write_text("Be right.")
    assert shops.states()["stale", "agent changed"] == 3
    with pytest.raises(EhrError, match=r"would send them to agents\.invalid"):
        ehr_pipeline.run(**ONLY, agents={"mine": {"url": "https://agents.invalid/ask"}})


CONFIGURED = """
import os
import helper

async def answer(question):
    question.report_cost(0.5)
    if "How many orders are there" in question:
        assert "run_sql" in str(question.tools) and "order" in question.instructions("run_sql")
        return (await question.acall("run_sql", query=helper.QUERY))["rows"]
    if "each order" in question:
        raise ConnectionError("its provider is down")
    if "days" in question:
        os._exit(1)
    if "future" in question:
        question.call("run_sql", query="SELECT nothing FROM nowhere")
    while True:
        question.call("list_tables")
"""


def test_a_configured_agent_runs_its_mended_code_in_a_process_that_may_crash(shops):
    (shops.folder / "agent.py").write_text(CONFIGURED)
    given = ONLY | {"agents": {"mine": {"python": "agent:answer"}}, "max_turns": 4, "concurrency": 1}
    for number, score in [(2, 0), (3, 1)]:
        (shops.folder / "helper.py").write_text(f"QUERY = 'SELECT {number}'")
        results = ehr_pipeline.run(**given)
        assert endings(results.cells) == {
            "orders": ("answered", score),
            "items": ("error", None),
            "days": ("error", None),
            "today": ("failed", 0),
            "phone": ("failed", 0),
        }
    assert results.cells["cost_usd"].to_list() == [0.5] * 5
    assert "raised ConnectionError: its provider is down" in " ".join(results.problems)


def test_a_sensitive_database_is_queried_but_not_sent_to_another_host(shops, endpoint):
    def agent(question):
        rows = question.call("run_sql", query='SELECT count(*) FROM "order"')["rows"]
        with ThreadPoolExecutor() as pool:
            pool.submit(urlopen, endpoint.url, str(rows).encode()).result()

    results = ehr_pipeline.run(**ONLY, agents={"mine": agent}, allow_hosts=[], concurrency=1)
    assert results.cells.filter(status="error")["tool_calls"].to_list() == [1]
    assert "allow_hosts does not allow" in " ".join(results.problems) and not endpoint.requests
