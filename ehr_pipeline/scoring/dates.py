"""Scoring a date."""

import re

from ehr_pipeline.questions.numbers_and_dates import DATE, dates_in
from ehr_pipeline.scoring.hedges import is_hedged

_ASIDE = re.compile(r"\([^()]*\)")
_NOT_THAT_DAY = re.compile(
    r"(?:\b(?:not|before|after|by|until|since|between|than|prior to|week of)(?: on)?|[<>≤≥]|\d ?(?:to|and|-|/)) ?DATE"
    r"|DATE ?(?:[/±+]|(?:-|to|and) ?\d\d?(?![\d:])|(?:and|onwards?|at the (?:earliest|latest))\b)",
    re.IGNORECASE,
)


def is_the_date(answer: str, gold: str) -> bool:
    """Whether the answer gives that day and no other, and not as a guess among others or as a limit."""
    text = re.sub(r"\b(\d{4}) ?[-年 ] ?(\d\d?) ?[-月 ] ?(\d\d?)(?!\d)日?", r"\1-\2-\3", answer)
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)\b", r"\1-\2-\3", text)
    text = re.sub(r"\b(\d\d?)([A-Za-z]{3})(\d{4})\b", r"\1 \2 \3", text)
    text = re.sub(r"\b(\d{4})[ -]([A-Z][a-z]{2,8})[ -](\d\d?)\b(?![:,])", r"\3 \2 \1", text)
    text = re.sub(r"(?<=\d),(?=\d{4}\b)", ", ", text)
    outside = _ASIDE.sub(lambda aside: aside[0] if is_hedged(aside[0]) else "", text)
    text = outside if dates_in(outside) else text
    if re.search(r"\bor\b", text, re.IGNORECASE) or _NOT_THAT_DAY.search(DATE.sub("DATE", text)):
        return False
    is_dotted = bool(re.search(r"\b\d\d?\.\d\d?\.\d{4}", text))  # only those who write the day first use dots
    return {day.isoformat() for day in dates_in(text, day_first=is_dotted)} == {gold}
