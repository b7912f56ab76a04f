"""The report: one page that works offline, with its choice, figures, tables and manifest beside it."""

import base64
import json
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import jinja2
import polars as pl

from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.report import (
    advice,
    canvas,
    choice,
    data_profile,
    decision,
    failures,
    figures,
    glossary,
    privacy,
    subgroups,
    tables,
)
from ehr_pipeline.report.analysis import analyse
from ehr_pipeline.report.certainty import MARGIN
from ehr_pipeline.study.scoresheet import MAIN_SUITE, Scoresheet, groups, scoresheets
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.output import drafts_for

_PARTS = ("manifest.json", "figures", "tables", "choice.json", "decision.json", "index.html")
"""The manifest comes first, since it marks a folder as a report's."""


def write_report(
    results: pl.DataFrame,
    out: Path,
    manifest: dict[str, Any],
    transcripts: failures.Transcripts | None = None,
    metric: str | None = None,
    margin: float = MARGIN,
    suites: Mapping[str, Suite] | None = None,
    patients: pl.DataFrame | None = None,
) -> Path:
    """Write the report and return its page. It is drawn beside the old one, which a failure leaves as it was.

    `suites` gives the sections of their own that the results' suites add, and `patients` the groups that
    `subgroups.patients` puts them in.
    """
    if any((out / part).exists() for part in _PARTS) and not (out / "manifest.json").exists():
        raise EhrError(f"{out} holds figures, tables or an index.html that are not a report's. Choose another --out.")
    by_suite = scoresheets(privacy.shareable_results(subgroups.marked(results, patients), manifest), metric)
    manifest = privacy.shareable_manifest(results, manifest) | {
        "written": f"{datetime.now(UTC):%Y-%m-%d %H:%M} UTC",
        "margin": margin,
        "metric": {name: sheet.metric for name, sheet in by_suite.items()},
    }
    holds_records = privacy.are_sensitive(results) and not privacy.withholds_records(manifest)
    with drafts_for(out, is_private=holds_records) as draft:
        _write_parts(by_suite, draft, manifest, transcripts, suites or {})
    return out / "index.html"


def _write_parts(
    by_suite: dict[str, Scoresheet],
    out: Path,
    manifest: dict[str, Any],
    transcripts: failures.Transcripts | None,
    known: Mapping[str, Suite],
) -> None:
    for folder in ("figures", "tables"):
        (out / folder).mkdir()
    suites = [_suite(name, sheet, known.get(name), out, manifest) for name, sheet in by_suite.items()]
    decisions = decision.as_json([suite["analysis"].decisions for suite in suites])
    chosen = choice.as_json([suite["analysis"].choice for suite in suites if suite["analysis"].choice])
    for name, content in (("manifest.json", manifest), ("choice.json", chosen), ("decision.json", decisions)):
        (out / name).write_text(json.dumps(content, indent=1, default=str), encoding="utf-8")
    profile = data_profile.table(manifest)
    tables.save(profile, out / "tables", "")
    withholds_records = privacy.withholds_records(manifest)
    is_sensitive = withholds_records or any(privacy.are_sensitive(sheet.planned) for sheet in by_suite.values())
    page = _template().render(
        suites=sorted(suites, key=lambda suite: not suite["analysis"].choice),
        manifest=manifest,
        has_models=bool(decisions),
        profile=profile,
        is_sensitive=is_sensitive,
        withholds_records=withholds_records,
        first_model_command=advice.first_model_command(is_sensitive, list(by_suite)[:1]),
        approaches=glossary.approaches(manifest),
        glossary=glossary,
        failed=failures.failed_cells(list(by_suite.values()), transcripts, with_ids=not withholds_records),
        transcripts=failures.TRANSCRIPTS if transcripts else 0,
    )
    (out / "index.html").write_text(page, encoding="utf-8", errors="replace")


def _suite(name: str, sheet: Scoresheet, suite: Suite | None, out: Path, manifest: dict[str, Any]) -> dict[str, Any]:
    """Save one suite's tables and figures, and return what the page shows of it."""
    analysis = analyse(sheet, manifest, manifest["margin"], suite)
    prefix = "" if name == MAIN_SUITE else "".join(sign if sign.isalnum() else "_" for sign in name[:60]) + "_"
    by_group, repeats = subgroups.scores(analysis.models), subgroups.same_answers(analysis.models)
    for table in (*analysis.tables.values(), by_group, repeats):
        tables.save(table, out / "tables", prefix)
    colours = canvas.palette(sheet.planned["approach"].unique())
    drawn, plot = [], None
    with canvas.style():
        if analysis.choice and (drawing := figures.against_cost(analysis.choice)):
            [plot] = canvas.save(drawing, out / "figures" / f"{prefix}cost")
        for stem, caption, drawing in figures.draw(analysis, colours):
            panels = canvas.save(drawing, out / "figures" / f"{prefix}{stem}")
            drawn.append({"caption": caption, "legend": drawing.legend, "panels": panels})
    controls = analysis.controls.scored.group_by("model", "approach").agg(pl.col("y").mean()).sort("model", "approach")
    asked = analysis.models.planned if len(analysis.models.planned) else sheet.planned
    return {
        "name": name,
        "analysis": analysis,
        "colours": colours,
        "figures": drawn,
        "plot": plot,
        "by_group": by_group,
        "repeats": repeats,
        "has_older_times": analysis.models.scored.drop_nulls("latency_ms")["model_ms"].has_nulls(),
        "outside": set(sheet.planned.filter("outside_loop")["model"]),
        "serving": choice.serving_commands(analysis.choice, manifest) if analysis.choice else {},
        "controls": {key["model"]: own.select("approach", "y").rows() for key, own in groups(controls, "model")},
        "scale": sheet.scale,
        "is_one_panel_wide": all(len(figure["panels"]) == 1 for figure in drawn),
        "questions": asked["question_id"].n_unique(),
        "categories": sorted(asked["category"].unique()),
        "tiers": sorted(set(asked["tier"]) - {NO_TIER}),
        "has_templates": sheet.planned["template"].is_not_null().any(),
    }


@cache
def _template() -> jinja2.Template:
    environment = jinja2.Environment(loader=jinja2.PackageLoader(__package__, "templates"), autoescape=True)
    environment.filters["on_page"] = tables.on_page
    environment.filters["dollars"] = tables.dollars
    environment.filters["percent"] = tables.percent
    environment.filters["thousands"] = "{:,}".format
    environment.filters["flags"] = lambda command: re.split(" (?=--|&& )", command)
    environment.filters["base64"] = lambda content: base64.b64encode(content).decode()
    return environment.get_template("page.html")
