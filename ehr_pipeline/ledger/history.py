"""Reading every attempt as it was stored, a page at a time."""

from collections import defaultdict
from collections.abc import Iterator
from typing import Any

from sqlalchemy import select

from ehr_pipeline.ledger import tables
from ehr_pipeline.ledger.attempts import Ledger

PAGE = 100


def pages(ledger: Ledger) -> Iterator[list[dict[str, Any]]]:
    """Yield the rows of all attempts, the oldest first, each with its `transcript` and all of its `grades`."""
    last = 0
    while rows := _attempts_after(ledger, last):
        ids = [row["id"] for row in rows]
        transcripts, grades = dict(ledger.transcripts(ids)), defaultdict(list)
        for (attempt, _), grade in sorted(ledger.grades(ids).items()):
            grades[attempt].append(grade)
        yield [row | {"transcript": transcripts[row["id"]], "grades": grades[row["id"]]} for row in rows]
        last = ids[-1]


def _attempts_after(ledger: Ledger, last: int) -> list[dict[str, Any]]:
    query = select(tables.attempts).where(tables.attempts.c.id > last).order_by(tables.attempts.c.id).limit(PAGE)
    return [row._asdict() for row in ledger.rows(query)]
