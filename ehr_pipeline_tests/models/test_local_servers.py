"""What vLLM, llama.cpp, LM Studio and Ollama do, and what stands before them. Each is tried on both transports."""

import itertools
import re

import pytest

from ehr_pipeline.models.faults import ContestantError, ProviderError
from ehr_pipeline_tests.endpoint import Raw, calls, completion
from ehr_pipeline_tests.models.test_replies import DONE, talk
from ehr_pipeline_tests.models.test_transport import CALL, ending, error, with_call

PRICES = {"input_price": 1, "output_price": 1}


@pytest.fixture(params=["openai/scripted", "hosted_vllm/scripted"])
def ask(request):
    return lambda *replies, **settings: talk(*replies, name=request.param, **settings)


def with_window(tokens):
    """As vLLM, which refuses a prompt and a limit that together pass its window."""

    def script(request):
        asked = len(str(request["messages"])) // 4 + request.get("max_tokens", 0)
        return error(400, f"This model's maximum context length is {tokens} tokens.") if asked > tokens else DONE

    return script


@pytest.mark.parametrize(("told", "requests"), [({"context_window": 4096}, 1), ({}, 2)])
def test_max_tokens_as_large_as_the_window_gets_what_fits(ask, told, requests):
    episode, said, sent = ask(with_window(4096), max_tokens=4096, **told)
    assert (said, episode.prompt_cut, len(sent)) == (DONE, False, requests)


def test_a_window_too_small_for_the_first_prompt_is_an_error_but_one_that_the_model_fills_is_its_failure(ask):
    for script, settings in ((with_window(1), {}), (DONE, {"context_window": 16})):
        _, fault, _ = ask(script, **settings)
        assert isinstance(fault, ProviderError) and "context_window" in str(fault)
    _, failure, _ = ask(calls("count_to", {"limit": 1, "why": "because " * 200}), context_window=2048)
    assert isinstance(failure, ContestantError) and "window" in str(failure)


@pytest.mark.parametrize("status", [400, 403])
def test_a_firewalls_page_is_an_error_whatever_it_says(ask, status):
    page = b"<html>Blocked by the content filtering policy.</html>"
    assert type(ask(Raw(status, page, {"Content-Type": "text/html"}))[1]) is ProviderError


def test_partial_text_with_an_error_in_its_choice_is_an_error_and_is_paid_for(ask):
    episode, fault, requests = ask(ending(None, "ANSWER: 1", error={"code": 502, "message": "Gone"}), **PRICES)
    assert isinstance(fault, ProviderError) and episode.cost == pytest.approx(len(requests) * 110e-6)


def test_a_reply_that_stops_in_the_middle_of_its_json_is_paid_for(ask):
    assert ask(Raw(200, b'{"choices": [{"mess'), DONE, **PRICES)[0].cost > 1024e-6


@pytest.mark.parametrize("reason", [None, "cancelled"])
def test_a_reply_that_ends_for_no_known_reason_stands_only_if_it_has_its_answer(ask, reason):
    system = 'End with "ANSWER: ".'
    assert isinstance(ask(ending(reason, "The number of"), system=system)[1], ProviderError)
    assert ask(ending(reason, DONE), system=system)[1] == DONE
    assert ask(ending("stop", "The number of"), system=system)[1] == "The number of"


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
def test_a_reply_that_is_all_reasoning_gives_its_answer_or_else_the_servers_error(ask, field):
    assert ask({"content": None, field: f"I counted.\n{DONE}"})[1] == DONE
    _, fault, requests = ask({"content": "", field: "ANSWER: 9\nNo, I should count first."})
    assert isinstance(fault, ProviderError) and "reasoning parser" in str(fault) and len(requests) == 1
    assert ask(ending("length", {"content": "", field: DONE}))[1] == ""


