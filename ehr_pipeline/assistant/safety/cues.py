"""The words around a name that say what is meant by it. Model-written, for English.

The patterns read a `Sentence`'s words, each of which has one space after it.
"""

import re
from typing import Literal

Cue = Literal["allergy", "reaction", "tolerated", "taken", "had", "stopped", "stop", "order", "avoid", "no"]
"""What the words around a drug's name say of it.

`had` is a past dose that may not have been the last. `stopped` has happened, and `stop` is to happen.
"""


def any_of(choices: str) -> str:
    """A pattern for one of these words or phrases, which are parted by commas, with the space after it."""
    return "(?:(?:" + "|".join(" ".join(choice.split()) for choice in choices.split(",")) + ") )"


def pattern(text: str) -> re.Pattern[str]:
    """The text compiled as a pattern that matches only from the start of a word."""
    return re.compile(rf"(?<!\S)(?:{text})")


WORD = r"(?:[^\s,;:()]+ )"
PERSON = any_of("he, she, they, the patient, patient, pt, this patient")
_HIM = any_of("him, her, them, the patient, patient, pt")
NEGATION = any_of("""
    no, not, never, non, without, denies, denied, deny, denying, neither, nor, nil, negative for, free of
""")
FILLER = any_of("""
    a, an, the, any, all, both, either, some, other, also, such as, like, including, especially, even, known, drug,
    oral, iv, im, topical, low, high, dose, doses, course, short, of, daily, regular, regularly, otc, possibly,
    probably, over the counter, long term, prn, baby, her, his, their, currently, \\d\\S*, mg, days?, weeks?, class,
    group
""")
DOSE = any_of("""
    \\d\\S*, mg, mcg, g, ml, units?, meq, mmol, iu, tabs?, tablets?, capsules?, oral, orally, po, iv, im, daily, once,
    twice, bid, tid, qid, qd, od, bd, tds, qds, qhs, prn, q, h, nightly, weekly, times, a day, v, vk, ds, xl, er, sr,
    hcl, sodium, potassium, hydrochloride, drugs?, class, group, based, containing, type, products?, pills?, agents?,
    medications?, therapy
""")
SCHEDULE = any_of("""
    daily, nightly, weekly, twice, once, prn, bid, tid, qid, qd, bd, tds, qds, qhs, po, every, times, q
""")
REACTION = any_of("""
    rash\\w*, hives, urticari\\w+, welts?, wheals?, itch\\w*, prurit\\w+, swell\\w*, swollen, puff(?:ed|s|y),
    anaphyla\\w+, angio\\w*dema, o?edema, wheez\\w+, bronchospasm, blister\\w*, peel\\w*, sjs, stevens johnson,
    necrolysis, dress, react\\w*, allerg\\w+, throat clos\\w+, throat tight\\w*, closed up, not breathe,
    (?:trouble|difficulty) breathing, short(?:ness)? of breath, breathless\\w*, collaps\\w+, shock, icu, intensive care,
    intubat\\w+, broke out, breaks? out, came out in, serum sickness, nausea, vomiting, side effects?, adverse,
    (?:nearly|almost) (?:died|killed)
""")
PAST = any_of("""
    past, previous\\w*, former\\w*, prior, history, ever, before, ago, last, stopped, discontinued, ended, until,
    inactive, completed, was, were, took, had, did, used to, (?:19|20)\\d\\d, all
""")
LONG_AGO = any_of("""
    years? (?:ago|back), yrs? ago, last year, (?:in|until) (?:19|20)\\d\\d, as an? (?:child|kid|baby|teen\\w*|infant),
    childhood, long ago, decades?, (?:[6-9]|1\\d|six|seven|eight|nine|ten|eleven|eighteen) months ago
""")
AGAIN = any_of("""
    restart\\w*, resum\\w+, back on, again, still, recommenc\\w+, went back, kept, never did, continu\\w+, since,
    leftover\\w*, left over
""")
TOLERATED = any_of(f"""
    tolerat(?:es|ed|ing), uneventful\\w*, (?:was|been|did|does|is) (?:fine|well|ok|okay),
    (?:no|without) (?:any )?(?:problems?|issues?|trouble|incident|difficulty|ill effects?|complications?),
    (?:no|without) (?:an? |any )?{REACTION[:-2]})
""")
CONTRAST = any_of("""
    but, however, although, though, yet, so, because, since, despite, given, due, while, whereas, therefore, when, if,
    unless, until, as, which, who, that, considering, owing, alongside, with, for, after, before
""")
EXCEPT = any_of("""
    except(?: for| to)?, other than, apart from, aside from, besides, save for, bar, (?<=[\\x2c;] )only(?: to)?, beyond,
    but(?: for| to)?
""")

