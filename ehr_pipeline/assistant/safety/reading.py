"""Finding the table's names among words."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from functools import lru_cache
from typing import TypeVar

from ehr_pipeline.assistant.safety.table import DrugTable, Substance, Words, prose_words

T = TypeVar("T")

LONGEST_NAME = 8


def scan(said: Words, known: Mapping[Words, T]) -> Iterator[tuple[int, int, T]]:
    """The start, end and meaning of the longest known name at each place."""
    at = 0
    while at < len(said):
        longest_first = range(min(len(said), at + LONGEST_NAME), at, -1)
        end = next((end for end in longest_first if said[at:end] in known), None)
        if end:
            yield at, end, known[said[at:end]]
        at = end or at + 1


@lru_cache(maxsize=20_000)
def misspelt(table: DrugTable, word: str) -> tuple[Substance, ...]:
    """The drug that the word nearly spells, if there is one."""
    if not 6 < len(word) < 30:
        return ()
    alike = [name for name in table.drugs if name[0] == word[0] and prose_words(name) not in table.ambiguous]
    return tuple(table.drugs[name] for name in get_close_matches(word, alike, 1, 0.87))
