"""The figures. Each is drawn from the same cells as a table, and every interval in them allows for templates."""

from collections import defaultdict
from collections.abc import Callable, Iterator
from functools import partial

import numpy as np
import polars as pl
from matplotlib import colormaps
from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.report import certainty
from ehr_pipeline.report.analysis import Analysis
from ehr_pipeline.report.canvas import PANEL_INCHES, Bar, Drawing, Palette, bars, height_of_bars, panels
from ehr_pipeline.report.choice import Choice
from ehr_pipeline.report.decision import SHIP
from ehr_pipeline.report.descriptive import tools_and_context
from ehr_pipeline.study.inference import interval, unpaired_interval
from ehr_pipeline.study.scoresheet import ALL_TIERS, Row, Scoresheet, groups, mean

_SCORE = "Mean score"
_FLAGS = {"gt_suspect": "The gold looks wrong", "over_answered": "It said more than was asked"}

Bars = dict[tuple[str, str, str], Bar]
"""By model, place in its panel, and approach."""

_CHOSEN, _OTHERS, _GREY = "#009E73", "#565e69", "#9aa1ab"
_UNKNOWN = 1.12
"""Where a contestant with no known cost is drawn: beside the axes, as a share of their width."""


def draw(analysis: Analysis, colours: Palette) -> Iterator[tuple[str, str, Drawing]]:
    """Each figure's name, caption and drawing. Controls are drawn only where no model has a score."""
    sheet = analysis.models if len(analysis.models.scored) else analysis.controls
    if not len(sheet.scored):
        return
    rows = {name: table.rows for name, table in analysis.tables.items()}
    colours = {name: colour for name, colour in colours.items() if name in sheet.planned["approach"]}
    tiers = [_patients(tier) for tier in sorted(sheet.planned["tier"].unique())]
    categories, by_tier = sorted(sheet.planned["category"].unique()), certainty.scores_by(sheet, "tier")
    chart = partial(_bar_chart, sorted(sheet.scored["model"].unique()))
    diamond = " A diamond marks chance." if rows["chance"] else ""

    yield (
        "accuracy",
        f"Each approach's mean score on all n of its scored cells, with 95% intervals.{diamond}",
        chart(colours, tiers, _SCORE, _score_bars(by_tier, "tier", _patients)),
    )
    by_category = rows.get("categories") or certainty.scores_by(sheet, "category")  # controls have no such table
    yield (
        "categories",
        f"Mean score by category, over all tiers, with 95% intervals.{diamond}",
        chart(colours, categories, _SCORE, _score_bars(by_category, "category", str)),
    )
    if pairs := [row for row in rows.get("paired_differences", []) if row["tier"] != ALL_TIERS]:
        caption = (
            "The row's score minus the column's, on the n cells that both have, as in the table of paired "
            "differences. A star marks a corrected p < 0.05. Where cells are missing, this is not the difference of "
            "the first figure's means, and † marks where those point the other way."
        )
        yield "pairwise", caption, _pairwise(pairs, by_tier, sheet, colours)
    if rows.get("4_scaling_regression"):
        caption = "The means of the first figure as the data grows, with 95% intervals."
        yield "scaling", caption, _scaling(by_tier, sheet, colours)
    if gaps := rows.get("13_tool_vs_llmonly_gap"):
        caption = "What tools add over a chart in the prompt, on n cells in all, with 95% intervals."
        values = {(row["model"], _patients(row["tier"]), "tools"): _gap_bar(row, sheet) for row in gaps}
        yield "tools_minus_context", caption, chart({"tools": _GREY}, tiers, "Difference in mean score", values)
    if times := rows.get("12_latency"):
        values = {(row["model"], "", row["system"]): Bar(row["median"], row["count"]) for row in times}
        yield "latency", "Median seconds for a question.", chart(colours, [""], "Median seconds", values)
    if rows.get("8_flag_rates"):
        caption = "How often the judge raised each flag, with 95% intervals."
        yield "flags", caption, chart(colours, list(_FLAGS.values()), "Share of cells", _flag_bars(sheet))


def _patients(tier: int | str) -> str:
    return "" if int(tier) == NO_TIER else f"{int(tier):,} patients"


