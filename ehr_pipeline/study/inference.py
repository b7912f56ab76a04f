"""Intervals and tests that allow for questions of one template being alike."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy import special

ALPHA = 0.05
DRAWS = 10_000


@dataclass(frozen=True)
class Clustered:
    """A mean with its 95% interval and its test, which allow for the values of one cluster being alike."""

    mean: float
    lo: float
    hi: float
    p: float
    """The two-sided p-value against a mean of 0."""
    detectable: float
    """The smallest true mean that the test finds four times in five."""
    n: int
    clusters: int

    @property
    def is_gain(self) -> bool:
        """Whether the mean is shown to be above 0."""
        return self.mean > 0 and self.p < ALPHA


def jackknife(sums: np.ndarray, sizes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The mean and its standard error, from each cluster's sum and size along the last axis. Some may be empty."""
    total, n = sums.sum(axis=-1, keepdims=True), sizes.sum(axis=-1, keepdims=True)
    with np.errstate(all="ignore"):
        mean, without_each = total / n, (total - sums) / (n - sizes)
        return mean[..., 0], _jackknife_error(without_each - mean, np.count_nonzero(sizes, axis=-1))


def _jackknife_error(shifts: np.ndarray, count: np.ndarray | int) -> np.ndarray:
    return np.sqrt((count - 1) / count * np.sum(shifts**2, axis=-1))


def clustered_mean(
    values: np.ndarray, clusters: np.ndarray, questions: int | None = None, possible: tuple[float, float] = (-1, 1)
) -> Clustered | None:
    """The leave-one-cluster-out jackknife, with Student's t. None with fewer than two clusters.

    `questions` is the number of different questions behind the values, where that is not one each. The interval
    stays within what is `possible`.
    """
    _, index = np.unique(clusters, return_inverse=True)
    sums, sizes = np.bincount(index, values), np.bincount(index)
    count, n = len(sums), len(values)
    if count < 2:
        return None
    mean, error = map(float, jackknife(sums, sizes))
    critical, for_power = special.stdtrit(count - 1, [1 - ALPHA / 2, 0.8]).tolist()
    if error < 1e-12:  # no spread was seen, which leaves the rule of three
        error = min(1.0, 3 / (questions or n)) / critical
    reach = error * critical
    # No test can be surer than a coin's falling one way for every cluster that differs at all.
    floor = min(1.0, 2.0 ** (1 - int(np.count_nonzero(np.abs(sums) > 1e-12))))
    p = max(float(2 * special.stdtr(count - 1, -abs(mean) / error)), floor)
    lo, hi = np.clip([mean - reach, mean + reach], *possible).tolist()
    return Clustered(mean, lo, hi, p, min(reach + error * for_power, possible[1] - possible[0]), n, count)


def clustered(cells: pl.DataFrame, value: pl.Expr, possible: tuple[float, float] = (-1, 1)) -> Clustered | None:
    """The clustered mean of `value` over these cells."""
    values = cells.select(value.cast(pl.Float64)).to_series().to_numpy()
    clusters = cells["cluster"].rank("dense").to_numpy()
    return clustered_mean(values, clusters, cells["question_id"].n_unique(), possible) if len(cells) else None


def interval(cells: pl.DataFrame, column: str = "y") -> tuple[float, float] | tuple[None, None]:
    """The ends of the 95% interval of a mean that lies between 0 and 1."""
    found = clustered(cells, pl.col(column), (0, 1))
    return (found.lo, found.hi) if found else (None, None)


def unpaired_interval(a: pl.DataFrame, b: pl.DataFrame) -> tuple[float, float] | tuple[None, None]:
    """The ends of the 95% interval of a's mean minus b's, by the same jackknife."""
    if min(a["cluster"].n_unique(), b["cluster"].n_unique()) < 2:
        return None, None
    left, right = (side.group_by("cluster").agg(total=pl.col("y").sum(), size=pl.len()) for side in (a, b))
    both = left.join(right, on="cluster", how="full", coalesce=True).fill_null(0).sort("cluster")
    sums, sizes = both.select("total", "total_right").to_numpy(), both.select("size", "size_right").to_numpy()
    means, without_each = sums.sum(0) / sizes.sum(0), (sums.sum(0) - sums) / (sizes.sum(0) - sizes)
    gap = float(means[0] - means[1])
    error = float(_jackknife_error(without_each[:, 0] - without_each[:, 1] - gap, len(both)))
    reach = error * float(special.stdtrit(len(both) - 1, 1 - ALPHA / 2))
    return max(-1.0, gap - reach), min(1.0, gap + reach)


def paired(a: pl.DataFrame, b: pl.DataFrame, on: Sequence[str] = ("question_id", "tier")) -> Clustered | None:
    """The mean of a minus b, over the cells that both have a score for."""
    left, right = (side.group_by(*on).agg(pl.col("y").mean(), pl.col("cluster").first()) for side in (a, b))
    return clustered(left.join(right, on=list(on)).sort(*on), pl.col("y") - pl.col("y_right"))


def holm(p_values: list[float]) -> list[float]:
    """Holm's step-down correction. That of statsmodels collects garbage on every call, which is slow."""
    order = np.argsort(p_values)
    corrected = np.empty(len(order))
    corrected[order] = np.maximum.accumulate(np.sort(p_values) * np.arange(len(order), 0, -1))
    return np.minimum(corrected, 1.0).tolist()


def bootstrap(values: np.ndarray) -> tuple[float, float]:
    """The 95% percentile interval of the mean. Scores have few levels, so a resample is a multinomial draw."""
    levels, counts = np.unique(values, return_counts=True)
    draws = np.random.default_rng(0).multinomial(len(values), counts / len(values), DRAWS) @ levels / len(values)
    lo, hi = np.quantile(draws, [ALPHA / 2, 1 - ALPHA / 2])
    return float(lo), float(hi)
