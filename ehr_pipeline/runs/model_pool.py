"""The models of a run: looking at what each one is now, and one client for each."""

import asyncio
import gc
import time
from collections.abc import Iterable
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import asdict, replace

from ehr_pipeline.approaches import servers
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.content import digest
from ehr_pipeline.ledger.meter import LedgerMeter
from ehr_pipeline.models import gateway
from ehr_pipeline.models.client import Client
from ehr_pipeline.models.faults import StoppedError
from ehr_pipeline.models.model import Model
from ehr_pipeline.models.observe import observe
from ehr_pipeline.runs.cells import Partition
from ehr_pipeline.runs.plan import Bench

_PROBE = [{"role": "user", "content": "Reply with OK."}]


class Roster:
    def __init__(self, bench: Bench) -> None:
        self._bench = bench
        self._meter = LedgerMeter(bench.ledger, bench.settings)
        self.models: dict[str, Model] = {}
        self.stopped: dict[str, str] = {}
        """For each model that can make no further call, the one sentence that says why."""
        self._described: dict[str, tuple[str, str]] = {}
        self._looked_at: set[Partition] = set()
        self._slots: dict[str, asyncio.Semaphore] = {}

    def look(self, partitions: Iterable[Partition]) -> None:
        """Record what is free to learn of their models, judges and servers. Call it before any key is computed."""
        bench, partitions = self._bench, [each for each in partitions if each not in self._looked_at]
        self._looked_at.update(partitions)
        names = {
            name for each in partitions for name in (each.model, *bench.scope(each).judges) if not is_control(name)
        }
        for name in sorted(names):
            self.look_at(name)
        for name, tier in {
            (each.approach, each.tier) for each in partitions if each.approach in bench.settings.servers
        }:
            with bench.builds.open(bench.settings, tier) as stores:
                bench.ledger.set_seen(
                    f"server {name} {tier}", asyncio.run(servers.listing(name, bench.settings, stores))
                )

    def look_at(self, name: str) -> None:
        identity = self._bench.identity(name)
        try:
            if (seen := observe(identity)) != identity.observed:
                self._bench.ledger.set_seen(f"model {name}", asdict(seen))
        except StoppedError as stop:
            self.stopped[name] = str(stop)

    def prepare(self, name: str) -> None:
        """LiteLLM takes seconds to import, which must not happen on the event loop."""
        if name in self._described:
            return
        revision = ""
        if not is_control(name):
            gateway.load()
            gc.freeze()  # or each full collection walks all that LiteLLM and Dagster have loaded
            identity, settings = self._bench.identity(name), self._bench.settings
            client = Client(identity, self._meter, settings.retries, settings.retry_delay, settings.concurrency)
            self.models[name] = Model(client)
            revision = identity.revision
        self._described[name] = (digest(self._bench.model_parts(name)), revision)

    def describe(self, name: str) -> tuple[str, str]:
        """The digest of a prepared model's share of a key, and its revision."""
        return self._described[name]

    def provider_slot(self, name: str) -> AbstractAsyncContextManager[object]:
        """Ollama answers one request at a time unless it is set up otherwise, and the wait would count as its time."""
        provider = self.models[name].client.identity.provider if name in self.models else ""
        size = self._bench.settings.provider(provider).concurrency or (1 if provider == "ollama" else None)
        return self._slots.setdefault(provider, asyncio.Semaphore(size)) if size else nullcontext()

    async def probe(self, name: str) -> None:
        """One short paid call, to learn which version the provider now serves under this id."""
        model, ledger = self.models[name], self._bench.ledger
        before = model.client.identity.observed
        ledger.set_seen(f"model {name}", asdict(replace(before, probed=time.time())))
        version = (await model.reply(list(_PROBE), [], 60)).version
        answered = [each.version for each in ledger.attempts(model=name) if each.version]
        first = before.first_version or (answered[-1] if answered else version)
        ledger.set_seen(
            f"model {name}", asdict(replace(before, version=version, first_version=first, probed=time.time()))
        )
