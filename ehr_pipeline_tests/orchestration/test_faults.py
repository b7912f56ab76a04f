"""Kills at random moments and a faulty endpoint change no result."""

import random
import shutil
import signal
import subprocess
import time
from collections import Counter

import psutil
import pytest

from ehr_pipeline.orchestration.instance import open_instance
from ehr_pipeline.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw
from ehr_pipeline_tests.project import script, wait_for

FAULTS = (
    Raw(429, {"error": {"message": "Slow down"}}, {"Retry-After": "0"}),
    Raw(500, {"error": {"message": "Oops"}}),
    Raw(200, None),
    Raw(200, b'{"choices": [{"mess'),
)
COLUMNS = ("approach", "question_id", "status", "answer", "score")


def left_behind(project):
    found = psutil.process_iter(["cwd", "status"])
    return [p for p in found if (p.info["cwd"] or "").startswith(str(project.folder)) and p != psutil.Process()]


@pytest.mark.slow
def test_twenty_kills_and_a_faulty_endpoint_end_in_the_scores_of_a_clean_run(project):
    project.configure("concurrency = 4", sample=40)
    project.run()
    clean = project.results().select(COLUMNS)
    wait_for(lambda: not left_behind(project))
    shutil.rmtree(project.home)
    moments, faults, answered = random.Random(3), random.Random(4), Counter()

    def faulty(request):
        time.sleep(0.1)
        if faults.random() < 0.3:
            return faults.choice(FAULTS)
        answered[str(request["messages"])] += 1
        return script(request)

    project.endpoint.script = faulty
    for kill in range(20):
        calls = len(project.endpoint.requests)
        run = project.start("run", stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
        if kill < 8:  # while it starts and builds
            time.sleep(moments.uniform(2, 9))
        else:
            wait_for(lambda calls=calls: len(project.endpoint.requests) > calls)
            time.sleep(moments.uniform(0, 1))
        assert run.poll() is None
        run.send_signal(signal.SIGINT if kill % 5 == 4 else signal.SIGKILL)
        run.wait(60)
        wait_for(lambda: not left_behind(project), 40)
    for _ in range(3):
        if (last := project.start("run")).communicate() and last.returncode == 0:
            break
    assert project.results().select(COLUMNS).equals(clean)
    finished = Counter(attempt.key for attempt in project.attempts() if attempt.status != "error")
    assert len(finished) == finished.total() == 200
    assert answered.total() - len(answered) <= 12 * 4 * 2  # at most the turns of the cells in flight
    with open_instance(load_settings()) as instance:
        assert all(run.is_finished for run in instance.get_runs())
