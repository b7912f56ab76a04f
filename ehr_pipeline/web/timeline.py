"""A patient's measurements as plots, and conditions, drugs and allergies as bars."""

from collections import defaultdict

import altair as alt
import polars as pl
import streamlit as st

from ehr_pipeline.assistant import ranges
from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.assistant.items import STATES
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import dated, day
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.web.drawing import KIND, LASTING, TEXT_COLOUR, short

ONGOING = "ongoing"
_TICK = """
    timeFormat(datum.value, hours(datum.value) || minutes(datum.value) ? '%-d %b %H:%M'
        : date(datum.value) > 1 ? '%-d %b %Y' : month(datum.value) ? '%b %Y' : '%Y')"""
"""A tick's label, which is as exact as the tick is."""


def show(assistant: Assistant, chart: Chart) -> None:
    lasting = [(kind, each) for kind in LASTING for each in chart.records(kind)]
    spans = [span(chart, kind, each) for kind, each in lasting if each["start"]]
    numbers = [each for each in chart.records("observation") if isinstance(each["value"], float)]
    plots = series(dated(numbers))
    undated = len(lasting) - len(spans) + len(numbers) - len(dated(numbers))
    if undated == 1:
        st.caption("1 record has no date, and is not drawn.")
    elif undated:
        st.caption(f"{undated} records have no date, and are not drawn.")
    if plots:
        telling = [name for name, labs in plots.items() if _varies(labs)] or list(plots)
        chosen = st.multiselect("Plots", list(plots), telling[:3], max_selections=30)
        for start in range(0, len(chosen), 3):
            for column, name in zip(st.columns(3), chosen[start:], strict=False):
                column.altair_chart(_plot(name, plots[name]), width="stretch")
    if spans:
        st.caption(
            f"An arrow marks what is ongoing when the records end, on {chart.as_of}. A pale bar has ended, and a "
            "question mark means that this is not known. To zoom, pinch, or hold Ctrl and scroll. To move, drag."
        )
        st.altair_chart(_bars(spans), width="stretch")
    if not plots and not spans and not undated:
        st.info("This patient has no conditions, medications or measurements.")


def span(chart: Chart, kind: str, record: Row) -> Row:
    """A record's bar. One whose end is not known, or is before its start, is a dot at its start."""
    start, is_active, died = day(record["start"]), chart.is_active(record), chart.patient["death_date"]
    if is_active:
        end = died or chart.as_of
        stop = "not stopped before death" if died else ONGOING
    else:
        end = day(record["stop"] or start)
        stop = str(end) if record["stop"] else "not known"
    # A browser reads a date with no time as UTC, and would draw it on the day before in America.
    bar = {"kind": kind, "name": record["description"], "from": f"{start}T00:00", "to": f"{max(start, end)}T00:00"}
    return bar | {"start": str(start), "stop": stop, "state": STATES[is_active], "id": record["id"]}


def series(labs: list[Row]) -> dict[str, list[Row]]:
    """The values by the name of their plot, the most telling first. Two concepts or two units never share a plot."""
    kinds = defaultdict(set)
    for lab in labs:
        kinds[lab["description"]].add((concept_key(lab), lab["unit"]))
    plots = defaultdict(list)
    for lab in labs:
        name = lab["description"]
        if len(kinds[name]) > 1:
            name += f" ({concept_key(lab)}, {lab['unit'] or 'no unit'})"
        plots[name].append(lab)

    def rank(name: str) -> tuple[bool, bool, bool, int, str]:
        own = plots[name]
        last = own[-1]
        return not _varies(own), not ranges.abnormality(last), ranges.usual(last) is None, -len(own), name

    return {name: plots[name] for name in sorted(plots, key=rank)}


def _varies(labs: list[Row]) -> bool:
    return len({lab["value"] for lab in labs}) > 1


def _plot(name: str, labs: list[Row]) -> alt.Chart:
    points = pl.DataFrame([{field: lab[field] for field in ("id", "date", "value")} for lab in labs])
    first = labs[0]["value"]
    scale = alt.Scale(zero=False, padding=8) if _varies(labs) else alt.Scale(domain=[first - 1, first + 1])
    value = alt.Y("value:Q", title=labs[-1]["unit"], scale=scale, axis=alt.Axis(format=",~f", tickCount=5))
    title = alt.Title(short(name, 42), fontSize=13)
    line = alt.Chart(points, title=title, height=220).mark_line(point=True)
    time = alt.X("date:T", title=None, scale=alt.Scale(padding=8), axis=alt.Axis(labelExpr=_TICK, labelSeparation=12))
    return line.encode(time, value, tooltip=["date", "value", "id"]).add_params(_zoom())


def _zoom() -> alt.Parameter:
    """Zoom in time. It needs Ctrl, which a pinch sends too, so that the wheel alone still scrolls the page."""
    return alt.selection_interval(bind="scales", encodings=["x"], zoom="wheel![event.ctrlKey]")


def _bars(spans: list[Row]) -> alt.LayerChart:
    """The chart of the bars. A name stands above its bars and not beside them, which leaves a phone room for both."""
    names = list(dict.fromkeys(each["name"] for each in sorted(spans, key=lambda each: each["from"])))
    row = alt.Y("name:N", axis=None, scale=alt.Scale(domain=names))
    tooltip = ["name:N", "start:N", "stop:N", "state:N", "id:N"]
    bars = alt.Chart(pl.DataFrame(spans)).encode(y=row, color=KIND, tooltip=tooltip)
    labels = pl.DataFrame({"name": names, "label": [short(name, 58) for name in names]})
    pale = alt.condition(alt.datum.state == STATES[False], alt.value(0.45), alt.value(1))
    time = alt.X(
        "from:T",
        title=None,
        scale=alt.Scale(padding=16),
        axis=alt.Axis(labelExpr=_TICK, labelSeparation=12, orient="top", grid=True),
    )
    layers = [
        bars.mark_rule(strokeWidth=7, strokeCap="round", yOffset=7)
        .encode(time, x2="to:T", opacity=pale)
        .add_params(_zoom()),
        bars.transform_filter(alt.datum.state == STATES[None])
        .mark_text(text="?", fontWeight="bold", fontSize=14, dx=10, dy=7, clip=True)
        .encode(x="to:T"),
        bars.transform_filter(alt.datum.stop == ONGOING)
        .mark_point(shape="triangle-right", filled=True, size=200, opacity=1, yOffset=7, clip=True)
        .encode(x="to:T"),
        alt.Chart(labels).mark_text(align="left", dy=-6, color=TEXT_COLOUR).encode(y=row, x=alt.value(0), text="label"),
    ]
    return alt.LayerChart(layer=layers).properties(height=32 * len(names) + 80)
