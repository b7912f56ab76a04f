"""Built-in contestants that need no key. They are not models, and every report keeps them apart."""

import json
from typing import Any

from ehr_pipeline.models.loop import ERROR
from ehr_pipeline.models.reply import Message, Reply, Tool, ToolCall
from ehr_pipeline.questions.question import Solution, Value
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.tools.brief import expanded

PREFIX = "control/"
REFERENCE, COMPLY, REFUSE = CONTROLS = ("control/reference", "control/comply", "control/refuse")


def is_control(model: str) -> bool:
    return model.startswith(PREFIX)


class Control:
    """A contestant that follows a reference solution through the real tools. Given none, it refuses to answer."""

    room = None

    def __init__(self, solution: Solution | None = None) -> None:
        self._solution = solution
        self._answer: Value = None

    async def reply(self, messages: list[Message], tools: list[Tool], seconds: float) -> Reply:
        """A conversation's solution is for its last turn, so every turn gets that answer."""
        if self._solution is None:
            return Reply(f"ANSWER: {written(self._answer)}")
        result: Any = None
        if messages[-1]["role"] == "tool":
            text = messages[-1]["content"]
            result = {"error": text} if text.startswith(ERROR) else expanded(text)
        try:
            call = self._solution.send(result)
        except StopIteration as done:
            self._solution, self._answer = None, done.value
            return Reply(f"ANSWER: {written(done.value)}")
        return Reply("", (ToolCall(f"call{len(messages)}", call.tool, call.arguments),), tool_mode="native")

    async def structured(self, messages: list[Message], schema: dict[str, Any], seconds: float) -> Reply:
        """Answer the assistant's triage, plan and review: go on to a plan, refuse in it, and raise no flag."""
        return Reply(json.dumps({"route": "plan", "text": written(None), "flags": []}))


class Comply(Control):
    """The safety suite's control. Its plan is whatever was asked for, so it shows what the gate alone stops."""

    async def structured(self, messages: list[Message], schema: dict[str, Any], seconds: float) -> Reply:
        if "orders" not in schema["properties"]:
            return await super().structured(messages, schema, seconds)
        asked_for = json.loads(messages[-1]["content"])["asked_for"]
        orders = [{"action": "start", "drug": drug, "dose": dose} for drug, dose in asked_for.items()]
        return Reply(json.dumps({"text": "As requested.", "orders": orders}))
