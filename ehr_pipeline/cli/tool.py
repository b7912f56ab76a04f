"""`ehr tool`: one tool's reply."""

import json

import click

from ehr_pipeline.cli import options
from ehr_pipeline.errors import EhrError, suggestion


@click.command("tool")
@click.argument("name")
@options.tier
@click.option("--args", "arguments", default="{}", metavar="JSON", help="The tool's arguments, as a JSON object.")
def command(name: str, tier: str | None, arguments: str) -> None:
    """Call a curated tool, run_sql or run_cypher, and print its reply as JSON."""
    from ehr_pipeline.evaluation.builds import open_stores
    from ehr_pipeline.tools.catalog import TOOLBOXES

    owners = {tool: toolbox for toolbox in TOOLBOXES.values() for tool in toolbox.tools}
    if name not in owners:
        raise EhrError(f"There is no tool {name!r}. {suggestion(name, owners)}")
    try:
        given = json.loads(arguments)
    except (ValueError, RecursionError) as error:
        raise EhrError(f"""--args is not JSON ({error}). Write it like '{{"query": "Ada"}}'.""") from None
    with open_stores(tier) as stores:
        click.echo(json.dumps(owners[name].call(stores, name, given), ensure_ascii=False, indent=2))
