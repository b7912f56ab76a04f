"""An MCP client's session with a server, as the agent loop uses it."""

import json
import logging
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from typing import Any

import httpx2
from mcp import (
    Client,
    ConnectionClosedError,
    MCPError,
    RequestTimeoutError,
    SessionNotFoundError,
    StdioServerParameters,
)
from mcp.client.streamable_http import streamable_http_client
from mcp.server import MCPServer
from mcp.types import INVALID_PARAMS
from pydantic import ValidationError

from ehr_pipeline.models import network
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.models.reply import Tool
from ehr_pipeline.tools import names
from ehr_pipeline.tools.result_text import text_of
from ehr_pipeline.tools.toolbox import INTERNAL
from ehr_pipeline.workspace.errors import OutstandingError, RefusalError
from ehr_pipeline.workspace.hosts import proxy_for


@dataclass(frozen=True)
class HttpAddress:
    """A server that speaks streamable HTTP."""

    url: str
    headers: dict[str, str] = field(default_factory=dict, repr=False)
    guard: Guard = field(default_factory=Guard)


Address = MCPServer | StdioServerParameters | HttpAddress
"""A server in memory, the command that starts one, or one that is reached over HTTP."""

_MOST_PAGES = 1000
_MOST_IDLE_PAGES = 10
"""A list of tools has ended when this many pages in a row add no tool, whatever its cursor says."""

# The client logs a traceback for each line of a server's output that is no message. `_note_stray_output` replaces them.
logging.getLogger("mcp.client.stdio").addFilter(lambda record: "Failed to parse JSONRPC" not in str(record.msg))


class ToolFaultError(OutstandingError):
    """A fault of the server's or ours, never the caller's. The cell is an error, and the next run retries it."""


class ServerGoneError(ToolFaultError):
    """The server has exited, or the connection or the session is lost."""


class ServerHungError(ToolFaultError):
    """The server did not answer a call in time."""


@dataclass(frozen=True)
class McpSession:
    client: Client
    server_name: str
    listed: list[Tool]
    """The tools as the server listed them, repeats and all, under the names that a model is given."""
    own_names: dict[str, str]
    """The server's own name for each tool."""
    instructions: str
    seconds: float | None

    @cached_property
    def tools(self) -> list[Tool]:
        return list({tool.name: tool for tool in self.listed}.values())

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        """Return the result as text. A RefusalError is the caller's fault, and a ToolFaultError is not."""
        try:
            json.dumps(arguments, allow_nan=False, ensure_ascii=False).encode()
        except (ValueError, RecursionError):
            raise RefusalError("The arguments hold a value that JSON cannot carry.") from None
        server, tool = f"The server {self.server_name}", self.own_names.get(name, name)
        try:
            result = await self.client.call_tool(tool, arguments, self.seconds)
        except ConnectionClosedError:
            raise ServerGoneError(f"{server} exited or hung up before it answered a call of {tool}.") from None
        except SessionNotFoundError:
            raise ServerGoneError(f"{server} had ended the session before a call of {tool}.") from None
        except RequestTimeoutError:
            raise ServerHungError(
                f"{server} did not answer a call of {tool} in {self.seconds:g} s. "
                "If it needs longer, raise query_time_limit."
            ) from None
        except MCPError as error:
            if error.code == INVALID_PARAMS:
                raise RefusalError(error) from None
            raise ToolFaultError(f"{server} failed at a call of {tool} ({error}).") from None
        except ValidationError:
            raise ToolFaultError(f"{server} answered a call of {tool} with a result that is not valid MCP.") from None
        text = text_of(result)
        if result.is_error:
            raise (ToolFaultError if text.startswith(INTERNAL) else RefusalError)(text)
        return text


@asynccontextmanager
async def connect(server: Address, seconds: float | None = None, name: str = "of tools") -> AsyncIterator[McpSession]:
    """Open a session that many cells can share. Errors call it "the server" and then `name`.

    `seconds` limits each call; our own stores have their own limit.
    """

    async def on_message(message: object) -> None:
        if isinstance(message, ValidationError) and isinstance(server, StdioServerParameters):
            _note_stray_output(name)

    async with AsyncExitStack() as stack:
        way: Any = server
        if isinstance(server, HttpAddress):
            http = await stack.enter_async_context(_http_client(server, name))
            way = streamable_http_client(server.url, http_client=http)
        client = await stack.enter_async_context(Client(way, validate_tool_results=False, message_handler=on_message))
        listed = await _list_tools(client)
        given = names.for_providers(tool.name for tool in listed)
        own_names = {new: own for own, new in given.items()}
        renamed = [_renamed(tool, given[tool.name]) for tool in listed]
        yield McpSession(client, name, renamed, own_names, client.instructions or "", seconds)


def _http_client(address: HttpAddress, name: str) -> httpx2.AsyncClient:
    """MCP takes only a client of httpx2. It follows redirects only within a host, so one proxy serves all requests."""

    async def check(request: httpx2.Request) -> None:
        address.guard.check({f"the approach {name}": [address.url, str(request.url)]})

    return httpx2.AsyncClient(
        headers=address.headers,
        timeout=httpx2.Timeout(**network.TIMEOUT.as_dict()),
        transport=httpx2.AsyncHTTPTransport(verify=network.tls_context(), proxy=proxy_for(address.url)),
        event_hooks={"request": [check]},
    )


async def _list_tools(client: Client) -> list[Tool]:
    """Fetch every page of the server's tools. Some servers repeat a cursor for ever, and some never stop."""
    listed: list[Tool] = []
    cursor: str | None = None
    followed: set[str] = set()
    idle_pages = 0
    for _ in range(_MOST_PAGES):
        page = await client.list_tools(cursor=cursor)
        known = {tool.name for tool in listed}
        idle_pages = idle_pages + 1 if known.issuperset(tool.name for tool in page.tools) else 0
        listed += [Tool(tool.name, tool.description or "", tool.input_schema) for tool in page.tools]
        cursor = page.next_cursor
        if not cursor or cursor in followed or idle_pages == _MOST_IDLE_PAGES:
            return listed
        followed.add(cursor)
    raise ToolFaultError(f"its list of tools does not end within {_MOST_PAGES:,} pages")


def _renamed(tool: Tool, name: str) -> Tool:
    """The tool under its new name. Where that no longer shows which tool it is, its description does."""
    if name == names.plain(tool.name):
        return replace(tool, name=name)
    return replace(tool, name=name, description=f"{tool.description}\n\nThis is the tool {tool.name}.".lstrip())


@cache
def _note_stray_output(name: str) -> None:
    """Warn once for each server, however often it is restarted."""
    logging.getLogger(__name__).warning(
        "The server %s prints on standard output, where only MCP's messages belong. Those lines are ignored. "
        "Have it print on standard error.",
        name,
    )
