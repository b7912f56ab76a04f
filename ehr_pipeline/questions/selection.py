"""Choose which candidates are asked. They are ordered by hash, so one changed record changes few questions."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable
from itertools import zip_longest
from typing import TYPE_CHECKING, TypeVar

from ehr_pipeline.questions.question import Question
from ehr_pipeline.workspace.content import digest

if TYPE_CHECKING:
    from ehr_pipeline.questions.gold import Candidate

T = TypeVar("T")

LIST_SIZES = range(2, 13)


def worth_asking(candidate: "Candidate") -> bool:
    """Whether a candidate's answer makes a good question.

    A list must be neither one item nor a page of them. A number must not be zero, of which 10% means nothing.
    """
    if isinstance(candidate.answer, list):
        return len(candidate.answer) in LIST_SIZES and not any(";" in item for item in candidate.answer)
    return candidate.answer not in (None, 0)


def queue(candidates: Iterable["Candidate"], seed: int) -> list["Candidate"]:
    """Order one template's candidates round-robin by answer, so that no answer repeats before all have appeared.

    The commonest label stops one turn after all others have run out, so guessing it does not pay.
    """
    ranked = sorted(candidates, key=lambda candidate: digest(seed, candidate.template.name, candidate.identity))
    turns = _turns(ranked, lambda candidate: str(candidate.answer))
    if ranked and ranked[0].template.form == "label" and ranked[0].answer is not None:
        turns_with_several_labels = sum(len(turn) > 1 for turn in turns)
        turns = turns[: turns_with_several_labels + 1]
    return [candidate for turn in turns for candidate in turn]


def share_out(queues: list[list[T]], count: int) -> list[T]:
    """Take up to `count` items round-robin from the queues. The others fill in for one that runs out."""
    return [item for turn in zip_longest(*queues) for item in turn if item is not None][:count]


def sample(questions: list[Question], n: int, seed: int) -> list[Question]:
    """Return a sample of up to `n` questions, stratified by category, in order. A larger one contains a smaller."""
    chosen = set(draw(questions, seed)[:n])
    return [question for question in questions if question.id in chosen]


def draw(questions: list[Question], seed: int) -> list[str]:
    """Return the questions' ids in sampling order."""
    sizes = Counter(question.category for question in questions)
    ranked = sorted(questions, key=lambda question: digest(seed, question.id))
    # Each category gives one question first. The rest are shared out in proportion to the categories' sizes, by
    # Sainte-Laguë's method, which never drops a question as the sample grows.
    priority = {}
    for turn, members in enumerate(_turns(ranked, lambda question: question.category)):
        for question in members:
            share_taken = (turn + 0.5) / sizes[question.category]
            priority[question.id] = (turn > 0, share_taken, question.category)
    return sorted(priority, key=priority.__getitem__)


def _turns(items: list[T], group: Callable[[T], Hashable]) -> list[list[T]]:
    """Interleave the groups: the first item of each, then the second of each, and so on."""
    seen: Counter[Hashable] = Counter()
    turns = defaultdict(list)
    for item in items:
        turns[seen[group(item)]].append(item)
        seen[group(item)] += 1
    return list(turns.values())
