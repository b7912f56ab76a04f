"""Where providers differ from OpenAI's chat format or from each other, each in its own wire format on loopback."""

import asyncio
import importlib.util
import json
import time

import jsonschema
import pytest

from ehr_pipeline.models.faults import ContestantError, ProviderError, StoppedError, classify
from ehr_pipeline.models.loop import REMINDER
from ehr_pipeline_tests.endpoint import Endpoint, Raw, calls, completion, in_turn
from ehr_pipeline_tests.models import test_replies
from ehr_pipeline_tests.models.test_providers import (
    CALL,
    TURNS,
    anthropic,
    attempt,
    bedrock,
    fault,
    gemini,
    ollama,
    responses,
)

pytestmark = pytest.mark.usefixtures("only_own_endpoints")

DONE = "ANSWER: 4"
DETAILS = [{"type": "reasoning.encrypted", "data": "c2lnbmVk"}]
SIGNATURE = {"google": {"thought_signature": "c2lnbmVk"}}


@pytest.mark.parametrize(
    ("provider", "fields"),
    [("openrouter", {"reasoning_details": DETAILS}), ("deepseek", {"reasoning_content": "Hm."})],
)
def test_a_messages_reasoning_goes_back(provider, fields, monkeypatch):
    _, said, requests = attempt(provider, monkeypatch, calls("count", CALL) | fields, DONE)
    assert said == DONE and requests[1]["messages"][2].items() >= fields.items()


def test_reasoning_goes_back_with_a_reminder_too():
    _, _, requests = test_replies.talk({"content": DONE, "reasoning_details": DETAILS}, remind=True)
    assert requests[1]["messages"][2]["reasoning_details"] == DETAILS
    assert requests[1]["messages"][3]["content"] == REMINDER


def test_geminis_signature_goes_back_on_both_of_its_apis(monkeypatch):
    signed = calls("count", CALL)
    signed["tool_calls"][0]["extra_content"] = SIGNATURE
    _, _, requests = attempt("openai/gemini-3-pro", monkeypatch, signed, DONE)
    assert requests[1]["messages"][2]["tool_calls"][0]["extra_content"] == SIGNATURE
    _, said, requests = attempt("gemini", monkeypatch, *TURNS["gemini"])
    assert said == DONE and [part["thoughtSignature"] for part in requests[1]["contents"][1]["parts"]] == ["c2lnbmVk"]


def test_the_responses_api_gets_its_reasoning_back_and_optional_arguments_stay_optional(monkeypatch):
    thought = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": "c2lnbmVk"}
    call = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "count", "arguments": json.dumps(CALL)}
    text = {"type": "output_text", "text": DONE, "annotations": []}
    answer = {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [text]}
    _, said, requests = attempt("openai/gpt-5-pro", monkeypatch, responses(thought, call), responses(answer))
    assert (said, requests[0]["path"], requests[0]["tools"][0]["strict"]) == (DONE, "/v1/responses", False)
    assert any(item.get("encrypted_content") == "c2lnbmVk" for item in requests[1]["input"])


@pytest.mark.parametrize(
    ("name", "replies", "sent"),
    [
        ("anthropic/claude-opus-4-8", TURNS["anthropic"], None),
        ("openai/o3", TURNS["openai"], None),
        ("gemini/gemini-3.6-flash", TURNS["gemini"], None),
        ("gemini/gemini-3.1-pro-preview", TURNS["gemini"], None),
        ("openai/gemini-3-pro", TURNS["openai"], None),
        ("anthropic", TURNS["anthropic"], 0),
        ("gemini", TURNS["gemini"], 0),
    ],
)
def test_the_default_temperature_is_left_out_where_the_table_says_so(name, replies, sent, monkeypatch):
    episode, said, requests = attempt(name, monkeypatch, *replies)
    assert (said, episode.temperature, len(requests)) == (DONE, sent, 2)
    assert requests[0].get("generationConfig", requests[0]).get("temperature") == sent


