"""Whether words name a drug product: by its ingredients or its brand, with no strength or form that it lacks."""

import re
from dataclasses import dataclass
from typing import Self

from ehr_pipeline.questions.terms import drug_names
from ehr_pipeline.scoring.wording import Words, amount, known_drugs, wording
from ehr_pipeline.terminology import data
from ehr_pipeline.terminology.drug_names import SALTS
from ehr_pipeline.terminology.words import singular

_STRENGTH = re.compile(r"([\d.]+)(mg|unt|meq)")
_SIZE = re.compile(r"([\d.]+)(?:mg|unt|meq|ml|hr|actuat)")
_SAME_FORM, _TRUE_OF_FORM = data.table("words")["same_form"], data.table("words")["true_of_form"]
_BY_MOUTH = frozenset({"oral", "tablet", "capsule"})
_ANY_SALT = SALTS | {"bisulfate"}
_SCHEDULE = frozenset({"daily", "once", "twice", "nightly", "bid", "tid", "qd", "prn", "as", "needed", "per"})


@dataclass(frozen=True)
class Product:
    """A drug product of the gold, as the words by which an answer may name it."""

    ingredients: frozenset[str]
    """The words that must be said, unless the brand is. A salt need not be."""
    brands: tuple[frozenset[str], ...]
    allowed: frozenset[str]
    """Every word that is true of the product."""
    strengths: dict[str, str]

    @classmethod
    def of(cls, description: str) -> Self | None:
        """The product with this description.

        It is None unless the description has a strength, as RxNorm's have, or is a known drug's name and salt.
        """
        whole = _with_forms(wording(description))
        if not any(map(_STRENGTH.fullmatch, whole)) and not _is_bare_drug(whole):
            return None
        names = drug_names(description)
        brands = names if description.startswith("{") else names[2:]
        ingredients = () if description.startswith("{") else _ingredients(names[0])
        sizes = [size[1] for size in map(_SIZE.fullmatch, whole) if size]
        allowed = {*whole, *sizes, *_SCHEDULE, *_dose(whole)}
        allowed.update(other for word in whole for other in _TRUE_OF_FORM.get(word, "").split())
        brand_words = tuple(frozenset(_with_forms(wording(brand))) for brand in brands)
        return cls(frozenset(ingredients), brand_words, frozenset(allowed), _strengths(whole, frozenset(ingredients)))

    def is_named_by(self, said: Words) -> bool:
        said = _with_forms(said)
        if not any(map(_STRENGTH.fullmatch, self.allowed)):  # gold with no strength cannot contradict one
            said = tuple(word for word in said if not _STRENGTH.fullmatch(word) and word not in _BY_MOUTH)
        if len(said) > 1 and said[0] in known_drugs() and said[1] in _ANY_SALT and _ANY_SALT.isdisjoint(self.allowed):
            said = (said[0], *said[2:])  # gold with no salt cannot contradict one either
        if not self.allowed.issuperset(said):
            return False
        given = _strengths(said, self.ingredients)
        if len(given) > 1 and len(self.strengths) > 1 and not given.items() <= self.strengths.items():
            return False  # a combination, with its strengths swapped
        return any(name and name.issubset(said) for name in (self.ingredients, *self.brands))


def _with_forms(said: Words) -> Words:
    return tuple(word for each in map(singular, said) for word in _SAME_FORM.get(each, each).split())


def _is_bare_drug(said: Words) -> bool:
    return bool(said) and said[0] in known_drugs() and SALTS.issuperset(set(said) - {said[0]})


def _ingredients(text: str) -> list[str]:
    found = []
    for part in re.sub(r"\([^()]*\)", "", text).split(" / "):
        said = _with_forms(wording(part))
        if said and said[0] == "penicillin":  # which one is rarely said, and a wrong letter is still not allowed
            said = said[:1]
        is_mineral = bool(said) and said[0] not in known_drugs()  # "ferrous sulfate" is not "ferrous"
        found += [word for word in said if word != "human" and (is_mineral or word not in SALTS)]
    return found


def _dose(whole: Words) -> list[str]:
    """What a filled syringe holds: 0.4 ML of 100 MG/ML is 40 mg."""
    strengths = [strength for strength in map(_STRENGTH.fullmatch, whole) if strength and strength[2] == "mg"]
    volumes = [word.removesuffix("ml") for word in whole if re.fullmatch(r"[\d.]+ml", word)]
    if len(strengths) != 1 or len(volumes) != 1 or "ml" not in whole:
        return []
    return [amount(float(volumes[0]) * float(strengths[0][1]))]


def _strengths(said: Words, ingredients: frozenset[str]) -> dict[str, str]:
    """Each ingredient's strength, where as many strengths as ingredients are given."""
    named = list(dict.fromkeys(word for word in said if word in ingredients))
    numbers = [found[1] for word in said if (found := re.fullmatch(r"([\d.]+)(?:mg|unt|meq)?", word))]
    return dict(zip(named, numbers, strict=True)) if len(named) == len(numbers) else {}
