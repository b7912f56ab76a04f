"""Downloading one file over HTTP, with resume. The file gets its final name only when it is complete."""

import urllib.error
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path

import httpx

USER_AGENT = "ehr-pipeline"
READ_TIMEOUT = 120

OnProgress = Callable[[int, int | None], None]
"""A callback that is given the bytes so far, and the file's size if that is known."""


class WrongFileError(Exception):
    """The server sent something other than the file."""


DOWNLOAD_ERRORS = (httpx.HTTPError, httpx.InvalidURL, HTTPException, OSError, WrongFileError)


def http_client() -> httpx.Client:
    timeout = httpx.Timeout(READ_TIMEOUT, connect=15)
    return httpx.Client(follow_redirects=True, timeout=timeout, headers={"User-Agent": USER_AGENT})


def download(
    client: httpx.Client,
    url: str,
    path: Path,
    progress: OnProgress = lambda done, size: None,
    check: Callable[[Path], None] = lambda part: None,
) -> None:
    """Download `url` to `path`, or raise one of `DOWNLOAD_ERRORS`. `check` may raise WrongFileError to discard it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part, validator_file = path.with_name(f"{path.name}.part"), path.with_name(f"{path.name}.validator")
    _stream(client, url, part, validator_file, progress)
    validator_file.unlink()
    try:
        _reject_empty_or_html(part)
        check(part)
        part.replace(path)
    finally:
        part.unlink(missing_ok=True)


def cause_of(error: Exception) -> str:
    """Return a few words on why a download failed."""
    if isinstance(error, httpx.HTTPStatusError):
        return f"status {error.response.status_code}"
    if isinstance(error, urllib.error.HTTPError):
        return f"status {error.code}"
    return str(error) or type(error).__name__


def _stream(client: httpx.Client, url: str, part: Path, validator_file: Path, progress: OnProgress) -> None:
    """Write the response to `part`. Resume only if the saved ETag or date shows that the file is unchanged."""
    validator = validator_file.read_text(encoding="utf-8") if validator_file.exists() and part.exists() else ""
    headers = {"Range": f"bytes={part.stat().st_size}-", "If-Range": validator} if validator else {}
    with client.stream("GET", url, headers=headers | {"Accept-Encoding": "identity"}) as reply:
        if reply.status_code == httpx.codes.REQUESTED_RANGE_NOT_SATISFIABLE and validator:
            validator_file.unlink()
            _stream(client, url, part, validator_file, progress)
            return
        reply.raise_for_status()
        with part.open("ab" if reply.status_code == httpx.codes.PARTIAL_CONTENT else "wb") as file:
            validator = reply.headers.get("ETag") or reply.headers.get("Last-Modified", "")
            validator_file.write_text(validator, encoding="utf-8")
            length = reply.headers.get("Content-Length")
            size = file.tell() + int(length) if length else None
            for chunk in reply.iter_bytes():
                file.write(chunk)
                progress(file.tell(), size)


def _reject_empty_or_html(part: Path) -> None:
    with part.open("rb") as stream:
        start = stream.read(200).lstrip().lower()
    if not start:
        raise WrongFileError("it is empty")
    if start.startswith((b"<!doctype", b"<html")):
        raise WrongFileError("it is a web page, which may ask for a login")
