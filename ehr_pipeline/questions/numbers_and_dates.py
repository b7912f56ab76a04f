"""Numbers and dates as people and models write them in an answer."""

import re
from contextlib import suppress
from datetime import date
from decimal import Decimal

from dateutil import parser

NUMBER = r"[-−+]?(?:\d{1,3}(?:,\d{3})+(?:\.\d+)?(?!\d)|\d+(?:[.,]\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?"

_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\.?"
_DAY = r"\d\d?(?:st|nd|rd|th)?"
DATE = re.compile(
    rf"""(?<![\d-])(?:(?P<iso>\d{{4}}[-/.]\d\d?[-/.]\d\d?) | \d\d?[-/.]\d\d?[-/.]\d{{4}}
         | \b{_MONTH}\ {_DAY},?\ \d{{4}} | {_DAY}[ -](?:of\ )?{_MONTH},?[ -]\d{{4}})(?!\d)""",
    re.VERBOSE | re.IGNORECASE,
)


def number(text: str) -> float:
    """The value of what `NUMBER` matched."""
    return float(decimal(text))


def decimal(text: str) -> Decimal:
    """What `NUMBER` matched, digit for digit. A comma before exactly three digits separates thousands."""
    thousands = re.match(r"\D?[1-9]\d{0,2}(,\d{3})+(?!\d)", text)
    return Decimal(text.replace("−", "-").replace(",", "" if thousands or "." in text or text.count(",") > 1 else "."))


def dates_in(text: str, day_first: bool = False) -> list[date]:
    found = []
    for match in DATE.finditer(text):
        with suppress(ValueError, OverflowError):
            if match["iso"]:  # dateutil would read 2021-13-01 as the 13th of January
                found.append(date(*map(int, re.split(r"\D", match["iso"]))))
            else:
                found.append(parser.parse(match[0], dayfirst=day_first).date())
    return found
