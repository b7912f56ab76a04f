"""The workspace's own report, which is drawn again only when something in it would differ."""

import json
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import polars as pl

from ehr_pipeline.report import manifest
from ehr_pipeline.study import tabulation
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.results import schema_with
from ehr_pipeline.workspace import keys


def results(plan: Plan) -> pl.DataFrame:
    """The table of results of the whole plan."""
    return marked(plan, tabulation.results(plan.standings()))


def marked(plan: Plan, cells: pl.DataFrame) -> pl.DataFrame:
    """Return the cells as they are exported: with every suite's columns, and marked if the records are sensitive."""
    schema = schema_with(name for suite in plan.lineup.every_suite.values() for name in suite.columns)
    cells = pl.concat([pl.DataFrame(schema=schema), cells], how="diagonal")
    return cells.with_columns(sensitive=pl.lit(plan.privacy.is_sensitive))


def version(plan: Plan, cells: pl.DataFrame) -> str:
    return keys.report(str(cells.with_row_index().hash_rows().sum()), manifest.of_plan(plan, cells))


def page(plan: Plan) -> Path:
    return plan.settings.workspace.home / "report" / "index.html"


def decisions(plan: Plan) -> dict[str, Any]:
    """The content of the report's decision.json."""
    return json.loads(page(plan).with_name("decision.json").read_bytes())


def choice(plan: Plan) -> dict[str, Any]:
    """The content of the report's choice.json."""
    return json.loads(page(plan).with_name("choice.json").read_bytes())


def _is_current(plan: Plan, cells: pl.DataFrame) -> bool:
    is_whole = all(page(plan).with_name(name).exists() for name in ("index.html", "choice.json", "decision.json"))
    return is_whole and plan.settings.workspace.read("report/version") == version(plan, cells)


def draw(
    plan: Plan, cells: pl.DataFrame, out: Path | None = None, metric: str | None = None, margin: float | None = None
) -> Path:
    """Write the report of these cells, by default as the workspace's own, and return its page. Hold the report's lock.

    One with another metric or margin than the usual does not count as up to date.
    """
    from ehr_pipeline.report import subgroups
    from ehr_pipeline.report.certainty import MARGIN
    from ehr_pipeline.report.page import write_report

    workspace, folder = plan.settings.workspace, out or page(plan).parent
    if is_own := folder.resolve() == page(plan).parent.resolve():
        workspace.write("report/version", None)
        for draft in folder.glob(".draft-*"):  # left by a process that was killed
            shutil.rmtree(draft, ignore_errors=True)
    about, suites, patients = manifest.of_plan(plan, cells), plan.lineup.every_suite, subgroups.patients(plan)
    written = write_report(cells, folder, about, plan.ledger.transcripts, metric, margin or MARGIN, suites, patients)
    if is_own and not (metric or margin):
        workspace.write("report/version", version(plan, cells))
    return written


@contextmanager
def up_to_date(plan: Plan) -> Iterator[pl.DataFrame]:
    """Bring the report up to date, and hold it so. Its results are read under the lock, so the last report has all."""
    with plan.settings.workspace.lock("report"):
        plan.refresh()
        cells = results(plan)
        if not _is_current(plan, cells):
            draw(plan, cells)
        yield cells
