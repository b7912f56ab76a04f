"""Writing the bank: choose candidates on the smallest tier, take their gold from each tier, and put them into words."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ehr_pipeline.questions import gold
from ehr_pipeline.questions.bank import Bank, not_asked
from ehr_pipeline.questions.gold import Candidate
from ehr_pipeline.questions.labs import labs_of
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import share_out
from ehr_pipeline.questions.template import Caveat, Parameters, Template
from ehr_pipeline.questions.terms import is_container
from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.suites.ehr.glossary import Glossary
from ehr_pipeline.suites.ehr.templates import CATEGORIES, Category
from ehr_pipeline.workspace.errors import EhrError

_LIST_SIZES = range(2, 13)
_NOTHING_CLEAR = "no record makes a clear, non-trivial question"


@dataclass(frozen=True)
class _Choice:
    """What is asked in one category."""

    category: Category
    candidates: list[Candidate]
    caveats: dict[str, list[Caveat]]
    """The sentences that the data calls for, by template name."""
    left_out: dict[str, str]
    """Why a template is not asked, by its name."""


def write_questions(smallest: Tier, tier: Tier, seed: int) -> Bank:
    """The tier's questions, and notes on each template that is not asked and each category that is short."""
    labs = labs_of(smallest)
    with gold.charts(smallest, labs) as charts, gold.cohorts(smallest, labs) as cohorts:
        choices = list(_choose(charts, cohorts, seed))
    with gold.cohorts(tier, labs) as db:
        glossary = Glossary.of(db, labs)
        questions = [
            _question(choice, gold.answered(db, candidate), glossary, smallest)
            for choice in choices
            for candidate in choice.candidates
        ]
    return Bank(questions, _notes(choices, smallest))


def _choose(charts: engine.Connection, cohorts: engine.Connection, seed: int) -> Iterator[_Choice]:
    has_row = gold.probe(cohorts)
    lacks_something = any(template.lack(has_row) for category in CATEGORIES for template in category.templates)
    for category in CATEGORIES:
        templates = category.templates + (category.stand_ins if lacks_something else ())
        queues, caveats, left_out = [], {}, {}
        for template in templates:
            lack = template.lack(has_row)
            found = [] if lack else _usable(template, category, charts, cohorts)
            if not found:
                left_out[template.name] = lack or _NOTHING_CLEAR
            queues.append(gold.queue(found, seed))
            caveats[template.name] = [each for each in template.caveats if has_row(each.query)]
        chosen = sorted(share_out(queues, category.count), key=lambda candidate: templates.index(candidate.template))
        yield _Choice(category, chosen, caveats, left_out)


def _usable(
    template: Template, category: Category, charts: engine.Connection, cohorts: engine.Connection
) -> list[Candidate]:
    if not template.candidates:
        found = gold.candidates(charts, template)
        return list(filter(_is_fair, found)) if category.answerable else found
    found = gold.candidates(cohorts, template)
    if template.form == "list":
        return [each for each in found if _has_three_names(gold.answered(cohorts, each))]
    return found


def _is_fair(candidate: Candidate) -> bool:
    """Whether a candidate's answer makes a good question.

    A list must be neither one item nor a page of them, and must make nobody list "Bag" among a patient's drugs.
    A number must not be zero, of which 10% means nothing.
    """
    answer = candidate.answer
    if isinstance(answer, list):
        return len(answer) in _LIST_SIZES and not any(";" in item or is_container(item) for item in answer)
    return answer not in (None, 0)


def _has_three_names(ranking: Candidate) -> bool:
    """Whether a top three can be written down. Codes of two systems may have one name."""
    return _is_fair(ranking) and isinstance(ranking.answer, list) and len(ranking.answer) == 3


def _question(choice: _Choice, candidate: Candidate, glossary: Glossary, smallest: Tier) -> Question:
    template = candidate.template
    parameters = _completed(candidate.parameters, glossary, smallest)
    phrases = glossary.phrases(dict(template.defaults) | parameters)
    text = template.worded(candidate.question_id, phrases, choice.caveats[template.name])
    text = text if parameters.get("patient_name") else text[0].upper() + text[1:]
    return candidate.question(choice.category.name, text, parameters, glossary.spellings)


def _completed(chosen: Parameters, glossary: Glossary, smallest: Tier) -> Parameters:
    """The parameters that make a question's id, with those that follow from them."""
    parameters = chosen | {"as_of": smallest.as_of.isoformat()}
    if "patient_name" in chosen:
        _check_absent(chosen, glossary)
    elif "patient_id" in chosen:
        patient = glossary.patients[chosen["patient_id"]]
        parameters |= {"patient_name": patient.name, "as_of": patient.as_of}
    if chosen.get("lab") in glossary.labs:
        parameters["unit"] = glossary.labs[chosen["lab"]].unit
    return parameters


def _check_absent(invented: Parameters, glossary: Glossary) -> None:
    """Raise if the data has a patient with the id or the name of one that a question invents."""
    patient_id, name = invented["patient_id"], invented["patient_name"]
    has_namesake = name and any(patient.name == name for patient in glossary.patients.values())
    if patient_id in glossary.patients or has_namesake:
        raise EhrError(
            f"A question invents the patient {name or patient_id}, but the data has one. Use another --seed."
        )


def _notes(choices: list[_Choice], smallest: Tier) -> list[str]:
    notes = not_asked({name: reason for choice in choices for name, reason in choice.left_out.items()})
    refilled = [choice.category.name for choice in choices if choice.left_out and choice.candidates]
    if refilled:
        notes.append(f"Other templates take the place of those, as far as they can, in {', '.join(refilled)}.")
    for choice in choices:
        for name, count in Counter(each.template.name for each in choice.candidates).items():
            if 2 * count > choice.category.count:
                notes.append(f"One template, {name}, gives {count} of the questions in {choice.category.name}.")
        if len(choice.candidates) < choice.category.count:
            notes.append(
                f"The category {choice.category.name} has {len(choice.candidates)} of its {choice.category.count} "
                f"questions: tier {smallest.size:,} has too few records that make a clear, non-trivial one."
            )
    return notes
