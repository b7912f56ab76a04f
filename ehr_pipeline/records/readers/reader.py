"""The protocol that the reader of each format follows."""

from typing import Literal, Protocol

from ehr_pipeline.files.encodings import SavedFile
from ehr_pipeline.records.reading import Reading

Format = Literal["synthea", "synthea-layout", "fhir", "omop", "mimic", "tables"]


class Reader(Protocol):
    """One export, in a format that the reader knows."""

    @property
    def format(self) -> Format: ...

    @property
    def files(self) -> dict[str, SavedFile]:
        """The files that the reader reads, under names that stay the same when the export is moved."""

    def count_patients(self, reading: Reading) -> int:
        """How many patients the export has, found by reading as little as will do."""

    def write_tables(self, reading: Reading) -> None:
        """Write every table of `schema.COLUMNS`, and count in the reading's profile what is left out or untidy."""
