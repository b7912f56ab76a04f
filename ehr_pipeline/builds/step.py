"""How a suite declares the building of its data: steps, each with its inputs and key, and the checks of them.

Every function that is declared here is given the `Build` that runs it.
"""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

NO_TIER = 0
"""The tier of a suite that reads no patients."""
CYPHER_PROBLEM = "cypher_problem"
"""The published fact that holds the first of a build's `cypher_problems`."""


@dataclass(frozen=True)
class Made:
    """What a step gives: its store, if it has one, and facts about it for Dagster to show."""

    folder: Path | None
    facts: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Step:
    """One step of a build, and one asset in Dagster. It finds its store by content, so it can be repeated."""

    name: str
    description: str
    build: Callable[..., Made]
    inputs: Sequence["Step"] = ()
    key: Callable[..., object] = lambda build: None
    """All that the step is built from, apart from its inputs. When this changes, the suite is built again."""
    per_tier: bool = False
    is_loaded: Callable[..., bool] = lambda build: True
    """For a store that lies on a server: whether the server still holds it."""
    group: str = "data"
    kinds: Sequence[str] = ("python",)


@dataclass(frozen=True)
class Outcome:
    """What a check found. With no problems it has passed, and its facts are published with the stores."""

    problems: list[str]
    facts: dict[str, Any] = field(default_factory=dict)
    cypher_problems: list[str] = field(default_factory=list)
    """Problems that matter only where a model writes Cypher. They stop that approach, and not the build."""


@dataclass(frozen=True)
class Check:
    """A test of a step's store. No question is asked of a suite until all of its checks have passed."""

    name: str
    description: str
    run: Callable[..., Outcome]
    step: Step
    also_reads: Sequence[Step] = ()


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """The steps and checks that build a suite's data. A step comes after its inputs."""

    name: str
    steps: Sequence[Step]
    checks: Sequence[Check] = ()
    tiers: Callable[..., list[int]] = lambda build: [NO_TIER]
    remember: Callable[..., dict[str, Any]] = lambda build: {}
    """What later commands need to build it in the same way without the same flags."""
    has_inputs: Callable[..., bool] = lambda build: True
    """Whether the files that it is built from are at hand."""
    discard: Callable[..., None] | None = None
    """For `--force`: removes the suite's own stores at a tier. The patients' stores need none."""


def step(**declared: Any) -> Callable[[Callable[..., Made]], Step]:
    """Make a `Step` of a function, which gives it its name and description."""
    return lambda function: Step(function.__name__, inspect.getdoc(function) or "", function, **declared)


def check(of: Step, also_reads: Sequence[Step] = ()) -> Callable[[Callable[..., Outcome]], Check]:
    """Make a `Check` of a function, which gives it its name and description."""
    return lambda function: Check(function.__name__, inspect.getdoc(function) or "", function, of, also_reads)
