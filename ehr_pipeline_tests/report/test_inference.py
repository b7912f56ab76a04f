import numpy as np
import polars as pl
import pytest
from statsmodels.stats.multitest import multipletests

from ehr_pipeline.report import certainty, classical, failures
from ehr_pipeline.study.inference import bootstrap, clustered_mean, holm
from ehr_pipeline.study.scoresheet import Scoresheet
from ehr_pipeline_tests.report.cells import complete, simulate


@pytest.mark.slow
def test_intervals_cover_the_truth_about_95_times_in_100():
    rng, runs = np.random.default_rng(1), 600
    differences = means = plain = 0
    for _ in range(runs):
        sheet = Scoresheet.of(simulate(rng, {"a": 0.6, "b": 0.5}))
        [row] = certainty.differences(sheet).rows
        differences += row["ci_lo"] <= 0.1 <= row["ci_hi"]
        own = sheet.scored.filter(approach="a")
        found = clustered_mean(own["y"].to_numpy(), own["cluster"].to_numpy())
        means += found.lo <= 0.6 <= found.hi
        low, high = bootstrap(rng.choice([0, 0.5, 1], 334, p=[0.2, 0.1, 0.7]))
        plain += low <= 0.75 <= high
    print("coverage", differences / runs, means / runs, plain / runs)
    assert [differences / runs, means / runs, plain / runs] == pytest.approx([0.95] * 3, abs=0.025)


@pytest.mark.slow
def test_five_equal_approaches_are_rarely_called_different():
    rng, runs = np.random.default_rng(2), 400
    tables = (certainty.differences(Scoresheet.of(simulate(rng, dict.fromkeys("abcde", 0.55)))) for _ in range(runs))
    alarms = sum(any(row["different"] for row in table.rows) for table in tables)
    print("false alarms", alarms / runs)
    assert alarms / runs <= 0.055


@pytest.mark.slow
def test_the_detectable_difference_is_found_about_four_times_in_five():
    rng = np.random.default_rng(3)
    rows = [certainty.differences(Scoresheet.of(simulate(rng, {"a": 0.5, "b": 0.5}))).rows[0] for _ in range(30)]
    half = np.mean([row["detectable"] for row in rows]) / 2
    runs = [certainty.differences(Scoresheet.of(simulate(rng, {"a": 0.5 + half, "b": 0.5 - half}))) for _ in range(200)]
    assert np.mean([table.rows[0]["different"] for table in runs]) == pytest.approx(0.8, abs=0.08)


def test_holms_correction_is_that_of_statsmodels():
    p_values = [0.04, 0.001, 0.6, 0.04, 0.012, 0.9]
    assert holm(p_values) == pytest.approx(multipletests(p_values, method="holm")[1]) and holm([]) == []


def test_three_questions_prove_nothing():
    assert clustered_mean(np.ones(3), np.arange(3)).p >= 0.25


@pytest.mark.parametrize(
    ("slope", "repeats", "sizes", "verdict"),
    [(0, 12, [8] * 40, "holds"), (-0.2, 1, [8] * 40, "degrades"), (0, 1, [2] * 8, "not shown")],
)
def test_no_loss_with_size_must_be_shown(slope, repeats, sizes, verdict):
    cells = simulate(np.random.default_rng(4), {"a": 0.6}, (200, 20_000), repeats, slope=slope, sizes=sizes)
    assert certainty.non_inferiority(Scoresheet.of(cells), 0.05).rows[0]["verdict"] == verdict


def by_hand(**scores):
    rows = [(name, str(n), score) for name, own in scores.items() for n, score in enumerate(own)]
    return pl.DataFrame(rows, ["approach", "question_id", "score"], orient="row").with_columns(model=pl.lit("m"))


def test_mcnemar_and_cochran_by_hand():
    sheet = Scoresheet.of(complete(by_hand(a=[1.0] * 6 + [0.0, 1.0], b=[0.5] * 2 + [0.0] * 4 + [1.0, 1.0])))
    assert [row["chi2"] for row in classical.mcnemar_pairs(sheet).rows] == pytest.approx([16 / 7, 4 / 5])
    assert [row["q"] for row in classical.cochran(sheet).rows] == pytest.approx([25 / 7, 9 / 5])


def test_reliability_and_noise_by_hand():
    cells = by_hand(a=[1.0, 1.0, 0.0, 0.5]).with_columns(refused=pl.Series([False, True, True, False]), answerable=True)
    [row] = failures.reliability(Scoresheet.of(complete(cells))).rows
    assert (row["rs_0"], row["rs_10"], row["rs_n"]) == (0.5, -2, -0.5)
    twice = pl.concat([by_hand(a=[1.0, 1.0]).with_columns(repeat=0), by_hand(a=[1.0, 0.0]).with_columns(repeat=1)])
    [row] = certainty.noise(Scoresheet.of(complete(twice))).rows
    assert (row["sd_between_runs"], row["questions_that_varied"]) == pytest.approx((0.125**0.5, 0.5))
