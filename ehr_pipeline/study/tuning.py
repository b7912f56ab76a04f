"""The statistics of tuning: which questions are learnt from, and what the held-out ones show."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import polars as pl

from ehr_pipeline.questions import learnt
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import draw
from ehr_pipeline.study import inference


def learning_part(questions: list[Question], seed: int) -> list[Question]:
    """Every second question of each category, in the order of the draw, so that a larger sample keeps the split.

    One that asks the same as an earlier one goes the same way.
    """
    by_id, turns, sides = {each.id: each for each in questions}, Counter[str](), dict[str, bool]()
    found = []
    for question in map(by_id.__getitem__, draw(questions, seed)):
        prints = learnt.fingerprints(question)
        if same := [sides[each] for each in prints if each in sides]:
            is_learnt = all(same)
        else:
            turns[question.category] += 1
            is_learnt = (turns[question.category] + list(turns).index(question.category)) % 2 == 1
        sides = dict.fromkeys(prints, is_learnt) | sides
        found += [question] if is_learnt else []
    return found


def kind_of(question: Question) -> str:
    """A question's template or, if it has none, its gold query without the values."""
    if question.template == question.id and (sql := question.parameters.get("gold_sql")):
        return learnt.fingerprint(re.sub(r"'[^']*'|\b\d+\b", "", sql))
    return question.template


@dataclass(frozen=True)
class Gain:
    """The variant's score less the original's, on the held-out questions that both have answered."""

    questions: int
    before: float | None
    after: float | None
    lo: float | None
    hi: float | None
    """The ends of the 95% interval, which allows for questions of one template being alike. None with only one."""
    is_shown: bool

    @classmethod
    def of(cls, pairs: pl.DataFrame) -> Self:
        """`pairs` has a row for each question, with `question_id`, `cluster`, `before` and `after`."""
        before, after = pairs.select(pl.col("before", "after").mean()).row(0)
        if not (found := inference.clustered(pairs, pl.col("after") - pl.col("before"))):
            return cls(len(pairs), before, after, None, None, False)
        return cls(len(pairs), before, after, found.lo, found.hi, found.is_gain)


def gains(
    before: pl.DataFrame, after: pl.DataFrame, held_out: Sequence[Question], learning: Sequence[Question]
) -> dict[str, Gain]:
    """The `Gain` on all held-out questions, and on the kinds that the learning part has and lacks, from their cells.

    It is clustered by template, as the report is, so that the two agree on whether there is a gain.
    """
    pairs = pl.DataFrame([{"question_id": q.id, "cluster": q.template, "kind": kind_of(q)} for q in held_out])
    for name, cells in (("before", before), ("after", after)):
        scores = cells.drop_nulls("score").group_by("question_id").agg(pl.col("score").mean().alias(name))
        pairs = pairs.join(scores, on="question_id", maintain_order="left")
    is_seen = pl.col("kind").is_in(list(map(kind_of, learning)))
    parts = {"all": pairs, "seen": pairs.filter(is_seen), "unseen": pairs.filter(~is_seen)}
    return {name: Gain.of(part) for name, part in parts.items()}
