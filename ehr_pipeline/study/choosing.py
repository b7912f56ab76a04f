"""The rule of the choice, which the report and the race both apply. docs/decision.md has its error rates.

A contestant is out if it fails a requirement, if one that qualifies is shown to be more accurate, or if a cheaper one
is shown to be as accurate, to within the margin. The choice is the last one left. Each two are compared on the
questions that both were asked, and a cell with no score counts against whoever has something to show.
"""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self

import numpy as np
import polars as pl
from scipy import special

from ehr_pipeline.scoring.reliability import is_wrong, points
from ehr_pipeline.study.inference import ALPHA, jackknife
from ehr_pipeline.study.scoresheet import SECONDS, TOKENS
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.settings.tables import Requirements

SLOW_SHARE = 0.05
"""`max_seconds` limits the 95th percentile, so this share of the answers may take longer."""
_FASTER = 0.9
"""Times vary from run to run, so a contestant is faster only if it takes less than this share of another's."""
_TOGETHER = 0.5
"""A template's questions fail together, so what is unseen may be larger by up to this share. Set by simulation."""
_ROUNDING = 1e-9

_Limit = tuple[pl.Expr, pl.Expr | float | None, pl.Expr | float | None, float]
"""A requirement: a scored cell's slack, the worst and the best of a cell with no score, and the span."""


@dataclass(frozen=True)
class Criteria:
    """What the contestants of one suite are held to."""

    margin: float
    require: Requirements = field(default_factory=Requirements)
    penalty: int = 0
    """What the suite takes off for a wrong answer. With any, a contestant has to do better than refusing everything."""
    barred: dict[str, str] = field(default_factory=dict)
    """The contestants that their suite rules out, each with the reason."""

    @classmethod
    def of(
        cls,
        cells: pl.DataFrame,
        suite: Suite | None,
        margin: float,
        require: Requirements,
        failing: Collection[str] = (),
    ) -> Self:
        """For these cells' contestants. `failing` has the models that fail one of the suite's own checks."""
        ablations = {traits.name for traits in suite.approaches if traits.is_ablation} if suite else set()
        barred = {
            name: "is run only for comparison" if approach in ablations else "fails a check of the suite"
            for name, model, approach in cells.select("contestant", "model", "approach").unique().rows()
            if approach in ablations or model in failing
        }
        return cls(margin, require, suite.scorer.penalty if suite else 0, barred)


@dataclass(frozen=True)
class Bounds:
    """Means, and how far the truth may lie to one side of each."""

    mean: np.ndarray
    spread: np.ndarray
    """What the variation between templates allows."""
    unseen: np.ndarray
    """What outcomes allow that are too rare to have been seen: the rule of three, at any level."""
    questions: np.ndarray
    differing: np.ndarray
    """How many templates have a mean other than 0."""

    @cached_property
    def reach(self) -> np.ndarray:
        """The two together, as in the score interval of a count: it is `unseen` where nothing varies."""
        return self.unseen / 2 + np.hypot(self.spread, self.unseen / 2)

    @property
    def lo(self) -> np.ndarray:
        return self.mean - self.reach

    @property
    def hi(self) -> np.ndarray:
        return self.mean + self.reach

    def questions_to_reach(self, distance: np.ndarray) -> np.ndarray:
        """About how many more questions would bring the bounds within this distance of the mean."""
        with np.errstate(all="ignore"):
            return (self.spread**2 / distance**2 + self.unseen / distance - 1) * self.questions


@dataclass(frozen=True)
class Slack:
    """By how much each contestant clears a requirement on each question, if missing cells end badly and if well."""

    worst: np.ndarray
    best: np.ndarray
    span: float = 1.0
    """How far one unseen outcome can move it. It is 0 for what is taken as measured."""


