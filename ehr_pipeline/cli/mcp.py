"""`ehr mcp`: a toolbox on stdio."""

import click

from ehr_pipeline.cli import options


@click.command("mcp")
@click.argument("server", type=click.Choice(["graph", "cypher", "sql"]))
@options.tier
def command(server: str, tier: str | None) -> None:
    """Serve the curated tools, run_cypher or run_sql over MCP on stdio.

    KUZU_DB_PATH and PG_DSN override the tier.
    """
    from ehr_pipeline.evaluation.builds import open_stores
    from ehr_pipeline.tools.catalog import TOOLBOXES
    from ehr_pipeline.tools.server import serve

    with open_stores(tier) as stores:
        serve(TOOLBOXES[server], stores).run()
