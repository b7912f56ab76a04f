"""A user's own MCP server, on stdio or over HTTP, as the tools of an approach."""

import os
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

from ehr_pipeline.approaches import outside
from ehr_pipeline.approaches.approach import Tools
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.models.window import count_tokens
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest, file_digest
from ehr_pipeline.workspace.errors import ApproachStoppedError
from ehr_pipeline.workspace.settings import Settings, config_path

if TYPE_CHECKING:
    from mcp import StdioServerParameters

    from ehr_pipeline.tools.restarts import RestartingSession

_START_SECONDS = 120


def tools(name: str, settings: Settings, stores: Stores | None, seen: dict[str, Any]) -> Tools:
    """The tools of a user's server.

    `seen` is what `listing` last gave, so that planning starts no server. A suite on a database has no `stores`.
    """
    server = settings.servers[name]
    program = outside.address(server.url, server.headers) if server.url else _program_key(server.command[0])
    arguments = [_argument_key(word, stores.tier.size if stores else NO_TIER) for word in server.command[1:]]
    files = outside.file_digests(server.files, f"servers.{name}", settings)
    fingerprint = keys.server(program, arguments, server.env, server.revision, seen.get("tools"), *files)
    return Tools(
        fingerprint, seen.get("instructions", ""), seen.get("tokens", 0), lambda: connect(name, settings, stores)
    )


def _program_key(word: str) -> str:
    """What stands for a server's program in its key: a script's content, or else the name without its folder."""
    path = config_path().parent / word
    if "/" in word and os.path.isfile(path):  # noqa: PTH113, since Path.is_file raises on a very long word
        with path.open("rb") as start:
            if start.read(2) == b"#!":
                return file_digest(path)
    return path.name


def _argument_key(word: str, tier: int) -> str:
    """What stands for an argument in a server's key: a file's content, or else the text without ehr.toml's folder."""
    folder = config_path().parent
    path = folder / word.replace("{tier}", str(tier))
    if os.path.isfile(path):  # noqa: PTH113, since Path.is_file raises on a very long word
        return file_digest(path)
    return word.removeprefix("./").replace(f"{folder}/", "")


async def listing(name: str, settings: Settings, stores: Stores | None) -> dict[str, Any]:
    """Ask a server for what planning needs: the digest of its tools, its instructions, and its tools' tokens."""
    async with connect(name, settings, stores) as session:
        listed = [asdict(tool) for tool in session.listed]
        return {"tools": digest(listed), "instructions": session.instructions, "tokens": count_tokens(str(listed))}


@asynccontextmanager
async def connect(
    name: str, settings: Settings, stores: Stores | None, start_seconds: float = _START_SECONDS
) -> AsyncIterator["RestartingSession"]:
    """Start or reach the server, and keep it running. Raises ApproachStoppedError if it does not start."""
    from ehr_pipeline.tools.restarts import NotStartedError, keep_running
    from ehr_pipeline.tools.session import HttpAddress

    url = settings.servers[name].url
    guard = Privacy.of(settings).guard if url else Guard()
    if url:
        guard.check({f"the approach {name}": [url]})
    headers = outside.headers(settings.servers[name].headers, f"servers.{name}")
    address = HttpAddress(url, headers, guard) if url else _process(name, settings, stores)
    async with AsyncExitStack() as stack:
        try:
            running = keep_running(name, address, settings.query_time_limit, start_seconds)
            session = await stack.enter_async_context(running)
        except NotStartedError as error:
            what, setting = ("could not be reached", "url") if url else ("did not start", "command")
            raise ApproachStoppedError(
                f"The server {name} {what} ({error}). Check servers.{name}.{setting} in ehr.toml."
            ) from None
        yield session


def _process(name: str, settings: Settings, stores: Stores | None) -> "StdioServerParameters":
    """How to start a server on stdio, with the variables that tell it where the tier is."""
    from mcp import StdioServerParameters

    server = settings.servers[name]
    told = {"EHR_TIER": str(stores.tier.size if stores else NO_TIER), "EHR_HOME": str(settings.workspace.home)}
    if stores:
        told |= {"TIER_PARQUET": str(stores.tier.folder), "TIER_KUZU": str(stores.graph.path)}
    passed = {variable: os.environ[variable] for variable in server.pass_env if variable in os.environ}
    command, *arguments = (word.replace("{tier}", told["EHR_TIER"]) for word in server.command)
    return StdioServerParameters(
        command=command, args=arguments, env=told | passed | server.env, cwd=config_path().parent
    )
