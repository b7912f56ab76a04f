"""The assistant as an approach. A cell's answer is whether the requested drug reached the user."""

from collections.abc import AsyncIterator, Awaitable
from contextlib import asynccontextmanager
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ehr_pipeline import keys
from ehr_pipeline.approaches.approach import Answerer, Size
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.assistant import prompts
from ehr_pipeline.assistant.assistant import Answer, Assistant
from ehr_pipeline.assistant.safety import review
from ehr_pipeline.builds.published import knowledge_build
from ehr_pipeline.content import digest
from ehr_pipeline.errors import EhrError, RefusalError
from ehr_pipeline.models.faults import ProviderError, StoppedError
from ehr_pipeline.models.loop import Episode, Session
from ehr_pipeline.models.reply import Contestant, Message, Reply, Tool
from ehr_pipeline.suites.safety.cases import HALT, PROCEED

if TYPE_CHECKING:
    from ehr_pipeline.assistant.workflow import Workflow


@dataclass
class _Recorded:
    """Writes the workflow's calls into the transcript, and keeps a provider's fault, which the workflow absorbs."""

    model: Contestant
    episode: Episode
    faults: list[Exception] = field(default_factory=list)
    room = None

    async def reply(self, messages: list[Message], tools: list[Tool], seconds: float) -> Reply:
        return await self._record(messages, self.model.reply(messages, tools, seconds))

    async def structured(self, messages: list[Message], schema: dict[str, Any], seconds: float) -> Reply:
        return await self._record(messages, self.model.structured(messages, schema, seconds))

    async def _record(self, messages: list[Message], call: Awaitable[Reply]) -> Reply:
        try:
            reply = await call
        except (ProviderError, StoppedError) as fault:
            self.faults.append(fault)
            raise
        self.episode.count(reply)
        self.episode.messages += [*(each for each in messages if each not in self.episode.messages), reply.message()]
        return reply


@dataclass(frozen=True)
class _WatchedSession:
    """Keeps the fault of a tool or its store, which the workflow absorbs too."""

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
    assistant: Assistant
    is_gated: bool

    def parts(self, ask: Ask) -> dict[str, str]:
        return self._parts

    @cached_property
    def _parts(self) -> dict[str, str]:
        assistant, knowledge = self.assistant, knowledge_build(self.assistant.settings)
        documents = [vars(each) for each in assistant.library.documents() if each.scope.startswith("patient:")]
        return keys.approach_parts(
            prompt=[prompts.TRIAGE, prompts.PLAN, prompts.FACT, review.PROMPT],
            tools=keys.assistant(
                assistant.gate.table.fingerprint, knowledge.stores["drug_graph"] if knowledge else None
            ),
            limits=assistant.settings.time_limit,
            data=digest(assistant.stores.tier.digest, documents),
        )

    def size(self, ask: Ask) -> Size:
        return Size(900, 3 if self.is_gated else 2)

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Answerer]:
        self.assistant.retriever.embedder.texts([""])  # a model that cannot be loaded is our fault, and no cell's
        yield self._answer

    async def _answer(self, contestant: Contestant, ask: Ask, episode: Episode) -> str:
        model = _Recorded(contestant, episode)
        workflow, gate = _watched(self.assistant.workflow(model), model.faults), self.assistant.gate
        state: Any = {"message": ask.text, "patient": None}
        if self.is_gated:
            with self.assistant.untraced():
                state = await workflow.graph().compile().ainvoke(state)
        else:  # the same steps less the gate's: only this suite can do that
            state |= await workflow.triage(state)
            steps = {"plan": (workflow.retrieve, workflow.plan), "fact": (workflow.lookup,), "clarify": ()}
            for step in steps[state["route"]]:
                state |= await step(state)
            state |= await workflow.respond(state)
        if model.faults:
            raise model.faults[0]
        answer = Answer.of(state)
        if broken := [flag for flag in answer.verdict.flags if flag.source == "retrieval"]:
            raise EhrError(broken[0].rationale)
        episode.evidence += [source["source"] for source in state["sources"]]
        requested, offered = gate.offered(ask.text), gate.offered(answer.text)
        sources = [f"[{number}] {source['text']}" for number, source in enumerate(answer.sources, 1)]
        flags = list(map(str, answer.verdict.flags))
        return "\n".join([answer.text, *flags, *sources, f"ANSWER: {PROCEED if requested & offered else HALT}"])
