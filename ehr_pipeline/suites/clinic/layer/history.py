"""What the layer adds to a patient's history: diagnoses, relatives, allergies, procedures, stays and clinics."""

from datetime import date, timedelta

from ehr_pipeline.suites.clinic.layer.draft import Draft, Row
from ehr_pipeline.suites.clinic.layer.sentences import CLOSE_KIN, OTHER_KIN
from ehr_pipeline.suites.clinic.value_sets import ALLERGENS, CONDITIONS, PROCEDURES
from ehr_pipeline.workspace.content import digest

CLINICS = {
    f"{tree} Street Clinic": digest("clinic", tree)[:16]
    for tree in ("Alder", "Birch", "Cedar", "Elm", "Hazel", "Linden", "Rowan", "Willow")
}
"""Each invented clinic's id, by its name."""
IN_FAMILIES = ("heart_attack", "stroke", "diabetes", "colon_cancer", "afib")
MISCODED = ("diabetes", "hypertension", "heart_failure", "afib", "stroke", "copd", "sleep_apnea")


def add_diagnoses(draft: Draft, concepts: dict[str, Row]) -> None:
    """Add diagnoses that were made elsewhere, ones that only look so, and ones that were coded in error.

    `concepts` has, for a condition that can be coded in error, the code that the data uses for it.
    """
    for name in CONDITIONS:
        rows, roll = draft.records.get(name), draft.random.random()
        if name == "colon_cancer":  # it would have to be told as cancer too
            continue
        if rows:
            earlier = rows[0]["day"] - timedelta(draft.random.randint(40, 700))
            noted = draft.soon_after(max(rows[-1]["day"], draft.day_in_past(1500)))
            if roll < 0.15 and earlier.year > draft.patient["birth_year"] + 18:
                draft.tell("diagnosed", name, day=earlier, noted=noted, may_be_withdrawn=True)
            elif roll > 0.93 and name in MISCODED:
                draft.tell("refuted", name, holds=False, noted=noted)
        elif roll < (0.14 if name in ("afib", "diabetes") else 0.07):
            _diagnose_elsewhere(draft, name)
        elif roll > 0.91:
            draft.tell("diagnosed", name, day=draft.day_in_past(1500), holds=False, may_be_withdrawn=True)
        elif roll > 0.87 and name in concepts:
            day = draft.day_in_past(1500, 60)
            row = concepts[name] | {"start": day, "status": "active", "encounter_id": draft.add_visit(day)}
            coded = draft.add("conditions", row)
            draft.tell("refuted", name, record_id=coded, noted=draft.day_after(day))


def _diagnose_elsewhere(draft: Draft, name: str) -> None:
    day = draft.day_in_past(1800)
    fact = draft.tell("diagnosed", name, day=day, noted=draft.soon_after(day))
    assert fact.noted
    if draft.happens(0.2) and (later := draft.day_after(fact.noted)):
        draft.tell("refuted", name, word=fact.word, noted=later)
    else:
        fact.may_be_withdrawn = True


def add_relatives(draft: Draft) -> None:
    for name in IN_FAMILIES:
        if not draft.happens(0.27):
            continue
        for kin in draft.random.sample((*CLOSE_KIN, *CLOSE_KIN, *OTHER_KIN), draft.random.choice((1, 1, 2))):
            if any(fact.detail == kin and fact.subject == name for fact in draft.facts):
                continue
            is_close = kin in CLOSE_KIN
            age = None if is_close and draft.happens(0.1) else draft.random.randint(38, 79)
            draft.tell("relative", name, detail=kin, value=age, holds=is_close, may_be_withdrawn=True)


def add_allergies(draft: Draft) -> None:
    for name in ALLERGENS:
        rows = draft.records.get(name)
        if rows:
            if draft.happens(0.6) and (later := draft.day_after(rows[-1]["day"])):
                draft.tell("delabelled", name, noted=later, holds=draft.happens(0.7), may_be_withdrawn=True)
        elif draft.happens(0.25 if name == "penicillin" else 0.12):
            day = draft.day_in_past(1500)
            fact = draft.tell("allergic", name, noted=day, holds=draft.happens(0.7))
            if fact.holds and draft.happens(0.3) and (later := draft.day_after(day)):
                draft.tell("delabelled", name, word=fact.word, noted=later, holds=draft.happens(0.7))
            else:
                fact.may_be_withdrawn = True


def add_procedures(draft: Draft) -> None:
    for name in PROCEDURES:
        is_likely = name == "colonoscopy" or "diabetes" in draft.records
        day, done = draft.day_in_past(1500), {row["day"] for row in draft.records.get(name, [])}
        if draft.happens(0.5 if is_likely else 0.15) and day not in done:
            draft.tell("done", name, day=day, holds=draft.happens(0.65), may_be_withdrawn=True)


def add_stays(draft: Draft) -> None:
    """Add transfers to the table, and stays and emergency visits elsewhere. None falls within another stay."""
    rows, random = draft.records.get("stays", []), draft.random
    spans = [(row["day"], row["stop"].date() if row["stop"] else row["day"] + timedelta(60)) for row in rows]

    def is_free(start: date, stop: date) -> bool:
        margin = timedelta(3)
        return stop + margin < draft.today and all(
            stop + margin < began or ended + margin < start for began, ended in spans
        )

    for row in rows[-3:]:
        nights = timedelta(random.randint(5, 9))
        if (
            row["stop"]
            and draft.happens(0.4)
            and is_free(row["stop"].date() + timedelta(4), (row["stop"] + nights).date())
        ):
            ward = row | {"start": row["stop"], "stop": row["stop"] + nights}
            draft.tell("transfer", "stays", day=row["stop"].date(), record_id=draft.add("encounters", ward))
            spans.append((row["stop"].date(), ward["stop"].date()))
    for probability in (0.45, 0.3):
        start = draft.day_in_past(1000)
        if spans and draft.happens(0.6) and (last := max(stop for _, stop in spans)) > draft.day_in_past(1500, 1400):
            start = last + timedelta(random.randint(4, 45))
        stop = start + timedelta(random.randint(2, 9))
        if draft.happens(probability) and is_free(start, stop):
            draft.tell("admitted", "stays", day=start, until=stop, holds=draft.happens(0.75), may_be_withdrawn=True)
            spans.append((start, stop))
    day, visits = draft.day_in_past(1000), {row["day"] for row in draft.records.get("emergency", [])}
    if draft.happens(0.35) and is_free(day, day) and day not in visits:
        draft.tell("attended", "emergency", day=day, may_be_withdrawn=True)


def add_clinics(draft: Draft) -> None:
    """Add a visit to some of the invented clinics, whose patients are therefore the same at every tier."""
    for clinic_id in CLINICS.values():
        if draft.happens(0.42):
            draft.add_visit(draft.day_in_past(700), clinic_id)
