"""Bundles, and files that DuckDB cannot read as they lie, written again with one resource on each line."""

import json
from collections import Counter
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

from pydantic_core import from_json, to_json

from ehr_pipeline.files.encodings import MB, SavedFile
from ehr_pipeline.records.readers.fhir.fields import DELETION, FIELDS
from ehr_pipeline.records.source_files import LARGEST
from ehr_pipeline.workspace.errors import EhrError

LARGEST_DOCUMENT = 200 * MB
"""The largest bundle that is read, since it takes several times its size in memory. NDJSON has no such limit."""
NO_RESOURCE = "JSON objects that are no resources"


def write_lines(files: list[SavedFile], export: Path, types: Collection[str], out: Path) -> tuple[Counter[str], int]:
    """Write the resources of these types, each with the name of its file in the export.

    Returns how many of each other type there were, and the longest line.
    """
    others: Counter[str] = Counter()
    longest = 0
    with out.open("wb") as lines:
        for file in files:
            source = {"source_file": file.name_in(export)}
            for document in _documents(file, out.with_suffix(".txt")):
                for kind, resource in _resources(document):
                    if kind in types:
                        read = {name: value for name, value in resource.items() if name in FIELDS}
                        longest = max(longest, lines.write(to_json(read | source | {"resourceType": kind}) + b"\n"))
                    else:
                        others[kind] += 1
    return others, longest


def _resources(document: Any, full_url: Any = None) -> Iterator[tuple[str, dict[str, Any]]]:
    """Each resource with its type, out of lists and of bundles within bundles."""
    if isinstance(document, list):
        for item in document:
            yield from _resources(item)
    elif not isinstance(document, dict) or not isinstance(document.get("resourceType"), str):
        yield NO_RESOURCE, {}
    elif document["resourceType"] != "Bundle":
        yield document["resourceType"], document | {"fullUrl": full_url}
    else:
        entries = document.get("entry") or []
        for entry in entries if isinstance(entries, list) else [entries]:
            if url := _deleted_by(entry):
                when = _field(entry, "response", "lastModified") or _field(document, "meta", "lastUpdated")
                yield DELETION, {"fullUrl": url, "meta": {"lastUpdated": when}}
            elif isinstance(entry, dict) and "resource" in entry:
                yield from _resources(entry["resource"], entry.get("fullUrl"))
            else:
                yield NO_RESOURCE, {}


def _deleted_by(entry: Any) -> Any:
    """The URL that a bundle's entry deletes, as in the `deleted` files of Bulk Data and in a server's history."""
    return _field(entry, "request", "url") if str(_field(entry, "request", "method")).upper() == "DELETE" else None


def _field(value: Any, *path: str) -> Any:
    for name in path:
        value = value.get(name) if isinstance(value, dict) else None
    return value


def _documents(file: SavedFile, copy: Path) -> Iterator[Any]:
    """The file's one JSON value, or that of each of its lines."""
    try:
        with file.open() as stream:
            document = from_json(stream.read(LARGEST_DOCUMENT))
            is_whole = not stream.read(1)
    except ValueError:
        is_whole = False
    if is_whole:
        yield document
        return
    file.copy_as_text(copy, 100 * LARGEST)
    with copy.open(encoding="utf-8") as stream:
        first = next((line for line in iter(lambda: stream.readline(LARGEST_DOCUMENT), "") if line.strip()), "")
        stream.seek(0)
        if not first or (first.lstrip().startswith("{") and first.rstrip().endswith("}")):
            yield from (_parsed(line, file, number) for number, line in enumerate(stream, 1) if line.strip())
        elif copy.stat().st_size > LARGEST_DOCUMENT:
            raise EhrError(
                f"{file} is one JSON document of more than {LARGEST_DOCUMENT // MB} MB. "
                "Split it into smaller bundles, or export it as NDJSON."
            )
        else:
            yield _parsed(stream.read(), file, 1)
    copy.unlink()


def _parsed(text: str, file: SavedFile, first_line: int) -> Any:
    """Parse JSON. If that fails, the slower standard parser finds the line for the error."""
    try:
        return from_json(text)
    except ValueError as error:
        line, cause = first_line, str(error).partition(" at line")[0]
    try:
        json.loads(text.rstrip())
    except json.JSONDecodeError as error:
        line += error.lineno - 1
    except RecursionError:
        pass
    remedy = "The file may be cut short: copy it again" if "EOF" in cause else "Mend the line, or export it again"
    raise EhrError(f"{file}, line {line}: this is not JSON ({cause}). {remedy}.")
