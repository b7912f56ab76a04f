"""What real endpoints do, each tried with LiteLLM and without, through the agent loop and an MCP session."""

import asyncio
import json
import time

import pytest

from ehr_pipeline.models import gateway
from ehr_pipeline.models.faults import ContestantError, ProviderError, StoppedError
from ehr_pipeline.models.loop import Episode, converse
from ehr_pipeline.models.window import CUT_MARK, prompt_tokens
from ehr_pipeline.tools.server import serve
from ehr_pipeline.tools.session import ToolFaultError, connect
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline_tests.endpoint import Endpoint, Raw, calls, completion, in_turn

CALL = '{"name": "count_to", "arguments": {"limit": 3}}'
DONE = "ANSWER: 3"


@pytest.fixture(autouse=True, params=["direct", "LiteLLM"])
def _each_client(request, monkeypatch):
    if request.param == "LiteLLM":
        monkeypatch.setattr(gateway, "is_direct", lambda identity: False)


def count_to(stores, limit: int) -> dict:
    """Count."""
    return {"numbers": list(range(1, limit + 1)), "share": 1 / limit}


def talk(*replies, system="Answer.", question="How many?", turns=20, seconds=30, remind=False, **settings):
    async def go(model):
        episode = Episode([{"role": "system", "content": system}, {"role": "user", "content": question}])
        async with connect(serve(Toolbox("counter", [count_to]), None)) as session:
            try:
                return episode, await converse(model, episode, session, turns, seconds, remind)
            except (ContestantError, ProviderError, StoppedError, ToolFaultError) as error:
                return episode, error

    with Endpoint(replies[0] if callable(replies[0]) else in_turn(*replies)) as endpoint:
        return (*asyncio.run(go(endpoint.model(**settings))), endpoint.requests)


def results(episode):
    return [message["content"] for message in episode.messages if message["role"] == "tool"]


def test_a_native_call_runs_and_its_result_goes_back():
    episode, said, requests = talk(calls("count_to", {"limit": 3}), DONE)
    assert (said, episode.turns, episode.repairs, episode.tool_mode) == (DONE, 2, 0, "native")
    assert json.loads(requests[1]["messages"][-1]["content"])["numbers"] == [1, 2, 3]
    assert requests[0]["temperature"] == 0


@pytest.mark.parametrize(
    "written",
    [
        CALL,
        f"```json\n{CALL}\n```",
        f"{CALL}\nI will now wait for the result.",
        f"<tool_call>{CALL}</tool_call>",
        f"<think>{{}}</think>[TOOL_CALLS] [{CALL}]",
        '<function=count_to>{"limit": 3}</function>',
        "<tool_call>\n<function=count_to>\n<parameter=limit>\n3\n</parameter>\n</function>\n</tool_call>",
        '[TOOL_CALLS]count_to[ARGS]{"limit": 3}',
        "{'name': 'count_to', 'parameters': {'limit': 3,}}",
        calls("count_to", "{'limit': 3}"),
        calls("count_to", "{limit: 3}"),
        calls("count_to", "[3]"),
        calls("functions.count_to", {"limit": 3}),
    ],
)
def test_a_call_written_almost_right_runs_and_counts_one_repair(written):
    episode, said, _ = talk(written, DONE)
    assert json.loads(results(episode)[0])["numbers"] == [1, 2, 3]
    assert (said, episode.repairs, episode.protocol_errors) == (DONE, 1, 0)


def test_without_repair_a_call_in_the_text_is_just_text():
    episode, said, _ = talk(CALL, DONE, repair=False)
    assert (said, episode.tool_calls) == (CALL, 0)


def test_a_quoted_integer_is_read_as_one():
    episode, _, _ = talk(calls("count_to", {"limit": "5"}), DONE)
    assert json.loads(results(episode)[0])["numbers"] == [1, 2, 3, 4, 5]


