"""`ehr dev`: the Dagster UI, or one of its services alone."""

import click

from ehr_pipeline.cli.printing import LISTENER, note
from ehr_pipeline.workspace.errors import EhrError


@click.command("dev")
@click.option("--port", type=click.IntRange(1, 65535), default=3000, help="Default: 3000.")
@click.option("--host", default="127.0.0.1", help="Default: loopback. The UI has no login and can spend money.")
@click.option("--only", type=click.Choice(["webserver", "daemon", "worker"]), help="One service, as in a cluster.")
def command(port: int, host: str, only: str | None) -> None:
    """Serve the Dagster UI and its daemon on this workspace. A new workspace is built first."""
    from ehr_pipeline.workspace.settings import load_settings

    settings = load_settings()
    if only == "worker" and not settings.broker_url:
        raise EhrError("A worker needs a broker. Set EHR_BROKER_URL to a Redis URL.")

    from ehr_pipeline.api import building
    from ehr_pipeline.builds.manifest import Manifest
    from ehr_pipeline.orchestration import services
    from ehr_pipeline.orchestration.partitions import offer

    if only in (None, "daemon"):
        if not Manifest.read(settings.workspace).suites:
            building.build(settings, LISTENER)
        with building.launching(settings, by_command=False) as (pipeline, dagster):
            offer(dagster.launcher.instance, pipeline.plan.offered)
    if only in (None, "webserver"):
        note(f"Dagster will be at http://{host}:{port}")
    services.become(only or "dev", settings, host, port)
