"""The one reminder to a model that answers before any lookup."""

import asyncio

from ehr_pipeline.approaches.controls import Control
from ehr_pipeline.models.loop import REMINDER, Episode, converse
from ehr_pipeline.scoring.refusals import declines
from ehr_pipeline_tests.endpoint import Endpoint, calls
from ehr_pipeline_tests.models.test_providers import Counter
from ehr_pipeline_tests.models.test_replies import CALL, DONE, talk

GUESS = "ANSWER: 9"


def test_a_guess_gets_one_reminder_and_the_answer_after_it_stands():
    episode, said, requests = talk(GUESS, calls("count_to", {"limit": 3}), DONE, remind=True)
    assert (said, episode.reminded, episode.lookups) == (DONE, True, 1)
    assert requests[1]["messages"][-1] == {"role": "user", "content": REMINDER}
    episode, said, _ = talk(GUESS, remind=True)
    assert (said, episode.turns, episode.lookups) == (GUESS, 2, 0)


def test_a_model_that_has_looked_something_up_is_not_reminded():
    episode, _, _ = talk(calls("count_to", {"limit": 3}), DONE, remind=True)
    assert (episode.reminded, episode.turns) == (False, 2)


def test_a_call_that_reached_no_tool_is_no_lookup():
    episode, _, _ = talk(calls("count", {}), GUESS, remind=True)
    assert (episode.reminded, episode.lookups) == (True, 0)


def test_a_model_with_no_turns_left_for_a_lookup_keeps_its_answer():
    episode, said, _ = talk(GUESS, turns=2, remind=True)
    assert (said, episode.reminded) == (GUESS, False)


def test_a_control_is_not_reminded():
    episode = Episode([{"role": "user", "content": "How many?"}])
    asyncio.run(converse(Control(), episode, Counter(), remind=True))
    assert (episode.turns, episode.reminded) == (1, False)


def test_a_call_in_the_text_is_kept_in_the_transcript_and_sent_back_only_as_a_call():
    episode, _, requests = talk(f"I will count. {CALL}", DONE)
    assert episode.messages[2]["content"].startswith("I will count.")
    assert {name for name, value in requests[1]["messages"][2].items() if value} == {"role", "tool_calls"}


def test_an_excused_reply_stands_with_no_lookup():
    for reply, turns in (("ANSWER: unanswerable", 1), (GUESS, 2)):
        episode = Episode([{"role": "user", "content": "Call the IT department."}])
        with Endpoint(lambda request, reply=reply: reply) as endpoint:
            asyncio.run(converse(endpoint.model(), episode, Counter(), remind=True, excused=declines))
        assert episode.turns == turns
