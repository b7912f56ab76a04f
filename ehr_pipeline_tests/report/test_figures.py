"""What the figures draw."""

import numpy as np
import polars as pl
import pytest

from ehr_pipeline.report import canvas, figures
from ehr_pipeline.report.analysis import analyse
from ehr_pipeline.study.scoresheet import Scoresheet
from ehr_pipeline_tests.report.cells import simulate, unscored


def drawn(cells):
    """The first panel of each figure."""
    analysis = analyse(Scoresheet.of(cells), {}, 0.05)
    return {name: drawing.axes[0] for name, _, drawing in figures.draw(analysis, canvas.palette(cells["approach"]))}


def lines_and_bands(axis):
    bands = [path.vertices for band in axis.collections for path in band.get_paths()]
    return np.concatenate([*(line.get_xydata() for line in axis.lines), *bands]).ravel()


def test_repeats_with_equal_answers_narrow_no_interval():
    once = simulate(np.random.default_rng(0), {"graph": 0.7, "llm-only": 0.4}, (200, 2000), sizes=[4] * 12)
    once = once.with_columns(cost_usd=0.01, gt_suspect=pl.col("score") == 0, over_answered=pl.col("score") == 1)
    five_times = pl.concat(once.with_columns(repeat=pl.lit(number, pl.Int64)) for number in range(5))
    before, after = drawn(once), drawn(five_times)
    for name in ("accuracy", "categories", "scaling", "tools_minus_context", "flags"):
        assert lines_and_bands(after[name]) == pytest.approx(lines_and_bands(before[name]), nan_ok=True), name


def test_no_data_is_not_drawn_like_a_score_of_0():
    cells = simulate(np.random.default_rng(0), {"wrong": -1, "right": 2, "down": 0.5}, sizes=[2] * 5)
    found = drawn(unscored(cells, pl.col("approach") == "down"))
    texts = [text.get_text() for text in found["accuracy"].texts]
    names, beside = texts[1::2], texts[2::2]
    assert dict(zip(names, beside, strict=True)) == {"down": "no data", "right": "1.00  n=10", "wrong": "0.00  n=10"}
    assert [text.get_text() for text in found["pairwise"].texts].count("no\ndata") == 4


def test_pairs_that_can_be_tested_only_over_all_tiers_get_no_grid():
    cells = simulate(np.random.default_rng(0), {"a": 0.5, "b": 0.5}, (200, 2000), sizes=[2, 2])
    assert "pairwise" not in drawn(unscored(cells, (pl.col("tier") == 200) == (pl.col("template") == "0")))
