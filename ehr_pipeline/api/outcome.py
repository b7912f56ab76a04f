"""What the API gives back, and how it tells of its work on the way."""

import logging
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    import polars as pl

    from ehr_pipeline.study.plan import Plan
    from ehr_pipeline.study.requests import Request
    from ehr_pipeline.study.runner import Progress
    from ehr_pipeline.study.tuning import Gain

LOG = logging.getLogger("ehr_pipeline")


@dataclass(frozen=True)
class Results:
    """A workspace's results at one moment."""

    cells: "pl.DataFrame" = field(repr=False)
    """A row for each planned cell, with the columns of `ehr export`."""
    choice: dict[str, Any] = field(repr=False)
    """The content of `choice.json`: the `decision`, the `model` and `approach` to deploy, and the evidence."""
    decision: dict[str, Any] = field(repr=False)
    """The content of `decision.json`: for each model id, its `decision`, its `approach` and the evidence."""
    report: Path
    """The report's page."""
    problems: tuple[str, ...] = ()
    """A sentence for each reason why the work is not finished. Empty when every cell is done."""


@dataclass(frozen=True)
class Tuned:
    """What tuning has shown."""

    keep: str
    """The variant's name if it is shown to be better, and otherwise the original approach's."""
    gains: dict[str, "Gain"]
    """The gain on `all` held-out questions, on those of kinds that were `seen` in learning, and on the `unseen`."""
    file: Path | None
    """The variant's file. None if it is a table of the settings."""
    results: Results


@dataclass(frozen=True)
class Answer:
    """The reply to a new question."""

    answer: str | None
    """The answer alone, as it would be scored. None if the question was refused, or no answer was reached."""
    queries: tuple[str, ...]
    """The queries or tool calls behind it."""
    text: str
    """The answer, its queries and any warnings, as Markdown."""
    model: str
    approach: str
    warnings: tuple[str, ...]
    """A sentence for each way in which what answered is not what was measured."""
    input_tokens: int
    output_tokens: int
    cost_usd: float | None

    def __str__(self) -> str:
        return self.text


@dataclass(frozen=True)
class Listener:
    """Whoever is told of the work. By default that is the `ehr_pipeline` logger."""

    note: Callable[[str], None] = LOG.info
    warn: Callable[[str], None] = LOG.warning
    watch: Callable[["Progress"], AbstractContextManager[None]] = lambda progress: nullcontext()
    """Entered while cells run."""
    finished: Callable[["Plan", list["Request"], Results], None] = lambda plan, requests, results: None
