"""Texts ranked by embeddings and by full-text search, with the two rankings fused."""

import re
import sqlite3
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from contextlib import closing
from typing import NamedTuple, TypeVar

T = TypeVar("T")

_DAMPING = 60
"""The constant of reciprocal rank fusion (Cormack, Clarke and Büttcher, 2009)."""
_STOP_WORDS = frozenset(
    """a about an and any are as at be been by did do does ever for from had has have he her his how in is it many of
    on or s she that the their there they this to was were what when which who with""".split()  # noqa: SIM905
)
_WORD = re.compile(r"[^\W_]+(?:[.-][^\W_]+)*")
_SHORTEST_PASSAGE, _LONGEST_PASSAGE = 200, 800
"""The limits of a passage, in characters. MiniLM was trained on texts of up to 128 tokens."""
_BREAKS = (r"(?<=[.!?])\s+", r"\n|(?<=[;,])\s+", r"\s+")


class Hit(NamedTuple):
    place: int
    """The text's index among those that were ranked."""
    has_words: bool
    """Whether the full-text search found the text too."""


def fused(
    query: str,
    texts: Sequence[str],
    similarity: Callable[[str, Sequence[str]], list[float]],
    gists: Sequence[str] | None = None,
    phrases: Sequence[str] | None = None,
) -> list[Hit]:
    """Every text, the best first, and of two equal ones the earlier.

    `gists` are embedded in place of the texts. The full-text search looks for `phrases`, or else for the query's words.
    """
    if not texts:
        return []
    cosines = similarity(query, gists or texts)
    by_meaning = sorted(range(len(texts)), key=lambda place: -round(cosines[place], 4))
    by_words = _by_bm25(search_words(query) if phrases is None else phrases, texts)
    scores = reciprocal_ranks([by_meaning, by_words])
    found = set(by_words)
    return [Hit(place, place in found) for place in sorted(scores, key=lambda place: (-scores[place], place))]


def reciprocal_ranks(rankings: Iterable[Sequence[T]]) -> dict[T, float]:
    """Return each item's score by reciprocal rank fusion, in the order in which the rankings first name the items."""
    scores: dict[T, float] = defaultdict(float)
    for ranking in rankings:
        for rank, item in enumerate(ranking, start=1):
            scores[item] += 1 / (_DAMPING + rank)
    return scores


def search_words(query: str) -> list[str]:
    """The words worth looking for. A date or a code is one word."""
    return [word for word in _WORD.findall(query) if word.lower() not in _STOP_WORDS]


def quoted(phrase: str) -> str:
    """A phrase as SQLite's and PostgreSQL's searches take one, with no sign that either would read as an operator."""
    return f'"{" ".join(_WORD.findall(phrase))}"'


def passages(text: str) -> list[str]:
    """A note in pieces that are short enough to embed. They end with a paragraph or a sentence where they can."""
    found: list[str] = []
    for paragraph in re.split(r"\n\s*\n", text):
        for number, piece in enumerate(filter(None, map(_on_one_line, _pieces(paragraph, _BREAKS)))):
            goes_on = found and (number or len(found[-1]) < _SHORTEST_PASSAGE)
            if goes_on and len(found[-1]) + len(piece) < _LONGEST_PASSAGE:
                found[-1] += f" {piece}"
            else:
                found.append(piece)
    return found


def _pieces(text: str, breaks: Sequence[str]) -> list[str]:
    if len(text) <= _LONGEST_PASSAGE:
        return [text]
    if not breaks:
        return [text[start : start + _LONGEST_PASSAGE] for start in range(0, len(text), _LONGEST_PASSAGE)]
    return [piece for part in re.split(breaks[0], text) for piece in _pieces(part, breaks[1:])]


def _on_one_line(text: str) -> str:
    return " ".join(text.split())


def _by_bm25(phrases: Sequence[str], texts: Sequence[str]) -> list[int]:
    """The places of the texts that have any of the phrases. SQLite has BM25, which PostgreSQL lacks."""
    wanted = " OR ".join(map(quoted, dict.fromkeys(phrases)))
    if not wanted:
        return []
    with closing(sqlite3.connect(":memory:")) as db:
        db.execute("CREATE VIRTUAL TABLE texts USING fts5(text, tokenize = 'porter unicode61')")
        db.executemany("INSERT INTO texts (rowid, text) VALUES (?, ?)", enumerate(texts))
        return [row[0] for row in db.execute("SELECT rowid FROM texts(?) ORDER BY rank, rowid", [wanted])]
