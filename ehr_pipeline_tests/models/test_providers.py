"""Requests and errors in each provider's own wire format, on loopback. No provider is contacted."""

import asyncio
import json

import pytest

from ehr_pipeline.models.faults import ContestantError, ProviderError, StoppedError
from ehr_pipeline.models.loop import Episode, converse
from ehr_pipeline.models.reply import Tool
from ehr_pipeline_tests.endpoint import Endpoint, Raw, calls, completion, in_turn

pytestmark = pytest.mark.usefixtures("only_own_endpoints")

IDS = {
    "anthropic": "anthropic/claude-haiku-4-5",
    "openai": "openai/gpt-4o-mini",
    "openrouter": "openrouter/qwen/qwen-2.5-72b-instruct",
    "ollama": "ollama/llama3.1:8b",
    "gemini": "gemini/gemini-2.5-flash",
    "groq": "groq/llama-3.3-70b-versatile",
    "deepseek": "deepseek/deepseek-chat",
    "azure": "azure/gpt-4o",
    "bedrock": "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0",
}


class Counter:
    tools = (Tool("count", "Count rows.", {"type": "object", "properties": {"table": {"type": "string"}}}),)

    async def call(self, name, arguments):
        return f"{arguments['table']}: 4"


def anthropic(block, **usage):
    body = {"id": "msg_1", "type": "message", "role": "assistant", "model": "claude-haiku-4-5", "content": [block]}
    stop = "tool_use" if block["type"] == "tool_use" else "end_turn"
    return Raw(200, body | {"stop_reason": stop, "usage": {"input_tokens": 1000, "output_tokens": 100} | usage})


def gemini(reason, *parts):
    candidate = {"finishReason": reason} | ({"content": {"role": "model", "parts": parts}} if parts else {})
    usage = {"promptTokenCount": 1000, "thoughtsTokenCount": 2000, "totalTokenCount": 3000}
    return Raw(200, {"candidates": [candidate], "usageMetadata": usage})


def bedrock(reason, *blocks):
    usage = {"inputTokens": 9, "outputTokens": 1, "totalTokens": 10}
    output = {"message": {"role": "assistant", "content": blocks}}
    return Raw(200, {"output": output, "stopReason": reason, "usage": usage, "metrics": {"latencyMs": 1}})


def responses(*output):
    """A reply of OpenAI's Responses API."""
    body = {"id": "resp_1", "object": "response", "created_at": 1, "status": "completed", "model": "scripted"}
    return Raw(200, body | {"output": output, "usage": {"input_tokens": 9, "output_tokens": 1, "total_tokens": 10}})


def ollama(**message):
    body = {"model": "llama3.1:8b", "created_at": "2026-01-01T00:00:00Z", "done": True, "done_reason": "stop"}
    return Raw(
        200, body | {"message": {"role": "assistant", "content": ""} | message, "prompt_eval_count": 9, "eval_count": 1}
    )


CALL = {"table": "patients"}
TURNS = {
    "anthropic": (
        anthropic({"type": "tool_use", "id": "toolu_1", "name": "count", "input": CALL}),
        anthropic({"type": "text", "text": "ANSWER: 4"}, input_tokens=0, cache_read_input_tokens=1000),
    ),
    "bedrock": (
        bedrock("tool_use", {"toolUse": {"toolUseId": "tooluse_1", "name": "count", "input": CALL}}),
        bedrock("end_turn", {"text": "ANSWER: 4"}),
    ),
    "gemini": (
        gemini("STOP", {"functionCall": {"name": "count", "args": CALL}, "thoughtSignature": "c2lnbmVk"}),
        gemini("STOP", {"text": "ANSWER: 4"}),
    ),
    "groq": (calls("count", CALL), "ANSWER: 4"),
    "openai": (calls("count", CALL), "ANSWER: 4"),
    "openrouter": (Raw(200, completion(calls("count", CALL), cost=0.25)), Raw(200, completion("ANSWER: 4", cost=0.5))),
    "ollama": (ollama(tool_calls=[{"function": {"name": "count", "arguments": CALL}}]), ollama(content="ANSWER: 4")),
}


def attempt(name, monkeypatch, *replies, **settings):
    """The episode, the model's last words or the error, and the requests. `name` is a provider's or a model's."""
    name = IDS.get(name, name)
    monkeypatch.setenv("TEST_KEY", "sk-not-a-real-key")
    turn = replies[0] if callable(replies[0]) else in_turn(*replies)
    with Endpoint(lambda request: Raw(200, {}) if request["path"] == "/api/show" else turn(request)) as endpoint:
        base = endpoint.root if name.startswith(("anthropic", "ollama")) else endpoint.url
        monkeypatch.setenv("OLLAMA_API_BASE", endpoint.root)
        model = endpoint.model(name, api_base=base, api_key_env="TEST_KEY", context_window=8192, **settings)
        episode = Episode([{"role": "system", "content": "Rules."}, {"role": "user", "content": "How many?"}])
        try:
            said = asyncio.run(converse(model, episode, Counter()))
        except (ContestantError, ProviderError, StoppedError) as error:
            said = error
    return episode, said, [request for request in endpoint.requests if request["path"] != "/api/show"]


def talk(provider, monkeypatch, *replies):
    episode, said, requests = attempt(provider, monkeypatch, *replies)
    assert said == "ANSWER: 4"
    return episode, requests[-1]


