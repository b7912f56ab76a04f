"""Writing the bank: choose candidates on the smallest tier, take counts from each tier, and put them into words."""

from dataclasses import replace
from pathlib import Path

from ehr_pipeline.questions import gold
from ehr_pipeline.questions.bank import Bank, not_asked
from ehr_pipeline.questions.gold import Candidate
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.template import Parameters, Template
from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.suites.clinic import working_tables
from ehr_pipeline.suites.clinic.templates import CATEGORIES
from ehr_pipeline.suites.clinic.templates.premises import UNANSWERABLE
from ehr_pipeline.suites.clinic.wording import Wording, obstacles

_FROM_A_TEMPLATE = 8
_FROM_A_FALSE_PREMISE = 5
_LONGEST_LIST = 8
_NOTHING_CLEAR = "no record makes a question with one defensible answer"

_NOT_ASKED_ABOUT = """
    SELECT patient_id FROM stories UNION SELECT id FROM subjects WHERE coalesce(gender, '') NOT IN ('M', 'F')"""
"""A story's notes may overrule the other records. The wordings and the formulas know two sexes."""


def write_questions(smallest: Tier, tier: Tier, stories: Path, seed: int) -> Bank:
    """The tier's questions, each followed by its twin, and notes on what is not asked."""
    chosen: list[tuple[str, Candidate]] = []
    left_out = {}
    with working_tables.charts(smallest, stories) as charts, working_tables.everyone(smallest) as everyone:
        has_row = gold.probe(charts)
        for category, templates in CATEGORIES.items():
            for template in templates:
                lack = template.lack(has_row)
                found = [] if lack else _choose(template, charts, everyone, seed)
                chosen += [(category, candidate) for candidate in found]
                if not found:
                    left_out[template.name] = lack or _NOTHING_CLEAR
    questions: list[Question] = []
    doubtful = 0
    with working_tables.everyone(tier) as db:
        wording = Wording(db)
        for category, candidate in chosen:
            answered = gold.answered(db, candidate)
            if answered.answer is None and candidate.template.candidates:
                doubtful += 1
            else:
                questions += _with_twin(category, answered, wording)
    notes = not_asked(left_out)
    if doubtful:
        notes.append(f"Counts not asked at tier {tier.size:,}, where some patients may or may not count: {doubtful}.")
    return Bank(questions, notes)


def _choose(template: Template, charts: engine.Connection, everyone: engine.Connection, seed: int) -> list[Candidate]:
    """A template's questions, with at most one about each patient."""
    if template.candidates:
        found = [gold.answered(everyone, each) for each in gold.candidates(everyone, template)]
    else:
        left_out = {patient_id for (patient_id,) in charts.execute(_NOT_ASKED_ABOUT).fetchall()}
        found = [
            each
            for each in gold.candidates(charts, template)
            if "noted" in each.parameters or each.parameters.get("patient_id") not in left_out
        ]
    is_unanswerable = template in UNANSWERABLE
    by_patient: dict[object, Candidate] = {}
    for place, each in enumerate(gold.queue(found if is_unanswerable else filter(_has_an_answer, found), seed)):
        by_patient.setdefault(each.parameters.get("patient_id", place), each)
    return list(by_patient.values())[: _FROM_A_FALSE_PREMISE if is_unanswerable else _FROM_A_TEMPLATE]


def _has_an_answer(candidate: Candidate) -> bool:
    """Whether there is a gold, and one that fits on an answer's line."""
    if isinstance(candidate.answer, list):
        return len(candidate.answer) <= _LONGEST_LIST and not any(";" in item for item in candidate.answer)
    return candidate.answer is not None


def _with_twin(category: str, candidate: Candidate, wording: Wording) -> tuple[Question, Question]:
    template = candidate.template
    question_id = f"clinic-{candidate.question_id}"
    parameters = wording.completed(candidate.parameters)
    *earlier, last = _said(template, question_id, wording.spoken(parameters, question_id)).splitlines()
    question = replace(
        candidate.question(category, last, parameters, wording.spellings(parameters, candidate.names)),
        id=question_id,
        earlier=tuple(earlier),
        supporting_ids=candidate.ids[: gold.COHORT_IDS],
        obstacles=obstacles(parameters, bool(earlier)),
    )
    phrases, spelled_out = wording.plain(parameters, question_id)
    plain = replace(template, wordings=(template.plain,)) if template.plain else template
    stem = _said(plain, question_id, phrases)
    twin = replace(question, id=f"{question_id}-plain", question=f"{stem} {spelled_out}".strip(), stem=stem)
    return question, replace(twin, earlier=(), obstacles=(), twin_of=question_id, on_request=True)


def _said(template: Template, question_id: str, phrases: Parameters) -> str:
    """The question's text. Its choices are offered as in speech, unless the wording has them."""
    text, offer = replace(template, choices=()).worded(question_id, phrases), " or ".join(template.choices)
    return text[0].upper() + text[1:] + ("" if offer in text else f" {offer.capitalize()}?")
