"""A bank of questions, as the folder that a suite builds and the harness reads."""

import json
from dataclasses import dataclass, field
from pathlib import Path

from ehr_pipeline.questions.question import Question, read_lines, write_lines


@dataclass(frozen=True)
class Bank:
    questions: list[Question]
    notes: list[str]
    """In sentences: which templates are not asked and which categories are short, and why."""
    not_asked: dict[str, str] = field(default_factory=dict)
    """Why the data cannot support a template, by the template's name."""


def write_bank(bank: Bank, folder: Path) -> None:
    write_lines(bank.questions, folder / "questions.jsonl")
    (folder / "notes.json").write_text(json.dumps(bank.notes), encoding="utf-8")
    (folder / "not_asked.json").write_text(json.dumps(bank.not_asked), encoding="utf-8")


def read_bank(folder: Path) -> Bank:
    """A bank of the first release has no list of the templates that are not asked."""
    listed = folder / "not_asked.json"
    not_asked = json.loads(listed.read_bytes()) if listed.exists() else {}
    return Bank(read_lines(folder / "questions.jsonl"), json.loads((folder / "notes.json").read_bytes()), not_asked)
