"""Which questions a variant has learnt from. It is never asked those, under any id or wording that we can tell."""

import re
from collections.abc import Collection, Iterable, Sequence

from ehr_pipeline.questions.question import Question
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.settings.tables import Example


def fingerprint(text: str) -> str:
    """A hash of a question or a query, whatever its case, its spacing and its last punctuation mark."""
    return digest(re.sub(r"\s", "", text.casefold()).rstrip("?.;"))[:10]


def fingerprints(question: Question) -> set[str]:
    """Two questions that share one of these are the same: in their words, their gold query, or their id and gold."""
    texts = [question.whole, question.parameters.get("gold_sql"), f"{question.id} {question.answer}"]
    return set(map(fingerprint, filter(None, texts)))


def of_examples(examples: Iterable[Example]) -> set[str]:
    return {fingerprint(text) for example in examples for text in (example.question, example.query)}


def among(questions: Sequence[Question], known: Collection[str]) -> set[str]:
    """The ids of the questions that have one of these fingerprints, and of their plain twins."""
    ids = {question.id for question in questions if not fingerprints(question).isdisjoint(known)} if known else set()
    return ids | {question.id for question in questions if question.twin_of in ids}
