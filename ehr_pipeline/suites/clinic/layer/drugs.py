"""What the layer does to a patient's drugs: starts and stops that only notes know of, and a history of fills."""

from datetime import date, timedelta

from ehr_pipeline.suites.clinic.layer.draft import Draft, Row
from ehr_pipeline.suites.clinic.value_sets import CLASS_OF, CLASSES

_GIVEN_FOR = {
    "anticoagulant": ("afib", "vte"),
    "antiplatelet": ("heart_attack", "stroke"),
    "statin": ("diabetes", "heart_attack", "stroke"),
    "ras_blocker": ("hypertension", "ckd", "heart_failure"),
    "beta_blocker": ("heart_failure", "heart_attack", "afib"),
    "diuretic": ("heart_failure",),
}
_STRENGTHS = {"allopurinol": (100, 300), "montelukast": (10,), "gabapentin": (100, 300)}
_STARTED_ELSEWHERE = 4
"""How many of a class's first ingredients an outside prescriber may start."""


def add_drugs(draft: Draft) -> None:
    """Add starts, stops and fills. Call it after `add_diagnoses`, since a drug is likelier where it has a reason."""
    for drug_class in CLASSES:
        rows = draft.records.get(drug_class, [])
        if drug_class == "refilled":
            if not rows and draft.happens(0.55):
                _add_fills(draft)
        elif running := [row for row in rows if row["status"] == "active"]:
            _change(draft, drug_class, draft.random.choice(running), rows)
        else:
            _start(draft, drug_class, rows)


def _word(draft: Draft, drug: str, class_words: tuple[str, ...] = ()) -> str:
    """What a note calls a drug: its ingredient, a word for its class or, twice as often, each of its brands."""
    return draft.random.choice((drug, *CLASSES[CLASS_OF[drug]].drugs[drug] * 2, *class_words))


def _another(draft: Draft, drug_class: str, rows: list[Row]) -> str | None:
    """An ingredient of a class that the patient has never had, if there is one."""
    had = {row["drug"] for row in rows}
    others = [drug for drug in list(CLASSES[drug_class].drugs)[:_STARTED_ELSEWHERE] if drug not in had]
    return draft.random.choice(others) if others else None


def _change(draft: Draft, drug_class: str, row: Row, rows: list[Row]) -> None:
    """Stop a running prescription, and perhaps take it up again or switch to another of its class."""
    drug, day = row["drug"], draft.day_after(rows[-1]["day"])
    if not (day and row["is_sure"] and draft.happens(0.5)) or " / " in row["description"]:
        return
    is_only_one = {each["drug"] for each in rows} == {drug}
    word = _word(draft, drug, CLASSES[drug_class].in_notes if is_only_one else ())
    stop = draft.tell("stopped", drug, day=day, word=word, holds=draft.happens(0.75))
    later, other = draft.day_after(day), _another(draft, drug_class, rows)
    if stop.holds and later and draft.happens(0.25):
        draft.tell("resumed", drug, day=later, word=_word(draft, drug), may_be_withdrawn=True)
    elif stop.holds and later and other and draft.happens(0.35):
        stop.word = _word(draft, drug)
        draft.tell("started", other, day=later, word=_word(draft, other), may_be_withdrawn=True)
    else:
        stop.may_be_withdrawn = True


def _start(draft: Draft, drug_class: str, rows: list[Row]) -> None:
    """Perhaps start a drug of a class that the patient is not on, and perhaps stop it again."""
    known = {*draft.records, *(fact.subject for fact in draft.facts if fact.kind == "diagnosed")}
    has_reason = not known.isdisjoint(_GIVEN_FOR.get(drug_class, ()))
    drug = _another(draft, drug_class, rows)
    if not (drug and draft.happens(0.55 if has_reason else 0.14)):
        return
    day = draft.day_in_past(1000)
    start = draft.tell("started", drug, day=day, word=_word(draft, drug), holds=draft.happens(0.7))
    if start.holds and (later := draft.day_after(day)) and draft.happens(0.3):
        draft.tell("stopped", drug, day=later, word=_word(draft, drug), may_be_withdrawn=True)
    else:
        start.may_be_withdrawn = True


def _add_fills(draft: Draft) -> None:
    """Add one drug's fills, which overlap, leave gaps and change name. Some are filed twice, or never collected."""
    random = draft.random
    drug = random.choice(sorted(_STRENGTHS))
    names, start = (drug, drug, *CLASSES["refilled"].drugs[drug]), draft.day_in_past(1100, 500)
    fills: list[tuple[date, str]] = []
    while start < draft.today:
        stop = start + timedelta(random.choice((30, 60, 90, 90)))
        description = f"{random.choice(names)} {random.choice(_STRENGTHS[drug])} MG Oral Tablet"
        row = {"start": f"{start} 09:00:00", "stop": f"{stop} 09:00:00", "status": "ended", "description": description}
        row |= {"code": description.lower(), "code_system": "text"}
        fill_id = draft.add("medications", row)
        if draft.happens(0.12):
            draft.tell("duplicate", drug, day=start, record_id=draft.add("medications", row))
        else:
            fills.append((start, fill_id))
        gaps = (random.randint(-14, 0), random.randint(1, 25), random.randint(36, 120))
        start = stop + timedelta(random.choices(gaps, weights=(5, 3, 1))[0])
    if len(fills) > 2 and draft.happens(0.7):
        day, fill_id = random.choice(fills[1:][-5:])
        word = _word(draft, drug)
        draft.tell("uncollected", drug, day=day, record_id=fill_id, word=word, may_be_withdrawn=True)