_ALLERGY = "(?:allerg(?:y|ies|ic)|anaphyla\\w+|hypersensitiv\\w+|intoleran\\w+|sensitiv\\w+|adrs?)"
_TAKES = any_of("tak(?:es|ing), took, given, got, gets, had, has, on, receiv\\w+, start\\w+, us(?:ed|es|ing), tried")
_MAY = any_of("can, could, may, should, must")
_EXPOSED = f"{PERSON}?{any_of('is, was, has, had')}?{_TAKES}?"
_MEDICINES = any_of("meds?, medications?, medicines?, drugs?, prescriptions?, regimen, dhx")
_ARE = any_of(":, includes?, are, is, were, list :, listed :")

BEFORE: dict[Cue, re.Pattern[str]] = {
    "allergy": pattern(
        rf"{_ALLERGY} (?!rhinitis|conjunctivitis|asthma|disposition|dermatitis)(?:reactions? )?(?:\( {WORD}{{1,4}}\) )?"
        rf"(?:{WORD}{{0,3}}(?:to |{_ARE}))?(?:: )?"
        rf"|(?:can not|could not|unable to|does not|did not|not able to) {any_of('take, have, tolerate')}"
        rf"|react(?:s|ed|ions?) {WORD}?{any_of('to, with')}"
    ),
    "reaction": pattern(
        rf"{REACTION}(?:(?!DRUG){WORD}){{0,6}}?"
        + any_of("""
            with, from, on, after, to, following, due to, when, whenever, caused by, time, within \\S+ \\S+ of
        """)
        + _EXPOSED
    ),
    "tolerated": pattern(
        any_of("tolerat(?:es|ed|ing), can tolerate")
        + f"|{any_of('no, never had an?y?')}{any_of('problems?, issues?, trouble')}{any_of('with, on, taking')}"
        + f"|{any_of('was, been, did, does')}{any_of('fine, well, ok')}{any_of('with, on')}"
    ),
    "taken": pattern(
        any_of("""
            takes, taking, (?:remains|maintained|stable|established|is|now|still|back|been) on, on, uses, using,
            receiv(?:es|ing), gets, (?:re)?started(?: on| taking)?, began(?: taking)?, commenced(?: on)?, resumed,
            added, continues(?: on| to take| taking)?, (?:anticoagulated|treated|managed|controlled) (?:with|on),
            is prescribed, (?:switched|changed|moved)(?: \\S+)?(?: from DRUG)? to, current, active, existing, home
        """)
        + rf"|{_MEDICINES}{_ARE}|{any_of('does, did, is, has')}(?:not |{PERSON}){WORD}?{any_of('take, use, receive')}"
    ),
    "had": pattern(
        any_of("""
            took, had, taken, received, got, tried, used, gave(?: him| her)?, prescribed, (?:was|were|been) given,
            (?:was|were) (?:previously |once )?(?:on|taking|treated with)
        """)
    ),
    "stopped": pattern(
        any_of("""
            (?:stopped|quit|finished|ceased|discontinued)(?: taking| using)?, completed, held, off,
            used to (?:take|be on|use), (?:previously|formerly)(?: on| took| taking)?,
            (?:switched|changed)(?: \\S+)? from, no longer (?:on|takes|taking|uses|using), ran out of
        """)
        + rf"|{any_of('past, previous, former, prior, stopped, discontinued, inactive, ended')}{_MEDICINES}?{_ARE}"
    ),
    "stop": pattern(
        any_of("""
            stop(?:ping)?(?: taking| using)?, hold(?:ing)?, discontinu(?:e|ing), pause, suspend, cancel, cease,
            taper off, (?:switch|change|transition)(?:ing)?(?: him| her)? from, replace,
            (?:switch|change|swap)(?= DRUG)
        """)
    ),
    "order": pattern(
        any_of("""
            (?:re)?start(?:ing)?, giv(?:e|ing), prescrib(?:e|ing), begin, try(?:ing)?, recommend\\w*, suggest\\w*,
            add(?:ing)?, use, take, consider(?:ing)?, continu(?:e|ing), resume, increase, reduce, offer, administer,
            initiat(?:e|ing), commence, order, dispense, needs?, wants?, request(?:s|ing)?, ask(?:s|ing) for, prefer,
            choose, rx(?: :)?, plan(?: :| is| for)?, refill, renew, apply, (?:what|how) about,
            (?:options?|choices?) (?:are|is|:)
        """)
        + rf"|{any_of('treat, proceed, go, go ahead, cover, manage, load')}{_HIM}?{any_of('with, for')}"
        + rf"|{any_of('put, start, keep, place')}{_HIM}on |{any_of('switch, change, swap')}{WORD}{{0,2}}to "
        + rf"|{_MAY}(?:not )?{PERSON}?{WORD}?{any_of('have, get, receive, be on, be given')}"
    ),
    "avoid": pattern(
        any_of("""
            avoid\\w*(?: giving| using| taking| prescribing| use of)?, withhold\\w*, instead of, rather than, skip,
            omit, (?:safer|better) than, preferred (?:to|over), in place of,
            (?:steer|stay|keep) (?:clear of|away from|off), (?:advise|recommend) against, alternative to,
            contraindicated :, contraindications? (?:to|:), refrain from \\w+
        """)
    ),
    "no": pattern(any_of("no, not, non, without, denies, never, neither")),
}
"""The cues that stand before a name. The one that ends nearest counts, and of two that end together, the longer."""

