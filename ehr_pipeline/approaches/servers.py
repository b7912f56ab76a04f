"""A user's own stdio MCP server as the tools of an approach."""

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ehr_pipeline import keys
from ehr_pipeline.approaches.approach import Tools
from ehr_pipeline.content import digest, file_digest
from ehr_pipeline.errors import EhrError
from ehr_pipeline.models.faults import redact
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.settings import Settings, config_path
from ehr_pipeline.stores.access import Stores

if TYPE_CHECKING:
    from ehr_pipeline.tools.session import McpSession

_START_SECONDS = 120


def tools(name: str, settings: Settings, stores: Stores, seen: dict[str, Any]) -> Tools:
    """`seen` is what `listing` last gave, so that planning starts no server."""
    server = settings.servers[name]
    program, *arguments = server.command
    known = [_argument(word, stores.tier.size) for word in arguments]
    fingerprint = keys.server(_program(program), known, server.env, server.revision, seen.get("tools"))
    return Tools(
        fingerprint, seen.get("instructions", ""), seen.get("tokens", 0), lambda: _connect(name, settings, stores)
    )


def _program(word: str) -> str:
    """An interpreter counts by its name alone, wherever it is installed. A script counts by its content too."""
    path = config_path().parent / word
    if "/" in word and os.path.isfile(path):  # noqa: PTH113, never raises
        with path.open("rb") as start:
            if start.read(2) == b"#!":
                return file_digest(path)
    return path.name


def _argument(word: str, tier: int) -> str:
    """A file counts by its content. Any other argument counts in full, apart from the place of the project's folder."""
    folder = config_path().parent
    path = folder / word.replace("{tier}", str(tier))
    if os.path.isfile(path):  # noqa: PTH113, never raises
        return file_digest(path)
    return word.removeprefix("./").replace(f"{folder}/", "")


async def listing(name: str, settings: Settings, stores: Stores) -> dict[str, Any]:
    async with _connect(name, settings, stores) as session:
        listed = [asdict(tool) for tool in session.tools]
        return {"tools": digest(listed), "instructions": session.instructions, "tokens": count_tokens(str(listed))}


@asynccontextmanager
async def _connect(name: str, settings: Settings, stores: Stores) -> AsyncIterator["McpSession"]:
    from mcp import StdioServerParameters

    from ehr_pipeline.tools.session import connect

    server = settings.servers[name]
    told = {
        "EHR_TIER": str(stores.tier.size),
        "EHR_HOME": str(stores.workspace.home),
        "TIER_PARQUET": str(stores.tier.folder),
        "TIER_KUZU": str(stores.graph.path),
    }
    passed = {variable: os.environ[variable] for variable in server.pass_env if variable in os.environ}
    command, *arguments = (word.replace("{tier}", told["EHR_TIER"]) for word in server.command)
    process = StdioServerParameters(
        command=command, args=arguments, env=told | passed | server.env, cwd=config_path().parent
    )
    async with AsyncExitStack() as stack:
        try:
            async with asyncio.timeout(_START_SECONDS):
                session = await stack.enter_async_context(connect(process, settings.query_time_limit))
        except Exception as error:
            cause: BaseException = error
            while isinstance(cause, BaseExceptionGroup):
                cause = cause.exceptions[0]
            raise EhrError(
                f"The server {name} did not start ({redact(str(cause)) or 'it did not answer'}). "
                f"Check servers.{name}.command in ehr.toml."
            ) from None
        yield session
