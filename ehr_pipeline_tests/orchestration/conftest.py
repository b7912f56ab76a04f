import os
import signal
import socket
import subprocess
from contextlib import suppress

import httpx
import psutil
import pytest

from ehr_pipeline_tests.project import wait_for


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


class Ui:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        wait_for(self._is_up, 180)

    def _is_up(self):
        with suppress(httpx.HTTPError):
            return self.ask("{assetNodes {id}}")["assetNodes"]

    def ask(self, query):
        return httpx.post(f"{self.url}/graphql", json={"query": query}, timeout=60).raise_for_status().json()["data"]

    def selector(self, **more):
        [found] = self.ask("{repositoriesOrError {... on RepositoryConnection {nodes {name location {name}}}}}")[
            "repositoriesOrError"
        ]["nodes"]
        names = {"repositoryName": found["name"], "repositoryLocationName": found["location"]["name"]} | more
        return "{" + ", ".join(f'{name}: "{value}"' for name, value in names.items()) + "}"

    def runs(self, job=None):
        found = self.ask("{runsOrError {... on Runs {results {jobName status tags {key value}}}}}")["runsOrError"][
            "results"
        ]
        return [run for run in found if job in (None, run["jobName"])]

    def is_idle(self):
        return all(run["status"] in ("SUCCESS", "FAILURE") for run in self.runs())

    def staleness(self, key):
        query = '{assetNodeOrError(assetKey: {path: ["cells"]}) {... on AssetNode {staleStatus(partition: "KEY")}}}'
        return self.ask(query.replace("KEY", key))["assetNodeOrError"]["staleStatus"]


@pytest.fixture
def serve(project):
    """Starts `ehr dev …`, and ends it with all that it started."""
    started = []

    def start(*words, env=None):
        log = (project.folder / f"service-{len(started)}.log").open("w")
        started.append(
            project.start("dev", *words, env=env, stdout=log, stderr=subprocess.STDOUT, start_new_session=True)
        )
        return started[-1]

    yield start
    for process in (each for each in started if each.poll() is None):
        children = psutil.Process(process.pid).children(recursive=True)
        os.killpg(process.pid, signal.SIGKILL)
        for child in children:
            with suppress(psutil.Error):
                child.kill()
        process.wait()
