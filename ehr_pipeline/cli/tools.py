"""The commands that give access to the tools: `ehr tool` and `ehr mcp`."""

import json
import os
from typing import TYPE_CHECKING, Any

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import keep_output_private, note

if TYPE_CHECKING:
    from mcp.server import MCPServer


@click.command("tool")
@click.argument("name")
@options.tier
@options.tool_arguments
@options.suite_to_read
@click.option("--brief", "in_brief", is_flag=True, help="Print a curated reply as a model is shown it.")
def tool(name: str, tier: int | str | None, arguments: dict[str, Any], suite: str, in_brief: bool) -> None:
    """Call one tool, and print its reply as JSON.

    NAME is a curated tool, run_sql or run_cypher, as in: ehr tool search_patients --args '{"query": "Ada"}'

    A tool that the suite lacks is taken from the one that has it.
    """
    from ehr_pipeline.api import serving
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.tools.brief import brief
    from ehr_pipeline.workspace.settings import load_settings

    keep_output_private(Privacy.of(load_settings()))
    with serving.toolbox(serving.owner_of(name, suite), tier) as (toolbox, stores):
        reply = toolbox.call(stores, name, arguments)
        click.echo(brief(reply)[0] if in_brief else json.dumps(reply, ensure_ascii=False, indent=2))


@click.command("mcp")
@click.argument("server", required=False, metavar="[NAME]")
@options.tier
@click.option("--port", type=options.PORT, metavar="N", help="Serve streamable HTTP on loopback.")
def mcp(server: str | None, tier: int | str | None, port: int | None) -> None:
    """Serve a set of tools over MCP.

    It uses stdio unless there is a --port. NAME is graph, cypher, sql, hybrid, biomed, biomed-cypher, or any approach
    that has tools. Without it, the approach of the report's choice is served. KUZU_DB_PATH and PG_DSN override the
    tier. On sensitive data, --port asks for a token: EHR_TOKEN, or else the one that it prints.
    """
    from ehr_pipeline.api import serving
    from ehr_pipeline.tools.server import serve

    with serving.deployed(server, tier, note) as (toolbox, stores):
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
