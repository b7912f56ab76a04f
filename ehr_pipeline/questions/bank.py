"""A bank of questions, and the folder in which a suite's build stores it."""

import json
from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ehr_pipeline.questions.question import Question

_NOT_ASKED = "Not asked, because "
_PREVIEWED = 8
_TUPLES = ("supporting_ids", "choices", "expected_tools", "graphs", "obstacles", "earlier")
"""The fields of a question that JSON turns into lists."""


@dataclass(frozen=True)
class Bank:
    """A suite's questions at one tier, with what a reader of the results should know of them."""

    questions: list[Question]
    notes: list[str]
    """Sentences that say which templates are not asked and which categories are short, and why."""

    def __add__(self, other: "Bank") -> "Bank":
        return Bank(self.questions + other.questions, self.notes + other.notes)

    def facts(self) -> dict[str, Any]:
        """What Dagster shows of the bank. Unlike other notes, `not_asked` cannot quote a record."""
        asked = [question for question in self.questions if not question.twin_of]
        return {
            "questions": len(asked),
            "categories": dict(Counter(question.category for question in asked)),
            "templates": dict(Counter(question.template for question in asked)),
            "not_asked": [note for note in self.notes if note.startswith(_NOT_ASKED)],
            "notes": self.notes,
            "preview": [{"id": each.id, "question": each.question} for each in asked[:: len(asked) // _PREVIEWED + 1]],
        }


def not_asked(reasons: Mapping[str, str]) -> list[str]:
    """Return a note for each reason, which names the templates that are left out for it."""
    by_reason = defaultdict(list)
    for template, reason in reasons.items():
        by_reason[reason].append(template)
    return [f"{_NOT_ASKED}{reason}: {', '.join(names)}." for reason, names in by_reason.items()]


def write_bank(bank: Bank, folder: Path) -> None:
    lines = (json.dumps(vars(question)) + "\n" for question in bank.questions)
    (folder / "questions.jsonl").write_text("".join(lines), encoding="utf-8")
    (folder / "notes.json").write_text(json.dumps(bank.notes), encoding="utf-8")


def read_bank(folder: Path) -> Bank:
    rows = map(json.loads, (folder / "questions.jsonl").read_bytes().splitlines())
    questions = [Question(**row | {name: tuple(row[name]) for name in row.keys() & _TUPLES}) for row in rows]
    return Bank(questions, json.loads((folder / "notes.json").read_bytes()))
