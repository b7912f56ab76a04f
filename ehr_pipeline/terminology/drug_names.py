"""Which drug a name means: by its own name, a synonym or a salt, alone or amid a dose and a form."""

import re
from collections import defaultdict
from collections.abc import Iterable

from ehr_pipeline.terminology.words import Key, words

SALTS = frozenset(
    """acetate besilate besylate bitartrate bromide calcium carbonate chloride citrate dihydrate dihydrochloride
    dimesylate dipropionate disodium fumarate furoate gluconate hcl hemihydrate hyclate hydrobromide hydrochloride
    lactate magnesium malate maleate mesilate mesylate monohydrate nitrate oxalate pamoate phosphate potassium
    propionate sodium succinate sulfate sulphate tartrate tosylate trihydrate valerate xinafoate
    anhydrous""".split()  # noqa: SIM905
)
_SHORTEST_IN_TEXT = 5
"""A name with fewer letters than this, such as NG or ASA, counts only where it is the whole text."""
_LONGEST_NAME = 6
_NOT_THE_DRUG = re.compile(r"\b(placebos?|sham|dummy|vehicle)\b|\b(no|without|non)[ -]")


class DrugNames:
    """Drugs' ids by their names. A drug's own name beats another's synonym, and a shared synonym means neither."""

    def __init__(self, drugs: Iterable[tuple[str, str, Iterable[str]]]) -> None:
        names: dict[Key, set[str]] = defaultdict(set)
        synonyms: dict[Key, set[str]] = defaultdict(set)
        for drug_id, name, others in drugs:
            names[tuple(words(name))].add(drug_id)
            for other in others:
                synonyms[tuple(words(other))].add(drug_id)
        self.ids = {key: min(ids) for key, ids in synonyms.items() if len(ids) == 1}
        self.ids |= {key: min(ids) for key, ids in names.items()}
        self.ids.pop((), None)

    def whole(self, name: str) -> str | None:
        """The id of the drug that the whole name means, with or without its salt.

        A name with a route, such as "Timolol (ophthalmic)", is not the bare drug.
        """
        key = tuple(words(name))
        while key not in self.ids and len(key) > 1 and key[-1] in SALTS and key[-2] not in SALTS:
            key = key[:-1]
        return self.ids.get(key)

    def within(self, text: str) -> list[str]:
        """The id of each drug that free text such as "Warfarin sodium 5 mg" names."""
        if whole := self.whole(text):
            return [whole]
        found: list[str] = []
        for part in re.split(r"[+;]| plus ", text.lower()):
            if not _NOT_THE_DRUG.search(part):
                found += self._named_in(tuple(words(part)))
        return list(dict.fromkeys(found))

    def _named_in(self, said: Key) -> list[str]:
        """The drugs in some words, from left to right. A salt is no drug if it follows one or is a single word."""
        found = []
        at, follows_drug = 0, False
        while at < len(said):
            name = self._longest_name(said[at : at + _LONGEST_NAME])
            if not name:
                follows_drug = follows_drug and said[at] in SALTS
                at += 1
                continue
            is_salt = SALTS.issuperset(name) and (follows_drug or len(name) == 1)
            if not is_salt:
                found.append(self.ids[name])
            follows_drug = True
            at += len(name)
        return found

    def _longest_name(self, said: Key) -> Key:
        """The longest name of a drug with which the words begin, which is empty if there is none."""
        for size in range(len(said), 0, -1):
            name = said[:size]
            if name in self.ids and len("".join(name)) >= _SHORTEST_IN_TEXT:
                return name
        return ()
