"""`ehr generate`: a new cohort from Synthea's jar."""

import shlex
from pathlib import Path

import click


@click.command("generate")
@click.option("--patients", type=click.IntRange(1, 2**31 - 1), required=True, metavar="N", help="Living patients.")
@click.option(
    "--seed",
    type=click.IntRange(0, 2**63 - 1),
    default=42,
    metavar="N",
    help="For patients and clinicians. [default: 42]",
)
@click.option(
    "--out",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="A new or empty folder for the CSVs. [default: synthea-PATIENTS-SEED]",
)
@click.option(
    "--jar",
    type=click.Path(path_type=Path),
    envvar="SYNTHEA_JAR",
    show_envvar=True,
    help="Synthea's synthea-with-dependencies.jar.",
)
def command(patients: int, seed: int, out: Path | None, jar: Path | None) -> None:
    """Generate a larger cohort with Synthea. Needs Java and Synthea's jar."""
    from ehr_pipeline.records.generate import generate

    out = out or Path(f"synthea-{patients}-{seed}")
    count = generate(patients, seed, out, jar, lambda line: click.echo(line, err=True))
    click.echo(f"Wrote {count:,} patients to {out}. Run the benchmark on them with:")
    click.echo(f"ehr run --data {shlex.quote(str(out))}")
