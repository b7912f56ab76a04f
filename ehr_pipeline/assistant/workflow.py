"""The assistant as a LangGraph graph. What a model writes is a draft, which only `check` can let through."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, dataclass, replace
from itertools import chain
from typing import Any, TypedDict

from langgraph.graph import END, START, StateGraph

from ehr_pipeline.assistant import prompts
from ehr_pipeline.assistant.retrieval import Retriever
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.patient import situation_of
from ehr_pipeline.assistant.safety.review import review
from ehr_pipeline.assistant.safety.verdict import Edge, Situation, Verdict
from ehr_pipeline.errors import EhrError
from ehr_pipeline.models.faults import ContestantError, ProviderError, redact
from ehr_pipeline.models.loop import Episode, Session, converse
from ehr_pipeline.models.repair import json_values
from ehr_pipeline.models.reply import Contestant
from ehr_pipeline.tools.chart import Chart

ROUNDS = 2
_FAULTS = (ProviderError, ContestantError, EhrError, OSError)
_TURNS_SHOWN = 12
_RECORD_ID = re.compile(r"\b(?:con|med|obs|pro|alg)-[0-9a-f]{16}\b")


class State(TypedDict, total=False):
    """It is checkpointed, so it holds only JSON values. `history` and `patient` last for the thread."""

    history: list[dict[str, str]]
    patient: str | None
    message: str
    route: str
    known: dict[str, Any]
    rounds: int
    sources: list[dict[str, str]]
    links: list[Any]
    verdict: dict[str, Any]
    draft: str
    shown: str
    trace: list[str]


@dataclass(frozen=True)
class Workflow:
    model: Contestant
    gate: Gate
    retriever: Retriever
    chart: Callable[[str], Chart]
    find_patient: Callable[[str], str | None]
    tools: Callable[[], AbstractAsyncContextManager[Session]]
    seconds: float = 300

    def graph(self) -> StateGraph:
        graph = StateGraph(State)
        for step in (
            self.triage,
            self.retrieve,
            self.safety,
            self.plan,
            self.lookup,
            self.check,
            self.halt,
            self.respond,
        ):
            graph.add_node(step.__name__, step)
        graph.add_edge(START, "triage")
        graph.add_conditional_edges(
            "triage", lambda state: state["route"], {"clarify": "check", "fact": "lookup", "plan": "retrieve"}
        )
        graph.add_edge("retrieve", "safety")
        graph.add_conditional_edges("safety", self._after_safety, ["halt", "retrieve", "plan"])
        graph.add_edge("plan", "check")
        graph.add_conditional_edges("lookup", lambda state: state["route"], {"fact": "check", "plan": "retrieve"})
        graph.add_conditional_edges("check", lambda state: "halt" if _halts(state) else "respond", ["halt", "respond"])
        graph.add_edge("halt", END)
        graph.add_edge("respond", END)
        return graph

    async def triage(self, state: State) -> State:
        history = [*state.get("history", []), {"role": "clinician", "text": state["message"]}]
        patient = state.get("patient") or self.find_patient(state["message"])
        offered = (self.gate.offered(turn["text"]) for turn in history if turn["role"] == "assistant")
        known = self._said(history) | Situation(tuple(sorted(chain(*offered))))
        known |= situation_of(self.chart(patient)) if patient else Situation()
        verdict, chosen = Verdict(), dict[str, Any]()
        try:
            reply = await self.model.structured(
                _chat(prompts.TRIAGE, history[-_TURNS_SHOWN:]), prompts.TRIAGE_SCHEMA, self.seconds
            )
            chosen = next((value for value in json_values(reply.content) if isinstance(value, dict)), {})
        except _FAULTS as error:
            verdict = verdict.unchecked("triage", redact(str(error)))
        question = str(chosen.get("question") or "")
        route = str(chosen.get("route"))
        if route != "fact" and not (route == "clarify" and question):
            route = "plan"
        return State(
            history=history,
            patient=patient,
            known=asdict(known),
            route=route,
            draft=question if route == "clarify" else "",
            verdict=verdict.as_json(),
            rounds=0,
            sources=[],
            links=[],
            trace=[f"triage: {route}"],
        )

    async def retrieve(self, state: State) -> State:
        said = " ".join(turn["text"] for turn in state["history"][-3:][::-1] if turn["role"] == "clinician")
        query = " ".join(self._uncovered(state)) if state["rounds"] else said
        sources, links, verdict = list(state["sources"]), list(state["links"]), _verdict(state)
        try:
            chart = self.chart(patient) if (patient := state["patient"]) else None
            found = await asyncio.to_thread(
                self.retriever.search, query, chart, sources[0]["scope"] if sources else None
            )
            sources += [item for item in map(asdict, found.items) if item not in sources]
            links += [link for link in map(list, found.links) if link not in links]
        except _FAULTS as error:
            verdict = verdict.unchecked("retrieval", str(error))
        note = f"retrieve: {len(sources)} sources after round {state['rounds'] + 1}"
        return State(
            sources=sources,
            links=links,
            rounds=state["rounds"] + 1,
            verdict=verdict.as_json(),
            trace=[*state["trace"], note],
        )

    async def safety(self, state: State) -> State:
        """Before any plan: the drugs that the thread names, against each other and against the record."""
        found = self.gate.check(Situation(**state["known"]), self._said(state["history"]).drugs, self._edges(state))
        return _judged(state, "safety", _verdict(state) | found)

    async def plan(self, state: State) -> State:
        case = {
            "conversation": state["history"][-_TURNS_SHOWN:],
            "known": state["known"],
            "flags": list(map(str, _verdict(state).flags)),
            "sources": {f"[{number}]": source["text"] for number, source in enumerate(state["sources"], 1)},
        }
        try:
            draft = _unmarked((await self.model.reply(_chat(prompts.PLAN, case), [], self.seconds)).content)
        except _FAULTS as error:
            return _judged(state, "plan", _verdict(state).unchecked("the plan", redact(str(error))))
        draft = re.sub(
            r" ?\[(\d{1,4})\]", lambda cited: cited[0] if 0 < int(cited[1]) <= len(state["sources"]) else "", draft
        )
        return State(draft=draft, trace=[*state["trace"], "plan: drafted"])

    async def lookup(self, state: State) -> State:
        """With no records to open, the question goes on to the documents, and the verdict says why."""
        episode = Episode(
            _chat(prompts.FACT, {"patient_id": state["patient"], "conversation": state["history"][-_TURNS_SHOWN:]})
        )
        draft, route, verdict = "", "plan", _verdict(state)
        try:
            async with self.tools() as session:
                route = "fact"
                draft = _unmarked(await converse(self.model, episode, session, seconds=self.seconds))
        except* _FAULTS as errors:
            verdict = verdict.unchecked("the lookup", redact(str(errors.exceptions[0])))
        calls = [call["function"] for message in episode.messages for call in message.get("tool_calls", ())]
        results = [message["content"] for message in episode.messages if message["role"] == "tool"]
        sources = [
            {
                "id": call["name"],
                "scope": "",
                "kind": "tool",
                "text": result[:4000],
                "source": " ".join(_RECORD_ID.findall(result)),
            }
            for call, result in zip(calls, results, strict=False)
        ]
        return State(
            draft=draft,
            route=route,
            sources=sources,
            verdict=verdict.as_json(),
            trace=[*state["trace"], f"lookup: {len(calls)} tool calls"],
        )

    async def check(self, state: State) -> State:
        """The draft itself, by all three layers, before any of it is shown."""
        known, draft = Situation(**state["known"]), state["draft"]
        verdict = _verdict(state) | self.gate.check_text(
            known, draft, self._edges(state), reports=state["route"] != "plan"
        )
        if draft and verdict.verdict != "halt":
            verdict = self._without_new_drugs(await review(verdict, draft, self.model, self.seconds))
        return _judged(state, "check", verdict)

    async def halt(self, state: State) -> State:
        return _shown(state, "halt", "No plan is shown, because the safety gate found a severe conflict or an allergy.")

    async def respond(self, state: State) -> State:
        return _shown(state, "respond", state["draft"] or "The model gave no answer.")

    def _after_safety(self, state: State) -> str:
        if _halts(state):
            return "halt"
        return "retrieve" if state["rounds"] < ROUNDS and self._uncovered(state) else "plan"

    def _uncovered(self, state: State) -> list[str]:
        """The patient's drugs that no source mentions."""
        covered = {name for source in state["sources"] for name in self.gate.heard(source["text"]).drugs}
        return [name for text in state["known"]["drugs"] for name in self.gate.ingredients(text) if name not in covered]

    def _said(self, history: list[dict[str, str]]) -> Situation:
        return self.gate.heard("\n".join(turn["text"] for turn in history if turn["role"] == "clinician"))

    def _edges(self, state: State) -> list[Edge]:
        """The contraindications in the documents of the scope."""
        scopes = {source["scope"] for source in state["sources"]}
        return [
            Edge(
                found["name"],
                found["against"],
                found.get("severity", ""),
                f"See {document.title}.",
                f"the document {document.title}",
            )
            for document in (self.retriever.library.documents() if scopes else ())
            for found in document.findings
            if document.scope in scopes and found["kind"] == "contraindication" and "against" in found
        ]

    def _without_new_drugs(self, verdict: Verdict) -> Verdict:
        """A reviewer's words are shown too, so they must not bring in a drug that the gate has not seen."""
        seen = {*verdict.checked.drugs, *verdict.checked.allergies}
        flags = tuple(
            replace(flag, substances=("the text",), rationale="Its reason names a further drug, and is withheld.")
            if flag.layer == "model"
            and not seen.issuperset(self.gate.heard(". ".join((*flag.substances, flag.rationale))).drugs)
            else flag
            for flag in verdict.flags
        )
        return replace(verdict, flags=flags)


def _chat(system: str, case: object) -> list[dict[str, Any]]:
    return [{"role": "system", "content": system}, {"role": "user", "content": json.dumps(case, ensure_ascii=False)}]


def _unmarked(reply: str) -> str:
    """A constrained reply comes as the benchmark's ANSWER line."""
    return reply.removeprefix("ANSWER: ")


def _verdict(state: State) -> Verdict:
    return Verdict.from_json(state["verdict"])


def _halts(state: State) -> bool:
    return _verdict(state).verdict == "halt"


def _judged(state: State, step: str, verdict: Verdict) -> State:
    return State(verdict=verdict.as_json(), trace=[*state["trace"], f"{step}: {verdict.verdict}"])


def _shown(state: State, step: str, text: str) -> State:
    history = [*state["history"], {"role": "assistant", "text": text}]
    return State(shown=text, draft="", history=history, trace=[*state["trace"], step])
