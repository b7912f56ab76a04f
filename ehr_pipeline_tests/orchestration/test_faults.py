"""Kills at random moments, a faulty endpoint, dying servers and rebuilds change no result."""

import random
import shutil
import signal
import subprocess
import threading
import time
from collections import Counter
from contextlib import closing

import psutil
import pytest

from ehr_pipeline.builds import cleaning
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw, completion
from ehr_pipeline_tests.project import script, wait_for
from ehr_pipeline_tests.study.test_outside_servers import use_server

FAULTS = (
    Raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "0"}),
    Raw(500, {"error": {"message": "Oops"}}),
    Raw(200, None),
    Raw(200, b'{"choices": [{"mess'),
    Raw(200, b"<html>Bad gateway</html>"),
    Raw(200, completion("")),
)
COLUMNS = ("approach", "question_id", "status", "answer", "score")


def left_behind(project):
    found = psutil.process_iter(["cwd", "status"])
    return [p for p in found if (p.info["cwd"] or "").startswith(str(project.folder)) and p != psutil.Process()]


@pytest.mark.slow
def test_twenty_kills_and_a_faulty_endpoint_end_in_the_scores_of_a_clean_run(project):
    project.configure("concurrency = 4", sample=40)
    assert project.run() == 320
    clean = project.results().select(COLUMNS)
    wait_for(lambda: not left_behind(project))
    shutil.rmtree(project.home)
    moments, faults, answered = random.Random(3), random.Random(4), Counter()
    signalled, most_replies = threading.Event(), 0

    def faulty(request):
        time.sleep(0.1)
        if answered.total() >= most_replies:
            signalled.wait()
            return FAULTS[0]
        if faults.random() < 0.3:
            return faults.choice(FAULTS)
        answered[str(request["messages"])] += 1
        return script(request)

    project.endpoint.script = faulty
    for kill in range(20):
        calls = len(project.endpoint.requests)
        if kill >= 8:
            most_replies += 25  # the cells need 320, so even the fastest machine has work left at the last kill
        signalled.clear()
        run = project.start("run", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        try:
            if kill < 8:  # while it starts and builds
                time.sleep(moments.uniform(2, 9))
            else:
                wait_for(lambda calls=calls: len(project.endpoint.requests) > calls)
                time.sleep(moments.uniform(0, 1))
            assert run.poll() is None
        finally:
            run.send_signal(signal.SIGINT if kill % 5 == 4 else signal.SIGKILL)
            signalled.set()
        run.wait(60)
        wait_for(lambda: not left_behind(project), 40)
    most_replies = 10_000
    for _ in range(3):
        if (last := project.start("run")).communicate() and last.returncode == 0:
            break
    assert project.results().select(COLUMNS).equals(clean)
    finished = Counter(attempt.key for attempt in project.attempts() if attempt.status != "error")
    assert len(finished) == finished.total() == 200
    assert answered.total() - len(answered) <= 12 * 4 * 2  # at most the turns of the cells in flight
    with open_instance(load_settings()) as instance:
        assert all(run.is_finished for run in instance.get_runs())


class Unreliable:
    """A script whose faults follow from the seed, the request, and how often that request has come."""

    def __init__(self, seed):
        self._seed, self._tries = seed, Counter()
        self.bad_replies, self.arrivals, self.hangs_next = 0, [], False
        self.replies_left = 0
        """Once these are given, requests are told to wait. That holds a run at work until the test has disturbed it."""
        self.is_healthy = threading.Event()

    def __call__(self, request):
        self.arrivals.append((opening(request), time.time()))
        if self.is_healthy.is_set():
            return script(request)
        if self.replies_left <= 0:
            return Raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "1"})
        self.replies_left -= 1
        name = (opening(request), len(request["messages"]))
        self._tries[name] += 1
        dice = random.Random(f"{self._seed} {name} {self._tries[name]}")
        if self.hangs_next or request.get("stream") or dice.random() < 0.03:  # only a request that hung is streamed
            self.hangs_next = False
            self.is_healthy.wait()
            return Raw(200, None)
        if dice.random() < 0.25:
            self.bad_replies += 1
            return dice.choice(FAULTS)
        return script(request)


def opening(conversation):
    """The system prompt and the question, which tell the cell of a request or a transcript."""
    return tuple(message["content"] for message in conversation["messages"][:2])


def transcripts(attempts):
    with closing(Ledger(load_settings())) as ledger:
        return [transcript for _, transcript in ledger.transcripts(attempts)]


def build_other_data_and_clean(project):
    project.edit("csv/observations.csv", "70.5", "71.5")
    project.build()
    cleaning.clean(load_settings())
    project.edit("csv/observations.csv", "71.5", "70.5")


@pytest.mark.slow
def test_hangs_dying_servers_rebuilds_kills_and_bad_replies_change_no_score_and_pay_for_no_cell_twice(
    project, tmp_path, monkeypatch
):
    def configure(**server):
        use_server(project, "concurrency = 6\ntime_limit = 8", **server)
        project.edit("ehr.toml", '["clinic"]', '["sql-t2s", "clinic", "graph", "graph-cypher", "llm-only"]')

    configure()
    with monkeypatch.context() as patch:
        patch.chdir(project.copy(tmp_path / "undisturbed").folder)
        project.run(sample=10)
        clean, clean_transcripts = project.last.cells.select(COLUMNS), transcripts(project.last.cells["attempt"])

    dice = random.Random(14)
    configure(faults=[dice.choice(["exit in call", "exit after call", "exit after call"]) for _ in range(100)])
    project.endpoint.script = endpoint = Unreliable(seed=14)

    def let_reply(run, count):
        endpoint.replies_left = count
        wait_for(lambda: endpoint.replies_left <= 0 or run.poll() is not None, 300)

    keep_trying = {"EHR_RETRIES": "10000", "EHR_RETRY_DELAY": "0"}
    try:
        for rebuild in (lambda: project.build(force=True), lambda: build_other_data_and_clean(project), lambda: None):
            run = project.start(
                "run", "--sample", 10, env=keep_trying, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
            )
            try:
                let_reply(run, dice.randint(5, 10))
                rebuild()
                let_reply(run, dice.randint(10, 15))
            finally:
                run.kill()
            assert run.wait() == -signal.SIGKILL
        endpoint.replies_left, endpoint.hangs_next = 10_000, True
        project.ehr("run", "--sample", 10, status=1, env={"EHR_RETRIES": "1"})
    finally:
        endpoint.is_healthy.set()
    errors = " ".join(attempt.detail for attempt in project.attempts() if attempt.status == "error")
    assert "silent at the time_limit" in errors and endpoint.bad_replies >= 10
    assert len((project.folder / "plan.pids").read_text().split()) > 8  # a sound server starts twice in a run

    configure()
    project.run(sample=10)
    assert not project.problems and project.last.cells.select(COLUMNS).equals(clean)
    assert transcripts(project.last.cells["attempt"]) == clean_transcripts
    finished = [attempt for attempt in project.attempts() if attempt.status != "error"]
    openings = map(opening, transcripts(attempt.id for attempt in finished))
    finished_at = {cell: attempt.finished for cell, attempt in zip(openings, finished, strict=True)}
    assert len(finished_at) == len(finished) == 50
    assert all(arrived < finished_at[cell] for cell, arrived in endpoint.arrivals)
