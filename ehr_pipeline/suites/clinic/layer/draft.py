"""One patient's share of the layer, while it is being made up."""

import uuid
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import date, timedelta
from random import Random
from typing import Any

from ehr_pipeline.records.record_ids import PREFIXES
from ehr_pipeline.suites.clinic.layer.facts import Fact
from ehr_pipeline.suites.clinic.value_sets import SETS
from ehr_pipeline.workspace.content import digest

Row = dict[str, Any]


@dataclass
class Draft:
    """One patient's records, and all that the layer has so far added to them or taken away."""

    patient: Row
    records: dict[str, list[Row]]
    """The source's records by subject, oldest first, each with its `day`, `is_sure` and `drug`."""
    random: Random
    facts: list[Fact] = field(default_factory=list)
    added: dict[str, list[Row]] = field(default_factory=lambda: defaultdict(list))
    removed: list[str] = field(default_factory=list)
    """The ids of the observations that added ones stand in for."""

    @property
    def today(self) -> date:
        return self.patient["as_of"]

    def happens(self, probability: float) -> bool:
        return self.random.random() < probability

    def day_in_past(self, most: int, least: int = 5) -> date:
        """A random day from `least` to `most` days before today."""
        return self.today - timedelta(self.random.randint(least, most))

    def day_after(self, day: date) -> date | None:
        """A day well after this one and before today, if there is room for one."""
        room = (self.today - day).days - 20
        return self.day_in_past(min(room, 1000)) if room > 5 else None

    def soon_after(self, day: date) -> date:
        """A random day on which a note could tell of this one: at most five months later, and not after today."""
        delay = self.random.choice((self.random.randint(0, 14), self.random.randint(15, 150)))
        return min(day + timedelta(delay), self.today)

    def tell(self, kind: str, subject: str, **details: Any) -> Fact:
        """Add a fact to the labels. Unless `word` is given, its note calls the subject by a word of its value set."""
        if "word" not in details and subject in SETS:
            details["word"] = self.random.choice(SETS[subject].in_notes)
        self.facts.append(Fact(kind, subject, **details))
        return self.facts[-1]

    def add_visit(self, day: date, organization_id: str | None = None) -> str:
        when = {"start": f"{day} 10:00:00", "stop": f"{day} 10:20:00", "encounter_class": "ambulatory"}
        what = {"description": "Clinic visit", "code": "clinic visit", "code_system": "text"}
        return self.add("encounters", when | what | {"organization_id": organization_id})

    def add(self, table: str, row: Row) -> str:
        """Add a record of this patient, and give its id, which looks like any other of its table."""
        row = {"patient_id": self.patient["id"]} | row | {"id": None}
        name = digest(table, {column: str(value) for column, value in row.items()}, len(self.added[table]))
        row["id"] = f"{PREFIXES[table]}-{name[:16]}" if table in PREFIXES else str(uuid.UUID(name[:32], version=4))
        self.added[table].append(row)
        return row["id"]
