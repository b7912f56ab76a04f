"""Codes and their systems, as the graph keys them and as a caller may write them."""

import re
from dataclasses import dataclass
from typing import Self

from ehr_pipeline.tools.replies import Row

_AFTER_A_NAME = re.compile(r"\((\S+ [^\s()]+)\)$")
_WITH_SYSTEM = re.compile(r"(?P<system>.*[^\s:|])[\s:|]+(?P<code>[^\s:|]+)")
_SHORTEST_SYSTEM = 3
_ENDINGS = ("ct", "cm", "code")
"""What people add to the name of a system, as in "SNOMED CT"."""


def concept_key(row: Row) -> str:
    """The key of the concept that a record, a group or a label is of."""
    return f"{row['code_system']}|{row['code']}"


def short_name(system: str) -> str:
    """A system's name for people. For an address, as FHIR's local systems have, that is its last part."""
    return system.rstrip("/").rpartition("/")[2] if "://" in system else system


@dataclass(frozen=True)
class WrittenCode:
    """A term read as a code: "4019", "ICD-9 401.9", "ICD9CM|4019" or "Hypertension (ICD9CM 4019)"."""

    whole: str
    """The whole term in lower case."""
    system: str
    """The term's system in lower case without punctuation, or empty if it names none."""
    code: str

    @classmethod
    def read(cls, term: str) -> Self:
        whole = term.casefold()
        bracketed = _AFTER_A_NAME.search(whole)
        parts = _WITH_SYSTEM.fullmatch(bracketed[1] if bracketed else whole)
        return cls(whole, _plain(parts["system"]), parts["code"]) if parts else cls(whole, "", whole)

    def is_bare(self, system: str, code: str) -> bool:
        """Whether the term is this code with no system."""
        return _same_code(system, self.whole, code)

    def is_qualified(self, system: str, code: str) -> bool:
        """Whether the term is this code with its system, whose name may be cut short ("ICD-9") or go on."""
        if self.whole == f"{system}|{code}".casefold():
            return True
        if len(self.system) < _SHORTEST_SYSTEM or not _same_code(system, self.code, code):
            return False
        if self.system == _plain(short_name(system)):
            return True
        return _plain(system).startswith(self.system) or self.system in (f"{_plain(system)}{end}" for end in _ENDINGS)


def _same_code(system: str, written: str, code: str) -> bool:
    """Whether what was written is this code. ICD codes are written both with and without their point."""
    if "icd" in system.casefold():
        return written.replace(".", "") == code.casefold().replace(".", "")
    return written == code.casefold()


def _plain(system: str) -> str:
    return re.sub(r"[\W_]", "", system.casefold())
