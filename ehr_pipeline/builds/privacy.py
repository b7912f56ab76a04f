"""Whether a workspace's records are sensitive, and what follows from that."""

from dataclasses import dataclass
from typing import Self

from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.models.guard import Guard
from ehr_pipeline.records.export import format_of
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import Settings

_ASSISTANT_FOLDERS = ("threads", "library")
"""Conversations and documents stay when other data is built, and may tell of the earlier patients."""


@dataclass(frozen=True)
class Privacy:
    """Whether the records are sensitive, and so what may be shown and which hosts may be reached."""

    settings: Settings
    is_sensitive: bool

    @classmethod
    def of(cls, settings: Settings) -> Self:
        """The privacy of what is built, and of the export that the settings name if that is another."""
        if _has_sensitive_database(settings):
            return cls(settings, True)
        if settings.sensitive is not None:
            return cls(settings, settings.sensitive)
        manifest, cohort = Manifest.read(settings.workspace), Cohort(settings)
        if _holds_sensitive(settings, manifest):
            return cls(settings, True)
        is_of_format_1 = any(built.key is None for built in manifest.holding("records").values())
        if cohort.data == manifest.data and not is_of_format_1:
            return cls(settings, False)
        return cls.of_export(cohort)

    @classmethod
    def of_export(cls, cohort: Cohort) -> Self:
        """The privacy of what is about to be built."""
        settings = cohort.settings
        if _has_sensitive_database(settings):
            return cls(settings, True)
        if settings.sensitive is not None:
            return cls(settings, settings.sensitive)
        is_marked = _place(cohort) in Manifest.read(cohort.workspace).sensitive_exports
        return cls(settings, is_marked or _may_be_real(cohort))

    @property
    def withholds_records(self) -> bool:
        """Whether the report and Dagster leave out ids, questions, answers and transcripts."""
        return self.is_sensitive and not self.settings.include_records

    @property
    def guard(self) -> Guard:
        """The guard that keeps sensitive records to the hosts of `allow_hosts`."""
        return Guard(self.settings.allow_hosts if self.is_sensitive else None)


def remember(cohort: Cohort, manifest: Manifest) -> None:
    """Note in the manifest whether the build's records are sensitive. Real records always are noted."""
    records, place, said = {cohort.records_name}, {_place(cohort)}, cohort.settings.sensitive
    stores, exports = set(manifest.sensitive_records), set(manifest.sensitive_exports)
    if said is False:
        stores, exports = stores - records, exports - place
    elif said or records & stores or place & exports:
        stores |= records
        exports |= place if cohort.records.is_synthea else set()
    if not cohort.records.is_synthea:
        stores |= records
    manifest.sensitive_records, manifest.sensitive_exports = sorted(stores), sorted(exports)


def _has_sensitive_database(settings: Settings) -> bool:
    """Whether a chosen or built database of the user's is sensitive, as each is unless it is said not to be."""
    built = Manifest.read(settings.workspace).suites
    said = {
        name: each.remembered["sensitive"] for name in built for each in built[name] if "database" in each.remembered
    }
    for name, table in settings.databases.items():
        if name in (*built, *settings.suites) or any(each.startswith(f"{name}-") for each in settings.approaches):
            said[name] = table.sensitive
    return any(settings.sensitive is not False if own is None else own for own in said.values())


def _may_be_real(cohort: Cohort) -> bool:
    if cohort.data is None or not cohort.export.exists():
        return False
    try:
        return format_of(cohort.export) != "synthea"
    except EhrError:  # nothing shows that an unreadable export is Synthea's
        return True


def _place(cohort: Cohort) -> str:
    return str(cohort.export.resolve()) if cohort.data else "the shipped sample"


def _holds_sensitive(settings: Settings, manifest: Manifest) -> bool:
    """Whether the workspace still holds sensitive records, in any suite's last build or in the assistant's folders."""
    in_use = {built.stores.get("records") for tiers in manifest.suites.values() for built in tiers}
    if in_use.intersection(manifest.sensitive_records):
        return True
    kept = (path for name in _ASSISTANT_FOLDERS for path in (settings.workspace.home / name).glob("*"))
    return bool(manifest.sensitive_records) and any(kept)
