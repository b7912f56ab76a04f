"""How questions name a tier's patients and concepts, and which other spellings of an answer are right too."""

import re
from dataclasses import dataclass
from typing import NamedTuple, Self

from ehr_pipeline.questions.labs import UNRECORDED_LABS, Lab
from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.questions.terms import drug_names, without_digits
from ehr_pipeline.records import engine
from ehr_pipeline.terminology.words import untagged
from ehr_pipeline.tools.codes import short_name

_KINDS = {"condition": "condition", "drug": "medication", "lab": "observation"}
"""The kind of concept that a parameter of each name holds."""


class Person(NamedTuple):
    name: str
    """The patient's whole name, which is empty if the records have none."""
    as_of: str


class Coded(NamedTuple):
    name: str
    system: str
    code: str


@dataclass(frozen=True)
class Glossary:
    """What a tier calls its patients and concepts."""

    patients: dict[str, Person]
    concepts: dict[tuple[str, str], Coded]
    """Each concept, by its kind and its key."""
    labs: dict[str, Lab]
    spellings: dict[str, list[str]]
    """The other names of each concept and provider, by its usual name."""

    @classmethod
    def of(cls, db: engine.Connection, labs: dict[str, Lab]) -> Self:
        concepts, spellings = {}, dict[str, list[str]]()
        query = "SELECT kind, code, code_system, bare_code, description, aliases FROM concepts ORDER BY kind, code"
        for kind, key, system, code, description, aliases in db.execute(query).fetchall():
            name = untagged(description)
            concepts[kind, key] = Coded(name, short_name(system), code)
            others = [untagged(alias) for alias in aliases]
            if kind == "medication":
                others += _other_drug_names(name, system)
            spellings.setdefault(name, []).extend(others)
        for (name,) in db.execute("SELECT DISTINCT name FROM providers WHERE name <> id").fetchall():
            spellings[untagged(name)] = [without_digits(name)]
        people = db.execute("SELECT id, name, as_of::VARCHAR FROM people").fetchall()
        return cls({patient_id: Person(name, as_of) for patient_id, name, as_of in people}, concepts, labs, spellings)

    def phrases(self, parameters: Parameters) -> Parameters:
        """The parameters as a wording gives them. `condition2` is phrased like `condition`."""
        phrases = dict(parameters)
        for name, value in parameters.items():
            match name.rstrip("0123456789"):
                case "patient_id":
                    called = parameters["patient_name"]
                    phrases["patient"] = f"{called} (id {value})" if called else _nameless(value)
                case "condition" | "drug" | "lab" as noun:
                    phrases[name] = self._concept(_KINDS[noun], value)
                case "gender":
                    phrases[name] = {"F": "female", "M": "male"}[value]
                case "threshold":
                    phrases[name] = f"{value:g} {self.labs[parameters['lab']].unit}".strip()
                case "unit":
                    phrases["another_unit"] = f"a unit other than {value}" if value else "a unit"
        return phrases

    def _concept(self, kind: str, key: str) -> str:
        """A concept's name with its system and code, or whichever of them it has."""
        if (kind, key) not in self.concepts:
            loinc = key.removeprefix("LOINC|")
            return f"{UNRECORDED_LABS[loinc]} (LOINC {loinc})"
        name, system, code = self.concepts[kind, key]
        if kind == "observation":
            name = untagged(self.labs[key].name)
        if system == "text" or (name == code and _is_words(name)):
            return f'"{name}" (by exactly that name)'
        if name == code:
            return f"the {kind} with the {system} code {code}"
        return f"{name} ({system} {code})"


def _is_words(code: str) -> bool:
    return " " in code or code.isalpha()


def _other_drug_names(name: str, system: str) -> list[str]:
    """A product's shorter names. Outside RxNorm only plain words count: "d5" is not short for "D5 1/2NS"."""
    if system == "RxNorm":
        return drug_names(name)
    parts = [re.sub(r"\s*\([^()]*\)$", "", name), *drug_names(name)]
    return [part for part in parts if re.fullmatch(r"[A-Za-z]{4}[A-Za-z -]*", part)]


def _nameless(patient_id: str) -> str:
    """How a question calls a patient with no name. An id with a space or the like is put in brackets."""
    return f"patient {patient_id}" if patient_id.replace("-", "").isalnum() else f"the patient (id {patient_id})"
