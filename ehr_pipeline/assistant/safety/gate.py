"""The gate's interface. Typical use:

gate = Gate.open(workspace)
record, said = situation_of_patient(stores, patient_id), gate.mentions(thread)
before = gate.check(record | said, proposed=said.drugs, edges=edges)
after = gate.check(record | said, proposed=said.drugs + gate.mentions(plan).drugs, edges=edges)
after = await review(after, plan, contestant)
"""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from ehr_pipeline.assistant.safety.patient import situation_of_patient
from ehr_pipeline.assistant.safety.review import review
from ehr_pipeline.assistant.safety.verdict import LEVELS, Edge, Flag, Situation, Verdict
from ehr_pipeline.workspace import Workspace

__all__ = ["LEVELS", "Edge", "Flag", "Gate", "Situation", "Verdict", "review", "situation_of_patient"]


@dataclass(frozen=True)
class Gate:
    @classmethod
    def open(cls, workspace: Workspace) -> Self:
        """The drug table, with the workspace's knowledge graph if one is built."""
        return cls()

    @property
    def fingerprint(self) -> str:
        """Names all that can change a verdict."""
        return "no table"

    def check(self, situation: Situation, proposed: Iterable[str] | None = None, edges: Iterable[Edge] = ()) -> Verdict:
        """The two deterministic layers.

        `proposed` holds the drugs in question, and by default every drug is in question. A severe conflict halts if
        a drug in question takes part. One that the patient already had is flagged `existing` and gives `review`.
        """
        return Verdict().unchecked("the drug table", "It is not installed.")

    def mentions(self, text: str) -> Situation:
        """The drugs, classes, allergies and conditions in prose, with drug-like words that the table does not know.

        A drug keeps its stance, as in "avoid NSAIDs" or "stopped warfarin": hand the entries to `check` as they are.
        """
        raise NotImplementedError

    def ingredients(self, text: str) -> tuple[str, ...]:
        """The table's names for the drugs in a text: "Coumadin 5mg" gives ("warfarin",)."""
        raise NotImplementedError
