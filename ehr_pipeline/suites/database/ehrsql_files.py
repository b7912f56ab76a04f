"""EHRSQL's files: in the folder that the user gives, or else fetched from their publisher at one commit."""

import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from ehr_pipeline.builds.build import Build
from ehr_pipeline.workspace.errors import EhrError

NAME = "ehrsql"
COMMIT = "46597893d9ffc6b9e67785b9c6dcbb06f1b62568"
PUBLISHED_AT = f"https://raw.githubusercontent.com/glee4810/ehrsql-2024/{COMMIT}/data/mimic_iv"
OF_A_SPLIT = ("data.json", "label.json", "answer.json", "annotated.json")
_DATABASE = "mimic_iv.sqlite"
_PLACES = (".", NAME, "mimic_iv", "data/mimic_iv")
"""Where the files may lie in the folder that is given, which can be a checkout of the publisher's repository."""


@dataclass(frozen=True)
class Files:
    """Where EHRSQL's database lies, and which split of its questions is asked."""

    given: str | None
    """The user's folder, or None if the files are fetched."""
    database: Path
    split: str

    @classmethod
    def of(cls, build: Build) -> Self:
        """The files that the settings name, or else those that the workspace remembers, or else fetched ones."""
        settings, remembered = build.settings, build.remembered
        split = settings.split or remembered.get("split", "valid")
        given = remembered.get("sources")
        if settings.sources:
            folder = settings.sources.expanduser().absolute()
            # The biomed suite reads --sources too, so a folder without the database may be meant for that.
            may_be_for_biomed = "biomed" in settings.suites or (build.published and NAME not in settings.suites)
            if _database_in(folder) or not may_be_for_biomed:
                given = str(folder)
        folder = Path(given) if given else _fetched(build.workspace.folder(NAME), split)
        if not (database := _database_in(folder)):
            raise EhrError(f"{folder} has no {_DATABASE}. Give --sources the folder data/mimic_iv of EHRSQL 2024.")
        return cls(given, database, split)

    def of_split(self, name: str) -> Path:
        path = self.database.parent / self.split / name
        if not path.is_file():
            raise EhrError(f"There is no file {path}. Fetch it from {PUBLISHED_AT}, or choose another --split.")
        return path


def _database_in(folder: Path) -> Path | None:
    paths = (folder / place / name for place in _PLACES for name in (_DATABASE, f"{_DATABASE}.gz"))
    return next((path for path in paths if path.is_file()), None)


def _fetched(folder: Path, split: str) -> Path:
    """Fetch the files that the folder lacks. A download gets its name only once it is whole."""
    names = [name for name in (_DATABASE, *(f"{split}/{each}" for each in OF_A_SPLIT)) if not (folder / name).exists()]
    if names:
        from ehr_pipeline.files.download import DOWNLOAD_ERRORS, cause_of, download, http_client

        logging.getLogger(__name__).warning("Fetching EHRSQL from %s", PUBLISHED_AT)
        with http_client() as client:
            for name in names:
                try:
                    download(client, f"{PUBLISHED_AT}/{name}", folder / name)
                except DOWNLOAD_ERRORS as error:
                    raise EhrError(
                        f"EHRSQL's {name} could not be fetched ({cause_of(error)}). Run the command again to resume, "
                        "or clone github.com/glee4810/ehrsql-2024 and give its folder to --sources."
                    ) from None
    return folder
