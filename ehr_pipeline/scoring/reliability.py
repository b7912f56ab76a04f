"""EHRSQL's reliability score RS(c): 1 for a right answer or refusal, 0 for no answer, and −c for a wrong one."""

import polars as pl


def is_right(score: str) -> pl.Expr:
    """Whether a cell is right, by the column that `score` names."""
    return pl.col(score) == 1


def is_wrong(score: str) -> pl.Expr:
    """Whether a cell gave a wrong answer, as opposed to a refusal or no answer."""
    return ~is_right(score) & ~pl.col("refused") & (pl.col("status") == "answered")


def points(cells: pl.DataFrame, score: str) -> dict[str, pl.Expr]:
    """Each cell's points, for each penalty c. The last, N, is the number of questions."""
    penalties = {"0": 0, "5": 5, "10": 10, "N": cells["question_id"].n_unique()}
    right, wrong = is_right(score).cast(pl.Int64), is_wrong(score).cast(pl.Int64)
    return {name: right - penalty * wrong for name, penalty in penalties.items()}
