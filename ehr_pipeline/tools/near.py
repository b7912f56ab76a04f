"""What is near in meaning to a term that matched nothing. It is offered, and never used."""

import re
from collections.abc import Sequence

from ehr_pipeline.tools.stores import Similarity

_OFFERED = 3
_LEAST_COSINE = 0.5
_A_CODE = re.compile(r"(?:\S+ )?[A-Z]?\d[\w.-]*|.*\|.*", re.I)


def is_words(term: str) -> bool:
    """Whether a term is words and not a code, which has no meaning to be near to."""
    return not _A_CODE.fullmatch(term)


def nearest(similarity: Similarity, term: str, names: Sequence[str]) -> list[int]:
    """Return the indexes of the few names nearest to the term, or raise EhrError if the model cannot be loaded."""
    cosines = [round(cosine, 4) for cosine in similarity(term, names)] if names else []
    places = sorted(range(len(names)), key=lambda place: (-cosines[place], names[place]))
    return [place for place in places[:_OFFERED] if cosines[place] >= _LEAST_COSINE]
