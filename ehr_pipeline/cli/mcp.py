"""`ehr mcp`: a toolbox on stdio, or over HTTP on loopback."""

import socket

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note
from ehr_pipeline.workspace.errors import EhrError

HOST = "127.0.0.1"


@click.command("mcp")
@click.argument("server", required=False, metavar="[NAME]")
@options.tier
@click.option("--port", type=click.IntRange(1, 65535), metavar="N", help="Serve streamable HTTP on loopback.")
def command(server: str | None, tier: str | None, port: int | None) -> None:
    """Serve a set of tools over MCP, on stdio unless there is a --port.

    NAME is graph, cypher, sql, hybrid, biomed, biomed-cypher, or any approach that has tools. Without it, the approach
    that the report says to ship is served. KUZU_DB_PATH and PG_DSN override the tier.
    """
    from ehr_pipeline.api import serving
    from ehr_pipeline.tools.server import serve

    if port:
        _require_free(port)
    with serving.toolbox(serving.to_deploy(server), tier) as (toolbox, stores):
        if port:
            note(f"Serving at http://{HOST}:{port}/mcp. It has no login, so every user of this machine can read it.")
            serve(toolbox, stores).run("streamable-http", host=HOST, port=port)
        else:
            serve(toolbox, stores).run()


def _require_free(port: int) -> None:
    try:
        socket.create_server((HOST, port)).close()
    except OSError:
        raise EhrError(f"Port {port} is in use, or not yours to take. Give --port another.") from None
