"""A model is out of time only when it was answering. An endpoint that hangs is the provider's fault."""

import asyncio
import itertools
import json
import threading
import time
from contextlib import nullcontext
from types import SimpleNamespace

import pytest

from ehr_pipeline.models import gateway
from ehr_pipeline.models.faults import OutOfTimeError, ProviderError
from ehr_pipeline_tests.endpoint import Endpoint, Raw, calls, in_turn, streamed
from ehr_pipeline_tests.models.test_replies import DONE, talk

CALL = calls("count_to", {"limit": 3})
LIMIT = 3
"""Seconds. They are enough for a reply that comes at once, even on a busy machine."""


@pytest.fixture(autouse=True, scope="module")
def _warm_client():
    """LiteLLM loads much on its first call, which must not count against a short limit."""
    gateway.load()
    talk(DONE)


@pytest.fixture
def hang():
    """A script that gives nothing until the test is over."""
    over = threading.Event()
    yield lambda request=None: over.wait() and Raw(200, None)
    over.set()


def endless(piece):
    for number in itertools.count():
        time.sleep(0.05)
        yield piece(number)


def test_an_endpoint_that_never_answers_is_an_error(hang):
    episode, error, _ = talk(hang, seconds=0.3)
    assert isinstance(error, ProviderError) and "silent" in str(error) and episode.turns == 0


def test_a_hang_after_a_prompt_turn_is_an_error(hang):
    episode, error, _ = talk(lambda request: CALL if len(request["messages"]) == 2 else hang(), seconds=LIMIT)
    assert isinstance(error, ProviderError) and episode.turns == 1


def test_a_gateway_that_only_keeps_the_line_open_is_an_error():
    def script(request):
        return Raw(200, endless(lambda number: b": waiting\n\n"), {"Content-Type": "text/event-stream"})

    assert isinstance(talk(script, seconds=0.5)[1], ProviderError)


def test_a_reply_that_stalls_half_way_is_an_error(hang):
    def stalling():
        yield "The answer"
        hang()

    assert isinstance(talk(lambda request: streamed(stalling()), seconds=LIMIT)[1], ProviderError)


def test_turns_that_use_up_the_time_are_the_models_failure_and_all_are_counted():
    episode, error, requests = talk(lambda request: time.sleep(LIMIT / 5) or CALL, seconds=LIMIT)
    assert isinstance(error, OutOfTimeError) and str(error) == "still answering after its time_limit of 3 s"
    assert episode.turns == len(requests) > 1


def test_a_model_that_is_still_writing_is_out_of_time_and_pays_for_its_words(hang):
    def script(request):
        return streamed(endless(lambda number: f"{number} ")) if request.get("stream") else hang()

    episode, error, _ = talk(script, seconds=LIMIT, input_price=0, output_price=1)
    assert isinstance(error, OutOfTimeError) and episode.cost > 0
    assert episode.messages[-1]["content"].startswith("0 1 2")


@pytest.mark.usefixtures("only_own_endpoints")
def test_a_slow_model_in_ollama_is_out_of_time(hang, monkeypatch):
    def line(number):
        message = {"role": "assistant", "content": f"{number} "}
        return json.dumps({"model": "slow", "message": message, "done": False}).encode() + b"\n"

    def script(request):
        if request["path"] == "/api/show":
            return Raw(200, {})
        return Raw(200, endless(line)) if request["stream"] else hang()

    with Endpoint(script) as endpoint, pytest.raises(OutOfTimeError):
        monkeypatch.setenv("OLLAMA_API_BASE", endpoint.root)
        model = endpoint.model("ollama/slow", api_base=endpoint.root, context_window=4096)
        asyncio.run(model.reply([{"role": "user", "content": "?"}], [], LIMIT))


def test_one_hang_costs_the_model_none_of_its_time(hang):
    turn = in_turn(hang, lambda: streamed(["ANSWER", ": 3"]))
    episode, said, _ = talk(lambda request: turn(request)(), seconds=LIMIT)
    assert (said, episode.turns) == (DONE, 1) and episode.input_tokens > 0


def test_a_hung_request_is_paid_for_as_if_it_had_been_answered(hang):
    prices = {"input_price": 0, "output_price": 1e6, "max_tokens": 50}
    assert talk(hang, seconds=0.3, **prices)[0].cost == 100
    turn = in_turn(hang, lambda: streamed([DONE]))
    assert 50 < talk(lambda request: turn(request)(), seconds=LIMIT, **prices)[0].cost < 100


@pytest.mark.parametrize("name", ["openai/scripted", "hosted_vllm/scripted"])
def test_a_call_that_arrives_in_pieces_is_carried_out(hang, name):
    def pieces():
        begun = {"index": 0, "id": "call_1", "type": "function", "function": {"name": "count_to", "arguments": '{"li'}}
        return streamed(
            [{"tool_calls": [begun]}, {"tool_calls": [{"index": 0, "function": {"arguments": 'mit": 3}'}}]}]
        )

    turn = in_turn(hang, pieces, lambda: DONE)
    episode, said, _ = talk(lambda request: turn(request)(), seconds=LIMIT, name=name)
    assert (said, episode.lookups, episode.repairs) == (DONE, 1, 0)


@pytest.mark.parametrize("name", ["openai/scripted", "hosted_vllm/scripted"])
def test_a_request_that_is_interrupted_is_charged(hang, name):
    async def interrupt(model):
        asking = asyncio.create_task(model.reply([{"role": "user", "content": "?"}], [], 60))
        while not endpoint.requests:
            await asyncio.sleep(0.01)
        asking.cancel()
        await asyncio.wait([asking])

    charges = []
    with Endpoint(hang) as endpoint:
        model = endpoint.model(name, input_price=0, output_price=1e6, max_tokens=50)
        model.client.meter = SimpleNamespace(admit=lambda *_: nullcontext(lambda cost, tokens: charges.append(cost)))
        asyncio.run(interrupt(model))
    assert charges == [50]
