import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.ledger.claims import Claims
from ehr_pipeline.ledger.database import LedgerError
from ehr_pipeline.ledger.tables import claims
from ehr_pipeline.workspace import processes
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.endpoint import Raw
from ehr_pipeline_tests.project import script

ONE_CALL = 'approaches = ["llm-only"]\n'


@pytest.mark.slow
@pytest.mark.parametrize(
    ("status", "message", "told"),
    [
        (401, "Incorrect API key provided: sk-not-a-real-key", "API key"),
        (404, "The model `scripted` does not exist", "no such model"),
        (429, "You exceeded your current quota", "credit is spent"),
    ],
)
def test_a_fault_that_cannot_pass_stops_the_model_at_once(project, monkeypatch, status, message, told):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    project.endpoint.script = lambda request: Raw(status, {"error": {"message": message}})
    assert project.run(concurrency=2) <= 2
    assert told in project.problems and "sk-not" not in project.problems
    assert project.states() == {("missing", None): 30}


def test_an_error_has_no_score_and_is_tried_again_and_a_failure_scores_zero_and_is_not(project, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-not-a-real-key")
    project.configure(ONE_CALL + "retries = 1")
    project.endpoint.script = lambda request: Raw(500, {"error": {"message": "down, sk-not-a-real-key"}})
    assert project.run() == 12
    assert project.results().select("status", "score").unique().rows() == [("error", None)]
    assert not any(b"sk-not" in path.read_bytes() for path in (project.home / "ledger").iterdir())
    project.endpoint.script = lambda request: "I would rather not say. \0\ud800"
    assert (project.run(), project.run()) == (6, 0)
    assert project.results().select("status", "score", "failure").unique().rows() == [("failed", 0, "protocol")]


@pytest.mark.slow
@pytest.mark.parametrize("limit", ["requests_per_minute = 600", "tokens_per_minute = 60_000"])
def test_rate_limits_space_the_requests(project, limit):
    project.configure(ONE_CALL, rest=f"[providers.openai]\n{limit}", sample=8)
    times = []
    project.endpoint.script = lambda request: times.append(time.monotonic()) or script(request)
    project.run(sample=1)
    times.clear()
    started = time.monotonic()
    assert project.run() == 7
    assert max(times) - started >= 0.6


@pytest.mark.slow
def test_two_runs_at_once_pay_for_each_cell_once(project):
    overlap = threading.Barrier(2)
    project.endpoint.script = lambda request: time.sleep(0.1) or script(request)
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(lambda _: (overlap.wait(), project.run(concurrency=2)), range(2)))
    assert len(project.endpoint.requests) == 48 and len(project.attempts()) == 30


def test_a_retry_after_a_failed_write_does_not_wait_for_its_own_claims(project, monkeypatch):
    project.configure(ONE_CALL)
    add, faults = Ledger.add, [LedgerError("The ledger cannot be used.")]

    def add_after_one_fault(*arguments):
        if faults:
            raise faults.pop()
        add(*arguments)

    monkeypatch.setattr(Ledger, "add", add_after_one_fault)
    project.run()
    assert not faults and project.states() == {("answered", None): 6}


def test_a_claim_holds_while_it_is_renewed_and_lapses_with_its_owner(project):
    ledger = Ledger(load_settings())
    mine, theirs = Claims(ledger, 60), Claims(ledger, 0.8)
    assert theirs.take("held")
    time.sleep(1.2)
    assert not mine.take("held")
    place = processes.own_name().split()[0]
    for key, owner, seconds, taken in (
        ("far", "elsewhere 1 1 x", 60, False),
        ("expired", "elsewhere 1 1 x", -1, True),
        ("dead", f"{place} 4194303 1 x", 60, True),
    ):
        row = {"key": key, "owner": owner, "expires": time.time() + seconds}
        ledger.run(lambda connection, row=row: connection.execute(claims.insert(), row))
        assert mine.take(key) == taken
    theirs.close()
    assert mine.take("held")
    mine.close()
