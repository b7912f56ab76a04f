"""The assistant as a LangGraph graph. What a model writes is a draft, which only `check` can let through."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager
from dataclasses import asdict, dataclass
from functools import cache, cached_property
from typing import Any

from langgraph.graph import END, START, StateGraph

from ehr_pipeline.assistant import prompts
from ehr_pipeline.assistant.checking import NO_ANSWER, WITHHELD, Checker, State
from ehr_pipeline.assistant.patients import Patients
from ehr_pipeline.assistant.retrieval import Retriever
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.patient import PatientFacts
from ehr_pipeline.assistant.safety.review import review
from ehr_pipeline.assistant.safety.sentences import RECORD_ID
from ehr_pipeline.assistant.safety.verdict import Situation, Verdict
from ehr_pipeline.models.faults import ContestantError, ProviderError, redact
from ehr_pipeline.models.loop import Episode, Session, converse
from ehr_pipeline.models.repair import json_values
from ehr_pipeline.models.reply import Contestant
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.workspace.errors import EhrError

ROUNDS = 2
_FAULTS = (ProviderError, ContestantError, EhrError, OSError)
_TURNS_SHOWN = 12


@dataclass(frozen=True)
class Workflow:
    """One turn of the assistant. Each step is a node of `graph`, and returns the state's fields that it changes."""

    model: Contestant
    gate: Gate
    retriever: Retriever
    patients: Patients
    chart: Callable[[str], Chart]
    record: Callable[[str], PatientFacts]
    tools: Callable[[], AbstractAsyncContextManager[Session]]
    seconds: float = 300

    def graph(self) -> StateGraph:
        graph = StateGraph(State)
        steps = (self.triage, self.retrieve, self.safety, self.plan, self.lookup, self.check, self.halt, self.respond)
        for step in steps:
            graph.add_node(step.__name__, step)
        graph.add_edge(START, "triage")
        graph.add_conditional_edges("triage", _after_triage, ["retrieve", "safety"])
        graph.add_edge("retrieve", "safety")
        graph.add_conditional_edges("safety", self._after_safety, ["halt", "retrieve", "plan", "lookup", "check"])
        graph.add_edge("plan", "check")
        graph.add_conditional_edges("lookup", lambda state: state["route"], {"fact": "check", "plan": "plan"})
        graph.add_conditional_edges("check", lambda state: "halt" if _halts(state) else "respond", ["halt", "respond"])
        graph.add_edge("halt", END)
        graph.add_edge("respond", END)
        return graph

    async def triage(self, state: State) -> State:
        """Start the turn, and ask the model for its route: `fact`, `plan` or `clarify`. The default is `plan`."""
        history = [*state.get("history", []), {"role": "clinician", "text": state["message"]}]
        faults, chosen = Verdict(), dict[str, Any]()
        try:
            messages = _chat(prompts.TRIAGE, _conversation(history))
            reply = await self.model.structured(messages, prompts.TRIAGE_SCHEMA, self.seconds)
            chosen = next((value for value in json_values(reply.content) if isinstance(value, dict)), {})
        except _FAULTS as error:
            faults = faults.unchecked("triage", redact(str(error)))
        question = str(chosen.get("question") or "")
        route = str(chosen.get("route"))
        if route != "fact" and not (route == "clarify" and question):
            route = "plan"
        patient = state["patient"]
        return State(
            history=history,
            others=[] if patient else self.patients.named_in(state["message"]),
            known=asdict(self._checker.record(patient).current if patient else Situation()),
            route=route,
            draft=question if route == "clarify" else "",
            faults=faults.as_json(),
            verdict=faults.as_json(),
            rounds=0,
            sources=[],
            cited=[],
            links=[],
            trace=[f"triage: {route}"],
        )

    async def retrieve(self, state: State) -> State:
        """Search for the clinician's message or, in a later round, for the drugs that no source mentions yet."""
        latest_first = reversed(state["history"][-3:])
        said = " ".join(turn["text"] for turn in latest_first if turn["role"] == "clinician")
        query = " ".join(self._uncovered(state)) if state["rounds"] else said
        sources, links, failed = list(state["sources"]), list(state["links"]), State()
        try:
            chart = self.chart(state["patient"]) if state["patient"] else None
            scope = sources[0]["scope"] if sources else None
            found = await asyncio.to_thread(self.retriever.search, query, chart, scope)
            sources += [item for item in map(asdict, found.items) if item not in sources]
            links += [link for link in map(list, found.links) if link not in links]
        except _FAULTS as error:
            failed = _failed(state, "retrieval", error)
        note = f"retrieve: {len(sources)} sources after round {state['rounds'] + 1}"
        return failed | State(sources=sources, links=links, rounds=state["rounds"] + 1, trace=[*state["trace"], note])

    async def safety(self, state: State) -> State:
        """Check the request against the record, the notes and the conversation, before anything is drafted."""
        verdict = self._checker.verdict(state)
        known = Situation(**state["known"]) | verdict.checked
        return _judged(state, "safety", verdict) | State(known=asdict(known))

    async def plan(self, state: State) -> State:
        """Draft an assessment and plan, and drop each citation of a source that does not exist."""
        case = {
            "conversation": _conversation(state["history"]),
            "known": state["known"],
            "flags": list(map(str, _verdict(state).flags)),
            "sources": {f"[{number}]": source["text"] for number, source in enumerate(state["sources"], 1)},
        }
        try:
            draft = _unmarked((await self.model.reply(_chat(prompts.PLAN, case), [], self.seconds)).content)
        except _FAULTS as error:
            return _failed(state, "the plan", error) | State(trace=[*state["trace"], "plan: failed"])
        draft = re.sub(
            r" ?\[(\d{1,4})\]", lambda cited: cited[0] if 0 < int(cited[1]) <= len(state["sources"]) else "", draft
        )
        return State(draft=draft, trace=[*state["trace"], "plan: drafted"])

    async def lookup(self, state: State) -> State:
        """Answer a question of fact with the tools.

        If the records cannot be opened, the question goes on to `plan`, and the verdict says why.
        """
        case = {"patient_id": state["patient"], "conversation": _conversation(state["history"])}
        episode = Episode(_chat(prompts.FACT, case))
        draft, route, failed = "", "plan", State()
        try:
            async with self.tools() as session:
                route = "fact"
                draft = _unmarked(await converse(self.model, episode, session, seconds=self.seconds))
        except* _FAULTS as errors:
            failed = _failed(state, "the lookup", errors.exceptions[0])
        calls = [call["function"] for message in episode.messages for call in message.get("tool_calls", ())]
        results = [message["content"] for message in episode.messages if message["role"] == "tool"]
        sources = [
            {"id": call["name"], "scope": "", "kind": "tool", "text": text, "source": " ".join(RECORD_ID.findall(text))}
            for call, text in zip(calls, results, strict=False)
        ]
        looked_up = [str(json.loads(call["arguments"]).get("patient_id")) for call in calls]
        return failed | State(
            draft=draft,
            route=route,
            others=[*state["others"], *(each for each in looked_up if each in self.patients.by_id)],
            sources=[*state["sources"], *sources],
            trace=[*state["trace"], f"lookup: {len(calls)} tool calls"],
        )

    async def check(self, state: State) -> State:
        """Check the draft with all three layers of the gate and against its sources, before any of it is shown."""
        draft = state["draft"]
        verdict, support = self._checker.supported(state, self._checker.verdict(state, draft))
        if draft and verdict.verdict != "halt":
            verdict = self._checker.without_new_drugs(await review(verdict, draft, self.model, self.seconds))
        return _judged(state, "check", verdict) | State(sources=support.sources, cited=support.cited)

    async def halt(self, state: State) -> State:
        return self._shown(state | State(sources=[], cited=[]), "halt", WITHHELD)

    async def respond(self, state: State) -> State:
        return self._shown(state, "respond", state["draft"] or NO_ANSWER)

    @cached_property
    def _checker(self) -> Checker:
        """Return the turn's checker. It caches records, since they do not change within a turn."""
        return Checker(self.gate, self.retriever.library, self.patients, cache(self.record))

    def _after_safety(self, state: State) -> str:
        if _halts(state):
            return "halt"
        if state["route"] != "plan":
            return "lookup" if state["route"] == "fact" else "check"
        return "retrieve" if state["rounds"] < ROUNDS and self._uncovered(state) else "plan"

    def _uncovered(self, state: State) -> list[str]:
        """The patient's drugs that no source mentions."""
        found = self.gate.read("\n".join(source["text"] for source in state["sources"]), is_document=True)
        covered = {each.name for each in found.mentions}
        drugs = dict.fromkeys(name for text in state["known"]["drugs"] for name in self.gate.ingredients(text))
        return [name for name in drugs if name not in covered]

    def _shown(self, state: State, step: str, text: str) -> State:
        """Return the turn's final state, with this text appended to the history as the assistant's answer."""
        trace = [*state["trace"], step]
        turn: dict[str, Any] = {"role": "assistant", "text": text, "trace": trace}
        turn["checked_for"] = self._checker.checked_for(state)
        turn |= {name: value for name, value in state.items() if name in ("verdict", "sources", "cited", "patient")}
        return State(draft="", sources=[], history=[*state["history"], turn], trace=trace)


