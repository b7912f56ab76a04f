"""An exam: a client outside our loop is given one approach's tools, and answers a partition's cells one at a time.

The open question and its calls are kept in the workspace, so that any process can go on with them. Nothing that an exam
says holds a gold answer, a score, or a question's id or category.
"""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import asdict, dataclass, field
from typing import Any, Self

from ehr_pipeline.approaches import prompts
from ehr_pipeline.approaches.approach import PromptApproach, ToolApproach
from ehr_pipeline.approaches.controls import Control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.faults import ContestantError, redact
from ehr_pipeline.models.loop import ERROR, Episode, Session
from ehr_pipeline.models.reply import Message, Reply, Tool, ToolCall
from ehr_pipeline.scoring.answers import final_answer
from ehr_pipeline.study import recording
from ehr_pipeline.study.cells import Cell
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, RefusalError, suggestion

_HOW = """\
This is an exam. Call next_question, look the facts up, and give submit_answer what would follow "ANSWER: " below. \
Each question takes one answer. Go on until none is left. Use only these tools."""
_LONGEST_ANSWER = 1_000_000


@dataclass
class _OpenQuestion:
    """The question that is open, by its cell's key, and the calls that have been made for it."""

    key: str | None = None
    calls: list[Message] = field(default_factory=list)
    """In a conversation, the replies and the follow-ups stand among them."""
    replies: list[str] = field(default_factory=list)
    """The replies to a conversation's earlier turns."""
    is_shown: bool = True
    """Whether the examinee has asked for the turn that is now to be answered."""
    fault: str | None = None
    """Why its last call failed, if that was not the examinee's doing."""

    @property
    def tool_calls(self) -> int:
        return sum(message["role"] == "tool" for message in self.calls)


