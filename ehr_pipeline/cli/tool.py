"""`ehr tool`: one tool's reply."""

import json
from typing import Any

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import keep_output_private


@click.command("tool")
@click.argument("name")
@options.tier
@options.tool_arguments
@click.option(
    "--suite",
    default="ehr",
    metavar="NAME",
    help="Whose stores it reads, unless only another has the tool. Default: ehr.",
)
@click.option("--brief", "in_brief", is_flag=True, help="Print a curated reply as a model is shown it.")
def command(name: str, tier: str | None, arguments: dict[str, Any], suite: str, in_brief: bool) -> None:
    """Call a curated tool, run_sql or run_cypher, and print its reply as JSON."""
    from ehr_pipeline.api import serving
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.tools.brief import brief
    from ehr_pipeline.workspace.settings import load_settings

    keep_output_private(Privacy.of(load_settings()))
    with serving.toolbox(serving.owner_of(name, suite), tier) as (toolbox, stores):
        reply = toolbox.call(stores, name, arguments)
        click.echo(brief(reply)[0] if in_brief else json.dumps(reply, ensure_ascii=False, indent=2))
