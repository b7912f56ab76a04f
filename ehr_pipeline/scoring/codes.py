"""Whether a text gives an identifier, such as a patient's number or the ICD code I48.0."""

import re

_ICD = r"[A-Z]\d\d(?:\.?[A-Z\d]{1,4})?"
_CODE = re.compile(rf"{_ICD}|\d{{3,}}(?:\.\d+)?")
_IN_TEXT = re.compile(rf"(?<![\w.<>-])(?:{_ICD}|\d{{2,}}(?:\.\d+)?)(?!\w|\.\d)", re.IGNORECASE)
_SYSTEM = re.compile(r"\bICD[- ]?(?:9|10|11)\b(?:-(?:CM|PCS))?", re.IGNORECASE)
_BEFORE_A_NAME = re.compile(r"^[A-Z]\d\d(?:\.[A-Z\d]{1,4}|\d{1,4})?(?::| -)? (?=[A-Za-z]{3})")
_ASKED_FOR = re.compile(
    r"\b(?:what|which|give|name|list)\b[^?(]{0,40}?\b(?:codes?|ids?|identifiers?)\b(?!:? ?[A-Z]?\d)", re.IGNORECASE
)


def is_code(gold: str) -> bool:
    return bool(_CODE.fullmatch(gold))


def asks_for_code(question: str) -> bool:
    """Whether the answer is a code, even if it looks like a measurement, as 427.31 does."""
    return bool(_ASKED_FOR.search(question))


def gives_code(text: str, gold: str, has_dot: bool) -> bool:
    """Whether the text gives this code and nothing like another. Words that describe it may stand around it.

    `has_dot` says that digits alone are an ICD-9 code, which is written with or without its dot.
    """
    text = _SYSTEM.sub(" ", text)
    found = [each for each in _IN_TEXT.finditer(text) if each[0][0].isalpha() or len(each[0]) >= min(len(gold), 5)]
    if not found or re.search(r"(?i)\b(?:and|plus|also)\b|&", text[found[-1].end() :][:7]):
        return False
    return all(_undotted(each[0], has_dot) == _undotted(gold, has_dot) for each in found)


def without_code(name: str) -> str:
    """The name, less an ICD-10 code that stands before it."""
    return _BEFORE_A_NAME.sub("", name)


def _undotted(code: str, has_dot: bool) -> str:
    """The code without its dot, if that stands where ICD puts one. Any other dot is kept, and so counts."""
    code = code.upper()
    if code[0].isalpha() or has_dot:
        return re.sub(r"^(\w\d\d|E\d{3}|\d\d(?=\.\d\d?$))\.", r"\1", code)
    return code
