"""What makes the clinic suite's questions hard: the score with each obstacle, and what each one costs."""

import polars as pl

from ehr_pipeline.study.inference import clustered, interval
from ehr_pipeline.study.scores import IS_CONTROL, ReportTable, Row, Scoresheet, groups, mean

_SAME_CELL = ("model", "approach", "tier", "repeat")
_HELD_OUT = "held-out-words"


def sections(sheet: Scoresheet) -> dict[str, list[ReportTable]]:
    """Return the report's section on obstacles, or none if no scored cell has one.

    Its tables are of the models' cells, or of the controls' where no model has a score.
    """
    cells = sheet.scored.drop_nulls("obstacles")
    if cells.is_empty():
        return {}
    if not cells.filter(~IS_CONTROL).is_empty():
        cells = cells.filter(~IS_CONTROL)
    by_obstacle = cells.with_columns(obstacle=_listed("obstacles")).explode("obstacle")
    return {"Obstacles": [_costs(cells, sheet.twins), _scores(by_obstacle), _words(by_obstacle)]}


def _listed(column: str) -> pl.Expr:
    return pl.col(column).fill_null("").str.split("; ")


def _scores(by_obstacle: pl.DataFrame) -> ReportTable:
    method = "The mean over the questions that hold each obstacle, at all tiers. Most questions hold several."
    return ReportTable("obstacles", "Score by obstacle", method, _means(by_obstacle, "obstacle"))


def _words(by_obstacle: pl.DataFrame) -> ReportTable:
    terms = pl.when(obstacle=_HELD_OUT).then(pl.lit("held out")).otherwise(pl.lit("other"))
    with_words = by_obstacle.filter(pl.col("obstacle").is_in(["words", _HELD_OUT])).with_columns(terms=terms)
    method = (
        "A fifth of the clinical terms are kept out of the tools' vocabulary. Questions that use one show how an "
        "approach does on words that nobody foresaw."
    )
    return ReportTable("held_out_terms", "Score on held-out terms", method, _means(with_words, "terms"))


def _means(cells: pl.DataFrame, column: str) -> list[Row]:
    rows = []
    for key, own in groups(cells, "model", "approach", column):
        lo, hi = interval(own)
        rows.append(key | {"n": len(own), "mean": mean(own["y"]), "clustered_lo": lo, "clustered_hi": hi})
    return rows


def _costs(cells: pl.DataFrame, twins: pl.DataFrame) -> ReportTable:
    rows: list[Row] = []
    if not twins.is_empty():
        plain = twins.drop_nulls("y").select(*_SAME_CELL, question_id="twin_of", left="obstacles", without="y")
        pairs = cells.join(plain, on=[*_SAME_CELL, "question_id"])
        pairs = pairs.with_columns(obstacle=_listed("obstacles").list.set_difference(_listed("left")).list.first())
        for key, own in groups(pairs.drop_nulls("obstacle"), "model", "approach", "obstacle"):
            gain = pl.col("without") - pl.col("y")
            test = clustered(own, gain)
            row = key | {"n": len(own), "with_it": mean(own["y"]), "without_it": mean(own["without"])}
            row["cost"] = mean(own.select(gain).to_series())
            rows.append(row | {"clustered_lo": test and max(test.lo, -1.0), "clustered_hi": test and min(test.hi, 1.0)})
    rows.sort(key=lambda row: (row["model"], row["approach"], -row["cost"]))
    method = (
        "Each question beside its plain twin, which has that one obstacle taken away. The cost is how much better the "
        "twin scores, and the dearest comes first. Where two obstacles each defeat an approach, neither shows a cost."
    )
    left_out = [] if rows else ["No plain twin has been answered. Add --twins to `ehr run --suite clinic`."]
    return ReportTable("obstacle_costs", "What each obstacle costs", method, rows, left_out)
