"""`ehr mcp`: a toolbox on stdio."""

import click


@click.command("mcp")
@click.argument("server", type=click.Choice(["graph", "cypher", "sql"]))
@click.option("--tier", metavar="N|all", help="A built tier. Default: the smallest.")
def command(server: str, tier: str | None) -> None:
    """Serve the curated tools, run_cypher or run_sql over MCP on stdio.

    KUZU_DB_PATH and PG_DSN override the tier.
    """
    from ehr_pipeline.evaluation.builds import open_stores
    from ehr_pipeline.settings import load_settings
    from ehr_pipeline.tools.catalog import TOOLBOXES
    from ehr_pipeline.tools.server import serve

    with open_stores(load_settings(), tier) as stores:
        serve(TOOLBOXES[server], stores).run()
