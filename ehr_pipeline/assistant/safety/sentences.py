"""Text as sentences of plain words, in which each drug's name has become the one word DRUG."""

import re
from dataclasses import dataclass, field
from itertools import pairwise

from ehr_pipeline.assistant.safety import english
from ehr_pipeline.assistant.safety.table import DrugTable, Substance, misspelt, prose_words, scan
from ehr_pipeline.records.record_ids import PREFIXES
from ehr_pipeline.stores.tokens import names

DRUG, ALLERGEN = "DRUG", "ALLERGEN"
"""The words that stand in a sentence for a drug, and for an allergen that is no drug, such as peanuts."""

RECORD_ID = re.compile(rf"\b(?:{'|'.join(PREFIXES.values())})-[0-9a-f]{{4,}}\b", re.IGNORECASE)
_LONGEST_SENTENCE = 120
"""A sentence of more words than this is read in parts, so that reading takes time in proportion to the text."""

_REWRITTEN = [
    (re.compile(pattern, re.IGNORECASE | re.MULTILINE), replacement)
    for pattern, replacement in (
        (rf"\[\d+\]|{RECORD_ID.pattern}|\b[0-9a-f]{{8}}(-[0-9a-f]{{4,12}}){{4}}\b|\r", ""),
        (r"(\w{40})\w+", r"\1"),
        (r"[’`]", "'"),
        (r"\b(e\.g|i\.e)\b\.?,?", "such as"),
        (r"\b(dr|mr|mrs|ms|st|vs|approx)\.", r"\1"),
        (r"\b([bqt])\.i\.d\b", r"\1id"),
        (r"\bcan'?t\b|\bcannot\b", "can not"),
        (r"\bwhy (not|do ?n'?o?t (you|we))\b", "consider"),
        (r"\bwon't\b", "will not"),
        (r"\b(do|does|did|is|was|are|were|has|have|had|should|must|could|would)n'?t\b", r"\1 not"),
        (r"\b(he|she|it|that|what|who|there|pt)'s\b", r"\1 is"),
        (r"'(ve|re|d|ll|m)\b", ""),
        (r"\bh/o\b|\bhx of\b|\bhx\b", "history of"),
        (r"\bfhx?\b", "family history"),
        (r"\bd/c(ed)?\b|\bdc'?e?d\b(?=\W)", "stopped"),
        (r"\bw/o\b", "without"),
        (r"\bw/", "with "),
        (r"\bs/p\b|\bp/w\b|\bc/o\b", "had"),
        (r"\br/o\b", "possible"),
        (r"\bno\.(?= ?\d\b)", "No"),
        (r"\[ \]|☐", "; no "),
        (r"\[x\]|[☑☒]", "; "),
        (r"\brxn\b", "reaction"),
        (r"\bnkd?a\b", "no known allergies"),
        (r"(^|[.;] {0,8})all:", r"\1allergies:"),
        (r"[&+](?!ve)", " and "),
        (r"-+>|=>|→|=|\||(?<=\S) [-–]+ |—", " : "),
        (r"(^|\s)\?(?=\w)", " possible "),
        (r"[\[{]", "("),
        (r"[\]}]", ")"),
    )
]
_SLASHED = re.compile(r"(?i)\b([a-z]{3,40})(?<!mol)(?<!mcg)(?<!meq)(?<!its)/(?=([a-z]{2,40}))")
_BULLET = re.compile(r"\s*(?:[-*•]\s|\d\d?[.)]\s|[-•])")
_HEADING = re.compile(r"(?i).*:[*\s]*|#+ .*|\*\*[^*]*\*\*\s*|(\w+ )?(allerg\w+( to)?|medications?|meds|history)\s*")
_OPEN_END = re.compile(r"(?i)(\b(to|and|or|of|with|on|is|a|an|the|not|no|for|her|his)|,)\s*$")
_SENTENCE = re.compile(r"(?:[^.!?]|(?<=\d)\.(?=\d))+[.!?]*")
_PIECE = re.compile(r"[,;:()]|[^,;:()]+")
_WRITTEN_WORD = re.compile(r"[\w']+")