def _after_triage(state: State) -> str:
    """The step after triage. With no patient, only a search says which documents count, so every route makes one."""
    return "retrieve" if state["route"] == "plan" or not state["patient"] else "safety"


def _conversation(history: list[dict[str, Any]]) -> list[dict[str, str]]:
    return [{"role": turn["role"], "text": turn["text"]} for turn in history[-_TURNS_SHOWN:]]


def _chat(system: str, case: object) -> list[dict[str, Any]]:
    return [{"role": "system", "content": system}, {"role": "user", "content": json.dumps(case, ensure_ascii=False)}]


def _unmarked(reply: str) -> str:
    """Strip the benchmark's ANSWER marker, with which a constrained reply begins."""
    return reply.removeprefix("ANSWER: ")


def _verdict(state: State) -> Verdict:
    return Verdict.from_json(state["verdict"])


def _halts(state: State) -> bool:
    return _verdict(state).verdict == "halt"


def _failed(state: State, step: str, error: BaseException) -> State:
    return State(faults=Verdict.from_json(state["faults"]).unchecked(step, redact(str(error))).as_json())


def _judged(state: State, step: str, verdict: Verdict) -> State:
    return State(verdict=verdict.as_json(), trace=[*state["trace"], f"{step}: {verdict.verdict}"])
