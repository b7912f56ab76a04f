"""Whether a text names what the gold names: a person, a place, a condition, a drug or an allergen."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Self

from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring import codes
from ehr_pipeline.scoring.products import Product
from ehr_pipeline.scoring.refusals import is_denied, is_hedged
from ehr_pipeline.scoring.wording import Words, known_drugs, wording
from ehr_pipeline.terminology import data
from ehr_pipeline.terminology.lexicon import Terminology, same_names
from ehr_pipeline.terminology.words import singular, words

_ASIDE = re.compile(r"\([^()]*\)|\[[^\[\]]*\]")
_RELATIONS = frozenset({"due", "to", "by", "from", "with", "without", "using", "after", "before", "into", "via", "in"})
_NO_LONGER = frozenset(
    {"stopped", "discontinued", "inactive", "held", "hold", "ended", "past", "former", "previous", "resolved"}
)
_NOT_SO = frozenset(
    """excluded ruled unconfirmed unanswerable suspected possible probable presumed family tolerates tolerated denied
    denies negative refuted""".split()  # noqa: SIM905
)
_RIVAL_WORDS = (
    {"left", "right", "bilateral"},
    {"acute", "chronic"},
    {"benign", "malignant"},
    {"oral", "iv", "intravenous", "topical"},
    {"essential", "pulmonary", "portal", "gestational"},
)
"""Sets of words that exclude each other: with a second word of its set, a name becomes another name."""
_ALLERGY = frozenset({"allergy", "allergies", "allergic"})
_PRESSURE = frozenset({"mmhg", "mm", "hg"})
_ABOUT_THE_PAST = re.compile(r"\b(?:was|were|ever|did|been|had)\b", re.IGNORECASE)
_ABOUT_NOW = re.compile(r"\b(?:active|current\w*|now|still|taking)\b", re.IGNORECASE)
_LONGEST_SYMBOL = 6
_LEAD_IN = re.compile(r"(.{0,150}?)(?::|\b(?:is|was|are|were|in|by|at|takes|taking|has|include|includes)\b:?) ")
_LEADING_WORDS = frozenset(
    """the a he she they it his her their patient s is was are were has lives resides in seen treated most often by
    at city provider clinician facility name active current currently recorded medications drugs conditions allergies
    procedures diagnoses top three list of for""".split()  # noqa: SIM905
)
# New York and Washington are left out: after a city, either may as well be a second guess.
_STATES = """Alabama Alaska Arizona Arkansas California Colorado Connecticut Delaware Florida Georgia Hawaii Idaho
    Illinois Indiana Iowa Kansas Kentucky Louisiana Maine Maryland Massachusetts Michigan Minnesota Mississippi
    Missouri Montana Nebraska Nevada New.Hampshire New.Jersey New.Mexico North.Carolina North.Dakota Ohio Oklahoma
    Oregon Pennsylvania Rhode.Island South.Carolina South.Dakota Tennessee Texas Utah Vermont Virginia West.Virginia
    Wisconsin Wyoming""".split()  # noqa: SIM905
_QUALIFIER = re.compile(
    rf"(?:(?:in )?(?:{'|'.join(_STATES)}|(?-i:[A-Z]\.?[A-Z]\.?)|Mass\.?)(?: \d{{5}})?|USA|United States|PhD|Inc|LLC"
    r"|general practi\w+|(?:family|internal|emergency) medicine|primary care|\w+olog(?:y|ist)|[\d-]+ [a-z]+"
    r"|(?!as well)(?:who|which|with|as|according|based|per|seen|because|since|on|at|id|he|she|it|this|that)\b.*)\.?",
    re.IGNORECASE,
)


@dataclass(frozen=True)
class Name:
    """A gold name or list item, with all its right spellings."""

    gold: str
    exact: Words
    spellings: tuple[Words, ...]
    product: Product | None
    has_plural: bool
    """Whether a final s may be a plural. For a gene's symbol or a person, it makes another name."""
    denials: frozenset[str]
    """Words that take the name back. That a drug was stopped does so, unless the question is about the past."""
    code: str | None
    """The gold, where it is an identifier."""
    asks_for_code: bool

    @classmethod
    def of(cls, gold: str, question: Question) -> Self:
        with_brands = next((alias for alias in question.aliases.get(gold, ()) if alias.startswith(f"{gold} [")), gold)
        product = Product.of(with_brands) or Product.of(gold)
        others = [] if product else [each for name in _shorter(gold) for each in (name, *same_names(name))]
        aliases = [
            alias for alias in question.aliases.get(gold, ()) if not product or alias.lower() not in gold.lower()
        ]
        is_symbol = gold.isupper() and " " not in gold and (len(gold) <= _LONGEST_SYMBOL or not gold.isalpha())
        is_proper = question.form == "name" and " " in gold and gold.istitle()
        spellings = tuple(map(wording, (gold, *aliases, *others)))
        is_past = _ABOUT_THE_PAST.search(question.question) and not _ABOUT_NOW.search(question.question)
        return cls(
            gold=gold,
            exact=spellings[0],
            spellings=spellings,
            product=product,
            has_plural=not is_symbol and not is_proper,
            denials=_NOT_SO if is_past else _NOT_SO | _NO_LONGER,
            code=gold if codes.is_code(gold) else None,
            asks_for_code=codes.asks_for_code(question.question),
        )

    def is_exactly(self, text: str) -> bool:
        """Whether the text has the gold's own words, and does not put them in doubt."""
        return wording(text) == self.exact and text.count("?") <= self.gold.count("?")

    def is_named_by(self, text: str) -> bool:
        """Whether the text names the gold.

        Asides in brackets are passed over, unless they take the name back or make it another.
        """
        if "?" in text:
            return False
        if self.code:
            is_doubted = is_hedged(text) or is_denied(text) or not self.denials.isdisjoint(words(text))
            if codes.gives_code(text, self.code, self.asks_for_code) and not is_doubted:
                return True
            return wording(text) in self.spellings
        if self._fits(wording(text)):
            return True
        text = codes.without_code(text)
        asides = _ASIDE.findall(text)
        if any(map(self._is_changed_by, asides)):
            return False
        return self._fits(wording(_ASIDE.sub(" ", text)))

    def _fits(self, said: Words) -> bool:
        if not said:
            return False
        needless = _PRESSURE if _doses(self.exact) else _PRESSURE | _ALLERGY  # a prescription is no allergen
        if not needless.isdisjoint(said) and needless.isdisjoint(self.exact):
            said = tuple(word for word in said if word not in needless)
            said = said[1:] if said[:1] == ("to",) else said
        if "g3" in self.exact:
            said = tuple("g3" if word in ("g3a", "g3b") else word for word in said)
        if self.product and self.product.is_named_by(said):
            return True
        if self.has_plural and "".join(said).isalpha() and _joined(said) in map(_joined, self.spellings):
            return True
        return any(self._shape(said) == self._shape(spelling) for spelling in self.spellings if spelling)

    def _shape(self, said: Words) -> object:
        """A form of the words to compare by.

        Words may be reordered, but not across a word such as "due to", and numbers keep their order.
        """
        phrases: list[set[str]] = [set()]
        for word in said:
            if word in _RELATIONS:
                phrases += [{word}, set()]
            else:
                phrases[-1].add(singular(word) if self.has_plural else word)
        return phrases, [word for word in said if word[0].isdigit()]

    def _is_changed_by(self, aside: str) -> bool:
        """Whether an aside in brackets takes the name back or makes it another."""
        said = [word for word in wording(aside) if word not in self.exact]
        if is_hedged(aside) or not self.denials.isdisjoint(said) or words(aside)[:1] in (["and"], ["also"], ["plus"]):
            return True
        if any(not rivals.isdisjoint(said) and not rivals.isdisjoint(self.exact) for rivals in _RIVAL_WORDS):
            return True
        if is_denied(aside) and not re.search(r"no (?:stop|end)|not stopped", aside, re.IGNORECASE):
            return True
        if not known_drugs().isdisjoint(said) and not known_drugs().isdisjoint(self.exact):
            return True
        if self.product and _doses(self.exact):
            return not self.product.allowed.issuperset(_doses(said)) or words(aside) in (["allergy"], ["allergic"])
        return any(word in self.exact and word in words(aside) for word in ("stage", "type")) and bool(said)


