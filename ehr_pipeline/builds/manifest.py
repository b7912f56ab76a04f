"""The manifest, `builds.json`: the data that the workspace was given, and the stores that have passed their checks."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Self

from pydantic import ConfigDict, TypeAdapter, with_config

from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.folder import FORMAT, Workspace
from ehr_pipeline.workspace.leases import Lease
from ehr_pipeline.workspace.migrations.manifest import upgraded

DEFAULT_SEED = 42
_COPY = "builds.copy"
"""Stands in for a `builds.json` that is gone. Without it, the next build would swap the user's data for the sample."""


@dataclass(frozen=True)
class Built:
    """One suite at one tier, as it was published."""

    size: int
    key: str
    """Names all that it was built from."""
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


@with_config(ConfigDict(extra="forbid"))
@dataclass
class Manifest:
    data: str | None = None
    """The export's path. None is the shipped sample."""
    date_order: Any = None
    time_zone: str | None = None
    wanted: list[int | str] = field(default_factory=list)
    seed: int = DEFAULT_SEED
    records: str | None = None
    notes: list[str] = field(default_factory=list)
    suites: dict[str, list[Built]] = field(default_factory=dict)
    synthetic_records: list[str] = field(default_factory=list)
    """The stores of records that are known to be invented. Any other is sensitive."""
    has_held_real_records: bool = False
    """Conversations and attempts outlast the records that they tell of."""
    is_marked_sensitive: bool = False
    """Whether the user has called even synthetic records sensitive."""

    @classmethod
    def read(cls, workspace: Workspace) -> Self:
        for name in ("builds", _COPY):
            if (workspace.home / f"{name}.json").exists():
                if manifest := _read_file(workspace, name):
                    return cls(**vars(manifest))
                raise _damaged(workspace, name)
        return cls()

    @classmethod
    @contextmanager
    def change(cls, workspace: Workspace) -> Iterator[Self]:
        """The manifest as it is now. What the caller changes is saved in one step."""
        with workspace.lock("builds"):
            manifest = cls.read(workspace)
            before = asdict(manifest)
            yield manifest
            if asdict(manifest) != before or _read_file(workspace, "builds") != _read_file(workspace, _COPY):
                workspace.write("workspace", {"format": FORMAT})
                workspace.write(_COPY, asdict(manifest))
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

    def required_tiers(self, suite: str) -> dict[int, Built]:
        """As `tiers`, but raise if the suite has none."""
        if not (tiers := self.tiers(suite)):
            raise EhrError(f"The {suite} suite is not built. Run `ehr build --suite {suite}`.")
        return tiers

    def holding(self, step: str) -> dict[int, Built]:
        """The tiers that have this step's store, whichever suite built it."""
        found = [built for suite in self.suites for built in self.tiers(suite).values() if step in built.stores]
        return {built.size: built for built in sorted(found, key=lambda built: built.size)}


_VALIDATOR = TypeAdapter(Manifest)


def _read_file(workspace: Workspace, name: str) -> Manifest | None:
    """None where the file is absent or damaged."""
    try:
        return _VALIDATOR.validate_python(upgraded(workspace.read(name), workspace))
    except (EhrError, ValueError, TypeError, KeyError, AttributeError):
        return None


def _damaged(workspace: Workspace, name: str) -> EhrError:
    path, copy_path = workspace.home / f"{name}.json", workspace.home / f"{_COPY}.json"
    if copy := _read_file(workspace, _COPY):
        return EhrError(
            f"{path} is damaged. Delete it, and its copy {copy_path.name} takes its place: that keeps your tiers and "
            f"your data, {copy.data or 'the shipped sample'}, unless you give `ehr build` other --data."
        )
    also = f" and {copy_path.name}" if copy_path.exists() and copy_path != path else ""
    return EhrError(
        f"{path} is damaged, and there is no sound copy. Delete it{also}, and run `ehr build --data PATH` with your "
        "export and your --tier and --seed, which finds the paid cells again. Without --data it builds the sample."
    )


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
