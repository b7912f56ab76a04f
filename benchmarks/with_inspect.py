"""The other side of `harness.py throughput`: inspect-ai with the same questions, prompt, tool and concurrency."""

import asyncio
import json
from pathlib import Path

import inspect_ai
from inspect_ai.dataset import Sample
from inspect_ai.model import ChatMessageSystem, ChatMessageUser
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import ToolDef

from ehr_pipeline.builds.published import open_stores
from ehr_pipeline.tools.catalog import TOOLBOXES

with open_stores(None) as stores:

    async def run_sql(query: str) -> str:
        return json.dumps(await asyncio.to_thread(stores.sql.untrusted, query))

    tool = ToolDef(run_sql, "run_sql", TOOLBOXES["sql"].tools["run_sql"].description, {"query": "One SELECT."})
    system = TOOLBOXES["sql"].instructions(stores)
    samples = [
        Sample([ChatMessageSystem(content=system), ChatMessageUser(content=text)], target="6.6")
        for text in json.loads(Path("questions.json").read_text())
    ]
    task = inspect_ai.Task(samples, solver=[use_tools(tool), generate()], scorer=includes(), epochs=2)
    inspect_ai.eval(task, "openai/scripted", model_args={"responses_api": False}, max_connections=32, display="none")
