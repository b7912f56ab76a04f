"""A conversation is asked a turn at a time, of a model, a control and an agent."""

import asyncio

from ehr_pipeline.approaches.agents.agent import Agent
from ehr_pipeline.approaches.agents.key import key_of
from ehr_pipeline.approaches.approach import PromptApproach, ToolApproach, Tools
from ehr_pipeline.approaches.context import SnapshotSource
from ehr_pipeline.approaches.controls import Control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.loop import Episode
from ehr_pipeline.models.reply import Reply
from ehr_pipeline.questions.question import Call
from ehr_pipeline.records.snapshots import Snapshots, build_snapshots
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace.settings import load_settings

FIRST, LAST = "What was the last weight of p-ada?", "And the one before?\n\nForm of the answer: a number."
ASK = Ask("And the one before?", "number", (FIRST,))


class Counting:
    """Answers with the number of its replies, and keeps what the user had said by then."""

    room = None

    def __init__(self):
        self.heard = []

    async def reply(self, messages, tools, seconds):
        self.heard.append([each["content"] for each in messages[1:]])
        return Reply(f"ANSWER: {len(self.heard)}")


def put(approach, contestant, ask=ASK):
    async def answer():
        async with approach.open() as answerer:
            return await answerer(contestant, ask, episode)

    episode = Episode()
    return asyncio.run(answer()), episode


def test_a_model_hears_each_turn_after_its_reply_to_the_last(tiny_workspace, tiny_tier, tiny_stores):
    source = SnapshotSource(Snapshots(build_snapshots(tiny_workspace, tiny_tier)), tiny_stores)
    model = Counting()
    reply, episode = put(PromptApproach("", source, load_settings()), model)
    [opening], second = model.heard
    assert opening.endswith(f"Question: {FIRST}") and "p-ada" in episode.evidence
    assert (second, reply) == ([opening, "ANSWER: 1", LAST], "ANSWER: 2")


def test_the_reference_gives_its_answer_at_the_last_turn(tiny_stores):
    def solution():
        return (yield Call("run_sql", {"query": "SELECT 7"}))["rows"][0][0]

    approach = ToolApproach("", Tools.in_memory(TOOLBOXES["sql"], tiny_stores), "", load_settings())
    reply, episode = put(approach, Control(solution()))
    assert reply == "ANSWER: 7"
    assert [each["content"] for each in episode.messages if each["role"] == "user"] == [FIRST, LAST]


def test_an_agent_with_no_memory_is_given_the_conversation_so_far(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    heard = []

    def agent(question):
        heard.append((str(question), question.text, question.form, len(question.messages)))
        return 80 + len(heard)

    settings = load_settings(agents={"mine": {"python": agent}})
    reply, _ = put(Agent("mine", key_of("mine", settings), "ehr", 4, [], settings), None)
    history = f"User: {FIRST}\n\nAssistant: ANSWER: 81\n\nUser: "
    assert heard == [(FIRST, FIRST, "text", 1), (history + LAST, history + ASK.text, "number", 3)]
    assert reply == "ANSWER: 82"
