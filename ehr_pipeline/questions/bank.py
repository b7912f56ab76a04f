"""The bank as the harness sees it: build it, read it, and solve a question by its reference solution."""

import inspect
import json
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from ehr_pipeline.content import digest, file_digest
from ehr_pipeline.questions.question import Question, Solution, read_lines, write_lines
from ehr_pipeline.questions.templates import TEMPLATES
from ehr_pipeline.workspace import Workspace

if TYPE_CHECKING:
    from ehr_pipeline.records.tiers import Tier

APPROACHES = ("graph", "graph-cypher", "sql-t2s")
"""The approaches that have reference solutions."""

_PACKAGE = Path(__file__).parent


@dataclass(frozen=True)
class Bank:
    questions: list[Question]
    notes: list[str]
    """Which categories are short, and why."""


def build_bank(workspace: Workspace, smallest: "Tier", tier: "Tier", seed: int) -> Path:
    """The folder of a tier's bank. Questions are chosen on `smallest`, so every tier that contains it has the same."""

    def build(out: Path) -> None:
        from ehr_pipeline.questions.writing import write_questions  # imports DuckDB, which reading a bank does not need

        questions, notes = write_questions(smallest, tier, seed)
        write_bank(Bank(questions, notes), out)

    return workspace.store("questions", digest(smallest.digest, tier.digest, seed, source_version()), build)


def write_bank(bank: Bank, folder: Path) -> None:
    write_lines(bank.questions, folder / "questions.jsonl")
    (folder / "notes.json").write_text(json.dumps(bank.notes), encoding="utf-8")


def read_bank(folder: Path) -> Bank:
    return Bank(read_lines(folder / "questions.jsonl"), json.loads((folder / "notes.json").read_bytes()))


def solve(question: Question, approach: str) -> Solution | None:
    """The reference solution, which sees the parameters and never the answer. None if the approach has none."""
    template = TEMPLATES.get(question.template)
    return template.solve(question.parameters, approach) if template and approach in APPROACHES else None


def solution_version(question: Question) -> str:
    """Changes whenever the question's reference solutions do."""
    return _template_version(question.template)


@cache
def source_version() -> str:
    """Changes with any file of this package, so that an edited template builds a new bank."""
    return digest(sorted(file_digest(path) for path in _PACKAGE.rglob("*.py")))


@cache
def _template_version(name: str) -> str:
    template = TEMPLATES.get(name)
    if template is None:
        return ""
    files = {Path(inspect.getfile(function)) for function in (template.tools, template.conclude) if function}
    files |= {_PACKAGE / shared for shared in ("template.py", "chart.py", "terms.py")}
    return digest(template.form, template.sql, template.cypher, sorted(map(file_digest, files)))
