"""From a patient's facts to their notes."""

import re
from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta
from random import Random

from ehr_pipeline.suites.clinic.layer import references, sentences
from ehr_pipeline.suites.clinic.layer.draft import Draft
from ehr_pipeline.suites.clinic.layer.facts import UNWRITTEN, Fact
from ehr_pipeline.suites.clinic.value_sets import CLASS_OF, SCALES, SETS

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_PRONOUNS = {
    "F": {"he": "she", "He": "She", "his": "her", "His": "Her", "him": "her", "hers": "hers"},
    "M": {"he": "he", "He": "He", "his": "his", "His": "His", "him": "him", "hers": "his"},
}
_NOTES_OF_NO_FACT = 3
_CAN_BE_REDATED = ("result", "diagnosed", "started", "stopped", "done", "attended")
_TAKES_NO_STAND_IN = re.compile(r"(?:'s|\{day\}) \{thing\}|\{thing\} (?:alert|fill)")
_WORDS = {
    table: sorted(
        word
        for members in SETS.values()
        if members.table == table
        for word in (*members.in_notes, *(name for drug, brands in members.drugs.items() for name in (drug, *brands)))
    )
    for table in references.STAND_INS
}


def with_stand_in(phrase: str) -> str:
    """The phrase as it reads with "that drug" in place of a name."""
    return re.sub(r"\b(?:[Tt]he|[Aa]) \{thing\}", "{thing}", phrase)


def write_notes(draft: Draft) -> None:
    """Add the notes that tell of a patient's facts. A day has at most one, so that a day names a note."""
    by_day: dict[date, list[Fact]] = defaultdict(list)
    for fact in draft.facts:
        if fact.kind not in UNWRITTEN:
            fact.noted = fact.noted or draft.soon_after(fact.until or fact.day or draft.day_in_past(1500))
            by_day[fact.noted].append(fact)
    for _ in range(_NOTES_OF_NO_FACT):
        by_day.setdefault(draft.day_in_past(1500), [])
    writer = Writer(draft, set(by_day))
    for day, facts in sorted(by_day.items()):
        writer.write_with_sequels(day, facts)


