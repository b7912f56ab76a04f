"""Writing the bank: gold for every candidate, a choice among them, their wording, and their plain twins."""

import json
import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from random import Random

from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.records.patient_names import as_typed
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.suites.clinic import candidates, truth
from ehr_pipeline.suites.clinic.candidates import Candidate
from ehr_pipeline.suites.clinic.choosing import Chosen, choose, most_questions
from ehr_pipeline.suites.clinic.mentions import Mention, Register
from ehr_pipeline.suites.clinic.template import OBSTACLES
from ehr_pipeline.suites.clinic.templates import TEMPLATES
from ehr_pipeline.suites.clinic.templates.parts import ITS_PATIENTS
from ehr_pipeline.suites.clinic.twins import Hints
from ehr_pipeline.suites.clinic.value_sets import CLASS_OF, CLASSES, HELD_OUT, SCALES, SETS
from ehr_pipeline.workspace.content import digest

_WHOLE_CHART = "Go by the whole chart, notes included."
_NOTHING_FAIR = "the records make no question of it that has one defensible answer"
_TAKES_AN = re.compile(r"[aeiouAEIOU]|(?:NSAID|SSRI|MI|SCr|LDL)\b")
_WITH_NO_ARTICLE = {"diabetes", "hypertension", "heart_failure", "afib", "ckd", "copd", "sleep_apnea", "colon_cancer"}


def write_questions(tier: Tier, layer: Path, seed: int) -> Bank:
    """The questions in the order of their ids, which say nothing of them, and then their twins."""
    with truth.connect(tier, layer) as db:
        found = candidates.find(db, list(TEMPLATES.values()))
        register = Register(db)
        hints = Hints(db, register)
    chosen = {name: choose(own, register, seed) for name, own in found.items()}
    written = [each for own in chosen.values() for one in own for each in _with_twins(one, register, hints, seed)]
    written.sort(key=lambda question: (question.on_request, question.id))
    not_asked = {name: _NOTHING_FAIR for name, own in chosen.items() if not own}
    return Bank(written, _notes(layer, chosen), not_asked)


def _with_twins(chosen: Chosen, register: Register, hints: Hints, seed: int) -> Iterator[Question]:
    """A chosen candidate's question, and then a plain twin for each of its obstacles."""
    candidate, template = chosen.candidate, chosen.candidate.template
    name = digest(seed, template.name, candidate.whom, candidate.parameters, chosen.naming)
    random = Random(name)
    wording, terms = random.choice(template.wordings), _terms(candidate, random)
    mention = _mention(chosen, register, random)
    pronouns = {}
    if not template.total:
        is_female = register.patients[candidate.whom]["gender"] == "F"
        pronouns = {"he": "she", "his": "her"} if is_female else {"he": "he", "his": "his"}

    def asked(mention: Mention, terms: dict[str, str], hint: str = "") -> Question:
        is_ambiguous = chosen.naming == "ambiguous" and "id" not in mention.who
        phrases = _phrases(candidate, terms) | pronouns | {"patient": mention.text, "clinic": mention.text}
        text = wording.format(**phrases)
        parameters = candidate.parameters | {"who": mention.who}
        if is_ambiguous:
            parameters["is_ambiguous"] = True
        else:
            parameters["clinic" if template.total else "patient_id"] = candidate.whom
        return Question(
            id=f"clinic-{name[:10]}",
            category=template.category,
            template=template.name,
            question=" ".join(filter(None, (text[0].upper() + text[1:], *_rules(candidate), hint))),
            form=template.form,
            answer=None if is_ambiguous else candidate.answer(),
            supporting_ids=() if is_ambiguous or candidate.answer() is None else candidate.ids,
            choices=template.labels,
            aliases=_aliases(candidate, hints),
            parameters=parameters,
            tolerance=template.allowed_error(candidate.parameters),
        )

    used = {name: term for name, term in terms.items() if _is_in(name, wording, candidate)}
    obstacles = ("patient",) if chosen.naming == "ambiguous" else _obstacles(candidate, mention, used)
    question = replace(asked(mention, terms), obstacles=obstacles)
    yield question
    for obstacle in obstacles:
        if obstacle == "patient":
            twin = asked(register.by_id(candidate.whom), terms)
        else:
            plain = {name: _plain_name(name) for name in terms} if obstacle.endswith("words") else terms
            twin = asked(mention, plain, hints.without(obstacle, candidate))
        others = tuple(each for each in obstacles if each != obstacle)
        yield replace(twin, id=f"{question.id}-{obstacle}", obstacles=others, twin_of=question.id, on_request=True)


def _mention(chosen: Chosen, register: Register, random: Random) -> Mention:
    whom = chosen.candidate.whom
    if chosen.candidate.template.total:
        return Mention(f"the {whom}", {"clinic": whom})
    if chosen.naming == "ambiguous":
        return register.ambiguous(whom)
    by_former = chosen.naming == "former surname" or (whom in register.second_ids and random.random() < 0.4)
    return register.unique(whom, random, by_former)


