"""Fetching a source's files, with resume and checksums. A file has its final name only when it is whole."""

import hashlib
import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import httpx

from ehr_pipeline.errors import OutstandingError
from ehr_pipeline.knowledge.sources import Source

SUMS = "SHA256SUMS"
PAGE_SIZE = 500
_SECTIONS = "ProtocolSection,DerivedSection,AdverseEventsModule"


@dataclass
class Downloader:
    client: httpx.Client
    folder: Path
    tell: Callable[[str, int, int | None], None]
    """Given a file's name, the bytes that it has, and its size if that is known."""
    mirror: str | None = None
    """An address with the layout of `folder`. If it has a SHA256SUMS, files must match that."""
    trials: int = 20_000

    def source(self, source: Source) -> None:
        for name, url in source.files.items():
            url = f"{self.mirror.rstrip('/')}/{source.name}/{name}" if self.mirror else url
            try:
                if name == "studies.json":
                    self._pages(source.name, url)
                else:
                    self._file(f"{source.name}/{name}", url)
            except (httpx.HTTPError, httpx.InvalidURL) as error:
                cause = f"status {error.response.status_code}" if isinstance(error, httpx.HTTPStatusError) else error
                raise OutstandingError(
                    f"{source.name}/{name} could not be fetched ({cause}). Run the command again to resume, or save "
                    f"the file under {self.folder} yourself."
                ) from None

    def _pages(self, source: str, url: str) -> None:
        """The trials that have results."""
        query = {"pageSize": str(PAGE_SIZE), "fields": _SECTIONS, "aggFilters": "results:with"}
        for number in range(1, -(-self.trials // PAGE_SIZE) + 1):
            page = self._file(f"{source}/studies-{number:04}.json", str(httpx.URL(url, params=query)))
            if not (token := json.loads(page.read_bytes()).get("nextPageToken")):
                return
            query["pageToken"] = token

    def _file(self, name: str, url: str) -> Path:
        path, sums = self.folder / name, _read_sums(self.folder / SUMS)
        if path.exists() and sums.get(name) == _sha256(path):
            return path
        path.parent.mkdir(parents=True, exist_ok=True)
        part, mark = path.with_name(f"{path.name}.part"), path.with_name(f"{path.name}.validator")
        self._stream(name, url, part, mark)
        found = _sha256(part)
        with part.open("rb") as start:
            is_page = start.read(200).lstrip().lower().startswith((b"<!doctype", b"<html"))
        if is_page or self._published().get(name, found) != found:
            part.unlink()
            cause = "is a web page, which may ask for a login" if is_page else "does not match its checksum"
            raise OutstandingError(f"{name} {cause}. Try again, or save the file under {self.folder} yourself.")
        part.replace(path)
        mark.unlink(missing_ok=True)
        lines = (f"{value}  {key}\n" for key, value in sorted((sums | {name: found}).items()))
        (self.folder / SUMS).write_text("".join(lines), encoding="utf-8")
        return path

    def _stream(self, name: str, url: str, part: Path, mark: Path) -> None:
        """It resumes only where the server can tell that the file is still the same."""
        validator = mark.read_text(encoding="utf-8") if mark.exists() and part.exists() else ""
        headers = {"Range": f"bytes={part.stat().st_size}-", "If-Range": validator} if validator else {}
        with self.client.stream("GET", url, headers=headers | {"Accept-Encoding": "identity"}) as reply:
            if reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE and validator:
                mark.unlink()
                return self._stream(name, url, part, mark)
            reply.raise_for_status()
            with part.open("ab" if reply.status_code == httpx.codes.PARTIAL_CONTENT else "wb") as file:
                mark.write_text(reply.headers.get("ETag") or reply.headers.get("Last-Modified", ""), encoding="utf-8")
                size = file.tell() + int(length) if (length := reply.headers.get("Content-Length")) else None
                for chunk in reply.iter_bytes():
                    file.write(chunk)
                    self.tell(name, file.tell(), size)
        return None

    def _published(self) -> dict[str, str]:
        reply = self.client.get(f"{self.mirror.rstrip('/')}/{SUMS}") if self.mirror else None
        return _parse(reply.text) if reply and reply.is_success else {}


def _read_sums(path: Path) -> dict[str, str]:
    return _parse(path.read_text(encoding="utf-8")) if path.exists() else {}


def _parse(text: str) -> dict[str, str]:
    return {line[66:]: line[:64] for line in text.splitlines()}


def _sha256(path: Path) -> str:
    with path.open("rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
