"""A toolbox as an MCP server, for a client in memory or on stdio."""

import asyncio
from collections.abc import AsyncIterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from typing import Any

from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent, Tool, ToolAnnotations

from ehr_pipeline.tools.replies import compact
from ehr_pipeline.tools.toolbox import INTERNAL, Toolbox
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import RefusalError

_READ_ONLY = ToolAnnotations(read_only_hint=True, destructive_hint=False, idempotent_hint=True, open_world_hint=False)

_THREADS = 256
"""More than the calls that a run has in flight, so that a quick call never waits for a thread behind slow ones."""


class _ToolboxServer(MCPServer):
    """Leaves validation to the toolbox, so that a call gets the same reply or refusal with and without MCP."""

    def __init__(self, toolbox: Toolbox, stores: Any) -> None:
        super().__init__(
            f"ehr-{toolbox.name}",
            version=str(keys.TOOLBOXES.get(toolbox.name, 1)),
            instructions=toolbox.instructions(stores) if toolbox.instructions else None,
            log_level=None,
            lifespan=self._with_threads,
        )
        self._toolbox = toolbox
        self._stores = stores
        self._threads: ThreadPoolExecutor | None = None

    @asynccontextmanager
    async def _with_threads(self, _: MCPServer) -> AsyncIterator[None]:
        self._threads = threads = ThreadPoolExecutor(_THREADS)
        try:
            yield
        finally:
            threads.shutdown(wait=False)  # a query that still runs ends when its store is closed

    async def list_tools(self) -> list[Tool]:
        return [
            Tool(name=name, description=tool.description, input_schema=tool.schema, annotations=_READ_ONLY)
            for name, tool in self._toolbox.tools.items()
        ]

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> CallToolResult:
        # Not anyio's threads, which walk every task of the loop at each call.
        return await asyncio.get_running_loop().run_in_executor(self._threads, self._call, name, arguments)

    def _call(self, name: str, arguments: dict[str, Any]) -> CallToolResult:
        try:
            reply = self._toolbox.call(self._stores, name, arguments)
            return CallToolResult(content=[TextContent(type="text", text=compact(reply))], structured_content=reply)
        except RefusalError as refusal:
            text = str(refusal)
        except Exception as error:
            text = f"{INTERNAL}{type(error).__name__}: {error}"
        return CallToolResult(content=[TextContent(type="text", text=text)], is_error=True)


def serve(toolbox: Toolbox, stores: Any) -> MCPServer:
    """Pass the server to `mcp.Client`, or call its `run()` to serve on stdio."""
    return _ToolboxServer(toolbox, stores)
