"""One reading of an export: what a reader works with, and where it writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from ehr_pipeline.records import code_systems, engine
from ehr_pipeline.records.profile import Profile
from ehr_pipeline.records.values import DateOrder

ALWAYS_READ = 200
"""This many patients are read whatever the tiers. They settle what all tiers share: "now", and the concepts' names."""

_MACROS = r"""
    -- A date in ISO's spelling, as a time in UTC. A year or a month alone is its first day.
    CREATE MACRO moment(text) AS CASE length(text)
        WHEN 4 THEN try_cast(text || '-01-01' AS TIMESTAMP)
        WHEN 7 THEN try_cast(text || '-01' AS TIMESTAMP)
        WHEN 10 THEN try_cast(text AS TIMESTAMP)
        WHEN 19 THEN try_cast(text AS TIMESTAMP)
        ELSE make_timestamp(try(epoch_us(text::TIMESTAMPTZ))) END;

    -- The day as it is written, which in the evening may not be the day in UTC.
    CREATE MACRO written_day(text) AS moment(left(text, 10));

    CREATE MACRO plain(text) AS CASE
        WHEN strlen(text) = length(text) AND NOT contains(text, chr(0)) THEN nullif(trim(text), '')
        ELSE nullif(trim(translate(nfc_normalize(text), chr(160) || chr(8203) || chr(0), ' ')), '') END;
"""


@dataclass
class Reading:
    """The connection, folders and options that a reader works with, and the profile that it fills."""

    db: engine.Connection
    export: Path
    out: Path
    """The folder for our tables' Parquet."""
    scratch: Path
    order: DateOrder | None = None
    most_patients: int | None = None
    """How many patients' records are needed, in the order of the tiers. None means all."""
    profile: Profile = field(default_factory=Profile)
    shifted_dates: bool = False
    """Whether each patient's dates were moved by an amount of their own, to de-identify them."""

    def stage(self, name: str, query: str) -> None:
        """Keep a query's rows on disk until the reading ends, as a view of this name."""
        engine.save(self.db, query, self.scratch / f"{name}.parquet")

    def write(self, table: str, query: str) -> None:
        """Write one of our tables, and make it a view."""
        engine.save(self.db, query, self.out / f"{table}.parquet")

    def count(self, rows: str) -> int:
        """The number of rows of a FROM clause."""
        return self.db.execute(f"SELECT count(*) FROM {rows}").fetchall()[0][0]


@contextmanager
def start_reading(
    export: Path, out: Path | None = None, order: DateOrder | None = None, most_patients: int | None = None
) -> Iterator[Reading]:
    """Start a reading that writes into `out`. With no folder, whatever it writes is gone when it ends."""
    with TemporaryDirectory(prefix="ehr-reading-", dir=out) as scratch, engine.connect() as db:
        db.execute(_MACROS + code_systems.MACROS)
        yield Reading(db, export, out or Path(scratch), Path(scratch), order, most_patients)
