import polars as pl

from ehr_pipeline.study.results import Tally
from ehr_pipeline_tests.report.cells import analysed, complete


def test_twins_count_in_cost_and_completeness_and_in_no_mean():
    rows = [
        ("a", None, "answered", 1.0, 0.25),
        ("b", None, "answered", 0.0, 0.25),
        ("a-plain", "a", "answered", 1.0, 0.25),
        ("b-plain", "b", "error", None, 0.125),
    ]
    cells = pl.DataFrame(rows, ["question_id", "twin_of", "status", "score", "cost_usd"], orient="row")
    cells = complete(cells.with_columns(model=pl.lit("m"), approach=pl.lit("sql-t2s")))
    assert Tally.of(cells) == Tally(planned=4, scored=3, wrong=1, score=0.5, judge=None, cost=0.875)
    decided = analysed(cells)[1]["m"]
    [rank] = decided["ranking"]
    assert (rank["planned"], rank["scored"], rank["score"], rank["cost_usd"]) == (4, 3, 0.5, 0.875)
    assert decided["cells"] == {"planned": 4, "scored": 3, "error": 1} and decided["command"]
