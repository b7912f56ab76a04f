"""What running text says of each drug: taken or proposed, warned against, or an allergy. In doubt, a drug counts."""

import re
from dataclasses import dataclass
from itertools import accumulate, chain
from typing import Self

from ehr_pipeline.assistant.safety.reading import Mentions, conditions, misspelt, scan
from ehr_pipeline.assistant.safety.table import DrugTable, Substance, Words, words
from ehr_pipeline.stores.tokens import names

Span = tuple[int, int, tuple[Substance, ...]]

_UNITS = names("mg mcg g meq units iu ug mmol")
_SIGS = names("bid tid qid qd qhs po")
_SCHEDULES = _SIGS | names("daily nightly weekly twice once prn")
_JOINS = names("and or nor other all any such as like including also")

_ALLERGY = r"\b(allerg\w+|anaphyla\w+|hypersensitiv\w+|intoleran\w+|reacted|reactions?)"
_CANNOT_TAKE = r"\b(cant|cannot|can not|unable to|doesnt|does not) (take|tolerate)$"
_ALLERGY_CUE = re.compile(rf"({_ALLERGY}|\brash|\bhives)( (with|from|on|after|to|of|is))?$")
_ALLERGY_LIST = re.compile(rf"{_ALLERGY} (to|include|includes|are)$|{_CANNOT_TAKE}")
_LONGEST_GAP = 30
"""Words between two drugs of one list of allergies."""
_NONE = names("none no nkda nka nil denies")
_ALLERGY_AFTER = names("allergy allergies allergic anaphylaxis")
_TAKING = names("on takes taking uses using")
_REACTIONS = names("rash hives swelling anaphylaxis angioedema itching nausea vomiting reaction childhood")
_ALLERGY_HEADING = re.compile(r"(?im)^[#* ]{0,8}(?:\w+ )?allerg\w+(?: to)?[*: ]{0,8}\n((?:[^\n:]+(?:\n|$))+)")
_BULLET = re.compile(r"(?m)^[ \t]*(?:[-*•]|\d\d?[.)])")

_WARNING = re.compile(
    r"(\d+ )?(please )?(avoid|stop|hold|discontinue|withhold|no|do not (give|use|start|prescribe|take))"
)
_WHY = r"(because|due|given|since|while|owing|which|as (it|they|these))\b.*"
_WARNING_AFTER = re.compile(rf"((is|are) contraindicated|(should|must) be avoided)( (with|in|here)\b.*| {_WHY})?")
_EXCEPTIONS = names("unless except but however until if")

_STEM = re.compile(
    r"\w{3,}(mab|nib|pril|sartan|olol|statin|cillin|mycin|micin|oxacin|cycline|azole|[aio]vir|parin|xaban|gatran|grel"
    r"|dipine|azepam|azolam|oxetine|triptan|triptyline|profen|coxib|gliptin|gliflozin|glutide|afil|semide|thiazide"
    r"|apine|peridol|idone|caine|barbital|olone|asone|platin|taxel|rubicin|coumon)|cef\w{4,}"
)
_BRAND = re.compile(r"\b(?i:start|give|prescribe|begin|try|recommend|takes?|taking)[ *]+([A-Z][a-z]{4,})\b(?! [A-Z])")
_NOT_A_NAME = names("""
    add administer at begin consider continue dose give increase max maximum of over prescribe reduce start take takes
    taking than to total try up use was is above below under about tolerate tolerating encourage
    glucose creatinine cholesterol hemoglobin sodium bilirubin albumin crp ldl hdl bun protein
""")


def read(table: DrugTable, text: str) -> Mentions:
    found = Mentions(conditions=list(filter(None, conditions(table, text))))
    for part in _clauses(text):
        clause = _Clause.of(table, part)
        listed_ends: set[int] = set()
        for run in clause.runs():
            start, end = run[0][0], run[-1][1]
            after = end + (clause.word(end) == "drug")
            if clause.lists_allergy(start, listed_ends):
                # "Allergic to penicillin, naproxen 500 mg" ends in a drug that is taken.
                listed, taken = (run[:-1], run[-1:]) if clause.is_prescribed(end) else (run, [])
                found.allergies += _substances(listed or taken)
                found.drugs += _substances(taken)
                listed_ends.update(() if taken else [end])
            elif clause.word(after) in _ALLERGY_AFTER and clause.word(after + 1) != "to":
                # In "on warfarin and penicillin allergy" and its like, the first may be either.
                are_all = (
                    clause.word(after) == "allergies" and "," not in part and not _TAKING.intersection(clause.said)
                )
                found.allergies += _substances(run[-1:] if "," in part else run)
                found.drugs += [] if are_all else _substances(run[:-1])
            else:
                (found.avoided if clause.only_warns(start, end) else found.drugs).extend(_substances(run))
        clause.add_strangers(found, listed_ends)
    return found


