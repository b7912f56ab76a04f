"""Find the patients whom a message names, ignoring accents and the digits in Synthea's names."""

import re
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from typing import Self

from ehr_pipeline.assistant.safety import english
from ehr_pipeline.records.patient_ids import ids_in
from ehr_pipeline.terminology.words import words
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.stores import Store
from ehr_pipeline.workspace.errors import EhrError

_LONGEST_NAME = 6
_PART_OF_A_NAME = re.compile(
    r"(?P<title>\b(?i:mrs?|ms|miss|dr|doctor|nurse|for|about|patient)\.? )?\b(?P<word>[^\W\d][\w'’]+)"
)


class OtherPatientError(EhrError):
    """A message names a patient other than the one whom its conversation is about."""


@dataclass(frozen=True)
class Patients:
    """The name and birth date of each patient of a tier."""

    by_id: dict[str, Row]

    @classmethod
    def of(cls, graph: Store) -> Self:
        query = "MATCH (p:Patient) RETURN p.id AS id, p.name AS name, p.birth_date AS born ORDER BY name, id"
        return cls({row["id"]: row for row in graph.query(query)})

    def name(self, patient: str) -> str:
        return self.by_id.get(patient, {}).get("name") or f"Patient {patient}"

    def label(self, patient: str) -> str:
        """The patient's name with the id, as it is shown to a user."""
        return f"{self.name(patient)} ({patient})" if self.by_id.get(patient, {}).get("name") else self.name(patient)

    def named_in(self, text: str) -> list[str]:
        """The ids of the patients whom a text names by id or by full name.

        Of several with one name, those count whose id or birth date is given too, or else all.
        """
        by_id, said = ids_in(text, self.by_id), words(text)
        found = set(by_id)
        for run in (tuple(said[at : at + size]) for at in range(len(said)) for size in range(2, _LONGEST_NAME + 1)):
            namesakes = self._by_name.get(run, set())
            born = {each for each in namesakes if self.by_id[each]["born"] and str(self.by_id[each]["born"]) in text}
            found |= (namesakes & by_id) or born or namesakes
        return sorted(found)

    def subject_of(self, message: str, chosen: str | None) -> str | None:
        """Return the patient whom the message is about. Raise OtherPatientError if it names another than the chosen."""
        named = self.named_in(message)
        if chosen is None:
            return named[0] if len(named) == 1 else None
        others = [each for each in named if each != chosen]
        if chosen in named and not ids_in(message, others):
            others = [each for each in others if _without_digits(self.name(each)) != _without_digits(self.name(chosen))]
        if others:
            raise OtherPatientError(
                f"This conversation is about the patient {self.label(chosen)}, and the message names "
                f"{self.label(others[0])}. Nothing was checked. Start another conversation for that patient."
            )
        return chosen

    def half_named_in(self, text: str, subject: str | None) -> list[str]:
        """The words that are the first or last name of some patient, and no part of the subject's."""
        own = {*words(self.name(subject)), *_without_digits(self.name(subject))} if subject else set()
        found = []
        for each in _PART_OF_A_NAME.finditer(text):
            word, title = "".join(words(each["word"])), (each["title"] or "").lower()
            is_a_clinician = title.startswith(("dr", "doctor", "nurse"))
            if word in own or word not in self._parts or is_a_clinician:
                continue
            is_opening = not re.search(r"[\w,] $", text[max(0, each.start("word") - 2) : each.start("word")])
            is_a_name = each["word"][0].isupper() and not (is_opening and english.is_everyday(word))
            if is_a_name or title.startswith(("mr", "ms", "miss")) or not word.isalpha():
                found.append(each["word"])
        return found

    @cached_property
    def _by_name(self) -> dict[tuple[str, ...], set[str]]:
        """The patients by each spelling of their name: as it is, without middle names, and with the last name first."""
        found = defaultdict(set)
        for patient, row in self.by_id.items():
            for name in (tuple(words(row["name"] or "")), _without_digits(row["name"] or "")):
                if len(name) < 2:
                    continue
                for spelling in (name, name[:1] + name[-1:], name[-1:] + name[:-1]):
                    found[spelling].add(patient)
        return found

    @cached_property
    def _parts(self) -> set[str]:
        """Every word of three letters or more that is part of some patient's name."""
        return {word for name in self._by_name for word in name if len(word) > 2}


def _without_digits(name: str) -> tuple[str, ...]:
    return tuple(words(re.sub(r"\d", "", name)))