def _bar_chart(models: list[str], colours: Palette, places: list[str], label: str, values: Bars) -> Drawing:
    """A panel for each model, all on one scale."""
    drawing = panels(models, {}, height_of_bars(places, colours))
    ends = [end or 0.0 for bar in values.values() for end in (bar.value, bar.lo, bar.hi)]
    limits = (0.0, 1.0) if label == _SCORE else (1.05 * min([0.0, *ends]), 1.05 * max([0.05, *ends]))
    for axis, model in zip(drawing.axes, models, strict=True):
        axis.set(xlim=limits, xlabel=label)
        bars(axis, places, colours, {key[1:]: bar for key, bar in values.items() if key[0] == model})
    return drawing


def _score_bars(rows: list[Row], column: str, place_of: Callable[..., str]) -> Bars:
    return {
        (row["model"], place_of(row[column]), row["approach"]): Bar(
            row["mean"], row["n"], row["clustered_lo"], row["clustered_hi"], row["chance"]
        )
        for row in rows
    }


def _gap_bar(row: Row, sheet: Scoresheet) -> Bar:
    sides = tools_and_context(sheet.scored.filter(model=row["model"], tier=row["tier"]))
    return Bar(row["gap"], row["n_tool"] + row["n_llm"], *unpaired_interval(*sides))


def _flag_bars(sheet: Scoresheet) -> Bars:
    return {
        (key["model"], words, key["approach"]): Bar(mean(own[flag]) or 0.0, len(own), *interval(own, flag))
        for flag, words in _FLAGS.items()
        for key, own in groups(sheet.scored.drop_nulls(flag), "model", "approach")
    }


def _pairwise(rows: list[Row], by_tier: list[Row], sheet: Scoresheet, colours: Palette) -> Drawing:
    """A grid for each model and tier, with the row's approach minus the column's in each square."""
    places = list(dict.fromkeys((row["model"], row["tier"]) for row in rows))
    titles = [", ".join(filter(None, (model, _patients(tier)))) for model, tier in places]
    width = max(PANEL_INCHES, 1.1 + 0.52 * len(colours))
    drawing = panels(titles, {}, 1.3 + 0.4 * len(colours), width)
    reach = max(0.1, *(abs(row["difference"]) for row in rows))
    for axis, (model, tier) in zip(drawing.axes, places, strict=True):
        names = [name for name in colours if name in sheet.planned.filter(model=model)["approach"]]
        pairs = {(row["a"], row["b"]): row for row in rows if (row["model"], row["tier"]) == (model, tier)}
        means = {row["approach"]: row["mean"] for row in by_tier if (row["model"], row["tier"]) == (model, int(tier))}
        grid = np.full((len(names), len(names)), np.nan)
        for y, x in np.argwhere(~np.eye(len(names), dtype=bool)):
            text, ink = "no\ndata", "black"
            if row := pairs.get((names[y], names[x])) or pairs.get((names[x], names[y])):
                grid[y, x] = row["difference"] if row["a"] == names[y] else 0.0 - row["difference"]
                marks = "*" if row["different"] else ""
                if round(grid[y, x], 2) * (means[names[y]] - means[names[x]]) < 0:
                    marks += "†"
                # Adding 0.0 turns a negative zero into a plain one.
                text = f"{round(grid[y, x], 2) + 0.0:+.2f}{marks}\nn={row['pairs']}"
                ink = "white" if abs(grid[y, x]) > 0.6 * reach else "black"
            axis.text(x, y, text, ha="center", va="center", fontsize=8, color=ink)
        shades = colormaps["PuOr"].with_extremes(bad="#c9ccd1")
        axis.imshow(grid, cmap=shades, vmin=-reach, vmax=reach, aspect="auto")
        axis.set_xticks(range(len(names)), names, rotation=30, ha="right")
        axis.set_yticks(range(len(names)), names)
    return drawing


