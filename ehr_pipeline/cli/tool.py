"""`ehr tool`: one tool's reply."""

import json

import click

from ehr_pipeline.cli import options
from ehr_pipeline.errors import EhrError, suggestion


@click.command("tool")
@click.argument("name")
@options.tier
@click.option("--args", "arguments", default="{}", metavar="JSON", help="The tool's arguments, as a JSON object.")
@click.option("--suite", type=click.Choice(["ehr", "biomed"]), default="ehr", help="Which graph run_cypher reads.")
def command(name: str, tier: str | None, arguments: str, suite: str) -> None:
    """Call a curated tool, run_sql or run_cypher, and print its reply as JSON."""
    from ehr_pipeline.builds.published import TOOLBOXES, open_for

    boxes = sorted(TOOLBOXES.values(), key=lambda toolbox: toolbox.name.startswith("biomed") == (suite == "biomed"))
    owners = {tool: toolbox for toolbox in boxes for tool in toolbox.tools}
    if name not in owners:
        raise EhrError(f"There is no tool {name!r}. {suggestion(name, owners)}")
    try:
        given = json.loads(arguments)
    except (ValueError, RecursionError) as error:
        raise EhrError(f"""--args is not JSON ({error}). Write it like '{{"query": "Ada"}}'.""") from None
    with open_for(owners[name].name, tier) as stores:
        click.echo(json.dumps(owners[name].call(stores, name, given), ensure_ascii=False, indent=2))
