"""The built suites, each opened at a tier when its questions or approaches are first needed."""

import threading

from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.study.suite import Suite, Task, Traits
from ehr_pipeline.workspace.settings import Settings


class Tasks:
    """Opens tasks on the stores that were published when it was made, and holds a lease on those until closed."""

    def __init__(self, settings: Settings, ledger: Ledger) -> None:
        self.manifest, self._lease = Manifest.read_and_lease(settings.workspace)
        self._settings, self._ledger = settings, ledger
        self._open: dict[tuple[str, int], Task] = {}
        self._opening = threading.Lock()

    def get(self, suite: Suite, tier: int) -> Task:
        with self._opening:
            if (suite.name, tier) not in self._open:
                built = self.manifest.tiers(suite.name)[tier]
                task = suite.open(
                    _with_prompts_of(suite, self._settings),
                    built,
                    lambda name: self._ledger.seen(_sighting(name, tier)),
                )
                self._open[suite.name, tier] = task
            return self._open[suite.name, tier]

    async def observe(self, suite: Suite, approach: Traits, tier: int) -> None:
        """Record what an outside approach offers now. This must come before `get` for that tier."""
        if approach.listing:
            listed = await approach.listing(self._settings, self.manifest.tiers(suite.name)[tier])
            self._ledger.set_seen(_sighting(approach.variant_of or approach.name, tier), listed)

    def close(self) -> None:
        for task in self._open.values():
            task.close()
        self._lease.close()


def _sighting(approach: str, tier: int) -> str:
    return f"server {approach} {tier}"


def _with_prompts_of(suite: Suite, settings: Settings) -> Settings:
    """The settings, with each entry of `[prompts]` that has a short name also under the suite's full name for it."""
    in_full = {f"{suite.name}-{name}": prompt for name, prompt in settings.prompts.items()}
    return settings.model_copy(update={"prompts": in_full | settings.prompts})
