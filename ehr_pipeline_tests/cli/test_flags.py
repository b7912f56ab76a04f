"""Flags are explained, read alike by every command, and named in an error as the user typed them."""

import click
import pytest
from click.testing import CliRunner

from ehr_pipeline import EhrError
from ehr_pipeline.cli import ehr
from ehr_pipeline.workspace.settings import load_settings


@pytest.mark.parametrize(
    ("given", "flag"), [({"assistant_model": "two words"}, "--model"), ({"max_turns": 0}, "--max-turns")]
)
def test_a_wrong_value_is_blamed_on_its_flag(given, flag, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(EhrError, match=f"^{flag}[: ]"):
        load_settings(**given)


def commands(command=ehr, words=()):
    yield words, command
    if isinstance(command, click.Group):
        context = click.Context(command)
        for name in command.list_commands(context):
            yield from commands(command.get_command(context, name), (*words, name))


def test_every_command_explains_each_flag_and_is_listed_in_a_whole_sentence():
    for words, command in commands():
        shown = CliRunner().invoke(ehr, [*words, "--help"], terminal_width=78)
        assert shown.exit_code == 0 and "...\n" not in shown.stdout.partition("Commands:")[2], shown.output
        assert all(flag.help for flag in command.params if isinstance(flag, click.Option)), words


@pytest.mark.parametrize("words", [("questions",), ("tool", "search_patients"), ("status",)])
def test_a_comma_in_a_tier_separates_thousands(project, words):
    assert "Tier 4004 is not built" in project.here(*words, "--tier", "4,004", status=2).stderr


def test_an_exam_without_an_examinee_says_what_it_needs(project):
    assert "needs --as NAME" in project.here("exam", "next", status=2).stderr


def test_an_error_cannot_command_the_terminal(project):
    assert "\x07" not in project.here("show", "ring\x07", status=2).stderr
