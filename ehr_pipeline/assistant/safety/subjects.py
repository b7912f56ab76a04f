"""Whose a drug, an allergy or a condition is: the patient's, or someone else's."""

import re
from collections.abc import Sequence

from ehr_pipeline.assistant.safety.cues import PERSON, WORD, any_of, pattern
from ehr_pipeline.assistant.safety.mentions import Subject
from ehr_pipeline.assistant.safety.sentences import Sentence

MAY_BE_ANOTHERS = "it may be another person's"

_WOMEN = "mother, mum, mom, sister, wife, daughter, aunt, grandmother, grandma, niece, girlfriend, granddaughter"
_MEN = "father, dad, brother, husband, son, uncle, grandfather, grandpa, nephew, boyfriend, grandson"
_RELATIVE = any_of(
    f"{_WOMEN}, {_MEN}, sisters, brothers, parents?, siblings?, cousins?, twin, partner, spouse, friend, neighbou?r, "
    "roommate, flatmate, carer, caregiver, colleague, relatives?, family(?: members?)?"
)
_OWNER = any_of("her, his, their, the patient, patient, pt, the, an?, both, one")
_KIND = any_of("older, younger, elder, little, twin, late, maternal, paternal, identical, strong, positive, no, own")
_CLAUSE = r"(?:^|(?<=[,;:(] )|(?<=\band )|(?<=\bbut )|(?<=\bthough )|(?<=\balthough )|(?<=\bbecause )|(?<=\bwhile ))"
_AS_SUBJECT = re.compile(
    rf"{_CLAUSE}(?:it is |only )?(?P<mine>my |our )?{_OWNER}{{0,2}}(?:\d+ years? old )?{_KIND}*(?P<who>{_RELATIVE})"
    rf"|(?<!\S){_RELATIVE}(?:, )?who "
)
_REPORTS = pattern(
    any_of("""
        says?, said, reports?, reported, tells?, told, states?, stated, recalls?, remembers?, mention\\w+, notes?,
        notic\\w+, confirms?, thinks?, believes?, insists?, adds?, warns?, brought, brings, called, rang, asks?, wants?,
        g[ai]ves?, giving, given, here, present, bedside, him, them, according
    """)
)
_BACK_TO_PATIENT = pattern(rf"{PERSON}|herself |himself |; |(?:, |but )(?:now |currently |presents |here )")
_OWNER_AFTER = re.compile(
    rf"{WORD}{{0,4}}?(?:{any_of('in, for, is, was, are, belongs? to')}|\( ){_OWNER}{{0,2}}{_KIND}*{_RELATIVE}"
)
_SHARED = pattern(
    any_of("""
        so (?:is|does|has|did|was), too, as well, also, same, likewise, as (?:is|does|has|did), shar\\w+, borrow\\w+,
        both of them, they both, like (?:her|his), similar\\w*, inherited,
        (?:takes?|taking|took|uses|using) (?:it|them|some), but (?:s?he|the patient) (?:is|does|has|was)(?! not| no),
        hers, helps? (?:him|her)self
    """)
)
_WITH_THE_PATIENT = pattern(rf"{PERSON}and ")
_RELATIVE_IS_TREATED = pattern(
    rf"{any_of('can, could, should, may, give, prescribe, treat, start, safe for, ok for')}{_OWNER}{{1,2}}{_RELATIVE}"
)
_GENDERS = {"she": pattern(any_of(_WOMEN)), "he": pattern(any_of(_MEN))}


def subject_of(sentences: Sequence[Sentence], number: int, at: int) -> tuple[Subject, str]:
    """The subject of the word at a place of one sentence, and any doubt. A doubtful one is taken as the patient's."""
    sentence = sentences[number]
    before, after = sentence.before(at), sentence.after(at + 1)
    relatives = list(_AS_SUBJECT.finditer(before))
    if not relatives:
        if not _OWNER_AFTER.match(after):
            return "patient", MAY_BE_ANOTHERS if _continues_a_relative(sentences, number) else ""
        since = ""
    else:
        since = before[relatives[-1].end() :]
        if _BACK_TO_PATIENT.search(since) or _WITH_THE_PATIENT.search(before):
            return "patient", ""
        if _REPORTS.search(since):
            return "patient", ""
        # After a comma, notes leave the patient unsaid: "Mother has asthma, allergic to penicillin".
        is_a_new_clause = re.search(r", (?!DRUG |ALLERGEN |and |who )\w", since) is not None
        if relatives[-1]["mine"] or is_a_new_clause or re.search(r"\b(her|his|their) ", since):
            return "patient", MAY_BE_ANOTHERS
    nearby = after + "".join(each.after(0) for each in sentences[number + 1 : number + 2])
    if _SHARED.search(since + nearby) or any(_RELATIVE_IS_TREATED.search(each.after(0)) for each in sentences):
        return "patient", MAY_BE_ANOTHERS
    return "other", ""


def _continues_a_relative(sentences: Sequence[Sentence], number: int) -> bool:
    """Whether a sentence's pronoun may mean a relative, as in "His wife came too. She takes warfarin"."""
    pronoun = sentences[number].said[:1]
    if not number or not pronoun or pronoun[0] not in _GENDERS:
        return False
    previous = sentences[number - 1].after(0)
    relative = _AS_SUBJECT.match(previous)
    owner = "his " if pronoun[0] == "she" else "her "
    return bool(relative and previous.startswith(owner) and _GENDERS[pronoun[0]].search(relative[0]))
