"""The services of docker-compose.yml as local processes: PostgreSQL, Redis, the web server, the daemon, two workers."""

import json
import os
import shutil
import signal
import subprocess
import time
from collections import Counter
from pathlib import Path

import pytest

from ehr_pipeline.builds.published import open_stores
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.ledger.tables import claims
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.orchestration.conftest import Ui
from ehr_pipeline_tests.project import script, wait_for
from ehr_pipeline_tests.servers import free_port


@pytest.fixture
def cluster(project, monkeypatch):
    pytest.importorskip("dagster_celery")
    if not shutil.which("redis-server"):
        pytest.skip("no redis-server on the PATH")
    port = free_port()
    redis = subprocess.Popen(
        ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], stdout=subprocess.DEVNULL
    )
    with open_stores(None) as stores:
        with stores.server.connect() as admin:
            admin.autocommit = True
            admin.execute("CREATE DATABASE cluster")
            url = f"postgresql://postgres@/cluster?host={admin.info.host}"
        for name, value in {
            "EHR_LEDGER_URL": url,
            "PG_DSN": url,
            "EHR_BROKER_URL": f"redis://127.0.0.1:{port}",
        }.items():
            monkeypatch.setenv(name, value)
        yield
    redis.kill()


@pytest.mark.slow
def test_two_workers_share_a_backfill_and_it_ends_complete_when_one_is_killed(project, cluster, serve):
    project.configure('approaches = ["graph", "sql-t2s", "llm-only"]\nconcurrency = 1\nclaim_seconds = 4', sample=20)
    project.endpoint.script = lambda request: time.sleep(0.4) or script(request)
    project.ehr("build")
    serve("--only", "daemon")
    serve("--only", "webserver", "--port", port := free_port())
    workers = [serve("--only", "worker") for _ in range(2)]
    ui, ledger = Ui(port), Ledger(load_settings())
    ui.ask(f"mutation {{launchRun(executionParams: {{selector: {ui.selector(jobName='backfill')}}}) {{__typename}}}}")

    def working():
        assert ui.runs("backfill")[0]["status"] != "FAILURE"
        time.sleep(0.5)
        return {int(claim.owner.split()[1]) for claim in ledger.run(lambda to: to.execute(claims.select()).all())}

    wait_for(lambda: working() == {worker.pid for worker in workers} and len(ledger.attempts()) > 4, 300)
    os.killpg(workers[0].pid, signal.SIGKILL)
    wait_for(lambda: ui.runs("backfill")[0]["status"] in ("SUCCESS", "FAILURE") and ui.is_idle(), 400)
    assert ui.runs("backfill")[0]["status"] == "SUCCESS" and project.states() == {("answered", None): 60}
    assert set(Counter(attempt.key for attempt in ledger.attempts()).values()) == {1}
    assert 100 <= len(project.endpoint.requests) <= 102 and (project.home / "report/index.html").exists()


def test_the_compose_file_builds_its_image_once_and_publishes_only_on_loopback():
    if not (compose := shutil.which("docker-compose")):
        pytest.skip("no docker-compose on the PATH")
    root = Path(__file__).parents[2]
    command = [compose, "--profile", "*", "config", "--format", "json"]
    env = os.environ | {"POSTGRES_PASSWORD": "test", "EHR_TOKEN": "a-token"}
    said = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True, check=True).stdout
    services = json.loads(said)["services"]
    assert [port["host_ip"] for each in services.values() for port in each.get("ports", [])] == ["127.0.0.1"] * 3
    assert all("healthcheck" in each for each in services.values())
    assert [name for name, each in services.items() if "build" in each] == ["daemon"]
    for name in ("webserver", "worker"):
        assert services[name]["image"] == services["daemon"]["image"] and services[name]["pull_policy"] == "never"
        assert "daemon" in services[name]["depends_on"]
    assert services["webserver"]["environment"]["EHR_TOKEN"] == "a-token"
