"""Flags that several commands take."""

import json
from pathlib import Path
from typing import Any

import click

from ehr_pipeline.workspace.errors import EhrError


def _json_object(context: click.Context, parameter: click.Parameter, text: str) -> Any:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise EhrError(f"""--args is not JSON ({error}). Write it like '{{"query": "Ada"}}'.""") from None
    if not isinstance(given, dict):
        raise EhrError("""--args must be a JSON object. Write it like '{"query": "Ada"}'.""")
    return given


data = click.option(
    "--data",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="An export of records, such as Synthea's, FHIR or OMOP. Default: the last one, or else the shipped sample.",
)
tiers = click.option("--tier", "tiers", multiple=True, metavar="N|all", help="A number of patients. May repeat.")
tier = click.option("--tier", metavar="N|all", help="A built tier. Default: the smallest.")
seed = click.option(
    "--seed", type=int, metavar="N", help="Chooses the questions and the sample. Default: the last, or 42."
)
models = click.option(
    "--model", "models", multiple=True, metavar="ID", help="A LiteLLM model id or a control. May repeat."
)
approaches = click.option("--approach", "approaches", multiple=True, metavar="NAME", help="May repeat. Default: all.")
judges = click.option("--judge", "judges", multiple=True, metavar="ID", help="A LiteLLM model id. Several form a jury.")
budget = click.option("--budget", type=float, metavar="USD", help="Stop when the workspace has spent this much in all.")
sources = click.option(
    "--sources",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="The biomedical files, or EHRSQL's. Default: the last folder.",
)
split = click.option("--split", metavar="NAME", help="Of EHRSQL: valid, test or train. Default: the last, or valid.")
suites = click.option(
    "--suite",
    "suites",
    multiple=True,
    metavar="NAME",
    help="ehr, clinic, ehrsql, biomed, safety or one of your databases. May repeat. Default: ehr.",
)
tool_arguments = click.option(
    "--args",
    "arguments",
    default="{}",
    metavar="JSON",
    callback=_json_object,
    help="The tool's arguments, as an object.",
)
scenarios = click.option(
    "--scenarios",
    "scenario_files",
    multiple=True,
    type=click.Path(path_type=Path),
    metavar="PATH",
    help="A BiomedQA scenario file, or a folder of them. May repeat.",
)
assistant_model = click.option(
    "--model", "assistant_model", metavar="ID", help="A LiteLLM model id. Default: assistant_model."
)