@pytest.mark.parametrize(
    "words",
    [
        "`temperature` is deprecated for this model.",
        "`temperature` may only be set to 1 when thinking is enabled.",
        "`temperature` and `top_p` cannot both be specified for this model. Please use only one.",
        "Unsupported value: 'temperature' does not support 0 with this model.",
        "invalid temperature: only 1 is allowed for this model",
    ],
)
def test_a_refused_temperature_is_left_out_unless_the_user_set_it(words, monkeypatch):
    def script(request):
        if "temperature" in request:
            return fault(400, "invalid_request_error", words)
        return DONE if request["messages"][-1]["role"] == "tool" else calls("count", CALL)

    episode, said, requests = attempt("openai/new", monkeypatch, script)
    assert (said, episode.temperature, len(requests)) == (DONE, None, 3)
    _, error, _ = attempt("openai/new", monkeypatch, script, temperature=0)
    assert isinstance(error, StoppedError) and 'temperature = "default"' in str(error)


def test_a_body_temperature_in_an_error_is_no_refusal(monkeypatch):
    _, error, requests = attempt("openai/new", monkeypatch, fault(400, "", "Invalid input: 'Body temperature 37'"))
    assert type(error) is ProviderError and len(requests) == 1


def test_reasoning_that_an_endpoint_refuses_to_have_back_is_left_out_from_then_on(monkeypatch):
    words = "messages.2.assistant.reasoning_content: property 'messages.2.assistant.reasoning_content' is unsupported"

    def script(request):
        if any("reasoning_content" in message for message in request["messages"]):
            return fault(400, "invalid_request_error", words)
        return DONE if len(request["messages"]) > 4 else calls("count", CALL) | {"reasoning_content": "Hm."}

    episode, said, requests = attempt("cerebras/gpt-oss-120b", monkeypatch, script)
    assert (said, episode.turns, len(requests)) == (DONE, 3, 4)
    _, error, requests = attempt("cerebras/gpt-oss-120b", monkeypatch, fault(400, "invalid_request_error", words))
    assert type(error) is ProviderError and len(requests) == 2


def test_max_tokens_goes_by_its_newer_name_where_the_older_is_refused(monkeypatch):
    words = "Unsupported parameter: 'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead."

    def script(request):
        return fault(400, "invalid_request_error", words) if "max_tokens" in request else DONE

    _, said, requests = attempt("azure/our-deployment", monkeypatch, script, max_tokens=50)
    assert (said, requests[-1]["max_completion_tokens"]) == (DONE, 50)


@pytest.mark.parametrize(
    ("provider", "reason"),
    [
        ("deepseek", "insufficient_system_resource"),
        ("mistral/mistral-large-latest", "error"),
        ("openrouter", "error"),
        ("hosted_vllm/own", "abort"),
    ],
)
def test_a_reply_that_the_provider_broke_off_is_never_an_answer(provider, reason, monkeypatch):
    half = completion("ANSWER: 1")
    half["choices"][0]["finish_reason"] = reason
    assert attempt(provider, monkeypatch, Raw(200, half), DONE)[1] == DONE
    assert isinstance(attempt(provider, monkeypatch, Raw(200, half))[1], ProviderError)


def google_quota(quota):
    details = [{"violations": [{"quotaId": quota}]}, {"retryDelay": "1s"}]
    words = "You exceeded your current quota, please check your plan and billing details."
    return Raw(429, {"error": {"code": 429, "message": words, "status": "RESOURCE_EXHAUSTED", "details": details}})


def test_geminis_limit_for_a_minute_is_waited_out_and_its_limit_for_a_day_stops_it(monkeypatch):
    turn, times = in_turn(google_quota("GenerateRequestsPerMinutePerProjectPerModel"), *TURNS["gemini"]), []
    _, said, _ = attempt("gemini", monkeypatch, lambda request: times.append(time.monotonic()) or turn(request))
    assert said == DONE and times[1] - times[0] >= 1
    _, error, _ = attempt("gemini", monkeypatch, google_quota("GenerateRequestsPerDayPerProjectPerModel"))
    assert isinstance(error, StoppedError) and "no quota left today" in str(error)


@pytest.mark.parametrize(
    ("words", "seconds"),
    [("Please retry in 36.5s.", 36.5), ("try again in 1m2.5s", 62.5), ("try again in 250ms", 0.25), ("Busy", None)],
)
def test_a_wait_is_read_from_an_errors_words(words, seconds):
    assert classify("model", 429, words, {}).retry_after == seconds


