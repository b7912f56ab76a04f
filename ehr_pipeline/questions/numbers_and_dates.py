"""Numbers and dates as people and models write them in an answer."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from dateutil import parser

from ehr_pipeline.terminology.units import Unit, unit_at

NUMBER = r"[-−+]?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = re.compile(
    rf"""(?<![\d-])(?:(?P<iso>\d{{4}}[-/.]\d\d?[-/.]\d\d?) | \d\d?[-/.]\d\d?[-/.]\d{{4}}
         | \b{_MONTH}\ {_DAY},?\ \d{{4}} | {_DAY}[ -](?:of\ )?{_MONTH},?[ -]\d{{4}})(?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)

_BOUNDS = {
    "≤": "<=|=<|≤|at most|up to|no more than|less than or equal to",
    "≥": ">=|=>|≥|at least|no less than|(?:more|greater) than or equal to",
    "<": "<|(?:less|lower) than|below|under",
    ">": ">|(?:more|greater|higher) than|above|over",
}
_BOUND = re.compile("|".join(rf"(?<![a-z])({ways}) ?(?=-?\.?\d)" for ways in _BOUNDS.values()), re.IGNORECASE)


class Measurement(NamedTuple):
    """A number as it is written in a chart, such as "5.5%" or "<0.01 ng/mL"."""

    bound: str | None
    value: Decimal
    unit: Unit | None


def measurement(text: str) -> Measurement | None:
    """Return the measurement that the whole text is, if it is one."""
    bound, rest = without_bound(text)
    if not (value := re.match(NUMBER, rest)):
        return None
    unit, end = unit_at(rest, value.end())
    return Measurement(bound, decimal(value[0]), unit) if end == len(rest) else None


def without_bound(text: str) -> tuple[str | None, str]:
    """Return the sign of the bound on the text's first number, if it has one, and the text without that bound."""
    found = _BOUND.search(text)
    if not found or re.search(r"\b\d", text[: found.start()]):
        return None, text
    sign = next(sign for sign, said in zip(_BOUNDS, found.groups(), strict=True) if said)
    return sign, text[: found.start()] + text[found.end() :]


def number(text: str) -> float:
    """The value of a text that `NUMBER` matched."""
    return float(decimal(text))


def decimal(text: str) -> Decimal:
    """The exact value of a text that `NUMBER` matched. A comma before exactly three digits separates thousands."""
    starts_with_thousands = re.match(r"\D?[1-9]\d{0,2}(,\d{3})+(?!\d)", text)
    commas_group_digits = starts_with_thousands or "." in text or text.count(",") > 1
    return Decimal(text.replace("−", "-").replace(",", "" if commas_group_digits else "."))


def dates_in(text: str, day_first: bool = False) -> list[date]:
    """Every real date that a text holds. `day_first` says how to read one such as 01/02/2020."""
    found = []
    for match in DATE.finditer(text):
        with suppress(ValueError, OverflowError):
            if match["iso"]:  # dateutil would read 2021-13-01 as the 13th of January
                found.append(date(*map(int, re.split(r"\D", match["iso"]))))
            else:
                found.append(parser.parse(match[0], dayfirst=day_first).date())
    return found
