"""Which patients a build reads: the export, its tiers and the seed, from the settings or as last remembered."""

from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.records.export import count_patients, sample_folder
from ehr_pipeline.records.ingest import Records, ingest, records_key
from ehr_pipeline.records.tiers import choose_sizes
from ehr_pipeline.workspace.settings import Settings


class Cohort:
    """The tiers in `also` are added to the others. No file of the export is read until a step needs it."""

    def __init__(self, settings: Settings, also: Sequence[int | str] = ()) -> None:
        self.settings, self.workspace = settings, settings.workspace
        last = self._last = Manifest.read(self.workspace)
        data = str(settings.data.expanduser().absolute()) if settings.data else last.data
        self.data = None if data == str(sample_folder()) else data
        self.export = Path(self.data) if self.data else sample_folder()
        is_same = self.data == last.data
        self.date_order = settings.date_order or (last.date_order if is_same else None)
        self.time_zone = settings.time_zone or (last.time_zone if is_same else None)
        self.seed = last.seed if settings.seed is None else settings.seed
        self._also = list(also)
        self._wanted = settings.tiers or (last.wanted if is_same else [])
        self._built = list(last.holding("tier")) if is_same else []

    @cached_property
    def _kept_records(self) -> str | None:
        """The store that a workspace goes on with when it has been moved away from its export."""
        is_moved = not self.settings.data and not self.export.exists()
        return self._last.records if is_moved else None

    @property
    def _largest(self) -> int | None:
        """How many patients' records the tiers need. None is all."""
        return self.sizes[-1] if self.sizes[-1] < self.patients else None

    @cached_property
    def records_name(self) -> str:
        """The name of the records' store."""
        if self._kept_records:
            return self._kept_records
        return f"records-{records_key(self.workspace, self.export, self.date_order, self._largest, self.time_zone)}"

    @cached_property
    def records(self) -> Records:
        folder = self.workspace.stores / self.records_name
        if folder.exists():
            return Records.open(folder)
        largest = None if self._kept_records else self._largest
        return ingest(self.workspace, self.export, self.date_order, largest, self.time_zone)

    @cached_property
    def patients(self) -> int:
        if self._kept_records:
            return self.records.rows["patients"]
        return count_patients(self.export, self.workspace)

    @cached_property
    def wanted(self) -> list[int | str]:
        """The tiers as the user has named them. None at all means the default ones."""
        if not self._also:
            return self._wanted
        present = self.sizes_of(self._wanted) if self._wanted else self._built
        if set(self.sizes_of(self._also)) <= set(present):
            return self._wanted
        return [*(self._wanted or [size for size in self._built if size <= self.patients]), *self._also]

    @cached_property
    def sizes(self) -> list[int]:
        return self.sizes_of(self.wanted)

    def sizes_of(self, wanted: Sequence[int | str]) -> list[int]:
        return choose_sizes(list(wanted), self.patients)[0]

    def remember(self, manifest: Manifest) -> None:
        """Write these choices into the manifest, for the next command."""
        manifest.data, manifest.date_order, manifest.wanted = self.data, self.date_order, self.wanted
        manifest.time_zone = self.time_zone
        manifest.records, manifest.notes = self.records_name, choose_sizes(self.wanted, self.patients)[1]
