"""The benchmark's viewer: from the table of scores to a score's cells, and from a cell to two transcripts."""

from pathlib import Path
from typing import Any

import jinja2
import polars as pl
import streamlit as st

from ehr_pipeline.api.reading import open_plan
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.study import tabulation
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.results import Tally
from ehr_pipeline.web import address, transcripts
from ehr_pipeline.workspace.settings import Settings

NAMES = ("model", "approach", "tier", "show", "category", "cause", "search", "from", "question", "repeat", "beside")
"""What this page keeps in the address."""

_AT_A_TIME = 50
_SHOWN = {
    "all": "All",
    "wrong": "Wrong",
    "right": "Right",
    "unscored": "Not scored",
    "differing": "Where approaches differ",
}
_TEMPLATES = jinja2.Environment(loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")), autoescape=True)


def show(settings: Settings) -> None:
    with open_plan(settings) as plan:
        named = (address.get("model"), address.get("approach"), address.get("tier"))
        chosen = next((each for each in plan.partitions if (each.model, each.approach, str(each.tier)) == named), None)
        if chosen is None:
            if any(named):
                st.warning("The workspace has no cells of that model, approach and tier.")
            _show_scores(_results(plan, plan.partitions))
            return
        cells = _results(plan, [chosen])
        if address.get("question"):
            _show_cell(plan, chosen, cells)
        else:
            _show_partition(plan, chosen, cells)


def _results(plan: Plan, partitions: list[Partition]) -> pl.DataFrame:
    """The cells of these partitions, each with a `cause`: the suite's own word for how it fell short, or else ours."""
    cells = tabulation.results(map(plan.standing, partitions))
    cause = pl.when(pl.col("score").is_null()).then("status").when(pl.col("score") < 1)
    return cells.with_columns(cause=cause.then(pl.coalesce("outcome", "failure")))


def _draw(template: str, **values: Any) -> None:
    st.html(_TEMPLATES.get_template(template).render(link=address.link, is_control=is_control, **values))


def _show_scores(cells: pl.DataFrame) -> None:
    cells = cells.filter((pl.col("status") != "missing").any().over("model", "tier", "approach"))
    if cells.is_empty():
        st.info("There is no cell yet. `ehr run` makes them.")
        return
    st.caption("The share of scored cells that are right. Choose a score for its cells.")
    for (suite,), own in cells.group_by("suite", maintain_order=True):
        rows = own.sort("tier", maintain_order=True).partition_by("model", "tier", as_dict=True)
        _draw("scores.html", suite=suite, rows={place: _tallies(each, "approach") for place, each in rows.items()})


def _tallies(cells: pl.DataFrame, column: str) -> dict[str, Tally]:
    return {name: Tally.of(own) for (name,), own in cells.partition_by(column, as_dict=True).items()}


def _show_partition(plan: Plan, chosen: Partition, cells: pl.DataFrame) -> None:
    categories = _tallies(cells, "category")
    _draw("partition.html", chosen=chosen, back=address.link(**dict.fromkeys(NAMES)), categories=categories)
    columns = st.columns(4)
    paging = ["from"]  # another filter starts again at the first page
    address.choice(columns[0].selectbox, "Cells", "show", list(_SHOWN), "all", paging, format_func=_SHOWN.get)
    for column, name in zip(columns[1:], ("category", "cause"), strict=False):
        options = cells[name].drop_nulls().unique(maintain_order=True).to_list()
        address.choice(column.selectbox, name.capitalize(), name, options, resets=paging, placeholder="Any")
    st.session_state["search"] = address.get("search") or ""
    columns[3].text_input("Words in the question", key="search", on_change=_searched)
    found = _filtered(plan, chosen, cells)
    typed = address.get("from") or ""
    start = int(typed) if typed.isdecimal() and int(typed) < len(found) else 0
    _draw("cells.html", cells=found.slice(start, _AT_A_TIME).to_dicts(), start=start, step=_AT_A_TIME, total=len(found))


def _searched() -> None:
    address.change(**{"search": st.session_state["search"] or None, "from": None})


def _filtered(plan: Plan, chosen: Partition, cells: pl.DataFrame) -> pl.DataFrame:
    """The cells that fit the filters in the address."""
    by_score = {"wrong": pl.col("score") == 0, "right": pl.col("score") == 1, "unscored": pl.col("score").is_null()}
    shown = address.get("show") or "all"
    tests = [by_score.get(shown, pl.lit(True))]
    for name in ("category", "cause"):
        wanted = address.get(name)
        if wanted and wanted in cells[name].to_list():
            tests.append(pl.col(name) == wanted)
    cells = cells.filter(tests)
    if words := address.get("search"):
        text = pl.concat_str("question", "question_id", separator=" ").str.to_lowercase()
        cells = cells.filter(text.str.contains(words.lower(), literal=True))
    if shown == "differing":
        own = [each for each in _rivals(plan, chosen) if (each.model, each.tier) == (chosen.model, chosen.tier)]
        others = _results(plan, own).select("question_id", "repeat", other="score")
        differing = cells.join(others, on=["question_id", "repeat"]).filter(pl.col("score") != pl.col("other"))
        cells = cells.join(differing, on=["question_id", "repeat"], how="semi", maintain_order="left")
    return cells


def _rivals(plan: Plan, chosen: Partition) -> list[Partition]:
    """The suite's other partitions, those of the same model and tier first."""
    suite_of = plan.lineup.suite_of
    others = [each for each in plan.partitions if suite_of[each.approach] is suite_of[chosen.approach]]
    others.remove(chosen)
    return sorted(others, key=lambda each: (each.tier != chosen.tier, each.model != chosen.model))


def _show_cell(plan: Plan, chosen: Partition, cells: pl.DataFrame) -> None:
    question, repeat = address.get("question"), address.get("repeat") or "0"
    is_this = (pl.col("question_id") == question) & (pl.col("repeat").cast(pl.String) == repeat)
    cell = next(iter(cells.filter(is_this).to_dicts()), None)
    listed = _filtered(plan, chosen, cells).select("question_id", "repeat").rows()
    place = listed.index((question, cell["repeat"])) if cell and (question, cell["repeat"]) in listed else None
    _draw("cell.html", cell=cell, listed=listed, place=place)
    if cell is None:
        return
    beside = {}
    for rival in _rivals(plan, chosen):
        standing = plan.standing(rival)
        same = [each for each in standing.cells if (each.question.id, each.repeat) == (question, cell["repeat"])]
        for row in tabulation.table(standing, same).to_dicts():
            beside[f"{rival.model} {rival.approach} {rival.tier}"] = row
    left, right = st.columns(2)
    with left:
        st.selectbox("This cell", [_label(cell)], disabled=True)
        transcripts.show(plan, cell)
    with right:
        if not beside:
            st.info("No other model or approach was asked this question.")
            return
        options = list(beside)
        other = address.choice(
            st.selectbox, "Beside it", "beside", options, options[0], format_func=lambda key: _label(beside[key])
        )
        transcripts.show(plan, beside[other])


def _label(cell: dict[str, Any]) -> str:
    model = f"{cell['model']} (not a model)" if is_control(cell["model"]) else cell["model"]
    return f"{cell['approach']} · {model} · tier {cell['tier']:,}"
