"""Flags that several commands take."""

from pathlib import Path

import click

data = click.option(
    "--data",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A Synthea CSV export: a folder or a zip. Default: the last one, or else the shipped sample.",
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
    "--sources", type=click.Path(path_type=Path), metavar="DIR", help="The biomedical files. Default: the last folder."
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
