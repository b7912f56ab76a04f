"""Which notes a patient has: those that tell of their facts, and later ones that amend or withdraw them."""

from collections import defaultdict
from dataclasses import replace
from datetime import date, timedelta

from ehr_pipeline.suites.clinic.layer import references
from ehr_pipeline.suites.clinic.layer.draft import Draft
from ehr_pipeline.suites.clinic.layer.facts import UNWRITTEN, Fact
from ehr_pipeline.suites.clinic.layer.prose import Writer, measured, written_date

_CAN_BE_REDATED = ("result", "diagnosed", "started", "stopped", "done", "attended")
_CAN_BE_RENAMED = ("started", "stopped", "diagnosed", "allergic", "relative")
_SEQUELS = {"none": 40, "withdrawn": 12, "restored": 5, "amended": 28, "undone": 9, "no change": 6}
"""What later notes do to a note, and how often in a hundred."""


def write_notes(draft: Draft) -> None:
    """Add the notes that tell of a patient's facts. A day has at most one, so that a day names a note."""
    by_day: dict[date, list[Fact]] = defaultdict(list)
    for fact in draft.facts:
        if fact.kind not in UNWRITTEN:
            fact.noted = fact.noted or draft.soon_after(fact.until or fact.day or draft.day_in_past(1500))
            by_day[fact.noted].append(fact)
    by_day.setdefault(draft.day_in_past(1500), [])  # so that every patient has a note
    writer = Writer(draft, set(by_day))
    for day, facts in sorted(by_day.items()):
        shown, is_withdrawn = _write_sequels(draft, writer, day, facts)
        note_id = writer.write_facts(day, shown)
        for fact in facts:
            fact.note_id, fact.holds = note_id, fact.holds and not is_withdrawn


def _write_sequels(draft: Draft, writer: Writer, day: date, facts: list[Fact]) -> tuple[list[Fact], bool]:
    """Add the later notes about a note. Give its facts as it is to show them, and whether it ends up withdrawn."""
    [sequel] = draft.random.choices(list(_SEQUELS), list(_SEQUELS.values()))
    later = writer.free_day(day, 1) if facts and sequel != "none" else None
    if not later:
        return facts, False
    may_be_withdrawn = all(fact.may_be_withdrawn for fact in facts)
    if sequel == "withdrawn" and may_be_withdrawn:
        writer.write_about(day, later, references.ABOUT_A_NOTE["withdrawn"])
        return facts, True
    if sequel == "amended" and len(facts) == 1 and facts[0].holds:
        return [_misreported(draft, writer, facts[0], day, later)], False
    if sequel == "restored" and (last := writer.free_day(later, 1)):
        writer.write_about(day, later, references.ABOUT_A_NOTE["withdrawn"])
        writer.write_about(day, last, references.ABOUT_A_NOTE["restored"])
    elif sequel == "undone" and (last := writer.free_day(later, 1)):
        _write_wrong_change(draft, writer, facts, day, later)
        writer.write_about(later, last, references.ABOUT_A_NOTE["undone"])
    elif sequel == "no change":
        writer.write_about(day, later, references.NO_CHANGE)
    return facts, False


def _write_wrong_change(draft: Draft, writer: Writer, facts: list[Fact], noted: date, later: date) -> None:
    """Add a note that redates or withdraws a sound note, and that a third note is to undo."""
    fact = facts[0]
    if len(facts) == 1 and fact.kind in _CAN_BE_REDATED and fact.day and draft.happens(0.6):
        wrong = written_date(fact.day - timedelta(draft.random.randint(30, 500)), draft.random)
        writer.write_about(noted, later, references.ABOUT_A_NOTE["redated"], until=wrong)
    else:
        writer.write_about(noted, later, references.ABOUT_A_NOTE["withdrawn"])


def _misreported(draft: Draft, writer: Writer, fact: Fact, noted: date, later: date) -> Fact:
    """The fact with a wrong figure, name or date, which a later note puts right."""
    random, phrases = draft.random, references.ABOUT_A_NOTE
    if fact.kind == "result" and fact.value and draft.happens(0.5):
        writer.write_about(noted, later, phrases["refigured"], value=measured(fact, fact.value))
        return replace(fact, value=fact.value * random.choice((0.7, 0.8, 1.2, 1.3)))
    if fact.kind in _CAN_BE_RENAMED and draft.happens(0.45):
        writer.write_about(noted, later, phrases["renamed"], thing=fact.word)
        return replace(fact, word=writer.other_words(fact, 1)[0])
    if fact.kind not in _CAN_BE_REDATED or not fact.day:
        return fact
    if draft.happens(0.5):
        days = random.randint(5, 60)
        writer.write_about(noted, later, phrases["postponed"], number=str(days))
    else:
        days = random.randint(30, 500)
        writer.write_about(noted, later, phrases["redated"], until=written_date(fact.day, random))
    return replace(fact, day=fact.day - timedelta(days))
