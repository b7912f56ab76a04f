"""Collect a turn's records and documents and run the safety gate on them, in the same way for every route."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, TypedDict

from ehr_pipeline.assistant import citations
from ehr_pipeline.assistant.library import Document, Library, patient_scope
from ehr_pipeline.assistant.patients import Patients
from ehr_pipeline.assistant.safety.case import Turn
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.mentions import ANSWER
from ehr_pipeline.assistant.safety.patient import PatientFacts
from ehr_pipeline.assistant.safety.verdict import Contraindication, Flag, Verdict

WITHHELD = "No plan is shown, because the safety gate found a severe conflict or an allergy."
NO_ANSWER = "The model gave no answer."

_MOST_PATIENTS = 5
"""A turn that names or looks up more patients than this is about a cohort."""


class State(TypedDict, total=False):
    """The workflow's state.

    It is checkpointed, so it holds only JSON values. `history` and `patient` last for the whole thread, and the other
    fields for one turn.
    """

    history: list[dict[str, Any]]
    """Each turn's `role` and `text`. The assistant's turns also have the other fields of an `Answer`."""
    patient: str | None
    others: list[str]
    """Further patients that this turn names or looks up."""
    message: str
    route: str
    known: dict[str, Any]
    """The drugs, allergies and conditions that are known so far, as the fields of a `Situation`."""
    rounds: int
    """How many searches this turn has made."""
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
    """Runs the safety gate on one turn."""

    gate: Gate
    library: Library
    patients: Patients
    record: Callable[[str], PatientFacts]

    def verdict(self, state: State, draft: str = "") -> Verdict:
        """The verdict of the gate's deterministic layers on the conversation and on any draft."""
        record, documents = PatientFacts(), self._documents(state)
        for patient in self.checked(state):
            record |= self.record(patient)
        found = [(each.title, each.text) for each in documents if each.scope.startswith("case:") and not each.is_image]
        record |= PatientFacts(similar=tuple(found))
        verdict = self.gate.check_turn(state["message"], draft, record, _earlier(state), _edges(documents))
        if any(each["status"] in ("proposed", "unread") for each in verdict.mentions):
            verdict |= self._unclear_patient(state)
        return Verdict.from_json(state["faults"]) | verdict

    def supported(self, state: State, verdict: Verdict) -> tuple[Verdict, citations.Support]:
        """Return the verdict with a flag for each id or value in the draft that no source supports."""
        draft = state["draft"]
        asks_for_facts = self.gate.read(state["message"]).only_asks_for_facts
        said = [turn["text"] for turn in state["history"] if turn["role"] == "clinician"]
        said += [*map(self.patients.label, self.checked(state)), *(str(each) for each in state["known"].values())]
        said += [drug for patient in self.checked(state) for drug in self.record(patient).past_drugs]
        support = citations.check(draft, state["sources"], said, asks_for_facts)
        verdict |= Verdict(support.flags)
        has_looked = any(each["kind"] == "tool" and each["text"].startswith("{") for each in state["sources"])
        statuses = {each["status"] for each in verdict.mentions if each["source"] == ANSWER}
        is_founded = has_looked or support.cited or statuses == {"reported"} or draft.rstrip().endswith("?")
        if asks_for_facts and draft and not is_founded:
            why = "It answers a question of fact, and nothing was looked up or cited."
            verdict |= Verdict((Flag("unsupported", "unknown", ("the answer",), why, "gate", citations.CHECK),))
        return verdict, support

    def checked(self, state: State) -> list[str]:
        """The patients whose records the gate reads."""
        everyone = list(dict.fromkeys(filter(None, [state["patient"], *state["others"]])))
        if len(everyone) <= _MOST_PATIENTS:
            return everyone
        return [state["patient"]] if state["patient"] else []

    def checked_for(self, state: State) -> str:
        """Return a sentence for the user that says whose record was checked."""
        if labels := list(map(self.patients.label, self.checked(state))):
            return f"Checked against the record of {' and of '.join(labels)}."
        return "No patient's record was checked, only what this conversation says."

    def without_new_drugs(self, verdict: Verdict) -> Verdict:
        """The verdict, less any reason of the reviewing model that names a drug which the gate has not seen."""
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

    def _unclear_patient(self, state: State) -> Verdict:
        """Return a flag if it is ambiguous which patient a drug is for, or else an empty verdict."""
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
    """The conversation's turns before the present message."""
    turns: list[Turn] = []
    for turn in state["history"][:-1]:
        if turn["role"] == "clinician":
            turns.append(Turn(turn["text"], None))
        elif turn["text"] != WITHHELD:
            turns[-1] = Turn(turns[-1].message, turn["text"])
    return turns


def _edges(documents: list[Document]) -> list[Contraindication]:
    """The contraindications that a model has extracted from the documents."""
    return [
        Contraindication(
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
