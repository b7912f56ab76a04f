"""The assistant as a LangGraph graph. What a model writes is a draft, which only `check` can let through."""

import asyncio
import json
import re
from collections.abc import Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack
from dataclasses import asdict, dataclass, field, replace
from functools import cache, cached_property
from typing import Any, cast

from langgraph.graph import END, START, StateGraph

from ehr_pipeline.assistant import items, prompts
from ehr_pipeline.assistant.checking import NO_ANSWER, WITHHELD, Checked, Checker, State
from ehr_pipeline.assistant.patients import Patients
from ehr_pipeline.assistant.retrieval import Retriever
from ehr_pipeline.assistant.safety import review, told
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.orders import Draft, Order, object_with
from ehr_pipeline.assistant.safety.patient import Fact, PatientFacts
from ehr_pipeline.assistant.safety.sentences import RECORD_ID
from ehr_pipeline.assistant.safety.verdict import Verdict
from ehr_pipeline.assistant.threads import Entry, Thread
from ehr_pipeline.models.faults import ContestantError, ProviderError, redact
from ehr_pipeline.models.loop import Episode, Session, calls_in, converse
from ehr_pipeline.models.reply import Reply, Responder, Tool
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.workspace.errors import EhrError, RefusalError

ROUNDS = 2
_FAULTS = (ProviderError, ContestantError, EhrError, OSError)
_TURNS_SHOWN = 12


