"""The benchmark's cells: one question, and two approaches' transcripts side by side."""

import streamlit as st

from ehr_pipeline.api.reading import open_plan
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.models.reply import as_text
from ehr_pipeline.runs import tabulation
from ehr_pipeline.settings import Settings


def show(settings: Settings) -> None:
    with open_plan(settings) as plan:
        place_of = {each: (each.model, plan.choice.suite_of[each.approach].name, each.tier) for each in plan.partitions}
        place = st.selectbox("Contestant, suite and tier", list(dict.fromkeys(place_of.values())), format_func=_named)
        chosen = [plan.standing(each) for each in place_of if place_of[each] == place]
        cells = tabulation.results(chosen).filter(repeat=0).drop_nulls("attempt")
        if st.toggle("Only questions on which the approaches differ"):
            differing = cells.group_by("question_id").n_unique()
            cells = cells.join(differing.filter(differing["score"] > 1), on="question_id", how="semi")
        if not len(cells):
            st.info("There is no such cell. `ehr run` makes them.")
            return
        cells = cells.filter(
            question_id=st.selectbox("Question", cells["question_id"].unique(maintain_order=True).to_list())
        )
        st.text(f"{cells['question'][0]}\nGold: {cells['gold'][0]}")
        approaches = cells["approach"].to_list()
        for side, column in enumerate(st.columns(2)):
            approach = column.selectbox(
                "Approach", approaches, min(side, len(approaches) - 1), key=f"side {side} {approaches}"
            )
            cell = cells.filter(approach=approach).row(0, named=True)
            cause = f" ({cell['failure']})" if cell["failure"] else ""
            column.text(f"Score {cell['score']}: {cell['answer'] or cell['detail']}{cause}")
            for _, transcript in plan.ledger.transcripts([cell["attempt"]]):
                for message in transcript["messages"]:
                    with column.expander(message["role"], expanded=message["role"] in ("assistant", "tool")):
                        st.code(as_text(message)[:20_000], language=None, wrap_lines=True)


def _named(place: tuple[str, str, int]) -> str:
    return f"{place[0]}{' (not a model)' * is_control(place[0])}, {place[1]}, {place[2]:,}"
