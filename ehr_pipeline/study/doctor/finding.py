"""The outcome of one of the doctor's checks."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    subject: str
    """What was checked, such as `disk`, or a model's id and `price`."""
    state: Literal["ok", "warning", "problem"]
    """A problem would stop a run. A warning would not."""
    text: str
    """What was seen and, unless all is well, the remedy."""
