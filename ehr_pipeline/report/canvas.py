"""What all figures share: a colour for each approach, a panel for each model, and how they are saved."""

import math
import textwrap
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from warnings import catch_warnings, filterwarnings

import matplotlib
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from ehr_pipeline.approaches.controls import is_control

# Okabe and Ito's colour-blind-safe palette, and Paul Tol's for approaches that users add.
_COLOURS = {
    "graph": "#0072B2",
    "graph-cypher": "#56B4E9",
    "sql-t2s": "#009E73",
    "sql-fts": "#E69F00",
    "llm-only": "#CC79A7",
    "biomed-tools": "#0072B2",
    "biomed-cypher": "#56B4E9",
    "biomed-alone": "#CC79A7",
    "assistant": "#009E73",
    "assistant-ungated": "#D55E00",
}
_SPARE = ("#D55E00", "#332288", "#999933", "#882255", "#555555", "#F0E442")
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

Palette = dict[str, str]


def palette(approaches: Iterable[str]) -> Palette:
    """In the order in which approaches are drawn."""
    present = set(approaches)
    others = sorted(present - _COLOURS.keys())
    known = {name: colour for name, colour in _COLOURS.items() if name in present}
    return known | {name: _SPARE[number % len(_SPARE)] for number, name in enumerate(others)}


@contextmanager
def style() -> Iterator[None]:
    with matplotlib.rc_context(_STYLE), catch_warnings():  # type: ignore[arg-type]
        filterwarnings("ignore", message="Glyph")
        yield


def panels(
    titles: Sequence[str], legend: Palette | None = None, size: tuple[float, float] = (3.9, 3.1), across: int = 3
) -> tuple[Figure, list[Axes]]:
    columns, rows = min(across, len(titles)), math.ceil(len(titles) / across)
    figure = Figure((max(6.5, size[0] * columns), size[1] * rows + 0.4), layout="constrained")
    axes = [figure.add_subplot(rows, columns, number + 1) for number in range(len(titles))]
    for axis, title in zip(axes, titles, strict=True):
        axis.set_title(textwrap.fill(title + " (not a model)" * is_control(title), int(size[0] * 10)), fontsize=10)
    if legend:
        handles = [Patch(color=colour, label=name) for name, colour in legend.items()]
        figure.legend(handles=handles, loc="outside lower center", ncols=min(5, len(handles)), frameon=False)
    return figure, axes


def bars(
    axis: Axes,
    places: Sequence[object],
    colours: Palette,
    values: dict[Any, Any],
    label: str,
) -> None:
    """Grouped bars. A value is a height, alone or with the two ends of its interval."""
    names = [name for name in colours if any((place, name) in values for place in places)]
    width = 0.8 / max(len(names), 2)
    for slot, name in enumerate(names):
        for number, place in enumerate(places):
            if found := values.get((place, name)):
                x = number + (slot - (len(names) - 1) / 2) * width
                axis.bar(x, found[0], width * 0.92, color=colours[name])
                if len(found) > 1:
                    axis.plot([x, x], found[1:], color="#222222", linewidth=0.9)
    words = [f"{place:,}" if isinstance(place, int) else str(place) for place in places]
    slanted = sum(map(len, words)) > 8 * axis.figure.get_figwidth() / axis.get_gridspec().ncols  # type: ignore[union-attr]
    axis.set_xticks(range(len(places)), words, rotation=30 * slanted, ha="right" if slanted else "center")
    axis.set(ylabel=label, xlim=(-0.55, len(places) - 0.45))
    axis.grid(axis="y")


def save(figure: Figure, stem: Path) -> Path:
    figure.savefig(f"{stem}.png", dpi=130)
    figure.set_layout_engine("none")
    figure.savefig(f"{stem}.svg", metadata={"Date": None})
    return Path(f"{stem}.png")
