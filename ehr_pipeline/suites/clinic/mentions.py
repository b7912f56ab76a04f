"""How a question says which patient it means: as a colleague would, by a name and when they were born."""

from collections import defaultdict
from dataclasses import dataclass
from random import Random

from ehr_pipeline.questions.template import Parameters
from ehr_pipeline.records import engine
from ehr_pipeline.records.patient_names import as_typed, folded
from ehr_pipeline.suites.clinic.layer.draft import Row
from ehr_pipeline.suites.clinic.layer.prose import MONTHS


@dataclass(frozen=True)
class Mention:
    """The words by which a question names its patient or clinic."""

    text: str
    who: Parameters
    """What the text says, as the parameters that a reference solution is given."""


class Register:
    """A tier's patients, for telling whether a mention fits only one."""

    def __init__(self, db: engine.Connection) -> None:
        query = "SELECT *, nullif(concat_ws(' ', first_name, last_name), '') AS name FROM patients"
        self.patients = {row["id"]: row for row in engine.rows(db, query)}
        self.layered = {patient_id for (patient_id,) in db.execute("SELECT id FROM layered").fetchall()}
        registered_twice = "SELECT patient_id, detail FROM facts WHERE kind = 'also_filed'"
        self.second_ids = dict(db.execute(registered_twice).fetchall())
        """The id of a patient's second registration, under a former surname, by their main id."""
        self._by_last_word: dict[str, list[Row]] = defaultdict(list)
        for row in self.patients.values():
            if words := folded(row["last_name"] or ""):
                self._by_last_word[words[-1]].append(row)

    def namesakes(self, patient_id: str) -> list[Row]:
        """The other patients whose surname ends in the same word."""
        words = folded(self.patients[patient_id]["last_name"] or "")
        return [row for row in self._by_last_word[words[-1]] if row["id"] != patient_id] if words else []

    def by_id(self, patient_id: str) -> Mention:
        name = self.patients[patient_id]["name"]
        return Mention(f"{name} (id {patient_id})" if name else f"patient {patient_id}", {"id": patient_id})

    def ambiguous(self, patient_id: str) -> Mention:
        """A mention by surname and year of birth alone, which a namesake fits too."""
        return _mention(self.patients[patient_id], has_first_name=False, has_day=False)

    def unique(self, patient_id: str, random: Random, former_surname: bool) -> Mention:
        """A mention that fits no one else. The larger the tier, the more it may have to say."""
        patient = self.patients[self.second_ids[patient_id] if former_surname else patient_id]
        ways = [(False, False), (True, False), (False, True)]
        random.shuffle(ways)
        for has_first_name, has_day in (*ways, (True, True)):
            is_known = (patient["first_name"] or not has_first_name) and (patient["birth_date"] or not has_day)
            if is_known and folded(patient["last_name"] or ""):
                mention = _mention(patient, has_first_name, has_day)
                if not any(_may_be(other, patient, has_first_name, has_day) for other in self.namesakes(patient["id"])):
                    return mention
        return self.by_id(patient_id)


def _may_be(other: Row, patient: Row, has_first_name: bool, has_day: bool) -> bool:
    """Whether a namesake fits all that is said of a patient. What the records do not know of them may fit."""
    if has_first_name and other["first_name"] and folded(patient["first_name"])[-1] not in folded(other["first_name"]):
        return False
    column = "birth_date" if has_day and other["birth_date"] else "birth_year"
    return other[column] in (None, patient[column])


def _mention(patient: Row, has_first_name: bool, has_day: bool) -> Mention:
    who = {"surname": as_typed(patient["last_name"]), "born": str(patient["birth_date" if has_day else "birth_year"])}
    if has_first_name:
        who["first_name"] = as_typed(patient["first_name"])
    lead = who.get("first_name", "Ms" if patient["gender"] == "F" else "Mr")
    day = f"{patient['birth_date'].day} {MONTHS[patient['birth_date'].month - 1]} " if has_day else ""
    return Mention(f"{lead} {who['surname']} (born {day}{patient['birth_year']})", who)
