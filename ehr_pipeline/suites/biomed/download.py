"""Fetching a source's files, with resume and checksums. A file has its final name only when it is whole."""

import hashlib
import json
import math
import re
import shutil
import urllib.error
import urllib.request
from collections.abc import Callable
from dataclasses import dataclass
from http.client import HTTPException
from pathlib import Path

import httpx

from ehr_pipeline.suites.biomed.readers.publishers import LAST_FIXED_DATE, RELEASE_DATE, Source

SUMS = "SHA256SUMS"
PAGE_SIZE = 500
USER_AGENT = "ehr-pipeline"
_SILENT_SECONDS = 120
_SECTIONS = "ProtocolSection,DerivedSection,AdverseEventsModule"


class _WrongFileError(Exception):
    """What the server gave is not the file."""


FAULTS = (httpx.HTTPError, httpx.InvalidURL, HTTPException, OSError, _WrongFileError)


def http_client() -> httpx.Client:
    """The client for a `Downloader`."""
    timeout = httpx.Timeout(_SILENT_SECONDS, connect=15)
    return httpx.Client(follow_redirects=True, timeout=timeout, headers={"User-Agent": USER_AGENT})


@dataclass
class Downloader:
    """Fetches publishers' files into a folder, and keeps their checksums in its SHA256SUMS."""

    client: httpx.Client
    folder: Path
    tell: Callable[[str, int, int | None], None]
    """The progress callback. It is given a file's name, its bytes so far, and its size if that is known."""
    mirror: str | None = None
    """An address with the layout of `folder`. If it has a SHA256SUMS, files must match that."""
    trials: int = 20_000
    """How many trials to fetch, which is rounded up to whole pages."""

    def source(self, source: Source) -> list[str]:
        """Fetch each of the source's files, whatever becomes of the others. Gives a sentence for each that failed."""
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
                    self.file(name.replace(RELEASE_DATE, date), url.replace(RELEASE_DATE, date))
                else:
                    self.file(name, url)
            except FAULTS as error:
                failures.append(
                    f"{name} could not be fetched ({cause_of(error)}). Run the command again to resume, or save it "
                    f"from {source.files[file]} under {self.folder} yourself."
                )
        return failures

    def _release_date(self, name: str, url: str) -> str:
        """The date in a file's name: that of the release already here, or else the newest that the server lists."""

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
        raise _WrongFileError("its folder lists no such file")

    def _pages(self, source: str, url: str) -> None:
        """Fetch the trials that have results, a page to a file."""
        query = {"pageSize": str(PAGE_SIZE), "fields": _SECTIONS, "aggFilters": "results:with"}
        for number in range(1, math.ceil(self.trials / PAGE_SIZE) + 1):
            page = self.file(f"{source}/studies-{number:04}.json", str(httpx.URL(url, params=query)), is_page=True)
            token = json.loads(page.read_bytes()).get("nextPageToken")
            if not token:
                return
            query["pageToken"] = token

    def file(self, name: str, url: str, is_page: bool = False) -> Path:
        """Fetch one file, unless it is there. `is_page` is for a page of trials. Raises one of `FAULTS`."""
        path, sums = self.folder / name, self._own_sums()
        if path.exists() and sums.get(name) == _sha256(path):
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        part, validator_file = path.with_name(f"{path.name}.part"), path.with_name(f"{path.name}.validator")
        if is_page and not self.mirror:
            self._fetch_with_urllib(name, url, part)
        else:
            self._stream(name, url, part, validator_file)
        found = _sha256(part)
        fault = _fault_in(part, is_page)
        if self._mirror_sums().get(name, found) != found:
            fault = "it does not match its checksum"
        validator_file.unlink(missing_ok=True)
        if fault:
            part.unlink()
            raise _WrongFileError(fault)
        part.replace(path)
        lines = (f"{value}  {key}\n" for key, value in sorted((sums | {name: found}).items()))
        (self.folder / SUMS).write_text("".join(lines), encoding="utf-8")
        return path

    def _stream(self, name: str, url: str, part: Path, validator_file: Path) -> None:
        """Fetch a file into `part`. It resumes only where the server can tell that the file is still the same."""
        validator = validator_file.read_text(encoding="utf-8") if validator_file.exists() and part.exists() else ""
        headers = {"Range": f"bytes={part.stat().st_size}-", "If-Range": validator} if validator else {}
        with self.client.stream("GET", url, headers=headers | {"Accept-Encoding": "identity"}) as reply:
            if reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE and validator:
                validator_file.unlink()
                return self._stream(name, url, part, validator_file)
            reply.raise_for_status()
            with part.open("ab" if reply.status_code == httpx.codes.PARTIAL_CONTENT else "wb") as file:
                validator = reply.headers.get("ETag") or reply.headers.get("Last-Modified", "")
                validator_file.write_text(validator, encoding="utf-8")
                length = reply.headers.get("Content-Length")
                size = file.tell() + int(length) if length else None
                for chunk in reply.iter_bytes():
                    file.write(chunk)
                    self.tell(name, file.tell(), size)
        return None

    def _fetch_with_urllib(self, name: str, url: str, part: Path) -> None:
        """Fetch a page of trials. ClinicalTrials.gov is reported to answer urllib, and to give httpx a 403."""
        self.tell(name, 0, None)
        request = urllib.request.Request(url, headers={"User-Agent": USER_AGENT, "Accept": "application/json"})
        with urllib.request.urlopen(request, timeout=_SILENT_SECONDS) as reply, part.open("wb") as file:
            shutil.copyfileobj(reply, file)

    def _own_sums(self) -> dict[str, str]:
        path = self.folder / SUMS
        return _parse_sums(path.read_text(encoding="utf-8", errors="replace")) if path.exists() else {}

    def _mirror_sums(self) -> dict[str, str]:
        reply = self.client.get(f"{self.mirror.rstrip('/')}/{SUMS}") if self.mirror else None
        return _parse_sums(reply.text) if reply and reply.is_success else {}


def _fault_in(part: Path, is_page: bool) -> str | None:
    """What shows that a download is not the file that was asked for."""
    with part.open("rb") as stream:
        start = stream.read(200).lstrip().lower()
    if not start:
        return "it is empty"
    if start.startswith((b"<!doctype", b"<html")):
        return "it is a web page, which may ask for a login"
    if is_page:
        try:
            is_whole = isinstance(json.loads(part.read_bytes()), dict)
        except ValueError:
            is_whole = False
        if not is_whole:
            return "it is not a whole page of JSON"
    return None


def cause_of(error: Exception) -> str:
    """A few words on why a download failed."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"status {error.response.status_code}"
    if isinstance(error, urllib.error.HTTPError):
        return f"status {error.code}"
    return str(error) or type(error).__name__


def _parse_sums(text: str) -> dict[str, str]:
    """Each file's checksum, from lines as `sha256sum` writes them: 64 digits, two signs and the name."""
    return {line[66:]: line[:64] for line in text.splitlines()}


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
