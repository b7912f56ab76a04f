"""The workspace's own report, which is drawn again only when something in it would differ."""

from pathlib import Path

import polars as pl

from ehr_pipeline.content import digest, file_digest
from ehr_pipeline.evaluation.bench import Bench
from ehr_pipeline.report import manifest


def version(bench: Bench, results: pl.DataFrame) -> str:
    code = [file_digest(path) for path in sorted(Path(__file__).parent.glob("*.*"))]
    return digest(results.write_csv(), manifest.of_bench(bench), code)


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
