"""The `biomed` suite: pharmacology questions, by curated tools, by Cypher, or by the model alone."""

import re
from collections.abc import Callable
from typing import Any

from ehr_pipeline.approaches.approach import Approach, PromptApproach, ToolApproach, Tools
from ehr_pipeline.builds.manifest import Builds, open_knowledge, published_suite, suite_folder
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.runs.suite import Arena, Suite
from ehr_pipeline.settings import Settings
from ehr_pipeline.suites.biomed.questions import bank
from ehr_pipeline.suites.biomed.steps import TOOLBOX_OF

_WITH_TOOLS = (
    "You answer pharmacology questions from knowledge graphs. Look the facts up with your tools, and do not guess."
)
_ALONE = "You answer pharmacology questions from what you know."
_SCHEMA_ERROR = re.compile(r"Error: .*(Binder exception|Parser exception|Catalog exception|has no argument|is no tool)")


def _open(settings: Settings, builds: Builds, size: int, seen: Callable[[str], dict[str, Any]]) -> Arena:
    store = open_knowledge(settings)
    approaches: dict[str, Approach] = {
        name: ToolApproach(
            settings.prompts.get(name, _WITH_TOOLS),
            Tools.in_memory(toolbox, store),
            store.graph.path.parent.name,
            settings,
        )
        for name, toolbox in TOOLBOX_OF.items()
    }
    approaches["biomed-alone"] = PromptApproach(settings.prompts.get("biomed-alone", _ALONE), None, settings)
    found = read_bank(suite_folder(settings.workspace, "biomed", "questions"))
    ceilings = dict.fromkeys(TOOLBOX_OF, 1.0)  # or it would not be built
    return Arena(found.questions, approaches, bank.solve, bank.has_solution, store.graph.close, found.notes, ceilings)


def _outcome(question: Question, score: float, failure: str | None, results: list[str]) -> str:
    """BiomedQA's kinds of failure."""
    if score == 1:
        return "correct empty" if question.answer == [] else "correct"
    if failure == "query error" and _SCHEMA_ERROR.match(results[-1]):
        return "schema mismatch"
    if failure in ("query error", "empty result"):
        return "data mismatch"
    if score or failure == "evidence misread":
        return "imprecise"
    if failure in ("protocol", "needless refusal"):
        return "no answer"
    return "invented" if failure == "invented answer" else "missed"


SUITE = Suite(
    name="biomed",
    approaches=lambda settings: (*TOOLBOX_OF, "biomed-alone"),
    with_reference=bank.APPROACHES,
    curated="biomed-tools",
    tiers=lambda settings, builds: sorted(builds.tiers)[:1] if published_suite(settings.workspace, "biomed") else [],
    open=_open,
    outcome=_outcome,
)
