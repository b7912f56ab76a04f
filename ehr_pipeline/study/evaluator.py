"""Taking a partition from due to done: its models are observed, its race is run and its cells are answered."""

import threading
import time
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext, suppress

from filelock import Timeout

from ehr_pipeline.study import outstanding, preflight
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.plan import Plan, partitions_of
from ehr_pipeline.study.races import Race
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.runner import Runner
from ehr_pipeline.workspace.errors import ApproachStoppedError, UnfinishedError


class Evaluator:
    """With `limits_runs`, a partition waits its turn under its provider's `runs`. Several threads can share it."""

    def __init__(self, plan: Plan, runner: Runner, limits_runs: bool) -> None:
        self._plan, self._runner, self._limits_runs = plan, runner, limits_runs
        self._observed: set[object] = set()
        self._observing = threading.Lock()

    def observe(self, requests: Sequence[Request]) -> None:
        """Check where these requests would send records, and store the versions of their models and servers.

        That calls no model. It can change the cells' keys, so it comes before any is read.
        """
        plan, runner = self._plan, self._runner
        names = {name for each in requests for name in (each.model, *each.judges) if plan.models.is_model(name)}
        places = {(each.approach, each.tier) for each in partitions_of(requests)}
        with self._observing:
            if names | places <= self._observed:
                return
            preflight.check_requests(plan, requests)
            for name in sorted(names - self._observed):
                plan.models.observe(name)
            preflight.check_requests(plan, requests)  # Ollama has now said which models it passes on
            for approach, tier in sorted(places - self._observed):
                suite, traits = plan.lineup.suite_of[approach], plan.lineup.traits[approach]
                try:
                    if traits.listing and approach not in runner.stopped_approaches:
                        runner.wait_for(plan.tasks.observe(suite, traits, tier))
                except ApproachStoppedError as stop:
                    runner.stopped_approaches[approach] = stop
            self._observed |= names | places
            plan.refresh()

    def answer(self, partition: Partition, requests: Sequence[Request], recompute: Sequence[str] = ()) -> None:
        """Answer a partition's cells that are due for these requests, and those of the questions in `recompute` again.

        A race cannot go on without the rivals' cells, so the first of its partitions to run takes it to its end.
        """
        plan, own = self._plan, [request for request in requests if partition in request.partitions]
        if plan.standing(partition, own).is_outdated:
            raise UnfinishedError(" ".join(outstanding.of_builds(plan, own)))
        if not any(partition in request.partitions for request in plan.stored.values()):
            plan.store(own)  # or a later run with flags would leave these cells out of the plan
        try:
            for race in plan.races(own):
                self._run_race(race)
            with self.run_slot(partition.model):
                self._runner.answer([plan.standing(partition, own)], recompute)
        finally:
            plan.refresh()

    def run_slot(self, model: str) -> AbstractContextManager[object]:
        """Wait until fewer runs use this model's provider than its `runs` allows, on any machine."""
        settings, provider = self._plan.settings, self._plan.models.provider(model)
        while self._limits_runs:
            for number in range(settings.provider(provider).runs):
                with suppress(Timeout):
                    return settings.workspace.lock(f"{provider}-{number}").acquire(blocking=False)
            time.sleep(1)
        return nullcontext()

    def _run_race(self, race: Race) -> None:
        """Ask round after round, until one gets no new attempt."""
        plan, has_moved = self._plan, True
        self.observe(race.requests)
        with plan.settings.workspace.lock(f"race-{race.id}"):
            if new := [each for each in race.requests if each.id not in plan.stored]:
                plan.store(new)
            while has_moved:
                plan.refresh()
                self._judge_sentences(race)
                has_moved = False
                for request in race.requests:
                    with self.run_slot(request.model):
                        standings = [plan.standing(each, [request]) for each in request.partitions]
                        has_moved |= self._runner.answer(standings)

    def _judge_sentences(self, race: Race) -> None:
        """A round is over only when its cells have scores, and an answer that is a sentence gets one from a judge."""
        judged = [(each, request) for request in race.requests if request.judges for each in request.partitions]
        cases = [case for each, request in judged for case in self._plan.standing(each, [request]).open_cases]
        if needed := {case.key: case for case in cases if case.question.form == "sentence"}:
            self._runner.judge(list(needed.values()))
            self._plan.refresh()
