"""What a text speaks of without a name that the table has. None of it may pass as checked."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from ehr_pipeline.assistant.safety import cues, english, questions, standing
from ehr_pipeline.assistant.safety.cues import FILLER, WORD, any_of, pattern
from ehr_pipeline.assistant.safety.mentions import Kind, Mention, Status
from ehr_pipeline.assistant.safety.reading import scan
from ehr_pipeline.assistant.safety.sentences import Sentence
from ehr_pipeline.assistant.safety.subjects import subject_of
from ehr_pipeline.assistant.safety.table import DrugTable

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


@dataclass(frozen=True)
class Gaps:
    """Finds what one sentence speaks of and the table cannot name."""

    table: DrugTable
    sentences: Sequence[Sentence]
    number: int
    source: str

    def all(self) -> list[Mention]:
        return [*self._unnamed(), *self._implied(), *self._unlisted_conditions()]

    @property
    def sentence(self) -> Sentence:
        return self.sentences[self.number]

    def _is_asked(self, at: int) -> bool:
        start = questions.start_of_question(self.sentence)
        return start is not None and at >= start

    def _unnamed(self) -> Iterator[Mention]:
        """An allergen or a drug that the sentence speaks of and the table cannot name."""
        text = self.sentence.after(0)
        found: list[tuple[Kind, int, str]] = []
        for each in _ALLERGIC_TO.finditer(text):
            first, *more = re.split(r"(?<!\S)(?:and|or|,) ", re.sub(r"\( [^)]*(\) |$)", "", each["list"]))
            for item in [first, *(item for item in more if len(item.split()) == 1)]:
                if item and not _NOT_AN_UNKNOWN_NAME.search(item):
                    found.append(("allergy", each.start(), item.strip()))
        found += [("drug", each.start(), each[0].strip()) for each in _NO_NAME.finditer(text)]
        found += [("drug", each.start(), each[0].strip()) for each in _UNKNOWN_HISTORY.finditer(text)]
        for kind, start, name in found:
            at = len(text[:start].split())
            if not standing.negation(text[:start])[0] and not self._is_asked(at):
                subject, _ = subject_of(self.sentences, self.number, at)
                status: Status = "reacted to" if kind == "allergy" else "taken"
                yield Mention(kind, name, status, self.source, None, subject, quote=self.sentence.quote)

    def _unlisted_conditions(self) -> Iterator[Mention]:
        """A diagnosis that the table cannot name, and so cannot check a drug against."""
        text = self.sentence.after(0)
        for found in _DIAGNOSIS.finditer(text):
            at, named = len(text[: found.start("name")].split()), tuple(found["name"].split())
            is_known = any(scan(named, self.table.conditions)) or _NOT_AN_UNKNOWN_NAME.search(found["name"])
            if not is_known and not any(standing.negation(text[: found.start()])) and not self._is_asked(at):
                subject, _ = subject_of(self.sentences, self.number, at)
                yield Mention("condition", " ".join(named), "unread", self.source, None, subject)

    def _implied(self) -> Iterator[Mention]:
        """Warfarin as a drug that may be taken, where the sentence tells of an INR and the text names no drug."""
        if "inr" not in self.sentence.said or _NORMAL_INR.search(self.sentence.after(0)):
            return
        at = self.sentence.said.index("inr")
        if not any(each.drugs for each in self.sentences) and not self._is_asked(at):
            subject, _ = subject_of(self.sentences, self.number, at)
            yield Mention("drug", "warfarin", "taken", self.source, self.table.drugs["warfarin"], subject, MAY_BE_TAKEN)
