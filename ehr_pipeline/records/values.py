"""Dates, numbers and codes as spreadsheets spell them: SQL that reads them from text, or a located error."""

import re
from collections.abc import Callable
from datetime import datetime
from typing import Literal

from dateutil import parser

from ehr_pipeline.records import engine
from ehr_pipeline.workspace.errors import EhrError

DateOrder = Literal["day-first", "month-first"]
Problem = Callable[[str, str, str], EhrError]
"""Makes the error for a column, a value and a cause, which says where the value stands."""

ABSENT = "('NA', 'N/A', 'n/a', 'NULL', 'null', 'None', 'NaN', 'nan', 'NaT', '-', '\\N', '0000-00-00')"
"""A SQL list of what programs write for a missing value."""
_ISO = (
    r"CASE WHEN regexp_matches({0}, '^(1[89]|[2-9]\d)\d\d(-\d\d(-\d\d([ T].*)?)?)?$') AND moment({0}) NOT NULL "
    "THEN {0} END"
)
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?\d{4}\b")


def in_ascii_digits(name: str) -> str:
    """SQL for a column's text, with full-width digits and typeset minus signs as their plain equivalents."""
    typed, plain = "０１２３４５６７８９．，－\N{MINUS SIGN}", "0123456789.,--"
    return f"(CASE WHEN strlen({name}) = length({name}) THEN {name} ELSE translate({name}, '{typed}', '{plain}') END)"


def number(db: engine.Connection, staged: str, name: str, numeric: str) -> str:
    """SQL for a column's number, or NULL. `numeric` is the condition for the rows that may hold one.

    The file's own values show whether its decimal mark is a point or a comma. Where none does, 1,234 is no number.
    """
    name = in_ascii_digits(name)
    decimal_comma, any_comma = db.execute(
        rf"""SELECT bool_or(regexp_full_match({name}, '-?[\d. ]*,(\d\d?|\d{{4,}})')), count(*) > 0
             FROM {staged} WHERE contains({name}, ',') AND {numeric}"""
    ).fetchall()[0]
    if not any_comma:
        return f"try_cast({name} AS DOUBLE)"
    if decimal_comma:
        return rf"""CASE WHEN regexp_full_match({name}, '-?(\d+|\d{{1,3}}([. ]\d{{3}})+)(,\d+)?')
                    THEN try_cast(translate({name}, ',. ', '.') AS DOUBLE) END"""
    return rf"""try_cast(CASE WHEN regexp_full_match({name}, '-?\d{{1,3}}(,\d{{3}})+(\.\d+)?')
                               AND EXISTS (FROM {staged} WHERE regexp_full_match({name}, '[\d,]+\.\d\d?'))
                         THEN replace({name}, ',', '') ELSE {name} END AS DOUBLE)"""


def moments(
    db: engine.Connection, problem: Problem, staged: str, columns: list[str], order: DateOrder | None
) -> dict[str, str]:
    """SQL for each date column's value in ISO's spelling. Other spellings are read here, into a lookup table."""
    usual = {name: _ISO.format(name) for name in columns}
    odd = [
        (name, spelling)
        for name, read in usual.items()
        for (spelling,) in db.execute(
            f"SELECT DISTINCT {name} FROM {staged} WHERE {name} NOT IN {ABSENT} AND ({read}) IS NULL ORDER BY 1"
        ).fetchall()
    ]
    if not odd:
        return usual
    day_first = order == "day-first" if order else _shows_day_first(problem, odd)
    found = {}
    for name, spelling in odd:
        try:
            found[spelling] = _moment(spelling, day_first)
        except (ValueError, OverflowError):
            raise problem(
                name,
                spelling,
                "is not a whole date with a four-digit year, in the file's order. Write it like 2024-01-31.",
            ) from None
    lookup = f"{staged}_dates"
    db.execute(f"CREATE TABLE {lookup} (spelling VARCHAR, moment VARCHAR)")
    engine.insert(db, lookup, [(spelling, str(moment)) for spelling, moment in found.items()])
    return {
        name: f"coalesce(({read})::VARCHAR, (SELECT moment FROM {lookup} WHERE spelling = {name}))"
        for name, read in usual.items()
    }


def _shows_day_first(problem: Problem, dates: list[tuple[str, str]]) -> bool:
    """Whether the dates put the day before the month. Dates that could be read either way are refused."""
    either_way = None
    for name, spelling in dates:
        if match := _DAY_AND_MONTH.match(spelling):
            first, second = map(int, match.groups())
            if max(first, second) > 12:
                return first > 12
            if first != second:
                either_way = either_way or (name, spelling)
    if either_way:
        raise problem(
            *either_way,
            "can be read day first or month first, and no date in the file settles it. "
            'Set date_order = "day-first" or "month-first" in ehr.toml.',
        )
    return False


def _moment(spelling: str, day_first: bool) -> datetime:
    """Read one date, with its offset if it has one. A date that is partial, or in the other order, is a ValueError."""
    match = _DAY_AND_MONTH.match(spelling)
    # dateutil fills in what is absent and swaps what does not fit: two defaults and two checks show when it did.
    moment, again = (
        parser.parse(spelling, default=default, dayfirst=bool(match) and day_first)
        for default in (datetime(2000, 1, 1), datetime(2004, 3, 2))
    )
    if moment != again or f"{moment.year:04}" not in spelling or moment.year < 1800:
        raise ValueError(spelling)
    if match and moment.day != int(match[1 if day_first else 2]):
        raise ValueError(spelling)
    return moment
