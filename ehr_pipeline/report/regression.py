"""The regression check for a user's CI: the reasons why B may not replace A. docs/decision.md has its error rates.

Its tests are exact. If the model has not changed, each question's change is as likely to be a gain as a loss. That
holds however noisy the model is, and however alike a template's questions are, so they need no clusters.
"""

from collections import defaultdict

import numpy as np
import polars as pl

from ehr_pipeline.report import unfinished
from ehr_pipeline.report.comparison import ALL, Comparison
from ehr_pipeline.study.scoresheet import groups, mean

# How often each test may raise a false alarm. Where nothing else changed, they catch six answers lost anywhere, five
# lost in one template, and a template of four that is lost whole.
_WHOLE_LEVEL = 0.016
_TEMPLATE_LEVEL = 0.032
_COLLAPSE_LEVEL = 0.004
_ROUNDING = 1e-9

Changes = dict[str, np.ndarray]
"""For each named group of questions, B's score minus A's on each of them."""

_STEPS = 20
"""Changes are counted in twentieths of a mark, which makes their distribution finite."""


def objections(comparison: Comparison, max_drop: float | None = None, min_score: float | None = None) -> list[str]:
    """A sentence for each reason to fail. With none, the check passes."""
    return [*missing(comparison), *drops(comparison, max_drop), *_below(comparison, min_score)]


def missing(comparison: Comparison) -> list[str]:
    """A sentence for each way in which cells lack a score, since such a cell could hide any drop."""
    said = [
        f"{name} is not finished. {unfinished.sentences(side.planned)[0]}"
        for name, side in (("A", comparison.before), ("B", comparison.after))
        if side.planned["y"].null_count()
    ]
    absent = comparison.not_planned_for_b
    if len(absent):
        approaches = ", ".join(sorted(absent["approach"].unique()))
        said.append(f"{len(absent):,} of A's cells are missing from B ({approaches}). Run both on the same ones.")
    if not said and comparison.both.is_empty():
        said.append("The two have no cell in common. Run both on the same ones.")
    return said


def drops(comparison: Comparison, max_drop: float | None = None) -> list[str]:
    """A sentence for each approach or template on which B is worse than A.

    `max_drop` takes the place of the test of each approach as a whole. A template then has to fall by significantly
    more than that.
    """
    if comparison.both.is_empty():
        return []
    by_approach, by_template = _changes(comparison)
    if max_drop is None:
        said = _significant(by_approach, _WHOLE_LEVEL, 0.0)
    else:
        said = [
            f"B is worse on {row['approach']} by {-row['change']:.3f}, which is more than --max-drop {max_drop:g}."
            for row in comparison.approaches
            if -row["change"] > max_drop + _ROUNDING
        ]
    return said + _significant(by_template, _TEMPLATE_LEVEL, max_drop or 0.0)


def gains(comparison: Comparison) -> list[str]:
    """A sentence for each approach on which B is better than A, by the test that would find it worse."""
    if comparison.both.is_empty():
        return []
    by_approach, _ = _changes(comparison)
    rises = drop_p_values([-own for own in by_approach.values()])
    return [
        _sentence("better", name, own, rise)
        for (name, own), rise in zip(by_approach.items(), rises, strict=True)
        if rise <= _WHOLE_LEVEL
    ]


def _sentence(how: str, name: str, changes: np.ndarray, p: float) -> str:
    size = f"{changes.mean():+.3f} over {len(changes):,} questions"
    return f"B is significantly {how} on {name}: {size} (corrected p = {p:.2g})."


