"""What a board asks of one contestant: how often it is right and wrong, what it costs and how long it takes."""

from dataclasses import dataclass
from typing import Self

import polars as pl

from ehr_pipeline.report.tables import dollars
from ehr_pipeline.scoring.reliability import is_right, is_wrong
from ehr_pipeline.study.choosing import SLOW_SHARE
from ehr_pipeline.study.inference import interval
from ehr_pipeline.study.scoresheet import SECONDS, TOKENS, mean


@dataclass(frozen=True)
class Share:
    """A share of the questions, with its 95% interval."""

    value: float
    ci_lo: float | None
    ci_hi: float | None


@dataclass(frozen=True)
class Measures:
    """Each is None where the cells do not record it."""

    questions: int
    right: Share
    """The mean score."""
    wrong: Share | None
    """Answers that were given and are wrong."""
    declined: Share | None
    """Needless refusals, and cells that ended without an answer."""
    usd_per_1000: float | None
    tokens: float | None
    median_seconds: float | None
    p95_seconds: float | None

    @classmethod
    def of(cls, scored: pl.DataFrame) -> Self:
        wrong = is_wrong("y")
        cells = scored.with_columns(wrong=wrong, declined=~is_right("y") & ~wrong, tokens=TOKENS, seconds=SECONDS)
        cells = cells.with_columns(usd=1000 * pl.col("cost_usd"))
        # Repeats are averaged first, as in the rule of the choice.
        each = cells.group_by("tier", "question_id", "cluster").agg(
            pl.col("y", "wrong", "declined", "usd", "tokens").mean()
        )
        means = {
            name: None if cells[name].null_count() else mean(each[name])
            for name in ("y", "wrong", "declined", "usd", "tokens")
        }
        right, wrong_share, declined = (
            None if (value := means[name]) is None else Share(value, *interval(each, name))
            for name in ("y", "wrong", "declined")
        )
        assert right
        times = cells["seconds"].quantile(0.5, "linear"), cells["seconds"].quantile(1 - SLOW_SHARE, "higher")
        return cls(cells["question_id"].n_unique(), right, wrong_share, declined, means["usd"], means["tokens"], *times)

    @property
    def price(self) -> str:
        """What it costs, in words."""
        if self.usd_per_1000 or (self.usd_per_1000 == 0 and not self.tokens):
            return f"{dollars(self.usd_per_1000 or 0)} for 1,000 questions"
        if self.tokens:
            return f"{self.tokens:,.0f} tokens a question, at {'no' if self.usd_per_1000 == 0 else 'an unknown'} price"
        return "an unknown amount"
