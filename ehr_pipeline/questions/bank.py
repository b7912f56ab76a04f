"""A bank of questions, as the folder that a suite builds and the harness reads."""

import json
from dataclasses import dataclass
from pathlib import Path

from ehr_pipeline.questions.question import Question, read_lines, write_lines


@dataclass(frozen=True)
class Bank:
    questions: list[Question]
    notes: list[str]
    """Which categories are short, and why."""


def write_bank(bank: Bank, folder: Path) -> None:
    write_lines(bank.questions, folder / "questions.jsonl")
    (folder / "notes.json").write_text(json.dumps(bank.notes), encoding="utf-8")


def read_bank(folder: Path) -> Bank:
    return Bank(read_lines(folder / "questions.jsonl"), json.loads((folder / "notes.json").read_bytes()))
