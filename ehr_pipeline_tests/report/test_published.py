"""The paper's own tables, from its own cells."""

import re

import polars as pl
import pytest

from ehr_pipeline.report import canvas, figures, files
from ehr_pipeline.report.analysis import analyse
from ehr_pipeline.study.scoresheet import Scoresheet
from ehr_pipeline_tests.conftest import SHARED

PAPER = SHARED / "paper"
pytestmark = pytest.mark.skipif(not PAPER.exists(), reason="the published results are not here")


@pytest.fixture(scope="module")
def analysis():
    return analyse(Scoresheet.of(files.read(PAPER / "long_format.csv")), {}, 0.05)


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
    assert [decision.decision for decision in analysis.decisions.values()] == ["incomplete"] * 3


def test_the_pairwise_figure_shows_the_paired_differences_with_their_n(analysis):
    colours = canvas.palette(analysis.models.planned["approach"])
    drawing = next(drawing for name, _, drawing in figures.draw(analysis, colours) if name == "pairwise")
    [panel] = [axis for axis in drawing.axes if axis.get_label() == "claude-haiku-4-5, 20,000 patients"]
    names = [label.get_text() for label in panel.get_yticklabels()]
    drawn = {(names[text.get_position()[1]], names[text.get_position()[0]]): text.get_text() for text in panel.texts}
    cells = pl.read_csv(PAPER / "long_format.csv").filter(model="claude-haiku-4-5", tier=20_000)
    wide = cells.pivot("system", index="qid", values="judge")
    assert len(drawn) == 20
    for (a, b), text in drawn.items():
        differences = (wide[a] - wide[b]).drop_nulls()
        assert text.startswith(f"{differences.mean():+.2f}") and text.endswith(f"n={len(differences)}")
        assert ("†" in text) == (differences.mean() * (wide[a].mean() - wide[b].mean()) < 0)


def test_each_figure_on_a_card_is_in_a_table(analysis):
    for model, decision in analysis.decisions.items():
        rows = [row for table in analysis.tables.values() for row in table.rows if row.get("model") == model]
        in_tables = {f"{abs(value):.3f}" for row in rows for value in row.values() if isinstance(value, float)}
        on_card = set(re.findall(r"(?<!p = )\b\d\.\d{3}\b", " ".join(decision.reasons)))
        assert len(on_card) >= 8 and on_card <= in_tables
