"""The questions that a run is narrowed to, by their file, their category or their ids."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from ehr_pipeline.questions import own
from ehr_pipeline.questions.question import Question
from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.settings import Settings


@dataclass(frozen=True)
class QuestionFilter:
    """The conditions on a run's questions. A question must meet each kind of condition that is given."""

    in_files: frozenset[str] | None
    """The ids of the questions in the named files."""
    categories: Sequence[str]
    ids: Sequence[str]

    @classmethod
    def of(cls, settings: Settings) -> Self | None:
        """What the settings select, or None if they leave every question in."""
        if not (settings.questions or settings.categories or settings.question_ids or settings.twins):
            return None
        in_files = frozenset(entry.fields["id"] for entry in own.read_entries(settings.questions))
        if settings.questions and not in_files:
            raise EhrError(f"{settings.questions[0]} holds no question. Write one under its header.")
        return cls(in_files or None, settings.categories, settings.question_ids)

    def holds(self, question: Question) -> bool:
        """Whether the question is chosen. One that is asked only on request must be named by its id or its file."""
        if self.in_files is not None and question.id not in self.in_files:
            return False
        if self.categories and _plain(question.category) not in map(_plain, self.categories):
            return False
        if self.ids:
            return question.id in self.ids
        return self.in_files is not None or not question.on_request

    def require_found(self, questions: Sequence[Question]) -> None:
        """Refuse a name that matches none of these questions, since a run without it would look complete."""
        categories = sorted({question.category for question in questions})
        for name in self.categories:
            if _plain(name) not in map(_plain, categories):
                raise EhrError(f"The chosen suites have no category {name!r}. {suggestion(name, categories)}")
        if unknown := set(self.ids) - {question.id for question in questions}:
            raise EhrError(f"The chosen suites have no question {min(unknown)!r}. `ehr questions` lists the ids.")
        held = {question.id for question in questions if self.holds(question)}
        if excluded := set(self.ids) - held:
            raise EhrError(f"The question {min(excluded)!r} is not of the chosen file or category. Choose it alone.")
        if not held:
            raise EhrError("The chosen suites have no question of this file and category. Choose more widely.")


def _plain(category: str) -> str:
    return category.strip().lower().replace("_", "-").replace(" ", "-")
