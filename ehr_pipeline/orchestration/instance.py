"""The workspace's Dagster instance, which `ehr run` and the UI share."""

import os
import shutil
import sqlite3
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import dagster as dg

from ehr_pipeline.workspace import processes
from ehr_pipeline.workspace.disk import full_disk_explained
from ehr_pipeline.workspace.errors import DiskFullError, EhrError
from ehr_pipeline.workspace.settings import Settings, config_path

PROCESS_TAG, PARENT_TAG = "ehr/process", "ehr/parent"
MODULE = "ehr_pipeline.orchestration.definitions"

_HEADER = "# Written by ehr-pipeline. Delete this line to keep your own changes.\n"
_CONFIG = """\
telemetry: {enabled: false}
nux: {enabled: false}
compute_logs: {module: dagster._core.storage.noop_compute_log_manager, class: NoOpComputeLogManager}
concurrency: {runs: {max_concurrent_runs: 4}}
run_monitoring: {enabled: true, free_slots_after_run_end_seconds: 60}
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


@contextmanager
def open_instance(settings: Settings) -> Iterator[dg.DagsterInstance]:
    home = environment(settings)["DAGSTER_HOME"]
    with dg.DagsterInstance.from_config(home) as instance, ExitStack() as held:
        # Dagster connects anew for every query, and SQLite syncs to disk whenever its last connection closes.
        for path in filter(Path.exists, (Path(home, "history/runs.db"), Path(home, "history/runs/index.db"))):
            held.enter_context(closing(sqlite3.connect(path, timeout=60))).execute("PRAGMA schema_version").fetchall()
        _keep_log_handlers(instance)
        _keep_engines(instance.event_log_storage)
        held.enter_context(_quiet_on_a_full_disk(instance, Path(home)))
        with settings.workspace.lock("dagster"):  # two commands may start at once
            sweep(instance)
        yield instance


def _keep_log_handlers(instance: dg.DagsterInstance) -> None:
    """At each run Dagster sets up Python's logging anew, even with nothing to set up.

    That closes the calling program's own handlers, and deadlocks with a run in another thread.
    """
    handlers = instance.get_yaml_python_handlers() if instance.get_python_log_dagster_handler_config() else []
    instance.get_yaml_python_handlers = lambda: handlers  # type: ignore[method-assign]


def _keep_engines(storage: Any) -> None:
    """On SQLite, Dagster makes a new SQLAlchemy engine for every query, and so compiles each statement every time.

    An engine of Dagster's keeps no connection open, so using it again changes nothing but the time.
    """
    if not hasattr(storage, "conn_string_for_shard"):
        return
    connect_anew = storage._connect
    engines: dict[str, Any] = {}

    @contextmanager
    def connect(shard: str) -> Iterator[Any]:
        if shard not in engines:
            with connect_anew(shard) as first:  # which creates the file and its tables
                engines[shard] = first.engine
        with storage._db_lock, engines[shard].begin() as connection:
            yield connection

    storage._connect = connect
    storage.has_table = cache(storage.has_table)  # which would make one more engine before most queries


@contextmanager
def _quiet_on_a_full_disk(instance: dg.DagsterInstance, home: Path) -> Iterator[None]:
    """Dagster prints a page for each event that it cannot store. Here their loss is one error, when the work ends."""
    store_event, lost = instance.handle_new_event, threading.Event()

    def store_if_there_is_room(*arguments: Any, **options: Any) -> None:
        try:
            with full_disk_explained(home):
                store_event(*arguments, **options)
        except DiskFullError:
            lost.set()

    instance.handle_new_event = store_if_there_is_room  # type: ignore[method-assign]
    try:
        yield
    except Exception as error:
        if isinstance(error, EhrError) or not lost.is_set():
            raise
    if lost.is_set():
        raise DiskFullError(home.parent)


def sweep(instance: dg.DagsterInstance) -> None:
    """Fail the runs whose process or whose parent run is gone, and free the slots that they held."""
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED)):
        parent = instance.get_run_by_id(run.tags[PARENT_TAG]) if PARENT_TAG in run.tags else None
        if (parent and parent.is_finished) or (PROCESS_TAG in run.tags and processes.is_dead(run.tags[PROCESS_TAG])):
            abandon(instance, run)


def abandon(instance: dg.DagsterInstance, run: dg.DagsterRun) -> None:
    instance.report_run_failed(run, "Its process ended. Finished cells are in the ledger; run it again for the rest.")
    instance.event_log_storage.free_concurrency_slots_for_run(run.run_id)


def abandon_tagged(instance: dg.DagsterInstance, tags: dict[str, str]) -> None:
    for run in instance.get_runs(dg.RunsFilter(statuses=_UNFINISHED, tags=tags)):
        abandon(instance, run)


@contextmanager
def pool_slot(instance: dg.DagsterInstance, run_id: str, pool: str, size: int) -> Iterator[None]:
    """A slot of a Dagster concurrency pool. An asset can name only one pool, and here it depends on the partition."""
    storage = instance.event_log_storage
    if storage.get_concurrency_info(pool).slot_count != size:
        storage.set_concurrency_slots(pool, size)
    try:
        while not storage.claim_concurrency_slot(pool, run_id, "cells").is_claimed:
            time.sleep(1)
            sweep(instance)
        yield
    finally:
        storage.free_concurrency_slot_for_step(run_id, "cells")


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
