"""A patient's concepts as a graph, with those that the last answer cites lit."""

import math

import altair as alt
import polars as pl
import streamlit as st

from ehr_pipeline.assistant import items
from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.terms import KINDS
from ehr_pipeline.web import conversations
from ehr_pipeline.web.drawing import KIND, LASTING, TEXT_COLOUR, short


def show(assistant: Assistant, chart: Chart) -> None:
    thread = conversations.opened(assistant)
    answer = thread.turns[-1][1] if thread and thread.turns and thread.patient == chart.patient["id"] else None
    kinds = st.pills("Show", KINDS, selection_mode="multi", default=list(LASTING))
    nodes = [each for each in _nodes(chart, answer.cited if answer else []) if each["kind"] in kinds or each["cited"]]
    if not nodes:
        st.info("This patient has no record of those kinds.")
        return
    lit = [each["name"] for each in nodes if each["cited"]]
    st.caption(
        "The grey point is the patient. A hollow point has ended, and a diamond's end is not known. "
        "A darker line joins a drug to its reason."
    )
    if lit:
        st.text(f"Lit, as the last answer cites them: {'; '.join(lit)}")
    links = [(a, b) for a, b, kind in items.of_chart(chart)[1] if kind == "given for"]
    # Both are drawn, and the style sheet shows the one that fits the window.
    st.container(key="wide").altair_chart(_drawn(nodes, links, sides=2), width="stretch")
    st.container(key="narrow").altair_chart(_drawn(nodes, links, sides=1), width="stretch")


def _nodes(chart: Chart, cited: list[str]) -> list[Row]:
    """A node for each concept of the chart, ordered by kind. Within a kind, those that have ended come last."""
    nodes = []
    for kind in KINDS:
        own = [
            {
                "id": key,
                "kind": kind,
                "name": records[-1]["description"],
                "state": items.state(chart, kind, records),
                "has_ended": kind in LASTING and chart.any_active(records) is False,
                "is_unknown": kind in LASTING and chart.any_active(records) is None,
                "cited": any(record["id"] in cited for record in records),
            }
            for key, records in items.by_concept(chart, kind).items()
        ]
        nodes += sorted(own, key=lambda node: (node["has_ended"], node["is_unknown"]))
    return nodes


def _drawn(nodes: list[Row], links: list[tuple[str, str]], sides: int) -> alt.LayerChart:
    """The graph with its nodes on one arc or on two, so that every label has a line of its own."""
    rows, placed = math.ceil(len(nodes) / sides), {}
    for number, node in enumerate(nodes):
        side = -1 if sides == 2 and number < rows else 1
        height = 1 - 2 * (number % rows + 0.5) / rows
        ending = " (not known)" if node["is_unknown"] else ""
        if node["has_ended"]:
            ending = " (stopped)" if node["kind"] == "medication" else " (ended)"
        label = short(node["name"], (50 if sides == 2 else 42) - len(ending)) + ending
        placed[node["id"]] = node | {"x": side * (0.45 + 0.55 * math.sqrt(1 - height**2)), "y": height, "label": label}
    edges = [
        {"x": 0.0, "y": 0.0, "x2": each["x"], "y2": each["y"], "is_dark": each["cited"]} for each in placed.values()
    ]
    edges += [
        {"x": placed[a]["x"], "y": placed[a]["y"], "x2": placed[b]["x"], "y2": placed[b]["y"], "is_dark": True}
        for a, b in links
        if a in placed and b in placed
    ]
    x = alt.X("x:Q", axis=None).scale(domain=[-3.2, 3.2] if sides == 2 else [-0.2, 5.2], nice=False)
    y = alt.Y("y:Q", axis=None).scale(domain=[-1.02, 1.02], nice=False)
    points = alt.Chart(pl.DataFrame(list(placed.values()))).encode(x, y)
    tooltip = ["name:N", "state:N"]
    faint = alt.condition("datum.has_ended", alt.value(0.7), alt.value(1))
    labels = points.encode(text="label", opacity=faint)
    shade = alt.condition("datum.is_dark", alt.value(0.5), alt.value(0.12))
    layers = [
        alt.Chart(pl.DataFrame(edges))
        .mark_rule(color="#666", aria=False)
        .encode(x, y, x2="x2", y2="y2", opacity=shade),
        points.transform_filter("datum.cited")
        .mark_circle(size=520, color="#F0E442", opacity=1)
        .encode(tooltip="cited"),
        points.transform_filter("!datum.has_ended && !datum.is_unknown")
        .mark_circle(size=150, opacity=1)
        .encode(color=KIND, tooltip=tooltip),
        points.transform_filter("datum.has_ended").mark_point(size=90, opacity=1).encode(color=KIND, tooltip=tooltip),
        points.transform_filter("datum.is_unknown")
        .mark_point(shape="diamond", size=120, opacity=1)
        .encode(color=KIND, tooltip=tooltip),
        labels.transform_filter("datum.x < 0").mark_text(align="right", dx=-14, color=TEXT_COLOUR),
        labels.transform_filter("datum.x > 0").mark_text(align="left", dx=14, color=TEXT_COLOUR),
        alt.Chart(pl.DataFrame({"x": [0], "y": [0]})).mark_circle(size=500, color="#555", opacity=1).encode(x, y),
    ]
    return alt.LayerChart(layer=layers).properties(height=max(240, 24 * rows + 70))
