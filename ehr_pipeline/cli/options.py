"""Flags that several commands take."""

import json
from pathlib import Path
from typing import Any

import click

from ehr_pipeline.workspace.errors import EhrError


def _json_object(text: str) -> dict[str, Any]:
    try:
        given = json.loads(text)
    except (ValueError, RecursionError) as error:
        raise EhrError(f"""--args is not JSON ({error}). Write it like '{{"query": "Ada"}}'.""") from None
    if not isinstance(given, dict):
        raise EhrError("""--args must be a JSON object. Write it like '{"query": "Ada"}'.""")
    return given


def tier_size(text: str) -> int | str:
    """A number of patients or `all`, checked as the setting is."""
    from ehr_pipeline.workspace.settings import load_settings

    return load_settings(tiers=[text]).tiers[0]


PATH = click.Path(path_type=Path)
PORT = click.IntRange(1, 65535)


def repeated(flag: str, name: str, metavar: str, text: str, type: Any = None) -> Any:
    """A flag that may be given several times."""
    return click.option(flag, name, multiple=True, type=type, metavar=metavar, help=f"{text} May repeat.")


data = click.option(
    "--data",
    type=PATH,
    metavar="DIR",
    help="An export of records, such as Synthea's, FHIR or OMOP. Default: the last one, or else the shipped sample.",
)
tiers = repeated("--tier", "tiers", "N|all", "A tier, by its number of patients.", tier_size)
tier = click.option(
    "--tier", type=tier_size, metavar="N|all", help="A tier, by its number of patients. Default: the smallest."
)
seed = click.option(
    "--seed", type=int, metavar="N", help="Chooses the questions and the sample. Default: the last, or 42."
)
models = repeated("--model", "models", "ID", "A LiteLLM model id, a model or an agent of ehr.toml, or a control.")
approaches = repeated("--approach", "approaches", "NAME", "A way to read the records, such as graph or sql-t2s.")
judges = repeated("--judge", "judges", "ID", "A model that grades the answers. Several form a jury.")
suites = repeated(
    "--suite",
    "suites",
    "NAME",
    "ehr, clinic, ehrsql, biomed, safety or one of your databases. Default: the setting, or else ehr.",
)
categories = repeated("--category", "categories", "NAME", "Ask only the questions of this category.")
scenarios = repeated("--scenarios", "scenario_files", "PATH", "A BiomedQA scenario file, or a folder of them.", PATH)
concurrency = click.option("--concurrency", type=int, metavar="N", help="How many cells run at once. Default: 8.")
budget = click.option("--budget", type=float, metavar="USD", help="Stop when the workspace has spent this much in all.")
sources = click.option(
    "--sources", type=PATH, metavar="DIR", help="The biomedical files, or EHRSQL's. Default: the last folder."
)
split = click.option("--split", metavar="NAME", help="Of EHRSQL: valid, test or train. Default: the last, or valid.")
metric = click.option(
    "--metric",
    type=click.Choice(["score", "lenient", "judge"]),
    help="The strict score (the default), the published rubric, or the judge's score.",
)
out = click.option(
    "--out", type=click.Path(file_okay=False, path_type=Path), metavar="DIR", help="Default: in the workspace."
)
host = click.option("--host", default="127.0.0.1", metavar="ADDRESS", help="Where to listen. Default: 127.0.0.1.")
tool_arguments = click.option(
    "--args", "arguments", default="{}", type=_json_object, metavar="JSON", help="The tool's arguments, as an object."
)
assistant_model = click.option(
    "--model", "assistant_model", metavar="ID", help="A LiteLLM model id. Default: the setting assistant_model."
)


def port(default: int) -> Any:
    return click.option("--port", type=PORT, default=default, metavar="N", help=f"Default: {default}.")


def _usual_suite() -> str:
    from ehr_pipeline.builds.manifest import Manifest
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings()
    return "ehr" if Manifest.read(settings.workspace).tiers("ehr") else settings.suites[0]


suite_to_read = click.option(
    "--suite", default=_usual_suite, metavar="NAME", help="Default: ehr if it is built, or else the setting's first."
)
