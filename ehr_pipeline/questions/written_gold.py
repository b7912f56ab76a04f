"""A gold answer as a clinician writes it, read as a value of some form. Where it could be read in two ways, we ask."""

import json
import re
from typing import Any

from ehr_pipeline.questions.numbers_and_dates import DATE, NUMBER, dates_in, decimal, measurement, number
from ehr_pipeline.questions.question import Form, Value
from ehr_pipeline.questions.template import as_form
from ehr_pipeline.terminology import data, drugs
from ehr_pipeline.terminology.words import key, singular, words
from ehr_pipeline.workspace.errors import EhrError

YES_OR_NO = {"yes": "yes", "true": "yes", "y": "yes", "no": "no", "false": "no", "n": "no"}
_LONGEST_PLAIN_NAME = 5
"""Past so many words, a text may as well be a remark as a name."""


def _pattern(text: str) -> re.Pattern[str]:
    return re.compile(text, re.IGNORECASE)


_NO_ANSWER = _pattern(
    r"unanswerable|n[/.]a|(?-i:NA)|unknown|no (?:data|record)|(?:cannot|can't) be (?:answered|determined)"
    r"|(?:not|never) (?:applicable|available|documented|done|known|measured|recorded|tested|in (?:the )?chart)"
    r"|(?:unanswerable|n/a|not applicable)(?:[,;:.]| [(–—-]).+"
)
_NOTHING = _pattern(r"(?:none|nil)(?: known| recorded| documented)?|nkd?a|no known (?:drug )?allergies")
_NO_GOLD = _pattern(r"\W*|tbd|todo|#[a-z/0]+[!?]?|\d(?:[.,]\d+)?(?-i:E)\+\d\d")
"""A placeholder, an error of Excel's, or a long identifier that Excel has rounded."""
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)(?:uary|ruary|ch|il|e|y|ust|t|tember|ober|ember)?"
_PART_OF_A_DATE = _pattern(
    rf"{_MONTH}[ -]\d+|\d\d?[ -]{_MONTH}(?:[ -]\d\d)?|\d\d?([/.-])\d\d?\1\d\d|\d\d?/\d{{4}}|\d{{4}}-\d\d"
)
_AROUND_A_DATE = _pattern(r"\b(?:on|at|[ap]m|\w+day)\b|T?\d\d?:[\d:.+-]+Z?|\W")
_STARTS_AS_AN_AMOUNT = _pattern(
    rf"[~≈$]|(?:about|around|approx\w*\.?) \d|[<>]? ?(?>{NUMBER})(?:[ %]|[-–]\d{{1,3}}\b(?!-))"
)
_NAMED_RESULT = _pattern(r"[a-z]\w*:? (?:[<>] ?[\d.]+|\d+\.\d+|[\d.]+ ?(?:%|\w+/\w+))")
_PROSE = _pattern(
    r"\b(?:he|she|they|his|her|it|is|was|were|has|had|because|but|then|should|did|does)\b"
    r"|\b(?:held|stopped|started|switched|discontinued|admitted|discharged|improved|rose|fell) \w"
)
_BETWEEN_ITEMS = _pattern(r"(?:,? (?:and|&|\+) |,(?!\d| (?:unspecified|not|with|without|NOS)\b))(?![^()]*\))")

_ASKS_FOR: dict[Form, re.Pattern[str]] = {
    "sentence": _pattern(r"^(?:why|describe|explain|summari[sz]e|what happened)\b"),
    "date": _pattern(r"^when\b|\b(?:what|which) (?:date|day)\b"),
    "number": _pattern(r"\bhow (?:many|old)\b"),
    "measurement": _pattern(r"\bhow (?:long|much)\b"),
    "label": _pattern(r"^(?:is|was|are|were|do|does|did|has|have)\b(?!.* or )"),
    "name": _pattern(r"^(?:who|where)\b|\b(?:what|which) (?:city|town|provider|doctor|hospital)\b"),
}
_ASKS_FOR_SEVERAL = _pattern(
    r"^list\b|\b(?:what|which) (?:are|were|(?!(?:is|was|has|does) )(?:\w+ )??(?P<noun>\w{2,}s)(?<!was|has|oes))\b"
)
_COUNTED = _pattern(rf"({NUMBER})(?: ?y/?o| years old| (?!thousand|million|hundred)[a-z]{{3,}})")


class UnclearGoldError(EhrError):
    """A gold answer that cannot be read, or can be read in two ways. The caller adds the file and the line."""


def is_no_answer(gold: Any) -> bool:
    """Whether the gold says that the question has no answer, as "unanswerable" and "N/A" do."""
    return bool(_NO_ANSWER.fullmatch(_text(gold)))


def form_without_answer(question: str) -> Form:
    """Return the form that the question's words ask for. A mere guess could give away that it has no answer."""
    if form := _asked_for(question):
        return form
    raise UnclearGoldError("a question with no answer needs a form, such as number, measurement, date, name or list.")


def form_of_value(value: Any) -> Form:
    """Return the form that a value has by its looks alone, as one from a query does."""
    text = str(value).strip()
    if isinstance(value, list) or ";" in text or text.startswith("["):
        return "list"
    if text.lower() in ("yes", "no", "true", "false"):
        return "label"
    if re.fullmatch(NUMBER, text):
        return "number"
    return "date" if dates_in(text) else "name"