@dataclass(frozen=True)
class Contest:
    """Each array has a row for each contestant and a column for each question at each tier, with NaN if not asked."""

    names: list[str]
    margin: float
    templates: np.ndarray
    questions: np.ndarray
    """Each column's template and question. A template's columns are neighbours, and so are a question's."""
    least: np.ndarray
    most: np.ndarray
    """The score, with repeats averaged, if the cells that have none are wrong and if they are right."""
    scores: np.ndarray
    costs: list[np.ndarray]
    """Dollars, tokens and seconds."""
    slacks: dict[str, Slack]

    @classmethod
    def of(cls, cells: pl.DataFrame, criteria: Criteria) -> Self:
        """From a scoresheet's planned cells, with each contestant's name under `contestant`."""
        scored = pl.col("y").is_not_null()
        values = {"least": pl.col("y").fill_null(0), "most": pl.col("y").fill_null(1), "scores": pl.col("y")}
        values |= {"usd": _if_all_known(pl.col("cost_usd")), "tokens": _if_all_known(TOKENS)}
        values["seconds"] = pl.when(scored).then(SECONDS)
        limits = _limits(criteria)
        for name, (slack, worst, best, _) in limits.items():
            values[f"{name} worst"] = pl.when(scored).then(slack).otherwise(worst)
            values[f"{name} best"] = pl.when(scored).then(slack).otherwise(best)
        place = ["cluster", "question_id", "tier"]
        cells = cells.with_columns(pl.col("cluster").min().over("question_id"))
        means = cells.with_columns(**values).group_by("contestant", *place).agg(pl.col(*values).mean())
        columns = means.select(place).unique().sort(place).with_row_index("column")
        means = means.join(columns, on=place)
        names, rows = np.unique(means["contestant"].to_numpy(), return_inverse=True)

        def grid(name: str) -> np.ndarray:
            found = np.full((len(names), len(columns)), np.nan)
            found[rows, means["column"].to_numpy()] = means[name].cast(pl.Float64).to_numpy()
            return found

        return cls(
            names.tolist(),
            criteria.margin,
            columns["cluster"].to_numpy(),
            columns["question_id"].to_numpy(),
            grid("least"),
            grid("most"),
            grid("scores"),
            [grid("usd"), grid("tokens"), grid("seconds")],
            {name: Slack(grid(f"{name} worst"), grid(f"{name} best"), limits[name][-1]) for name in limits},
        )

    def only(self, asked: np.ndarray) -> Self:
        """The contest in which only the marked cells were asked."""

        def kept(values: np.ndarray) -> np.ndarray:
            return np.where(asked, values, np.nan)

        slacks = {name: Slack(kept(each.worst), kept(each.best), each.span) for name, each in self.slacks.items()}
        least, most, scores, *costs = map(kept, (self.least, self.most, self.scores, *self.costs))
        return replace(self, least=least, most=most, scores=scores, costs=costs, slacks=slacks)

    @property
    def lacks_scores(self) -> np.ndarray:
        """For each contestant, whether any cell that it was asked has no score."""
        return np.count_nonzero(self.least < self.most, axis=1) > 0

    def bounds(self, values: np.ndarray, level: float, span: float = 1.0) -> Bounds:
        """One-sided bounds on the means along the last axis, by the jackknife over templates."""
        has = ~np.isnan(values)
        sums, sizes = (_by(self.templates, each) for each in (np.where(has, values, 0), has))
        mean, error = jackknife(sums, sizes)
        count, questions = np.count_nonzero(sizes, axis=-1), np.count_nonzero(_by(self.questions, has), axis=-1)
        spread = np.where(count > 1, error * special.stdtrit(np.maximum(count - 1, 1), 1 - level), np.inf)
        asked = np.maximum(questions, 1)
        unseen = span * -np.log(level) / asked * (1 + _TOGETHER * (1 - count / asked))
        return Bounds(mean, spread, unseen, questions, np.count_nonzero(np.abs(sums) > _ROUNDING, axis=-1))

    def spends_less(self) -> np.ndarray:
        """Whether the row spends less than the column: in dollars, or in tokens where there is no price.

        Of two that have no measure in common, one whose price or tokens are known is taken for the cheaper.
        """
        usd, tokens = map(_shared_means, self.costs[:2])
        spent = np.where(usd + usd.T > 0, usd, tokens)
        is_known = ~np.isnan(self.costs[0]).all(axis=1) | ~np.isnan(self.costs[1]).all(axis=1)
        return (spent < spent.T * (1 - _ROUNDING)) | (is_known[:, None] & ~is_known[None])

    def cheaper(self) -> np.ndarray:
        """Whether the row is cheaper than the column: it spends less or, where neither does, it is faster."""
        less, seconds = self.spends_less(), _shared_means(self.costs[2])
        return less | (~less.T & (seconds < _FASTER * seconds.T))


