"""`ehr knowledge download`: the publishers' files, from the publishers or from a mirror, with their checksums."""

import hashlib
import json
import math
import re
import urllib.request
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import httpx

from ehr_pipeline.files.download import DOWNLOAD_ERRORS, READ_TIMEOUT, USER_AGENT, WrongFileError, cause_of, download
from ehr_pipeline.suites.biomed.readers.publishers import LAST_FIXED_DATE, RELEASE_DATE, Publisher

SUMS = "SHA256SUMS"
PAGE_SIZE = 500
_SECTIONS = "ProtocolSection,DerivedSection,AdverseEventsModule"


@dataclass
class Downloader:
    """Fetches publishers' files into a folder, and keeps their checksums in its SHA256SUMS."""

    client: httpx.Client
    folder: Path
    progress: Callable[[str, int, int | None], None]
    """It is given a file's name, its bytes so far, and its size if that is known."""
    mirror: str | None = None
    """An address with the layout of `folder`. If it has a SHA256SUMS, files must match that."""
    trials: int = 20_000
    """How many trials to fetch, which is rounded up to whole pages."""

    def source(self, source: Publisher) -> list[str]:
        """Download each of the publisher's files, carrying on past errors. Return a message for each that failed."""
        failures = []
        for file, url in source.files.items():
            name = f"{source.name}/{file}"
            if self.mirror:
                url = f"{self.mirror.rstrip('/')}/{name}"
            try:
                if file == "studies.json":
                    self._pages(source.name, url)
                elif RELEASE_DATE in name:
                    date = self._release_date(name, url)
                    self._file(name.replace(RELEASE_DATE, date), url.replace(RELEASE_DATE, date))
                else:
                    self._file(name, url)
            except DOWNLOAD_ERRORS as error:
                failures.append(
                    f"{name} could not be fetched ({cause_of(error)}). Run the command again to resume, or save it "
                    f"from {source.files[file]} under {self.folder} yourself."
                )
        return failures

    def _release_date(self, name: str, url: str) -> str:
        """Return the date for a file's name: that of the local release, or else the newest that the server lists."""

        def dates(pattern: str, text: str) -> list[str]:
            return re.findall(re.escape(pattern).replace(RELEASE_DATE, r"(\d{8})"), text)

        # A second release beside the first would be read with it.
        here = dates(name, "\n".join(each for each in self._own_sums() if (self.folder / each).exists()))
        known = here or dates(name, "\n".join(self._mirror_sums()))
        if known:
            return max(known)
        folder_url, _, file = url.rpartition("/")
        listing = self.client.get(f"{folder_url}/")
        listed = dates(file, listing.text) if listing.is_success else []
        if listed:
            return max(listed)
        if self.mirror:
            return LAST_FIXED_DATE
        listing.raise_for_status()
        raise WrongFileError("its folder lists no such file")

    def _pages(self, source: str, url: str) -> None:
        """Fetch the trials that have results, a page to a file."""
        query = {"pageSize": str(PAGE_SIZE), "fields": _SECTIONS, "aggFilters": "results:with"}
        for number in range(1, math.ceil(self.trials / PAGE_SIZE) + 1):
            page = self._file(f"{source}/studies-{number:04}.json", str(httpx.URL(url, params=query)), is_page=True)
            token = json.loads(page.read_bytes()).get("nextPageToken")
            if not token:
                return
            query["pageToken"] = token

    def _file(self, name: str, url: str, is_page: bool = False) -> Path:
        """Download one file unless it matches its saved checksum, and save the new one. A page holds trials."""
        path, sums = self.folder / name, self._own_sums()
        if path.exists() and sums.get(name) == _sha256(path):
            return path

        def check(part: Path) -> None:
            expected = self._mirror_sums().get(name)
            if expected and expected != _sha256(part):
                raise WrongFileError("it does not match its checksum")
            if is_page:
                _check_page(part.read_bytes())

        if is_page and not self.mirror:
            self.progress(name, 0, None)
            _download_page(url, path)
        else:
            download(self.client, url, path, partial(self.progress, name), check)
        lines = (f"{value}  {key}\n" for key, value in sorted((sums | {name: _sha256(path)}).items()))
        (self.folder / SUMS).write_text("".join(lines), encoding="utf-8")
        return path

    def _own_sums(self) -> dict[str, str]:
        path = self.folder / SUMS
        return _parse_sums(path.read_text(encoding="utf-8", errors="replace")) if path.exists() else {}

    def _mirror_sums(self) -> dict[str, str]:
        reply = self.client.get(f"{self.mirror.rstrip('/')}/{SUMS}") if self.mirror else None
        return _parse_sums(reply.text) if reply and reply.is_success else {}


def _download_page(url: str, path: Path) -> None:
    """Download a page of trials. ClinicalTrials.gov is reported to answer urllib, and to give httpx a 403."""
    request = urllib.request.Request(url, headers={"User-Agent": USER_AGENT, "Accept": "application/json"})
    with urllib.request.urlopen(request, timeout=READ_TIMEOUT) as reply:
        page = reply.read()
    _check_page(page)
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{path.name}.part")
    part.write_bytes(page)
    part.replace(path)


def _check_page(page: bytes) -> None:
    with suppress(ValueError):
        if isinstance(json.loads(page), dict):
            return
    raise WrongFileError("it is not a whole page of JSON")


def _parse_sums(text: str) -> dict[str, str]:
    """Parse the output of `sha256sum`: 64 hex digits, two separator characters and the file's name."""
    return {line[66:]: line[:64] for line in text.splitlines()}


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
