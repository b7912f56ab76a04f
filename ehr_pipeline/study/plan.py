"""The plan: which cells the requests ask for, and which of them are due. Reading it writes nothing."""

import operator
import threading
from collections import ChainMap
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial, reduce
from typing import Any, Self

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.builds import inputs
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.study.cells import Partition, Scope
from ehr_pipeline.study.grades import Grades
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.study.model_pool import ModelPool, stored_table
from ehr_pipeline.study.races import Race
from ehr_pipeline.study.replays import Replays
from ehr_pipeline.study.requests import Request, in_force, requests_of
from ehr_pipeline.study.standing import Standing, askable
from ehr_pipeline.study.suite import Suite, Task
from ehr_pipeline.study.tasks import Tasks
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import ModelSettings, Settings, config_path
from ehr_pipeline.workspace.settings.tables import Requirements

_CRITERIA = {"margin", "require"}


class Plan:
    """A workspace's requests, and how their cells stand in the ledger.

    The requests are those that runs have stored, and those that the settings make. A run's flags make its own requests
    and no others, so a run gives as `unflagged` the settings that any later command would have.

    What is worked out is cached until `refresh`, and a standing for as long as the ledger has not changed.
    """

    def __init__(self, settings: Settings, suites: Mapping[str, Suite], unflagged: Settings | None = None) -> None:
        self.settings, self.lineup = settings, Lineup(settings, suites)
        self.ledger = Ledger(settings)
        self.tasks = Tasks(settings, self.ledger)
        self.models = ModelPool(settings, self.ledger)
        self.manifest, self.privacy = self.tasks.manifest, self.models.privacy
        self._unflagged = unflagged or settings
        self._grades, self._replays = Grades(self.ledger), Replays(self.ledger)
        self._inputs: dict[tuple[str, int], inputs.Drift] = {}
        self._checking = threading.Lock()
        self._asked: list[Request] = []
        self._read: tuple[object, dict[object, Standing]] = None, {}
        self.refresh()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.tasks.close()
        self.ledger.close()

    def refresh(self, check_inputs: bool = False) -> None:
        """Read the ledger again and, if told to, the suites' inputs."""
        stored = [Request.model_validate(each) for each in self.ledger.requests()]
        self.stored = {each.id: known for each in stored if (known := self._as_known(each))}
        """The requests of earlier runs by their ids, as far as their approaches and tiers still exist."""
        self.forgotten = self.ledger.forgotten()
        self.requests = self._in_force()
        self.models.remember(ChainMap(*(request.tables for request in reversed(stored))))
        self._standings: dict[tuple[Partition, str], Standing] = {}
        self._races: dict[str, Race | None] = {}
        self._ledger_counts = cache(self.ledger.counts)
        if check_inputs:
            self._inputs = {}

    # Requests

    def _as_known(self, request: Request) -> Request | None:
        """None if its approaches are gone, or its model was taken out of ehr.toml."""
        has_file = config_path().exists()
        approaches = tuple(name for name in request.approaches if name in self.lineup.traits)
        if not approaches or (request.in_file and has_file and not self.settings.in_file(request.model)):
            return None
        built = self.built_tiers(self.lineup.suite_of[approaches[0]].name)
        tiers = tuple(tier for tier in request.tiers if tier in built)
        if built and not tiers:
            return None
        return request.but(approaches=approaches, tiers=tiers, is_plain=request.is_plain and has_file)

    def _in_force(self) -> list[Request]:
        """A workspace that was built for other suites is not asked for the default one."""
        settings = self._unflagged
        may_build = "suites" in settings.model_fields_set or not self.manifest.suites
        wanted = [request for request in self._wanted(settings) if request.tiers or may_build]
        found = in_force(list(self.stored.values()), settings, wanted, self.lineup)
        return [request for request in found if request.model not in self.forgotten]

    def _wanted(self, settings: Settings) -> list[Request]:
        """What these settings ask for. A run's flags may stand in for a wrong setting, which then asks nothing."""
        try:
            return requests_of(settings, Lineup(settings, self.lineup.every_suite), self.built_tiers)
        except (EhrError, OSError):
            if settings is self.settings:
                raise
            return []

    def asked_by_run(self, tiers: Iterable[int] = ()) -> list[Request]:
        """What a run with the plan's settings asks for. Of a suite that has some of these tiers, it asks only those."""

        def tiers_of(suite: str) -> list[int]:
            built = self.built_tiers(suite)
            return [tier for tier in built if tier in tiers] or built

        asked = requests_of(self.settings, self.lineup, tiers_of)
        banks = [self._task(partition).bank.questions for partition in partitions_of(asked) if asked[0].selection]
        if banks:
            asked[0].selection.require_found([question for bank in banks for question in bank])
        self.models.remember(self._tables(asked))
        self._asked, self._races = asked, {}
        return asked

    def store(self, requests: Sequence[Request], sets_criteria: bool = False) -> None:
        """Keep these requests in the ledger, so that later commands know of them without the same flags.

        A run `sets_criteria` to those of its settings. An exam, or a launch from Dagster, keeps those in force.
        """
        in_file = self.settings.of_file
        plain, added = self._wanted(in_file), []
        budget = None if self.settings.budget == in_file.budget else self.settings.budget
        of_file = in_file.model_dump(include=_CRITERIA)
        held_to = self.settings.model_dump(include=_CRITERIA) if sets_criteria else self.criteria
        criteria = {name: own for name, own in held_to.items() if own != of_file[name]}
        for request in requests:
            is_plain = any(map(request.asks_the_same, plain))
            added.append(
                request.but(is_plain=is_plain, tables=self._tables([request]), budget=budget, criteria=criteria)
            )
            if request.model in self.forgotten:
                self.ledger.bring_back(request.model)
        if any(each != self.stored.get(each.id) for each in added):
            values = {each.id: each.model_dump(mode="json", exclude_defaults=True) for each in added}
            self.ledger.change_requests(added=values)
        self.refresh()

    @property
    def criteria(self) -> dict[str, Any]:
        """The settings `margin` and `require`. Where the settings state none, those of the latest run hold."""
        of_latest = [each.criteria for each in self.stored.values()][-1:]
        stated = self.settings.model_dump(include=_CRITERIA & self.settings.model_fields_set)
        return dict(ChainMap(stated, *of_latest, self.settings.model_dump(include=_CRITERIA)))

    def _tables(self, requests: Iterable[Request]) -> dict[str, ModelSettings]:
        names = (name for request in requests for name in (request.model, *request.judges))
        return {name: stored_table(self.settings, name) for name in names if self.models.is_model(name)}

    def suite_of(self, request: Request) -> Suite:
        return self.lineup.suite_of[request.approaches[0]]

    def built_tiers(self, suite: str) -> list[int]:
        """The tiers at which the suite, and each that it needs, is built."""
        needed = [self.manifest.tiers(each.name) for each in self.lineup.every_suite[suite].needs]
        return [tier for tier in self.manifest.tiers(suite) if all(tier in tiers for tiers in needed)]

    @property
    def suites(self) -> list[Suite]:
        """The suites of the requests, built or not."""
        return list({suite.name: suite for suite in map(self.suite_of, self.requests)}.values())

    # Cells

    @property
    def partitions(self) -> list[Partition]:
        """The partitions that any request names, in the order in which screens list them."""
        order = list(self.lineup.traits)
        found = partitions_of(self.requests)
        return sorted(found, key=lambda p: (is_control(p.model), p.model, order.index(p.approach), p.tier))

    def due(self, requests: Sequence[Request] | None = None) -> list[Partition]:
        """The partitions that have work for these requests, or for the whole plan. Whoever launches runs asks this.

        Any partition of a race can take it to its end, and each has to be judged then, so all of them are due together.
        """
        requests = self.requests if requests is None else requests
        due = {each for each in partitions_of(requests) if self.standing(each, requests).has_work}
        for race in self.races(requests):
            if not race.progress.is_over:
                due.update(race.remaining)
        return [each for each in partitions_of(requests) if each in due]

    def standing(self, partition: Partition, requests: Sequence[Request] | None = None) -> Standing:
        """A partition's cells, as far as these requests ask for them, or else the whole plan."""
        own = [each for each in (self.requests if requests is None else requests) if partition in each.partitions]
        name, known = (partition, " ".join(map(_asking, own))), self._standings
        if name not in known:
            scopes = (self._scope(request, partition) for request in own)
            known[name] = self._standing(partition, reduce(operator.or_, scopes, Scope()))
        return known[name]

    def standings(self) -> list[Standing]:
        return [self.standing(partition) for partition in self.partitions]

    def races(self, requests: Sequence[Request] | None = None) -> list[Race]:
        found = filter(None, map(self._race, self.requests if requests is None else requests))
        return list({race.id: race for race in found}.values())

    def inputs_of(self, suite: Suite, tier: int) -> inputs.Drift:
        """Whether a suite was built from what its files or its database hold now."""
        with self._checking:
            if (suite.name, tier) not in self._inputs:
                self._inputs[suite.name, tier] = inputs.check(
                    suite, self.settings, self.manifest.tiers(suite.name)[tier]
                )
            return self._inputs[suite.name, tier]

    def cache_grades(self) -> None:
        """Store the grades and replays that have been worked out, so that later commands need not."""
        self._grades.save()
        self._replays.save()

    def _race(self, request: Request) -> Race | None:
        """The race that a request is in. Controls and examinees are run in full, and so is a lone contestant."""
        if request.margin is None or not request.tiers or not self._can_race(request):
            return None
        race_id, known = request.race_id, self._races
        rivals = {each.id: each for each in (*self.requests, *self._asked, request) if each.race_id == race_id}
        requests = list(filter(self._can_race, rivals.values()))
        if sum(len(each.approaches) for each in requests) < 2:
            return None
        if (name := " ".join([race_id, *sorted(rivals)])) not in known:
            banks = [askable(self._task(each), each.model, [each.approach]) for each in partitions_of(requests)]
            require = Requirements(**self.criteria["require"])
            known[name] = Race.of(requests, banks, self.manifest.seed, require, partial(self._raced, request))
        return known[name]

    def _can_race(self, request: Request) -> bool:
        return not is_control(request.model) and request.model not in self.models.examinees

    def _raced(self, request: Request, partition: Partition, questions: list[str]) -> Standing:
        return self._standing(partition, Scope(dict.fromkeys(questions, request.repeats), request.judges))

    def _scope(self, request: Request, partition: Partition) -> Scope:
        if race := self._race(request):
            ids = race.asked_of(partition)
        else:
            bank = askable(self._task(partition), partition.model)
            ids = [question.id for question in request.questions(bank, self.manifest.seed)]
        return Scope(dict.fromkeys(ids, request.repeats), request.judges)

    def _task(self, partition: Partition) -> Task:
        return self.tasks.get(self.lineup.suite_of[partition.approach], partition.tier)

    def _standing(self, partition: Partition, scope: Scope) -> Standing:
        suite = self.lineup.suite_of[partition.approach]
        model_parts = {name: self.models.parts(name) for name in (partition.model, *scope.judges)}
        is_outdated = self.inputs_of(suite, partition.tier).has_changed
        counts, known = self._read
        if counts != (now := self._ledger_counts()):
            self._read = counts, known = now, {}
        key = (partition, frozenset(scope.repeats.items()), scope.judges, digest(model_parts), is_outdated)
        if key not in known:
            known[key] = Standing(
                partition,
                scope,
                suite,
                self.lineup.traits[partition.approach],
                self._task(partition),
                model_parts=model_parts,
                ledger=self.ledger,
                grades=self._grades,
                replays=self._replays,
                is_outdated=is_outdated,
                is_outside=self.models.is_outside(partition.model),
            )
        return known[key]


def partitions_of(requests: Iterable[Request]) -> list[Partition]:
    """The partitions that these requests name, the smallest tier first."""
    found = dict.fromkeys(partition for request in requests for partition in request.partitions)
    return sorted(found, key=lambda partition: partition.tier)


def _asking(request: Request) -> str:
    return request.model_dump_json(exclude={"is_plain", "in_file", "tables", "budget", "criteria"})