@pytest.mark.parametrize(
    "message",
    [
        {"content": DONE, "tool_calls": [{"id": "", "type": "function"}]},
        {"content": DONE, "tool_calls": [{"id": "1", "type": "function", "function": {"name": "", "arguments": ""}}]},
        {"content": [{"type": "text", "text": "ANSWER"}, {"type": "text", "text": ": 3"}]},
        {"content": [{"type": "thinking", "thinking": "ANSWER: 9"}, {"type": "text", "text": DONE}]},
    ],
)
def test_an_answer_in_an_odd_form_is_read(ask, message):
    episode, said, _ = ask(message)
    assert (said, episode.turns, episode.protocol_errors) == (DONE, 1, 0)


@pytest.mark.parametrize("status", [400, 500])
def test_a_server_that_refuses_the_id_that_it_gave_is_sent_one_that_it_takes(ask, status):
    def script(request):
        *_, last = request["messages"]
        if last["role"] != "tool":
            return with_call(id="9081726354091")
        if not re.fullmatch(r"[a-zA-Z0-9]{9}", last["tool_call_id"]):
            return error(status, "Tool call IDs should be alphanumeric strings with length 9!")
        return DONE

    _, said, requests = ask(script)
    call, result = requests[-1]["messages"][-2:]
    assert said == DONE and call["tool_calls"][0]["id"] == result["tool_call_id"]


@pytest.mark.parametrize(
    "words",
    ["The model produced output that does not match the expected peg-native format", "Failed to parse input at pos 7"],
)
def test_output_that_llama_cpp_cannot_parse_is_a_botched_call(ask, words):
    episode, said, requests = ask(error(500, words, type="server_error"), DONE)
    assert (said, episode.protocol_errors) == (DONE, 1)
    assert "could not be read" in requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "thinking", [{"reasoning": "Hm."}, {"reasoning_content": "Hm."}, {"content": "<think>Hm.</think>\n\nCounting."}]
)
def test_reasoning_goes_back_as_it_came(ask, thinking):
    _, _, requests = ask(CALL | thinking, DONE)
    sent = requests[1]["messages"][2]
    assert {name: value for name, value in sent.items() if "Hm." in str(value)} == thinking


@pytest.mark.parametrize(("read", "marks"), [(60, {"system_fingerprint": "fp_ollama"}), (4096, {})])
def test_a_server_that_drops_messages_is_given_away_by_its_count(ask, read, marks):
    question = "What of this record? " * 2000
    _, fault, _ = ask(Raw(200, completion(DONE, prompt_tokens=read) | marks), question=question)
    assert isinstance(fault, ProviderError) and "OLLAMA_CONTEXT_LENGTH" in str(fault)
    assert ask(Raw(200, completion(DONE, prompt_tokens=10_020) | marks), question=question)[1] == DONE


@pytest.mark.parametrize(("window", "is_lost"), [(4096, True), (32_768, False)])
def test_ollama_is_asked_for_its_window_so_that_the_loss_of_a_short_question_shows(ask, window, is_lost):
    def script(request):
        if request["path"] == "/api/ps":
            return Raw(200, {"models": [{"name": "scripted:latest", "context_length": window}]})
        is_first = len(request["messages"]) == 2
        message, read = (calls("count_to", {"limit": 1200}), 90) if is_first else (DONE, 4090)
        return Raw(200, completion(message, prompt_tokens=read) | {"system_fingerprint": "fp_ollama"})

    assert isinstance(ask(script)[1], ProviderError) == is_lost


def test_a_reply_without_end_is_an_error_and_is_not_asked_for_again(ask):
    episode, fault, requests = ask(lambda _: Raw(200, itertools.repeat(b" " * 2**20)), **PRICES)
    assert isinstance(fault, ProviderError) and "32 MB" in str(fault) and len(requests) == 1 and episode.cost > 0


def test_the_reported_model_is_recorded_and_a_change_within_a_cell_is_an_error(ask):
    assert ask(Raw(200, completion(DONE, "weights-1")))[0].version.endswith("weights-1")
    episode, fault, _ = ask(Raw(200, completion(CALL, "weights-1")), Raw(200, completion(DONE, "weights-2")), **PRICES)
    assert isinstance(fault, ProviderError) and "weights-1" in str(fault) and "weights-2" in str(fault)
    assert episode.cost == pytest.approx(220e-6)
