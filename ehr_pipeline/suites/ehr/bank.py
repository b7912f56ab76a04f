"""The suite's generated questions, and their reference solutions."""

from pathlib import Path

from ehr_pipeline import keys
from ehr_pipeline.questions.bank import write_bank
from ehr_pipeline.questions.question import Question, Solution
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.suites.ehr.templates import TEMPLATES
from ehr_pipeline.workspace import Workspace

APPROACHES = ("graph", "graph-cypher", "sql-t2s")
"""The approaches that have reference solutions."""


def build_bank(workspace: Workspace, smallest: Tier, tier: Tier, seed: int) -> Path:
    """The folder of a tier's bank. Questions are chosen on `smallest`, so every tier that contains it has the same."""

    def build(out: Path) -> None:
        from ehr_pipeline.suites.ehr.writing import (
            write_questions,  # imports DuckDB, which reading a bank does not need
        )

        write_bank(write_questions(smallest, tier, seed), out)

    return workspace.store("questions", keys.questions(smallest.digest, tier.digest, seed), build)


def solve(question: Question, approach: str) -> Solution | None:
    """The reference solution, which sees the parameters and never the answer. None if the approach has none."""
    template = TEMPLATES.get(question.template)
    return template.solve(question.parameters, approach) if template and approach in APPROACHES else None


def has_solution(question: Question) -> bool:
    return question.template in TEMPLATES
