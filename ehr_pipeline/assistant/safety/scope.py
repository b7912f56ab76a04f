"""Which cue governs a name in its sentence, and whether it is negated."""

import re
from dataclasses import dataclass, replace

from ehr_pipeline.assistant.safety import cues
from ehr_pipeline.assistant.safety.cues import CONTRAST, DOSE, FILLER, NEGATION, WORD, Cue, any_of, pattern
from ehr_pipeline.assistant.safety.sentences import Sentence

_JOIN = any_of("and, or, nor, plus, as well as")
_SEPARATOR = re.compile(rf"(?<!\S)(?:[,;(] |{_JOIN}|DRUG |ALLERGEN )")
_BRACKETS = re.compile(r"\( [^()]*\) ")
_ONLY_FILLERS = re.compile(rf"(?:{FILLER}|{DOSE}|to |: )*")
_CONTRAST = pattern(CONTRAST)
_LISTED_NEXT = re.compile(rf"(?:(?:, |{_JOIN})+{FILLER}*(?:DRUG|ALLERGEN) {DOSE}*)+(?:\) )?")
_OWN_DOSE = re.compile(rf"(?:{DOSE}|DRUG |\( (?:DRUG |{DOSE}|such as |or |and |, )*\) |\) )*")
_EXCEPTION = pattern(rf"(?:, )?{cues.EXCEPT}(?:{FILLER}|DRUG |ALLERGEN |, |{_JOIN})*$")

_NOT_THIS_ALLERGY = pattern(r"allerg\w+ to (?:DRUG |ALLERGEN |, |and |or )+(?:but |, )not (?:to )?$")
_TREATING = pattern(
    any_of("treat\\w*, reduc\\w+, reliev\\w+, manag\\w+, control\\w*, eas\\w+, settl\\w+, cover\\w*, for")
)

_BETWEEN = any_of("""
    an?, any, known, history, of, prior, previous, past, documented, recorded, reported, true, drug, medication, had,
    have, has, having, been, be, being, ever, currently, current, presently, now, yet, actually, evidence, signs?,
    active, personal, significant, chronic, acute, severe, diagnosed, with, suffer, from, to, ALLERGEN, or, food, other,
    for
""")
_ITEM = rf"(?:(?!{CONTRAST}|and ){WORD}){{1,4}}"
_NEGATED = pattern(rf"{NEGATION}(?:{_ITEM}(?:, {_ITEM}){{0,6}}(?:, )?n?or )?{_BETWEEN}{{0,6}}$")
_DENIED_LIST = pattern(rf"{any_of('denies, denied, negative for')}{_ITEM}(?:, {_ITEM}){{0,6}}(?:, |, and |and )$")
_NEGATED_LIST = pattern(rf"{NEGATION}{_ITEM}(?:, {_ITEM}){{0,6}}, {_BETWEEN}{{0,3}}$")
_LIST_GOES_ON = re.compile(rf"{WORD}{{0,3}}(?:, {_ITEM}){{0,6}}(?:, )?n?or ")
_HEDGE = pattern(
    any_of("""
        if, whether, unsure, unclear, uncertain, thinks?, thought, believes?, wrong\\w*, incorrect\\w*, mistak\\w+
    """)
)


@dataclass(frozen=True)
class CueScope:
    """The cue that governs a name, if there is one, and how plainly it holds."""

    cue: Cue | None
    is_negated: bool = False
    is_clouded: bool = False
    """Whether a negation stands near, of which it is not plain what it denies."""
    is_listed: bool = False
    """Whether the cue stands at another item of the name's list."""
    rest: str = ""
    """The words after the name, its list and any cue that follows."""


def negation(before: str, after: str = "") -> tuple[bool, bool]:
    """Whether what follows the words `before` is plainly denied, and whether a negation in its clause clouds it."""
    before = before[-240:]
    found = _NEGATED.search(before) or (_LIST_GOES_ON.match(after) and _NEGATED_LIST.search(before))
    if not found and (before.endswith("and ") or re.match(rf"{WORD}{{0,3}}(?:, {_ITEM}){{0,6}}(?:, )?and ", after)):
        found = _DENIED_LIST.search(before)
    clause = re.split(r"(?<!\S)(?:[,;:(]|but|and|so) ", before[: found.start()] if found else before)[-1]
    is_clouded = cues.A_NEGATION.search(clause) is not None
    if found and (is_clouded or _HEDGE.search(clause)):
        return False, True
    return bool(found), is_clouded


def of(sentence: Sentence, at: int) -> CueScope:
    """The cue that governs the DRUG at this place."""
    before, after = sentence.before(at), _skip(_OWN_DOSE, sentence.after(at + 1))
    rest = _skip(_OWN_DOSE, _skip(_LISTED_NEXT, after))
    left, own = replace(_from_before(before), rest=rest), _from_after(before, after)
    if own.cue == "allergy":
        return own
    if (left.cue == "order" or (left.cue, own.cue) == ("no", "taken")) and not left.is_listed:
        return left
    if left.cue == "allergy" and not left.is_negated and own.cue in (None, "reaction", "avoid"):
        return left
    if own.cue and (left.cue, own.cue, left.is_listed) != ("taken", "order", False):
        return own
    shared = _from_after(before, rest)
    if shared.cue and (left.cue is None or (left.cue == "no" and shared.cue == "allergy")):
        return replace(shared, is_listed=True)
    return left


def _skip(skipped: re.Pattern[str], text: str) -> str:
    found = skipped.match(text)
    return text[found.end() :] if found else text


