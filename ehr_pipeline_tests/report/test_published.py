"""The paper's own tables, from its own cells."""

import polars as pl
import pytest

from ehr_pipeline.report import files
from ehr_pipeline.report.analysis import analyse
from ehr_pipeline.report.study import Study
from ehr_pipeline_tests.conftest import SHARED

PAPER = SHARED / "paper"
pytestmark = pytest.mark.skipif(not PAPER.exists(), reason="the published results are not here")


@pytest.fixture(scope="module")
def analysis():
    return analyse(Study.of(files.read(PAPER / "long_format.csv")), {}, 0.05)


@pytest.mark.parametrize("name", sorted(path.stem for path in PAPER.glob("[0-9]*.csv")))
def test_every_published_number_is_reproduced(analysis, name):
    theirs = pl.read_csv(PAPER / f"{name}.csv")
    keys = [key for key in ("model", "tier", "system", "type", "sys_a", "sys_b") if key in theirs.columns]
    ours, theirs = analysis.tables[name].frame.sort(keys), theirs.sort(keys)
    for column in theirs.columns:
        if column in ("p", "p_bonf"):
            assert ours[column].to_list() == pytest.approx(theirs[column].to_list(), rel=1e-6, abs=0)
        else:
            tolerance = 0.01 if name == "1_descriptive_means" and column.startswith("ci_") else 1e-6
            assert ours[column].to_list() == pytest.approx(theirs[column].to_list(), abs=tolerance), column


def test_counting_missing_cells_as_zero_changes_haikus_winner(analysis):
    assert analysis.tables["accounting"].frame.select("planned", "missing").sum().row(0) == (15_030, 1_390)
    haiku = analysis.tables["missing_as_zero"].rows[0]
    assert (haiku["winner"], haiku["winner_as_zero"]) == ("sql-t2s", "graph-cypher")
    assert [decision.decision for decision in analysis.decisions] == ["incomplete"] * 3
