"""Which of an export's files hold FHIR resources, and what the beginning of each shows."""

import json
import re
from dataclasses import dataclass
from typing import Self

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.workspace.content import open_in_child

_JSON = (".json", ".ndjson", ".jsonl")
_OTHER = (".csv", ".tsv", ".parquet", ".zip", ".md", ".html", ".xml", ".pdf", ".py")
_RESOURCE = re.compile(r'\W*(```\w*\s*|//[^\n]*\s*)?[\[{].*"resourceType"\s*:', re.DOTALL)


def resource_files(files: list[SavedFile]) -> list[SavedFile]:
    """All the JSON files, if any of them holds a resource, and the files of other names that begin like one."""
    named = [file for file in files if _suffix(file) in _JSON]
    others = [
        file for file in files if _suffix(file) not in (*_JSON, *_OTHER) and _is_resource(_start_of_unknown(file))
    ]
    if others or any(_is_resource(file.start()) for file in named):
        return sorted([*named, *others], key=str)
    return []


def _suffix(file: SavedFile) -> str:
    return "." + file.name.name.lower().removesuffix(".gz").rpartition(".")[2]


def _start_of_unknown(file: SavedFile) -> str:
    """The start of a file whose name does not say what it is. It may be a database that our caller has open."""
    if file.member or file.path.suffix.lower() == ".gz":
        return file.start()
    with open_in_child(file.path) as stream:
        return stream.read(1 << 16).decode(errors="replace")


def _is_resource(start: str) -> bool:
    return _RESOURCE.match(start.replace("\0", "")) is not None  # UTF-16 has a NUL beside each letter


@dataclass(frozen=True)
class ResourceFile:
    """A file of resources, with what its beginning shows about how to read it."""

    file: SavedFile
    is_bulk: bool
    """Whether the file lies on disk with a resource on each line, so that DuckDB can read it as it is."""
    may_hold_patients: bool
    """False for a file that is named for another type of resource, and begins with nothing else."""

    @classmethod
    def inspect(cls, file: SavedFile) -> Self:
        *whole_lines, last = file.start().split("\n")
        types = _resource_types(whole_lines or [last])
        is_bulk = bool(types) and "Bundle" not in types
        is_of_one_type = is_bulk and len(types) == 1 and "Patient" not in types
        is_named_for_it = is_of_one_type and min(types).lower() in file.name.name.lower()
        ends_with_patient = '"Patient"' in last
        return cls(file, is_bulk and not file.member, not is_named_for_it or ends_with_patient)


def _resource_types(lines: list[str]) -> set[str]:
    """The type of each line's resource. It is empty unless every line is one."""
    try:
        return {str(json.loads(line)["resourceType"]) for line in lines if line.strip()}
    except (ValueError, KeyError, TypeError, RecursionError):
        return set()
