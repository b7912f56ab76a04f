"""The biomed suite: its approaches, its build notes, and BiomedQA's outcome labels."""

import re
from dataclasses import dataclass

from ehr_pipeline.approaches.approach import Approach, PromptApproach, ToolApproach, Tools
from ehr_pipeline.approaches.controls import REFERENCE, REFUSE
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.builds.manifest import Built
from ehr_pipeline.builds.published import query_limits
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.solutions import is_generated
from ehr_pipeline.scoring.grading import Scorer
from ehr_pipeline.study.suite import Listings, Suite, Task, Traits
from ehr_pipeline.suites.biomed import data_keys, steps
from ehr_pipeline.suites.biomed.questions import bank
from ehr_pipeline.suites.biomed.readers.graphs import facts_of
from ehr_pipeline.suites.biomed.sources import GRAPHS, SourceFiles
from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.workspace.settings import Settings

_WITH_TOOLS = (
    "You answer pharmacology questions from knowledge graphs. Look the facts up with your tools, and do not guess."
)
_ALONE = "You answer pharmacology questions from what you know."
_SCHEMA_ERROR = re.compile(r"Error: .*(Binder exception|Parser exception|Catalog exception|has no argument|is no tool)")


@dataclass(frozen=True)
class _OverGraphs(ToolApproach):
    """An approach whose `data` names the graphs alone, so that new patients make only patient questions stale."""

    data_with_patients: str
    about_patients: frozenset[str]
    """The texts of the questions that are about patients."""

    def parts(self, ask: Ask) -> dict[str, str]:
        parts = super().parts(ask)
        if ask.text in self.about_patients:
            return parts | {"data": self.data_with_patients}
        return parts


def _notes(settings: Settings, built: Built) -> list[str]:
    """Return what the build left out: whole files, rows of files, and questions."""
    unrecognised = built.remembered.get("unrecognised")
    notes = [unrecognised] if unrecognised else []
    for step in GRAPHS.values():
        notes += facts_of(built.folder(settings.workspace, step)).get("notes", [])
    return notes + read_bank(built.folder(settings.workspace, "biomed_questions")).notes


def _open(settings: Settings, built: Built, listings: Listings) -> Task:
    store = Knowledge.open(built.folder(settings.workspace, "knowledge_store"), query_limits(settings))
    found = read_bank(built.folder(settings.workspace, "biomed_questions"))
    about_patients = frozenset(each.question for each in found.questions if data_keys.is_about_patients(each))
    *graphs, medications = (built.folder(settings.workspace, step.name) for step in steps.PARQUET)
    approaches: dict[str, Approach] = {
        name: _OverGraphs(
            settings.prompts.get(name, _WITH_TOOLS),
            Tools.in_memory(toolbox, store),
            data_keys.of_stores(settings.workspace, graphs),
            settings,
            data_keys.of_stores(settings.workspace, [*graphs, medications]),
            about_patients,
        )
        for name, toolbox in steps.TOOLBOX_OF.items()
    }
    approaches["biomed-alone"] = PromptApproach(settings.prompts.get("biomed-alone", _ALONE), None, settings)
    ceilings = dict.fromkeys(steps.TOOLBOX_OF, 1.0)  # a build passes its check only if both give all of the gold
    return Task(found, approaches, bank.SOLUTIONS.solve, is_generated, ceilings, store.graph.close)


def _outcome(question: Question, score: float, failure: str | None, results: list[str]) -> str:
    """Classify a cell with BiomedQA's outcome labels."""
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


_SOLVED = (REFERENCE, REFUSE)

SUITE = Suite(
    name="biomed",
    steps=steps.STEPS,
    checks=[steps.biomed_gold_confirmed],
    tiers=steps.tiers,
    remember=steps.remember,
    has_inputs=lambda build: bool(build.published) or SourceFiles(build).folder.exists(),
    approaches=[
        Traits(
            "biomed-tools",
            "Curated tools over the knowledge graphs.",
            has_tools=True,
            is_curated=True,
            controls=_SOLVED,
        ),
        Traits("biomed-cypher", "The model writes Cypher for the knowledge graphs.", has_tools=True, controls=_SOLVED),
        Traits("biomed-alone", "The model answers from what it knows, with no tools."),
    ],
    open=_open,
    notes=_notes,
    scorer=Scorer(outcome=_outcome),
)
