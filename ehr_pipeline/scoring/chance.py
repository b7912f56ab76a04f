"""What a contestant scores who has no records, but knows which answers are common in the bank."""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean

from ehr_pipeline.questions.question import Question
from ehr_pipeline.scoring import rules
from ehr_pipeline.scoring.answers import written
from ehr_pipeline.scoring.rules import Scores

_COMMONEST = 3
"""How many of the commonest answers are tried as guesses."""


def chance(bank: Iterable[Question], scores: Callable[[Question, str], Scores] = rules.scores) -> dict[str, float]:
    """By question id, the strict score of the best guess for that kind of question. Equally good guesses are averaged.

    Give it the whole bank: within a small sample, the best guess would be fitted to the sample.
    """
    every = list(bank)
    questions = [question for question in every if not question.twin_of]
    sizes = Counter(question.template for question in questions)
    kinds = defaultdict(list)
    found = {}
    for question in questions:
        if sizes[question.template] > 1:
            kinds[question.template, ""].append(question)
        elif question.choices and question.answer is not None:
            found[question.id] = 1 / len(question.choices)
        else:
            kinds[question.category, question.form].append(question)
    for alike in kinds.values():
        trials = [[each.score for each in map(scores, alike, guesses)] for guesses in _ways_to_guess(alike)]
        most = max(map(sum, trials))
        best = [trial for trial in trials if sum(trial) == most]
        found |= {question.id: fmean(trial[index] for trial in best) for index, question in enumerate(alike)}
    # A twin repeats its question's answer, which no guesser could know.
    return found | {twin.id: found[twin.twin_of] for twin in every if twin.twin_of}


def _ways_to_guess(alike: Sequence[Question]) -> list[list[str]]:
    """For each way to guess, its answer to each question. An answer that is right only once is never guessed."""
    answers = Counter(written(question.answer) for question in alike)
    repeated = [answer for answer, count in answers.most_common(_COMMONEST) if count > 1]
    constants = dict.fromkeys([written(None), written([]), *alike[0].choices, *repeated])
    ways = [[constant] * len(alike) for constant in constants]
    offered = [str(question.parameters.get("regimen", "")).split(" + ") for question in alike]
    if any(drugs[0] for drugs in offered):  # the question lists the drugs among which its answer lies
        ways += [[written(drugs) for drugs in offered], [drugs[0] for drugs in offered]]
    return ways
