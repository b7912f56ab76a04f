"""The choice: the one contestant of a suite to deploy. The terminal, the page, Dagster and the API all say this."""

import shlex
from dataclasses import asdict, dataclass
from typing import Any

import polars as pl

from ehr_pipeline.report import grounds, ranking
from ehr_pipeline.report.decision import INCOMPLETE, NONE_QUALIFIES, SHIP, Decision, decide, entry
from ehr_pipeline.report.measures import Measures
from ehr_pipeline.report.ranking import Rank
from ehr_pipeline.report.tables import percent
from ehr_pipeline.study.scoresheet import MAIN_SUITE, Scoresheet
from ehr_pipeline.study.suite import Suite

_NO_CONTESTANT = "Only controls have run, so there is nothing to choose."


@dataclass(frozen=True)
class Entrant:
    """One contestant's line on the report's first screen."""

    name: str
    model: str
    approach: str
    measures: Measures | None
    """None if it has no score."""
    is_on_shared_questions: bool
    """Otherwise its measures are from its own questions, and cannot be set beside the others'."""
    is_close: bool
    verdict: str
    """Where the rule leaves it, in a few words."""


@dataclass(frozen=True)
class Choice:
    decision: Decision
    entrants: list[Entrant]
    """The favourite first, and then the most accurate."""

    @property
    def favourite(self) -> Entrant | None:
        return next((each for each in self.entrants if each.name == self.decision.favourite), None)

    @property
    def facts(self) -> str:
        """How often the favourite is right and wrong, and what it costs."""
        own, decision = self.favourite, self.decision
        if own is None or own.measures is None or decision.decision == INCOMPLETE:
            return ""
        measures = own.measures
        is_named = decision.decision in (SHIP, NONE_QUALIFIES) or len(self.entrants) == 1
        said = "It " if is_named else f"The favourite, {own.name}, "
        right = measures.right.value
        said += (
            f"is right on {percent(right)} of the questions" if decision.scale == "strict" else f"scores {right:.3f}"
        )
        said += f" and wrong on {percent(measures.wrong.value)}" if measures.wrong else ""
        return f"{said}, and costs {measures.price}."


def choose(models: Scoresheet, manifest: dict[str, Any], suite: Suite | None) -> Choice | None:
    """The choice among all of one suite's contestants. None if it has none."""
    if models.planned.is_empty():
        return None
    decision = decide(models, "contestant", manifest, suite)
    named = models.planned.with_columns(own_approach="approach", approach="contestant")
    shared = ranking.of_ranked(named, decision.standings)
    entrants = [_entrant(rank, decision, named, shared) for rank in decision.standings]
    return Choice(decision, sorted(entrants, key=lambda each: each.name != decision.favourite))


def _entrant(rank: Rank, decision: Decision, named: pl.DataFrame, shared: pl.DataFrame) -> Entrant:
    name, weighing = rank.approach, decision.weighing
    own = named.filter(approach=name)
    scored = own.drop_nulls("y")
    measured = shared.filter(approach=name) if rank.shared else scored
    is_close = bool((weighing.is_close & ~weighing.falls_short)[weighing.names.index(name)])
    measures = Measures.of(measured) if len(measured) else None
    verdict = _verdict(rank, decision, scored)
    return Entrant(name, own["model"][0], own["own_approach"][0], measures, bool(rank.shared), is_close, verdict)


def _verdict(rank: Rank, decision: Decision, scored: pl.DataFrame) -> str:
    name, weighing = rank.approach, decision.weighing
    match weighing.why_out(name):
        case "accuracy", _:
            return "less accurate"
        case "cost", _:
            return "no better, and dearer or slower"
        case "requirement", _:
            short = grounds.shortfalls(weighing, name, scored, decision.criteria)
            return "; ".join(short) or f"not shown to {grounds.unshown(weighing, name)}"
    if len(weighing.names) == 1:
        return "measured, not chosen"
    if decision.decision == SHIP:
        return "the choice"
    if rank.scored < rank.planned:
        return f"{rank.scored:,} of {rank.planned:,} cells scored"
    return "the favourite" if name == decision.favourite else "not ruled out"


def as_json(choices: list[Choice]) -> dict[str, Any]:
    """The content of choice.json: the first suite's choice, and under `suites` that of each."""
    suites = {choice.decision.suite: _entry(choice) for choice in choices}
    nothing: dict[str, Any] = {
        "decision": INCOMPLETE,
        "model": None,
        "approach": None,
        "headline": _NO_CONTESTANT,
        "contestants": [],
    }
    return next(iter(suites.values()), nothing) | {"suites": suites}


def _entry(choice: Choice) -> dict[str, Any]:
    decision, own = choice.decision, choice.favourite
    favourite = {"model": own and own.model, "approach": own and own.approach}
    return (
        {"decision": None, "model": None}
        | entry(decision)
        | (favourite if decision.decision == SHIP else {})
        | {
            "headline": f"{decision.headline} {choice.facts}".strip(),
            "grounds": decision.grounds,
            "favourite": own and favourite,
            "margin": decision.criteria.margin,
            "require": decision.criteria.require.model_dump(exclude_none=True),
            "contestants": [asdict(each) for each in choice.entrants],
        }
    )


def sentences(choice: dict[str, Any], decisions: dict[str, Any]) -> list[str]:
    """choice.json for a terminal. Before it comes the decision of each model that has several approaches."""
    said = []
    for suite, own in choice["suites"].items():
        for model, of_model in decisions.items():
            if (each := of_model["suites"].get(suite)) and len(each["ranking"]) > 1:
                said.append(f"Among the approaches of {model}: {each['headline']}")
        where = "" if suite == MAIN_SUITE else f" in the {suite} suite"
        said.append(f"The choice{where}: {own['headline']}")
        said += [f"  {sentence}" for sentence in own["grounds"]]
        said += [
            f"  {each['contestant']} was stopped after {each['questions']:,} questions." for each in own["stopped"]
        ]
        if own["command"]:
            said.append(f"  To finish:  {own['command']}")
    return said or [choice["headline"]]


def serving_commands(choice: Choice, manifest: dict[str, Any]) -> dict[Entrant, str]:
    """How to serve the choice or its favourite as it was measured or, where there is neither, each of the close ones.

    There is nothing for an export, which has no workspace to serve from. The client of an exam needs only the tools.
    """
    found = {}
    for leader in [choice.favourite] if choice.favourite else [each for each in choice.entrants if each.is_close]:
        model, approach = leader.model, leader.approach
        about = manifest.get("approaches", {}).get(approach, {})
        if model in manifest.get("examinees", []):
            words = ["mcp", approach, "--port", "8000"] if about.get("is_served") else []
        elif approach == model:
            words = ["serve", "--model", model] if about else []
        else:
            words = ["serve", "--model", model, "--approach", approach] if "role" in about else []
        if words and leader.measures:
            found[leader] = shlex.join(["ehr", *words])
    return found
