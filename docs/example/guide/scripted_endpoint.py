"""The guide's stand-in for a model. It is not a model: it copies a fixed share of its answers from questions.jsonl.

With tools it gets nine questions in ten right, and without them half. With --worse, tools no longer help.
Shown worked examples, it gets them all.
"""

import json
import sys
import zlib
from pathlib import Path

from ehr_pipeline.scoring.answers import written
from ehr_pipeline_tests.endpoint import Endpoint, calls

QUESTIONS = [json.loads(line) for line in Path("questions.jsonl").read_text(encoding="utf-8").splitlines()]


def examples_and_question(messages):
    """Split the user's first message, in which any examples come before the question."""
    text = next(message["content"] for message in messages if message["role"] == "user")
    examples, _, question = text.rpartition("\n\nQuestion: ")
    return examples, question


def script(request):
    has_tools, messages = bool(request.get("tools")), request["messages"]
    if has_tools and messages[-1]["role"] != "tool":
        return calls(request["tools"][0]["function"]["name"], {"query": "SELECT count(*) FROM patients"})
    tenths_right = 9 if has_tools and "--worse" not in sys.argv else 5
    examples, question = examples_and_question(messages)
    if "\nQ: " in examples:
        tenths_right = 10
    asked = next((each for each in QUESTIONS if each["question"] in question), None)
    if asked is None:  # `ehr doctor` wants to hear the tool's result
        return messages[-1]["content"]
    if zlib.crc32(asked["id"].encode()) % 10 < tenths_right:
        return f"ANSWER: {written(asked['answer'])}"
    return "ANSWER: 0"


class OnFixedPort(Endpoint):
    """The address is part of each cell's key, so it has to stay the same from one start to the next."""

    def server_bind(self):
        self.server_address = ("127.0.0.1", 8123)
        super().server_bind()


OnFixedPort(script).serve_forever()