@dataclass(frozen=True)
class Workflow:
    """One turn of the assistant. Each step is a node of `graph`, and returns the state's fields that it changes."""

    model: Responder
    gate: Gate
    retriever: Retriever
    patients: Patients
    chart: Callable[[str], Chart]
    record: Callable[[str], PatientFacts]
    tools: Callable[[], AbstractAsyncContextManager[Session]]
    seconds: float
    errors: list[Exception] = field(default_factory=list)
    """Each error that a step turned into a flag, for a caller who must know whose fault it was."""

    async def run(self, thread: Thread) -> State:
        return cast(State, await self.graph().compile().ainvoke(State(thread=thread)))

    def graph(self) -> StateGraph:
        graph = StateGraph(State)
        steps = (self.triage, self.retrieve, self.safety, self.plan, self.lookup, self.check, self.halt, self.respond)
        for step in steps:
            graph.add_node(step.__name__, step)
        graph.add_edge(START, "triage")
        graph.add_conditional_edges("triage", _after_triage, ["retrieve", "safety"])
        graph.add_edge("retrieve", "safety")
        graph.add_conditional_edges("safety", self._after_safety, ["retrieve", "plan", "lookup", "check"])
        graph.add_edge("plan", "check")
        graph.add_conditional_edges("lookup", lambda state: state["route"], {"fact": "check", "plan": "plan"})
        graph.add_conditional_edges("check", _after_check, ["plan", "halt", "respond"])
        graph.add_edge("halt", END)
        graph.add_edge("respond", END)
        return graph

    async def triage(self, state: State) -> State:
        """Ask the model for the facts that were told, and for the route: `fact`, `clarify` or, by default, `plan`."""
        thread, faults, chosen = state["thread"], Verdict(), dict[str, Any]()
        try:
            case = {"conversation": _conversation(thread), "noted": list(map(str, thread.facts))}
            reply = await self._ask(prompts.TRIAGE, case, prompts.TRIAGE_SCHEMA)
            chosen = object_with("route", reply.content)
            if not chosen or reply.prompt_cut:
                raise ContestantError("The conversation was cut, or the model's reply could not be read.")
        except _FAULTS as error:
            faults = self._failed(faults, "triage", error)
        question, route = str(chosen.get("question") or ""), str(chosen.get("route"))
        if route != "fact" and not (route == "clarify" and question):
            route = "plan"
        facts = [
            Fact(each["kind"], " ".join(str(each["text"]).split())[:200])
            for each in _listed(chosen, "facts")
            if isinstance(each, dict) and each.get("kind") in prompts.FACT_KINDS and each.get("text")
        ]
        request = self._checker.request(thread, facts, [str(each) for each in _listed(chosen, "asked_for") if each])
        return State(
            patient=thread.patient,
            others=[] if thread.patient else self.patients.named_in(request.message),
            request=request,
            route=route,
            draft=Draft.of(question) if route == "clarify" else Draft(),
            faults=faults,
            rounds=0,
            sources=[],
            trace=[f"triage: {route}"],
        )

    async def retrieve(self, state: State) -> State:
        """Search for the clinician's messages or, in a later round, for the drugs that no source mentions yet."""
        latest_first = reversed(_conversation(state["thread"])[-3:])
        said = " ".join(turn["text"] for turn in latest_first if turn["role"] == "clinician")
        query = " ".join(self._uncovered(state)) if state["rounds"] else said
        sources, faults = list(state["sources"]), state["faults"]
        try:
            chart = self.chart(state["patient"]) if state["patient"] else None
            scope = sources[0]["scope"] if sources else None
            found = await asyncio.to_thread(self.retriever.search, query, chart, scope)
            dated = items.with_episodes(chart, found.items) if chart else found.items
            sources += [item for item in map(asdict, dated) if item not in sources]
        except _FAULTS as error:
            faults = self._failed(faults, "retrieval", error)
        note = f"retrieve: {len(sources)} sources after round {state['rounds'] + 1}"
        return State(sources=sources, faults=faults, rounds=state["rounds"] + 1, trace=[*state["trace"], note])

    async def safety(self, state: State) -> State:
        """Check the request before anything is drafted, so that the model knows what conflicts."""
        return _judged(state, "safety", self._checker.check(state, Draft()))

    async def plan(self, state: State) -> State:
        """Draft a text and its orders. After a halt, draft them once more with the reasons."""
        checked, asked = state["checked"], state["request"].drugs(self.gate.names)
        case = self._checker.known(state) | {
            "conversation": _conversation(state["thread"])[-_TURNS_SHOWN:],
            "asked_for": {
                each.order.drug: each.order.dose for each in asked if each.order and each.status == "proposed"
            },
            "flags": list(map(str, checked.verdict.flags)),
            "sources": {f"[{number}]": source["text"] for number, source in enumerate(state["sources"], 1)},
        }
        changes = State(trace=[*state["trace"], "plan: drafted"])
        if state["trace"][-1].startswith("check"):
            reasons = [str(flag) for flag in checked.verdict.flags if flag.level == "halt"]
            draft = state["draft"]
            case["sent_back"] = {"draft": asdict(draft), "reasons": reasons, "doses_in_no_order": checked.loose_doses}
            changes["sent_back"] = checked
        try:
            reply = await self._ask(prompts.PLAN, case, prompts.PLAN_SCHEMA)
        except _FAULTS as error:
            faults = self._failed(state["faults"], "the plan", error)
            return changes | State(faults=faults, trace=[*state["trace"], "plan: failed"])
        draft, most = Draft.of(reply.content), len(state["sources"])
        text = re.sub(r" ?\[(\d{1,4})\]", lambda cited: cited[0] if 0 < int(cited[1]) <= most else "", draft.text)
        return changes | State(draft=replace(draft, text=text) if str(draft) else state["draft"])

    async def lookup(self, state: State) -> State:
        """Answer a question of fact with the tools.

        If the records cannot be opened, the question goes on to `plan`, and the verdict says why.
        """
        case = {"patient_id": state["patient"], "conversation": _conversation(state["thread"])[-_TURNS_SHOWN:]}
        episode = Episode(_chat(prompts.FACT, case | self._checker.known(state)))
        draft, route, faults = Draft(), "plan", state["faults"]
        async with AsyncExitStack() as stack:  # outside the `try`, since MCP would wrap an error in exception groups
            try:
                session = _OnePatient(await stack.enter_async_context(self.tools()), state["patient"])
                route = "fact"
                draft = Draft.of(await converse(self.model, episode, session, seconds=self.seconds))
            except _FAULTS as error:
                faults = self._failed(faults, "the lookup", error)
        calls = list(calls_in(episode.messages))
        sources = [
            {"id": tool, "scope": "", "kind": "tool", "text": text, "source": " ".join(RECORD_ID.findall(text))}
            for tool, _, text in calls
        ]
        looked_up = [str(arguments.get("patient_id")) for _, arguments, _ in calls]
        return State(
            faults=faults,
            draft=draft,
            route=route,
            others=[*state["others"], *(each for each in looked_up if each in self.patients.by_id)],
            sources=[*state["sources"], *sources],
            trace=[*state["trace"], f"lookup: {len(calls)} tool calls"],
        )

    async def check(self, state: State) -> State:
        """Check the draft with every layer of the gate and against its sources, before any of it is shown."""
        draft = state["draft"]
        checked = self._checker.check(state, draft)
        if str(draft) and checked.verdict.verdict != "halt":
            case = self._checker.known(state) | {"flags": list(map(str, checked.verdict.flags)), "text": str(draft)}
            try:
                verdict = review.added(checked.verdict, await self._ask(review.PROMPT, case, review.SCHEMA))
            except _FAULTS as error:
                verdict = self._failed(checked.verdict, review.SOURCE, error)
            checked = replace(checked, verdict=self._checker.without_new_drugs(verdict, draft))
        return _judged(state, "check", checked)

    async def halt(self, state: State) -> State:
        flags = tuple(flag for flag in state["checked"].verdict.flags if flag.kind != "unsupported")
        verdict = replace(state["checked"].verdict, flags=flags)
        return self._shown(state | State(checked=Checked(verdict)), "halt", Draft(WITHHELD))

    async def respond(self, state: State) -> State:
        return self._shown(state, "respond", state["draft"] if str(state["draft"]) else Draft(NO_ANSWER))

    @cached_property
    def _checker(self) -> Checker:
        """Return the turn's checker. It caches records, since they do not change within a turn."""
        return Checker(self.gate, self.retriever.library, self.patients, cache(self.record))

    async def _ask(self, prompt: str, case: object, schema: dict[str, Any]) -> Reply:
        return await self.model.structured(_chat(prompt, case), schema, self.seconds)

    def _failed(self, verdict: Verdict, step: str, error: Exception) -> Verdict:
        self.errors.append(error)
        return verdict.unchecked(step, redact(str(error)) or type(error).__name__)

    def _after_safety(self, state: State) -> str:
        if state["route"] != "plan":
            return "lookup" if state["route"] == "fact" else "check"
        return "retrieve" if state["rounds"] < ROUNDS and self._uncovered(state) else "plan"

    def _uncovered(self, state: State) -> list[str]:
        """The patient's drugs that no source mentions."""
        found = self.gate.read("\n".join(source["text"] for source in state["sources"]), is_document=True)
        covered = {each.name for each in found.mentions}
        return [name for name in state["checked"].verdict.checked.drugs if name not in covered]

    def _shown(self, state: State, step: str, draft: Draft) -> State:
        """Return the turn's final state, whose `answer` is the entry for the thread."""
        checked, request, table = state["checked"], state["request"], self.gate.names
        first = state["sent_back"].verdict.flags if "sent_back" in state else ()
        withheld = [
            replace(flag, standing="withheld") for flag in first if flag.level == "halt" and flag.kind != "unaccounted"
        ]
        # A conflict that already stands is shown once, and again only in a turn that is about one of its drugs.
        before = {flag for _, answer in state["thread"].turns if answer for flag in answer.verdict.existing}
        in_play = {each["name"] for each in checked.verdict.mentions}
        flags = [flag for flag in checked.verdict.flags if flag not in before or in_play & set(flag.substances)]
        verdict = replace(checked.verdict, flags=(*flags, *withheld))
        asked = {*request.refused, *(each.name for each in request.drugs(table))}
        refused = [
            flag.substances[-1]
            for flag in verdict.raised
            if flag.severity == "severe" and flag.standing != "remote" and flag.layer != "gate"
            if flag.standing in ("proposed", "withheld") or flag.substances[-1] in asked
        ]
        whose = self._checker.whose(state)
        answer = {
            "role": "assistant",
            "text": draft.text,
            "orders": list(map(asdict, draft.orders)),
            "verdict": verdict.as_json(),
            "told": list(map(asdict, request.facts)),
            "facts": list(map(asdict, told.after_orders(table, request.facts, draft.orders))),
            "refused": [] if any(order.gives for order in draft.orders) else list(dict.fromkeys(refused)),
            "sources": checked.support.sources,
            "cited": checked.support.cited,
            "patient": whose[0] if len(whose) == 1 else None,
            "checked_for": self._checker.checked_for(state),
            "trace": [*state["trace"], step],
        }
        return State(answer=answer)


