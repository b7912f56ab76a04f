"""The workspace's Dagster instance, which `ehr run` and the UI share."""

import logging
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import dagster as dg

from ehr_pipeline.workspace import processes
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings, config_path

PROCESS_TAG, PARENT_TAG = "ehr/process", "ehr/parent"
MODULE = "ehr_pipeline.orchestration.definitions"

_HEADER = "# Written by ehr-pipeline. Delete this line to keep your own changes.\n"
_CONFIG = """\
telemetry: {enabled: false}
nux: {enabled: false}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
concurrency: {runs: {max_concurrent_runs: 4}}
run_monitoring: {enabled: true}
"""
_POSTGRES = "storage: {postgres: {postgres_url: {env: DAGSTER_POSTGRES_URL}}}\n"
ACTIVE = [dg.DagsterRunStatus[name] for name in ("QUEUED", "NOT_STARTED", "STARTING", "STARTED")]
_UNFINISHED = [dg.DagsterRunStatus[name] for name in ("NOT_STARTED", "STARTING", "STARTED", "CANCELING")]


def environment(settings: Settings) -> dict[str, str]:
    """Make the instance's folder, and give the variables with which a Dagster process finds it and the workspace."""
    workspace, found = settings.workspace, {}
    home = workspace.home / "dagster"
    if settings.ledger_url:
        _require_cluster()
        found["DAGSTER_POSTGRES_URL"] = (
            "postgresql+psycopg2://" + settings.ledger_url.get_secret_value().partition("://")[2]
        )
    if settings.broker_url:
        _require_cluster()
        found["EHR_BROKER_URL"] = settings.broker_url.get_secret_value()
    text = _HEADER + _CONFIG + (_POSTGRES if settings.ledger_url else "")
    os.environ.update(found)
    with workspace.lock("dagster"):
        if not home.exists():
            _create(home, text)
        config = home / "dagster.yaml"
        if (before := config.read_text(encoding="utf-8")).startswith(_HEADER) and before != text:
            config.write_text(text, encoding="utf-8")
    found |= {"DAGSTER_HOME": str(home), "EHR_HOME": str(workspace.home)}
    return found | ({"EHR_CONFIG": str(config_path())} if config_path().exists() else {})


class InProcessInstance(dg.DagsterInstance):
    """The `instance_class` of runs inside another program.

    Dagster's own sets up Python's logging anew at each run, even with nothing to set up, and so closes that program's
    log handlers.
    """

    @classmethod
    def config_schema(cls) -> dict[str, Any]:
        return {}

    @classmethod
    def config_defaults(cls, home: str) -> Mapping[str, Any]:
        with dg.DagsterInstance.from_config(home) as usual:
            return usual.get_ref().config_defaults(home)

    def get_yaml_python_handlers(self) -> Sequence[logging.Handler]:
        return super().get_yaml_python_handlers() if self.get_python_log_dagster_handler_config() else []


@contextmanager
def open_instance(settings: Settings) -> Iterator[dg.DagsterInstance]:
    overrides = {"instance_class": {"module": __name__, "class": InProcessInstance.__name__}}
    with dg.DagsterInstance.local_temp(environment(settings)["DAGSTER_HOME"], overrides) as instance:
        with settings.workspace.lock("dagster"):  # two commands may start at once
            sweep(instance)
        yield instance


def sweep(instance: dg.DagsterInstance) -> None:
    """Fail the runs whose process or whose parent run is gone."""
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
        parent = instance.get_run_by_id(run.tags[PARENT_TAG]) if PARENT_TAG in run.tags else None
        if (parent and parent.is_finished) or (PROCESS_TAG in run.tags and processes.is_dead(run.tags[PROCESS_TAG])):
            abandon(instance, run)


def abandon(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    instance.report_run_failed(run, "Its process ended. Finished cells are in the ledger; run it again for the rest.")


def abandon_tagged(instance: dg.DagsterInstance, tags: dict[str, str]) -> None:
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED, tags=tags)):
        abandon(instance, run)


def _create(home: Path, config: str) -> None:
    """Dagster makes its tables in several steps, so they are made aside: a kill must not leave half of them."""
    draft = home.with_suffix(".draft")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir()
    (draft / "dagster.yaml").write_text(config, encoding="utf-8")
    with dg.DagsterInstance.from_config(str(draft)) as instance:
        instance.get_dynamic_partitions("tier")
        instance.all_instigator_state()
    draft.rename(home)


def _require_cluster() -> None:
    from importlib.util import find_spec

    if not (find_spec("dagster_postgres") and find_spec("dagster_celery")):
        raise EhrError("ledger_url and broker_url need the cluster extra. Install it with `uv sync --extra cluster`.")