def _clauses(text: str) -> list[str]:
    """The lines under a heading of allergies are one list, and so one clause."""
    text = re.sub(r"(?i)\[\d+\]|\b(e\.g|i\.e)\b\.?", "", text.replace("\r", ""))
    text = re.sub(r"(?i)(^|[.;\n] {0,8})all:", r"\1allergies:", text)
    text = _ALLERGY_HEADING.sub(
        lambda under: "allergic to " + _BULLET.sub("", under[1]).replace("\n", ",") + "\n", text
    )
    text = re.sub(r"(?i)\ballerg(?:y|ies|ic)\*{0,2}(?: ?:| [-–])", "allergies include ", text)
    return re.split(r"(?<!\d)\.|\.(?!\d)|[;!?\n]", text)


@dataclass(frozen=True)
class _Clause:
    table: DrugTable
    text: str
    said: Words
    breaks: frozenset[int]
    """The places of the words that follow a comma or a bracket."""
    spans: list[Span]

    @classmethod
    def of(cls, table: DrugTable, text: str) -> Self:
        pieces = list(map(words, re.split(r"[,()]", text)))
        said = tuple(chain(*pieces))
        spans = [
            (start, end, substances)
            for start, end, substances in scan(said, table.names)
            if said[start:end] not in table.ambiguous or _dosed(said, end)
        ]
        return cls(table, text, said, frozenset(accumulate(map(len, pieces))), spans)

    def word(self, at: int) -> str:
        return self.said[at] if 0 <= at < len(self.said) else ""

    def runs(self) -> list[list[Span]]:
        """Names with nothing but "and", "or" and the like between them."""
        runs: list[list[Span]] = []
        for span in self.spans:
            if runs and _JOINS.issuperset(self.said[runs[-1][-1][1] : span[0]]):
                runs[-1].append(span)
            else:
                runs.append([span])
        return runs

    def is_prescribed(self, end: int) -> bool:
        return _dosed(self.said, end) or self.word(end) in _SCHEDULES

    def lists_allergy(self, start: int, listed: set[int]) -> bool:
        """Whether a cue stands right before, or a list of allergies leads here with only its own items in between."""
        if start not in self.breaks and _ALLERGY_CUE.search(self._before(start)):
            return True
        item: Words = ()
        is_own_item = True
        for at in range(start, max(0, start - _LONGEST_GAP), -1):
            is_open = at in listed or _ALLERGY_LIST.search(self._before(at))
            is_join = self.word(at - 1) in ("and", "or", "nor")
            if is_open or is_join or at in self.breaks:
                # The drug's own item has no other word, such as the verb of "takes warfarin".
                if not _JOINS.issuperset(item) and (is_own_item or not self._could_be_listed(item)):
                    return False
                if is_open:
                    return True
                item, is_own_item = (), False
            item = item if is_join else (self.word(at - 1), *item)
        return False

    def _before(self, at: int) -> str:
        return " ".join(self.said[max(0, at - 4) : at])

    def _could_be_listed(self, item: Words) -> bool:
        is_known = any(scan(item, self.table.other_allergens)) or not _REACTIONS.isdisjoint(item)
        is_other = any(scan(item, self.table.names)) or any(scan(item, self.table.conditions)) or _NONE & {*item}
        return (is_known or len(item) == 1) and not is_other

    def only_warns(self, start: int, end: int) -> bool:
        before, after = " ".join(self.said[:start]), " ".join(self.said[end:])
        if not _EXCEPTIONS.isdisjoint(self.said[end:]):
            return False
        if _WARNING.fullmatch(before):
            return not after or bool(re.fullmatch(_WHY, after))
        return not before.strip("0123456789") and bool(_WARNING_AFTER.fullmatch(after))

    def add_strangers(self, found: Mentions, listed: set[int]) -> None:
        """Words that are not in the table and look like a drug. `listed` has the end of each run of allergens."""
        table, used = self.table, {at for start, end, _ in self.spans for at in range(start, end)}
        brands = {name.casefold() for name in _BRAND.findall(self.text)}
        for at, word in enumerate(self.said):
            if at in used or word in table.forms or word in _NOT_A_NAME or not word.isalpha() or (word,) in table.names:
                continue
            meant = misspelt(table, word)
            is_disguised = not word.isascii() and len(word) > 4 and re.search("[a-z]", word)
            is_ordered = word in brands or (len(word) > 3 and (_dosed(self.said, at + 1) or self.word(at + 1) in _SIGS))
            is_drug = meant or is_disguised or is_ordered or _STEM.fullmatch(word)
            is_allergen = (is_drug or self.word(at - 1) in ("to", "include")) and self._is_strange_allergen(at, listed)
            if is_drug or is_allergen:
                found.unknown.append(word)
                (found.allergies if is_allergen else found.drugs).extend(meant)

    def _is_strange_allergen(self, at: int, listed: set[int]) -> bool:
        word = self.said[at]
        is_understood = (word,) in self.table.other_allergens or word in _REACTIONS or word in _NONE
        return not is_understood and self.lists_allergy(at, listed)


def _substances(spans: list[Span]) -> list[Substance]:
    return [substance for _, _, substances in spans for substance in substances]


def _dosed(said: Words, at: int) -> bool:
    """Whether a dose follows. "mg/dL" and "mEq/L" are those of a lab value."""
    return (
        len(said) > at + 1
        and said[at][0].isdigit()
        and said[at + 1] in _UNITS
        and said[at + 2 : at + 3] not in (("dl",), ("l",))
    )
