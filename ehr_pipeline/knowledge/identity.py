"""Which drug a name means: by its own name, a synonym or a salt, alone or amid a dose and a form."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

Words = tuple[str, ...]

SALTS = frozenset(
    """acetate besilate besylate bitartrate bromide calcium carbonate chloride citrate dihydrate
    dihydrochloride dimesylate
    dipropionate disodium fumarate furoate gluconate hcl hemihydrate hyclate hydrobromide hydrochloride
    lactate magnesium
    malate maleate mesilate mesylate monohydrate nitrate oxalate pamoate phosphate potassium propionate sodium succinate
    sulfate sulphate tartrate tosylate trihydrate valerate xinafoate anhydrous""".split()  # noqa: SIM905
)
_SHORTEST_IN_TEXT = 5
"""Synonyms such as NG and ASA count only as a whole name."""
_LONGEST_NAME = 6
_NOT_THE_DRUG = re.compile(r"\b(placebos?|sham|dummy|vehicle)\b|\b(no|without|non)[ -]")


def words(text: str) -> Words:
    plain = "".join(sign for sign in unicodedata.normalize("NFKD", text) if not unicodedata.combining(sign))
    return tuple(re.findall(r"[^\W_]+", plain.casefold()))


class Lexicon:
    """A drug's own name beats another's synonym. A synonym that two drugs share means neither."""

    def __init__(self, drugs: Iterable[tuple[str, str, Iterable[str]]]) -> None:
        names: dict[Words, set[str]] = defaultdict(set)
        synonyms: dict[Words, set[str]] = defaultdict(set)
        for drug_id, name, others in drugs:
            names[words(name)].add(drug_id)
            for other in others:
                synonyms[words(other)].add(drug_id)
        self.ids = {key: min(ids) for key, ids in synonyms.items() if len(ids) == 1}
        self.ids |= {key: min(ids) for key, ids in names.items()}
        self.ids.pop((), None)

    def whole(self, name: str) -> str | None:
        """For a source's name of one drug. One with a route, such as "Timolol (ophthalmic)", is not the bare drug."""
        key = words(name)
        while key not in self.ids and len(key) > 1 and key[-1] in SALTS and key[-2] not in SALTS:
            key = key[:-1]
        return self.ids.get(key)

    def within(self, text: str) -> list[str]:
        """For free text such as "Warfarin sodium 5 mg": each drug named, by the longest name at each place."""
        if whole := self.whole(text):
            return [whole]
        found = []
        for part in re.split(r"[+;]| plus ", text.lower()):
            said, at, follows_drug = () if _NOT_THE_DRUG.search(part) else words(part), 0, False
            while at < len(said):
                runs = (said[at : at + size] for size in range(min(_LONGEST_NAME, len(said) - at), 0, -1))
                run = next((run for run in runs if run in self.ids and len("".join(run)) >= _SHORTEST_IN_TEXT), ())
                is_salt = set(run or said[at : at + 1]) <= SALTS and (follows_drug or len(run) < 2)
                found += [self.ids[run]] if run and not is_salt else []
                follows_drug = bool(run) or (is_salt and follows_drug)
                at += len(run) or 1
        return list(dict.fromkeys(found))