class Writer:
    """Writes one patient's notes, and keeps track of the days that have one."""

    def __init__(self, draft: Draft, taken: set[date]) -> None:
        self._draft, self._random, self._taken = draft, draft.random, taken
        self._pronouns = _PRONOUNS[draft.patient["gender"]]

    def write_with_sequels(self, day: date, facts: list[Fact]) -> None:
        """Add a note, and now and then a later one that amends it, withdraws it, or only seems to."""
        shown, roll = list(facts), self._random.random()
        may_be_withdrawn = all(fact.may_be_withdrawn for fact in facts)
        later = self._free_day(day, 1) if facts and roll < 0.5 else None
        is_withdrawn = False
        if later and may_be_withdrawn and roll < 0.2:
            self._write_about(day, later, references.ABOUT_A_NOTE["withdrawn"])
            last = self._free_day(later, 1) if roll < 0.07 else None
            if last:
                self._write_about(day, last, references.ABOUT_A_NOTE["restored"])
            is_withdrawn = last is None
        elif later and may_be_withdrawn and roll < 0.42 and len(facts) == 1 and facts[0].holds:
            shown = [self._misreported(facts[0], day, later)]
        elif later and roll > 0.38:
            self._write_about(day, later, references.NO_CHANGE)
        note_id = self.write(day, self._statements(shown, day))
        for fact in facts:
            fact.note_id, fact.holds = note_id, fact.holds and not is_withdrawn

    def write(self, day: date, statements: list[str], patient_id: str | None = None) -> str:
        """Add a note with these sentences among others that state nothing, and give its id."""
        random = self._random
        thing = random.choice(random.choice(list(_WORDS.values())))
        aside = random.choice(references.ASIDES) + random.choice(references.ASIDE_ENDS) + "."
        when = _when(day - timedelta(random.randint(0, 90)), day, random)
        middle = [*statements, self._filled(aside, thing=thing, when=when)]
        random.shuffle(middle)
        framing = random.choice((sentences.OPENINGS, sentences.SMALL_TALK)), sentences.CLOSINGS
        opening, closing = (self._filled(random.choice(each), number=random.randint(5, 60)) for each in framing)
        note = {"date": f"{day} 12:00:00", "title": random.choice(sentences.TITLES)}
        note |= {"text": " ".join([opening, *middle, closing]), "patient_id": patient_id or self._draft.patient["id"]}
        return self._draft.add("notes", note)

    def statement(self, fact: Fact, noted: date, stand_in: str = "") -> str:
        """A sentence that states a fact, or that only looks as if it did where the fact does not hold."""
        kind = "relative_of_no_age" if fact.kind == "relative" and fact.value is None else fact.kind
        phrases = (sentences.STATEMENTS if fact.holds else sentences.LOOKALIKES)[kind]
        if stand_in:
            phrases = tuple(with_stand_in(each) for each in phrases if not _TAKES_NO_STAND_IN.search(each))
        parts = {"thing": stand_in or fact.word, "who": fact.detail, "age": f"{fact.value or 0:.0f}"}
        if fact.day:
            parts |= {"day": _date(fact.day, self._random), "when": _when(fact.day, noted, self._random)}
        if fact.until:
            parts["until"] = _date(fact.until, self._random)
        if fact.subject in SCALES and fact.value is not None:
            parts |= {"value": _measured(fact, fact.value), "other": _measured(fact, fact.value * 0.9)}
        return self._filled(self._random.choice(phrases), **parts)

    def _statements(self, facts: list[Fact], day: date) -> list[str]:
        """The sentences for a note's facts. A lone fact often only points to its subject in an earlier note's list."""
        listed = self._free_day(day, -1) if len(facts) == 1 and facts[0].word and self._draft.happens(0.5) else None
        if not listed:
            return [self.statement(fact, day) for fact in facts]
        [fact], random = facts, self._random
        table = SETS[CLASS_OF.get(fact.subject, fact.subject)].table
        items = [fact.word, *random.sample([word for word in _WORDS[table] if word != fact.word], random.randint(2, 3))]
        random.shuffle(items)
        self.write(listed, [self._filled(f"{random.choice(references.LISTS)}: {'; '.join(items)}.")])
        places = [name for name, at in references.PLACES.items() if at < len(items) and items[at] == fact.word]
        place = random.choice(places)
        lead_in = f"{random.choice(references.LEAD_INS)} the {place} {random.choice(references.ITEMS)}"
        statement = self.statement(fact, day, random.choice(references.STAND_INS[table]))
        return [f"{lead_in} in {self._note(listed, day)}. {statement}"]

    def _misreported(self, fact: Fact, noted: date, later: date) -> Fact:
        """The fact with a wrong figure or date, which a later note puts right."""
        if fact.kind == "result" and fact.value and self._draft.happens(0.5):
            self._write_about(noted, later, references.ABOUT_A_NOTE["refigured"], value=_measured(fact, fact.value))
            return replace(fact, value=fact.value * self._random.choice((0.7, 0.8, 1.2, 1.3)))
        if fact.kind in _CAN_BE_REDATED and fact.day:
            self._write_about(noted, later, references.ABOUT_A_NOTE["redated"], until=_date(fact.day, self._random))
            return replace(fact, day=fact.day - timedelta(self._random.randint(30, 500)))
        return fact

    def _write_about(self, day: date, later: date, phrases: tuple[str, ...], **parts: str) -> None:
        self.write(later, [self._filled(self._random.choice(phrases), note=self._note(day, later), **parts)])

    def _note(self, day: date, noted: date) -> str:
        """How a later note names the note of a day."""
        random = self._random
        if self._draft.happens(0.3):
            return f"the {random.choice(references.NOTES)} of {_date(day, random)}"
        return f"the {random.choice(references.NOTES)} {random.choice(references.WRITTEN)} {_when(day, noted, random)}"

    def _free_day(self, near: date, direction: int) -> date | None:
        """Take a random day up to 60 days after (1) or before (-1) another. None if it has a note or is yet to come."""
        day = near + timedelta(direction * self._random.randint(1, 60))
        if day > self._draft.today or day in self._taken:
            return None
        self._taken.add(day)
        return day

    def _filled(self, phrase: str, **parts: object) -> str:
        text = phrase.format(**self._pronouns, **parts)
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
    if ago in range(14, 64, 7) and random.random() < 0.7:
        return f"exactly {ago // 7} weeks ago"
    if ago <= 60 and random.random() < 0.6:
        return {0: "today", 1: "yesterday"}.get(ago, f"{ago} days ago")
    if day.year == noted.year and random.random() < 0.3:
        return f"on {day.day} {MONTHS[day.month - 1]} this year"
    return f"on {_date(day, random)}"
