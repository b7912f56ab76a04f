"""The conditions in a sentence: by their names, and by the measurements that mean one."""

import re
from collections.abc import Iterator, Sequence

from ehr_pipeline.assistant.safety import scope
from ehr_pipeline.assistant.safety.cues import DOSE, LONG_AGO, WORD, any_of, pattern
from ehr_pipeline.assistant.safety.sentences import Sentence
from ehr_pipeline.assistant.safety.table import LONGEST_NAME, DrugTable, Words, scan

AGE, WEIGHT, EGFR, POTASSIUM = "age", "weight", "eGFR", "potassium"
OLD_FROM = 65

_VALUE = (
    r"\b[^\d.,;<>]{0,28}?(?P<below><|under|below|less than)?[\s>]{0,3}(?P<value>\d+(?:\.\d+)?)(?!\d)"
    r"(?! ?(?:meq\b(?!/)|mg\b(?!/)|day|week|month|year))"
)
_MEASURES: dict[str, tuple[str, list[tuple[float, float, str]]]] = {
    EGFR: (f"(?:e?gfr|crcl|creatinine clearance){_VALUE}", [(0, 30, "kidney failure"), (30, 60, "kidney disease")]),
    "creatinine": (
        f"(?:creatinine(?! clearance| kinase)|creat|s?cr){_VALUE}",  # in mg/dL, and then in µmol/L
        [
            (1.5, 2.5, "kidney disease"),
            (2.5, 25, "kidney failure"),
            (133, 220, "kidney disease"),
            (220, 3000, "kidney failure"),
        ],
    ),
    POTASSIUM: (rf"(?:potassium|(?<!vitamin )k)(?!\D{{0,28}}\d\d){_VALUE}", [(5.5, 10, "hyperkalemia")]),
    "QTc": (f"qtc{_VALUE}", [(480, 800, "long QT")]),
    "heart rate": (f"(?:heart rate|hr|pulse){_VALUE}", [(20, 50, "heart block")]),
    "ejection fraction": (f"(?:lvef|ef|ejection fraction){_VALUE}", [(5, 41, "heart failure")]),
    "INR": (f"inr{_VALUE}", [(4.5, 30, "bleeding")]),
    "ALT or AST": (f"(?:alt|ast){_VALUE}", [(200, 100_000, "raised liver enzymes")]),
    WEIGHT: (r"(?:weighs?|weighing|weight|wt|^|(?<=[,(] ))(?: is|:)? ?(?P<value>\d+(?:\.\d+)?) ?(?:kg|(?P<lb>lb))", []),
}
"""Each measurement's pattern, with the ranges that mean a condition, as (at least, below, the condition)."""
_AGES = [(0, 16, "childhood"), (OLD_FROM, 200, "old age")]
_KG_IN_A_POUND = 0.4536
_GESTATION = re.compile(
    r"(?i)\bG\d ?P\d[^.\n]{0,20}?\b\d\d?( and \d)? ?(weeks|wks?|w)\b(?! (postpartum|after|ago))|\b\d\d?/40\b"
    r"|\b\d\d? weeks (along|gone)\b|\bpositive (\w+ )?(pregnancy test|b?hcg)|(pregnancy test|hcg)\b[^.,;]{0,24}positive"
)
_AGE = re.compile(
    r"(?i)\b(\d{1,3})[ -]?(?:(?:years?|yrs?)[ -]old|y/?o\b)|^\W*(\d{1,2}) ?[mf]\b"
    r"|\b(?:aged?|s?he is) (\d{1,3})\b(?! ?\w|\.\d|/)"
    r"|\b\d{1,2}[ -](?:month|week)s?[ -]old"
)
_DENIED_AFTER = re.compile(
    rf"{DOSE}*(?:disease )?(?:: (?:no|none|never|denied|negative) (?:$|[,;])"
    r"|(?:test |screen )?(?:was |is )?(?:neg|negative|normal|absent) (?:$|[,;)])"
    rf"|{any_of('was, is, has been, were')}?{any_of('ruled out, excluded')})"
)
_NOT_NOW_BEFORE = pattern(
    any_of("risk (?:of|for), screen\\w* for, no longer, outgrew, grew out of") + f"{WORD}{{0,2}}$"
)
_PAST_PREGNANCY = pattern(any_of("was, last, previous, prior, first, during (?:her|a), history of") + f"{WORD}?$")
_RANGE_OF_STAGES = pattern(r"stage (?:1|i) through $")
_OUTSIDE_THE_GUT = any_of("""
    skin, legs?, foot, feet, midfoot, heels?, toes?, ankles?, calf, shins?, thighs?, limbs?, buttocks?, sacr\\w+,
    mouth, tongue, cornea\\w*, genital
""")
_SITE_BEFORE = pattern(f"{_OUTSIDE_THE_GUT}$")
_SITE_AFTER = pattern(f"(?:of|on) (?:(?!and |with ){WORD}){{0,4}}{_OUTSIDE_THE_GUT}")