@pytest.mark.parametrize(
    "words", ["This response_format type is unavailable now", "Invalid schema for response_format 'reply'"]
)
def test_a_judge_whose_provider_takes_no_schema_gets_it_in_the_prompt(words):
    def script(request):
        return fault(400, "invalid_request_error", words) if "response_format" in request else '{"n": 1}'

    with Endpoint(script) as endpoint:
        reply = asyncio.run(endpoint.model().structured([{"role": "user", "content": "?"}], {"type": "object"}, 30))
    assert (reply.content, reply.tool_mode) == ('{"n": 1}', "prompt")


def test_deepseek_can_judge(monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-not-a-real-key")
    refusal = fault(400, "invalid_request_error", "This response_format type is unavailable now")
    with Endpoint(in_turn(refusal, '{"n": 1}')) as endpoint:
        model = endpoint.model("deepseek/deepseek-chat")
        reply = asyncio.run(model.structured([{"role": "user", "content": "?"}], {"type": "object"}, 30))
    assert reply.content == '{"n": 1}' and "response_format" not in endpoint.requests[1]


@pytest.mark.parametrize(("own_key", "fee", "cost"), [(True, 0, 0.5), (True, 0.025, 0.525), (False, 0.5, 0.5)])
def test_with_ones_own_key_openrouters_fee_and_the_upstream_cost_both_count(own_key, fee, cost, monkeypatch):
    reply = completion(DONE, cost=fee, is_byok=own_key, cost_details={"upstream_inference_cost": 0.5})
    assert attempt("openrouter", monkeypatch, Raw(200, reply))[0].cost == pytest.approx(cost)


def groq_botch(written):
    return fault(400, "", "Failed to call a function.", code="tool_use_failed", failed_generation=written)


@pytest.mark.parametrize(
    ("provider", "botch"),
    [
        ("gemini", gemini("MALFORMED_FUNCTION_CALL")),
        ("gemini", gemini("UNEXPECTED_TOOL_CALL")),
        ("gemini", gemini("MALFORMED_RESPONSE")),
        ("bedrock", bedrock("malformed_tool_use")),
        ("groq", groq_botch("count(patients")),
        ("ollama", Raw(500, {"error": "error parsing tool call: raw='{table', err=invalid character 't'"})),
        ("ollama", Raw(200, ollama().body | {"eval_count": 55})),  # as Ollama passed on two calls of SmolLM3-3B
    ],
)
def test_a_botched_call_is_the_models_doing_and_is_paid_for(provider, botch, monkeypatch):
    prices = {"input_price": 1, "output_price": 1}
    episode, said, requests = attempt(provider, monkeypatch, botch, *TURNS[provider], **prices)
    assert (said, episode.turns, episode.protocol_errors, episode.lookups) == (DONE, 3, 1, 1)
    assert "could not be read" in json.dumps(requests[1])
    episode, error, requests = attempt(provider, monkeypatch, botch, **prices)
    assert isinstance(error, ContestantError) and len(requests) == episode.turns and episode.lookups == 0
    assert episode.cost == pytest.approx(20 * 0.003) if provider == "gemini" else episode.cost > 0


def test_a_call_that_groq_could_not_read_is_repaired_where_we_can(monkeypatch):
    episode, said, _ = attempt("groq", monkeypatch, groq_botch('<function=count>{"table": "patients"}'), DONE)
    assert (said, episode.repairs, episode.protocol_errors, episode.lookups) == (DONE, 1, 0, 1)


@pytest.mark.parametrize(
    ("provider", "nothing"),
    [
        ("anthropic", Raw(200, anthropic({"type": "text"}).body | {"content": []})),
        ("gemini", gemini("STOP")),
        ("ollama", ollama()),
    ],
)
def test_a_model_that_says_nothing_is_not_asked_again(provider, nothing, monkeypatch):
    episode, said, requests = attempt(provider, monkeypatch, nothing, input_price=1, output_price=1)
    assert (said, len(requests)) == ("", 1) and episode.cost > 0


@pytest.mark.parametrize(
    ("provider", "refusal"),
    [
        ("gemini", gemini("SAFETY")),
        ("anthropic", fault(400, "invalid_request_error", "Output blocked by content filtering policy")),
        ("azure", fault(400, "", "Filtered by Azure OpenAI's content management policy.", code="content_filter")),
        ("openrouter", fault(403, "", "Your input was flagged by moderation")),
    ],
)
def test_a_content_filter_fails_the_cell_and_is_paid_for(provider, refusal, monkeypatch):
    episode, error, requests = attempt(provider, monkeypatch, refusal, input_price=1, output_price=1)
    assert isinstance(error, ContestantError) and "content filter" in str(error)
    assert len(requests) == 1 and episode.cost > 0


@pytest.mark.parametrize(
    ("provider", "denial"),
    [
        ("openai", fault(403, "", "Project `p` does not have access to the model", code="model_not_found")),
        ("bedrock", Raw(403, {"message": "You don't have access to the model with the specified model ID."})),
    ],
)
def test_denied_access_is_told_in_the_providers_words(provider, denial, monkeypatch):
    _, error, _ = attempt(provider, monkeypatch, denial)
    assert isinstance(error, StoppedError) and "have access to the model" in str(error) and "key" not in str(error)


@pytest.mark.parametrize(
    "thinking",
    [
        "{}</think>",
        "<think>{}</think>",
        "[THINK]{}[/THINK]",
        "<think>a</think>\n<think>{}</think>",
        "a</think>{}</think>",
        "{}</THINK>",
        "<|channel|>analysis<|message|>{}<|end|><|start|>assistant<|channel|>final<|message|>",
    ],
)
def test_thinking_is_never_acted_on_or_answered_with(thinking):
    thought = thinking.format(f"I could say ANSWER: 9, or call {test_replies.CALL}.")
    episode, said, _ = test_replies.talk(f"{thought}\nI do not know.")
    assert (said, episode.tool_calls) == ("I do not know.", 0)


def test_thinking_that_is_cut_off_is_no_answer_and_a_quoted_tag_is_no_thinking():
    assert test_replies.talk("Well. <think>ANSWER: 9")[1] == "Well."
    verdict = '{"reason": "It ends in </think>", "score": 0}'
    assert test_replies.talk(verdict)[1] == verdict


@pytest.mark.parametrize(
    ("status", "words"),
    [
        (503, "The request exceeds the available context size of the free slots"),
        (500, "Context size has been exceeded."),
        (503, "The model was not found on any healthy worker"),
        (502, "The fallback host does not support tools"),
    ],
)
def test_a_busy_servers_words_change_nothing_in_the_request(status, words, monkeypatch):
    episode, said, requests = attempt("openai", monkeypatch, fault(status, "server_error", words), DONE)
    assert (said, episode.prompt_cut, episode.tool_mode) == (DONE, False, "native")
    assert requests[0]["messages"] == requests[1]["messages"]


@pytest.mark.parametrize(
    "reply",
    [
        completion(DONE) | {"usage": None},
        completion(DONE, prompt_tokens=-5000, completion_tokens=-10, total_tokens=-5010),
        completion(DONE, prompt_tokens=-5000, cost=-1),
    ],
)
@pytest.mark.parametrize("prices", [{}, {"input_price": 0.15, "output_price": 0.6}])
def test_tokens_that_are_missing_or_negative_are_estimated(reply, prices, monkeypatch):
    episode, _, _ = attempt("openai", monkeypatch, Raw(200, reply), **prices)
    assert episode.input_tokens > 0 and episode.output_tokens > 0
    assert episode.cost == pytest.approx((0.15 * episode.input_tokens + 0.6 * episode.output_tokens) / 1e6)


@pytest.mark.parametrize("name", ["gemini-2.5-flash", "claude-haiku-4-5"])
def test_vertex_without_its_extra_is_one_sentence(name, monkeypatch):
    if importlib.util.find_spec("google.auth"):
        pytest.skip("the extra is installed")
    _, error, requests = attempt(f"vertex_ai/{name}", monkeypatch, DONE)
    assert isinstance(error, StoppedError) and "litellm[google]" in str(error) and "\n" not in str(error)
    assert not requests


@pytest.mark.parametrize("is_enforced", [True, False])
def test_a_constrained_reply_has_an_object_at_its_root(is_enforced, monkeypatch):
    replies = [{"name": "count", "arguments": CALL}, {"answer": "4"}]
    written = [json.dumps({"reply": reply} if is_enforced else reply) for reply in replies]
    episode, said, requests = attempt("openai", monkeypatch, *written, tool_mode="constrained")
    assert (said, episode.lookups, episode.repairs) == (DONE, 1, 0)
    schema = requests[0]["response_format"]["json_schema"]["schema"]
    assert schema["type"] == "object" and "anyOf" not in schema
    for reply in replies:
        jsonschema.validate({"reply": reply}, schema)
