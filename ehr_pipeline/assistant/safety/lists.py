"""Reading the entries of a list of drugs, allergies or conditions as mentions."""

import re
from collections.abc import Iterator
from dataclasses import replace

from ehr_pipeline.assistant.safety import cues, english, prose
from ehr_pipeline.assistant.safety.mentions import Mention, Status
from ehr_pipeline.assistant.safety.orders import Order
from ehr_pipeline.assistant.safety.sentences import VARIANTS
from ehr_pipeline.assistant.safety.table import DrugTable, Substance, misspelt, prose_words, scan
from ehr_pipeline.assistant.safety.verdict import Situation

_ITEMS = re.compile(r"(?i)(?:[,;&+]|\band\b|\bor\b|\bexcept\b|\bbut\b)(?![^()]*\))")
_ABOUT_AN_ALLERGY = cues.pattern(cues.REACTION + "|" + cues.any_of("no, none, nil, nkda, nka, severe, mild, childhood"))


def of_situation(table: DrugTable, situation: Situation, source: str) -> list[Mention]:
    found = [each for text in situation.drugs for each in drug(table, text, source, "taken")]
    found += [each for text in situation.allergies for each in allergy(table, text, source)]
    found += [each for text in situation.conditions for each in condition(table, text, source)]
    return found


def drug(table: DrugTable, text: str, source: str, status: Status) -> Iterator[Mention]:
    """The drugs in an entry such as "Coumadin 5mg". A word that may be a further drug makes the entry unknown too."""
    found, left = _substances(table, text)
    for substance in found:
        yield Mention("drug", substance.name, status, source, substance, quote=text)
    if not found or any(len(word) > 2 and (word in VARIANTS or not english.is_everyday(word)) for word in left):
        yield Mention("drug", text[:120], status, source, quote=text)


def ordered(table: DrugTable, order: Order, source: str) -> list[Mention]:
    """The drugs of an order."""
    status: Status = "proposed" if order.gives else "stopped" if order.action == "stop" else "avoided"
    return [replace(each, order=order) for each in drug(table, order.drug, source, status)]


def condition(table: DrugTable, text: str, source: str) -> list[Mention]:
    """The table's conditions that an entry names, and its measures."""
    if text in table.conditions.values():
        return [Mention("condition", text, "present", source, quote=text)]
    return [
        each
        for each in prose.read(table, text, source, is_document=True).mentions
        if not each.is_a_substance and not each.is_unknown
    ]


def unread_conditions(table: DrugTable, text: str) -> list[str]:
    """The items of a typed entry that name no condition of the table, even where another item does."""
    if not condition(table, text, ""):
        return [text]
    items = re.split(r"(?i)[;&+]|\band\b", text) if text not in table.conditions.values() else []
    return [item.strip() for item in items if item.strip() and not condition(table, item, "")]


def allergy(table: DrugTable, text: str, source: str) -> Iterator[Mention]:
    """The drugs in an entry of a list of allergies, and an unknown mention for each item that is not understood."""
    listed = Mention("allergy", "", "reacted to", source, quote=text)
    read = [each for each in prose.read(table, text, source).mentions if each.kind == "allergy"]
    denied = {each.name for each in read} - {each.name for each in read if each.status != "denied"}
    for item in filter(str.strip, _ITEMS.split(text)):
        found, left = _substances(table, item)
        for substance in found:
            status: Status = "denied" if substance.name in denied else "reacted to"
            yield replace(listed, name=substance.name, substance=substance, status=status)
        said = prose_words(item)
        allergens = {word for start, end, _ in scan(said, table.other_allergens) for word in said[start:end]}
        is_understood = found or allergens or _ABOUT_AN_ALLERGY.search(" ".join(said) + " ")
        if not is_understood or any(len(word) > 4 and not english.is_word(word) for word in set(left) - allergens):
            yield replace(listed, name=item.strip()[:120])


def _substances(table: DrugTable, text: str) -> tuple[list[Substance], list[str]]:
    """The drugs that an entry names or nearly spells, and its words that are no drug, salt or form."""
    said, found, used = prose_words(text), list[Substance](), set[int]()
    spans = list(scan(said, table.names))
    for start, end, substances in spans:
        is_salt = len(spans) > 1 and all(word in table.forms for word in said[start:end]) and end - start == 1
        if not is_salt:
            found += substances
        used.update(range(start, end))
    left = [word for at, word in enumerate(said) if at not in used and word not in table.forms and word.isalpha()]
    return found + [substance for word in left for substance in misspelt(table, word)], left