def test_anthropic_gets_its_messages_format_and_a_cached_prompt_costs_less(monkeypatch):
    episode, sent = talk("anthropic", monkeypatch, *TURNS["anthropic"])
    assert (sent["path"], sent["headers"]["x-api-key"], sent["temperature"]) == ("/v1/messages", "sk-not-a-real-key", 0)
    assert sent["headers"]["anthropic-version"] and sent["max_tokens"] and "input_schema" in sent["tools"][0]
    assert sent["system"][0]["cache_control"] == {"type": "ephemeral"}
    assert sent["messages"][-1]["content"][0].items() >= {"type": "tool_result", "tool_use_id": "toolu_1"}.items()
    assert episode.cost == pytest.approx((1000 * 1 + 1000 * 0.1 + 200 * 5) / 1e6)


@pytest.mark.parametrize("provider", ["openai", "openrouter"])
def test_chat_completions(provider, monkeypatch):
    episode, sent = talk(provider, monkeypatch, *TURNS[provider])
    assert (sent["path"], sent["headers"]["authorization"]) == ("/v1/chat/completions", "Bearer sk-not-a-real-key")
    assert sent["model"] == IDS[provider].partition("/")[2] and sent["tools"][0]["function"]["name"] == "count"
    assert sent["messages"][-1] == {"role": "tool", "tool_call_id": "call_1", "content": "patients: 4"}
    assert json.loads(sent["messages"][-2]["tool_calls"][0]["function"]["arguments"]) == CALL
    assert episode.cost == pytest.approx(0.75 if provider == "openrouter" else (200 * 0.15 + 20 * 0.6) / 1e6)


def test_ollama_is_told_its_window_and_is_free(monkeypatch):
    episode, sent = talk("ollama", monkeypatch, *TURNS["ollama"])
    assert (sent["path"], sent["options"]["num_ctx"], sent["options"]["temperature"]) == ("/api/chat", 8192, 0)
    assert sent["messages"][-2]["tool_calls"][0]["function"]["arguments"] == CALL and episode.cost == 0


def fault(status, kind, message, **more):
    return Raw(
        status, {"type": "error", "error": {"type": kind, "code": more.pop("code", status), "message": message} | more}
    )


@pytest.mark.parametrize(
    ("provider", "reply"),
    [
        ("anthropic", fault(529, "overloaded_error", "Overloaded")),
        ("anthropic", fault(429, "rate_limit_error", "Too many requests")),
        ("openai", fault(429, "requests", "Rate limit reached", code="rate_limit_exceeded")),
        ("openai", fault(503, "server_error", "The engine is overloaded")),
        ("openrouter", fault(502, "", "Provider returned error")),
        ("openrouter", Raw(200, {"error": {"code": 429, "message": "Rate limited upstream"}})),
        ("ollama", Raw(503, {"error": "server busy, please try again"})),
    ],
)
def test_a_passing_fault_is_tried_again(provider, reply, monkeypatch):
    assert talk(provider, monkeypatch, reply, *TURNS[provider])[0].turns == 2


@pytest.mark.parametrize(
    ("provider", "reply", "told"),
    [
        ("anthropic", fault(401, "authentication_error", "invalid x-api-key"), "API key"),
        ("anthropic", fault(404, "not_found_error", "model: claude-haiku-4-5"), "no such model"),
        ("anthropic", fault(400, "invalid_request_error", "Your credit balance is too low"), "credit"),
        (
            "anthropic",
            fault(429, "rate_limit_error", "Paused", details={"error_code": "enforced_spend_limit_reached"}),
            "credit",
        ),
        ("openai", fault(429, "insufficient_quota", "You exceeded your current quota"), "credit"),
        ("openai", fault(404, "invalid_request_error", "No access", code="model_not_found"), "no such model"),
        ("openrouter", fault(402, "", "Insufficient credits"), "credit"),
        ("openrouter", fault(400, "", "qwen/x is not a valid model ID"), "no such model"),
        ("ollama", Raw(404, {"error": "model 'llama3.1:8b' not found"}), "no such model"),
    ],
)
def test_a_lasting_fault_stops_the_model(provider, reply, told, monkeypatch):
    _, error, _ = attempt(provider, monkeypatch, reply, *TURNS[provider])
    assert isinstance(error, StoppedError) and told in str(error)


@pytest.mark.parametrize(
    ("session", "follow_ups", "marked"),
    [(None, (), [[]]), (Counter(), (), [[0]]), (None, ("And then?", "And now?"), [[0], [2], [2]])],
)
def test_claude_caches_its_system_prompt_and_only_messages_that_may_be_read_again(session, follow_ups, marked):
    episode = Episode([{"role": "system", "content": "Rules."}, {"role": "user", "content": "How many?"}])
    with Endpoint(lambda request: TURNS["anthropic"][1]) as endpoint:
        model = endpoint.model(IDS["anthropic"], api_base=endpoint.root)
        asyncio.run(converse(model, episode, session, follow_ups=follow_ups))
    sent = endpoint.requests
    assert all("cache_control" in request["system"][0] and "followed_up" not in str(request) for request in sent)
    assert [[at for at, each in enumerate(one["messages"]) if "cache_control" in str(each)] for one in sent] == marked
