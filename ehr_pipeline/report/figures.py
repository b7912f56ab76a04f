"""The figures. Each is drawn from a table of the report, and is left out where that table is empty."""

from collections.abc import Iterator

import numpy as np
from matplotlib.figure import Figure

from ehr_pipeline.report.analysis import Analysis
from ehr_pipeline.report.canvas import Palette, bars, panels
from ehr_pipeline.report.study import Row

_SCORE = "Mean score"


def draw(analysis: Analysis, colours: Palette) -> Iterator[tuple[str, str, Figure]]:
    """Each figure's name, caption and drawing. Controls are drawn only where there is no model."""
    rows = {name: table.rows for name, table in analysis.tables.items()}
    means = rows.get("1_descriptive_means") or rows.get("controls_descriptive_means", [])
    categories = rows.get("5_type_system_means") or rows.get("controls_type_system_means", [])
    priced = [row for row in rows.get("cost", []) if row["usd_per_cell"]]
    for name, caption, make, found in (
        ("accuracy", "Accuracy by approach and tier, with 95% bootstrap intervals.", _accuracy, means),
        ("categories", "Accuracy by category, over all tiers.", _categories, categories),
        (
            "pairwise",
            "The row's mean score minus the column's. A star marks Wilcoxon p < 0.05 after Bonferroni's correction.",
            _pairwise,
            rows.get("3_pairwise_wilcoxon"),
        ),
        ("scaling", "Accuracy as the cohort grows.", _scaling, rows.get("4_scaling_regression") and means),
        ("tools_minus_context", "What tools add over a chart in the prompt.", _gap, rows.get("13_tool_vs_llmonly_gap")),
        ("latency", "Median seconds for a question.", _latency, rows.get("12_latency")),
        ("flags", "How often the judge raised each flag.", _flags, rows.get("8_flag_rates")),
        ("cost", "Cost against accuracy, for the models whose price is known.", _cost, priced),
    ):
        if found:
            yield name, caption, make(found, colours)


def _levels(rows: list[Row], column: str) -> list:
    return sorted({row[column] for row in rows})


def _of(rows: list[Row], model: str) -> list[Row]:
    return [row for row in rows if row["model"] == model]


def _accuracy(rows: list[Row], colours: Palette) -> Figure:
    figure, axes = panels(models := _levels(rows, "model"), colours)
    for axis, model in zip(axes, models, strict=True):
        values = {(r["tier"], r["system"]): (r["mean"], r["ci_lo"], r["ci_hi"]) for r in _of(rows, model)}
        bars(axis, _levels(rows, "tier"), colours, values, _SCORE)
        axis.set(ylim=(0, 1.02), xlabel="Patients")
    return figure


def _categories(rows: list[Row], colours: Palette) -> Figure:
    figure, axes = panels(models := _levels(rows, "model"), colours, (9, 2.3), across=1)
    for axis, model in zip(axes, models, strict=True):
        values = {(r["type"], r["system"]): (r.get("score", r.get("judge")),) for r in _of(rows, model)}
        bars(axis, _levels(rows, "type"), colours, values, _SCORE)
        axis.set_ylim(0, 1.02)
    return figure


def _pairwise(rows: list[Row], colours: Palette) -> Figure:
    places = sorted({(row["model"], row["tier"]) for row in rows})
    side = max(3.9, 1.3 + 0.52 * len(colours))
    figure, axes = panels([f"{model}, {tier:,}" for model, tier in places], size=(side, side - 0.6))
    reach = max(0.1, *(abs(row["diff"]) for row in rows))
    for axis, (model, tier) in zip(axes, places, strict=True):
        own = [row for row in _of(rows, model) if row["tier"] == tier]
        names = [name for name in colours if any(name in (row["sys_a"], row["sys_b"]) for row in own)]
        grid = np.full((len(names), len(names)), np.nan)
        for row in own:
            a, b = names.index(row["sys_a"]), names.index(row["sys_b"])
            for y, x, value in ((a, b, row["diff"]), (b, a, -row["diff"])):
                grid[y, x] = value
                ink = "white" if abs(value) > 0.6 * reach else "black"
                text = f"{value:+.2f}{'*' * int(row['p_bonf'] < 0.05)}"
                axis.text(x, y, text, ha="center", va="center", fontsize=8, color=ink)
        axis.imshow(grid, cmap="PuOr", vmin=-reach, vmax=reach, aspect="auto")
        axis.set_xticks(range(len(names)), names, rotation=30, ha="right")
        axis.set_yticks(range(len(names)), names)
    return figure


