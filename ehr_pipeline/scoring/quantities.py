"""Reading the numbers that an answer offers, each with its unit, apart from those that only give context."""

import re
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import NamedTuple

from ehr_pipeline.questions.numbers_and_dates import DATE, NUMBER, decimal
from ehr_pipeline.terminology.units import UNKNOWN, Unit, unit_after

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {word: value for value, word in enumerate(_SMALL)} | {word: 20 + 10 * i for i, word in enumerate(_TENS)}
_SCALES = {"dozen": 12, "hundred": 100, "thousand": 1_000, "million": 1_000_000, "billion": 1_000_000_000}

_DIGIT = f"(?:{'|'.join(_SMALL[:10])})"
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[ -]{_DIGIT})?|{'|'.join(_SMALL)})\b"
_SCALE_WORD = f"(?:{'|'.join(_SCALES)})"
_SPELLED = re.compile(
    rf"\b(?P<whole>(?:{_BELOW_100}|a(?= {_SCALE_WORD}))(?:[ -]{_SCALE_WORD}\b(?:,?(?: and)? {_BELOW_100})?){{0,6}})"
    rf"(?: point(?P<decimals>(?: {_DIGIT}\b){{1,9}}))?",
    re.IGNORECASE,
)

_MOST = 50
"""The most numbers that are read of one answer."""


def _in_digits(text: str) -> str:
    """The text with "one hundred and four" as 104, and "four point five" as 4.5."""
    return _SPELLED.sub(_digits, text)