def _if_all_known(cost: pl.Expr) -> pl.Expr:
    """A scored cell's cost, unless its contestant has one whose cost is unknown."""
    scored = pl.col("y").is_not_null()
    return pl.when(scored & (cost.is_not_null() | ~scored).all().over("contestant")).then(cost)


def _limits(criteria: Criteria) -> dict[str, _Limit]:
    score, require, penalty = pl.col("y"), criteria.require, criteria.penalty
    wrong, chance = is_wrong("y").fill_null(True).cast(pl.Float64), pl.col("chance").fill_null(0) + 2 * _ROUNDING
    found: dict[str, _Limit] = {"guessing": (score - chance, -chance, 1 - chance, 1)}
    if criteria.barred:
        passes = 1 - 2 * pl.col("contestant").is_in(list(criteria.barred)).cast(pl.Float64)
        found["checks"] = passes, passes, passes, 0
    if penalty:
        refusing = (~pl.col("answerable")).fill_null(False).cast(pl.Float64)
        found["refusing"] = points("y", penalty) - refusing, -penalty - refusing, 1 - refusing, penalty + 1
    if (limit := require.min_score) is not None:
        found["min_score"] = score - limit, -limit, 1 - limit, 1
    if (limit := require.max_wrong) is not None:
        found["max_wrong"] = limit - wrong, limit - 1, limit, 1
    if (limit := require.max_cost) is not None:
        found["max_cost"] = limit - 1000 * _if_all_known(pl.col("cost_usd")), None, None, 0
    if (limit := require.max_seconds) is not None:
        found["max_seconds"] = SLOW_SHARE - (limit < SECONDS).cast(pl.Float64), None, None, 0
    return found


