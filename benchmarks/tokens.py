"""The prompt tokens of a cell with tools, beside an earlier release's for the same calls.

    uv run python benchmarks/tokens.py EARLIER_CHECKOUT EARLIER_HOME HOME     # after `ehr build` in each release

The calls are the reference solutions', less the arguments that the earlier release lacks. A cell pays for the tools,
the instructions, the question and all replies so far in each of its turns.
"""

import argparse
import asyncio
import json
import os
import re
import sys
from pathlib import Path
from statistics import fmean

from mcp import StdioServerParameters
from measuring import verdict
from tools import calls_of

from ehr_pipeline import suites
from ehr_pipeline.approaches import prompts
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.patients import stores_of
from ehr_pipeline.models import gateway
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.questions.question import Call
from ehr_pipeline.suites.ehr import steps
from ehr_pipeline.suites.ehr.approaches import WITH_TOOLS
from ehr_pipeline.tools.brief import brief
from ehr_pipeline.tools.replies import compact
from ehr_pipeline.tools.session import McpSession, connect
from ehr_pipeline.workspace.errors import RefusalError
from ehr_pipeline.workspace.settings import Settings

Cell = tuple[str, list[Call]]


def tokens(text: str) -> int:
    return gateway.load().token_counter("gpt-4", text=text)


def server(name: str, checkout: Path, home: Path) -> StdioServerParameters:
    env = os.environ | {"PYTHONPATH": str(checkout), "EHR_HOME": str(home)}
    return StdioServerParameters(command=sys.executable, args=["-P", "-m", "ehr_pipeline", "mcp", name], env=env)


def prefix(session: McpSession) -> int:
    """The tokens that every turn begins with."""
    listed = [{"name": tool.name, "description": tool.description, "parameters": tool.schema} for tool in session.tools]
    return tokens(compact(listed)) + tokens(prompts.system(WITH_TOOLS, session.instructions))


def known_to(session: McpSession, calls: list[Call]) -> list[Call]:
    """The calls as the earlier release takes them. On Synthea's records it knew no code systems."""
    known = {tool.name: tool.schema["properties"] for tool in session.tools}
    kept = []
    for call in calls:
        arguments = json.loads(re.sub(r"(SNOMED|RxNorm|LOINC)\|", "", json.dumps(call.arguments)))
        if "offset" not in arguments:
            kept.append(Call(call.tool, {name: arguments[name] for name in arguments if name in known[call.tool]}))
    return kept


async def mean_tokens(session: McpSession, cells: list[Cell], in_brief: bool) -> float:
    totals, start = [], prefix(session)
    for question, calls in cells:
        total = prompt = start + tokens(question)
        for call in calls:
            try:
                text = await session.call(call.tool, call.arguments)
                text = brief(json.loads(text))[0] if in_brief else text
            except RefusalError as refusal:
                text = str(refusal)
            prompt += tokens(call.tool + compact(call.arguments) + text)
            total += prompt
        totals.append(total)
    return fmean(totals)


async def compare(earlier: Path, earlier_home: Path, home: Path, cells: list[Cell]) -> None:
    for name in ("graph", "cypher", "sql"):
        servers = server(name, earlier, earlier_home), server(name, Path(__file__).parents[1], home)
        async with connect(servers[0]) as old, connect(servers[1]) as new:
            print(f"{name}: {prefix(new):,} tokens of tools and instructions in each turn, and {prefix(old):,} before")
            if name != "graph":
                verdict(f"{name}, tools and instructions ÷ earlier", prefix(new) / prefix(old), 1)
                continue
            same = [(question, known_to(old, calls)) for question, calls in cells]
            before, now = await mean_tokens(old, same, False), await mean_tokens(new, same, True)
            narrowed = await mean_tokens(new, cells, True)
            print(f"graph: {now:,.0f} tokens a cell, {before:,.0f} before, and {narrowed:,.0f} with the new arguments")
            verdict("graph, the same calls ÷ earlier", now / before, 0.5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("earlier", "earlier_home", "home"):
        parser.add_argument(name, type=lambda path: Path(path).absolute())
    given = parser.parse_args()
    settings = Settings(home=given.home)
    build = Build(suites.available(settings)["ehr"], Cohort(settings))
    with stores_of(build) as stores:
        questions = [each for each in read_bank(build.folder(steps.questions)).questions if each.answer is not None]
        cells = [(str(prompts.Ask.of(each)), calls) for each in questions if (calls := calls_of(each, stores))]
    asyncio.run(compare(given.earlier, given.earlier_home, given.home, cells))


if __name__ == "__main__":
    main()