def is_the_name(question: Question, answer: str, gold: str) -> bool:
    """Whether the answer is the gold name.

    The name may be led in, and be followed by a state, a title or a reason, but not by another name.
    """
    name = Name.of(gold, question)
    is_city = bool(re.search(r"\b(?:city|town)\b", question.question, re.IGNORECASE)) and "(" not in gold
    said = _without_surroundings(answer) if is_city else answer
    for text in readings(re.sub(r"(?i)^yes\W+", "", said), question):
        pieces = re.split(r"(, | - |; |(?<=\w{3})\. )", text)[:41]
        for end in range(len(pieces), 0, -2):
            rest = pieces[end + 1 :: 2]
            if is_city and any(_names_a_place(remark, question) for remark in rest):
                continue
            if all(map(_is_qualifier, rest)) and name.is_named_by("".join(pieces[:end])):
                return True
    return name.is_exactly(answer) or name.is_named_by(said)


def readings(answer: str, question: Question) -> Iterable[str]:
    """The answer, and then what follows each opening that only restates the question, such as "She lives in"."""
    yield answer
    harmless = _LEADING_WORDS.union(words(question.question))
    for _ in range(3):
        lead = _LEAD_IN.match(answer)
        if not lead or not harmless.issuperset(words(lead[1])) or is_denied(lead[1]) or is_hedged(lead[1]):
            return
        answer = answer[lead.end() :]
        yield answer