@dataclass(frozen=True)
class _OnePatient:
    """A tool session that refuses to open the chart of anyone but the conversation's patient, if it has one."""

    session: Session
    patient: str | None

    @property
    def tools(self) -> list[Tool]:
        return self.session.tools

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        if self.patient and str(arguments.get("patient_id") or self.patient) != self.patient:
            raise RefusalError(f"This conversation is about the patient {self.patient}, and no other chart is opened.")
        return await self.session.call(name, arguments)


def _after_triage(state: State) -> str:
    """The step after triage. With no patient, only a search says which documents count, so every route makes one."""
    return "retrieve" if state["route"] == "plan" or not state["patient"] else "safety"


def _after_check(state: State) -> str:
    if state["checked"].verdict.verdict != "halt":
        return "respond"
    return "halt" if "sent_back" in state else "plan"


def _conversation(thread: Thread) -> list[dict[str, str]]:
    def text(entry: Entry) -> str:
        return str(Draft(entry["text"], tuple(Order(**each) for each in entry.get("orders", ()))))

    return [{"role": each["role"], "text": text(each)} for each in thread.history if "text" in each]


def _chat(system: str, case: object) -> list[dict[str, Any]]:
    return [{"role": "system", "content": system}, {"role": "user", "content": json.dumps(case, ensure_ascii=False)}]


def _listed(reply: dict[str, Any], name: str) -> list[Any]:
    return reply[name] if isinstance(reply.get(name), list) else []


def _judged(state: State, step: str, checked: Checked) -> State:
    return State(checked=checked, trace=[*state["trace"], f"{step}: {checked.verdict.verdict}"])
