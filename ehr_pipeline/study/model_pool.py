"""The models of a run: what identifies each one now, and one client for each."""

import asyncio
import threading
import time
from collections.abc import AsyncIterator, Mapping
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
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.settings import ModelSettings, Settings

_PROBE = [{"role": "user", "content": "Reply with OK."}]


class ModelPool:
    """The contestants and judges by name. Each model has one client, which is made when it is first needed."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self.privacy = Privacy.of(settings)
        self._settings, self._ledger = settings, ledger
        self._meter = LedgerMeter(ledger, settings)
        outsiders = Outsiders.read(settings.workspace)
        self.agents, self.examinees = {*outsiders.agents, *settings.agents}, set(outsiders.examinees)
        self.stopped: dict[str, StoppedError] = {}
        """For each model that can make no further call, the error that says why."""
        self._tables: dict[str, ModelSettings] = {}
        self._models: dict[str, Model] = {}
        self._slots: dict[str, asyncio.Semaphore] = {}
        self._preparing = threading.Lock()

    def remember(self, tables: Mapping[str, ModelSettings]) -> None:
        """Use these settings of earlier runs for the models that the present settings do not configure."""
        self._tables |= tables

    def identity(self, name: str) -> Identity:
        table = self._settings.model(name)
        if table == ModelSettings() and not self._settings.in_file(name):
            table = self._tables.get(name, table)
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
        """Hold an agent to the budget and to the rate of `[providers.agent]`. A model's client does that by itself."""
        if name not in self.agents:
            yield
            return
        identity = Identity(name, ModelSettings(model=f"agent/{name}"), "default", Observed())
        async with self._meter.admit(identity, 0) as charge:
            try:
                if name in self.stopped:  # while this call waited for the first one's cost
                    raise self.stopped[name]
                yield
            finally:
                charge(episode.cost or 0.0, 0)
            if episode.cost is None and self._settings.budget is not None:
                self.stopped[name] = StoppedError(
                    f"The agent {name} is stopped because it reports no cost, so the budget cannot be kept: have it "
                    "give cost_usd, which may be 0, or run it without a budget."
                )

    def check_host(self, name: str) -> None:
        """Raise HostRefusedError if the records are sensitive and may not go where this model is."""
        self.privacy.guard.check({name: destinations(self.identity(name))})

    def observe(self, name: str) -> None:
        """Store a model's endpoint and, from Ollama, its digest and window. Call this before computing its keys."""
        self.check_host(name)
        identity = self.identity(name)
        try:
            if (seen := observe(identity)) != identity.observed:
                self._ledger.set_seen(f"model {name}", asdict(seen))
        except StoppedError as stop:
            self.stopped[name] = stop

    def model(self, name: str) -> Model:
        """The model's one client. The first call may import LiteLLM, which takes too long for an event loop."""
        with self._preparing:
            if name not in self._models:
                self.check_host(name)
                gateway.prepare(self.identity(name))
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

    def provider(self, name: str) -> str:
        """The name under which `[providers]` limits this contestant."""
        if self.is_model(name):
            return self.identity(name).provider
        return "agent" if name in self.agents else "controls"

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
        if before.first_version and version == ledger.last_version(digest(self.parts(name))):
            return  # the cells already tell of this version, and a new key would have them paid for twice
        ledger.set_seen(
            f"model {name}", asdict(replace(before, version=version, first_version=first, probed=time.time()))
        )


def stored_table(settings: Settings, name: str) -> ModelSettings:
    """A model's table as the ledger may keep it, which is without any password in its address."""
    table = settings.model(name)
    endpoint = Identity(name, table, settings.temperature, Observed()).endpoint
    return table.model_copy(update={"api_base": endpoint}) if table.api_base else table
