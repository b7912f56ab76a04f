"""`ehr compare` as a regression check, on exports."""

from itertools import product

import numpy as np
import polars as pl
import pytest
from click.testing import CliRunner

from ehr_pipeline.cli import compare as compare_command
from ehr_pipeline.report import files, regression
from ehr_pipeline.report.comparison import compare
from ehr_pipeline.report.regression import drop_p_values
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.report import simulations
from ehr_pipeline_tests.report.cells import TEMPLATE_SIZES, unscored

NUMBER = pl.col("question_id").cast(int)
PERFECT = simulations.run_of(np.random.default_rng(0), np.ones(334))


def wrong(cells, where):
    return cells.with_columns(pl.when(where).then(0.0).otherwise(name).alias(name) for name in ("score", "lenient"))


@pytest.fixture
def run(tmp_path):
    """Gives the exit status and what was said."""

    def run(a, b, *flags):
        for name, cells in (("a.csv", a), ("b.csv", b)):
            files.write(cells, tmp_path / name)
        said = CliRunner().invoke(compare_command.command, [str(tmp_path / "a.csv"), str(tmp_path / "b.csv"), *flags])
        assert said.exception is None or isinstance(said.exception, EhrError), said.exception
        return (said.exception.exit_status, f"{said.output}{said.exception}") if said.exception else (0, said.output)

    return run


@pytest.mark.parametrize("count", [1, 313, 334])
def test_cells_without_a_score_fail_the_check_on_either_side(run, count):
    broken = unscored(PERFECT, count > NUMBER)
    for sides in ((PERFECT, broken), (broken, PERFECT)):
        status, said = run(*sides, "--fail-on-drop")
        assert status == 1 and f"{count} ended in error" in said


def test_cells_that_b_does_not_list_fail_the_check_and_new_ones_do_not(run):
    status, said = run(PERFECT, PERFECT.head(21), "--fail-on-drop")
    assert status == 1 and "313 of A's cells are missing from B" in said
    assert run(PERFECT.head(21), PERFECT, "--fail-on-drop")[0] == 0


def test_five_templates_that_turn_wrong_fail_the_check_and_are_named(run):
    worse = wrong(PERFECT, pl.col("template").is_in(["t4", "t5", "t6", "t7", "t8"]))
    status, said = run(PERFECT, worse, "--fail-on-drop")
    assert status == 1 and "worse on graph: -0.135" in said and "the t6 questions of graph: -1.000" in said
    assert run(PERFECT, worse)[0] == run(worse, PERFECT, "--fail-on-drop")[0] == 0


def test_any_one_template_that_turns_wrong_fails_the_check_even_when_another_gains():
    before = wrong(PERFECT, pl.col("template") == "t0")
    for size in set(TEMPLATE_SIZES) - {10}:
        template = f"t{TEMPLATE_SIZES.index(size)}"
        [said] = regression.objections(compare(before, wrong(PERFECT, pl.col("template") == template)))
        assert f"the {template} questions" in said


def test_a_drop_in_one_approach_or_among_questions_with_no_template_is_found():
    cells = simulations.run_of(np.random.default_rng(0), np.ones(334), "abc")
    worse = wrong(cells, (pl.col("approach") == "b") & (pl.col("template") == "t43"))
    assert ["the t43 questions of b" in said for said in regression.objections(compare(cells, worse))] == [True]
    own = PERFECT.with_columns(template="question_id", category="template")
    assert "the t40 questions" in regression.objections(compare(own, wrong(own, pl.col("category") == "t40")))[0]
    few = PERFECT.filter(NUMBER % 80 == 0)
    assert regression.objections(compare(few, wrong(few, pl.lit(True))))