def _changes(comparison: Comparison) -> tuple[Changes, Changes]:
    """The changes by approach, and by template. Tiers are averaged, since they ask the same questions."""
    is_alone = pl.col("question_id").n_unique().over("suite", "cluster") == 1
    questions = (
        comparison.both.with_columns(kind=pl.when(is_alone).then("category").otherwise("cluster"))
        .group_by("suite", "approach", "question_id", maintain_order=True)
        .agg(pl.col("kind").first(), change=(pl.col("y_b") - pl.col("y")).mean())
    )
    by_approach = {key["approach"]: own["change"].to_numpy() for key, own in groups(questions, "approach")}
    by_kind: dict[str, Changes] = defaultdict(dict)
    for kind, approach, changes in sorted(questions.group_by("kind", "approach").agg("change").rows()):
        by_kind[kind][approach] = np.array(changes)
    by_template = {
        f"the {kind} questions of {name}": changes
        for kind, own in by_kind.items()
        for name, changes in _with_pooled(own, comparison.can_pool).items()
    }
    return _with_pooled(by_approach, comparison.can_pool), by_template


def _with_pooled(by_approach: Changes, can_pool: bool) -> Changes:
    """Each approach's changes and, where more than one has any, all of them together."""
    if can_pool and sum(changes.any() for changes in by_approach.values()) > 1:
        return by_approach | {f"{ALL} approaches": np.concatenate(list(by_approach.values()))}
    return by_approach


def _significant(changes: Changes, level: float, allowed: float) -> list[str]:
    falls = drop_p_values([own + allowed for own in changes.values()])
    collapses = collapse_p_values(list(changes.values()))
    return [
        _sentence("worse", name, own, min(fall, collapse))
        for (name, own), fall, collapse in zip(changes.items(), falls, collapses, strict=True)
        if -own.mean() > allowed and (fall <= level or collapse <= _COLLAPSE_LEVEL)
    ]


def _below(comparison: Comparison, min_score: float | None) -> list[str]:
    if min_score is None:
        return []
    scores = {key["approach"]: mean(own["y"]) or 0.0 for key, own in groups(comparison.after.scored, "approach")}
    return [
        f"B scores {score:.3f} on {name}, which is below --min-score {min_score:g}."
        for name, score in scores.items()
        if score < min_score - _ROUNDING
    ]


def drop_p_values(groups: list[np.ndarray]) -> list[float]:
    """For each group of changes, a bound on how often luck would make any of the groups fall as far.

    A group's fall is its net loss over the root of its size. Groups may overlap. One in which little changed cannot
    fall far by luck, so it costs the others nothing.
    """
    steps = [np.rint(group * _STEPS).astype(int) for group in groups]
    falls = np.array([-own.sum() / np.sqrt(len(own)) for own in steps])
    p_values = np.zeros(len(groups))
    for own in steps:
        sizes = np.abs(own[own != 0])
        at_least = np.append(np.cumsum(_chances_of_each_loss(sizes)[::-1])[::-1], 0.0)
        # The net loss is twice what is lost, less all that changed.
        lost = np.ceil((falls * np.sqrt(len(own)) + sizes.sum()) / 2 - 1e-9).astype(int)
        p_values += at_least[np.clip(lost, 0, len(at_least) - 1)]
    return np.minimum(p_values, 1.0).tolist()


def _chances_of_each_loss(sizes: np.ndarray) -> np.ndarray:
    """The distribution of the total that is lost, when a coin decides for each change whether it is a loss."""
    chances = np.zeros(sizes.sum() + 1)
    chances[0] = 1.0
    for size in sizes:
        chances[size:] = chances[size:] + chances[:-size]
        chances /= 2
    return chances


def collapse_p_values(groups: list[np.ndarray]) -> list[float]:
    """For each group whose every question went from right to wrong, how often luck would do that to one as large.

    No question of an unchanged model is right and then wrong more than one time in four. So a group of four, which is
    too small for `drop_p_values`, can be caught here. A group in which nothing changed is not counted as a try.
    """
    tries = [len(group) for group in groups if group.any()]
    return [
        min(1.0, sum(0.25**size for size in tries if size >= len(group))) if (group == -1).all() else 1.0
        for group in groups
    ]
