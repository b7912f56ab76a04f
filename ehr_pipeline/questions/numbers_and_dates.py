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
