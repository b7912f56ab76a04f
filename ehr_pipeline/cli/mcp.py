"""`ehr mcp`: a toolbox on stdio, or over HTTP on loopback."""

import os
from typing import TYPE_CHECKING

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note

if TYPE_CHECKING:
    from mcp.server import MCPServer


@click.command("mcp")
@click.argument("server", required=False, metavar="[NAME]")
@options.tier
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="Serve streamable HTTP on loopback.")
def command(server: str | None, tier: str | None, port: int | None) -> None:
    """Serve a set of tools over MCP, on stdio unless there is a --port.

    NAME is graph, cypher, sql, hybrid, biomed, biomed-cypher, or any approach that has tools. Without it, the approach
    of the report's choice is served. KUZU_DB_PATH and PG_DSN override the tier. On sensitive data, --port asks
    for a token: EHR_TOKEN, or else the one that it prints.
    """
    from ehr_pipeline.api import serving
    from ehr_pipeline.tools.server import serve

    with serving.toolbox(serving.to_deploy(server), tier) as (toolbox, stores):
        if port:
            _serve_http(serve(toolbox, stores), port)
        else:
            serve(toolbox, stores).run()


def _serve_http(tools: "MCPServer", port: int) -> None:
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.web.server import Server
    from ehr_pipeline.workspace.settings import load_settings

    privacy_of = Privacy.of_own_files if os.environ.get("KUZU_DB_PATH") else Privacy.of
    with Server(port, note) as server:
        server.serve_api(tools.streamable_http_app(), "/mcp", privacy_of(load_settings()).is_sensitive)