def _digits(found: re.Match[str]) -> str:
    total = group = 0
    for word in re.findall(r"\w+", found["whole"].casefold()):
        if word not in _SCALES:
            group += 1 if word == "a" else _VALUES.get(word, 0)
        elif _SCALES[word] < 1_000:
            group *= _SCALES[word]
        else:
            total, group = total + group * _SCALES[word], 0
    decimals = "".join(str(_VALUES.get(word, 0)) for word in (found["decimals"] or "").casefold().split())
    return f"{total + group}.{decimals}" if decimals else str(total + group)


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_NO_QUANTITY = _pattern(
    r"\b[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}\b|\b(?:loinc|snomed|rxnorm)(?: code)?:? [\d-]+"
    r"|\bicd[- ]?(?:9|10|11)\b|T?\b\d\d?:\d\d(?::\d\d)?Z?|T\d\d:[\d:.]+Z?"
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?\b"
_WHEN = _pattern(
    rf"\b\d\d? (?!may [a-z]){_MONTH}(?: \d{{4}})?|\b{_MONTH}\.? (?:\d{{4}}|\d\d?)\b(?![.,]\d)|\bon \d\d?/\d\d?\b"
    r"|\b(?:the|calendar) year \d{4}\b|\b\d+ (?:hour|day|week|month|year)s? ago\b|\b\d\d? ?[ap]m\b"
)
_NUMBER = _pattern(rf"(?<![\w.^√])(?<![^\W\d]-)(?>{NUMBER})(?![a-z]\d[a-z]|(?:st|nd|rd|th)\b)")
_SCALE = _pattern(rf" ?(?P<word>{'|'.join(_SCALES)})\b|(?P<k>k)\b(?!/)| ?[x×] ?10\^(?P<power>[-+]?\d\d?)\b(?! ?/)")
_FRACTION = _pattern(r"(?: and)? (?:a half|(?P<above>[1-7])/(?P<below>[2-8]))\b")
_JOINS_PARTS = _pattern(r",? (?:and )?")
_NOT_A_VALUE_BEFORE = _pattern(
    r"(?:[<>≤≥≠±]=?|!=|\+/-|\b(?:not|isn't|never|than|least|most|over|under|above|below|up to|between|exceeds?|nor"
    r"|before|after|until|nearly|almost))"
    r" ?(?:about |exactly |equal to |be )?$"
)
_NOT_A_VALUE_AFTER = _pattern(
    r"[+^]|[ ,]*\(?(?:or|and) (?:\w+ly |maybe |perhaps |even )?"
    r"(?:more|less|fewer|so|higher|lower|above|below|over|under|greater|up"
    r"|unanswerable|unknown)| (?:plus|thirds?|quarters?|fifths?|tenths?)\b|,? ?\(?at (?:least|most)\b"
    r"| (?:minimum|maximum)\W*$"
    r"| is (?:not|wrong|incorrect)"
)
_CONTEXT_BEFORE = _pattern(
    r"\b(?:of|on|at|in|from|since|over|across|among|per|for|with|aged?|type|stage|id|tier|above|below|than|not|all"
    r"|range|reference|ref|normal|previous|previously|prior|threshold|limit|target|n ?="
    r"|including|incl\.?|of (?:whom|which))"
    r"(?: the| a| is| was)?:? ?[<>≤≥]? ?$"
)
_OPENS_WITH_THE_WHOLE = _pattern(r"(?:out of|of|among) (?:the |all |these )?")
_HEDGE_BEFORE = _pattern(
    r"\b(?:or|maybe|perhaps|possibly|probably|actually|rather|either|could|might)\b[^\d()]{0,15}$"
    r"|\b(?:latest|current|true|correct)(?: value| reading)? is $"
)
_FELL = r"(?:decreased?|fell|fall|drop(?:ped)?|declined?|reduction|reduced|down|lower|loss|lost)"
_FELL_BEFORE = _pattern(rf"\b{_FELL}(?: by| of)? $")
_FELL_AFTER = _pattern(rf" {_FELL}\b(?! from)")
_NOTHING = _pattern(r"(?:there (?:are|were) )?(?:none|nil|nobody|no one|no \w+s)\b[^\d]*$")


@dataclass(frozen=True)
class Quantity:
    value: Decimal
    """The number with the digits that were written, so that 4.50 is more precise than 4.5."""
    unit: Unit | None
    written: str
    is_bound: bool = False
    """Whether it is only a limit or is denied, as in "over 140" and "not 140"."""
    remainder: tuple["Quantity", ...] = ()
    """The parts in smaller units, such as the hours of "14 days and 3 hours"."""


class _Placed(NamedTuple):
    """A quantity, with where it starts and ends in its text."""

    quantity: Quantity
    start: int
    end: int


def offered(answer: str, question: str) -> list[Quantity]:
    """The number that the answer gives, and then its rivals: a range's other end, a second guess, a list."""
    text = _prepared(answer, question)
    if _NUMBER.search(timeless := _WHEN.sub(" date ", text)):  # or else the year or the day is itself the answer
        text = timeless
    found = _quantities(text, question)
    outside = [each for each in found if not _is_aside(text, each.start)] or found
    own = [each for each in outside if not _repeats_question(text, each.start, each.end, question)] or outside
    if len(own) > 1 and _OPENS_WITH_THE_WHOLE.fullmatch(text, 0, own[0].start):  # as in "Of the 200 patients, 47 do"
        own = own[1:]
    if not own:
        return [Quantity(Decimal(0), None, "0")] if _NOTHING.match(answer) else []
    first, _, previous_end = own[0]
    quantities, previous, in_context = [first], first, False
    for quantity, start, end in found:
        if start < previous_end or _is_share_of(first, quantity, question):
            continue
        before = text[previous_end:start]
        continues = before.strip() in ("", "-", "to", "and") and _is_year(quantity) == _is_year(previous)
        in_context = bool(_CONTEXT_BEFORE.search(before[-30:])) or (in_context and continues)
        is_context = in_context or _is_aside(text, start) or _repeats_question(text, start, end, question)
        if _HEDGE_BEFORE.search(before[-30:]) or not is_context:
            quantities.append(quantity)
        previous, previous_end = quantity, end
    return quantities


def _is_share_of(count: Quantity, other: Quantity, question: str) -> bool:
    """Whether the other is a percentage beside a count, and so no second guess at it."""
    is_percentage = other.unit is not None and other.unit.kind == "percent"
    return is_percentage and count.unit is None and "how many" in question.lower()


def _is_year(quantity: Quantity) -> bool:
    return bool(re.fullmatch(r"-?(?:19|2[0-2])\d\d", quantity.written))


def _prepared(answer: str, question: str) -> str:
    """The answer with its numbers in one spelling, and without dates, codes and workings."""
    text = _NO_QUANTITY.sub(" ", DATE.sub(" date ", answer))
    text = _in_digits(re.sub(r"(?i)\b(?:no|the|this|that|latest|last) one\b", "", text))
    text = re.sub(r"(?i)(?:\b(?:minus|negative) |^[ (]?- )(?=\.?\d)", "-", text)
    text = re.sub(r"(?<![\w.,])\d{1,3}(?:[ ']\d{3})+(?!\d)", lambda found: re.sub("[ ']", "", found[0]), text)
    text = re.sub(r"^[\d\s.,+×/()-]+[=≈]", "", text)
    sides = [side for side in ("systolic", "diastolic") if side in question.lower()]
    if len(sides) == 1:
        kept = r"\1" if sides == ["systolic"] else r"\2"
        text = re.sub(r"(\d{2,3}(?:\.\d+)?)(?: ?/ ?| over )(\d{2,3}(?:\.\d+)?)", kept, text)
    elif "how many" in question.lower():
        text = re.sub(r"^(\d+)/(\d+)", _share, text)
    if not _NUMBER.search(text) or re.search(r"(?i)\btimes\b", question):
        text = re.sub(r"(?i)\btwice\b", "2", re.sub(r"(?i)\b(?:once|a single)\b", "1", text))
    return text


def _share(fraction: re.Match[str]) -> str:
    """A count such as 28/200 as "28 of 200". With 28/29 or 28/3 that is not sure, so both numbers stay on offer."""
    part, whole = map(Decimal, fraction.groups())
    return f"{part} of {whole}" if whole > part + 2 else fraction[0]


def _quantities(text: str, question: str) -> list[_Placed]:
    """The quantities of a text. One in several units, such as "14 days and 3 hours", counts as one."""
    found: list[_Placed] = []
    position = 0
    while len(found) < _MOST and (number := _NUMBER.search(text, position)):
        quantity, position = _quantity(text, number, question)
        is_joined = found and _JOINS_PARTS.fullmatch(text, found[-1].end, number.start())
        if is_joined and _continues(found[-1].quantity, quantity):
            whole, start, _ = found.pop()
            found.append(_Placed(replace(whole, remainder=(*whole.remainder, quantity)), start, position))
        else:
            found.append(_Placed(quantity, number.start(), position))
    return found


def _quantity(text: str, number: re.Match[str], question: str) -> tuple[Quantity, int]:
    """The quantity that starts with this number, and where it ends."""
    value, end = decimal(number[0]), number.end()
    if fraction := _FRACTION.match(text, end):
        value += (Decimal(fraction["above"] or 1) / Decimal(fraction["below"] or 2)).copy_sign(value)
        end = fraction.end()
    if scale := _SCALE.match(text, end):
        factor = _SCALES.get((scale["word"] or "thousand").lower(), 1)
        value = value.scaleb(int(scale["power"])) if scale["power"] else value * Decimal(factor).normalize()
        end = scale.end()
    unit, end = unit_after(text, end)
    before = text[max(0, number.start() - 30) : number.start()]
    if (_FELL_BEFORE.search(before) or _FELL_AFTER.match(text, end)) and not re.search(_FELL, question.lower()):
        value = -abs(value)
    is_bound = _NOT_A_VALUE_BEFORE.search(before) or _NOT_A_VALUE_AFTER.match(text, end)
    return Quantity(value, unit, number[0], bool(is_bound)), end


def _continues(whole: Quantity, part: Quantity) -> bool:
    if not whole.unit or not part.unit or whole.unit == UNKNOWN:
        return False
    return whole.unit.kind == part.unit.kind and part.unit.size < whole.unit.size


def _is_aside(text: str, position: int) -> bool:
    return any(text.count(opens, 0, position) > text.count(closes, 0, position) for opens, closes in ("()", "[]"))


def _repeats_question(text: str, start: int, end: int, question: str) -> bool:
    """Whether the quantity stands in the question too, after the same word, as "type 2" and "in 2023" may."""
    word_before = re.search(r"[^\W\d]+ $", text[max(0, start - 30) : start])
    if not word_before:
        return False
    phrase = " ?".join(map(re.escape, (word_before[0] + text[start:end]).split()))
    return bool(re.search(rf"\b{phrase}(?!\.?\d)", question, re.IGNORECASE))
