"""The suite's generated questions, and their reference solutions."""

from pathlib import Path

from ehr_pipeline.questions.bank import write_bank
from ehr_pipeline.questions.question import Question, Solution
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.suites.ehr.approaches import solved_as
from ehr_pipeline.suites.ehr.templates import TEMPLATES
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.folder import Workspace


def build_bank(workspace: Workspace, smallest: Tier, tier: Tier, seed: int) -> Path:
    """The folder of a tier's bank. Questions are chosen on `smallest`, so every tier that contains it has the same."""

    def build(out: Path) -> None:
        # This imports DuckDB, which reading a bank does not need.
        from ehr_pipeline.suites.ehr.writing import write_questions

        write_bank(write_questions(smallest, tier, seed), out)

    return workspace.store("questions", keys.questions(smallest.digest, tier.digest, seed), build)


def solve(question: Question, approach: str) -> Solution | None:
    """The reference solution, which sees the parameters and never the answer. None if the approach has none."""
    template, solved = TEMPLATES.get(question.template), solved_as(approach)
    return template.solve(question.parameters, solved) if template and solved else None


def has_solution(question: Question) -> bool:
    return question.template in TEMPLATES
