"""EHRSQL's reliability score RS(c): 1 for a right answer or refusal, 0 for no answer, and −c for a wrong one."""

import polars as pl


def is_right(score: str) -> pl.Expr:
    """Whether a cell is right, by the column that `score` names."""
    return pl.col(score) == 1


def is_wrong(score: str) -> pl.Expr:
    """Whether a cell gave a wrong answer, as opposed to a refusal or no answer."""
    return ~is_right(score) & ~pl.col("refused") & (pl.col("status") == "answered")


def points(score: str, penalty: int) -> pl.Expr:
    """A cell's points. One that does not record whether it refused counts as wrong, unless it is right."""
    return is_right(score).cast(pl.Int64) - penalty * is_wrong(score).fill_null(True).cast(pl.Int64)


def penalties(cells: pl.DataFrame) -> dict[str, int]:
    """The penalties that EHRSQL reports. The last, N, is the number of questions."""
    return {"0": 0, "5": 5, "10": 10, "N": cells["question_id"].n_unique()}
