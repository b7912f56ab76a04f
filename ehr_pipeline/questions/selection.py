"""Taking questions in turn from several groups: templates within a category, and categories within a sample."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable
from itertools import zip_longest
from typing import TypeVar

from ehr_pipeline.questions.question import Question
from ehr_pipeline.workspace.content import digest

T = TypeVar("T")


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
    for turn, members in enumerate(in_turns(ranked, lambda question: question.category)):
        for question in members:
            share_taken = (turn + 0.5) / sizes[question.category]
            priority[question.id] = (turn > 0, share_taken, question.category)
    return sorted(priority, key=priority.__getitem__)


def in_turns(items: list[T], group: Callable[[T], Hashable]) -> list[list[T]]:
    """Interleave the groups: the first item of each, then the second of each, and so on."""
    seen: Counter[Hashable] = Counter()
    turns = defaultdict(list)
    for item in items:
        turns[seen[group(item)]].append(item)
        seen[group(item)] += 1
    return list(turns.values())
