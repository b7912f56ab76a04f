"""The lineup: the contestants that the settings name, checked before anything is built."""

from collections.abc import Iterable, Mapping

from ehr_pipeline.approaches.controls import CONTROLS, is_control
from ehr_pipeline.study.suite import Suite, Traits
from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.settings import Settings


class Lineup:
    """The chosen models and approaches. `traits` and `suite_of` know every approach that exists, chosen or not."""

    def __init__(self, settings: Settings, suites: Mapping[str, Suite]) -> None:
        self.every_suite = suites
        self.traits: dict[str, Traits] = {}
        self.suite_of: dict[str, Suite] = {}
        for suite in suites.values():
            for traits in suite.approaches:
                if traits.name in self.traits:
                    raise EhrError(f"There is already an approach {traits.name}. Give yours another name.")
                self.traits[traits.name], self.suite_of[traits.name] = traits, suite
        _require_known("suite", settings.suites, suites)
        named = [full for name in settings.approaches for full in self.called(name, settings.suites)]
        _require_known("approach", named, self.traits)
        _require_known("control", filter(is_control, settings.models), CONTROLS)
        for name in settings.prompts:
            self._require_prompted(name)
        if any(map(is_control, settings.judges)):
            raise EhrError("A control cannot judge. Give --judge a model's id.")
        of_suites = [name for name, suite in self.suite_of.items() if suite.name in settings.suites]
        by_default = [name for name in of_suites if self.traits[name].is_default]
        agents = {traits.agent for traits in self.traits.values()}
        self.models = [name for name in settings.models or CONTROLS if name not in agents]
        named_as_models = [name for name in of_suites if self.traits[name].agent in settings.models]
        if not self.models:  # only agents are named
            by_default = []
        self.approaches = list(dict.fromkeys([*(named or by_default), *named_as_models]))

    def called(self, name: str, suites: Iterable[str]) -> list[str]:
        """The approaches that a name stands for in these suites. In the clinic suite, `sql-t2s` is `clinic-sql-t2s`."""
        found = []
        for suite in suites:
            own = {traits.name for traits in self.every_suite[suite].approaches}
            found += sorted(own & {name, f"{suite}-{name}"})
        return found or [name]

    def _require_prompted(self, name: str) -> None:
        """Refuse an entry of `[prompts]` that would have no effect."""
        approaches = self.called(name, self.every_suite)
        _require_known("approach", approaches, self.traits)
        if not any(self.traits[each].takes_prompt and not self.traits[each].agent for each in approaches):
            raise EhrError(f"prompts.{name}: that approach writes its own prompts. Take it out of [prompts].")

    @property
    def suites(self) -> list[Suite]:
        """The suites of the chosen approaches."""
        return list({self.suite_of[name].name: self.suite_of[name] for name in self.approaches}.values())

    @property
    def suites_to_build(self) -> list[Suite]:
        return with_needs(self.suites)

    def pairs(self) -> list[tuple[str, str]]:
        """Each chosen model with each chosen approach that it can take part in, and then each agent with itself."""
        of_models = [(model, name) for model in self.models for name in self.approaches if self.fits(model, name)]
        return of_models + [(agent, name) for name in self.approaches if (agent := self.traits[name].agent)]

    def fits(self, model: str, approach: str) -> bool:
        traits = self.traits[approach]
        return not traits.agent and (not is_control(model) or model in traits.controls)


def with_needs(suites: Iterable[Suite]) -> list[Suite]:
    """These suites, each after those that it needs."""
    return list({each.name: each for suite in suites for each in (*suite.needs, suite)}.values())


def _require_known(kind: str, names: Iterable[str], known: Iterable[str]) -> None:
    for name in names:
        if name not in known:
            raise EhrError(f"There is no {kind} {name!r}. {suggestion(name, known)}")