_HINTS = [
    (pattern(any_of(hints)), name)
    for hints, name in (
        ("kidneys, (?:kidney|renal) function, nephrolog\\w+", "kidney disease"),
        ("jaundice\\w*, ascites, hepatitis, (?:bad|his|her) liver", "liver failure"),
        ("inhalers?, puffers?, reactive airways?", "asthma"),
        ("fits", "seizures"),
        ("stents?", "coronary or cerebral artery disease"),
        (
            "(?:missed|late) (?:her |a |two )?periods?, period is (?:\\w+ \\w+ )?late, due date, baby is due",
            "pregnancy",
        ),
    )
]
"""Words that suggest a condition without naming it."""
_NORMAL = pattern(any_of("normal, fine, good, healthy, preserved, ok, okay, intact, e?gfr, creatinine"))

Found = tuple[int, str, bool, str]
"""A condition's place in the sentence, its name, whether it is denied, and any doubt.

The name is empty for a condition that no rule is about.
"""


def in_sentence(table: DrugTable, sentence: Sentence) -> Iterator[Found]:
    """The conditions that a sentence measures, hints at or names."""
    for at, _, _, meant, doubt in measured(sentence):
        if meant is not None:
            yield at, meant, False, doubt
    if found := _GESTATION.search(sentence.quote):
        yield _place(sentence, found), "pregnancy", False, ""
    yield from _hinted(sentence)
    said, reach = sentence.written, 0
    is_denied, doubt = False, ""
    # Unlike a drug's name, one phrase may begin inside another: "chronic kidney disease stage 4".
    for start in range(len(said)):
        if said[start] not in table.condition_words:
            continue
        for offset, length, name in scan(said[start : start + LONGEST_NAME], table.conditions):
            if offset:
                break
            phrase = said[start : start + length]
            is_miscased = phrase in table.abbreviations and phrase[0].upper() not in sentence.quote
            before, after = sentence.before(start), sentence.after(start + length)
            if start + length <= reach or is_miscased or _means_something_else(phrase, before, after):
                continue
            if start >= reach:
                is_denied, doubt = _denial_and_doubt(name, before, after)
            reach = start + length
            yield start, name, is_denied, doubt


def _means_something_else(phrase: Words, before: str, after: str) -> bool:
    """Whether a stage only ends a range, as in "stage 1 through stage 4", or an ulcer's site is not the gut."""
    if phrase in (("ulcer",), ("ulcers",)):
        return bool(_SITE_BEFORE.search(before) or _SITE_AFTER.match(after))
    return phrase[0] == "stage" and _RANGE_OF_STAGES.search(before) is not None


def _denial_and_doubt(name: str, before: str, after: str) -> tuple[bool, str]:
    """Whether the words around a condition's name deny it, and any doubt that they cast on it."""
    is_negated, is_clouded = scope.negation(before, after)
    if is_negated or _DENIED_AFTER.match(after):
        return True, ""
    if is_clouded or re.search(r"\b(no|denies) [^;:]*(, |and )$", before):
        return False, "it may be denied"
    is_past = _PAST_PREGNANCY.search(before) or re.match(rf"{WORD}{{0,2}}(?:{LONG_AGO}|was )", after)
    if _NOT_NOW_BEFORE.search(before) or (name == "pregnancy" and is_past):
        return False, "it may not hold now"
    return False, ""


def _hinted(sentence: Sentence) -> Iterator[Found]:
    text = sentence.after(0)
    for hint, name in _HINTS:
        for found in hint.finditer(text):
            before, after = text[: found.start()], text[found.end() :]
            is_normal = _NORMAL.search(" ".join(before.split()[-3:] + after.split()[:6]) + " ")
            if not is_normal and not any(scope.negation(before, after)) and not _DENIED_AFTER.match(after):
                yield len(before.split()), name, False, f'the text only says "{found[0].strip()}"'


def measured(sentence: Sentence) -> Iterator[tuple[int, str, float, str | None, str]]:
    """Each result, weight and age in a sentence: its place, name and value, any condition that it means, any doubt."""
    text = sentence.quote

    def meant(value: float, ranges: Sequence[tuple[float, float, str]]) -> str | None:
        return next((name for low, high, name in ranges if low <= value < high), None)

    for name, (measure, ranges) in _MEASURES.items():
        for found in re.finditer(rf"(?i)\b{measure}", text):
            parts = found.groupdict()
            value = float(found["value"]) * (_KG_IN_A_POUND if parts.get("lb") else 1) - 0.01 * bool(parts.get("below"))
            yield _place(sentence, found), name, value, meant(value, ranges), ""
    for found in _AGE.finditer(text):
        years = int(found[1] or found[2] or found[3] or 0)
        is_of_the_past = re.search(r"(?i)\b(when|as an?|at|since|her|his|has an?)\b[^,;]{0,12}$", text[: found.start()])
        doubt = "it may not be the patient's age" if is_of_the_past else ""
        yield _place(sentence, found), AGE, years, meant(years, _AGES), doubt


def _place(sentence: Sentence, found: re.Match[str]) -> int:
    """Roughly the place of a match among the sentence's words, which is enough to tell whose condition it is."""
    return min(len(re.findall(r"\w+|[,;:()]", sentence.quote[: found.start()])), max(len(sentence.said) - 1, 0))
