"""A patient's graph, timeline and documents. None needs a model."""

import math
from collections import defaultdict

import altair as alt
import polars as pl
import streamlit as st

from ehr_pipeline.assistant import documents as writing
from ehr_pipeline.assistant import items
from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.tools.codes import concept_key
from ehr_pipeline.tools.dates import dated, day
from ehr_pipeline.tools.replies import Row
from ehr_pipeline.tools.terms import KINDS, Kind

_LASTING: tuple[Kind, ...] = ("condition", "medication", "allergy")
_COLOURS = alt.Scale(domain=list(KINDS), range=["#0072B2", "#009E73", "#E69F00", "#56B4E9", "#D55E00"])
_DATES = alt.Axis(format="%b %Y", labelSeparation=12)
_KIND = alt.Color("kind:N", scale=_COLOURS, legend=alt.Legend(orient="top", title=None))


def graph(assistant: Assistant, chart: Chart) -> None:
    """Two arcs of the chart's concepts, so that every label has a line of its own."""
    evidence = st.session_state.get("evidence", {}).get(chart.patient["id"], set())
    cited = {items.item_id(kind, each) for kind in KINDS for each in chart.records(kind) if each["id"] in evidence}
    kinds = st.pills("Show", KINDS, selection_mode="multi", default=["condition", "medication", "allergy"])
    every, links = items.of_chart(chart)
    shown = [item for item in every if item.kind in kinds or item.id in cited]
    if not shown:
        st.info("This patient has no record of those kinds.")
        return
    half, nodes = math.ceil(len(shown) / 2), {}
    for number, item in enumerate(shown):
        side, height = (-1 if number < half else 1), 1 - 2 * (number % half + 0.5) / half
        label = item.text.rpartition(": ")[0]
        place = {
            "x": side * (0.45 + 0.55 * math.sqrt(1 - height**2)),
            "y": height,
            "label": label[:38] + "…" * (len(label) > 38),
        }
        nodes[item.id] = vars(item) | place | {"evidence": item.id in cited}
    edges = [
        {"x": 0.0, "y": 0.0, "x2": n["x"], "y2": n["y"], "link": "record", "lit": n["evidence"]} for n in nodes.values()
    ]
    edges += [
        {"x": nodes[a]["x"], "y": nodes[a]["y"], "x2": nodes[b]["x"], "y2": nodes[b]["y"], "link": kind, "lit": True}
        for a, b, kind in links
        if a in nodes and b in nodes and kind == "given for"
    ]
    x, y = alt.X("x:Q", axis=None).scale(domain=[-2.5, 2.5]), alt.Y("y:Q", axis=None).scale(domain=[-1.03, 1.03])
    points = alt.Chart(pl.DataFrame(list(nodes.values()))).encode(x, y)
    lit = alt.condition("datum.lit", alt.value(0.6), alt.value(0.12))
    layers = [
        alt.Chart(pl.DataFrame(edges))
        .mark_rule(color="#666")
        .encode(x, y, x2="x2", y2="y2", opacity=lit, tooltip="link"),
        points.transform_filter("datum.evidence").mark_circle(size=520, color="#F0E442", opacity=1),
        points.mark_circle(size=130, opacity=1).encode(color=_KIND, tooltip=["text", "source"]).interactive(),
        points.transform_filter("datum.x < 0").mark_text(align="right", dx=-14, color="#888").encode(text="label"),
        points.transform_filter("datum.x > 0").mark_text(align="left", dx=14, color="#888").encode(text="label"),
        alt.Chart(pl.DataFrame({"x": [0], "y": [0]})).mark_circle(size=700, color="#555", opacity=1).encode(x, y),
    ]
    st.caption(
        f"The patient is in the middle. {len(cited)} yellow nodes are the last answer's evidence. Drag or hover."
    )
    st.altair_chart(alt.layer(*layers).properties(height=max(320, 24 * half + 60)), width="stretch")


def timeline(assistant: Assistant, chart: Chart) -> None:
    lasting = [(kind, each) for kind in _LASTING for each in chart.records(kind)]
    spans = [_span(chart, kind, each) for kind, each in lasting if each["start"]]
    numbers = [each for each in chart.records("observation") if isinstance(each["value"], float)]
    labs = _series(dated(numbers))
    undated = len(lasting) - len(spans) + len(numbers) - len(labs)
    if undated:
        st.caption(f"{undated} records have no date, and are not drawn.")
    if labs:
        table = pl.DataFrame(labs, infer_schema_length=None)
        # The values with a unit count first: a laboratory's commonest results are its checks of the sample.
        counts = table.group_by("name").agg(with_unit=pl.col("unit").count(), values=pl.len())
        tests = counts.sort("with_unit", "values", "name", descending=[True, True, False])["name"].to_list()
        chosen = st.multiselect("Plots", tests, tests[:3], max_selections=30)
        for column, name in zip(st.columns(3) * 10, chosen, strict=False):
            own = table.filter(name=name)
            line = alt.Chart(own, title=name[:45], height=220).mark_line(point=True)
            value = alt.Y("value:Q", title=own["unit"][-1]).scale(zero=False)
            column.altair_chart(
                line.encode(alt.X("date:T", title=None, axis=_DATES), value, tooltip=["date", "value", "id"]),
                width="stretch",
            )
    if spans:
        names = alt.Y("name:N", title=None, sort=alt.SortField("start"), axis=alt.Axis(labelLimit=320))
        bars = alt.Chart(pl.DataFrame(spans), height=alt.Step(20)).mark_rule(strokeWidth=9, strokeCap="round")
        encoded = bars.encode(
            alt.X("start:T", title=None, axis=_DATES),
            names,
            x2="stop:T",
            color=_KIND,
            tooltip=["name", "start", "stop", "id"],
        )
        st.altair_chart(encoded, width="stretch")
    if not labs and not spans and not undated:
        st.info("This patient has no conditions, medications or measurements.")


def _span(chart: Chart, kind: str, record: Row) -> Row:
    """A record's bar. One whose end is not known, or is before its start, is a dot at its start."""
    start = day(record["start"])
    end = (chart.patient["death_date"] or chart.as_of) if chart.is_active(record) else start
    stop = max(start, day(record["stop"] or end))
    return {"kind": kind, "name": record["description"], "start": start, "stop": stop, "id": record["id"]}


def _series(labs: list[Row]) -> list[Row]:
    """The values, each with the name of its plot. Values of two concepts or in two units never share a plot."""
    plots = defaultdict(set)
    for lab in labs:
        plots[lab["description"]].add((concept_key(lab), lab["unit"]))
    points = []
    for lab in labs:
        name = lab["description"]
        if len(plots[name]) > 1:
            name += f" ({concept_key(lab)}, {lab['unit'] or 'no unit'})"
        points.append({field: lab[field] for field in ("id", "date", "value", "unit")} | {"name": name})
    return points


def documents(assistant: Assistant, chart: Chart) -> None:
    own = assistant.settings.document_templates
    kind = st.radio("Document", writing.kinds(own), horizontal=True)
    text = writing.write(kind, chart, assistant.gate, own)
    st.download_button("Download", text, f"{kind}.md")
    st.code(text, language="markdown", wrap_lines=True)
