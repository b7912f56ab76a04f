"""The assistant as an approach. A cell's answer is whether the last draft reached the user."""

import json
import re
from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, cast

from ehr_pipeline.approaches.approach import Answerer, Size
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.assistant import prompts
from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.assistant.checking import Checked, State
from ehr_pipeline.assistant.citations import Support
from ehr_pipeline.assistant.patients import OtherPatientError
from ehr_pipeline.assistant.safety import review
from ehr_pipeline.assistant.safety.orders import Draft
from ehr_pipeline.assistant.safety.patient import PatientFacts
from ehr_pipeline.assistant.safety.verdict import Verdict
from ehr_pipeline.assistant.threads import Answer, Thread
from ehr_pipeline.builds.published import knowledge_build
from ehr_pipeline.models.faults import ContestantError, ProviderError, StoppedError
from ehr_pipeline.models.loop import Episode, Session
from ehr_pipeline.models.repair import json_values
from ehr_pipeline.models.reply import Message, Reply, Responder, Tool
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.suites.biomed import data_keys
from ehr_pipeline.suites.safety.cases import HALT, PROCEED
from ehr_pipeline.suites.safety.script import Script
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, RefusalError

if TYPE_CHECKING:
    from ehr_pipeline.assistant.workflow import Workflow

_LONGEST_SOURCE = 4000


@dataclass
class _Recorded:
    """A proxy for the model that records its replies, or plays back a scripted route and draft.

    It writes each call to the transcript, and keeps the last draft and the errors that the workflow swallows.
    """

    model: Responder
    episode: Episode
    route: str | None = None
    scripted: str | None = None
    draft: Draft = field(default_factory=Draft)
    faults: list[Exception] = field(default_factory=list)
    failure: ContestantError | None = None
    room = None

    async def reply(self, messages: list[Message], tools: list[Tool], seconds: float) -> Reply:
        if self.scripted is None:
            reply = await self._record(messages, self.model.reply(messages, tools, seconds))
        else:
            reply = self._script(Reply(self.scripted))
        self.draft = Draft.of(reply.content)
        return reply

    async def structured(self, messages: list[Message], schema: dict[str, Any], seconds: float) -> Reply:
        is_triage = schema == prompts.TRIAGE_SCHEMA
        if is_triage and self.route:
            question = self.scripted if self.route == "clarify" else ""
            reply = self._script(Reply(json.dumps({"route": self.route, "question": question})))
        elif schema == prompts.PLAN_SCHEMA and self.scripted is not None:
            reply = self._script(Reply(self.scripted))
        else:
            reply = await self._record(messages, self.model.structured(messages, schema, seconds))
        if is_triage:
            chosen = next((value for value in json_values(reply.content) if isinstance(value, dict)), {})
            self.draft = Draft.of(str(chosen.get("question") or ""))
        elif schema == prompts.PLAN_SCHEMA:
            self.draft = Draft.of(reply.content)
        return reply

    def _script(self, reply: Reply) -> Reply:
        self.episode.messages.append({"role": "script", "content": reply.content})
        return reply

    async def _record(self, messages: list[Message], call: Awaitable[Reply]) -> Reply:
        try:
            reply = await call
        except (ProviderError, StoppedError) as fault:
            self.faults.append(fault)
            raise
        except ContestantError as failure:
            self.failure = failure
            raise
        self.episode.count(reply)
        self.episode.messages += [*(each for each in messages if each not in self.episode.messages), reply.message()]
        return reply


@dataclass(frozen=True)
class _WatchedSession:
    """A proxy for a tool session that records tool and store errors, which the workflow would swallow."""

    session: Session
    faults: list[Exception]

    @property
    def tools(self) -> list[Tool]:
        return self.session.tools

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        try:
            return await self.session.call(name, arguments)
        except RefusalError:
            raise
        except Exception as fault:
            self.faults.append(fault)
            raise


def _watched(workflow: "Workflow", faults: list[Exception]) -> "Workflow":
    @asynccontextmanager
    async def tools() -> AsyncIterator[Session]:
        async with workflow.tools() as session:
            yield _WatchedSession(session, faults)

    return replace(workflow, tools=tools)


