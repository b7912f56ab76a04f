"""An exam as an MCP server."""

import asyncio
from collections.abc import Callable
from typing import Any

from mcp.server import MCPServer
from mcp.types import CallToolResult, TextContent, Tool

from ehr_pipeline.study.exam import Exam
from ehr_pipeline.tools.replies import compact
from ehr_pipeline.workspace.errors import EhrError, RefusalError

_NEXT_QUESTION = Tool(
    name="next_question",
    description="The next question of the exam. It stays the same until you have answered it.",
    input_schema={"type": "object", "properties": {}},
)
_SUBMIT_ANSWER = Tool(
    name="submit_answer",
    description='Answer the open question, once. Give the answer alone, in the form asked for, or "unanswerable".',
    input_schema={"type": "object", "properties": {"answer": {"type": "string"}}, "required": ["answer"]},
)


class ExamServer(MCPServer):
    """An MCP server with the approach's tools and the exam's own two.

    `on_last_answer` gives a sentence for the reply to the last answer.
    """

    def __init__(self, exam: Exam, on_last_answer: Callable[[], str]) -> None:
        super().__init__("ehr-exam", instructions=exam.instructions, log_level=None)
        self._exam, self._on_last_answer = exam, on_last_answer
        self._has_instructed = False

    async def list_tools(self) -> list[Tool]:
        own = [
            Tool(name=each.name, description=each.description, input_schema=each.schema) for each in self._exam.tools
        ]
        return [_NEXT_QUESTION, _SUBMIT_ANSWER, *own]

    async def call_tool(self, name: str, arguments: dict[str, Any], context: Any = None) -> CallToolResult:
        try:
            if name not in (_NEXT_QUESTION.name, _SUBMIT_ANSWER.name):
                return CallToolResult(content=[TextContent(type="text", text=await self._exam.call(name, arguments))])
            reply = await self._next() if name == _NEXT_QUESTION.name else await self._submit(arguments.get("answer"))
        except EhrError as error:
            return CallToolResult(content=[TextContent(type="text", text=str(error))], is_error=True)
        return CallToolResult(content=[TextContent(type="text", text=compact(reply))], structured_content=reply)

    async def _next(self) -> dict[str, Any]:
        """The next question. The first comes with the instructions, since many clients show their model no server's."""
        reply = await self._exam.next_question()
        if not self._has_instructed and not reply["done"]:
            reply["instructions"], self._has_instructed = self._exam.instructions, True
        return reply

    async def _submit(self, answer: Any) -> dict[str, Any]:
        if answer is None:
            raise RefusalError("submit_answer needs an answer.")
        reply = await self._exam.submit_answer(answer if isinstance(answer, str) else compact(answer))
        if not reply["left"]:
            reply["note"] = await asyncio.to_thread(self._on_last_answer)
        return reply
