"""`ehr mcp` with the official client, from another working folder."""

import asyncio
import sys

import httpx2
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from ehr_pipeline_tests.servers import assert_closed_to_strangers, free_port, start_and_read_token


@pytest.mark.slow
def test_two_servers_and_a_run_share_a_tier_while_it_is_rebuilt(project, tmp_path):
    def server(name):
        words = ["-m", "ehr_pipeline", "mcp", name]
        return Client(
            StdioServerParameters(command=sys.executable, args=words, env={"EHR_HOME": str(project.home)}, cwd=tmp_path)
        )

    async def weights(graph, sql):
        labs = await graph.call_tool("get_labs", {"patient_id": "p-dov", "code": "weight"})
        rows = await sql.call_tool("run_sql", {"query": "SELECT value FROM observations WHERE unit = 'kg'"})
        return labs.structured_content["labs"][0]["value"], rows.structured_content["rows"][0][0]

    async def main():
        async with server("graph") as graph, server("sql") as sql:
            assert all(tool.annotations.read_only_hint for tool in (await graph.list_tools()).tools)
            assert await weights(graph, sql) == (70.5, 70.5)
            project.edit("csv/observations.csv", "70.5", "71.5")
            await asyncio.gather(asyncio.to_thread(project.run), asyncio.to_thread(project.build))
            assert await weights(graph, sql) == (70.5, 70.5)

    asyncio.run(main())
    assert len(project.attempts()) == 30
    said = project.ehr("tool", "get_labs", "--args", '{"patient_id": "p-dov", "code": "weight"}')
    assert '"value": 71.5' in said.stdout


@pytest.mark.parametrize("is_from_elsewhere", [False, True])
def test_a_port_with_sensitive_data_asks_for_the_token_that_it_prints(project, monkeypatch, is_from_elsewhere):
    async def count_patients():
        async with (
            httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}) as http,
            Client(streamable_http_client(f"http://127.0.0.1:{port}/mcp", http_client=http)) as client,
        ):
            reply = await client.call_tool("run_cypher", {"query": "MATCH (p:Patient) RETURN count(*)"})
            return reply.structured_content

    project.configure(sensitive=None)
    if is_from_elsewhere:  # a graph that an empty workspace knows nothing of
        [graph] = (project.home / "stores").glob("graph-*")
        (project.folder / "ehr.toml").write_text('home = "empty"')
        monkeypatch.setenv("KUZU_DB_PATH", str(graph))
    server, token = start_and_read_token(project, "mcp", "cypher", "--port", port := free_port())
    try:
        assert_closed_to_strangers(server, port, token, "/mcp")
        assert asyncio.run(count_patients())["rows"] == [[4]]
    finally:
        server.terminate()
    assert server.wait(60) == 0
