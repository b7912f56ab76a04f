"""The manifest, `builds.json`: the data that the workspace was given, and the stores that have passed their checks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from ehr_pipeline.builds import format_1
from ehr_pipeline.errors import EhrError
from ehr_pipeline.leases import Lease
from ehr_pipeline.workspace import FORMAT, Workspace

DEFAULT_SEED = 42


@dataclass(frozen=True)
class Built:
    """One suite at one tier, as it was published."""

    size: int
    key: str | None
    """Names all that it was built from. None where a release of format 1 built it."""
    stores: dict[str, str]
    """The name of each step's folder."""
    facts: dict[str, Any] = field(default_factory=dict)
    remembered: dict[str, Any] = field(default_factory=dict)
    withdrawn: bool = False
    """Whether it has failed a check since."""

    def folder(self, workspace: Workspace, step: str) -> Path:
        folder = workspace.stores / self.stores[step]
        if not folder.exists():
            raise EhrError(f"{folder} is gone. Run `ehr build` to make it again.")
        return folder


@dataclass
class Manifest:
    data: str | None = None
    """The export's path. None is the shipped sample."""
    date_order: Any = None
    wanted: list[int | str] = field(default_factory=list)
    seed: int = DEFAULT_SEED
    records: str | None = None
    notes: list[str] = field(default_factory=list)
    suites: dict[str, list[Built]] = field(default_factory=dict)
    sensitive_records: list[str] = field(default_factory=list)
    """Every store of sensitive records that the workspace has built."""
    sensitive_exports: list[str] = field(default_factory=list)
    """The Synthea exports that the user has called sensitive. They stay so when their files change."""

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        saved = workspace.read("builds") or {"suites": {}}
        if "suites" not in saved:
            saved = format_1.migrate(saved, workspace.read("suites") or {})
        suites = {name: [Built(**built) for built in tiers] for name, tiers in saved["suites"].items()}
        return cls(**saved | {"suites": suites})

    @classmethod
    @contextmanager
    def change(cls, workspace: Workspace) -> Iterator[Self]:
        """The manifest as it is now. What the caller changes is saved in one step."""
        with workspace.lock("builds"):
            manifest = cls.read(workspace)
            before = asdict(manifest)
            yield manifest
            if asdict(manifest) != before:
                workspace.write("workspace", {"format": FORMAT})
                workspace.write("builds", asdict(manifest))

    @classmethod
    def read_and_lease(cls, workspace: Workspace) -> tuple[Self, Lease]:
        """The manifest as it is now, and a lease that keeps its stores in place whatever is built or cleaned later."""
        while True:
            manifest = cls.read(workspace)
            lease = Lease(*(workspace.stores / name for name in manifest.store_names()))
            if cls.read(workspace).store_names() == manifest.store_names():  # or some may be gone already
                return manifest, lease
            lease.close()

    def store_names(self) -> set[str]:
        """The folders of every suite at every tier."""
        return {name for tiers in self.suites.values() for built in tiers for name in built.stores.values()}

    def tiers(self, suite: str) -> dict[int, Built]:
        """The tiers at which a suite may be asked, the smallest first."""
        return {built.size: built for built in self.suites.get(suite, []) if not built.withdrawn}

    def holding(self, step: str) -> dict[int, Built]:
        """The tiers that have this step's store, whichever suite built it."""
        found = [built for suite in self.suites for built in self.tiers(suite).values() if step in built.stores]
        return {built.size: built for built in sorted(found, key=lambda built: built.size)}


def pick_tier(tiers: dict[int, Built], wanted: int | str | None = None) -> Built:
    """One of these tiers: by default the smallest, and for `all` the largest."""
    if not tiers:
        raise EhrError("This workspace has no built and checked tier. Run `ehr build`, or set EHR_HOME.")
    if wanted is None:
        return tiers[min(tiers)]
    size = max(tiers) if wanted == "all" else int(wanted)
    if size not in tiers:
        built = ", ".join(map(str, sorted(tiers)))
        raise EhrError(f"Tier {size} is not built; the workspace has {built}. Run `ehr build --tier {size}`.")
    return tiers[size]
