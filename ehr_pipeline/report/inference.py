"""Intervals and tests that allow for questions of one template being alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import stats
from statsmodels.stats.multitest import multipletests

ALPHA = 0.05
DRAWS = 10_000


@dataclass(frozen=True)
class Clustered:
    mean: float
    lo: float
    hi: float
    p: float
    """Two-sided, against a mean of 0."""
    detectable: float
    """The smallest true mean that the test finds four times in five."""
    n: int
    clusters: int


def clustered_mean(values: np.ndarray, clusters: np.ndarray) -> Clustered | None:
    """The leave-one-cluster-out jackknife, with Student's t. None with fewer than two clusters."""
    _, index = np.unique(clusters, return_inverse=True)
    sums, sizes = np.bincount(index, values), np.bincount(index)
    count, n = len(sums), len(values)
    if count < 2:
        return None
    mean = float(sums.sum() / n)
    error = float(np.sqrt((count - 1) / count * np.sum(((sums.sum() - sums) / (n - sizes) - mean) ** 2)))
    t = stats.t(count - 1)
    if error < 1e-12:  # no spread was seen, which leaves the rule of three
        error = min(1.0, 3 / n) / t.ppf(1 - ALPHA / 2)
    reach = float(error * t.ppf(1 - ALPHA / 2))
    # No test can be surer than a coin's falling one way for every cluster that differs at all.
    floor = min(1.0, 2.0 ** (1 - int(np.count_nonzero(np.abs(sums) > 1e-12))))
    p = max(float(2 * t.sf(abs(mean) / error)), floor)
    return Clustered(mean, mean - reach, mean + reach, p, reach + float(error * t.ppf(0.8)), n, count)


def paired(a: pl.DataFrame, b: pl.DataFrame, on: Sequence[str] = ("question_id", "tier")) -> Clustered | None:
    """The mean of a minus b, over the cells that both have a score for."""
    left, right = (side.group_by(*on).agg(pl.col("y").mean(), pl.col("cluster").first()) for side in (a, b))
    both = left.join(right, on=list(on)).sort(*on)
    return clustered_mean((both["y"] - both["y_right"]).to_numpy(), both["cluster"].to_numpy()) if len(both) else None


def holm(p_values: list[float]) -> list[float]:
    return multipletests(p_values, method="holm")[1].tolist() if p_values else []


def bootstrap(values: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval of the mean. Scores have few levels, so a resample is a multinomial draw."""
    levels, counts = np.unique(values, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(values), counts / len(values), DRAWS) @ levels / len(values)
    lo, hi = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
    return float(lo), float(hi)
