"""What all figures share: a colour for each approach, a panel for each model, and how they are saved."""

import io
import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from warnings import catch_warnings, filterwarnings

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.image import imsave
from matplotlib.patches import Patch

from ehr_pipeline.approaches.controls import is_control

# Okabe and Ito's colour-blind-safe palette, and Paul Tol's for approaches that users add.
_COLOURS = {
    "graph": "#0072B2",
    "graph-cypher": "#56B4E9",
    "sql-t2s": "#009E73",
    "sql-fts": "#E69F00",
    "llm-only": "#CC79A7",
    "vector-rag": "#D55E00",
    "hybrid": "#332288",
    "biomed-tools": "#0072B2",
    "biomed-cypher": "#56B4E9",
    "biomed-alone": "#CC79A7",
    "assistant": "#009E73",
    "assistant-ungated": "#D55E00",
}
_SPARE = ("#D55E00", "#332288", "#999933", "#882255", "#555555", "#F0E442", "#44AA99", "#AA4499")
_STYLE = {
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.axisbelow": True,
    "grid.color": "#e4e4e4",
    "text.parse_math": False,
    "axes.formatter.useoffset": False,
    "svg.hashsalt": "ehr",
    "svg.fonttype": "none",
}

_DPI = 170
_NAME_CHARACTERS = 18
PANEL_INCHES = 3.7
"""At 96 pixels to the inch, a panel is as wide as a phone."""

Palette = dict[str, str]


@dataclass(frozen=True)
class Bar:
    value: float
    n: int
    lo: float | None = None
    hi: float | None = None
    chance: float | None = None


def palette(approaches: Iterable[str]) -> Palette:
    """In the order in which approaches are drawn."""
    present = set(approaches)
    others = sorted(present - _COLOURS.keys())
    known = {name: colour for name, colour in _COLOURS.items() if name in present}
    spare = [colour for colour in _SPARE if colour not in known.values()]
    return known | {name: spare[number % len(spare)] for number, name in enumerate(others)}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), catch_warnings():  # type: ignore[arg-type]
        filterwarnings("ignore", message="Glyph")
        yield


@dataclass(frozen=True)
class Drawing:
    """A figure as a grid of equal panels, which the page shows one by one so that they fit a phone."""

    figure: Figure
    axes: list[Axes]
    legend: Palette


@dataclass(frozen=True)
class Panel:
    title: str
    png: bytes
    inches: float


def panels(titles: Sequence[str], legend: Palette, height: float = 2.9, width: float = PANEL_INCHES) -> Drawing:
    columns, rows = min(3, len(titles)), math.ceil(len(titles) / 3)
    legend_columns = max(1, int(width * columns / 1.7))
    legend_height = 0.1 + 0.22 * math.ceil(len(legend) / legend_columns)
    figure = Figure((width * columns, height * rows + legend_height), dpi=_DPI, layout="constrained")
    grid = figure.add_gridspec(rows + 1, columns, height_ratios=[*[height] * rows, legend_height], wspace=0, hspace=0)
    axes = []
    for number, title in enumerate(titles):
        axis = figure.add_subfigure(grid[divmod(number, columns)]).add_subplot(label=title)
        label = f"{title} (not a model)" if is_control(title) else title
        axis.set_title(textwrap.fill(label, 34), fontsize=10)
        axes.append(axis)
    if legend:
        handles = [Patch(color=colour, label=name) for name, colour in legend.items()]
        figure.legend(handles=handles, loc="lower center", ncols=legend_columns, frameon=False, borderaxespad=0)
    return Drawing(figure, axes, legend)


def bars(axis: Axes, places: Sequence[str], colours: Palette, values: dict[tuple[str, str], Bar]) -> None:
    """Horizontal bars, grouped by place. Each has its value and n beside it, so that 0 differs from no data."""
    write = partial(axis.text, transform=axis.get_yaxis_transform(), va="center")
    row, drawn = 0, []
    for place in places:
        if place:
            write(0.01, row, place, fontweight="bold")
            row += 1
        for name, colour in colours.items():
            bar = values.get((place, name))
            write(-0.06, row, _shortened(name), ha="right", fontsize=8.5)  # a tick would cost many times as much
            write(1.06, row, f"{bar.value:.2f}  n={bar.n:,}" if bar else "no data", fontsize=8.5)
            drawn += [(colour, (row, bar.value, bar.lo, bar.hi, bar.chance))] if bar else []
            row += 1
    axis.set(ylim=(row - 0.4, -0.6), yticks=[])
    y, value, lo, hi, chance = np.array([numbers for _, numbers in drawn], dtype=float).reshape(-1, 5).T
    axis.barh(y, value, 0.8, color=[colour for colour, _ in drawn])
    axis.hlines(y, lo, hi, color="#222222", linewidth=0.9)
    axis.plot(chance, y, "D", color="white", markeredgecolor="black", markersize=4, clip_on=False)
    axis.locator_params(axis="x", nbins=4)
    axis.grid(axis="x")


def _shortened(name: str) -> str:
    """A long name loses its middle, since names that differ tend to do so at an end."""
    half = _NAME_CHARACTERS // 2
    return name if len(name) <= _NAME_CHARACTERS else f"{name[:half]}…{name[-half:]}"


def height_of_bars(places: Sequence[str], colours: Palette) -> float:
    """The inches that a panel needs for `bars`."""
    return 1.0 + 0.17 * sum(len(colours) + bool(place) for place in places)


def save(drawing: Drawing, stem: Path) -> list[Panel]:
    """Write the whole figure as PNG and SVG, and return its panels."""
    surface = FigureCanvasAgg(drawing.figure)
    surface.draw()
    pixels = np.array(surface.buffer_rgba())
    imsave(f"{stem}.png", pixels, dpi=_DPI)
    found = []
    for axis in drawing.axes:
        left, bottom, right, top = np.rint(axis.figure.bbox.extents).astype(int)
        png = io.BytesIO()
        imsave(png, pixels[max(0, len(pixels) - top) : len(pixels) - bottom, max(0, left) : right], format="png")
        found.append(Panel(str(axis.get_label()), png.getvalue(), (right - left) / _DPI))
    drawing.figure.set_layout_engine("none")
    drawing.figure.savefig(f"{stem}.svg", metadata={"Date": None})
    return found
