"""`ehr mcp` with the official client, from another working folder."""

import asyncio
import sys

import pytest
from mcp import Client, StdioServerParameters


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
