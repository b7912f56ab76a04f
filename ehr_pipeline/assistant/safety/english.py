"""Which words are English or medicine's own, so that any other can be taken for a drug that the table lacks."""

import re
from functools import cache

from ehr_pipeline.stores.tokens import names

_COMMON = 400
"""The least count in the word list of an everyday word. The list's drugs, such as "reserpine", are rarer."""
_BRITISH = (("our", "or"), ("ae", "e"), ("oe", "e"), ("is", "iz"), ("ys", "yz"), ("tre", "ter"), ("ll", "l"))
_AFFIXES = re.compile(r"^(?:non|un|re|pre|post|anti|co|multi|over|under|de|up|down|sub|peri)|(?:s|es|ed|ly|ing)$")
_MEDICAL = re.compile(
    r"""\w+(itis|osis|oses|iasis|emia|emic|uria|pathy|pathic|algia|ectomy|otomy|ostomy|scopy|graphy|gram|plasty|metry
        |penia|penic|pnea|pnoea|pneic|rrhea|rrhoea|rrhagia|ology|logic|oma|lysis|cardia|cardic|toxic|toxicity|tension
        |tensive|plasia|megaly|phagia|esthesia|therapy|cocc\w+|ation|ism|ity|ities|ally|ical|ular|ous|ness|ment|ive
        |ative|atory|ated|ing|ist|cytes?|phils?)s?
      |(hyper|hypo|cardio|neuro|nephro|hepato|gastro|musculo|osteo|pneumo|broncho|thrombo|immuno|intra)\w+""",
    re.VERBOSE,
)
_TECHNICAL = re.compile(
    r"\w{4,}tions?|\w{6,}(al|ic|oid|ia|ary|ases?|um|osa|ae|ions?|sis|ar|ies|ed)|(trans|retro|endo|sub|peri)\w{4,}"
)
"""Words that are mostly of anatomy and pathology.

Some brands look the same, so such a word is a drug only where one would stand.
"""
_JARGON = names("""
    meds inr egfr crcl nkda obs sats bpm mmhg mmol umol abx hx pmh pmhx fhx dob mrn resp neuro ortho gyn obgyn ecg ekg
    afib nstemi stemi hfref hfpef copd gerd covid workup followup preop postop outpatient inpatient troponin ferritin
    procalcitonin dimer lipase doppler holter legionella mycoplasma pseudomonas klebsiella pylori difficile coli aureus
    strep staph mrsa bnp probnp lfts tfts hba qtc spo nebs neb tabs tds qds qhs nocte mane subcut otc wbc rbc comorbid
    gravida para primip multip postpartum sjs dress nsr creat xray telehealth okay pt pts yrs wks mins hrs approx
    ra hd cbt ct mri cxr cbc bmp cmp tsh bp hr pt ot cpap npo ed icu us lytes gravis snomed loinc rxnorm synthea
""")


@cache
def _counts() -> dict[str, int]:
    from spellchecker import SpellChecker

    return SpellChecker().word_frequency.dictionary


def _count(word: str) -> int:
    """How often the word list has a word, in its British or its American spelling."""
    spellings = [word, *(word.replace(british, american) for british, american in _BRITISH)]
    return max(_counts().get(spelling, 0) for spelling in spellings)


def is_word(word: str) -> bool:
    """Whether a word is in the word list, however rare, or is made as medical words are."""
    is_listed = _count(word) > 0 or _count(re.sub("^(non|auto|un)", "", word)) > 0
    return is_listed or _TECHNICAL.fullmatch(word) is not None or is_everyday(word)


def is_everyday(word: str) -> bool:
    """Whether a word is common, or by its form no drug's name."""
    if word in _JARGON or _count(word) >= _COMMON or _MEDICAL.fullmatch(word):
        return True
    stem = _AFFIXES.sub("", word)
    return stem != word and len(stem) > 3 and _count(stem) >= _COMMON