def _terms(candidate: Candidate, random: Random) -> dict[str, str]:
    """What the question calls each value set and ingredient that it rests on."""
    terms = {}
    for word in candidate.template.reads.split():
        thing = candidate.parameters.get(word, word)
        if word == "drug":
            terms[thing] = random.choice(CLASSES[CLASS_OF[thing]].drugs[thing][:2])
        elif thing in SETS and SETS[thing].terms:
            terms[thing] = random.choice(SETS[thing].terms)
    return terms


def _plain_name(thing: str) -> str:
    return thing if thing in CLASS_OF else SETS[thing].terms[0]


def _is_in(thing: str, wording: str, candidate: Candidate) -> bool:
    """Whether a wording names a value set or an ingredient, itself or through a parameter."""
    places = [thing, *(name for name, value in candidate.parameters.items() if value == thing)]
    return any(f"{{{place}}}" in wording or f"{{a_{place}}}" in wording for place in places)


def _phrases(candidate: Candidate, terms: dict[str, str]) -> dict[str, object]:
    """The words that fill a wording's fields, apart from those for the patient or the clinic."""
    phrases = dict(candidate.parameters)
    places = {thing: thing for thing in terms} | {name: value for name, value in phrases.items() if value in terms}
    for place, thing in places.items():
        term = terms[thing]
        phrases |= {place: term, f"a_{place}": _with_article(thing, term)}
    if "test" in candidate.parameters:
        phrases["unit"] = SCALES[candidate.parameters["test"]].unit.replace("%", "percent")
    return phrases


def _with_article(thing: str, term: str) -> str:
    if thing in _WITH_NO_ARTICLE or term == "cancer":
        return term
    return f"an {term}" if _TAKES_AN.match(term) else f"a {term}"


def _rules(candidate: Candidate) -> list[str]:
    """The sentences that follow a question's wording. Some may be empty."""
    template = candidate.template
    glosses = [SETS[name].gloss for name in template.subjects(candidate.parameters) if name in SETS]
    if template.reads == "drug" or ("relatives" in template.gold and not template.total):
        glosses = []
    offer = f"Answer with one of: {', '.join(template.labels)}." if template.labels else ""
    names = "Give their names, or their ids if they have none." if template.total == "names" else ""
    return [ITS_PATIENTS if template.total else "", template.rule, *glosses, _WHOLE_CHART, names, offer]


def _obstacles(candidate: Candidate, mention: Mention, terms: dict[str, str]) -> tuple[str, ...]:
    """What makes a question hard. Notes and untidiness count only if passing them over gives a wrong answer."""
    template = candidate.template
    held = {*template.plainly, template.lacking}
    if "surname" in mention.who:
        held.add("patient")
    if terms:
        held.add("words" if HELD_OUT.isdisjoint(terms.values()) else "held-out-words")
    if "months" in candidate.parameters:
        held.add("time")
    if candidate.differs(truth.UNTIDIED):
        held.add("untidy")
    if candidate.differs(truth.WITHOUT_NOTES) or candidate.differs(truth.CREDULOUS):
        held.add("notes")
    return tuple(obstacle for obstacle in OBSTACLES if obstacle in held)


def _aliases(candidate: Candidate, hints: Hints) -> dict[str, list[str]]:
    """The other right spellings of each item of a list."""
    gold, found = candidate.answer(), {}
    for item in gold if isinstance(gold, list) else ():
        if candidate.template.total:
            spellings = [as_typed(item)]
        elif item in CLASS_OF:
            spellings = [*CLASSES[CLASS_OF[item]].drugs[item], *hints.descriptions(item)]
        else:
            members = next(each for name, each in SETS.items() if item in (name, *each.terms[:1]))
            spellings = list(members.terms or members.in_notes)
        if others := sorted(set(spellings) - {item}):
            found[item] = others
    return found


def _notes(layer: Path, chosen: dict[str, list[Chosen]]) -> list[str]:
    made = json.loads((layer / "layer.json").read_bytes())
    notes = [
        f"The clinic suite asks of a copy of the records, in which {made['patients']:,} patients have invented notes "
        f"({made['notes']:,} in all) and untidy records. Your own records are not changed."
    ]
    notes += [f"Patients who {reason} are not asked about: {count:,}." for reason, count in made["left_out"].items()]
    if made["notes_of_source"]:
        notes.append("The copy leaves out the records' own notes, since they could contradict the invented ones.")
    if absent := [name for name, own in chosen.items() if not own]:
        notes.append(f"Not asked, because {_NOTHING_FAIR}: {', '.join(absent)}.")
    most = sum(map(most_questions, TEMPLATES.values()))
    if (count := sum(map(len, chosen.values()))) < most:
        notes.append(f"It has {count} of at most {most} questions: no two of a template have the same answer.")
    return notes
