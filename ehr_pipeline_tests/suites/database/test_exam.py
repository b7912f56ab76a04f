"""`ehr exam`, from a real MCP client over stdio and from a shell."""

import asyncio
import json
import sys

import pytest
from mcp import Client, StdioServerParameters

from ehr_pipeline import EhrError

EXAM = ("exam", "--as", "desk", "--approach", "sql-explore", "--suite", "sqlite")
QUERIES = {
    "How many orders are there": 'SELECT count(*) FROM "order"',
    "How many items has each": 'SELECT count(*), "order select" FROM "order items" WHERE _id < 4 GROUP BY 2',
    "On which days": 'SELECT "Placed On" FROM "order" ORDER BY 1',  # the wrong way round
    "How many orders are not": 'SELECT count(*) FROM "order" WHERE "Placed On" <= date(\'now\')',
}


async def sit(folder, most):
    """Answer so many questions, and then leave with one open. Gives all that the server said."""
    said = []
    server = StdioServerParameters(command=sys.executable, args=["-m", "ehr_pipeline", *EXAM], cwd=folder)
    async with Client(server) as client:

        async def call(tool, **arguments):
            result = await client.call_tool(tool, arguments)
            said.append(result.content[0].text)
            return None if result.is_error else json.loads(said[-1])

        listed = [tool.name for tool in (await client.list_tools()).tools]
        assert listed == ["next_question", "submit_answer", "list_tables", "describe_table", "search_values", "run_sql"]
        for answered in range(most + 1):
            asked = await call("next_question")
            if asked["done"] or answered == most:
                await call("list_tables")
                break
            query = next((sql for words, sql in QUERIES.items() if asked["question"].startswith(words)), None)
            answer = (await call("run_sql", query=query))["result"] if query else "unanswerable"
            assert await call("submit_answer", answer=answer)
            assert not await call("submit_answer", answer="a second try")
    return said


def test_a_real_client_sits_an_exam_in_two_sittings_to_its_report(shops):
    first = asyncio.run(sit(shops.folder, 2))
    assert shops.states() == {("answered", None): 2, ("missing", None): 3}
    second = asyncio.run(sit(shops.folder, 9))
    assert json.loads(second[0])["question"] == json.loads(first[-2])["question"]
    assert not any(word in text for text in first + second for word in ('"gold"', '"score"', '"id"', '"category"'))
    cells = shops.results()
    assert dict(cells.select("question_id", "score").rows()) == {
        "orders": 1,
        "items": 1,
        "days": 0,
        "today": 1,
        "phone": 1,
    }
    assert cells.select("model", "approach", "outside_loop").unique().rows() == [("desk", "sqlite-sql-explore", True)]
    assert cells["tool_calls"].sum() == 5  # with the one that was made before the client left
    assert "desk (run outside our loop)" in (shops.home / "report/index.html").read_text()
    assert "run_sql" in shops.here("show", "orders").stdout
    with pytest.raises(EhrError, match="desk sits exams"):
        shops.run(suites=["sqlite"], models=["desk"])


def test_the_same_steps_work_from_a_shell_and_without_tools(project):
    def step(*words, approach="sql-t2s", status=0):
        done = project.here("exam", "--as", "shell", "--approach", approach, "--sample", "2", *words, status=status)
        return done.stdout or done.stderr

    assert "run_sql" in step("tools") and "No question is open" in step("answer", "4", status=2)
    asked = json.loads(step("next"))
    assert (asked["number"], asked["of"]) == (1, 2) and json.loads(step("next")) == asked
    assert json.loads(step("call", "run_sql", "--args", '{"query": "SELECT count(*) FROM patients"}'))["rows"] == [[4]]
    assert "read-only" in step("call", "run_sql", "--args", '{"query": "DROP TABLE patients"}', status=2)
    assert json.loads(step("answer", "-3.5")) == {"recorded": True, "left": 1}
    assert project.results().filter(model="shell").drop_nulls("score").select("answer", "tool_calls").rows() == [
        ("-3.5", 2)
    ]
    assert "ehr exam --as shell --suite ehr --approach sql-t2s --tier 4 --sample 2" in project.here("report").stderr
    assert "\n\nQuestion: " in json.loads(step("next", approach="sql-fts"))["question"]
    assert (
        "another name"
        in project.here("exam", "--as", "openai/scripted", "--approach", "graph", "next", status=2).stderr
    )
