"""The prompt tokens of each approach's cells, beside an earlier release's for the same questions and calls.

    uv run python benchmarks/tokens.py EARLIER_CHECKOUT [--data DIR]

Both releases run against a scripted loopback endpoint that is not a model. It makes the calls of the earlier release's
reference solutions, and counts the tools and messages of every request by GPT-4's tokenizer.
"""

import argparse
import json
import os
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import polars as pl
from measuring import verdict

from ehr_pipeline.models import gateway
from ehr_pipeline.models.loop import ERROR, calls_in
from ehr_pipeline.tools.replies import compact

sys.path.insert(0, str(Path(__file__).parents[1]))
from ehr_pipeline_tests.endpoint import Endpoint, Raw, calls, completion

APPROACHES = ("graph", "hybrid", "graph-cypher", "sql-t2s", "sql-fts", "llm-only", "vector-rag")
SOLVED_AS = {"search_patients": "graph", "run_cypher": "graph-cypher", "run_sql": "sql-t2s"}
"""Whose calls are made, by the first of these tools that a request has. So `hybrid` makes those of `graph`."""
SAME, OBEDIENT = "openai/same-calls", "openai/obedient"
"""The second also calls `search_patients` first, where the system prompt tells it to."""
SENT_TO_SEARCH = "Get a patient's id from search_patients."

Solutions = dict[str, dict[str, list[tuple[str, dict[str, Any]]]]]
"""Each call's tool and arguments, by question and approach."""


@dataclass(frozen=True)
class Release:
    checkout: Path
    home: Path

    def ehr(self, *words: object, url: str = "") -> str:
        env = {"PYTHONPATH": str(self.checkout), "EHR_HOME": str(self.home)}
        env |= {"OPENAI_BASE_URL": url, "OPENAI_API_KEY": "scripted"} if url else {}
        command = [sys.executable, "-P", "-m", "ehr_pipeline", *map(str, words)]
        return subprocess.check_output(command, cwd=self.home.parent, env=os.environ | env, text=True)

    def tokens(self, questions: Path, approaches: list[str], url: str) -> pl.DataFrame:
        """Run the questions, and return each cell's prompt tokens."""
        self.ehr("run", "--questions", questions, "--model", SAME, *each_as("--approach", approaches), url=url)
        self.ehr("run", "--questions", questions, "--model", OBEDIENT, "--approach", "graph", url=url)
        self.ehr("export", cells := self.home.with_suffix(".parquet"), url=url)
        answered = pl.read_parquet(cells).filter(pl.col("model").is_in([SAME, OBEDIENT]), status="answered")
        return answered.select("model", "approach", "question_id", "answer", "input_tokens")


def each_as(flag: str, values: Any) -> list[str]:
    return [word for value in values for word in (flag, value)]


def reference_calls(earlier: Release, sample: int, questions: Path) -> Solutions:
    """Return the calls of the release's reference control, and write the questions that it solved to a file."""
    earlier.ehr("run", "--model", "control/reference", "--sample", sample, *each_as("--approach", SOLVED_AS.values()))
    bank = {each["id"]: each for each in map(json.loads, earlier.ehr("questions").splitlines())}
    query = """SELECT question_id, approach, zlib_json FROM ehr_attempts JOIN ehr_transcripts ON attempt = id
               WHERE model = 'control/reference'"""
    solved: dict[str, dict] = {}
    with closing(sqlite3.connect(earlier.home / "ledger" / "ledger.sqlite")) as ledger:
        for question_id, approach, packed in ledger.execute(query):
            made = [call[:2] for call in calls_in(json.loads(zlib.decompress(packed))["messages"])]
            if made and bank[question_id]["answer"] is not None:
                solved.setdefault(question_id, {})[approach] = made
    solved = {key: made for key, made in solved.items() if len(made) == len(SOLVED_AS)}
    rows = [
        {"id": f"same-{key}", "question": bank[key]["question"], "form": bank[key]["form"], "answer": "unanswerable"}
        for key in solved
    ]
    questions.write_text("\n".join(map(json.dumps, rows)), encoding="utf-8")
    return {bank[key]["question"]: made for key, made in solved.items()}


def reply(solutions: Solutions, request: dict[str, Any]) -> Raw:
    """The next call, or else an answer that says whether any call was refused."""
    system, asked, *_ = messages = request["messages"]
    tools = {tool["function"]["name"]: tool["function"] for tool in request.get("tools", ())}
    by_approach = next(made for question, made in solutions.items() if f"{question}\n\nForm of" in asked["content"])
    made = next((by_approach[approach] for tool, approach in SOLVED_AS.items() if tool in tools), [])
    if OBEDIENT.endswith(request["model"]) and SENT_TO_SEARCH in system["content"] and "patient_id" in made[0][1]:
        made = [("search_patients", {"query": made[0][1]["patient_id"]}), *made]
    results = [message["content"] for message in messages if message["role"] == "tool"]
    answer = "ANSWER: refused" if any(result.startswith(ERROR) for result in results) else "ANSWER: done"
    texts = [compact(list(tools.values())) if tools else "", *(each.get("content") or "" for each in messages)]
    texts += ["".join(call["function"].values()) for each in messages for call in each.get("tool_calls", ())]
    tokens = sum(len(gateway.load().encode("gpt-4", text)) for text in texts)
    message = calls(*made[len(results)]) if len(results) < len(made) else answer
    return Raw(200, completion(message, request["model"], prompt_tokens=tokens))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("earlier", type=Path)
    parser.add_argument("--data", type=Path)
    parser.add_argument("--sample", type=int, default=334)
    parser.add_argument("--approach", action="append", choices=APPROACHES)
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/tokens"))
    given = parser.parse_args()
    work, approaches = given.work.absolute(), given.approach or list(APPROACHES)
    work.mkdir(parents=True, exist_ok=True)
    releases = Release(given.earlier.absolute(), work / "earlier"), Release(Path(__file__).parents[1], work / "today")
    for release in releases:
        release.ehr("build", *(["--data", given.data.absolute()] if given.data else []))
    solutions = reference_calls(releases[0], given.sample, questions := work / "questions.jsonl")
    with Endpoint(lambda request: reply(solutions, request)) as endpoint:
        before, now = (release.tokens(questions, approaches, endpoint.url) for release in releases)
    both = now.join(before, on=["model", "approach", "question_id"], suffix="_before")
    both = both.filter(answer="done", answer_before="done")  # a refusal is shorter than a result
    for (model, approach), cells in sorted(both.group_by("model", "approach"), key=lambda group: group[0]):
        today, earlier = cells["input_tokens"].mean(), cells["input_tokens_before"].mean()
        name = approach if model == SAME else f"{approach}, with the search that its prompt asks for"
        print(f"{name}: {today:,.0f} tokens a cell, {earlier:,.0f} before ({len(cells)} of {len(solutions)} questions)")
        verdict(f"{name} ÷ earlier", today / earlier, 0.5 if approach == "graph" else 1)


if __name__ == "__main__":
    main()
