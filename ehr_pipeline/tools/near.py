"""What is near in meaning to a term that matched nothing. It is offered, and never used."""

import logging
import re
from collections.abc import Sequence
from functools import cache

from ehr_pipeline.tools.stores import Similarity
from ehr_pipeline.workspace.errors import EhrError

_OFFERED = 3
_A_CODE = re.compile(r"(?:\S+ )?[A-Z]?\d[\w.-]*|.*\|.*", re.I)


def is_words(term: str) -> bool:
    """Whether a term is words and not a code, which has no meaning to be near to."""
    return not _A_CODE.fullmatch(term)


def nearest(similarity: Similarity, term: str, names: Sequence[str], least: float) -> list[int]:
    """The places of the names whose cosine with the term is `least` or more, the nearest first.

    There are none where the embedding model cannot be had, so that the tools still work offline.
    """
    try:
        cosines = [round(cosine, 4) for cosine in similarity(term, names)] if names else []
    except EhrError as error:
        _warn_once(str(error))
        return []
    places = sorted(range(len(names)), key=lambda place: (-cosines[place], names[place]))
    return [place for place in places[:_OFFERED] if cosines[place] >= least]


@cache
def _warn_once(problem: str) -> None:
    logging.getLogger(__name__).warning("%s Until then, near matches go by spelling alone.", problem)
