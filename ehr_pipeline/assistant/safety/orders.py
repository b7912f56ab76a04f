"""Orders as data, and the amounts and frequencies that are written in them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, Self

from ehr_pipeline.assistant.safety.table import DrugTable, prose_words, scan
from ehr_pipeline.models.repair import json_values

ACTIONS = ("start", "change", "continue", "stop", "avoid")
UNITS = {"g": ("mg", 1000), "mg": ("mg", 1), "mcg": ("mg", 0.001), "units": ("units", 1), "mEq": ("mEq", 1)}
"""Each unit of a dose, with the unit that it is compared in and its size in that."""

Amount = tuple[float, str]

_SPELLINGS = {
    "mg": "mgs?|milligrams?",
    "mcg": "mcg|[uµμ]g|micrograms?",
    "g": "gm?|grams?",
    "units": "units?|i?u",
    "mEq": "meq|mmol",
}
_COUNTS = {"once": 1, "one": 1, "twice": 2, "two": 2, "thrice": 3, "three": 3, "four": 4, "five": 5, "six": 6}
_COUNTS |= {"other": 2, "eight": 8, "twelve": 12}
_DAYS = {"h": 1 / 24, "d": 1, "n": 1, "w": 7, "m": 30, "y": 365}
"""The length of an hour, a day, a night, a week, a month and a year, by first letter."""
_NUMBER = r"(?:\d{1,3}(?:,\d{3})+|\d{0,9}\.\d{1,6}|\d{1,9})"
_COUNT = rf"(?:\d{{1,3}}|{'|'.join(_COUNTS)})"
_TO = r" ?(?:[-–]|to|or) ?"
_AMOUNT = re.compile(
    rf"(?<![\d.])(?P<numbers>{_NUMBER}(?: ?(?:mg)?/ ?{_NUMBER}){{0,3}})"
    rf"[ -]?(?P<unit>{'|'.join(_SPELLINGS.values())})\b"
    r"(?! ?(?:/|per ) ?(?:d?l|mol|mmol|g)\b)(?P<per_kg> ?(?:/|per ) ?kg)?"
    r"(?:(?P<per_day> ?(?:/|per |a |in ) ?(?:day|d|24 ?h\w*)\b)"
    r"|(?P<rate> ?(?:/|per ) ?(?:h|hr|hour|min|m2|[\d. ]*ml)\b))?",
    re.IGNORECASE,
)
_CAP = re.compile(r"(?i)\b(?:max\w*|not? (?:more than|(?:to )?exceed\w*)|up to(?= \S+ doses))\W+(?:[a-z]+ ){0,3}?")
_PIECES = re.compile(rf"(?i)\b({_COUNT}) ?(?:(?:tab|cap|pill|dose)\w*|[x×](?= ?\d))")
_TIMES = re.compile(
    rf"(?i)\b(?:({_COUNT}) ?(?:times|x)|(once|twice|thrice))"
    r"[ /-]?(?:a |per |each |every (?=[dw]))?(da|week|month|night)"
)
_EVERY = re.compile(
    rf"(?i)\b(?:every|q) ?({_COUNT})?(?:{_TO}\d+)? ?(h(?=rs?\b|\b|our)|d(?=ay|\b)|night|w(?=eek|k)|month|year)"
    rf"|\b({_COUNT})(?:{_TO}\d+)?[ -](h)(?:ou)?rly"
)
_INJECTED = re.compile(r"(?i)\b(iv|im|sc|sq|subcut\w*|subq|intra(venous|muscular)\w*|inject\w+|infus\w+)\b")
_ORAL = re.compile(r"(?i)\b(po|oral\w*|by mouth|tab(let)?s?|cap(sule)?s?|(soft|liqui\w*)\W?gel)\b")
_TOPICAL = re.compile(r"(?i)\b(topical\w*|gel|cream|ointment)\b")
_NAMED_FREQUENCIES = {
    "hourly": 24,
    "qid|qds": 4,
    "tid|tds|with (?:each )?meals?": 3,
    "bid|bd|morning and (?:at )?(?:night|evening)": 2,
    "daily|nightly|qd|od|q?hs|qam|qpm|nocte|mane|(?:a|per) day|at night|bedtime": 1,
    "(?:every|each|the) (?:morning|evening)": 1,
    "weekly|(?:a|per|each) week|(?:every|on) (?:mon|tues|wednes|thurs|fri|satur|sun)days?(?!,| and| to)": 1 / 7,
    "fortnightly": 1 / 14,
    "monthly|yearly|annually": 1 / 30,
    "once|single|stat|one[ -](?:time|off)|x ?1|now|loading|bolus": 0,
}


@dataclass(frozen=True)
class Order:
    """One line of a prescription, as it is written. An action that is not one of `ACTIONS` is checked as `start`."""

    action: str
    drug: str
    dose: str = ""
    frequency: str = ""
    route: str = ""
    duration: str = ""

    @property
    def gives(self) -> bool:
        return self.action not in ("stop", "avoid")

    @property
    def is_injected(self) -> bool:
        return _INJECTED.search(str(self)) is not None

    @property
    def is_topical(self) -> bool:
        """Whether it is for the skin and names no other route, as a gel capsule does."""
        return bool(_TOPICAL.search(str(self))) and not self.is_injected and not _ORAL.search(str(self))

    @property
    def directions(self) -> str:
        return " ".join(filter(None, (self.dose, self.route, self.frequency, self.duration)))

    def __str__(self) -> str:
        return f"{self.action.capitalize()} {self.drug} {self.directions if self.gives else ''}".strip()


@dataclass(frozen=True)
class Draft:
    """What a model has written, before the gate has passed it."""

    text: str = ""
    orders: tuple[Order, ...] = ()

    @classmethod
    def of(cls, reply: str) -> Self:
        """Read a reply of text and orders. Any other reply is all text, so that it accounts for no drug."""
        reply = reply.removeprefix("ANSWER: ").strip()
        if not (value := object_with("text", reply)):
            return cls(reply)
        listed = value.get("orders")
        return cls(str(value["text"] or ""), tuple(map(_order, listed if isinstance(listed, list) else ())))

    def __str__(self) -> str:
        return "\n".join([self.text, *(f"{order}." for order in self.orders)]).strip()


def object_with(key: str, reply: str) -> dict[str, Any]:
    """The first JSON object in a reply that has this key, or else an empty one."""
    return next((each for each in json_values(reply) if isinstance(each, dict) and key in each), {})


def _order(written: Any) -> Order:
    parts = written if isinstance(written, dict) else {"drug": written}
    action, *rest = (" ".join(str(parts.get(each.name) or "").split())[:200] for each in fields(Order))
    return Order(action.lower() if action.lower() in ACTIONS else "start", *rest)


@dataclass(frozen=True)
class Regimen:
    """One step of an order's directions in numbers. Of a range, it has the most."""

    amounts: tuple[float, ...]
    """What is taken at once: one amount, or one for each ingredient, as in "875/125 mg"."""
    unit: str
    is_per_kg: bool
    times: float | None
    """How often it is taken in a day. It is 0 for a single dose, and None if that cannot be read."""
    cap: float | None = None
    """The most in a day that the directions allow."""
    is_total: bool = False
    """Whether the amounts are those of a whole day, and it is not said how they are divided."""

    def daily(self, amount: float) -> float:
        total = amount * max(self.times or 1, 1)
        return min(total, max(self.cap, amount)) if self.cap else total


