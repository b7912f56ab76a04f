"""The folder that holds all state. Nothing in it names its own path, so it can be moved or copied."""

import json
import os
import shutil
import stat
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from filelock import FileLock

from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.leases import unused

FORMAT = 3


@dataclass(frozen=True)
class Workspace:
    home: Path
    is_shared: bool = False
    """Whether a cluster works in it. Then its permissions are left as its administrator set them."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "home", self.home.expanduser().absolute())
        marker = self.read("workspace")
        if marker is not None:
            self._make_private()
        found = (marker or {}).get("format", FORMAT)
        if found > FORMAT:
            raise EhrError(
                f"The workspace {self.home} has format {found}, and this release reads up to {FORMAT}. "
                "Upgrade ehr-pipeline, or set EHR_HOME to another folder."
            )

    @property
    def stores(self) -> Path:
        """Everything that can be built again from the data, one folder for each content name."""
        return self.home / "stores"

    def folder(self, name: str) -> Path:
        """A folder of the workspace, made on first use."""
        if not (self.home / "workspace.json").exists():
            self.write("workspace", {"format": FORMAT})
        path = self.home / name
        path.mkdir(parents=True, exist_ok=True)
        return path

    def lock(self, name: str) -> FileLock:
        """A lock between processes, which the system releases when its holder dies."""
        return FileLock(self.folder("locks") / f"{name}.lock")

    def store(self, kind: str, key: str, build: Callable[[Path], object]) -> Path:
        """The store of this content name. If it is absent, `build` fills a folder that then takes the name whole."""
        final = self.stores / f"{kind}-{key}"
        if final.exists():
            return final
        with self.lock(final.name):
            if not final.exists():
                draft = self.folder("stores") / f"{final.name}.draft"
                shutil.rmtree(draft, ignore_errors=True)
                draft.mkdir()
                try:
                    build(draft)
                    draft.rename(final)
                finally:
                    shutil.rmtree(draft, ignore_errors=True)
        return final

    def discard(self, store: Path) -> None:
        """Remove a store, or raise a StoreInUseError if a reader has a lease on it."""
        with self.removing(store):
            pass

    @contextmanager
    def removing(self, store: Path) -> Iterator[None]:
        """Keep readers out of a store, and remove it if the block succeeds. Raises as `discard` does."""
        with unused(store):
            yield
            if store.exists():
                # It loses its name first, so that no half of one is ever taken for whole.
                shutil.rmtree(store.rename(store.with_name(f"gone-{uuid.uuid4().hex}")))

    def read(self, name: str) -> Any:
        """A small JSON document of the workspace, or None."""
        path = self.home / f"{name}.json"
        try:
            return json.loads(path.read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise EhrError(f"{path} is not JSON ({error}). Delete it and run `ehr build`.") from None

    def write(self, name: str, value: object) -> None:
        """Replace a small JSON document in one step."""
        path = self.home / f"{name}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        self._make_private()
        draft = path.with_suffix(f".{uuid.uuid4().hex}.draft")
        try:
            with draft.open("w", encoding="utf-8") as stream:
                json.dump(value, stream, indent=1)
                stream.flush()
                os.fsync(stream.fileno())
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)

    def _make_private(self) -> None:
        """Close the folder to all but its owner, which keeps them from everything inside it."""
        mode = stat.S_IMODE(self.home.stat().st_mode)
        others = stat.S_IRWXG | stat.S_IRWXO
        is_everyones = mode & stat.S_ISVTX  # such as /tmp, which other programs need
        if mode & others and not (self.is_shared or is_everyones):
            with suppress(OSError):  # it is another user's, or on a disk that is read-only or has no permissions
                self.home.chmod(mode & ~others)