def _from_after(before: str, after: str) -> CueScope:
    """The cue in the words after a name."""
    for cue, wording in cues.AFTER.items():
        if found := wording.match(after):
            rest = after[found.end() :]
            if cue == "allergy":
                is_negated, is_clouded = negation(before)
                is_negated |= re.fullmatch(r": (no|none|denied|negative) ", rest) is not None
                return CueScope(cue, is_negated, is_clouded, rest=rest)
            if cue == "reaction" and cues.A_NEGATION.search(found[0]):
                return CueScope("tolerated", rest=rest)
            return CueScope(cue, rest=rest)
    return CueScope(None)


def _from_before(before: str) -> CueScope:
    """The cue in the words before a name."""
    exception = _EXCEPTION.search(before)
    if exception and (excepted := _excepted(before[: exception.start()], exception[0])):
        return excepted
    if _NOT_THIS_ALLERGY.search(before):
        return CueScope("allergy", is_negated=True)
    nearest = _nearest(before)
    if nearest is None:
        return CueScope(None)
    cue, found = nearest
    gap = before[found.end() :]
    pieces = _SEPARATOR.split(re.sub(r"\b(?!and |or )[a-z]+ ALLERGEN", "ALLERGEN", _BRACKETS.sub("", gap)))
    if not _governs(cue, found[0], gap, pieces):
        return CueScope(None)
    is_negated, is_clouded = (False, False) if cue == "no" else negation(before[: found.start()])
    if found[0] == "without " and cues.A_NEGATION.search(before[: found.start()]):  # "can not sleep without"
        return CueScope("taken")
    own_words = pieces[0] if found[0].startswith(("can not", "could not", "not able")) else found[0] + pieces[0]
    if cue in ("order", "taken") and " not " in found[0]:
        is_negated = True
    elif cue == "allergy" and re.search(r"\b(no|none|nil|nothing|anything)\b", own_words):
        return CueScope(None)
    elif cues.A_NEGATION.search(pieces[0]):
        is_clouded = True
    if is_negated and "," in gap and not re.search(r"\bn?or\b", gap):
        is_negated, is_clouded = False, True
    return CueScope(cue, is_negated, is_clouded, is_listed=len(pieces) > 1)


def _nearest(before: str) -> tuple[Cue, re.Match[str]] | None:
    found = [
        (cue, match)
        for cue, wording in cues.BEFORE.items()
        for match in wording.finditer(before)
        if not _is_spent(cue, match, before)
    ]
    return max(found, key=lambda each: (each[1].end(), -each[1].start()), default=None)


def _is_spent(cue: Cue, found: re.Match[str], before: str) -> bool:
    """Whether a cue is about something other than the next name.

    In "penicillin allergy, warfarin" the allergy belongs to the name before it. A rash that is treated with a drug is
    no reaction to it.
    """
    if cue == "reaction" and "with " in found[0]:
        return _TREATING.search(" ".join(before[: found.end()].split()[-8:])) is not None
    follows_a_name = before[: found.start()].endswith(("DRUG ", "ALLERGEN "))
    return cue == "allergy" and follows_a_name and not found[0].endswith(("to ", "with "))


def _governs(cue: Cue, said: str, gap: str, pieces: list[str]) -> bool:
    """Whether only the cue's own object, or a list of such objects, lies between it and the name."""
    first, own = pieces[0], pieces[-1]
    is_weak = cue in ("no", "had", "reaction") or (cue == "allergy" and len(said.split()) == 1) or said == "on "
    if is_weak and (not _ONLY_FILLERS.fullmatch(first) or re.match(r"[,;]|and ", gap)):
        return False
    if len(first.split()) > 6 or _CONTRAST.search(first.replace("such as ", "")):
        return False
    if len(pieces) == 1:
        return cue in ("order", "taken", "allergy") or len(first.split()) < 3 or bool(_ONLY_FILLERS.fullmatch(first))
    if not _ONLY_FILLERS.fullmatch(own) or (";" in gap and cue not in ("allergy", "taken")):
        return False
    if cue in ("taken", "order"):
        return True
    if cue == "no" and "," in gap and not re.search(r"\bn?or\b", gap):
        return False
    items = [piece for piece in pieces[1:-1] if not _ONLY_FILLERS.fullmatch(piece)]
    if cue == "allergy":
        return all(cues.A_REACTION.search(item) for item in items)
    return not items and "DRUG" in gap


def _excepted(before: str, exception: str) -> CueScope | None:
    """The cue of a name that is an exception: "No allergies except penicillin" affirms that allergy."""
    is_but = re.match(r"(, )?but ", exception) is not None
    if is_but and not re.search(r"\b(no \w+( \w+)?|nothing|anything|everything|none|all( DRUG)?) $", before):
        return None
    clause = re.split(r"(?<!\S); ", before)[-1]
    if re.search(r"\b(allerg|react|intoleran|sensitiv|tolerat|problem|fine)", clause):
        return CueScope("allergy")
    if re.search(r"\b(avoid|stop|hold|give|use|take|start)\b", clause) and not re.search(r"\b(does|did) not\b", clause):
        return CueScope("order" if re.search(r"\b(avoid|stop|hold|no|not|nothing)\b", clause) else "avoid")
    if re.search(r"\b(meds?|medic\w+|takes?|taking|on|nothing|tablets|pills|stopped|DRUG)\b", clause):
        return CueScope("taken")
    return CueScope(None)
