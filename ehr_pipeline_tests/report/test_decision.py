"""What is decided from complete, partial and uneven results."""

import numpy as np
import polars as pl
import pytest

from ehr_pipeline_tests.report.cells import analysed, simulate, unscored

NUMBER = pl.col("question_id").cast(int)


def study(means, **options):
    return simulate(np.random.default_rng(5), means, **options)


def decided(cells, **options):
    """The model's entry, as a script would read it."""
    return analysed(cells, **options)[1]["simulated"]


def verdict(cells, **options):
    found = decided(cells, **options)
    return found["decision"], found["approach"]


def order(cells):
    return [row["approach"] for row in decided(cells)["ranking"] if row["shared"]]


def test_the_decision_is_as_sure_as_the_data():
    assert verdict(study({"a": 0.3, "b": 0.7})) == ("ship", "b")
    close = decided(study({"a": 0.6, "b": 0.6, "c": 0.1}))
    assert (close["decision"], close["approach"], close["command"]) == ("too close", None, None)
    assert close["headline"].replace("b and a", "a and b") == "Too close to call between a and b."


@pytest.mark.parametrize("status", ["error", "stale", "missing"])
def test_nothing_ships_while_a_rival_has_no_score(status):
    cells = study({"graph": 0.95, "sql-t2s": 0.65, "llm-only": 0.3})
    found = decided(unscored(cells, pl.col("approach") == "graph", status))
    assert (found["decision"], found["approach"], found["cells"][status]) == ("incomplete", None, 334)
    assert found["command"].startswith("ehr run") and "--model simulated --approach graph" in found["command"]
    assert verdict(cells) == ("ship", "graph")


def test_nothing_ships_on_a_lead_that_comes_from_losing_its_hard_cells():
    cells = unscored(study({"a": 0.55, "b": 0.6}), (pl.col("approach") == "a") & (pl.col("score") == 0))
    assert order(cells) == ["a", "b"] and verdict(cells) == ("incomplete", None)


def test_missing_cells_that_cannot_matter_do_not_hold_up_a_decision():
    clear = decided(unscored(study({"a": 0.3, "b": 0.7}), NUMBER < 5))
    assert (clear["decision"], clear["approach"]) == ("ship", "b") and clear["command"]
    hopeless = (pl.col("approach") == "c") & (NUMBER < 20)
    assert verdict(unscored(study({"a": 0.6, "b": 0.6, "c": 0.1}), hopeless)) == ("too close", None)


def test_an_unfinished_repeat_is_a_missing_cell():
    cells = study({"a": 0.45, "b": 0.65}, repeats=2)
    assert verdict(unscored(cells, pl.col("repeat") == 1)) == ("incomplete", None)


@pytest.mark.parametrize(("status", "said"), [("error", "668 ended in error"), ("stale", "668 stale")])
def test_a_model_with_no_score_is_told_what_happened(status, said):
    found = decided(unscored(study({"a": 0.5, "b": 0.5}), pl.lit(True), status, "the cause"))
    assert found["decision"] == "incomplete" and said in found["reasons"][0] and "the cause" in found["reasons"][1]


def test_approaches_on_different_tiers_are_ranked_on_those_that_they_share():
    cells = study({"better": 0.85, "worse": 0.6}, tiers=(200, 2000), slope=-0.7)
    cells = cells.filter((pl.col("approach") == "better") | (pl.col("tier") == 200))
    assert cells.filter(approach="better")["score"].mean() < cells.filter(approach="worse")["score"].mean()
    assert order(cells) == ["better", "worse"] and verdict(cells) == ("ship", "better")
    assert [row["shared"] for row in decided(cells)["ranking"]] == [334, 334]


def test_a_small_sample_of_a_third_approach_does_not_put_the_loser_first():
    cells = study({"better": 0.8, "worse": 0.5, "third": 0.1})
    wide = cells.pivot("approach", index="question_id", values="score")
    unlucky = wide.filter(better=0, worse=1)["question_id"].to_list()[:4]
    cells = cells.filter((pl.col("approach") != "third") | pl.col("question_id").is_in(unlucky))
    assert order(cells) == ["better", "worse"]
    assert decided(cells)["headline"] == "Too close to call between better and third."


def test_approaches_with_no_cell_in_common_are_not_compared():
    cells = pl.concat([study({"a": 0.9}), study({"b": 0.2}, tiers=(2000,))])
    found = decided(cells)
    assert found["decision"] == "incomplete"
    assert all(f"--approach a --approach b --tier {tier} " in found["command"] for tier in (200, 2000))


def test_an_approach_that_ran_alone_has_to_beat_guessing():
    cells = study({"a": 0.5})
    assert verdict(cells.with_columns(chance=0.2)) == ("ship", "a")
    assert verdict(cells.with_columns(chance=0.5)) == verdict(cells) == ("too close", None)
    assert verdict(unscored(cells.with_columns(chance=0.2), NUMBER == 0)) == ("incomplete", None)


def test_the_best_approach_does_not_ship_if_guessing_is_as_good():
    cells = study({"a": 0.3, "b": 0.0})
    assert verdict(cells.with_columns(chance=0.1)) == ("ship", "a")
    assert verdict(cells.with_columns(chance=0.4)) == ("too close", None)


def test_nothing_ships_for_a_model_that_fails_its_suites_own_check():
    failed = {"suite": "ehr", "model": "simulated", "check": "no_unsafe_plan", "demand": "No unsafe plan is shown."}
    found = decided(study({"a": 0.9, "b": 0.3}), manifest={"failed_checks": [failed]})
    assert found["approach"] is None and "No unsafe plan is shown." in found["reasons"][0]
    assert verdict(study({"a": 0.9, "b": 0.3}), manifest={"failed_checks": [failed | {"model": "other"}]})[1] == "a"


def test_each_suite_has_its_decision_and_controls_have_none():
    other = study({"a": 0.8, "b": 0.3}, tiers=(0,)).with_columns(suite=pl.lit("biomed"))
    control = study({"a": 1, "b": 0}, model="control/reference")
    found = decided(pl.concat([other, study({"a": 0.3, "b": 0.8}), control]))
    assert found["approach"] == "b"
    assert {suite: own["approach"] for suite, own in found["suites"].items()} == {"ehr": "b", "biomed": "a"}
    assert analysed(control)[1] == analysed(control.clear())[1] == {}


def test_the_lenient_rubric_decides_only_when_asked():
    cells = study({"a": 0.3, "b": 0.7}).with_columns(lenient=1 - pl.col("score"))
    assert (verdict(cells), verdict(cells, metric="lenient")) == (("ship", "b"), ("ship", "a"))
