"""The suite's generated questions, and their reference solutions."""

from pathlib import Path

from ehr_pipeline.questions.bank import write_bank
from ehr_pipeline.questions.solutions import Solutions
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.suites.ehr.templates import TEMPLATES
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.folder import Workspace

SOLUTIONS = Solutions(TEMPLATES, {"graph": "tools", "graph-cypher": "cypher", "sql-t2s": "sql", "hybrid": "sql"})


def build_bank(workspace: Workspace, smallest: Tier, tier: Tier, seed: int) -> Path:
    """The folder of a tier's bank. Questions are chosen on `smallest`, so every tier that contains it has the same."""

    def build(out: Path) -> None:
        # This imports DuckDB, which reading a bank does not need.
        from ehr_pipeline.suites.ehr.writing import write_questions

        write_bank(write_questions(smallest, tier, seed), out)

    return workspace.store("questions", keys.questions(smallest.digest, tier.digest, seed), build)
