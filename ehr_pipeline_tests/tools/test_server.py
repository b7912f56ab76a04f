import asyncio
import json
import logging
import threading

from mcp import Client

from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.tools.server import serve
from ehr_pipeline.tools.toolbox import INTERNAL, Toolbox


def talk(toolbox, stores, conversation):
    async def connected():
        async with Client(serve(toolbox, stores)) as client:
            return await conversation(client)

    return asyncio.run(connected())


def test_the_curated_server_lists_18_read_only_tools(tiny_stores):
    tools = talk(TOOLBOXES["graph"], tiny_stores, lambda client: client.list_tools()).tools
    assert len(tools) == 18
    assert all(tool.annotations.read_only_hint and tool.description for tool in tools)
    [labs] = [tool.input_schema for tool in tools if tool.name == "get_labs"]
    assert list(labs["properties"])[:4] == ["patient_id", "code", "start_date", "end_date"]
    assert labs["required"] == ["patient_id"]


def test_a_reply_is_both_structured_and_compact_text(tiny_stores):
    arguments = {"query": "Cruz606", "limit": "5"}
    result = talk(TOOLBOXES["graph"], tiny_stores, lambda client: client.call_tool("search_patients", arguments))
    assert json.loads(result.content[0].text) == result.structured_content
    assert '"name":"María José505 Cruz606"' in result.content[0].text


def test_a_refusal_reaches_the_client_in_its_own_words(tiny_stores):
    arguments = {"patient_id": "nobody"}
    result = talk(TOOLBOXES["graph"], tiny_stores, lambda client: client.call_tool("get_labs", arguments))
    assert result.is_error
    assert result.content[0].text.startswith("No patient has the id 'nobody'")


def test_our_own_fault_is_marked_and_nothing_is_logged(capfd, caplog):
    def broken(stores):
        """Fails."""
        raise OSError("disk gone")

    handlers = list(logging.root.handlers)
    result = talk(Toolbox("broken", (broken,)), None, lambda client: client.call_tool("broken", {}))
    assert (result.is_error, result.content[0].text) == (True, f"{INTERNAL}OSError: disk gone")
    assert (tuple(capfd.readouterr()), caplog.records, logging.root.handlers) == (("", ""), [], handlers)


def test_slow_calls_do_not_stall_each_other():
    calls = 48
    everyone = threading.Barrier(calls, timeout=30)

    def meet(stores):
        """Returns once all the calls are running."""
        return {"place": everyone.wait()}

    def conversation(client):
        return asyncio.gather(*(client.call_tool("meet", {}) for _ in range(calls)))

    results = talk(Toolbox("slow", (meet,)), None, conversation)
    assert sorted(result.structured_content["place"] for result in results) == list(range(calls))


def test_the_query_servers_give_their_schema_and_run_only_reads(tiny_stores):
    def ask(name, read, write):
        async def conversation(client):
            results = [await client.call_tool(f"run_{name}", {"query": query}) for query in (write, read)]
            return client.instructions, *results

        instructions, refused, counted = talk(TOOLBOXES[name], tiny_stores, conversation)
        assert refused.is_error
        assert not refused.content[0].text.startswith(INTERNAL)
        assert counted.structured_content["rows"] == [[4]]
        return instructions

    assert tiny_stores.sql_schema in ask("sql", "SELECT count(*) FROM patients", "DELETE FROM patients")
    assert tiny_stores.graph_schema in ask("cypher", "MATCH (p:Patient) RETURN count(*)", "MATCH (p) DELETE p")
