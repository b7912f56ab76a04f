"""An MCP client's session with a server, as the agent loop uses it."""

import json
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Any

from mcp import Client, MCPError, StdioServerParameters
from mcp.server import MCPServer
from mcp.types import INVALID_PARAMS, REQUEST_TIMEOUT, TextContent

from ehr_pipeline.errors import RefusalError
from ehr_pipeline.models.reply import Tool
from ehr_pipeline.tools.toolbox import INTERNAL

MAX_RESULT_CHARACTERS = 100_000
"""Our own tools stay under this; it holds for any server."""


class ToolFaultError(Exception):
    """The server's doing or ours, never the caller's."""


@dataclass(frozen=True)
class McpSession:
    client: Client
    tools: list[Tool]
    instructions: str
    seconds: float | None

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        try:
            json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            raise RefusalError("The arguments hold a value that JSON cannot carry.") from None
        try:
            result = await self.client.call_tool(name, arguments, self.seconds)
        except MCPError as error:
            raise (RefusalError if error.code in (INVALID_PARAMS, REQUEST_TIMEOUT) else ToolFaultError)(error) from None
        text = "\n".join(part.text for part in result.content if isinstance(part, TextContent))
        text = text or json.dumps(result.structured_content)
        if len(text) > MAX_RESULT_CHARACTERS:
            text = f"{text[:MAX_RESULT_CHARACTERS]}\n[… cut at {MAX_RESULT_CHARACTERS:,} characters]"
        if result.is_error:
            raise (ToolFaultError if text.startswith(INTERNAL) else RefusalError)(text)
        return text


@asynccontextmanager
async def connect(server: MCPServer | StdioServerParameters, seconds: float | None = None) -> AsyncIterator[McpSession]:
    """A session that many cells can share. `seconds` limits each call; our own stores have their own limit."""
    async with Client(server, validate_tool_results=False) as client:
        page = await client.list_tools()
        listed = list(page.tools)
        while page.next_cursor:
            page = await client.list_tools(cursor=page.next_cursor)
            listed += page.tools
        tools = [Tool(tool.name, tool.description or "", tool.input_schema) for tool in listed]
        yield McpSession(client, tools, client.instructions or "", seconds)
