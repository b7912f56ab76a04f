"""What a variant adds to the prompt: its notes, and the worked examples that are nearest to the question."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.settings.tables import Example

_SHOWN_EXAMPLES = 4
_EXAMPLES = "Other questions, each with what answered it. Follow their conventions, and take no values from them."


@dataclass(frozen=True)
class Guidance:
    """A variant's notes and examples. Every other approach has the empty one."""

    notes: str = ""
    examples: Sequence[Example] = ()

    def __bool__(self) -> bool:
        return bool(self.notes or self.examples)

    @property
    def for_all(self) -> str:
        """The paragraph of notes, for the system prompt."""
        return f"Notes on this data:\n{self.notes}" if self.notes else ""

    def shown_with(self, ask: Ask) -> str:
        """The examples that go before this question."""
        worked = [f"Q: {each.question}\n{each.query}" for each in self._nearest(ask.whole)]
        return "\n\n".join([_EXAMPLES, *worked]) if worked else ""

    def parts(self, ask: Ask) -> dict[str, str]:
        """Its part of a cell's key. An edited example makes stale only the cells that are shown it."""
        return {"notes or examples": digest(self.for_all, self.shown_with(ask))} if self else {}

    def _nearest(self, question: str) -> list[Example]:
        """The examples with the highest TF-IDF cosine similarity to the question. A tie goes to the earlier one."""
        asked = _words(question)
        ranked = sorted(self._vectors, key=lambda each: -math.fsum(each[1].get(word, 0.0) for word in asked))
        return [example for example, _ in ranked[:_SHOWN_EXAMPLES]]

    @cached_property
    def _vectors(self) -> list[tuple[Example, dict[str, float]]]:
        """Each example, with what each of its words adds to the similarity of a question that has that word too."""
        worded = [(example, _words(example.question)) for example in self.examples]
        counts = Counter(word for _, words in worded for word in words)
        weights = {word: math.log(1 + len(worded) / count) ** 2 for word, count in counts.items()}
        lengths = [math.sqrt(math.fsum(weights[word] for word in words)) for _, words in worded]
        return [
            (example, {word: weights[word] / length for word in words})
            for (example, words), length in zip(worded, lengths, strict=True)
        ]


def _words(text: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", text.casefold()))
