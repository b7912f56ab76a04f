"""A suite's reference solutions. Running them on the real stores confirms the gold, before any model is paid."""

import math
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import product
from typing import Any

from ehr_pipeline.questions.own import DECIMALS
from ehr_pipeline.questions.question import Question, Solution, Value
from ehr_pipeline.questions.template import Language, Template
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace.errors import RefusalError

_THREADS = 3


def is_generated(question: Question) -> bool:
    """Whether a template made the question. A user's own may bear a template's name, but has none of its parameters."""
    return bool(question.parameters.keys() - {DECIMALS})


@dataclass(frozen=True)
class Mismatch:
    """A reference solution that does not give the gold."""

    question: Question
    approach: str
    answer: Value
    refusal: str | None

    def __str__(self) -> str:
        found = f"is refused ({self.refusal})" if self.refusal else f"gives {self.answer!r}"
        return f"{self.question.id}: gold is {self.question.answer!r}, but {self.approach} {found}."


@dataclass(frozen=True)
class Solutions:
    templates: Mapping[str, Template]
    languages: Mapping[str, Language]
    """For each approach that has reference solutions, which of a template's it follows."""

    def solve(self, question: Question, approach: str) -> Solution | None:
        """Return the reference solution, if there is one. It sees the parameters and never the answer."""
        template, language = self.templates.get(question.template), self.languages.get(approach)
        if template and language and is_generated(question):
            return template.solve(question.parameters, language)
        return None

    def confirm(self, questions: Sequence[Question], toolboxes: Mapping[str, Toolbox], stores: Any) -> list[Mismatch]:
        """Run each question's solution in each approach of `toolboxes`, and return those that miss the gold."""

        def run(question: Question, approach: str) -> Mismatch | None:
            answer, refusal = _run(self.solve(question, approach), toolboxes[approach], stores)
            is_right = not refusal and _same(answer, question.answer)
            return None if is_right else Mismatch(question, approach, answer, refusal)

        # The approaches take turns, so that their engines, each in a process of its own, work at the same time.
        with ThreadPoolExecutor(_THREADS) as pool:
            return list(filter(None, pool.map(lambda trial: run(*trial), product(questions, toolboxes))))


def _run(solution: Solution | None, toolbox: Toolbox, stores: Any) -> tuple[Value, str | None]:
    """Run a reference solution. Return its answer and its last refusal, if any."""
    if solution is None:
        return None, "it has no reference solution"
    refusal = None
    try:
        call = next(solution)
        while True:
            try:
                reply = toolbox.call(stores, call.tool, call.arguments)
            except RefusalError as error:
                refusal = str(error)
                reply = {"error": refusal}
            call = solution.send(reply)
    except StopIteration as done:
        return done.value, refusal
    except (LookupError, ValueError) as error:  # its rule was not given the rows that the gold rests on
        return f"no result ({error!r})", None


def _same(found: Value, gold: Value) -> bool:
    if isinstance(found, float) and isinstance(gold, float):
        return math.isclose(found, gold, abs_tol=2e-4)  # both are rounded to four places
    return found == gold
