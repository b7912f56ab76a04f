"""Replies of SmolLM3-3B (Q4_0, in Ollama) from `benchmarks/real_model.py`, word for word, through the real client."""

import pytest

from ehr_pipeline.models.repair import fenced_query
from ehr_pipeline_tests.models.test_repair import CYPHER
from ehr_pipeline_tests.models.test_replies import DONE, results, talk
from ehr_pipeline_tests.scoring.asking import ask, scored


@pytest.mark.parametrize(
    ("question", "reply", "score"),
    [
        (
            ask("date", "2011-05-20"),
            "ANSWER: 2011-05-20. The first recorded date of Sepsis (SNOMED code 91302008) for Isaac515 Pouros156 is "
            "May 20, 2011.",
            1,
        ),
        (
            ask("list", ["Tree pollen (substance)", "Penicillin V"]),
            "ANSWER: \nalg-e11c536e625a498e; allergenic disposition (finding); tree pollen (substance); penicillin v",
            0,
        ),
        (
            ask("list", ["Penicillin V"]),
            "ANSWER: unanswerable.\n\nThe patient record for Micha406 Johnson745 does not contain any allergy records "
            "in the provided data set. Therefore, there are no allergies to report.",
            0,
        ),
    ],
)
def test_a_real_answer_gets_its_strict_score(question, reply, score):
    assert scored(question, reply).score == score


def test_a_guess_before_any_lookup_gets_one_reminder():
    _, said, requests = talk("ANSWER: Dr. Smith", "ANSWER: Dr. Smith", remind=True)
    assert said == "ANSWER: Dr. Smith" and len(requests) == 2


def test_a_call_written_after_an_apology_is_run_as_a_repair():
    """The model's words, around a call of this test's tool."""
    apology = "I apologize for any confusion earlier. Here is the corrected tool call:"
    episode, said, _ = talk(f'{apology}\n\n{{"name": "count_to", "arguments": {{"limit":3}}}}', DONE)
    assert (said, episode.repairs, len(results(episode))) == (DONE, 1, 1)


def test_a_call_in_text_whose_json_is_broken_is_no_answer_and_the_model_is_told():
    """The model's broken ending, on a call of this test's tool."""
    episode, said, requests = talk('{"name": "count_to", "arguments": {"limit": "RETURN id;"}"}}', DONE)
    assert (said, episode.protocol_errors) == (DONE, 1)
    assert "could not be read" in requests[1]["messages"][-1]["content"]


def test_a_reply_that_is_only_a_query_is_a_call_unless_it_was_cut_off():
    query = "CALL QUERY_FTS_INDEX('Patient', 'patient_names', 'words') RETURN node, score;"
    assert fenced_query(query, [CYPHER]) == [("run_cypher", {"query": query})]
    assert fenced_query(query, [CYPHER], is_cut=True) == fenced_query("Call her doctor.", [CYPHER]) == []
