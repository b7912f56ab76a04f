"""A user's own terms, from CSV files with the columns `term`, `means` and, if wanted, `kind`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ehr_pipeline.files.rows import read_rows
from ehr_pipeline.terminology.groups import KINDS, Kind
from ehr_pipeline.terminology.words import key, listed
from ehr_pipeline.workspace.errors import EhrError, suggestion

_KIND_NAMES: dict[str, Kind] = {kind: kind for kind in KINDS} | {
    "diagnosis": "condition",
    "drug": "medication",
    "lab": "observation",
    "test": "observation",
}


@dataclass(frozen=True, order=True)
class OwnTerm:
    term: str
    kind: Kind
    means: tuple[str, ...]
    """The names, classes or codes that the term covers."""


def read_own_terms(paths: Sequence[Path]) -> tuple[OwnTerm, ...]:
    """The terms in these files. Rows with the same term add up, and a row with no kind holds for every kind."""
    spelt: dict[tuple[str, ...], str] = {}
    meanings: dict[tuple[str, Kind], set[str]] = {}
    for path in paths:
        if not path.is_file():
            raise EhrError(f"{path}, which term_files names, is not a file. Mend the path, or take it out.")
        for line, row in read_rows(path, {"term", "means"}):
            place, means = f"{path}, line {line}", listed(row["means"].replace("\n", ";"), ";")
            if not key(row["term"]):
                raise EhrError(f"{place}: the term has no letter or digit. Write it in, or delete the row.")
            if not means or not all(map(key, means)):
                raise EhrError(f"{place}: say what {row['term']!r} means, as names or codes parted by semicolons.")
            term = spelt.setdefault(key(row["term"]), " ".join(row["term"].split()))
            for kind in _kinds(row.get("kind", ""), place):
                meanings.setdefault((term, kind), set()).update(" ".join(each.split()) for each in means)
    return tuple(sorted(OwnTerm(term, kind, tuple(sorted(means))) for (term, kind), means in meanings.items()))


def _kinds(text: str, place: str) -> tuple[Kind, ...]:
    if not text:
        return KINDS
    for name, kind in _KIND_NAMES.items():
        if key(name) == key(text):
            return (kind,)
    raise EhrError(f"{place}: {text!r} is not a kind. {suggestion(text, KINDS)}")