_UNITS = names("mg mcg g meq units iu ug mmol")
_SIGS = names("bid tid qid qd qhs po bd tds qds od prn nocte")
_STEM = re.compile(
    r"\w{3,}(mab|nib|pril|sartan|olol|statin|cillin|mycin|micin|oxacin|cycline|azole|[aio]vir|parin|xaban|gatran|grel"
    r"|dipine|azepam|azolam|oxetine|triptan|triptyline|profen|coxib|gliptin|gliflozin|glutide|afil|semide|thiazide"
    r"|apine|peridol|idone|caine|barbital|olone|asone|platin|taxel|rubicin|coumon)|cef\w{4,}"
)
_BEFORE_A_DRUG = names("""
    start started give given prescribe prescribed begin try recommend take takes taking took on add use uses using
    continue consider suggest offer administer initiate commence resume restart trial
""")
VARIANTS = names("d dm pm ac hct cold sinus flu forte compound duo complete")
"""Words that, after a brand, name another product with further ingredients."""
_BEFORE_A_NAME = names("dr mr mrs ms miss doctor nurse professor st")
_NEVER_A_DRUG = names("""
    add administer at begin consider continue dose give increase max maximum of over prescribe reduce start take takes
    taking than to total try up use was is above below under about tolerate tolerating encourage then with
    glucose creatinine cholesterol hemoglobin sodium bilirubin albumin crp ldl hdl bun protein from same usual weight
""")
"""Words that often stand before an amount, as a drug's name does, and are no drug."""


@dataclass(frozen=True)
class Named:
    """What a DRUG of a sentence stands for."""

    substances: tuple[Substance, ...]
    unknown_name: str = ""
    """The name as it is written, if the table lacks it. `substances` then holds the nearest that the table has."""


@dataclass(frozen=True)
class Sentence:
    """A sentence as it is quoted, and as the words that the patterns read."""

    quote: str
    said: tuple[str, ...]
    """The sentence's words and its marks `, ; : ( )`, after those of the heading that it stands under."""
    drugs: dict[int, Named] = field(default_factory=dict)
    """What each DRUG stands for, by its place in `said`."""
    written: tuple[str, ...] = ()
    """The same as `said`, with each DRUG and ALLERGEN as it is written, since a condition's name may hold one."""

    @property
    def is_question(self) -> bool:
        return "?" in self.quote[-3:]

    def before(self, at: int) -> str:
        """The words before this place, each with a space after it, so that patterns can be joined."""
        return "".join(f"{word} " for word in self.said[:at])

    def after(self, at: int) -> str:
        """The words from this place on, each with a space after it."""
        return "".join(f"{word} " for word in self.said[at:])


def read(table: DrugTable, text: str, is_document: bool = False) -> list[Sentence]:
    """The sentences of a text.

    A document has too many rare words for each to be taken for a drug, so there a word must stand where a drug does.
    """
    for pattern, replacement in _REWRITTEN:
        text = pattern.sub(replacement, text)
    text = _SLASHED.sub(
        lambda pair: pair[0] if prose_words(" ".join(pair.groups())) in table.names else f"{pair[1]} or ", text
    )
    found = []
    for heading, line in _lines(text):
        for quote in filter(str.strip, _SENTENCE.findall(line)):
            written = quote.split()
            for start in range(0, len(written), _LONGEST_SENTENCE):
                part = " ".join(written[start : start + _LONGEST_SENTENCE])
                found.append(_sentence(table, heading, part, is_document))
    return found


def is_dosed(said: tuple[str, ...], at: int) -> bool:
    """Whether a dose starts here. "mg/dL" and "mEq/L" are those of a lab value."""
    number, unit, per = (*said[at : at + 3], "", "", "")[:3]
    return number[:1].isdigit() and unit in _UNITS and per not in ("dl", "l")


def _lines(text: str) -> list[tuple[str, str]]:
    """Each line with its heading. A heading holds until a blank line, or until the end of its bullets."""
    lines: list[tuple[str, str]] = []
    heading, has_items, has_bullets, previous = "", False, False, ""
    for line in text.split("\n"):
        bullet = _BULLET.match(line)
        is_wrapped = _OPEN_END.search(previous[-12:]) or (len(previous) > 50 and line[:1].islower())
        if not line.strip():
            heading = "" if has_items else heading
        elif _HEADING.fullmatch(line) and not line.lstrip().startswith(":"):
            if is_wrapped and lines and line[:1].islower():
                line = f"{lines.pop()[1]} {line}"
            lines.append(("", line))
            heading = re.split(r"[.!?] ", line)[-1].strip("#*: ")[-200:] + ":"
            has_items = has_bullets = False
        elif is_wrapped and lines and not bullet and not _HEADING.fullmatch(previous):
            lines[-1] = (lines[-1][0], f"{lines[-1][1]} {line}")
        else:
            if (has_bullets and not bullet) or (not bullet and re.match(r"(?i)\W*(meds|\w+ ?\w*tions|plan)\W*:", line)):
                heading = ""
            lines.append((heading, line[bullet.end() :] if bullet else line))
            has_items, has_bullets = True, bool(bullet)
        previous = line
    return lines


