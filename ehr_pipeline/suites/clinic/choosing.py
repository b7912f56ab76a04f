"""Which of a template's candidates are asked: fair ones, with different answers, that a hasty reader gets wrong."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from ehr_pipeline.suites.clinic import truth
from ehr_pipeline.suites.clinic.candidates import Candidate
from ehr_pipeline.suites.clinic.mentions import Register
from ehr_pipeline.suites.clinic.template import Template
from ehr_pipeline.workspace.content import digest

_OF_A_PATIENT, _OF_A_CLINIC, _OF_AN_AUDIT = 3, 4, 20
_ENOUGH_TRAPS = 2
_MISLED_BY = {"notes": (truth.WITHOUT_NOTES, truth.CREDULOUS), "untidy": (truth.UNTIDIED,)}
"""The hasty readings that an obstacle should lead to a wrong answer."""

Naming = Literal["usual", "former surname", "ambiguous"]


@dataclass(frozen=True)
class Chosen:
    """A candidate that is asked, and how its question names the patient."""

    candidate: Candidate
    naming: Naming = "usual"


def most_questions(template: Template) -> int:
    """The most questions that a template gives. The harder its kind, the more it gives."""
    if template.is_audit:
        return _OF_AN_AUDIT
    return _OF_A_CLINIC if template.total else _OF_A_PATIENT


def choose(candidates: list[Candidate], register: Register, seed: int) -> list[Chosen]:
    """The questions that one template gives. The rarer kinds are taken first, and ordinary ones fill the rest."""
    fair = sorted((each for each in candidates if each.is_fair), key=lambda each: _rank(each, seed))
    if not fair:
        return []
    template = fair[0].template
    chosen: list[Chosen] = []

    def take(most: int, is_wanted: Callable[[Candidate], bool], naming: Naming = "usual") -> None:
        """Add up to `most` wanted candidates, each with a new answer, and with new parameters where possible."""
        goal = min(len(chosen) + most, most_questions(template))
        for may_repeat in (False, True):
            for each in fair:
                others = [other.candidate for other in chosen]
                if len(chosen) < goal and is_wanted(each) and _is_new(each, others, may_repeat):
                    chosen.append(Chosen(each, naming))

    def has_answer(each: Candidate) -> bool:
        return each.answer() is not None

    def has_namesake(each: Candidate) -> bool:
        return has_answer(each) and any(row["id"] in register.layered for row in register.namesakes(each.whom))

    if template.category == "patient":
        take(1, lambda each: _is_ambiguous(each, fair, register), "ambiguous")
        take(1, lambda each: has_answer(each) and each.whom in register.second_ids, "former surname")
        take(2, has_namesake)
    take(1, lambda each: not has_answer(each))
    take(most_questions(template), has_answer)
    return chosen


def _rank(candidate: Candidate, seed: int) -> tuple[bool, int, str]:
    """A candidate's sort key: first those with their template's chief obstacle, and then those with most traps."""
    template = candidate.template
    chief = _MISLED_BY.get(template.category, ())
    lacks_chief = bool(chief) and not any(map(candidate.differs, chief))
    order = digest(seed, template.name, candidate.whom, candidate.parameters)
    return lacks_chief, -min(candidate.traps, _ENOUGH_TRAPS), order


def _is_new(candidate: Candidate, others: list[Candidate], may_repeat: bool) -> bool:
    """Whether a candidate repeats no other's answer or patient, nor their parameters unless it `may_repeat` them."""
    for other in others:
        has_same_answer = other.answer() == candidate.answer()
        if other is candidate or has_same_answer or (other.whom == candidate.whom and not candidate.template.total):
            return False
        if not may_repeat and other.parameters == candidate.parameters:
            return False
    return True


def _is_ambiguous(candidate: Candidate, fair: list[Candidate], register: Register) -> bool:
    """Whether a namesake of the same sex and year has another answer, so that nothing tells which of them is meant."""
    patient = register.patients[candidate.whom]
    alike = {
        row["id"]
        for row in register.namesakes(candidate.whom)
        if all(row[column] == patient[column] for column in ("last_name", "birth_year", "gender"))
    }
    if not alike or candidate.answer() is None:
        return False
    rivals = [each.answer() for each in fair if each.whom in alike and each.parameters == candidate.parameters]
    return any(answer not in (None, candidate.answer()) for answer in rivals)