def test_max_drop_allows_so_much_and_no_more_but_never_a_whole_template(run):
    slightly, clearly = wrong(PERFECT, NUMBER % 100 == 0), wrong(PERFECT, NUMBER % 5 == 0)
    assert run(PERFECT, slightly, "--fail-on-drop")[0] == 0
    assert run(PERFECT, slightly, "--fail-on-drop", "--max-drop", "0.01")[0] == 1
    assert run(PERFECT, clearly, "--fail-on-drop", "--max-drop", "0.25")[0] == 0
    assert run(PERFECT, clearly, "--max-drop", "0.15")[0] == 1
    assert run(PERFECT, wrong(PERFECT, pl.col("template") == "t4"), "--max-drop", "0.1")[0] == 1
    assert run(PERFECT, clearly, "--max-drop", "nan")[0] == 2


def test_min_score_holds_for_a_model_that_has_not_changed(run):
    half = wrong(PERFECT, NUMBER % 2 == 0)
    status, said = run(half, half, "--fail-on-drop", "--min-score", "0.6")
    assert status == 1 and "scores 0.500 on graph" in said
    assert run(half, half, "--min-score", "0.5")[0] == 0


def test_an_export_from_before_strict_scores_is_compared_on_its_own_rubric(run):
    now = PERFECT.with_columns(score=(NUMBER % 2).cast(float))
    status, said = run(PERFECT.drop("lenient"), now, "--fail-on-drop")
    assert status == 0 and "lenient scores, not strict" in said
    assert run(PERFECT.drop("lenient"), now, "--metric", "score")[0] == 2


def test_two_agents_are_compared_although_each_is_its_own_approach():
    old, new = (PERFECT.with_columns(model=pl.lit(name), approach=pl.lit(name)) for name in ("old", "new"))
    assert len(compare(old, new).both) == 334


def as_contestant(cells, model, approach):
    return cells.with_columns(model=pl.lit(model), approach=pl.lit(approach))


def test_an_agent_is_compared_with_each_approach_of_a_model_and_a_gain_is_called_a_gain(tmp_path):
    worse = wrong(PERFECT, NUMBER % 5 == 0)
    cells = [(worse, "llama:8b", "graph"), (PERFECT, "llama:8b", "sql-t2s"), (PERFECT, "mine", "mine")]
    files.write(pl.concat(as_contestant(*each) for each in cells), tmp_path / "all.csv")

    def compared(*names):
        return CliRunner().invoke(compare_command.command, [*names, "--from", str(tmp_path / "all.csv")]).output

    said = compared("llama:8b", "mine")
    assert "significantly better on graph: +0.201 over 334" in said and "better on sql-t2s" not in said
    assert "significantly worse on graph: -0.201" in compared("mine", "llama:8b")
    assert "significantly worse on graph: -0.201" in compared("llama:8b:sql-t2s", "llama:8b with graph")


@pytest.mark.slow
def test_two_exports_of_several_models_pair_each_contestant_with_itself(run):
    before = pl.concat(as_contestant(PERFECT, model, "graph") for model in ("big", "small"))
    status, said = run(before, wrong(before, (pl.col("model") == "small") & (NUMBER % 5 == 0)), "--fail-on-drop")
    assert status == 1 and "worse on small with graph: -0.201" in said and "worse on big" not in said


def test_the_p_value_is_that_of_trying_every_sign():
    changes = np.array([-1, -1, -0.5, 0.25, 0, -1, 0.5, -0.75])
    sums = np.array(list(product([-1, 1], repeat=8))) @ changes
    assert drop_p_values([changes]) == pytest.approx([np.mean(sums <= changes.sum())])


def test_unchanged_models_rarely_fail():
    rng = np.random.default_rng(1)
    assert np.mean([simulations.check_failures(rng, 60, model, "none") for model in simulations.MODELS]) <= 0.05


@pytest.mark.slow
@pytest.mark.parametrize("model", ["noisy", "coin"])
def test_even_the_noisiest_unchanged_models_rarely_fail(model):
    assert simulations.check_failures(np.random.default_rng(1), 1000, model, "none") <= 0.05


@pytest.mark.parametrize("change", ["0.10 overall", "a template of 8 to 10"])
def test_a_real_drop_is_nearly_always_caught(change):
    assert simulations.check_failures(np.random.default_rng(2), 30, "steady", change) >= 0.9