def _by(groups: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Sum the last axis over each run of equal groups."""
    starts = np.flatnonzero(np.append(True, groups[1:] != groups[:-1]))
    return np.add.reduceat(values, starts, axis=-1, dtype=float)


def _mean(values: np.ndarray) -> np.ndarray:
    with np.errstate(invalid="ignore"):
        return np.nansum(values, axis=-1) / np.count_nonzero(~np.isnan(values), axis=-1)


def _shared_means(values: np.ndarray) -> np.ndarray:
    """The row's mean on the questions that the column has too."""
    return _mean(values[:, None] + 0 * values[None])


class Weighing:
    """What a contest shows, at this `risk` of a wrong choice.

    Each contestant is one more chance to meet a requirement by luck, so they share that risk. The choice has to hold
    against every rival, so a difference needs no such correction. Both leave room for the skew of few templates.

    Unless `is_final`, more questions will come, so one that is not yet shown to meet the requirements stays in.
    """

    def __init__(self, contest: Contest, risk: float = ALPHA, is_final: bool = True) -> None:
        self.contest, self.names = contest, contest.names
        level, margin = risk / 3, contest.margin
        to_qualify = risk / (2 * len(self.names))
        has_scores = ~np.isnan(contest.scores).all(axis=1)
        self.clears = {name: contest.bounds(each.worst, to_qualify, each.span) for name, each in contest.slacks.items()}
        at_best = {name: contest.bounds(each.best, to_qualify, each.span) for name, each in contest.slacks.items()}
        self.misses = {name: has_scores & ~(each.mean >= -_ROUNDING) for name, each in at_best.items()}
        """For each requirement, who falls short of it as measured, or has no measure."""
        self.falls_short = np.any(list(self.misses.values()), axis=0)
        self.qualifies = np.all([each.lo >= -_ROUNDING for each in self.clears.values()], axis=0)
        self.fails = has_scores & np.any([~(each.hi >= -_ROUNDING) for each in at_best.values()], axis=0)
        # On few questions nobody is shown to beat guessing, and the first to do so has not won by that.
        for name in self.clears.keys() - {"guessing"} if is_final else ():
            self.fails |= self.misses[name] | ((self.clears[name].lo < -_ROUNDING) & ~contest.lacks_scores)

        self.cheaper = contest.cheaper()
        self.lead = lead = contest.bounds(contest.least[:, None] - contest.most[None], level)
        """The row's score minus the column's."""
        is_ahead = (lead.lo > 0) & (0.5**lead.differing < level)  # no test is surer than a coin for each template
        self.outscores = self.qualifies[:, None] & is_ahead & (~self.cheaper.T | (lead.mean > margin))
        is_in = ~self.fails & ~self.outscores.any(axis=0)
        undercuts = (self.qualifies & is_in)[:, None] & is_in & self.cheaper & (lead.lo > -margin)
        self.undercuts = undercuts & ~undercuts.any(axis=0)[:, None]  # or margins would add up along a chain
        self.is_left = is_in & ~self.undercuts.any(axis=0)

    @property
    def left(self) -> list[str]:
        return self._named(self.is_left)

    @property
    def chosen(self) -> str | None:
        return self.left[0] if len(self.left) == 1 and self.qualifies[self.is_left].all() else None

    @cached_property
    def is_close(self) -> np.ndarray:
        """Who is left or, if none of those meets the requirements as measured, who does so without being shown to."""
        return self.is_left if (self.is_left & ~self.falls_short).any() else ~self.falls_short

    @cached_property
    def favourite(self) -> str | None:
        """Who would be chosen if the means were the truth. None if nobody would be, or nothing parts two of them."""
        scores, close = self.contest.scores, self.is_close & ~self.falls_short
        gap = _mean(scores[:, None] - scores[None])
        near = close & ~np.isnan(scores).all(axis=1) & ~(gap[:, close] < -self.contest.margin - _ROUNDING).any(axis=1)
        cheapest = near & ~self.cheaper[near].any(axis=0)
        found = self._named(cheapest & ~(gap[:, cheapest] < -_ROUNDING).any(axis=1))
        return self.chosen or (found[0] if len(found) == 1 else None)

    def why_out(self, name: str) -> tuple[str, str | None] | None:
        """`requirement`, `accuracy` or `cost`, with the rival that put it out. None if it is left."""
        own = self.names.index(name)
        for why, rivals in (("accuracy", self.outscores[:, own]), ("cost", self.undercuts[:, own])):
            if rivals.any() and not self.fails[own]:
                return why, self.names[np.argmax(np.where(rivals, self.lead.lo[:, own], -np.inf))]
        return ("requirement", None) if self.fails[own] else None

    def more_questions(self) -> int | None:
        """About how many more questions would settle the choice, if the means stay as they are."""
        if self.favourite is None:
            return None
        own, margin = self.names.index(self.favourite), self.contest.margin
        distance = self.lead.mean + np.where(self.cheaper, margin, 0)
        rivals = self.is_close & (np.arange(len(self.names)) != own)
        needs = [*self.lead.questions_to_reach(distance)[own, rivals]]
        needs += [each.questions_to_reach(each.mean)[own] for each in self.clears.values() if each.lo[own] < 0]
        most = np.max(needs, initial=1)
        return int(np.ceil(most)) if most < 1e6 else None

    def _named(self, marked: np.ndarray) -> list[str]:
        return [name for name, is_marked in zip(self.names, marked, strict=True) if is_marked]
