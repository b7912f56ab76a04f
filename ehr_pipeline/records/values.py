"""From a staged table's text to typed values: dates and numbers as spreadsheets spell them, or a located error."""

import re
from datetime import UTC, datetime
from typing import Literal

from dateutil import parser

from ehr_pipeline.records import engine
from ehr_pipeline.records.csv_table import CsvTable
from ehr_pipeline.records.schema import Column

DateOrder = Literal["day-first", "month-first"]

_ABSENT = "('NA', 'N/A', 'n/a', 'NULL', 'null', 'None', 'NaN', 'nan', 'NaT', '-')"
_ISO = "CASE WHEN {0}[5] = '-' THEN try_strptime({0}, ['%Y-%m-%dT%H:%M:%SZ', '%Y-%m-%d']) END"
_DAY_AND_MONTH = re.compile(r"(\d{1,2})[/.-] ?(\d{1,2})[/.-] ?\d{4}\b")
_SPREADSHEET_DAMAGE = r"\d+([.,]\d+)?[eE]\+\d+|[A-Za-z]{3}-\d+|\d+-[A-Za-z]{3}(-\d+)?|\d+[/.]\d+[/.]\d+"
_GROUPED_CODE = r"[1-9]\d{0,2}([, ]\d{3})+"
_CASE = {"gender": "upper", "marital_status": "upper"} | dict.fromkeys(
    ("encounter_class", "type", "race", "ethnicity"), "lower"
)


def typed_query(db: engine.Connection, sheet: CsvTable, staged: str, order: DateOrder | None) -> str:
    """A query for the staged table's typed rows. Every value has been checked by the time it is returned."""
    respelled = _respell_dates(db, sheet, staged, order)
    columns = {column.name: _expression(column, respelled.get(column.name)) for column in sheet.table.columns}
    rules = []
    for column in sheet.table.columns:
        if column.need == "value":
            rules.append((column.name, f"{_present(column)} IS NULL", "is empty. Fill it in, or delete the row."))
        if column.type == "code":
            rules.append(
                (
                    column.name,
                    f"regexp_full_match({column.name}, '{_SPREADSHEET_DAMAGE}')",
                    "is a code that a spreadsheet rewrote as a number or a date, so its digits are lost. "
                    "Use the original export, or open the column as text.",
                )
            )
            no_code = f"NOT regexp_full_match({columns[column.name]}, '\\w[!-~]*')"
            rules.append((column.name, no_code, "is not a code. Restore it from the original export."))
    if sheet.table.name == "observations":
        numeric, number = "lower(type) = 'numeric'", _number(db, staged)
        rules.append(
            (
                "value_text",
                f"{numeric} AND NOT coalesce(isfinite({number}), false)",
                "is not a number that can be read one way only, though TYPE is numeric. Write it like 1234.5.",
            )
        )
        rules.append(("type", "NOT regexp_full_match(type, '[A-Za-z]+')", "is no type. Write numeric or text."))
        del columns["type"], columns["value_text"]
        unit = columns.pop("unit")
        columns["value"] = f"CASE WHEN {numeric} THEN {number} END"
        columns["value_text"] = f"CASE WHEN {numeric} THEN NULL ELSE value_text END"
        columns["unit"] = unit
    _enforce(db, sheet, staged, rules)
    return f"SELECT {', '.join(f'{expression} AS {name}' for name, expression in columns.items())} FROM {staged}"


def _enforce(db: engine.Connection, sheet: CsvTable, staged: str, rules: list[tuple[str, str, str]]) -> None:
    for name, broken, cause in rules:
        if found := db.execute(f"SELECT {name} FROM {staged} WHERE {broken} LIMIT 1").fetchall():
            raise sheet.problem(name, found[0][0], cause)


def _present(column: Column) -> str:
    return column.name if column.type == "text" else f"CASE WHEN {column.name} NOT IN {_ABSENT} THEN {column.name} END"


