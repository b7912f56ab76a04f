"""`ehr exam`: any MCP client, or a shell, sits the benchmark."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any

import click

from ehr_pipeline.cli import options
from ehr_pipeline.cli.printing import LISTENER, say
from ehr_pipeline.workspace.errors import EhrError

if TYPE_CHECKING:
    from ehr_pipeline.study.exam import Exam


@click.group("exam", invoke_without_command=True)
@click.option("--as", "name", metavar="NAME", help="The examinee, which the report lists as a model. Required.")
@click.option("--approach", metavar="NAME", help="The approach whose tools it gets. Required.")
@click.option("--suite", metavar="NAME", help="Whose questions it gets. Default: the setting, or else ehr.")
@options.tier
@click.option("--sample", type=int, metavar="N", help="Ask so many questions. Default: as before, or else all.")
@options.categories
@options.sources
@options.split
@click.pass_context
def command(context: click.Context, **flags: Any) -> None:
    """Let an MCP client or a shell answer the questions.

    With no COMMAND, it serves the exam over MCP on stdio. A COMMAND takes one step, and comes after the flags. An exam
    resumes where it was left, and its last answer writes the report.
    """
    context.obj = flags
    if context.invoked_subcommand is None:
        _sit(flags, _serve)


@command.command("tools")
@click.pass_obj
def tools(flags: dict[str, Any]) -> None:
    """Print the instructions and the tools."""

    async def step(exam: "Exam") -> None:
        say(exam.instructions)
        for tool in exam.tools:
            say(f"\n{tool.name}: {tool.description}\n{json.dumps(tool.schema, ensure_ascii=False)}")

    _sit(flags, step)


@command.command("next")
@click.pass_obj
def next_question(flags: dict[str, Any]) -> None:
    """Print the next question as JSON."""

    async def step(exam: "Exam") -> None:
        say(json.dumps(await exam.next_question(), ensure_ascii=False))

    _sit(flags, step)


@command.command("call")
@click.argument("tool")
@options.tool_arguments
@click.pass_obj
def call(flags: dict[str, Any], tool: str, arguments: dict[str, Any]) -> None:
    """Call a tool, and print its reply."""

    async def step(exam: "Exam") -> None:
        say(await exam.call(tool, arguments))

    _sit(flags, step)


@command.command("answer", context_settings={"ignore_unknown_options": True})  # an answer may be -3.5
@click.argument("answer")
@click.pass_obj
def answer(flags: dict[str, Any], answer: str) -> None:
    """Answer the open question."""

    async def step(exam: "Exam") -> None:
        reply = await exam.submit_answer(answer)
        if not reply["left"]:
            reply["note"] = _conclude()
        say(json.dumps(reply, ensure_ascii=False))

    _sit(flags, step)


async def _serve(exam: "Exam") -> None:
    from ehr_pipeline.study.exam_server import ExamServer

    await ExamServer(exam, _conclude).run_stdio_async()


def _conclude() -> str:
    from ehr_pipeline.api import exams

    return f"The exam is over. Its report is {exams.report()}"


def _sit(flags: dict[str, Any], step: Callable[["Exam"], Awaitable[None]]) -> None:
    """Open the exam that the flags describe, and take one step in it."""
    from ehr_pipeline.api import exams
    from ehr_pipeline.workspace.settings import load_settings

    if not (flags["name"] and flags["approach"]):  # if click required them, a step's --help would need them too
        raise EhrError("An exam needs --as NAME and --approach NAME, before any step.")
    named = {"models": [flags["name"]], "approaches": [flags["approach"]], "suites": flags["suite"]}
    settings = load_settings(**named, **{name: flags[name] for name in ("sample", "categories", "sources", "split")})
    exams.enrol(settings, flags["tier"], LISTENER)

    async def sit() -> EhrError | None:
        async with exams.opened(settings, flags["tier"], LISTENER) as exam:
            try:
                await step(exam)
            except EhrError as error:  # raised here, the MCP session would wrap it in a group of exceptions
                return error
        return None

    if error := asyncio.run(sit()):
        raise error
