"""What goes into the key of an agent that is a function."""

from functools import partial

import pytest

from ehr_pipeline.approaches.agents.function import program


def closing_over(value):
    return lambda question: [value for _ in question]


def with_default(value):
    return lambda question, setting=value: setting


def with_keyword_default(value):
    return lambda question, *, setting=value: setting


def as_partial(value):
    return partial(lambda question, setting: setting, setting=value)


def in_a_notebook(value):
    return eval("lambda question: SETTING", {"SETTING": value})


@pytest.mark.parametrize("make", [closing_over, with_default, with_keyword_default, as_partial, in_a_notebook])
def test_each_plain_value_gives_its_own_key(make):
    values = [0.2, 0.9, "0.2", 1, True, None, b"a", ("a", 1), ("a", 2), frozenset("ab")]
    assert len({program(make(value)) for value in values}) == len(values)
    assert program(make(0.2)) == program(make(0.2))


def test_what_an_agent_changes_as_it_runs_is_not_in_its_key():
    calls, tokens, client, asked = 0, 0, None, []

    def count(question):
        nonlocal tokens
        tokens += len(question)

    def agent(question, seen=asked):
        nonlocal calls, client
        calls, client = calls + 1, "connected"
        count(question)
        asked.append(tokens)

    before = program(agent)
    agent("How many?")
    assert program(agent) == before