@pytest.mark.parametrize(
    ("reply", "told"),
    [(calls("count_to", "{limit"), "not a JSON object"), (calls("count", {}), "Did you mean count_to")],
)
def test_a_broken_call_is_told_to_the_model_and_counts_one_protocol_error(reply, told):
    episode, said, requests = talk(reply, DONE)
    assert (said, episode.protocol_errors) == (DONE, 1)
    assert told in requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize("arguments", ['{"limit": NaN}', '{"limit": "\\ud800"}', '{"limit": "many"}'])
def test_an_unusable_value_costs_only_that_call(arguments):
    episode, said, _ = talk(calls("count_to", arguments), DONE)
    assert said == DONE
    assert results(episode)[0].startswith("Error: ")


def test_a_bug_in_a_tool_is_not_the_contestants_doing():
    assert isinstance(talk(calls("count_to", {"limit": 0}), DONE)[1], ToolFaultError)


@pytest.mark.parametrize(
    "fault",
    [
        Raw(200, {"error": {"message": "Rate limit exceeded", "code": 429}}),
        Raw(200, completion({"content": None})),
        Raw(200, completion("x") | {"choices": []}),
        Raw(200, b'{"choices": [{"mess'),
        Raw(200, None),
        Raw(429, {"error": {"message": "slow down"}}),
        Raw(503, b"<html>Bad gateway</html>"),
    ],
)
def test_a_transient_fault_is_retried_and_never_becomes_an_answer(fault):
    assert talk(fault, DONE)[1] == DONE
    episode, error, requests = talk(fault)
    assert isinstance(error, ProviderError)
    assert (len(requests), episode.turns) == (3, 0)


def test_a_bad_request_is_not_retried():
    _, error, requests = talk(Raw(400, {"error": {"message": "bad request"}}))
    assert isinstance(error, ProviderError)
    assert len(requests) == 1


def test_retry_after_is_honoured():
    times = []

    def script(request):
        times.append(time.monotonic())
        return DONE if len(times) > 1 else Raw(429, {"error": {"message": "wait"}}, {"Retry-After": "1"})

    assert talk(script)[1] == DONE
    assert times[1] - times[0] >= 1


def test_a_prompt_over_the_window_is_cut_by_us_and_says_so():
    episode, _, requests = talk(DONE, question="record " * 9000 + "How many?", context_window=4096)
    sent = requests[0]["messages"]
    assert episode.prompt_cut
    assert CUT_MARK in sent[1]["content"]
    assert sent[1]["content"].endswith("How many?")
    assert prompt_tokens(sent) < 4096


def test_the_providers_cost_wins_and_an_unknown_price_is_unknown():
    assert talk(Raw(200, completion(DONE, cost=0.25)), name="openai/gpt-4o")[0].cost == 0.25
    assert talk(DONE)[0].cost is None
    assert talk(DONE, input_price=10, output_price=100)[0].cost == pytest.approx(0.002)


def test_a_server_without_tools_gets_them_in_the_prompt_with_a_schema():
    refusal = Raw(400, {"error": {"message": "this model does not support tools"}})
    episode, said, requests = talk(refusal, CALL, '{"answer": "3"}')
    assert (said, episode.tool_mode, episode.repairs, episode.tool_calls) == (DONE, "constrained", 0, 1)
    assert "count_to(limit: integer)" in requests[1]["messages"][0]["content"]
    assert "tools" not in requests[1]
    assert requests[1]["response_format"]["type"] == "json_schema"


def test_turns_run_out():
    episode, error, _ = talk(calls("count_to", {"limit": 1}), turns=3)
    assert (str(error), episode.turns) == ("out of turns", 3)


def test_a_structured_reply_falls_back_to_the_prompt_where_schemas_are_refused():
    refusal = Raw(400, {"error": {"message": "response_format is not supported"}})
    with Endpoint(in_turn(refusal, '{"n": 1}')) as endpoint:
        reply = asyncio.run(endpoint.model().structured([{"role": "user", "content": "?"}], {"type": "object"}, 30))
    assert (reply.content, reply.tool_mode) == ('{"n": 1}', "prompt")
    assert ["response_format" in request for request in endpoint.requests] == [True, False]
