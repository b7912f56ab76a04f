"""A stand-in for your MCP server, over streamable HTTP. It answers only those who send WARD_TOKEN."""

import os
import secrets
import sqlite3
import sys
from contextlib import closing

import uvicorn
from mcp.server import MCPServer
from starlette.responses import Response

server = MCPServer("census")


@server.tool()
def count_stays() -> int:
    """Count the hospital stays."""
    with closing(sqlite3.connect("file:ward.db?mode=ro", uri=True)) as database:
        return database.execute("SELECT count(*) FROM stays").fetchone()[0]


tools = server.streamable_http_app()
expected = f"Bearer {os.environ['WARD_TOKEN']}".encode()


async def app(scope, receive, send):
    is_request = scope["type"] == "http"
    if is_request and not secrets.compare_digest(dict(scope["headers"]).get(b"authorization", b""), expected):
        await Response(status_code=401)(scope, receive, send)
    else:
        await tools(scope, receive, send)


uvicorn.run(app, host="127.0.0.1", port=int(sys.argv[1]), log_level="warning")
