"""Taking the patient out of an example of sensitive records, so that it can be shown beside a question about another.

An example never has an answer. What is left to hide is whom it is about, and what it asks of them.
"""

import re

from ehr_pipeline.workspace.settings.tables import Example

_PLACEHOLDER = r"<value \d+>"
_WORD = r"[^\W_]+(?:[-/.@][^\W_]+|'(?!s\b)[^\W_]+)*"
_LITERAL = re.compile(r"""'((?:[^']|'')*)'|(?:[=:]|(?i:contains|with|like))\s*(?:"([^"]*)"|(\d+)\b)|\b(\d{5,})\b""")
"""A value in SQL, Cypher or a call. Double quotes are taken for a value only where no column's name is likely."""
_OPENING_WORDS = frozenset(
    {"what", "which", "who", "whose", "when", "where", "why", "how", "is", "are", "was", "were", "has", "have", "had"}
    | {"do", "does", "did", "can", "could", "would", "will", "list", "give", "show", "tell", "count", "find", "name"}
    | {"the", "a", "an", "of", "in", "on", "at", "for", "by", "to", "if", "among", "since", "please", "answer"}
)
"""Words whose capital letter shows only that they open a sentence."""


def identifiers(text: str) -> set[str]:
    """The words that could identify a person: those written like a name, and those with a long number or an @."""
    return {word for word in re.findall(_WORD, text) if _is_like_a_name(word) or _is_id(word)}


def _is_like_a_name(word: str) -> bool:
    is_abbreviation = word.isupper() and len(word) < 4
    return word[0].isupper() and not is_abbreviation and word.lower() not in _OPENING_WORDS


def _is_id(word: str) -> bool:
    return sum(map(str.isdigit, word)) > 4 or "@" in word


def masked(example: Example) -> Example:
    """The example with a placeholder for each identifier, and for each value that its query takes from its question.

    The query's other constants are the conventions that it is there to teach, so they stay.
    """
    question, query = example.question, example.query
    literals = {"".join(found).replace("''", "'").strip("% ") for found in _LITERAL.findall(query)}
    values = {each for each in literals if each and _pattern(each).search(question)} | identifiers(question)
    values |= set(filter(_is_id, re.findall(_WORD, " ".join(literals))))
    taken = len(set(re.findall(_PLACEHOLDER, question + query)))
    for value in sorted(values, key=lambda each: (-len(each), each)):
        if not re.search(_PLACEHOLDER, value):
            hidden = _hidden(question, query, _pattern(value), f"<value {taken + 1}>")
            taken += hidden != (question, query)
            question, query = hidden
    return Example(question=question, query=query)


def _hidden(question: str, query: str, value: re.Pattern[str], placeholder: str) -> tuple[str, str]:
    return value.sub(placeholder, question), _LITERAL.sub(lambda literal: value.sub(placeholder, literal[0]), query)


def _pattern(value: str) -> re.Pattern[str]:
    """The value as whole words in any case, with an apostrophe doubled or not, and outside any placeholder."""
    spelt = re.escape(value).replace("'", "''?")
    return re.compile(rf"(?<![\w<])(?<!<value ){spelt}(?!\w)", re.IGNORECASE)
