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

LOG = logging.getLogger("ehr_pipeline")


@dataclass(frozen=True)
class Results:
    """A workspace's results at one moment."""

    cells: "pl.DataFrame" = field(repr=False)
    """A row for each planned cell, with the columns of `ehr export`."""
    decision: dict[str, Any] = field(repr=False)
    """The content of `decision.json`: for each model id, its `decision`, its `approach` and the evidence."""
    report: Path
    """The report's page."""
    problems: tuple[str, ...] = ()
    """A sentence for each reason why the work is not finished. Empty when every cell is done."""


@dataclass(frozen=True)
class Listener:
    """Whoever is told of the work. By default that is the `ehr_pipeline` logger."""

    note: Callable[[str], None] = LOG.info
    warn: Callable[[str], None] = LOG.warning
    watch: Callable[["Progress"], AbstractContextManager[None]] = lambda progress: nullcontext()
    """Entered while cells run."""
    finished: Callable[["Plan", list["Request"], Results], None] = lambda plan, requests, results: None