def _scaling(by_tier: list[Row], sheet: Scoresheet, colours: Palette) -> Drawing:
    by_model = list(groups(pl.DataFrame(by_tier, infer_schema_length=None).filter(pl.col("tier") != NO_TIER), "model"))
    drawing = panels([key["model"] for key, _ in by_model], colours)
    tiers = sorted(set(sheet.planned["tier"]) - {NO_TIER})
    for axis, (_, points) in zip(drawing.axes, by_model, strict=True):
        for key, own in groups(points, "approach"):
            x, y, lo, hi = np.array(own.select("tier", "mean", "clustered_lo", "clustered_hi").rows(), dtype=float).T
            axis.plot(x, y, marker="o", color=colours[key["approach"]], markersize=4)
            axis.fill_between(x, lo, hi, color=colours[key["approach"]], alpha=0.15, linewidth=0)
        sizes = " to ".join(f"{n:,}" for n in sorted({min(points["n"]), max(points["n"])}))
        axis.set(xscale="log", ylim=(0, 1.02), xlabel=f"Patients (n={sizes} a point)", ylabel=_SCORE)
        axis.minorticks_off()
        axis.set_xticks(tiers, [f"{tier:,}" for tier in tiers])
        axis.grid(axis="y")
    return drawing


def frontier(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Of these costs and scores, those that score more than every other that costs no more, the cheapest first."""
    found: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda point: (point[0], -point[1])):
        if not found or score > found[-1][1]:
            found.append((cost, score))
    return found


def against_cost(choice: Choice) -> Drawing | None:
    """Plot accuracy against dollars or, if nothing has a price, against tokens. None if neither is known."""
    measured = {number: each.measures for number, each in enumerate(choice.entrants, 1) if each.measures}
    in_dollars = any(each.usd_per_1000 for each in measured.values())
    costs = {number: each.usd_per_1000 if in_dollars else each.tokens for number, each in measured.items()}
    known = {number: cost for number, cost in costs.items() if cost is not None}
    if not any(known.values()):
        return None
    drawing = panels([""], {}, height=2.7)
    [axis] = drawing.axes
    line = frontier([(cost, measured[number].right.value) for number, cost in known.items()])
    axis.plot(*zip(*line, strict=True), color=_GREY, linestyle="--", linewidth=1.2)
    at_place = defaultdict(list)
    for number, own in measured.items():
        at_place[costs[number], own.right.value].append(number)
    for (cost, score), numbers in at_place.items():
        x, scale = (_UNKNOWN, axis.get_yaxis_transform()) if cost is None else (cost, axis.transData)
        colour = _CHOSEN if choice.decision.decision == SHIP and numbers[0] == 1 else _OTHERS
        right = measured[numbers[0]].right
        if right.ci_lo is not None and right.ci_hi is not None:
            axis.plot([x, x], [right.ci_lo, right.ci_hi], color=colour, linewidth=1, transform=scale, clip_on=False)
        badge = {"boxstyle": "round,pad=0.25,rounding_size=0.7", "facecolor": colour, "edgecolor": "white"}
        label = f" {', '.join(map(str, numbers))} "
        axis.text(x, score, label, color="white", weight="bold", ha="center", va="center", bbox=badge, transform=scale)
    if len(known) < len(costs):
        axis.text(_UNKNOWN, -0.03, "cost\nunknown", ha="center", va="top", fontsize=8, transform=axis.transAxes)
    least, most = min(known.values()), max(known.values())
    if least and most > 30 * least:
        axis.set(xscale="log", xlim=(least / 2, most * 2))
        axis.xaxis.set(major_locator=LogLocator(numticks=6), minor_formatter=NullFormatter())
    else:
        axis.set_xlim(-0.06 * most, 1.1 * most)
        axis.locator_params(axis="x", nbins=4)
    axis.xaxis.set_major_formatter(FuncFormatter(lambda cost, _: f"{'$' * in_dollars}{cost:,.10g}"))
    is_strict = choice.decision.scale == "strict"
    if is_strict:
        axis.yaxis.set_major_formatter(PercentFormatter(1))
    lowest = min(each.right.ci_lo or 0 for each in measured.values())
    axis.set(ylim=(max(0, lowest - 0.05), 1.03), ylabel="Right" if is_strict else "Mean score")
    axis.set_xlabel("Cost of 1,000 questions" if in_dollars else "Tokens a question")
    axis.grid()
    return drawing