def _shorter(gold: str) -> list[str]:
    """The name without what ICD and SNOMED add in brackets or call unspecified, and as a clinician shortens it."""
    bare = " ".join(re.sub(r"\([a-z ]{3,}\)", " ", gold).split()) or gold
    found = [gold, bare, re.sub(r"(?i)^unspecified |, unspecified$", "", bare)]
    for formal, short in data.table("words")["short"].items():
        found += [
            re.sub(re.escape(formal) + r"\b", short, name, flags=re.I)
            for name in found
            if formal.lower() in name.lower()
        ]
    return found


def _joined(said: Words) -> str:
    """One spelling for "pre-diabetes" and "prediabetes"."""
    return singular("".join(said))


def _without_surroundings(answer: str) -> str:
    """An answer about a city with a comma before its state, and before what is in brackets, and with no county."""
    answer = re.sub(r" ?\(([^()]*)\)", r", \1", answer)  # in brackets too, a second place is a second guess
    answer = re.sub(r"(?i)^(?:the )?(?:city|town) of |, \w+ County\b", "", answer)
    return re.sub(rf"(?<=\w) (?=(?:{'|'.join(_STATES)}|[A-Z]{{2}})(?: \d{{5}})?\.?$)", ", ", answer)


def _names_a_place(text: str, question: Question) -> bool:
    """Whether a remark has a capitalised word that is neither a state nor the question's."""
    known = {*words(question.question), *words(" ".join(_STATES)), "mass", "united", "states"}
    return not known.issuperset(words(" ".join(re.findall(r"(?<= )[A-Z][a-z]+", text))))


def _is_qualifier(text: str) -> bool:
    return bool(_QUALIFIER.fullmatch(text.strip())) and not is_hedged(text) and not is_denied(text)


def _doses(said: Iterable[str]) -> list[str]:
    return [word for word in said if re.fullmatch(r"[\d.]+(?:mg|unt|meq)", word)]


def with_own_terms(question: Question, terms: Terminology) -> Question:
    """The question with the user's terms for its gold among its aliases, which are part of a score's key."""
    if not terms.synonyms_of_user or question.form not in ("name", "list"):
        return question
    aliases = dict(question.aliases)
    for gold in question.answer if isinstance(question.answer, list) else [question.answer]:
        if not isinstance(gold, str):
            continue
        name = Name.of(gold, question)
        known = {word for spelling in name.spellings for word in spelling}
        own = [
            term
            for term, meaning in terms.synonyms_of_user
            if not known.isdisjoint(wording(meaning)) and name.is_named_by(meaning)
        ]
        if own:
            as_brands = [gold + "".join(f" [{term}]" for term in own)] if name.product else []
            aliases[gold] = [*as_brands, *aliases.get(gold, ()), *own]
    return replace(question, aliases=aliases)
