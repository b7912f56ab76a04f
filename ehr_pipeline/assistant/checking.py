"""What a turn is checked against, gathered in one way whichever route the model chose."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from ehr_pipeline.assistant import citations
from ehr_pipeline.assistant.library import Document, Library, patient_scope
from ehr_pipeline.assistant.patients import Patients
from ehr_pipeline.assistant.safety.case import Turn
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.mentions import ANSWER
from ehr_pipeline.assistant.safety.patient import Record
from ehr_pipeline.assistant.safety.verdict import Edge, Flag, Verdict

WITHHELD = "No plan is shown, because the safety gate found a severe conflict or an allergy."
NO_ANSWER = "The model gave no answer."

_MOST_PATIENTS = 5
"""A turn that names or looks up more is about a cohort."""


class State(TypedDict, total=False):
    """It is checkpointed, so it holds only JSON values. `history` and `patient` last for the thread."""

    history: list[dict[str, Any]]
    """Each turn's `role` and `text`. The assistant's also have the other fields of an `Answer`."""
    patient: str | None
    others: list[str]
    """Further patients that this turn names or looks up."""
    message: str
    route: str
    known: dict[str, Any]
    rounds: int
    sources: list[citations.Source]
    cited: list[str]
    links: list[Any]
    faults: dict[str, Any]
    """A verdict with a flag for each step that failed."""
    verdict: dict[str, Any]
    draft: str
    trace: list[str]


@dataclass(frozen=True)
class Checker:
    gate: Gate
    library: Library
    patients: Patients
    record: Callable[[str], Record]

    def verdict(self, state: State, draft: str = "") -> Verdict:
        """The deterministic layers, on the conversation and on any draft."""
        record, documents = Record(), self._documents(state)
        for patient in self.checked(state):
            record |= self.record(patient)
        found = [(each.title, each.text) for each in documents if each.scope.startswith("case:") and not each.is_image]
        record |= Record(similar=tuple(found))
        verdict = self.gate.check_turn(state["message"], draft, record, _earlier(state), _edges(documents))
        if any(each["status"] in ("proposed", "unread") for each in verdict.mentions):
            verdict |= self._whose(state)
        return Verdict.from_json(state["faults"]) | verdict

    def supported(self, state: State, verdict: Verdict) -> tuple[Verdict, citations.Support]:
        """The verdict with a flag for each id and value of the draft that nothing supports."""
        draft, is_a_fact = state["draft"], self.gate.read(state["message"]).only_asks_for_facts
        said = [turn["text"] for turn in state["history"] if turn["role"] == "clinician"]
        said += [*map(self.patients.label, self.checked(state)), *(str(each) for each in state["known"].values())]
        said += [drug for patient in self.checked(state) for drug in self.record(patient).past_drugs]
        support = citations.check(draft, state["sources"], said, is_a_fact)
        verdict |= Verdict(support.flags)
        has_looked = any(each["kind"] == "tool" and each["text"].startswith("{") for each in state["sources"])
        statuses = {each["status"] for each in verdict.mentions if each["source"] == ANSWER}
        is_founded = has_looked or support.cited or statuses == {"reported"} or draft.rstrip().endswith("?")
        if is_a_fact and draft and not is_founded:
            why = "It answers a question of fact, and nothing was looked up or cited."
            verdict |= Verdict((Flag("unsupported", "unknown", ("the answer",), why, "gate", citations.CHECK),))
        return verdict, support

    def checked(self, state: State) -> list[str]:
        """The patients whose records the gate reads."""
        everyone = list(dict.fromkeys(filter(None, [state["patient"], *state["others"]])))
        return everyone if len(everyone) <= _MOST_PATIENTS else everyone[: bool(state["patient"])]

    def checked_for(self, state: State) -> str:
        if labels := list(map(self.patients.label, self.checked(state))):
            return f"Checked against the record of {' and of '.join(labels)}."
        return "No patient's record was checked, only what this conversation says."

    def without_new_drugs(self, verdict: Verdict) -> Verdict:
        """A reviewer's words are shown too, so they must not bring in a drug that the gate has not seen."""
        seen = {*verdict.checked.drugs, *verdict.checked.allergies}
        flags = []
        for flag in verdict.flags:
            if flag.layer == "model":
                read = self.gate.read(". ".join((*flag.substances, flag.rationale)), is_document=True)
                if any(each.kind != "condition" and each.name not in seen for each in read.mentions):
                    why = "Its reason names a further drug, and is withheld."
                    flag = replace(flag, substances=("the text",), rationale=why)
            flags.append(flag)
        return replace(verdict, flags=tuple(flags))

    def _whose(self, state: State) -> Verdict:
        """A drug is in question, so it must be plain for whom."""
        verdict = Verdict()
        if len({state["patient"], *state["others"]} - {None}) > 1:
            verdict = verdict.unchecked("the patient", "Several patients are named or were looked up. Choose one.")
        elif names := self.patients.half_named_in(state["message"], next(iter(self.checked(state)), None)):
            why = (
                "It is part of the name of a patient whose record was not checked. Choose that patient if it is meant."
            )
            verdict = verdict.unchecked(names[0], why)
        return verdict

    def _documents(self, state: State) -> list[Document]:
        scopes = {*(source["scope"] for source in state["sources"]), *map(patient_scope, self.checked(state))}
        return [each for each in self.library.documents() if each.scope in scopes] if scopes else []


def _earlier(state: State) -> list[Turn]:
    turns: list[Turn] = []
    for turn in state["history"][:-1]:
        if turn["role"] == "clinician":
            turns.append(Turn(turn["text"], None))
        elif turn["text"] != WITHHELD:
            turns[-1] = Turn(turns[-1].message, turn["text"])
    return turns


def _edges(documents: list[Document]) -> list[Edge]:
    """The contraindications that a model has extracted from the documents."""
    return [
        Edge(
            found["name"],
            found["against"],
            found.get("severity", ""),
            f"See {each.title}.",
            f"the document {each.title}",
        )
        for each in documents
        for found in each.findings
        if found["kind"] == "contraindication" and "against" in found
    ]
