"""An OpenAI-compatible endpoint is sent the same requests with LiteLLM and without, and gives the same cells."""

import json
from dataclasses import replace

import pytest

from ehr_pipeline.models import gateway
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.workspace.settings import ModelSettings
from ehr_pipeline_tests.endpoint import Raw, calls, completion
from ehr_pipeline_tests.models.test_replies import DONE, talk

CALL = calls("count_to", {"limit": 3})


def ending(reason, message=DONE, **choice):
    body = completion(message)
    body["choices"][0] |= {"finish_reason": reason} | choice
    return Raw(200, body)


def with_call(**changes):
    return CALL | {"tool_calls": [CALL["tool_calls"][0] | changes]}


def error(status, words, **details):
    return Raw(status, {"error": {"message": words} | details})


def both_ways(monkeypatch, *replies, **settings):
    found = []
    for is_direct in (True, False):
        episode, said, requests = talk(*replies, **settings)
        assert all(("x-stainless-lang" not in request["headers"]) == is_direct for request in requests)
        sent = [request | {"headers": request["headers"]["authorization"]} for request in requests]
        outcome = said if isinstance(said, str) else type(said)
        found.append((replace(episode, seconds=0, tool_seconds=0, cost=round(episode.cost or -1, 9)), outcome, sent))
        monkeypatch.setattr(gateway, "is_direct", lambda identity: False)
    return found


@pytest.mark.parametrize(
    "reply",
    [
        CALL,
        CALL | {"content": "I will count.", "refusal": None, "annotations": None, "reasoning": None},
        CALL | {"reasoning_content": "Count first."},
        CALL | {"reasoning": "Count first."},
        CALL | {"reasoning_details": [{"type": "reasoning.text", "text": "Count first."}]},
        CALL | {"content": "<think>Count first.</think>Counting."},
        with_call(extra_content={"google": {"thought_signature": "c2ln"}}),
        with_call(function={"name": "count_to", "arguments": {"limit": 3}}),
        with_call(function={"name": "count_to", "arguments": None}),
        {"content": None, "function_call": CALL["tool_calls"][0]["function"]},
        {"content": None, "refusal": "I cannot help with that."},
        {"content": "Größe 中 \u2028" + DONE, "tool_calls": []},
        {"content": "<think>Nothing but thought.</think>"},
        {"content": 7},
        ending("length", CALL),
        ending("max_tokens", CALL),
        ending("content_filter", ""),
        ending("sensitive", ""),
        ending(None),
        ending("abort"),
        ending("error"),
        ending("stop", native_finish_reason="MALFORMED_FUNCTION_CALL"),
        Raw(200, completion(DONE, cost=0.25)),
        Raw(200, completion(DONE, "gpt-4o")),
        Raw(200, completion(DONE) | {"usage": None, "error": {}}),
        Raw(200, completion(DONE, prompt_tokens=-1, completion_tokens=None)),
        Raw(200, []),
        error(200, "Rate limit exceeded", code=429),
        error(200, "Insufficient credits", code=402),
        error(200, "Something failed"),
        error(400, "This model's maximum context length is 4096 tokens."),
        error(400, "Failed to call a function.", code="tool_use_failed", failed_generation="count_to(3"),
        error(400, "The prompt was filtered by the content management policy.", code="content_filter"),
        error(400, "Your request was rejected.", code="content_policy_violation"),
        error(400, "Unsupported value: temperature is not supported with this model."),
        error(400, '"auto" tool choice requires --enable-auto-tool-choice'),
        error(401, "Incorrect API key provided."),
        error(404, "The model `scripted` does not exist."),
        error(429, "You have run out.", type="insufficient_quota", code="insufficient_quota"),
        Raw(400, {"object": "error", "message": "The maximum context length is 4096 tokens.", "code": 400}),
        Raw(502, b"<html>Bad gateway</html>"),
    ],
    ids=lambda reply: json.dumps(getattr(reply, "body", reply), default=str)[-60:],
)
def test_a_reply_comes_to_the_same(reply, monkeypatch):
    direct, through_litellm = both_ways(monkeypatch, reply, DONE)
    assert direct == through_litellm


@pytest.mark.parametrize(
    "settings",
    [
        {"max_tokens": 50, "temperature": "default"},
        {"options": {"top_p": 0.5, "seed": 1, "stop": ["END"], "frequency_penalty": 0.1, "presence_penalty": 0.2}},
        {"options": {"top_k": 5, "min_p": 0.1, "repetition_penalty": 1.1, "extra_body": {"think": False}}},
        {"tool_mode": "constrained", "input_price": 1, "output_price": 2},
        {"name": "openai/openai/gpt-oss-ours", "api_key_env": "OUR_KEY"},
    ],
)
def test_settings_make_the_same_request(settings, monkeypatch):
    monkeypatch.setenv("OUR_KEY", "not-a-real-key")
    direct, through_litellm = both_ways(monkeypatch, CALL, DONE, **settings)
    assert direct == through_litellm


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        ("openai/ours", {"api_base": None}),
        ("openai/gpt-4o", {}),
        ("openai/responses/ours", {}),
        ("groq/ours", {}),
    ],
)
def test_what_litellm_knows_is_left_to_it(name, settings):
    table = ModelSettings(**{"api_base": "http://127.0.0.1:1/v1"} | settings)
    assert not gateway.is_direct(Identity(name, table, 0.0, Observed()))