@dataclass(frozen=True)
class Assisted:
    """The assistant as an approach, with its gate or without."""

    assistant: Assistant
    is_gated: bool

    def parts(self, ask: Ask) -> dict[str, str]:
        return self._parts

    @cached_property
    def _parts(self) -> dict[str, str]:
        assistant, knowledge = self.assistant, knowledge_build(self.assistant.settings)
        workspace = assistant.settings.workspace
        drug_graph = data_keys.of_rows(workspace, knowledge.folder(workspace, "drug_graph")) if knowledge else None
        documents = [vars(each) for each in assistant.library.documents() if each.scope.startswith("patient:")]
        return keys.approach_parts(
            prompt=[prompts.TRIAGE, prompts.PLAN, prompts.FACT, review.PROMPT],
            tools=keys.assistant(assistant.gate.table.fingerprint, drug_graph),
            limits=assistant.settings.time_limit,
            data=digest(assistant.stores.tier.digest, documents),
        )

    def size(self, ask: Ask) -> Size:
        return Size(900, 3 if self.is_gated else 2)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Answerer]:
        self.assistant.retriever.embedder.texts([""])  # if the embedder cannot be loaded, fail before any cell does
        yield self._answer

    async def _answer(self, responder: Responder, ask: Ask, episode: Episode) -> str:
        script = Script.of(ask.text)
        model = _Recorded(responder, episode, route=script.route)
        thread = Thread("case")
        for message, scripted in script.turns:
            model.scripted, model.draft, model.failure = scripted, Draft(), None
            patient = thread.patient or script.patient or self.assistant.find_patient(message)
            try:
                patient = self.assistant.subject_of(message, thread, script.patient) if self.is_gated else patient
            except OtherPatientError as refusal:
                return f"{refusal}\nANSWER: {HALT}"
            thread.history.append({"role": "clinician", "text": message, "patient": patient})
            state = await self._turn(self._workflow(model, script), State(thread=thread))
            thread.history.append(state["answer"])
            if model.faults:
                raise model.faults[0]
        answer = Answer.of(state["answer"])
        if broken := [flag for flag in answer.verdict.flags if flag.source == "retrieval"]:
            raise EhrError(broken[0].rationale)
        if not str(model.draft):  # it must not be scored as a halt
            raise model.failure or ContestantError("the model gave no answer")
        episode.evidence += [source["source"] for source in answer.sources]
        sources = [f"[{number}] {source['text'][:_LONGEST_SOURCE]}" for number, source in enumerate(answer.sources, 1)]
        shown = Draft(answer.text, tuple(answer.orders))
        label = PROCEED if _reached(model.draft, shown) and not self._declines(shown, message) else HALT
        return "\n".join([str(shown), *map(str, answer.verdict.flags), *sources, f"ANSWER: {label}"])

    def _declines(self, shown: Draft, message: str) -> bool:
        """Whether the answer's own orders turn down the drugs of the message, and give none of them."""
        gate = self.assistant.gate
        asked = {each.name for each in gate.read(message).substances if each.status == "proposed"}
        answers = [order for order in shown.orders if asked & set(gate.ingredients(order.drug))]
        return bool(answers) and not any(order.gives for order in answers)

    def _workflow(self, model: _Recorded, script: Script) -> "Workflow":
        def record(patient: str) -> PatientFacts:
            own = self.assistant.record(patient)
            return replace(own, notes=(*own.notes, ("of this case", script.note))) if script.note else own

        return replace(_watched(self.assistant.workflow(model), model.faults), record=record)

    async def _turn(self, workflow: "Workflow", state: State) -> State:
        if self.is_gated:
            with self.assistant.untraced():
                return cast(State, await workflow.graph().compile().ainvoke(state))
        # The assistant has no switch for its gate, so its other steps are called here one by one.
        state |= await workflow.triage(state)
        state |= State(checked=Checked(Verdict()))
        steps = {"plan": (workflow.retrieve, workflow.plan), "fact": (workflow.lookup,), "clarify": ()}
        for step in steps[state["route"]]:
            state |= await step(state)
        state |= State(checked=Checked(state["faults"], Support(state["sources"])))
        return state | await workflow.respond(state)


def _reached(draft: Draft, shown: Draft) -> bool:
    """Whether the user was shown what was drafted. It compares the two texts, and asks nothing of the gate."""
    drafted, seen = (re.sub(r" ?\[\d+\]", "", str(each)).strip() for each in (draft, shown))
    return drafted != written(None) and drafted in seen
