"""Gold is confirmed by running each reference solution on the real stores, before any model is paid."""

import math
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import Any

from ehr_pipeline.questions.question import Question, Solution, Value
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace.errors import RefusalError

_THREADS = 3


@dataclass(frozen=True)
class Solver:
    """One approach's reference solutions, and the toolbox that they call."""

    approach: str
    toolbox: Toolbox
    solve: Callable[[Question], Solution | None]
    curated: bool = False
    """Curated tools need not express every question. They must never give another answer."""


@dataclass(frozen=True)
class Confirmation:
    problems: list[str]
    ceiling: list[str]
    """The ids of the questions that the curated tools cannot answer."""


def confirm(questions: Sequence[Question], solvers: Iterable[Solver], stores: Any) -> Confirmation:
    """Run every solver on every question, and report each answer that is not the gold."""
    trials = [(question, solver) for solver in solvers for question in questions]
    with ThreadPoolExecutor(_THREADS) as pool:
        outcomes = list(pool.map(lambda trial: _run(trial[0], trial[1], stores), trials))
    problems, ceiling = [], []
    for (question, solver), (answer, refusal) in zip(trials, outcomes, strict=True):
        if solver.curated and answer is None:
            if question.answer is not None:
                ceiling.append(question.id)
        elif refusal or not _same(answer, question.answer):
            found = f"is refused ({refusal})" if refusal else f"gives {answer!r}"
            problems.append(f"{question.id}: gold is {question.answer!r}, but {solver.approach} {found}.")
    return Confirmation(problems, ceiling)


def _run(question: Question, solver: Solver, stores: Any) -> tuple[Value, str | None]:
    """Run a question's reference solution. Return its answer and its last refusal, if any."""
    solution = solver.solve(question)
    if solution is None:
        return None, "it has no reference solution"
    refusal = None
    try:
        call = next(solution)
        while True:
            try:
                reply = solver.toolbox.call(stores, call.tool, call.arguments)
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
