"""`ehr mcp`: a toolbox on stdio."""

import click

from ehr_pipeline.cli import options


@click.command("mcp")
@click.argument("server", type=click.Choice(["graph", "cypher", "sql", "biomed", "biomed-cypher"]))
@options.tier
def command(server: str, tier: str | None) -> None:
    """Serve a set of tools over MCP on stdio.

    KUZU_DB_PATH and PG_DSN override the tier.
    """
    from ehr_pipeline.builds.published import TOOLBOXES, open_for
    from ehr_pipeline.tools.server import serve

    with open_for(server, tier) as stores:
        serve(TOOLBOXES[server], stores).run()
