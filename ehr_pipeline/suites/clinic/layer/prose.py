"""The wording of a patient's notes."""

import re
from datetime import date, timedelta
from random import Random

from ehr_pipeline.suites.clinic.layer import references, sentences
from ehr_pipeline.suites.clinic.layer.draft import Draft
from ehr_pipeline.suites.clinic.layer.facts import Fact
from ehr_pipeline.suites.clinic.layer.shorthand import as_jotted
from ehr_pipeline.suites.clinic.value_sets import CLASS_OF, SCALES, SETS

MONTHS = "January February March April May June July August September October November December".split()  # noqa: SIM905
_PRONOUNS = {
    "F": {"he": "she", "He": "She", "his": "her", "His": "Her", "him": "her", "hers": "hers"},
    "M": {"he": "he", "He": "He", "his": "his", "His": "His", "him": "him", "hers": "his"},
}
_WITH_AN_ASIDE, _WITH_EACH_COURTESY = 0.3, 0.5
_POINTS_TO_A_LIST, _PICKS_FROM_A_PAIR = 0.45, 0.5
"""The share of lone facts that point to an earlier note's list, and that of the others which pick from two names."""
_COPIED_FORWARD = 0.25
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


class Writer:
    """Writes one patient's notes, and keeps track of the days that have one."""

    def __init__(self, draft: Draft, taken: set[date]) -> None:
        self._draft, self._random, self._taken = draft, draft.random, taken
        self._pronouns = _PRONOUNS[draft.patient["gender"]]

    def write_facts(self, day: date, facts: list[Fact]) -> str:
        """Add the note that tells of these facts, and give its id. A list may come before it, and a copy after it."""
        pointing = self._pointing(facts, day)
        statements = [as_jotted(each, self._random) for each in pointing or self._statements(facts, day)]
        note_id = self._add(day, statements)
        if facts and not pointing and self._draft.happens(_COPIED_FORWARD):
            self._copy_forward(day, statements)
        return note_id

    def write(self, day: date, statements: list[str], patient_id: str | None = None) -> str:
        """Add a note with these sentences among others that state nothing, and give its id."""
        return self._add(day, [as_jotted(each, self._random) for each in statements], patient_id)

    def _add(self, day: date, jotted: list[str], patient_id: str | None = None) -> str:
        """Add a note whose chief sentences already have their shorthand and slips, and give its id."""
        random = self._random
        thing = random.choice(random.choice(list(_WORDS.values())))
        aside = random.choice(references.ASIDES) + random.choice(references.ASIDE_ENDS) + "."
        when = _when(day - timedelta(random.randint(0, 90)), day, random)
        said = list(jotted)
        if self._draft.happens(_WITH_AN_ASIDE):
            said.append(as_jotted(self._filled(aside, thing=thing, when=when), random))
        random.shuffle(said)
        if self._draft.happens(_WITH_EACH_COURTESY) or not said:
            said.insert(0, self._courtesy(random.choice((sentences.OPENINGS, sentences.SMALL_TALK))))
        if self._draft.happens(_WITH_EACH_COURTESY):
            said.append(self._courtesy(sentences.CLOSINGS))
        note = {"date": f"{day} 12:00:00", "title": random.choice(sentences.TITLES)}
        note |= {"text": " ".join(said), "patient_id": patient_id or self._draft.patient["id"]}
        return self._draft.add("notes", note)

    def _courtesy(self, phrases: tuple[str, ...]) -> str:
        return as_jotted(self._filled(self._random.choice(phrases), number=self._random.randint(5, 60)), self._random)

    def statement(self, fact: Fact, noted: date, stand_in: str = "") -> str:
        """A sentence that states a fact, or that only looks as if it did where the fact does not hold."""
        kind = "relative_of_no_age" if fact.kind == "relative" and fact.value is None else fact.kind
        phrases = (sentences.STATEMENTS if fact.holds else sentences.LOOKALIKES)[kind]
        if stand_in:
            phrases = tuple(with_stand_in(each) for each in phrases if not _TAKES_NO_STAND_IN.search(each))
        parts = {"thing": stand_in or fact.word, "who": fact.detail, "age": f"{fact.value or 0:.0f}"}
        if fact.day:
            parts |= {"day": written_date(fact.day, self._random), "when": _when(fact.day, noted, self._random)}
        if fact.day and fact.until:
            parts["until"] = written_date(fact.until, self._random)
            parts["number"] = str((fact.until - fact.day).days)
        if fact.subject in SCALES and fact.value is not None:
            parts |= {"value": measured(fact, fact.value), "other": measured(fact, fact.value * 0.9)}
        return self._filled(self._random.choice(phrases), **parts)

    def _copy_forward(self, day: date, jotted: list[str]) -> None:
        """Add a later note that repeats a note's sentences, in which "yesterday" still counts from the first note."""
        if later := self.free_day(day, 1):
            warning = self._filled(self._random.choice(references.PASTED), note=self._note(day, later))
            self._add(later, [" ".join([as_jotted(warning, self._random), *jotted])])

    def _statements(self, facts: list[Fact], day: date) -> list[str]:
        """The sentences for a note's facts. A lone fact often names its subject only as the former or the latter."""
        if not (len(facts) == 1 and facts[0].word and self._draft.happens(_PICKS_FROM_A_PAIR)):
            return [self.statement(fact, day) for fact in facts]
        [fact], random = facts, self._random
        names = [fact.word, *self.other_words(fact, 1)]
        random.shuffle(names)
        place = names.index(fact.word)
        if self._draft.happens(0.5):
            pick = random.choice(references.PICKS).format(side=references.SIDES[place])
        else:
            pick = random.choice(references.PASSES).format(side=references.SIDES[1 - place])
        statement = self.statement(fact, day, random.choice(references.STAND_INS[_table(fact)]))
        return [f"{self._filled(random.choice(references.PAIRS))}: {' and '.join(names)}. {pick} {statement}"]

    def other_words(self, fact: Fact, count: int) -> list[str]:
        """Random words for other things of the same table as a fact's subject."""
        synonyms = (fact.word, *SETS[CLASS_OF.get(fact.subject, fact.subject)].in_notes)
        others = [word for word in _WORDS[_table(fact)] if word not in synonyms]
        return self._random.sample(others, min(count, len(others)))

    def _pointing(self, facts: list[Fact], day: date) -> list[str]:
        """Often, a lone fact's sentences that only point to its subject in a list, whose note is added. Else none."""
        may_point = len(facts) == 1 and facts[0].word and self._draft.happens(_POINTS_TO_A_LIST)
        listed = self.free_day(day, -1) if may_point else None
        if not listed:
            return []
        [fact], random = facts, self._random
        items = [fact.word, *self.other_words(fact, random.randint(2, 3))]
        random.shuffle(items)
        self.write(listed, [self._filled(f"{random.choice(references.LISTS)}: {'; '.join(items)}.")])
        places = [name for name, at in references.PLACES.items() if at < len(items) and items[at] == fact.word]
        place = random.choice(places)
        lead_in = f"{random.choice(references.LEAD_INS)} the {place} {random.choice(references.ITEMS)}"
        statement = self.statement(fact, day, random.choice(references.STAND_INS[_table(fact)]))
        return [f"{lead_in} in {self._note(listed, day)}. {statement}"]

    def write_about(self, day: date, later: date, phrases: tuple[str, ...], **parts: str) -> None:
        """Add a note on the `later` day that says one of these phrases about the note of `day`."""
        self.write(later, [self._filled(self._random.choice(phrases), note=self._note(day, later), **parts)])

    def _note(self, day: date, noted: date) -> str:
        """How a later note names the note of a day."""
        random = self._random
        if self._draft.happens(0.3):
            return f"the {random.choice(references.NOTES)} of {written_date(day, random)}"
        return f"the {random.choice(references.NOTES)} {random.choice(references.WRITTEN)} {_when(day, noted, random)}"

    def free_day(self, near: date, direction: int) -> date | None:
        """Take a random day up to 60 days after (1) or before (-1) another. None if it has a note or is yet to come."""
        day = near + timedelta(direction * self._random.randint(1, 60))
        if day > self._draft.today or day in self._taken:
            return None
        self._taken.add(day)
        return day

    def _filled(self, phrase: str, **parts: object) -> str:
        text = phrase.format(**self._pronouns, **parts)
        return text[0].upper() + text[1:]


def _table(fact: Fact) -> str:
    return SETS[CLASS_OF.get(fact.subject, fact.subject)].table


def measured(fact: Fact, value: float) -> str:
    """A result with its unit, in the unit that the fact's note uses."""
    scale = SCALES[fact.subject]
    if fact.unit == scale.unit:
        return f"{value:.{scale.digits}f} {scale.unit}".replace(" %", "%")
    return f"{(value - scale.offset) / scale.factor:.{scale.other_digits}f} {scale.other_unit}"


def written_date(day: date, random: Random) -> str:
    """A date in one of its spellings."""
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
    return f"on {written_date(day, random)}"
