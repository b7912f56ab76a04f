"""Stopping `ehr run` while a model's query is running."""

import os
import signal
import time
from contextlib import suppress

import psutil
import pytest

from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import wait_for
from ehr_pipeline_tests.stores.test_damage import ENDLESS_CYPHER, ENDLESS_SQL

QUERIES = {"run_sql": ENDLESS_SQL, "run_cypher": ENDLESS_CYPHER}
QUERY_SECONDS = 600


def endless_query(request):
    tool = request["tools"][0]["function"]["name"]
    return calls(tool, {"query": QUERIES[tool]})


def working_in(folder):
    """The live processes whose working folder is in this one. A run's workers and its server all are."""
    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.pid != os.getpid() and process.cwd().startswith(str(folder)):
                found.append(process)
    return found


def busy_engines(folder):
    """Which engines have a process that has been at a query for a while."""
    engines = set()
    for process in working_in(folder):
        with suppress(psutil.Error):
            words = " ".join(process.cmdline())
            if process.cpu_times().user > 1:
                engines.update(name for name in ("postgres: ", "graph.worker") if name in words)
    return engines


@pytest.mark.slow
@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM], ids=["Ctrl-C", "SIGTERM"])
def test_a_signal_ends_the_run_its_queries_and_all_its_processes(project, number):
    project.endpoint.script = endless_query
    project.configure(f'approaches = ["sql-t2s", "graph-cypher"]\nquery_time_limit = {QUERY_SECONDS}', sample=1)
    on_ctrl_c = signal.SIG_IGN if number == signal.SIGTERM else signal.SIG_DFL  # as in a script's background job
    run = project.start("run", start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, on_ctrl_c))
    try:
        wait_for(lambda: len(busy_engines(project.folder)) == 2, 300)
        signalled = time.monotonic()
        run.send_signal(number)
        _, said = run.communicate(timeout=QUERY_SECONDS / 10)
        print(f"Stopped after {time.monotonic() - signalled:.1f} s")
    finally:
        run.kill()
    assert run.returncode == 1 and "Traceback" not in said, said
    wait_for(lambda: not working_in(project.folder), 60)
    print(f"No process after {time.monotonic() - signalled:.1f} s")
    assert len(project.endpoint.requests) == 2 and project.attempts() == []
