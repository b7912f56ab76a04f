"""Collect a turn's records, facts and documents and run the safety gate on them, in the same way for every route."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, TypedDict

from ehr_pipeline.assistant import citations
from ehr_pipeline.assistant.library import Document, Library, patient_scope
from ehr_pipeline.assistant.patients import Patients
from ehr_pipeline.assistant.safety import told
from ehr_pipeline.assistant.safety.accounts import Accounts, Request
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.orders import Draft
from ehr_pipeline.assistant.safety.patient import Fact, PatientFacts
from ehr_pipeline.assistant.safety.verdict import Contraindication, Verdict
from ehr_pipeline.assistant.threads import Entry, Thread

WITHHELD = "No answer is shown, because the safety gate stopped both of the model's drafts."
NO_ANSWER = "The model gave no answer."

_MOST_PATIENTS = 5
"""A turn that names or looks up more patients than this is about a cohort."""


@dataclass(frozen=True)
class Checked:
    """What the gate made of one draft."""

    verdict: Verdict
    support: citations.Support = field(default_factory=citations.Support)
    loose_doses: tuple[str, ...] = ()
    """The sentences with a dose that nothing accounts for. They go back to the model, and are never shown."""


class State(TypedDict, total=False):
    """The state of one turn of the workflow."""

    thread: Thread
    patient: str | None
    others: list[str]
    """In a conversation with no patient, those whom this turn names or looks up."""
    request: Request
    route: str
    rounds: int
    """How many searches this turn has made."""
    sources: list[citations.Source]
    faults: Verdict
    """A flag for each step that failed."""
    draft: Draft
    checked: Checked
    sent_back: Checked
    """The check of the first draft, if that was not shown."""
    trace: list[str]
    answer: Entry


@dataclass(frozen=True)
class Checker:
    """Runs the safety gate on one turn."""

    gate: Gate
    library: Library
    patients: Patients
    record: Callable[[str], PatientFacts]

    def request(self, thread: Thread, extracted: list[Fact], asked_for: list[str]) -> Request:
        """The waiting messages, with the thread's facts and those that triage and the prose reader add."""
        table, facts, read, before, refused = self.gate.names, thread.facts, list[Fact](), "", list[str]()
        answers = [at for at, each in enumerate(thread.history) if each["role"] == "assistant"]
        # An earlier release noted no facts, so its turns are read now.
        unread = max((at for at in answers if "facts" in thread.history[at]), default=-1) + 1
        started: list[Fact] = []
        for at, entry in enumerate(thread.history):
            if entry["role"] == "assistant":
                before = entry["text"]
                given = [each["drug"] for each in entry.get("orders", ()) if each["action"] == "start"]
                if at >= unread:
                    given = [each.name for each in self.gate.read(before, True).substances if each.status == "proposed"]
                    facts += [Fact("drug", name) for name in given]
                started = [Fact("drug", name) for name in given] or started
                refused = entry.get("refused", [])
            elif entry["role"] == "clinician" and at >= unread:
                facts, read = (list(told.after_denials(table, each, entry["text"])) for each in (facts, read))
                read += told.in_message(table, entry["text"], before, started)
        removed = [Fact(**each["removed"]) for each in thread.history if each.get("removed")]
        noted = {(each.kind, each.text.lower()) for each in (*facts, *removed) if not each.doubt or each in removed}
        extracted = [each for each in extracted if (each.kind, each.text.lower()) not in noted]
        message = "\n\n".join(thread.waiting)
        new = told.merged(table, extracted, read, asked_for, message)
        return Request(message, [*(each for each in facts if each not in new), *new], new, asked_for, refused)

    def known(self, state: State) -> dict[str, Any]:
        """The patient's header and the conversation's facts, as every model is given them."""
        whose = self.whose(state)
        header = self.record(whose[0]).header if len(whose) == 1 else "no record is chosen"
        return {"patient": header, "told": list(map(str, state["request"].facts))}

    def check(self, state: State, draft: Draft) -> Checked:
        """Run the gate's deterministic layers on a draft. Each patient's record is checked alone."""
        records = list(map(self.record, self.whose(state))) or [PatientFacts()]
        request, documents = state["request"], self._documents(state)
        said = [each["text"] for each in state["thread"].history if each["role"] == "clinician"]
        said += [*map(self.patients.label, self.whose(state)), *map(str, draft.orders)]
        headers = json.dumps(
            [*(each.header for each in records), *(each.past_drugs for each in records)], ensure_ascii=False
        )
        rows = {name: row for each in records for name, row in each.rows.items()}
        evidence = citations.Evidence(self.gate.names, state["sources"], said, headers, rows)
        support = evidence.check(draft.text, is_of_facts=state["route"] == "fact")
        cited = [each["text"] for each in support.sources if each["kind"] == "tool" or each["source"] in support.cited]
        similar = tuple(
            (each.title, each.text) for each in documents if each.scope.startswith("case:") and not each.is_image
        )
        verdict, loose = state["faults"] | Verdict(support.flags), list[str]()
        for record in records:
            accounts = Accounts(self.gate.names, replace(record, similar=similar), request, draft, cited)
            verdict |= self.gate.judge(accounts.case, record.current.conditions, _edges(documents))
            verdict |= Verdict(tuple(accounts.flags()))
            loose += accounts.doses
        if any(order.gives for order in draft.orders) or request.drugs(self.gate.names):
            verdict |= self._unclear_patient(state)
        return Checked(verdict, support, tuple(loose))

    def whose(self, state: State) -> list[str]:
        """The patients whose records the gate reads."""
        everyone = [state["patient"]] if state["patient"] else list(dict.fromkeys(state["others"]))
        return everyone if len(everyone) <= _MOST_PATIENTS else []

    def checked_for(self, state: State) -> str:
        """Return sentences for the user that say whose record was checked, and which told conditions were not."""
        said = ["No patient's record was checked, only what this conversation says."]
        if labels := list(map(self.patients.label, self.whose(state))):
            gaps = dict.fromkeys(gap for each in self.whose(state) for gap in self.record(each).gaps)
            said = [f"Checked against the record of {' and of '.join(labels)}.", *gaps]
        conditions = [fact for fact in state["request"].facts if fact.kind == "condition"]
        if unread := [fact.text for fact in conditions if not any(m.name for m in fact.mentions(self.gate.names, ""))]:
            said.append(f"The gate has no rule for: {'; '.join(unread)}.")
        return " ".join(said)

    def without_new_drugs(self, verdict: Verdict, draft: Draft) -> Verdict:
        """The verdict, less any reason of the reviewing model that names a drug which the gate has not seen."""
        seen = {*verdict.checked.drugs, *verdict.checked.allergies}
        seen |= {each.name for each in self.gate.read(str(draft), is_document=True).substances}
        flags = []
        for flag in verdict.flags:
            if flag.layer == "model":
                read = self.gate.read(". ".join((*flag.substances, flag.rationale)), is_document=True)
                if any(each.substance and not each.is_class and each.name not in seen for each in read.substances):
                    why = "Its reason names a further drug, and is withheld."
                    flag = replace(flag, substances=("the text",), rationale=why)
            flags.append(flag)
        return replace(verdict, flags=tuple(flags))

    def _unclear_patient(self, state: State) -> Verdict:
        """Return a flag if it is ambiguous which patient a drug is for, or else an empty verdict."""
        verdict = Verdict()
        if not state["patient"] and len(set(state["others"])) > 1:
            verdict = verdict.unchecked("the patient", "Several patients are named or were looked up. Choose one.")
        elif names := self.patients.half_named_in(state["request"].message, next(iter(self.whose(state)), None)):
            why = (
                "It is part of the name of a patient whose record was not checked. Choose that patient if it is meant."
            )
            verdict = verdict.unchecked(names[0], why)
        return verdict

    def _documents(self, state: State) -> list[Document]:
        scopes = {*(source["scope"] for source in state["sources"]), *map(patient_scope, self.whose(state))}
        return [each for each in self.library.documents() if each.scope in scopes] if scopes else []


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
