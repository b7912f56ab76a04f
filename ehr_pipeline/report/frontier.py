"""The first screen's plot: every contestant's accuracy against its cost, on shared axes, with the frontier."""

from collections import defaultdict

from matplotlib.ticker import FuncFormatter, LogLocator, NullFormatter, PercentFormatter

from ehr_pipeline.report.canvas import Drawing, panels
from ehr_pipeline.report.choice import Choice
from ehr_pipeline.report.decision import SHIP

_CHOSEN, _OTHERS = "#009E73", "#565e69"
_UNKNOWN = 1.12
"""Where a contestant with no known cost is drawn: beside the axes, as a share of their width."""


def frontier(points: list[tuple[float, float]]) -> list[tuple[float, float]]:
    """Of these costs and scores, those that score more than every other that costs no more, the cheapest first."""
    found: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda point: (point[0], -point[1])):
        if not found or score > found[-1][1]:
            found.append((cost, score))
    return found


def draw(choice: Choice) -> Drawing | None:
    """Cost is in dollars or, if nothing has a price, in tokens. None if neither is known."""
    measured = {number: each.measures for number, each in enumerate(choice.entrants, 1) if each.measures}
    in_dollars = any(each.usd_per_1000 for each in measured.values())
    costs = {number: each.usd_per_1000 if in_dollars else each.tokens for number, each in measured.items()}
    known = {number: cost for number, cost in costs.items() if cost is not None}
    if not any(known.values()):
        return None
    drawing = panels([""], {}, height=2.7)
    [axis] = drawing.axes
    line = frontier([(cost, measured[number].right.value) for number, cost in known.items()])
    axis.plot(*zip(*line, strict=True), color="#9aa1ab", linestyle="--", linewidth=1.2)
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
