"""Routes and frequencies as clinicians write them, from any source's words. What is not recognised is kept as it is."""

import re

ROUTES = {
    "IV": r"iv( ?(drip|bolus|push|piggyback|infusion|pca|pb|p))?|intravenous(ly)?( .*)?|by vein|47625008",
    "PO": r"po|oral(ly)?|by mouth|per os|swallow(, oral)?|26643006",
    "NG": r"ng( tube)?|nasogastric( tube)?|127492001",
    "SC": r"sc|sq|sub ?(q|cut)|subcutaneous(ly)?|34206005",
    "IM": r"im|intramuscular(ly)?|78421000",
    "SL": r"sl|sublingual(ly)?|37839007",
    "PR": r"pr|rectal(ly)?|per rectum|37161004",
    "inhaled": r"ih|inh|neb|inhaled|inhalation|nebuli[sz](ed|ation)|respiratory( tract)?|447694001|18679011000001101",
    "topical": r"tp|top|topical(ly)?|6064005",
    "transdermal": r"td|transdermal|45890007",
    "nasal": r"nu|nas|(intra)?nasal|46713006",
    "ophthalmic": r"o[dsu]|(left|right|both|each) eyes?|ophthalmic|54485002",
    "otic": r"a[dsu]|(left|right|both|each) ears?|otic|10547007",
    "vaginal": r"vg|pv|vaginal(ly)?|16857009",
    "epidural": r"ed|epidural|404820008",
    "intradermal": r"id|intradermal|372464004",
}
"""Each route, with its other spellings and its SNOMED code."""

_FREQUENCIES = {
    "once": r"once|one time|x ?1|1x",
    "daily": r"(once |1 time )?(daily|a day|per day)|every day|qd|qday|1 per 1 d",
    "BID": r"bid|bd|(twice|two times|2 times) (daily|a day|per day)|2 per 1 d",
    "TID": r"tid|tds|(three|3) times (daily|a day|per day)|3 per 1 d",
    "QID": r"qid|qds|(four|4) times (daily|a day|per day)|4 per 1 d",
    "every morning": r"qam|every morning",
    "at bedtime": r"q?hs|at bedtime|nightly",
    "every other day": r"qod|every other day|1 per 2 d",
    "weekly": r"(once )?(weekly|a week)|every week|1 per 1 wk|1 per 7 d",
    "monthly": r"(once )?(monthly|a month)|every month|1 per 1 mo",
}
_HOURLY = re.compile(r"(?:q ?|every |1 per )(\d+) ?(?:h|hrs?|hours?)")
_AS_NEEDED = re.compile(r"(?i)[ ,:]*\b(prn|as needed)$")


def route(written: str) -> str:
    """The usual name of a route. Alternatives keep their slash, as in "PO/NG"."""
    names = [_name_in(ROUTES, re.sub(r"(?i) (route|use)\b.*", "", part)) for part in written.split("/")]
    return "/".join(filter(None, names)) if all(names) else written.strip()


def frequency(written: str) -> str:
    """The usual name of a frequency, such as "BID" or "q6h PRN"."""
    regular, as_needed = _AS_NEEDED.subn("", written.strip())
    hours = _HOURLY.fullmatch(_plain(regular))
    name = f"q{hours[1]}h" if hours else _name_in(_FREQUENCIES, regular) or regular
    return f"{name} PRN".strip() if as_needed else name


def in_words(dose: float | None, unit: str | None, route: str | None, frequency: str | None) -> str:
    """A dosage as it is written on an order, such as "500 mg PO BID". It is empty if nothing of it is known."""
    amount = () if dose is None else (f"{dose:.15g}", unit)
    return " ".join(filter(None, (*amount, route, frequency)))


def _name_in(spellings: dict[str, str], written: str) -> str | None:
    return next((name for name, pattern in spellings.items() if re.fullmatch(pattern, _plain(written))), None)


def _plain(written: str) -> str:
    return " ".join(re.sub(r"\.0\b|\.(?!\d)", "", written.lower()).split())
