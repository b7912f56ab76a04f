"""Numbers that are written in English words."""

import re

_SMALL = """zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen
    seventeen eighteen nineteen""".split()  # noqa: SIM905
_TENS = ["twenty", "thirty", "forty", "fifty", "sixty", "seventy", "eighty", "ninety"]
_VALUES = {word: value for value, word in enumerate(_SMALL)} | {word: 20 + 10 * i for i, word in enumerate(_TENS)}
SCALES = {"dozen": 12, "hundred": 100, "thousand": 1_000, "million": 1_000_000, "billion": 1_000_000_000}

_DIGIT = f"(?:{'|'.join(_SMALL[:10])})"
_BELOW_100 = rf"(?:(?:{'|'.join(_TENS)})(?:[ -]{_DIGIT})?|{'|'.join(_SMALL)})\b"
_SCALE = f"(?:{'|'.join(SCALES)})"
_SPELLED = re.compile(
    rf"\b(?P<whole>(?:{_BELOW_100}|a(?= {_SCALE}))(?:[ -]{_SCALE}\b(?:,?(?: and)? {_BELOW_100})?){{0,6}})"
    rf"(?: point(?P<decimals>(?: {_DIGIT}\b){{1,9}}))?",
    re.IGNORECASE,
)


def in_digits(text: str) -> str:
    """The text with "one hundred and four" as 104, and "four point five" as 4.5."""
    return _SPELLED.sub(_digits, text)


def _digits(found: re.Match[str]) -> str:
    total = group = 0
    for word in re.findall(r"\w+", found["whole"].casefold()):
        if word not in SCALES:
            group += 1 if word == "a" else _VALUES.get(word, 0)
        elif SCALES[word] < 1_000:
            group *= SCALES[word]
        else:
            total, group = total + group * SCALES[word], 0
    decimals = "".join(str(_VALUES.get(word, 0)) for word in (found["decimals"] or "").casefold().split())
    return f"{total + group}.{decimals}" if decimals else str(total + group)
