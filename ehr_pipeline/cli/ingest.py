"""`ehr ingest`: documents and images for the assistant."""

from pathlib import Path

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import note, say
from ehr_pipeline.workspace.errors import EhrError


@click.command("ingest")
@click.argument("paths", nargs=-1, required=True, type=click.Path(path_type=Path))
@click.option("--patient", metavar="ID", help="They are this patient's, and are found only for this patient.")
@click.option("--case", metavar="NAME", help="They form one case. Default: each file is its own.")
@options.assistant_model
def command(paths: tuple[Path, ...], patient: str | None, case: str | None, assistant_model: str | None) -> None:
    """Add text, Markdown, PDF, PNG, JPEG or DICOM files, or folders of them. Not a medical device."""
    from ehr_pipeline.api import building
    from ehr_pipeline.builds.privacy import Privacy
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings(assistant_model=assistant_model)
    if not settings.assistant_model:
        note("With no --model, the text can be searched but no findings are extracted.")
    config = {"paths": list(map(str, paths)), "patient": patient, "case": case}
    with building.launching(settings) as (pipeline, dagster):
        if Privacy.of_own_files(settings).withholds_records:  # Dagster would store the paths and the patient
            pipeline.to_ingest, config = config, {}
        try:
            dagster.launcher.materialize(["documents", "document_index"], ops={"documents": {"config": config}})
        finally:
            for path, outcome in pipeline.ingested.items():
                show = note if isinstance(outcome, Exception) else say
                show(f"{path}: {outcome}")
    if failed := sum(isinstance(outcome, Exception) for outcome in pipeline.ingested.values()):
        raise EhrError(f"{failed} of {len(pipeline.ingested)} files could not be ingested. The others were.")
