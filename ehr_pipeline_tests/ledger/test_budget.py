"""The budget is overshot by one call at most, however many cells, models, judges and processes are at work."""

import random
import threading
import time

import pytest

from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.ledger.tables import reservations
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw, completion
from ehr_pipeline_tests.project import MODEL, script, wait_for

ONE_CALL = 'approaches = ["llm-only"]\nconcurrency = 64'
ELEVEN_CENTS = "input_price = 1000\noutput_price = 1000"
"""The endpoint reports 110 tokens for each call."""


class Slow:
    """A script that takes its time, and counts the calls that it has at once."""

    def __init__(self, usage=dict, seconds=0.2):
        self.usage, self.seconds = usage, seconds
        self.now, self.most = [], 0

    def __call__(self, request):
        self.now.append(request)
        self.most = max(self.most, len(self.now))
        time.sleep(self.seconds)
        self.now.pop()
        return Raw(200, completion(script(request), **self.usage()))


def spent():
    return Ledger(load_settings()).spent()


@pytest.mark.parametrize(
    ("prices", "usage"),
    [
        pytest.param(ELEVEN_CENTS, {}, id="by its price"),
        pytest.param("", {"cost": 0.11}, id="no price, and the provider's bill"),
        pytest.param("input_price = 0.01\noutput_price = 0.01", {"cost": 0.11}, id="a bill far above its price"),
    ],
)
def test_a_quarter_at_concurrency_64_buys_three_calls_of_eleven_cents(project, prices, usage):
    project.configure(ONE_CALL, prices, sample=64)
    project.endpoint.script = Slow(lambda: usage)
    assert project.run(budget=0.25) == 3
    assert spent() == pytest.approx(0.33) and "budget of $0.25" in project.problems


@pytest.mark.slow
def test_it_holds_over_runs_and_for_the_judge(project):
    project.configure(ONE_CALL, "input_price = 10_000\noutput_price = 0", sample=12)
    project.endpoint.script = Slow(seconds=0.05)
    assert project.run(budget=5) == 5
    assert project.run(budget=15, judges=[MODEL]) == 10
    assert project.results()["judge"].count() == 3


@pytest.mark.slow
def test_uneven_replies_run_side_by_side_and_the_money_goes_to_finished_cells(project):
    project.configure('approaches = ["sql-t2s"]\nconcurrency = 64', "input_price = 3\noutput_price = 15", sample=64)
    lengths = random.Random(1)
    project.endpoint.script = slow = Slow(lambda: {"completion_tokens": lengths.choice([10, 10, 100, 1000])})
    calls = project.run(budget=0.3)
    assert 0.3 <= spent() < 0.3 + 0.0153
    assert slow.most >= 5
    assert 2 * project.results()["score"].count() >= 0.7 * calls


def test_a_model_of_unknown_price_gets_one_call_and_a_free_one_is_never_held_up(project):
    project.configure(ONE_CALL, sample=8)
    assert project.run(budget=5) == 1
    assert "price is unknown" in project.problems
    project.configure(ONE_CALL, "input_price = 0\noutput_price = 0", sample=8)
    all_at_once = threading.Barrier(7, timeout=30)
    project.endpoint.script = lambda request: (all_at_once.wait(), script(request))[1]
    assert project.run(budget=0) == 7 and not project.problems


@pytest.mark.slow
def test_it_holds_between_processes_and_after_a_kill(project):
    project.configure(ONE_CALL + "\nclaim_seconds = 600", ELEVEN_CENTS, sample=64)
    project.endpoint.script = lambda request: time.sleep(60)
    killed = project.start("run", "--budget", 0.5)
    wait_for(lambda: project.endpoint.requests)
    killed.kill()
    killed.communicate()
    ledger = Ledger(load_settings())
    far = {"name": "far", "owner": "elsewhere 1 1", "usd": 9, "expires": time.time() + 2}
    assert ledger.run(lambda connection: connection.execute(reservations.select()).one()).usd > 0.5
    ledger.run(lambda connection: connection.execute(reservations.insert(), far))

    project.endpoint.script = Slow(seconds=1)
    runs = [project.start("run", "--budget", 0.5, "--approach", name) for name in ("llm-only", "sql-fts")]
    assert all("budget of $0.5" in run.communicate(timeout=300)[1] for run in runs)
    assert spent() == pytest.approx(0.55)