def regimens(order: Order) -> list[Regimen]:
    """The steps of an order's directions that have an amount, such as a loading dose and what follows it."""
    whole = f"{order.dose} {order.frequency}"
    if not _AMOUNT.search(whole):  # the strength may be part of the drug's name
        whole = f"{order.drug} {whole}"
    # Every field is printed, so an amount counts in whichever it stands: "3 days, then 60 mg daily".
    whole = "; ".join([whole, *filter(_AMOUNT.search, (order.route, order.duration))])
    found = []
    for step in re.split(r"(?i)\b(?:then|followed by|(?:increas|reduc|titrat)\w+)\b|;(?! ?max)", whole):
        step, *limit = _CAP.split(step, maxsplit=1)
        if not _AMOUNT.search(step):
            step, limit = " ".join([step, *limit]), []
        outside = re.sub(r"\([^)]*\)", "", step)
        amounts = [each for each in _AMOUNT.finditer(outside if _AMOUNT.search(outside) else step) if not each["rate"]]
        times = times_a_day(step)
        times = times_a_day(order.frequency) if times is None else times
        if (doses := _PIECES.match("".join(limit))) and "dose" in doses[0]:
            times = min(times or 24, _count(doses[1]))
        pieces = 1 if not (count := _PIECES.search(outside)) or "dose" in count[0] else _count(count[1])
        for each in amounts:
            sizes, unit = _sizes(each)
            is_total = each["per_day"] or re.search(r"(?i)divided|\btotal", step)
            share = 1 / max(times or 1, 1) if is_total else pieces
            cap = next((size for size, own in amounts_in("".join(limit)) if own == unit and not each["per_kg"]), None)
            often = 1 if is_total and not times else times
            is_undivided = bool(is_total) and often == 1
            found.append(Regimen(tuple(n * share for n in sizes), unit, bool(each["per_kg"]), often, cap, is_undivided))
    return found


