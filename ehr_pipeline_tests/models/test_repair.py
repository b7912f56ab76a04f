"""Near-JSON is mended only where nothing of it is lost, so that half a query never runs."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ehr_pipeline.models.repair import calls_in_text, fenced_query, read_arguments
from ehr_pipeline.models.reply import Tool
from ehr_pipeline_tests.endpoint import Raw, calls, completion
from ehr_pipeline_tests.models.test_replies import DONE, talk

SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
SQL, CYPHER, SEARCH = (Tool(name, "", SCHEMA) for name in ("run_sql", "run_cypher", "search_patients"))
WORDS = ["MATCH", "(p {name: 'Ada'})", "'{}'", '"id"', "WHERE", "x = 1", "}", ",", "\n", "[1]", "'a'", "\\d"]
QUERIES = st.lists(st.sampled_from(WORDS), min_size=1, max_size=6).map(lambda words: " ".join(["SELECT", *words]))


@pytest.mark.parametrize(
    ("written", "query"),
    [
        ('{query: "SELECT 1",}', "SELECT 1"),
        ("{'query': 'SELECT 1 WHERE n = 'Ada' AND true'}", "SELECT 1 WHERE n = 'Ada' AND true"),
        ('{"query": "SELECT "id" FROM x"}', 'SELECT "id" FROM x'),
        (r"""{"query": "SELECT \'a\' ~ '\d'"}""", r"SELECT 'a' ~ '\d'"),
    ],
)
def test_wrong_quotes_commas_and_escapes_are_mended(written, query):
    assert read_arguments(written, repair=True) == ({"query": query}, True)


@settings(max_examples=60)
@given(QUERIES, st.sampled_from([json.dumps, repr]))
def test_no_part_of_a_call_that_is_cut_off_is_read_as_a_shorter_query(query, write):
    arguments, call = write({"query": query}), write({"name": "run_sql", "arguments": {"query": query}})
    for end in range(1, len(arguments)):
        assert read_arguments(arguments[:end], repair=True)[0] is None
    for end in range(1, len(call)):
        for text in (call[:end], f"<function=run_sql>{arguments[:end]}"):
            assert all(
                found == "?" or found["query"].strip() == query.strip() for _, found in calls_in_text(text, {"run_sql"})
            )


def test_a_call_that_a_server_closed_at_the_token_limit_does_not_run():
    cut = completion(calls("count_to", {"limit": 3}))
    cut["choices"][0]["finish_reason"] = "length"
    episode, said, _ = talk(Raw(200, cut), DONE)
    assert (said, episode.lookups, episode.protocol_errors) == (DONE, 0, 1)


@pytest.mark.parametrize(
    ("text", "tools", "found"),
    [
        ("I will run:\n```sql\nSELECT 1;\n```\nThen I can answer.", [SQL], [("run_sql", {"query": "SELECT 1;"})]),
        ("```\nMATCH (p) RETURN p\n```", [SQL, CYPHER], [("run_cypher", {"query": "MATCH (p) RETURN p"})]),
        ("```sql\nSELECT 1 FROM patients WHERE", [SQL], []),
        ("```sql\nSELECT 1\n```", [CYPHER, SEARCH], []),
        ("```\nAda Lovelace\n```", [SQL], []),
    ],
)
def test_a_fenced_query_is_a_call_of_the_tool_for_its_language(text, tools, found):
    assert fenced_query(text, tools) == found
