"""A stdio MCP server with one tool. The harness tells it which tier to open."""

import os

import polars as pl
from mcp.server import MCPServer

server = MCPServer("roster")
patients = pl.read_parquet(f"{os.environ['TIER_PARQUET']}/patients.parquet", glob=False)


@server.tool()
def count_patients(column: str = "gender") -> dict[str, int]:
    """Count the patients by a column: gender, race, city or state."""
    return dict(patients[column].value_counts().sort(column).iter_rows())


server.run()
