"""Whether a workspace's data is sensitive, and what follows from that.

Nothing is guessed. All data is sensitive unless we made it (`records/synthetic.py`), it is a database that is declared
public, or the user says `sensitive = false`.
"""

from dataclasses import dataclass
from typing import Self

from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.records.synthetic import is_synthetic
from ehr_pipeline.workspace.settings import Settings

READS_DOCUMENTS = "reads_documents"
"""A suite remembers this if its cells can be shown the assistant's documents."""


@dataclass(frozen=True)
class Privacy:
    """Whether the records are sensitive, and so what may be shown and which hosts may be reached."""

    settings: Settings
    is_sensitive: bool

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The privacy of what is built, and of the export that the settings name if that is another."""
        manifest, cohort = Manifest.read(settings.workspace), Cohort(settings)
        if (declared := _declared(settings, manifest)) is not None:
            return cls(settings, declared)
        builds = [built for tiers in manifest.suites.values() for built in tiers]
        in_use = {built.stores["records"] for built in builds if "records" in built.stores}
        reads_documents = any(built.remembered.get(READS_DOCUMENTS) for built in builds)
        if not in_use.issubset(manifest.synthetic_records) or (reads_documents and _holds(settings, "library")):
            return cls(settings, True)
        return cls(settings, cohort.data != manifest.data and _has_real_export(cohort))

    @classmethod
    def of_export(cls, cohort: Cohort) -> Self:
        """The privacy of what is about to be built."""
        declared = _declared(cohort.settings, Manifest.read(cohort.workspace))
        return cls(cohort.settings, _has_real_export(cohort) if declared is None else declared)

    @classmethod
    def of_assistant(cls, settings: Settings) -> Self:
        """The privacy of all that the assistant reads: the records, its documents and its earlier conversations."""
        if _holds(settings, "library"):
            return cls.of_own_files(settings)
        return cls.of_history(settings) if _holds(settings, "threads") else cls.of(settings)

    @classmethod
    def of_history(cls, settings: Settings) -> Self:
        """The privacy of past attempts and conversations, whose records may since have been replaced."""
        if Manifest.read(settings.workspace).has_held_real_records:
            return cls.of_own_files(settings)
        return cls.of(settings)

    @classmethod
    def of_own_files(cls, settings: Settings) -> Self:
        """The privacy of text that the user brings, such as a document, whatever the workspace's records are."""
        return cls(settings, _declared(settings, Manifest.read(settings.workspace)) is not False)

    @property
    def declaring_settings(self) -> Settings:
        """The settings with this privacy stated in them, for code that asks `Privacy.of`."""
        return self.settings.model_copy(update={"sensitive": self.is_sensitive})

    @property
    def withholds_records(self) -> bool:
        """Whether the report and Dagster leave out ids, questions, answers and transcripts."""
        return self.is_sensitive and not self.settings.include_records

    @property
    def guard(self) -> Guard:
        """The guard that keeps sensitive records to the hosts of `allow_hosts`."""
        return Guard(self.settings.allow_hosts if self.is_sensitive else None)


def remember(cohort: Cohort, manifest: Manifest) -> None:
    """Note whether a build's records are synthetic. `sensitive = true` is remembered, and `false` never is."""
    records, said = cohort.records_name, cohort.settings.sensitive
    if records not in manifest.synthetic_records and is_synthetic(cohort.workspace, cohort.export):
        manifest.synthetic_records.append(records)
    is_real = records not in manifest.synthetic_records
    manifest.has_held_real_records |= is_real
    if said is not None and not is_real:
        manifest.is_marked_sensitive = said


def _declared(settings: Settings, manifest: Manifest) -> bool | None:
    """Whether the workspace is sensitive on account of the settings, or None if that depends on its records."""
    if _has_sensitive_database(settings, manifest):
        return True
    if settings.sensitive is None and manifest.is_marked_sensitive:
        return True
    return settings.sensitive


def _has_sensitive_database(settings: Settings, manifest: Manifest) -> bool:
    """Whether a chosen or built database of the user's is sensitive, as each is unless it is said not to be."""
    built = manifest.suites
    said = {
        name: each.remembered["sensitive"] for name in built for each in built[name] if "database" in each.remembered
    }
    for name, table in settings.databases.items():
        if name in (*built, *settings.suites) or any(each.startswith(f"{name}-") for each in settings.approaches):
            said[name] = table.sensitive
    return any(settings.sensitive is not False if own is None else own for own in said.values())


def _has_real_export(cohort: Cohort) -> bool:
    return cohort.export.exists() and not is_synthetic(cohort.workspace, cohort.export)


def _holds(settings: Settings, folder: str) -> bool:
    return any((settings.workspace.home / folder).glob("*"))