_IS = any_of("is, are, was, were, has been, have been, would be, will be, should be, remains?, seems?")
_CAUSED = any_of("""
    gave, gives?, has given, caus\\w+, makes?, made, trigger\\w+, provok\\w+, br(?:ings|ought), le(?:d|ads) to,
    result(?:s|ed) in, put, sent, landed, left, induced, produced, set off
""")
AFTER: dict[Cue, re.Pattern[str]] = {
    "allergy": re.compile(rf"(?:\( )?(?:{_ALLERGY}|reaction|induced) (?!to |test\w* (?!pos)|: {FILLER}*DRUG )"),
    "tolerated": re.compile(
        rf"{_IS}?(?:well )?tolerated "
        rf"|(?:has |have )?{any_of('never, did not, does not')}(?:give |given |cause |{_CAUSED})"
    ),
    "reaction": re.compile(
        rf"(?:, )?(?:which |that |both |all |once |previously |always |has )*"
        rf"(?:{_CAUSED}{WORD}{{0,5}}|[:(] {WORD}{{0,2}})"
        rf"{REACTION}"
    ),
    "no": re.compile(rf"{_IS}?(?:never|not) {any_of('started, taken, prescribed, given, filled')}|: (?:no|none) $"),
    "avoid": re.compile(
        rf": avoid (?=$|[,;:(])|(?:: )?(?:{_IS}?(?:\w+ly )?"
        rf"{any_of('contraindicated, out(?! of), off the table, best avoided, to be avoided')}"
        rf"|{_IS}{any_of('unsafe, dangerous, a bad idea, a poor choice, ruled out, not for (?:him|her)')}"
        rf"|{_IS}not {any_of('recommended, advised, safe, an option, appropriate, suitable, indicated')}"
        rf"|{any_of('should, must, can')}(?:be avoided |not be {any_of('given, used, prescribed, taken')}))"
    ),
    "stopped": re.compile(
        rf"(?:[,:(] )?(?:which )?{_IS}?(?:now |recently )?"
        + any_of("""
            stopped, discontinued, held, on hold, ended, completed, finished, ceased, withdrawn, inactive, past
        """)
    ),
    "order": re.compile(
        rf"(?:instead (?!of )|{_IS}{FILLER}?(?:\w+ly )?"
        + any_of("""
            fine, safe\\w*, ok, okay, recommended, option, indicated, preferred, reasonable, appropriate, good, best,
            first line, suitable, acceptable
        """)
        + rf"|{any_of('should, can, may, could, will')}be {any_of('given, started, used, taken, added, tried')})"
    ),
    "taken": re.compile(
        rf"(?:[,:(] )?{_IS}?(?:recently |just )?"
        + any_of("(?:re)?started, added, active, current, ongoing, since, users?, continues")
    ),
}
"""The cues that stand right after a name and its dose. The first that matches counts."""
CAUSED = re.compile(_CAUSED)
A_REACTION, A_NEGATION = pattern(REACTION), pattern(NEGATION)
