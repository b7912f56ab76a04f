"""A query as tokens, and the rules that hold in both languages: one statement, of bounded length and depth.

The engine is given the text with its comments blanked, so it cannot find code where the guard saw a comment.
sqlglot's tokenizer would not do. It has no Cypher, and it reads a string that continues `E'…'` otherwise than
PostgreSQL does, so a call could hide in it.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.workspace.errors import RefusalError


@dataclass(frozen=True)
class Token:
    kind: str
    """The group of the language's pattern that matched: word, quoted, string, escaped, number or sign."""
    text: str
    """The token in lower case. A quoted name is without its quotes."""
    start: int = 0
    stop: int = 0
    """Where the token starts and stops in the text that `statement` returns."""
    depth: int = 0
    """How many pairs of brackets enclose it."""
    written: str = ""
    """The token exactly as the query has it."""

    @property
    def is_name(self) -> bool:
        return self.kind in ("word", "quoted")

    def is_sign(self, sign: str) -> bool:
        return self.kind == "sign" and self.text == sign


_EDGE = Token("edge", "")


def statement(text: str, language: re.Pattern[str], limits: QueryLimits) -> tuple[str, list[Token]]:
    """The one statement in `text`, without comments or a final semicolon, and its tokens."""
    if len(text) > limits.query_chars:
        raise RefusalError(f"The query has {len(text):,} characters, and the limit is {limits.query_chars:,}.")
    if odd := re.search(r"[\x00\ud800-\udfff]", text):
        raise RefusalError(f"The query holds the character {odd[0]!a}, which is not text. Remove it.")
    pieces = []
    tokens: list[Token] = []
    position = depth = blank = 0
    ended = False
    while position < len(text):
        found = language.match(text, position)
        if found is None:
            raise RefusalError(
                f"The query cannot be read from {text[position : position + 20]!r}. Close every quote and comment, "
                "write values in place of parameters, and send the query with no Markdown around it. "
                "SQL quotes a name with double quotes, and Cypher with backticks."
            )
        position, piece, kind = found.end(), found[0], str(found.lastgroup)
        if kind in ("space", "comment") or piece == ";":
            ended = ended or piece == ";"
            pieces.append(re.sub(r"[^\n]", " ", piece))
            if not tokens:
                blank = position
            continue
        if ended:
            raise RefusalError("Only one statement is allowed in a query. Send each in a call of its own.")
        if kind == "sign" and piece in ")]}":
            if depth == 0:
                raise RefusalError(f"The query has a {piece} that closes no bracket. Remove it.")
            depth -= 1
        pieces.append(piece)
        spelling = piece[1:-1] if kind == "quoted" else piece
        tokens.append(Token(kind, spelling.lower(), found.start() - blank, position - blank, depth, piece))
        if kind == "sign" and piece in "([{":
            depth += 1
            if depth > limits.nesting:
                raise RefusalError(f"The query nests brackets more than {limits.nesting} deep. Flatten it.")
    if not tokens:
        raise RefusalError("The query is empty. Send one read-only statement.")
    return "".join(pieces).strip(" \n"), tokens


def with_neighbours(tokens: list[Token]) -> Iterator[tuple[Token, Token, Token]]:
    """Yield each token with its previous and next. A sentinel of the kind `edge` pads both ends."""
    return zip([_EDGE, *tokens], tokens, [*tokens[1:], _EDGE], strict=False)


def names(text: str) -> frozenset[str]:
    """Split a text on spaces into a set of names."""
    return frozenset(text.split())