def _expression(column: Column, spellings: str | None) -> str:
    name = column.name
    if column.type in ("date", "timestamp"):
        lookup = f"(SELECT moment FROM {spellings} WHERE spelling = {name})" if spellings else "NULL"
        return f"coalesce({_ISO.format(name)}, {lookup})::{column.type}"
    if column.type == "code":
        return f"""CASE WHEN ends_with({name}, '.0') THEN {name}[:-3]
                        WHEN regexp_full_match({name}, '{_GROUPED_CODE}') THEN translate({name}, ', ', '')
                        ELSE {_present(column)} END"""
    if name in _CASE:
        return f"{_CASE[name]}({name})"
    if name.endswith("description"):
        return f"replace({name}, chr(8203), '')"  # Synthea has zero-width spaces in some
    return _present(column)


def _number(db: engine.Connection, staged: str) -> str:
    """The file's own values show whether its decimal mark is a point or a comma. With no sign, 1,234 is refused."""
    marks = db.execute(
        rf"""SELECT bool_or(contains(value_text, ',') AND regexp_matches(value_text, ',(\d\d?|\d{{4,}})$')),
                    bool_or(contains(value_text, ','))
             FROM {staged} WHERE lower(type) = 'numeric'"""
    ).fetchall()[0]
    decimal_comma, any_comma = marks
    if not any_comma:
        return "try_cast(value_text AS DOUBLE)"
    if decimal_comma:
        return r"""CASE WHEN regexp_full_match(value_text, '-?(\d+|\d{1,3}([. ]\d{3})+)(,\d+)?')
                   THEN try_cast(translate(value_text, ',. ', '.') AS DOUBLE) END"""
    return rf"""try_cast(CASE WHEN regexp_full_match(value_text, '-?\d{{1,3}}(,\d{{3}})+(\.\d+)?')
                               AND EXISTS (FROM {staged} WHERE regexp_full_match(value_text, '[\d,]+\.\d\d?'))
                         THEN replace(value_text, ',', '') ELSE value_text END AS DOUBLE)"""


def _respell_dates(db: engine.Connection, sheet: CsvTable, staged: str, order: DateOrder | None) -> dict[str, str]:
    """Read the dates that are not in Synthea's spelling into a lookup table. Returns it for each column with any."""
    odd = [
        (column.name, spelling)
        for column in sheet.table.columns
        if column.type in ("date", "timestamp")
        for (spelling,) in db.execute(
            f"""SELECT DISTINCT {column.name} FROM {staged}
                WHERE {column.name} NOT IN {_ABSENT} AND {_ISO.format(column.name)} IS NULL ORDER BY 1"""
        ).fetchall()
    ]
    if not odd:
        return {}
    day_first = order == "day-first" if order else _shows_day_first(sheet, odd)
    moments = {}
    for name, spelling in odd:
        try:
            moments[spelling] = _moment(spelling, day_first)
        except (ValueError, OverflowError):
            raise sheet.problem(
                name,
                spelling,
                "is not a whole date with a four-digit year, in the file's order. Write it like 2024-01-31.",
            ) from None
    lookup = f"{staged}_dates"
    db.execute(
        f"CREATE TABLE {lookup} AS SELECT unnest($1::VARCHAR[]) AS spelling, unnest($2::TIMESTAMP[]) AS moment",
        [list(moments), list(moments.values())],
    )
    return {name: lookup for name, _ in odd}


def _shows_day_first(sheet: CsvTable, dates: list[tuple[str, str]]) -> bool:
    either_way = None
    for name, spelling in dates:
        if match := _DAY_AND_MONTH.match(spelling):
            first, second = map(int, match.groups())
            if max(first, second) > 12:
                return first > 12
            if first != second:
                either_way = either_way or (name, spelling)
    if either_way:
        raise sheet.problem(
            *either_way,
            "can be read day first or month first, and no date in the file settles it. "
            'Set date_order = "day-first" or "month-first" in ehr.toml.',
        )
    return False


def _moment(spelling: str, day_first: bool) -> datetime:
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
    return moment.astimezone(UTC).replace(tzinfo=None) if moment.tzinfo else moment
