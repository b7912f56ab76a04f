"""From a patient's facts to their notes."""

from collections import defaultdict
from datetime import date, timedelta
from random import Random

from ehr_pipeline.suites.clinic.layer import sentences
from ehr_pipeline.suites.clinic.layer.draft import Draft
from ehr_pipeline.suites.clinic.layer.facts import UNWRITTEN, Fact
from ehr_pipeline.suites.clinic.value_sets import SCALES

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_PRONOUNS = {
    "F": {"he": "she", "He": "She", "his": "her", "His": "Her", "him": "her", "hers": "hers"},
    "M": {"he": "he", "He": "He", "his": "his", "His": "His", "him": "him", "hers": "his"},
}
_WITHDRAWN = 0.14
"""The share of the notes that can be withdrawn and are."""
_NOTES_OF_NO_FACT = 3


def write_notes(draft: Draft) -> None:
    """One note for each day on which something is noted, so that a day names a note."""
    by_day: dict[date, list[Fact]] = defaultdict(list)
    for fact in draft.facts:
        if fact.kind not in UNWRITTEN:
            fact.noted = fact.noted or draft.soon_after(fact.until or fact.day or draft.day_in_past(1500))
            by_day[fact.noted].append(fact)
    for _ in range(_NOTES_OF_NO_FACT):
        by_day.setdefault(draft.day_in_past(1500), [])
    withdrawals = _withdrawals(draft, by_day)
    for day, facts in sorted(by_day.items()):
        write_note(draft, day, facts)
    for withdrawal in withdrawals:
        assert withdrawal.day and withdrawal.noted
        write_note(draft, withdrawal.noted, [withdrawal])
        for fact in by_day[withdrawal.day]:
            fact.holds = False
    draft.facts += withdrawals


def _withdrawals(draft: Draft, by_day: dict[date, list[Fact]]) -> list[Fact]:
    found, taken = [], set(by_day)
    for day, facts in sorted(by_day.items()):
        if all(fact.may_be_withdrawn for fact in facts) and draft.happens(_WITHDRAWN):
            later = day + timedelta(draft.random.randint(1, 45))
            if later <= draft.today and later not in taken:
                taken.add(later)
                found.append(Fact("withdrawn", day=day, noted=later))
    return found


def write_note(draft: Draft, day: date, facts: list[Fact], patient_id: str | None = None) -> None:
    random, pronouns = draft.random, _PRONOUNS[draft.patient["gender"]]

    def filler(choices: tuple[str, ...]) -> str:
        return random.choice(choices).format(**pronouns, number=random.randint(5, 60))

    middle = [_statement(fact, day, pronouns, random) for fact in facts] + [filler(sentences.SMALL_TALK)]
    random.shuffle(middle)
    text = " ".join([filler(sentences.OPENINGS), *middle, filler(sentences.CLOSINGS)])
    note = {"date": f"{day} 12:00:00", "title": random.choice(sentences.TITLES), "text": text}
    note_id = draft.add("notes", note | {"patient_id": patient_id or draft.patient["id"]})
    for fact in facts:
        fact.note_id = note_id


def _statement(fact: Fact, noted: date, pronouns: dict[str, str], random: Random) -> str:
    kind = "relative_of_no_age" if fact.kind == "relative" and fact.value is None else fact.kind
    phrase = random.choice((sentences.STATEMENTS if fact.holds else sentences.LOOKALIKES)[kind])
    parts = {"thing": fact.word, "who": fact.detail, "age": f"{fact.value or 0:.0f}"}
    if fact.day:
        parts |= {"day": _date(fact.day, random), "when": _when(fact.day, noted, random)}
    if fact.until:
        parts["until"] = _date(fact.until, random)
    if fact.subject in SCALES and fact.value is not None:
        parts |= {"value": _measured(fact, fact.value), "other": _measured(fact, fact.value * 0.9)}
    text = phrase.format(**pronouns, **parts)
    return text[0].upper() + text[1:]


def _measured(fact: Fact, value: float) -> str:
    scale = SCALES[fact.subject]
    if fact.unit == scale.unit:
        return f"{value:.{scale.digits}f} {scale.unit}".replace(" %", "%")
    return f"{(value - scale.offset) / scale.factor:.{scale.other_digits}f} {scale.other_unit}"


def _date(day: date, random: Random) -> str:
    month = MONTHS[day.month - 1]
    spellings = (day.isoformat(), f"{day.day} {month} {day.year}", f"{month} {day.day}, {day.year}")
    return random.choice((*spellings, f"{day.day}-{month[:3]}-{day.year}"))


def _when(day: date, noted: date, random: Random) -> str:
    """A day as it is said in passing: by its date, or counted back from the note."""
    ago = (noted - day).days
    if ago <= 14 and random.random() < 0.7:
        return {0: "today", 1: "yesterday"}.get(ago, f"{ago} days ago")
    if day.year == noted.year and random.random() < 0.3:
        return f"on {day.day} {MONTHS[day.month - 1]} this year"
    return f"on {_date(day, random)}"