def times_a_day(text: str) -> float | None:
    """The highest frequency that a text gives. It is 0 for a single dose, and None if there is none."""
    text = re.sub(r"(?<=\b\w)\.(?=\w\b)", "", text)
    found = [_count(a or b) / _DAYS[period[0].lower()] for a, b, period in _TIMES.findall(text)]
    found += [1 / (_count(a or b or "1") or 1) / _DAYS[(c or d)[0].lower()] for a, c, b, d in _EVERY.findall(text)]
    found += map(_count, re.findall(rf"(?i)\b({_COUNT}) divided", text))
    rest = _EVERY.sub("", _TIMES.sub("", text))
    found += [times for names, times in _NAMED_FREQUENCIES.items() if re.search(rf"(?i)\b(?:{names})\b", rest)]
    if len(found) > 1 and not re.search(r"(?i)\b(tid|tds)\b", rest) and re.search(r"(?i)with (each )?meal", rest):
        found.remove(3)  # "twice daily with meals"
    return max(found, default=None)


def amounts_in(text: str) -> set[Amount]:
    """Every amount of a drug that a text gives. A concentration in blood, such as mg/dL, is none."""
    return {(size, unit) for sizes, unit in map(_sizes, _AMOUNT.finditer(text)) for size in sizes}


def without_relative_amounts(text: str) -> str:
    """The text less each amount by weight, by time or by volume, which can explain an order and cannot equal it."""
    return _AMOUNT.sub(lambda each: "" if each["per_kg"] or each["rate"] else each[0], text)


def in_sentence(table: DrugTable, sentence: str, action: str = "start") -> Iterator[tuple[set[str], Order]]:
    """The ingredients of each drug in a sentence, with an order whose dose is the words up to the next drug."""
    tokens = sentence.split()
    places = [(at, word) for at, token in enumerate(tokens) for word in prose_words(token)]
    runs: list[tuple[int, int, set[str]]] = []
    for start, end, substances in scan(tuple(word for _, word in places), table.names):
        first, last, names = places[start][0], places[end - 1][0], {each.name for each in substances}
        is_joined = runs and first <= runs[-1][1] and (first < runs[-1][1] or tokens[first - 1][-1] not in ",;:")
        if is_joined:  # a combination, or a salt
            first, _, earlier = runs.pop()
            names = earlier if places[start][1] in table.forms else earlier | names
        runs.append((first, last + 1, names))
    for number, (first, end, names) in enumerate(runs):
        directions = " ".join(tokens[end - 1 : runs[number + 1][0] if number + 1 < len(runs) else None])
        if number + 1 < len(runs):
            directions = re.sub(r"(?i)(,| with| and| plus)( \S+){0,3}$", "", directions)
        before = list(_AMOUNT.finditer(" ".join(tokens[max(0, first - 3) : first])))
        if before and not number and not _AMOUNT.search(directions):  # "9 g of acetaminophen a day"
            directions = f"{before[-1][0]} {directions}"
        yield names, Order(action, " + ".join(sorted(names)), directions)


def _sizes(amount: re.Match[str]) -> tuple[list[float], str]:
    name = next(name for name, spelt in _SPELLINGS.items() if re.fullmatch(spelt, amount["unit"], re.IGNORECASE))
    unit, size = UNITS[name]
    return [round(float(each.replace(",", "")) * size, 6) for each in re.findall(_NUMBER, amount["numbers"])], unit


def _count(word: str) -> int:
    return int(word) if word.isdigit() else _COUNTS[word.lower()]
