import os
import signal
import subprocess
from contextlib import suppress

import httpx
import psutil
import pytest

from ehr_pipeline_tests.project import wait_for
from ehr_pipeline_tests.servers import BEARER, TOKEN


class Ui:
    def __init__(self, port):
        self.url = f"http://127.0.0.1:{port}"
        wait_for(self._is_up, 180)

    def _is_up(self):
        with suppress(httpx.HTTPError):
            return self.ask("{assetNodes {id}}")["assetNodes"]

    def ask(self, query):
        reply = httpx.post(f"{self.url}/graphql", json={"query": query}, headers=BEARER, timeout=60)
        return reply.raise_for_status().json()["data"]

    def sign_in(self, page):
        page.goto(f"{self.url}/?token={TOKEN}")
        page.wait_for_url("**/s-*/**")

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
        env = {"EHR_TOKEN": TOKEN} | (env or {})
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
