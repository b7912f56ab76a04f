"""The workspace's own report, which is drawn again only when something in it would differ."""

from pathlib import Path

import polars as pl

from ehr_pipeline import keys
from ehr_pipeline.report import manifest
from ehr_pipeline.runs.plan import Bench


def version(bench: Bench, results: pl.DataFrame) -> str:
    return keys.report(results.write_csv(), manifest.of_bench(bench))


def page(bench: Bench) -> Path:
    return bench.settings.workspace.home / "report" / "index.html"


def is_current(bench: Bench, results: pl.DataFrame) -> bool:
    return page(bench).exists() and bench.settings.workspace.read("report/version") == version(bench, results)


def write(bench: Bench, results: pl.DataFrame) -> Path:
    from ehr_pipeline.report.page import write_report

    workspace = bench.settings.workspace
    with workspace.lock("report"):
        workspace.write("report/version", None)
        write_report(results, page(bench).parent, manifest.of_bench(bench), bench.ledger.transcripts)
        workspace.write("report/version", version(bench, results))
    return page(bench)