def _scaling(rows: list[Row], colours: Palette) -> Figure:
    figure, axes = panels(models := _levels(rows, "model"), colours)
    tiers = _levels(rows, "tier")
    for axis, model in zip(axes, models, strict=True):
        for name, colour in colours.items():
            own = [row for row in _of(rows, model) if row["system"] == name]
            x, y, lo, hi = ([row[column] for row in own] for column in ("tier", "mean", "ci_lo", "ci_hi"))
            axis.plot(x, y, marker="o", color=colour, markersize=4)
            axis.fill_between(x, lo, hi, color=colour, alpha=0.15, linewidth=0)
        axis.set(xscale="log", ylim=(0, 1.02), xlabel="Patients", ylabel=_SCORE)
        axis.minorticks_off()
        axis.set_xticks(tiers, [f"{tier:,}" for tier in tiers])
        axis.grid(axis="y")
    return figure


def _gap(rows: list[Row], _: Palette) -> Figure:
    figure, axes = panels(models := _levels(rows, "model"), size=(3.9, 2.5))
    gaps = [row["gap"] for row in rows]
    for axis, model in zip(axes, models, strict=True):
        values = {(row["tier"], "gap"): (row["gap"],) for row in _of(rows, model)}
        bars(axis, _levels(rows, "tier"), {"gap": "#555555"}, values, "Tools minus context")
        axis.axhline(0, color="black", linewidth=0.8)
        axis.set(ylim=(min(0, *gaps) - 0.03, max(0, *gaps) + 0.03), xlabel="Patients")
    return figure


def _latency(rows: list[Row], colours: Palette) -> Figure:
    figure, axes = panels(models := _levels(rows, "model"), colours, (3.9, 2.5))
    for axis, model in zip(axes, models, strict=True):
        bars(axis, [""], colours, {("", row["system"]): (row["median"],) for row in _of(rows, model)}, "Median seconds")
        axis.set(ylim=(0, 1.05 * max(row["median"] for row in rows) or 1), xticks=[])
    return figure


def _flags(rows: list[Row], colours: Palette) -> Figure:
    figure, axes = panels(models := _levels(rows, "model"), colours, (3.9, 2.5))
    flags = ("gt_suspect", "over_answered")
    for axis, model in zip(axes, models, strict=True):
        values = {(flag, r["system"]): (r[f"{flag}_rate"] or 0,) for flag in flags for r in _of(rows, model)}
        bars(axis, flags, colours, values, "Share of cells")
        axis.set_ylim(0, max(0.05, *(1.05 * (row[f"{flag}_rate"] or 0) for row in rows for flag in flags)))
    return figure


def _cost(rows: list[Row], colours: Palette) -> Figure:
    figure, axes = panels(models := _levels(rows, "model"), colours)
    for axis, model in zip(axes, models, strict=True):
        own = _of(rows, model)
        costs = [100 * row["usd_per_cell"] for row in own]
        axis.scatter(
            costs, [row["mean_score"] for row in own], 70, [colours[row["approach"]] for row in own], clip_on=False
        )
        axis.set(xlim=(0, 1.1 * max(costs)), ylim=(0, 1.02), xlabel="US dollars for 100 questions", ylabel=_SCORE)
        axis.locator_params(axis="x", nbins=5)
        axis.grid()
    return figure
