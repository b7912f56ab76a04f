"""What the patient's graph and timeline draw alike."""

import altair as alt

from ehr_pipeline.terminology.words import TAG
from ehr_pipeline.tools.terms import KINDS, Kind

LASTING: tuple[Kind, ...] = ("condition", "medication", "allergy")
TEXT_COLOUR = "#70757f"
"""A grey that can be read on the light theme and on the dark."""
KIND = alt.Color(
    "kind:N",
    scale=alt.Scale(domain=list(KINDS), range=["#0072B2", "#009E73", "#E69F00", "#56B4E9", "#D55E00"]),
    legend=alt.Legend(orient="top", title=None, columns=alt.ExprRef("width < 500 ? 3 : 5")),
)


def short(name: str, length: int) -> str:
    """The name without SNOMED CT's tag, and cut to this length."""
    name = TAG.sub("", name)
    return name if len(name) <= length else name[: length - 1] + "…"
