"""A bank of questions, and the folder in which a suite's build stores it."""

import json
from dataclasses import asdict, dataclass, field
from pathlib import Path

from ehr_pipeline.questions.question import Question


@dataclass(frozen=True)
class Bank:
    """A suite's questions at one tier, with what a reader of the results should know of them."""

    questions: list[Question]
    notes: list[str]
    """Sentences that say which templates are not asked and which categories are short, and why."""
    not_asked: dict[str, str] = field(default_factory=dict)
    """Why the data cannot support a template, by the template's name."""


def write_bank(bank: Bank, folder: Path) -> None:
    lines = (json.dumps(asdict(question)) + "\n" for question in bank.questions)
    (folder / "questions.jsonl").write_text("".join(lines), encoding="utf-8")
    (folder / "notes.json").write_text(json.dumps(bank.notes), encoding="utf-8")
    (folder / "not_asked.json").write_text(json.dumps(bank.not_asked), encoding="utf-8")


def read_bank(folder: Path) -> Bank:
    """Read the bank that `write_bank` stored. A bank of the first release has no `not_asked.json`."""
    not_asked_file = folder / "not_asked.json"
    not_asked = json.loads(not_asked_file.read_bytes()) if not_asked_file.exists() else {}
    notes = json.loads((folder / "notes.json").read_bytes())
    lines = (folder / "questions.jsonl").read_bytes().splitlines()
    return Bank(list(map(_parse_question, lines)), notes, not_asked)


def _parse_question(line: bytes) -> Question:
    fields = json.loads(line)
    for name in ("supporting_ids", "choices", "expected_tools", "graphs", "obstacles", "earlier"):
        fields[name] = tuple(fields.get(name, ()))  # JSON has only lists
    return Question(**fields)
