"""Writing the bank: choose candidates on the smallest tier, take their gold from each tier, and put them into words."""

from dataclasses import dataclass
from typing import Self

from ehr_pipeline.content import digest
from ehr_pipeline.errors import EhrError
from ehr_pipeline.questions import gold
from ehr_pipeline.questions.gold import Candidate
from ehr_pipeline.questions.question import Question, Value
from ehr_pipeline.questions.selection import queue, share_out, worth_asking
from ehr_pipeline.questions.template import Parameters, Template
from ehr_pipeline.questions.terms import LABS, UNRECORDED_LABS, distinctive, drug_names, untagged, without_digits
from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.suites.ehr.templates import CATEGORIES, Category


@dataclass(frozen=True)
class Glossary:
    """What a tier calls its patients and concepts."""

    as_of: str
    patients: dict[str, str]
    concepts: dict[tuple[str, str], str]
    spellings: dict[str, list[str]]

    @classmethod
    def of(cls, db: engine.Connection, tier: Tier) -> Self:
        concepts, spellings = {}, dict[str, list[str]]()
        for kind, code, description, aliases in db.execute("FROM concepts ORDER BY kind, code").fetchall():
            concepts[kind, code] = name = untagged(description)
            others = [untagged(alias) for alias in aliases] + (drug_names(name) if kind == "medication" else [])
            spellings.setdefault(name, []).extend(others)
        for (name,) in db.execute("SELECT DISTINCT name FROM providers").fetchall():
            spellings[untagged(name)] = [without_digits(name)]
        patients = dict(db.execute("SELECT id, name FROM people").fetchall())
        return cls(tier.as_of.isoformat(), patients, concepts, spellings)

    def phrases(self, parameters: Parameters) -> Parameters:
        """The parameters as a wording gives them. `condition2` is phrased like `condition`."""
        phrases = dict(parameters)
        for name, value in parameters.items():
            match name.rstrip("0123456789"):
                case "patient_id":
                    phrases["patient"] = f"{parameters['patient_name']} (id {value})"
                case "condition":
                    phrases[name] = f"{self.concepts['condition', value]} (SNOMED {value})"
                case "drug":
                    phrases[name] = f"{self.concepts['medication', value]} (RxNorm {value})"
                case "lab":
                    phrases[name] = f"{LABS[value].name if value in LABS else UNRECORDED_LABS[value]} (LOINC {value})"
                case "gender":
                    phrases[name] = {"F": "female", "M": "male"}[value]
                case "threshold":
                    phrases[name] = f"{value:g} {LABS[parameters['lab']].unit}"
        return phrases

    def aliases(self, answer: Value) -> dict[str, list[str]]:
        items = answer if isinstance(answer, list) else [answer] if isinstance(answer, str) else []
        return distinctive({item: self.spellings.get(item, []) for item in items})


def write_questions(smallest: Tier, tier: Tier, seed: int) -> tuple[list[Question], list[str]]:
    """The tier's questions, and a note for each category that the data is too thin for."""
    with gold.charts(smallest) as charts, gold.cohorts(smallest) as cohorts:
        chosen = [(category, _choose(category, charts, cohorts, seed)) for category in CATEGORIES]
        asked_of = set(Glossary.of(charts, smallest).patients)
    with gold.cohorts(tier) as db:
        glossary = Glossary.of(db, tier)
        if not asked_of <= glossary.patients.keys():
            raise ValueError(f"tier {tier.size} does not contain tier {smallest.size}")
        questions = [
            _question(category, gold.cohort_gold(db, found) if found.template.candidates else found, glossary)
            for category, candidates in chosen
            for found in candidates
        ]
    notes = [_shortfall(category, found, smallest) for category, found in chosen if len(found) < category.count]
    return questions, notes


def _choose(category: Category, charts: engine.Connection, cohorts: engine.Connection, seed: int) -> list[Candidate]:
    def usable(template: Template) -> list[Candidate]:
        if template.candidates:
            return gold.candidates(cohorts, template)
        found = gold.candidates(charts, template)
        return list(filter(worth_asking, found)) if category.answerable else found

    chosen = share_out([queue(usable(template), seed) for template in category.templates], category.count)
    return sorted(chosen, key=lambda candidate: category.templates.index(candidate.template))


def _question(category: Category, candidate: Candidate, glossary: Glossary) -> Question:
    template = candidate.template
    question_id = f"{template.name}-{digest(candidate.parameters)[:8]}"
    parameters = candidate.parameters | {"as_of": glossary.as_of}
    if "patient_name" in parameters:
        _check_absent(parameters, glossary)
    elif "patient_id" in parameters:
        parameters["patient_name"] = glossary.patients[parameters["patient_id"]]
    return Question(
        id=question_id,
        category=category.name,
        template=template.name,
        question=template.worded(question_id, glossary.phrases(parameters)),
        form=template.form,
        answer=candidate.answer,
        supporting_ids=candidate.ids,
        choices=template.choices,
        aliases=glossary.aliases(candidate.answer) if template.form in ("name", "list") else {},
        parameters=parameters,
    )


def _check_absent(invented: Parameters, glossary: Glossary) -> None:
    if invented["patient_id"] in glossary.patients or invented["patient_name"] in glossary.patients.values():
        raise EhrError(
            f"A question invents the patient {invented['patient_name']}, but the data has one. Use another --seed."
        )


def _shortfall(category: Category, found: list[Candidate], smallest: Tier) -> str:
    unused = [template.name for template in category.templates if all(one.template is not template for one in found)]
    return (
        f"The category {category.name} has {len(found)} of its {category.count} questions: tier {smallest.size:,} has "
        "too few records that make a clear, non-trivial one"
        + (f", and none for {', '.join(unused)}." if unused else ".")
    )