def _sentence(table: DrugTable, heading: str, quote: str, is_document: bool) -> Sentence:
    said: list[str] = []
    written: list[str] = []
    drugs: dict[int, Named] = {}
    proper = _proper_names(quote)
    for piece in _PIECE.findall(f"{heading} {quote}"):
        if piece in ",;:()":
            said.append(piece)
            written.append(piece)
            continue
        own = prose_words(piece)
        spans = {start: (end, named) for start, end, named in scan(own, table.names)}
        allergens = {start: end for start, end, _ in scan(own, table.other_allergens)}
        at = 0
        while at < len(own):
            end, substances = spans.get(at, (at + 1, ()))
            previous = said[-1] if said else ""
            is_salt = previous == DRUG and own[at] in table.forms and end == at + 1
            if substances and not is_salt and (own[at:end] not in table.ambiguous or _is_given(own, end, said)):
                is_a_variant = (
                    end < len(own) and own[end] in VARIANTS and own[at:end] != prose_words(substances[0].name)
                )
                drugs[len(said)] = Named(substances, " ".join(own[at : end + 1]) if is_a_variant else "")
                said.append(DRUG)
            elif at in allergens:
                end = allergens[at]
                said.append(ALLERGEN)
            elif not substances and (
                _is_unknown_drug(table, own, at, previous, is_document or own[at] in proper)
                or _is_unknown_abbreviation(table, own[at], previous, quote)
            ):
                drugs[len(said)] = Named(() if english.is_everyday(own[at]) else misspelt(table, own[at]), own[at])
                said.append(DRUG)
            else:
                said += own[at:end]
            written += [" ".join(own[at:end])] if said[-1] in (DRUG, ALLERGEN) else own[at:end]
            at = end
    return Sentence(quote.strip(), tuple(said), drugs, tuple(written))


def _is_given(own: tuple[str, ...], end: int, said: list[str]) -> bool:
    """Whether a word such as "potassium", which mostly means a lab value, names a drug here."""
    following = own[end] if end < len(own) else ""
    previous = next((word for word in reversed(said) if word not in ("a", "an", "his", "her", "some", "oral")), "")
    is_a_product = re.fullmatch(r"(supplement|tablet|pill|replacement|infusion)s?|allergy|spray|patch|gel", following)
    is_a_test = following in ("level", "levels", "studies", "function", "test", "tests")
    return is_dosed(own, end) or bool(is_a_product) or (previous in _BEFORE_A_DRUG and not is_a_test)


def _proper_names(quote: str) -> set[str]:
    """The words that are probably a person's or a place's name: "Ada101", or two with capitals in a row."""
    written = _WRITTEN_WORD.findall(quote)
    found: set[str] = set()
    for first, second in pairwise([*written, ""]):
        if re.fullmatch(r"\D{2,}\d{2,3}", first) and _is_capitalised(first):
            found.update(prose_words(first))
        is_a_pair = _is_capitalised(first) and _is_capitalised(second) and f"{first} {second}" in quote
        if is_a_pair and first.lower() not in _BEFORE_A_DRUG:
            found.update(prose_words(f"{first} {second}"))
    return found


def _is_capitalised(word: str) -> bool:
    return word[:1].isupper() and not word.isupper()


def _is_unknown_abbreviation(table: DrugTable, word: str, previous: str, quote: str) -> bool:
    """Whether a few capitals stand where a drug does, as in "On TAC", and are nothing that the table has."""
    is_in_place = previous in _BEFORE_A_DRUG and 1 < len(word) < 4 and word.isalpha() and word.upper() in quote
    return is_in_place and not (word in table.forms or word in table.condition_words or english.is_everyday(word))


def _is_unknown_drug(table: DrugTable, own: tuple[str, ...], at: int, previous: str, needs_a_sign: bool) -> bool:
    """Whether the word at this place seems to be a drug that the table lacks.

    With `needs_a_sign`, being rare is not enough: its stem, its spelling or the words beside it must suggest a drug.
    """
    word, following = own[at], own[at + 1] if at + 1 < len(own) else ""
    if not word.isalpha() or word in table.forms or word in _NEVER_A_DRUG or previous in _BEFORE_A_NAME:
        return False
    if word in table.condition_words:
        return False
    is_disguised = not word.isascii() and re.search("[a-z]", word) is not None
    if len(word) > 4 and (is_disguised or _STEM.fullmatch(word)):
        return True
    is_ordered = is_dosed(own, at + 1) or following in _SIGS
    if english.is_everyday(word):
        return len(word) > 3 and is_ordered and previous in _BEFORE_A_DRUG
    if is_ordered or misspelt(table, word) or (len(word) > 3 and previous in _BEFORE_A_DRUG):
        return len(word) > 2
    return len(word) > 4 and not needs_a_sign and not english.is_word(word)
