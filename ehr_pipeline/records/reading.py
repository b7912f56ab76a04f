"""One reading of an export: what a reader works with, and where it writes."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory

from ehr_pipeline.records import code_systems, engine
from ehr_pipeline.records.profile import Profile
from ehr_pipeline.records.values import DateOrder
from ehr_pipeline.workspace.quoting import sql_string

ALWAYS_READ = 200
"""This many patients are read whatever the tiers. They settle what all tiers share: "now", and the concepts' names."""

_WALL_CLOCK = r"""CASE WHEN length(text) = 19 THEN try_cast(text AS TIMESTAMP)
    ELSE try_cast(regexp_replace(text, '(:\d\d(\.\d+)?) ?(Z|UTC|[+-]\d\d(:?\d\d)?)$', '\1') AS TIMESTAMP) END"""
# A time with no offset is in UTC, but midnight with no offset is a day.
_IN_ZONE = """CASE WHEN text[12:] = '00:00:00' THEN try_cast(text AS TIMESTAMP)
    ELSE timezone({zone}, try(text::TIMESTAMPTZ)) END"""

_MACROS = r"""
    -- A date in ISO's spelling, on the chart's clock. A year or a month alone is its first day.
    CREATE MACRO moment(text) AS CASE length(text)
        WHEN 4 THEN try_cast(text || '-01-01' AS TIMESTAMP)
        WHEN 7 THEN try_cast(text || '-01' AS TIMESTAMP)
        WHEN 10 THEN try_cast(text AS TIMESTAMP)
        ELSE chart_time(text) END;

    -- The day of what has no time of day, such as a birth. Exports write it as midnight, which is in no time zone.
    CREATE MACRO written_day(text) AS moment(if(text[12:19] = '00:00:00', left(text, 10), text))::DATE;

    CREATE MACRO precision_of(text) AS CASE length(text) WHEN 4 THEN 'year' WHEN 7 THEN 'month' END;
    CREATE MACRO last_day_of(text) AS CASE length(text)
        WHEN 4 THEN try_cast(text || '-12-31' AS DATE) WHEN 7 THEN last_day(try_cast(text || '-01' AS DATE)) END;

    CREATE MACRO plain(text) AS CASE WHEN text IS NULL THEN NULL
        WHEN strlen(text) = length(text) AND NOT (contains(text, chr(0)) OR text ^@ ' ' OR suffix(text, ' '))
            THEN nullif(text, '')  -- nearly all text, spared the work below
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
    export: Path,
    out: Path | None = None,
    order: DateOrder | None = None,
    most_patients: int | None = None,
    time_zone: str | None = None,
) -> Iterator[Reading]:
    """Start a reading that writes into `out`. With no folder, whatever it writes is gone when it ends.

    With a `time_zone`, times are converted to it. Without one, each keeps the wall clock that it was written with.
    """
    clock = _IN_ZONE.format(zone=sql_string(time_zone)) if time_zone else _WALL_CLOCK
    with TemporaryDirectory(prefix="ehr-reading-", dir=out) as scratch, engine.connect() as db:
        db.execute(f"CREATE MACRO chart_time(text) AS {clock};" + _MACROS + code_systems.MACROS)
        yield Reading(db, export, out or Path(scratch), Path(scratch), order, most_patients)
