"""A suite: the steps that build its data, its questions, the approaches that can answer them, and its scorer."""

from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from ehr_pipeline.approaches.approach import Approach
from ehr_pipeline.approaches.controls import REFUSE
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.builds.manifest import Built
from ehr_pipeline.builds.step import Recipe
from ehr_pipeline.models.reply import Message
from ehr_pipeline.questions.bank import Bank
from ehr_pipeline.questions.question import Question, Solution
from ehr_pipeline.scoring.chance import chance
from ehr_pipeline.scoring.grading import Scorer, basis
from ehr_pipeline.workspace.keys import Parts
from ehr_pipeline.workspace.settings import Settings

if TYPE_CHECKING:
    import polars as pl

    from ehr_pipeline.study.scoresheet import ReportTable, Scoresheet

Listings = Callable[[str], dict[str, Any]]
"""Given an approach's name, what its `listing` last gave at this tier."""


@dataclass(frozen=True)
class Traits:
    """What the rest of the harness may know of an approach before anything is built."""

    name: str
    """No two approaches have the same name, even in different suites."""
    description: str
    has_tools: bool = False
    is_curated: bool = False
    """Whether its calls are compared with a question's expected tools."""
    controls: Sequence[str] = (REFUSE,)
    """The controls that can take part in it."""
    is_default: bool = True
    """Whether it is run when its suite is chosen and no approach is named."""
    listing: Callable[[Settings, Built], Awaitable[dict[str, Any]]] | None = None
    """For an approach outside this package: asks it what it offers. The ledger keeps that, for the cells' keys."""
    url: str | None = None
    """Where an approach that is reached over HTTP is sent questions and what a model writes."""
    deployed_as: str | None = None
    """Where this approach reads a copy with invented records, the same approach on the user's own."""
    agent: str | None = None
    """For a user's agent, its name. No other contestant takes part, and results list it as model and as approach."""
    variant_of: str | None = None
    """For a variant, the approach that it is made from."""
    is_tuned: bool = False
    """Whether it is a variant that `ehr tune` has learnt. It is in the choice only if it shows a gain."""
    takes_prompt: bool = True
    """Whether `[prompts]` can replace its opening instructions."""
    needs_embeddings: bool = False
    """Whether its cells can end in error if the model that embeds text cannot be loaded."""
    is_ablation: bool = False
    """Whether it is another approach with a safeguard taken out, to measure that. It is never the choice."""


@dataclass(frozen=True)
class Task:
    """A suite at one tier, open for its questions to be asked."""

    bank: Bank
    approaches: dict[str, Approach]
    solve: Callable[[Question, str], Solution | None] = lambda question, approach: None
    has_solution: Callable[[Question], bool] = lambda question: False
    """The reference control is asked only the questions that have a reference solution."""
    ceilings: dict[str, float] = field(default_factory=dict)
    """For each approach with reference solutions, the share of the questions that they answer."""
    close: Callable[[], None] = lambda: None
    finish: Callable[[Ask, str, list[Message]], str] | None = None
    """From a contestant's last words and transcript, the reply to store. It may query, or raise ContestantError."""
    check_data: Callable[[], None] = lambda: None
    """Raises StoreDownError if the user's own data is not what the keys name. Their agents and servers may read it."""
    conventions: str = ""
    """What the prompts of its approaches say of how to read the questions. An agent is told it with each question."""
    live_stores: Any = None
    """Where cells read a snapshot of a user's server: the stores to serve instead, which follow its changes."""
    learnt: Mapping[str, set[str]] = field(default_factory=dict)
    """For each variant, the ids of the questions that it has learnt from. It has no cell for any of them."""
    known_keys: dict[object, tuple[Parts, dict[int, str]]] = field(default_factory=dict, init=False)
    """The parts of cells' keys and the key of each repeat, as worked out so far. They hold while the task is open."""

    @cached_property
    def bases(self) -> dict[str, str]:
        """By question id, the key of a grade."""
        return {question.id: basis(question) for question in self.bank.questions}

    @cached_property
    def chance(self) -> dict[str, float]:
        """By question id, what the best guess without the records scores."""
        return chance(self.bank.questions)


@dataclass(frozen=True)
class Summary:
    """A suite's own table and checks over its results. In Dagster it is an asset of this name."""

    name: str
    description: str
    checks: dict[str, str]
    """What each check holds, by its name."""
    rows: Callable[["pl.DataFrame"], list[dict[str, Any]]]
    passed: Callable[["pl.DataFrame"], dict[str, bool | None]]
    """Whether each check has passed. None where there is nothing to go by."""


@dataclass(frozen=True, kw_only=True)
class Suite(Recipe):
    approaches: Sequence[Traits]
    open: Callable[[Settings, Built, Listings], Task]
    notes: Callable[[Settings, Built], list[str]] = lambda settings, built: []
    """What the user is told after a build, such as what was left out."""
    scorer: Scorer = field(default_factory=Scorer)
    summary: Summary | None = None
    columns: Mapping[str, Callable[[Question], str | None]] = field(default_factory=dict)
    """Text columns that it adds to the table of results, each computed from a cell's question."""
    sections: Callable[["Scoresheet"], dict[str, list["ReportTable"]]] = lambda sheet: {}
    """Tables that it adds to the report, by section title. They read only the results, so an export gives them too."""
    needs: Sequence["Suite"] = ()
    """Suites whose stores it reads, which are built first."""
