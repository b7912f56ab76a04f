"""What a text speaks of without a name that the table has. None of it may pass as checked."""

import re
from collections.abc import Iterator

from ehr_pipeline.assistant.safety import cues, english, scope
from ehr_pipeline.assistant.safety.cues import FILLER, WORD, any_of, pattern
from ehr_pipeline.assistant.safety.mentions import Kind, Mention, Status
from ehr_pipeline.assistant.safety.sentences import Sentence
from ehr_pipeline.assistant.safety.table import DrugTable, scan

MAY_BE_TAKEN = "the text may mean that it is taken"

_NO_NAME = pattern(
    any_of("takes?, took, taking, on, started, uses, using, given, prescribed")
    + rf"(?:{FILLER}|new |little |small |\w+ (?=pill|tablet)){{0,4}}"
    + any_of("""
        something, pills?, tablets?, medicines?, medications?, meds, supplements?, herbal\\w*, remed\\w+, injections?
    """)
    + r"(?![^,;]*DRUG|: |list)"
)
_UNKNOWN_HISTORY = pattern(
    any_of("allerg\\w+, medications?, meds")
    + rf"{WORD}{{0,2}}(?:: )?"
    + any_of("unknown, unclear, not known, unavailable")
)
_ALLERGIC_TO = pattern(
    r"(?:allerg(?:y|ies|ic) (?:reactions? )?(?:to|:|include) |anaphylaxis (?:to|with|after) |react\w+ (?:badly )?to )"
    r"(?P<list>(?:(?!but |so |on |takes |taking |; )\S+ ){1,16})"
)
_DIAGNOSIS = pattern(
    any_of("history of, diagnosed with, suffers from") + rf"(?P<name>(?:(?!and |with |who |but |on ){WORD}){{1,5}})"
)
_NOT_AN_UNKNOWN_NAME = pattern(
    f"DRUG |ALLERGEN |{cues.REACTION}|" + any_of("no, none, nil, nothing, anything, denies, denied, the following, any")
)
_NORMAL_INR = re.compile(r"\b(normal|no|not|inr (is |of |was )?(0|1\.[0-2]))\b")


def is_foreign(text: str) -> bool:
    """Whether a text seems not to be English, by its script or by its short words."""
    letters = [sign for sign in text if sign.isalpha()]
    if sum(ord(sign) > 0x24F for sign in letters) > len(letters) / 5:
        return True
    short = re.findall(r"\b[a-z]{3,4}\b", text)
    return len(short) > 5 and sum(not english.is_word(word) for word in short) > len(short) * 0.7


def in_sentence(table: DrugTable, sentence: Sentence, source: str, has_drugs: bool) -> Iterator[tuple[int, Mention]]:
    """What a sentence speaks of and the table cannot name, each with its place. `has_drugs` is of the whole text."""
    text = sentence.after(0)

    def place(offset: int) -> int:
        return len(text[:offset].split())

    for offset, kind, name in _unnamed(text):
        if not scope.negation(text[:offset])[0]:
            status: Status = "reacted to" if kind == "allergy" else "taken"
            yield place(offset), Mention(kind, name, status, source, quote=sentence.quote)
    if "inr" in sentence.said and not has_drugs and not _NORMAL_INR.search(text):  # an INR implies warfarin
        warfarin = Mention("drug", "warfarin", "taken", source, table.drugs["warfarin"], doubt=MAY_BE_TAKEN)
        yield sentence.said.index("inr"), warfarin
    for found in _DIAGNOSIS.finditer(text):
        said = tuple(found["name"].split())
        is_known = any(scan(said, table.conditions)) or _NOT_AN_UNKNOWN_NAME.search(found["name"])
        if not is_known and not any(scope.negation(text[: found.start()])):
            yield place(found.start("name")), Mention("condition", " ".join(said), "unread", source)


def _unnamed(text: str) -> Iterator[tuple[int, Kind, str]]:
    """Each allergen or drug that has no name in the table, with its offset."""
    for each in _ALLERGIC_TO.finditer(text):
        first, *more = re.split(r"(?<!\S)(?:and|or|,) ", re.sub(r"\( [^)]*(\) |$)", "", each["list"]))
        for item in [first, *(item for item in more if len(item.split()) == 1)]:
            if item and not _NOT_AN_UNKNOWN_NAME.search(item):
                yield each.start(), "allergy", item.strip()
    for each in (*_NO_NAME.finditer(text), *_UNKNOWN_HISTORY.finditer(text)):
        yield each.start(), "drug", each[0].strip()
