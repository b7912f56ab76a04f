"""Whether a published build still follows from its inputs: the export, the database and the files of questions."""

from dataclasses import dataclass
from pathlib import Path

from ehr_pipeline.builds.build import RELEASE, SETTINGS, Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.manifest import Built, Manifest
from ehr_pipeline.builds.step import Recipe
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import INPUTS, Settings, config_path


@dataclass(frozen=True)
class Drift:
    """How a build's inputs differ from those that it was built from."""

    has_changed: bool = False
    lacks_tiers: bool = False
    """Whether the settings name a tier that is not built."""
    problem: str | None = None
    """Why the inputs could not be read. Nothing is then known to have changed."""


def check(recipe: Recipe, settings: Settings, built: Built) -> Drift:
    """Compare a build's key with the one that its inputs give now. Nothing is built."""
    try:
        build = Build(recipe, Cohort(as_built(recipe, settings)), built.size)
        return Drift(build.key != built.key, not set(build.sizes) <= set(build.published))
    except (EhrError, OSError) as error:
        return Drift(problem=str(error))


def as_built(recipe: Recipe, settings: Settings) -> Settings:
    """The settings that name a suite's inputs.

    Those of its last build, flags included, hold until ehr.toml names other inputs than it did then.
    """
    last = next(iter(Manifest.read(settings.workspace).suites.get(recipe.name, [])), None)
    if last is None:
        return settings
    file_digest, question_files = last.remembered.get(SETTINGS, (None, []))
    if not file_digest or (config_path().exists() and file_digest != settings.of_file.inputs_digest()):
        return settings.model_copy(update={"tiers": settings.of_file.tiers})  # a reader's --tier only picks one
    unset = {name: Settings.model_fields[name].default for name in INPUTS}
    return settings.model_copy(update=unset | {"question_files": list(map(Path, question_files))})


def is_of_other_release(built: Built) -> bool:
    """Whether other code built it, so that its key says nothing of whether its inputs have changed."""
    return bool(built.remembered.get(RELEASE) != keys.of_builders())
