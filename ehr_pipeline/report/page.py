"""The report: one page that works offline, with its figures, tables and manifest beside it."""

import base64
import json
import shutil
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from ehr_pipeline.approaches.controls import REFUSE
from ehr_pipeline.errors import EhrError
from ehr_pipeline.models.reply import as_text
from ehr_pipeline.report import canvas, figures, tables
from ehr_pipeline.report.analysis import analyse
from ehr_pipeline.report.certainty import MARGIN
from ehr_pipeline.report.decision import as_json
from ehr_pipeline.report.failures import worst_first
from ehr_pipeline.report.study import Study, groups
from ehr_pipeline.report.study import studies as all_studies

TRANSCRIPTS = 1_000
"""So many failed cells have their transcript in the page. `ehr show` has them all, uncut."""
MESSAGE_CHARACTERS = 1_500

_PARTS = ("figures", "tables", "manifest.json", "decision.json", "index.html")
_LISTED = ("model", "approach", "tier", "question_id", "category", "y", "failure", "detail", "question", "gold")

Transcripts = Callable[[Iterable[int]], Iterable[tuple[int, dict[str, Any]]]]


def write_report(
    results: pl.DataFrame,
    out: Path,
    manifest: dict[str, Any],
    transcripts: Transcripts | None = None,
    metric: str | None = None,
    margin: float = MARGIN,
) -> Path:
    """It is drawn beside the old one, which a failure therefore leaves as it was."""
    if any((out / part).exists() for part in _PARTS) and not (out / "manifest.json").exists():
        raise EhrError(f"{out} holds figures, tables or an index.html that are not a report's. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=".draft-", dir=out) as scratch:
        draft = Path(scratch)
        studies = all_studies(results, metric)
        for folder in ("figures", "tables"):
            (draft / folder).mkdir()
        suites = [_suite(name, studies[name], draft, manifest, margin) for name in studies]
        decisions = as_json([decision for suite in suites for decision in suite["analysis"].decisions])
        (draft / "decision.json").write_text(json.dumps(decisions, indent=1), encoding="utf-8")
        manifest = manifest | {"margin": margin, "metric": {name: study.metric for name, study in studies.items()}}
        (draft / "manifest.json").write_text(json.dumps(manifest, indent=1, default=str), encoding="utf-8")
        failed = _failed([study.planned for study in studies.values()], transcripts)
        page = _template().render(suites=suites, manifest=manifest, failed=failed, transcripts=TRANSCRIPTS)
        (draft / "index.html").write_text(page, encoding="utf-8", errors="replace")
        for part in sorted(_PARTS, key=lambda name: name != "manifest.json"):
            shutil.rmtree(out / part, ignore_errors=True)
            (draft / part).replace(out / part)
    return out / "index.html"


def _suite(name: str, study: Study, out: Path, manifest: dict[str, Any], margin: float) -> dict[str, Any]:
    analysis = analyse(study, manifest, margin)
    prefix = "" if name == "ehr" else "".join(sign if sign.isalnum() else "_" for sign in name[:60]) + "_"
    for table in analysis.tables.values():
        if table.rows:
            tables.save(table, out / "tables", prefix)
    colours = canvas.palette(study.planned["approach"].unique())
    drawn = []
    with canvas.style():
        for stem, caption, figure in figures.draw(analysis, colours):
            png = canvas.save(figure, out / "figures" / f"{prefix}{stem}").read_bytes()
            drawn.append(
                {"caption": caption, "png": base64.b64encode(png).decode(), "width": 96 * figure.get_figwidth()}
            )
    controls = analysis.controls.scored.group_by("model", "approach").agg(pl.col("y").mean()).sort("model", "approach")
    return {
        "name": name,
        "analysis": analysis,
        "colours": colours,
        "figures": drawn,
        "controls": {key["model"]: own.select("approach", "y").rows() for key, own in groups(controls, "model")},
        "metric": study.metric,
        "planned": len(study.planned),
        "scored": len(study.scored),
        "has_templates": study.planned["template"].is_not_null().any(),
    }


def _failed(planned: list[pl.DataFrame], transcripts: Transcripts | None) -> list[dict[str, Any]]:
    cells = worst_first(pl.concat(planned).filter(pl.col("model") != REFUSE)) if planned else pl.DataFrame()
    rows = cells.select(*_LISTED, "answer", "judge_reason", "attempt").to_dicts() if len(cells) else []
    told = dict(transcripts(row["attempt"] for row in rows[:TRANSCRIPTS] if row["attempt"])) if transcripts else {}
    for row in rows:
        row["transcript"] = [_turn(message) for message in told.get(row.pop("attempt"), {}).get("messages", [])]
    return [{name: value for name, value in row.items() if value not in (None, [])} for row in rows]


def _turn(message: dict[str, Any]) -> tuple[str, str]:
    text, half = as_text(message), MESSAGE_CHARACTERS // 2
    return message["role"], text if len(text) <= MESSAGE_CHARACTERS else f"{text[:half]}\n[… cut …]\n{text[-half:]}"


def _template() -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "."), autoescape=True)
    environment.filters["shown"] = tables.shown
    environment.filters["zipped"] = lambda names, own: [(name, own[n].score) for n, name in enumerate(names)]
    return environment.get_template("page.html")