def form_of(gold: Any, question: str) -> Form:
    """Return the form of a written gold. Raises UnclearGoldError where a wrong guess would fail right replies."""
    text, asked = _text(gold), _asked_for(question)
    if isinstance(gold, list) or text.startswith("["):
        return "list"
    if _NO_GOLD.fullmatch(text):
        raise _unclear(gold, "is a placeholder, or what Excel left of a value. Type the answer in a cell of text")
    if _PART_OF_A_DATE.fullmatch(text) or (asked == "date" and re.fullmatch(r"\d{5}(?:\.\d+)?", text)):
        raise _unclear(gold, "is no whole date, and Excel may have changed it. Write it like 2024-01-31, or set form")
    if _NOTHING.fullmatch(text):
        if asked not in (None, "list", "sentence"):
            raise _unclear(gold, "can mean several things. Write 0, no or unanswerable")
        return "list"
    if text.lower() in YES_OR_NO:
        return "label"
    if re.fullmatch(NUMBER, _without_noun(text, question)):
        return "number"
    if measurement(text):
        return "measurement"
    if dates_in(text) and (asked == "date" or not _AROUND_A_DATE.sub("", DATE.sub("", text))):
        return "date"
    return _form_of_words(str(gold).strip(), asked)


def _form_of_words(text: str, asked: Form | None) -> Form:
    said = words(re.sub(r"\([^()]*\)", " ", text))
    is_prose = _PROSE.search(text) and len(said) > 1 and not text.istitle()
    if asked == "sentence" or is_prose or re.match(r"(?i)(?:yes|no)(?:[,.;:]| [(–—-]) ?\w", text):
        return "sentence"
    if ";" in text or "\n" in text:
        return "list"
    items = _BETWEEN_ITEMS.split(text)
    if len(items) > 1 and (asked == "list" or all(map(_names_a_drug, items))):
        return "list"
    if text.endswith(".") and len(said) > _LONGEST_PLAIN_NAME:
        return "sentence"
    is_drug, by_judge = _names_a_drug(text), "or set form to sentence to have a judge score it"
    is_amount = _STARTS_AS_AN_AMOUNT.match(text) or _NAMED_RESULT.fullmatch(text)
    if dates_in(text) or (is_amount and not is_drug) or (" or " in text and len(said) <= _LONGEST_PLAIN_NAME):
        raise _unclear(text, f"is more than one plain value. Write the value alone, with any tolerance, {by_judge}")
    if any("," in mark for mark in _BETWEEN_ITEMS.findall(text)) and asked != "name":
        raise _unclear(text, "may be a list or one name. Put semicolons between the items, or set form to name")
    if len(said) > _LONGEST_PLAIN_NAME and asked != "name" and not (is_drug and re.search(r"\d", text)):
        raise _unclear(text, f"may be a name or a remark. Set form to name, {by_judge}")
    return "name"


def typed(gold: Any, form: Form, question: str, day_first: bool | None) -> Value:
    """Parse a gold as a value of its form."""
    text = _text(gold)
    if form == "list":
        names = [str(item).strip() for item in _items(gold)]
        return as_form([name for name in names if name and not _NOTHING.fullmatch(_text(name))], form) or []
    if form in ("number", "count", "measurement"):
        return _amount(_without_noun(text, question), form)
    if form == "date":
        dates = dates_in(text, day_first=bool(day_first))
        if day_first is None and dates != dates_in(text, day_first=True):
            raise UnclearGoldError(f"{text!r} can be read day first or month first. Write it like 2024-01-31.")
        if len(dates) != 1:
            raise _unclear(gold, "is not a date. Write it like 2024-01-31")
        return dates[0].isoformat()
    if form == "label":
        return YES_OR_NO.get(text.lower(), text.lower())
    return str(gold).strip()


def _amount(text: str, form: Form) -> Value:
    if not measurement(text):
        raise _unclear(text, "is not a number. Write it like 1234.5, 5.5% or <0.01 ng/mL")
    if not re.fullmatch(NUMBER, text):
        return text
    if form == "number" and re.fullmatch(r"0\d{2,}", text):
        return text  # an identifier, whose zeros count
    exact = decimal(text)
    return int(exact) if exact == exact.to_integral_value() else number(text)


def _items(gold: Any) -> list[Any]:
    """Parse a list that is given as a list, a JSON array or text. Semicolons or lines part it, or else commas."""
    if isinstance(gold, list):
        return gold
    text = str(gold).strip()
    if not text.startswith("["):
        items = re.split(r"[;\n]", text) if re.search(r"[;\n]", text) else _BETWEEN_ITEMS.split(_text(text))
        return [re.sub(r"^\s*(?:[-•*]|\d\d?[.)]) ", "", item) for item in items]
    try:
        return json.loads(text)
    except ValueError:
        raise UnclearGoldError("its answer is not a JSON list. Separate the items with semicolons.") from None


def _asked_for(question: str) -> Form | None:
    """Return the form that the question's own words call for, if they do."""
    for form, pattern in _ASKS_FOR.items():
        if pattern.search(question):
            return form
    if found := _ASKS_FOR_SEVERAL.search(question):
        noun = (found["noun"] or "").lower()
        return "list" if not noun or singular(noun) != noun else None
    return None


def _without_noun(text: str, question: str) -> str:
    """Return "3 admissions" as 3, where the question asks how many, and "72 y/o" as 72."""
    found = _COUNTED.fullmatch(text)
    is_counted = found and _asked_for(question) == "number" and (text.lower().endswith("y/o") or not measurement(text))
    return found[1] if found and is_counted else text


def _names_a_drug(text: str) -> bool:
    return bool(drugs.ingredients_in(key(text))) or key(text) in map(key, data.table("words")["in_answers"])


def _text(gold: Any) -> str:
    return " ".join(str(gold).split()).removesuffix(".")


def _unclear(gold: Any, cause: str) -> UnclearGoldError:
    return UnclearGoldError(f"its answer {str(gold)[:80]!r} {cause}.")
