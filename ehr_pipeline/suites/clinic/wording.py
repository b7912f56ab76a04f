"""How a question's parameters are said: as a colleague would say them, and in full for the plain twin."""

import re
from collections import defaultdict
from datetime import date

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.records import engine
from ehr_pipeline.suites.clinic.terms import TERMS, organism_names
from ehr_pipeline.suites.ehr.glossary import Glossary
from ehr_pipeline.terminology.words import words
from ehr_pipeline.tools.codes import short_name
from ehr_pipeline.workspace.content import digest

_NOUNS = ("test", "condition", "drug", "procedure")
_PRONOUNS = {"F": {"he": "she", "his": "her", "title": "Ms."}, "M": {"he": "he", "his": "his", "title": "Mr."}}
_PERIODS = {1: "the past year", 3: "the past three years"}
_SYNTHETIC_DIGITS = re.compile(r"(?<=[^\W\d_])\d{1,3}\b")


class Wording:
    """What one tier calls its patients and terms."""

    def __init__(self, db: engine.Connection) -> None:
        self._spellings = Glossary.of(db, {}).spellings
        self._patients = {row["id"]: row for row in engine.rows(db, "FROM people")}
        self._named: dict[str, set[str]] = defaultdict(set)
        for patient in self._patients.values():
            patient["name"] = _SYNTHETIC_DIGITS.sub("", patient["name"])
            for word in words(patient["name"]):
                self._named[word].add(patient["id"])
        codes = "SELECT term, list(code ORDER BY code) FROM members WHERE is_sure GROUP BY term"
        self._codes: dict[str, list[str]] = dict(db.execute(codes).fetchall())

    def completed(self, chosen: Parameters) -> Parameters:
        """Return the parameters that make a question's id, with those that follow from them."""
        parameters = chosen | {f"{noun}_codes": self._codes[chosen[noun]] for noun in _NOUNS if noun in chosen}
        if patient := self._patients.get(chosen.get("patient_id")):
            parameters |= {"patient_name": patient["name"], "gender": patient["gender"], "as_of": str(patient["as_of"])}
        return parameters

    def spoken(self, p: Parameters, question_id: str) -> Parameters:
        """Return the phrases of a question. Its id chooses among a term's names."""
        phrases = p | _PRONOUNS.get(p.get("gender", ""), {})
        for name, value in p.items():
            match name.rstrip("2"):
                case noun if noun in _NOUNS:
                    said = TERMS[value].said
                    phrases[name] = said[int(digest(question_id, name), 16) % len(said)]
                case "stay":
                    which = value if value == "last" else f"{date.fromisoformat(f'{value}-01'):%B %Y}"
                    phrases[name] = f"{phrases['his']} {which} admission"
                case "years":
                    phrases["period"] = _PERIODS[value]
                case "day" | "noted":
                    phrases[name] = _day(value)
                case "organism":
                    phrases[name] = organism_names(value)[0]
                case "antibiotic":
                    phrases[name] = value.lower()
        if "surname" in p:
            born = self._born(p["patient_id"]) if "patient_id" in p else ""
            phrases["patient"] = f"{phrases['title']} {p['surname']}{born}"
        elif "patient_id" in p:
            phrases["patient"] = self._called(p["patient_id"])
        return phrases

    def plain(self, p: Parameters, question_id: str) -> tuple[Parameters, str]:
        """Return the phrases of a question's twin, and the sentences that spell out what the question leaves unsaid."""
        phrases = self.spoken(p, question_id) | {noun: p[noun] for noun in _NOUNS if noun in p}
        told = []
        if "patient_id" in p:
            phrases["patient"] = f"patient {p['patient_id']}"
        for noun in (noun for noun in _NOUNS if noun in p):
            codes = (key.partition("|") for key in p[f"{noun}_codes"])
            told.append(f"Codes for {p[noun]}: {'; '.join(f'{short_name(each[0])} {each[2]}' for each in codes)}.")
        if "stay" in p:
            begun = f"began on {p['since']} and " if "since" in p else ""
            told.append(f"That admission {begun}ended on {p.get('until') or p['discharged']}.")
        if "years" in p:
            told.append(f"The period begins on {p['since']}.")
        if "noted" in p:
            told.append(f"Read the note of {p['noted']}.")
        return phrases, " ".join(told)

    def spellings(self, p: Parameters, names: list[str]) -> dict[str, list[str]]:
        """Return other right spellings, by name, for the names in a question's gold."""
        if "noted" in p:  # the one name that a note gives is a relative's
            return {each: [f"{_PRONOUNS[p['gender']]['his']} {each}"] for each in names}
        return {each: organism_names(each) for each in names} if "site" in p else self._spellings

    def _called(self, patient_id: str) -> str:
        """A patient's name, with the date of birth if that name would find others too, or else their id."""
        patient = self._patients[patient_id]
        holders = [self._named[word] for word in words(patient["name"])]
        others = set.intersection(*holders) - {patient_id} if holders else set()
        if holders and not others:
            return patient["name"]
        if holders and patient["birth_date"] not in (None, *(self._patients[each]["birth_date"] for each in others)):
            return patient["name"] + self._born(patient_id)
        return f"patient {patient_id}"

    def _born(self, patient_id: str) -> str:
        return f" (born {_day(str(self._patients[patient_id]['birth_date']))})"


def obstacles(p: Parameters, is_conversation: bool) -> tuple[str, ...]:
    """Return what a question leaves to the contestant and its twin spells out."""
    held = {
        "patient": p.get("patient_name") or "surname" in p,
        "words": any(noun in p for noun in _NOUNS),
        "time": "stay" in p or "years" in p,
        "notes": "noted" in p,
        "follow-up": is_conversation,
    }
    return tuple(name for name, is_held in held.items() if is_held)


def _day(iso: str) -> str:
    day = date.fromisoformat(iso)
    return f"{day.day} {day:%B %Y}"
