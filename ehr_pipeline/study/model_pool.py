"""The models of a run: what identifies each one now, and one client for each."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, nullcontext
from dataclasses import asdict, replace

from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.ledger.meter import LedgerMeter
from ehr_pipeline.models import gateway
from ehr_pipeline.models.client import Client
from ehr_pipeline.models.destination import destinations
from ehr_pipeline.models.faults import StoppedError
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.models.loop import Episode
from ehr_pipeline.models.model import Model
from ehr_pipeline.models.observe import observe
from ehr_pipeline.study.outsiders import Outsiders
from ehr_pipeline.workspace import environment, keys
from ehr_pipeline.workspace.settings import ModelSettings, Settings

_PROBE = [{"role": "user", "content": "Reply with OK."}]


class ModelPool:
    """With `afresh`, a model that the settings name is taken exactly as they give it, as a run must take it."""

    def __init__(self, settings: Settings, ledger: Ledger, afresh: bool = True) -> None:
        self._afresh = afresh
        self.privacy = Privacy.of(settings)
        self._settings, self._ledger = settings, ledger
        self._meter = LedgerMeter(ledger, settings)
        outsiders = Outsiders.read(settings.workspace)
        self.agents, self.examinees = {*outsiders.agents, *settings.agents}, set(outsiders.examinees)
        self.stopped: dict[str, str] = {}
        """For each model that can make no further call, the one sentence that says why."""
        self._models: dict[str, Model] = {}
        self._slots: dict[str, asyncio.Semaphore] = {}
        self._preparing = threading.Lock()

    def identity(self, name: str) -> Identity:
        """A model of whose table these settings say nothing has the table that it was last run with."""
        table = self._settings.model(name)
        is_given = self._settings.in_file(name) or table != ModelSettings()
        if not is_given and not (self._afresh and self._settings.names_model(name)):
            table = ModelSettings(**self._ledger.seen(f"table {name}"))
        observed = Observed(**self._ledger.seen(f"model {name}"))
        is_temperature_chosen = "temperature" in self._settings.model_fields_set
        return Identity(name, table, self._settings.temperature, observed, is_temperature_chosen)

    def parts(self, name: str) -> keys.Parts:
        """Any contestant's parts of a cell's key. What an agent is made of is in its approach's."""
        return self.identity(name).parts() if self.is_model(name) else {"model": name}

    def is_model(self, name: str) -> bool:
        """Whether this contestant is a model that we call, and not a control, an agent or an examinee."""
        return not is_control(name) and not self.is_outside(name)

    def is_outside(self, name: str) -> bool:
        """Whether this contestant answers outside our loop."""
        return name in self.agents or name in self.examinees

    def revision(self, name: str) -> str:
        if name in self._settings.agents:
            return self._settings.agents[name].revision
        return self.identity(name).revision if self.is_model(name) else ""

    @asynccontextmanager
    async def metered(self, name: str, episode: Episode) -> AsyncIterator[None]:
        """Holds an agent to the budget and to the rate of `[providers.agent]`. A model's client does that by itself."""
        if name not in self.agents:
            yield
            return
        identity = Identity(name, ModelSettings(model=f"agent/{name}"), "default", Observed())
        async with self._meter.admit(identity, 0) as charge:
            try:
                yield
            finally:
                charge(episode.cost or 0.0, 0)

    def check_host(self, name: str) -> None:
        """Raise HostRefusedError if the records are sensitive and may not go where this model is."""
        self.privacy.guard.check({name: destinations(self.identity(name))})

    def look_at(self, name: str) -> None:
        """Record what is free to learn of a model. Call this before any of its keys is computed."""
        self.check_host(name)
        identity = self.identity(name)
        table = identity.settings.model_dump(exclude_defaults=True)
        if identity.settings.api_base:
            table["api_base"] = identity.endpoint  # which holds no password
        self._ledger.set_seen(f"table {name}", table)
        try:
            if (seen := observe(identity)) != identity.observed:
                self._ledger.set_seen(f"model {name}", asdict(seen))
        except StoppedError as stop:
            self.stopped[name] = str(stop)

    def model(self, name: str) -> Model:
        """The model's one client. The first call may import LiteLLM, which takes too long for an event loop."""
        with self._preparing:
            if name not in self._models:
                self.check_host(name)
                gateway.prepare(self.identity(name))
                environment.freeze_heap()
                settings = self._settings
                client = Client(
                    self.identity(name),
                    self._meter,
                    settings.retries,
                    settings.retry_delay,
                    settings.concurrency,
                    self.privacy.guard,
                )
                self._models[name] = Model(client)
            return self._models[name]

    def provider_slot(self, name: str) -> AbstractAsyncContextManager[object]:
        """Ollama answers one request at a time unless it is set up otherwise, and the wait would count as its time."""
        provider = "agent" if name in self.agents else ""
        if name in self._models:
            provider = self._models[name].client.identity.provider
        size = self._settings.provider(provider).concurrency or (1 if provider == "ollama" else None)
        return self._slots.setdefault(provider, asyncio.Semaphore(size)) if size else nullcontext()

    async def probe(self, name: str) -> None:
        """Make one short paid call, to learn which version the provider now serves under this id."""
        model, ledger = self.model(name), self._ledger
        before = model.client.identity.observed
        ledger.set_seen(f"model {name}", asdict(replace(before, probed=time.time())))
        version = (await model.reply(list(_PROBE), [], 60)).version
        answered = [each.version for each in ledger.attempts(model=name) if each.version]
        first = before.first_version or (answered[-1] if answered else version)
        ledger.set_seen(
            f"model {name}", asdict(replace(before, version=version, first_version=first, probed=time.time()))
        )