class Exam:
    """One examinee's exam, which `Exam.open` makes.

    A step that cannot be taken raises a RefusalError, and costs the examinee nothing.
    """

    def __init__(self, plan: Plan, standing: Standing, session: Session | None, system: str) -> None:
        self._plan, self._standing, self._session, self._system = plan, standing, session, system
        self._workspace, self._file = plan.settings.workspace, f"exams/{digest(standing.partition)}"
        seed = plan.manifest.seed
        self._cells = sorted(standing.planned, key=lambda cell: (cell.repeat, digest(seed, cell.question.id)))
        self._left = [cell for cell in self._cells if cell.state != "done"]
        self.instructions = f"{_HOW}\n\n{system}"

    @classmethod
    @asynccontextmanager
    async def open(cls, plan: Plan, request: Request) -> AsyncIterator[Self]:
        standing = plan.standing(request.partitions[0], [request])
        approach = standing.approach
        if isinstance(approach, PromptApproach | ToolApproach) and approach.guidance:
            raise EhrError(f"An exam cannot show a variant's notes or examples. Sit {standing.traits.variant_of}.")
        if isinstance(approach, PromptApproach):
            yield cls(plan, standing, None, prompts.system(approach.role))
        elif isinstance(approach, ToolApproach):
            async with approach.tools.connect() as session:
                yield cls(plan, standing, session, prompts.system(approach.role, session.instructions))
        else:
            raise EhrError(f"{standing.partition.approach} has a loop of its own, so it cannot be sat. Choose another.")

    @property
    def tools(self) -> list[Tool]:
        return self._session.tools if self._session else []

    @property
    def left(self) -> int:
        """How many questions have no answer yet. Another process may have answered some since this one began."""
        while self._left and self._standing.ledger.last_finished(self._left[0].key):
            self._left.pop(0)
        return len(self._left)

    async def next_question(self) -> dict[str, Any]:
        """The first question that has no answer, however often it is asked for."""
        if not self.left:
            return {"done": True, "left": 0}
        cell = self._left[0]
        with self._open_question() as current:
            if current.key not in (None, cell.key):
                current.calls, current.replies, current.fault = [], [], None
            current.key, current.is_shown = cell.key, True
        opening = (await self._opening(cell)).messages[-1]
        *before, asked = opening, *Ask.of(cell.question).after(current.replies).messages[1:]
        place = {"done": False, "number": len(self._cells) - self.left + 1, "of": len(self._cells)}
        return place | {"question": asked["content"]} | ({"follows": before} if before else {})

    async def call(self, name: str, arguments: dict[str, Any]) -> str:
        known = [tool.name for tool in self.tools]
        if self._session is None or name not in known:
            raise RefusalError(f"There is no tool {name[:80]!r}. {suggestion(name, known) if known else ''}".strip())
        try:
            result = await self._session.call(name, arguments)
        except RefusalError as refusal:
            self._record_call(name, arguments, f"{ERROR}{refusal}")
            raise
        except Exception as error:
            with self._open_question() as current:
                current.fault = redact(str(error))
            raise
        self._record_call(name, arguments, result)
        return result

    async def submit_answer(self, answer: str) -> dict[str, Any]:
        if not answer.strip() or len(answer) > _LONGEST_ANSWER:
            raise RefusalError(f'Give an answer of up to {_LONGEST_ANSWER:,} characters, or "unanswerable".')
        if not self.left:
            raise RefusalError("Every question has its answer. The exam is over.")
        cell = self._left[0]
        await asyncio.to_thread(self._record, cell, await self._opening(cell), answer)
        return {"recorded": True, "left": self.left}

    def _record(self, cell: Cell, episode: Episode, answer: str) -> None:
        reply = answer if final_answer(answer) else f"ANSWER: {answer}"
        with self._open_question() as current:
            if current.key != cell.key or not current.is_shown or self._standing.ledger.last_finished(cell.key):
                raise RefusalError("No question is open, and each takes one answer. Call next_question.")
            self._require_fair(current)
            current.calls.append({"role": "assistant", "content": reply})
            if follow_ups := Ask.of(cell.question).turns[len(current.replies) + 1 :]:
                current.calls.append({"role": "user", "content": follow_ups[0]})
                current.replies, current.is_shown = [*current.replies, reply], False
                return
            episode.messages += current.calls
            episode.tool_calls, episode.cost = current.tool_calls, None
            try:
                ending = recording.ending_of(self._standing, Ask.of(cell.question), episode, reply)
            except ContestantError as error:
                ending = recording.Ending("failed", str(error))
            recording.record(self._standing, cell, episode, ending)
            current.key, current.calls, current.replies = None, [], []

    def _require_fair(self, current: _OpenQuestion) -> None:
        """Take no answer that an outage or a change of the data may have spoilt, since it would be scored for good."""
        if current.fault:
            raise RefusalError(
                f"The answer is not taken, because your last call failed through no fault of yours: {current.fault} "
                "The question stays open. Make the call again, or stop and go on with the exam later."
            )
        self._plan.refresh(check_inputs=True)
        if self._plan.inputs_of(self._standing.suite, self._standing.partition.tier).has_changed:
            raise RefusalError("The answer is not taken, because the data has changed. Start the exam again.")

    async def _opening(self, cell: Cell) -> Episode:
        """The opening messages that a model would get. An approach without tools puts its records in them."""
        ask, episode = Ask.of(cell.question), Episode()
        if self._session:
            return Episode([{"role": "system", "content": self._system}, *ask.messages])
        async with self._standing.approach.open() as answerer:
            await answerer(Control(), ask, episode)
        return Episode(episode.messages[:2], evidence=episode.evidence)

    def _record_call(self, name: str, arguments: dict[str, Any], result: str) -> None:
        with self._open_question() as current:
            current.fault = None
            call = ToolCall(f"call{current.tool_calls + 1}", name, arguments)
            current.calls += [
                Reply("", (call,)).message(),
                {"role": "tool", "tool_call_id": call.id, "content": result},
            ]

    @contextmanager
    def _open_question(self) -> Iterator[_OpenQuestion]:
        """Lock the open question's file, give its content, and write back any change."""
        with self._workspace.lock(self._file.replace("/", "-")):
            current = _OpenQuestion(**self._workspace.read(self._file) or {})
            yield current
            self._workspace.write(self._file, asdict(current))
