"""Which approach to ship for each model. The page's cards, decision.json and `ehr run` all say what is decided here."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any

import polars as pl

from ehr_pipeline.report import advice, chance, privacy, stopped, unfinished
from ehr_pipeline.report.certainty import MARGIN
from ehr_pipeline.report.head_to_head import Pair, against_rivals, head_to_head
from ehr_pipeline.report.ranking import Rank, shared_cells, standings
from ehr_pipeline.study.inference import ALPHA, clustered
from ehr_pipeline.study.results import Tally
from ehr_pipeline.study.scores import MAIN_SUITE, Scoresheet, groups, mean, scoresheets

SHIP, TOO_CLOSE, INCOMPLETE = "ship", "too close", "incomplete"


@dataclass(frozen=True)
class Decision:
    """What one suite's cells show of one model."""

    model: str
    suite: str
    decision: str
    approach: str | None
    """The approach to ship. It is None unless the decision is to ship."""
    headline: str
    reasons: list[str]
    command: str | None
    """What finishes the cells that have no score, where there are any."""
    scale: str
    chance: float | None
    """What guessing scores on the cells that the standings are from."""
    standings: list[Rank]
    leads: list[Pair]
    """The leader against each of its rivals."""
    without_score: dict[str, int]
    stops: list[dict[str, Any]] = field(default_factory=list)
    """The approaches that `--until-decided` has stopped."""


def decide(
    results: pl.DataFrame, manifest: dict[str, Any] | None = None, metric: str | None = None, margin: float = MARGIN
) -> list[Decision]:
    """A decision for each model in each suite, with the main suite's first. Controls get none."""
    manifest = manifest or {}
    by_suite = scoresheets(privacy.shareable_results(results, manifest), metric)
    return [decision for sheet in by_suite.values() for decision in decide_suite(sheet, manifest, margin)]


def decide_suite(sheet: Scoresheet, manifest: dict[str, Any], margin: float) -> list[Decision]:
    """A decision for each model of one suite."""
    models, _ = sheet.split()
    decisions = []
    for key, cells in groups(models.planned, "model"):
        decisions.append(_decide_model(models.where(**key), manifest, margin, stopped.account_of(cells, manifest)))
    return decisions


def _decide_model(sheet: Scoresheet, manifest: dict[str, Any], margin: float, race: stopped.Account | None) -> Decision:
    """The decision among the approaches that no race has stopped. Its counts and p values are of all of them."""
    stops = race["stops"] if race else []
    dropped = [stop["approach"] for stop in stops]
    running = sheet.where(~pl.col("approach").is_in(dropped))
    cells = running.planned
    pairs = [pair for pair in head_to_head(sheet.planned) if pair.a not in dropped and pair.b not in dropped]
    ranked = standings(cells, pairs)
    leader = ranked[0].approach
    leads = against_rivals(pairs, leader)
    guessing = _chance_on_shared_cells(running, ranked)
    if not len(running.scored):
        decision, headline = INCOMPLETE, "Incomplete: no cell has a score."
    elif race and not race["is_over"]:
        decision, headline = INCOMPLETE, f"Incomplete: {advice.listed(race['remaining'])} are still to be told apart."
    elif leads:
        decision, headline = _among_rivals(leader, leads)
    elif race:  # every rival was stopped
        decision, headline = SHIP, ""
    else:
        decision, headline = _alone(running, leader)
    if decision == SHIP and race:
        headline = f"Ship {leader}: no other approach is better by more than {race['margin']:g}."
    if decision == SHIP and guessing is not None and (ranked[0].score or 0.0) <= guessing:
        decision = INCOMPLETE if cells["y"].null_count() else TOO_CLOSE
        how = "leads, but does not beat" if race else "beats the other approaches, but not"
        headline = f"Nothing to ship: {leader} {how} guessing."
    failed_checks = _failed_checks(cells, manifest)
    if decision == SHIP and failed_checks:
        decision, headline = TOO_CLOSE, f"Nothing to ship: {leader} leads, but this model fails a check of the suite."
    is_close = decision == TOO_CLOSE and not all(pair.is_won for pair in leads)
    without_score = unfinished.counts(sheet.with_twins)
    needs_cells = bool(without_score) or decision == INCOMPLETE
    explanation = advice.reasons(running, ranked, leads, guessing, margin, is_close, sheet.with_twins)
    ranked += [Rank(name, 0, 0, score=mean(sheet.planned.filter(approach=name)["y"])) for name in dropped]
    return Decision(
        model=cells["model"][0],
        suite=cells["suite"][0],
        decision=decision,
        approach=leader if decision == SHIP else None,
        headline=headline,
        reasons=(stopped.sentences(race) if race else []) + failed_checks + _outside_loop_caveat(cells) + explanation,
        command=unfinished.command(sheet.with_twins, manifest, sheet.scale) if needs_cells else None,
        scale=sheet.scale,
        chance=guessing,
        standings=[_counted(rank, sheet.with_twins.filter(approach=rank.approach)) for rank in ranked],
        leads=leads,
        without_score=without_score,
        stops=stops,
    )


def _counted(rank: Rank, cells: pl.DataFrame) -> Rank:
    """The rank with the counts and the cost of all its approach's cells, as every other screen has them."""
    return replace(rank, scored=cells["y"].count(), planned=len(cells), cost_usd=Tally.of(cells).cost)


def _among_rivals(leader: str, leads: list[Pair]) -> tuple[str, str]:
    """The decision and its headline. The leader ships only if it beats every rival however the missing cells end."""
    unbeaten = [pair for pair in leads if not pair.is_won]
    if not unbeaten:
        return SHIP, f"Ship {leader}."
    if unpaired := [pair.b for pair in unbeaten if not pair.planned]:
        return INCOMPLETE, f"Incomplete: {leader} has no cell in common with {advice.listed(unpaired)}."
    if any(pair.without_score and pair.worst.mean <= 0 for pair in unbeaten):
        return INCOMPLETE, "Incomplete: the missing cells could change the winner."
    if all(pair.without_score and pair.best.is_clear_lead for pair in unbeaten):
        return INCOMPLETE, f"Incomplete: {leader} leads, but the missing cells decide whether it clearly wins."
    return TOO_CLOSE, f"Too close to call between {advice.listed([leader, *(pair.b for pair in unbeaten)])}."


def _alone(sheet: Scoresheet, approach: str) -> tuple[str, str]:
    """The decision and its headline for an approach that ran alone, whose only rival is guessing."""
    cells = sheet.planned
    if cells["y"].null_count():
        return INCOMPLETE, f"Incomplete: only {approach} was run, and it is not finished."
    if chance.of_cells(cells, sheet.scale) is None:
        return TOO_CLOSE, f"Only {approach} was run, so there is nothing to compare it with."
    lead = clustered(cells, pl.col("y") - pl.col("chance"))
    if lead and lead.mean > 0 and lead.p < ALPHA:
        return SHIP, f"Ship {approach}, the only approach that was run. It beats guessing, but had no other rival."
    return TOO_CLOSE, f"Only {approach} was run, and it is not shown to beat guessing."


def _outside_loop_caveat(cells: pl.DataFrame) -> list[str]:
    if not cells["outside_loop"].any():
        return []
    return [
        "These cells were run outside our loop. Their prompt, turns and other sources were not ours to hold fixed, so "
        "compare them with a model's with care."
    ]


def _failed_checks(cells: pl.DataFrame, manifest: dict[str, Any]) -> list[str]:
    return [
        f"It fails the check {each['check']}, which demands: {each['demand']}"
        for each in manifest.get("failed_checks", [])
        if (each["suite"], each["model"]) == (cells["suite"][0], cells["model"][0])
    ]


def _chance_on_shared_cells(sheet: Scoresheet, ranked: list[Rank]) -> float | None:
    names = [standing.approach for standing in ranked if standing.shared]
    if not names:
        return None
    shared = shared_cells(sheet.planned.filter(pl.col("approach").is_in(names)))[names[0]]
    return chance.of_cells(sheet.planned.join(shared, on=["tier", "question_id"], how="semi"), sheet.scale)


def as_json(decisions: list[Decision]) -> dict[str, Any]:
    """The content of decision.json: for each model its first suite's decision, and under `suites` that of each."""
    found: dict[str, Any] = {}
    for decision in decisions:
        entry = _entry(decision)
        found.setdefault(decision.model, entry | {"suites": {}})["suites"][decision.suite] = entry
    return found


def sentences(decisions: dict[str, Any]) -> list[str]:
    """The headlines of decision.json for a terminal, each with the command that finishes its cells."""
    said = []
    for model, entry in decisions.items():
        for suite, own in entry["suites"].items():
            name = model if suite == MAIN_SUITE else f"{model}, in the {suite} suite"
            said.append(f"{name}: {own['headline']}")
            said += [
                f"  {each['approach']} was stopped after {each['questions']:,} questions." for each in own["stopped"]
            ]
            if own["command"]:
                said.append(f"  To finish:  {own['command']}")
    return said


def _entry(decision: Decision) -> dict[str, Any]:
    planned = sum(standing.planned for standing in decision.standings)
    scored = sum(standing.scored for standing in decision.standings)
    return {
        "decision": decision.decision,
        "approach": decision.approach,
        "headline": decision.headline,
        "reasons": decision.reasons,
        "command": decision.command,
        "suite": decision.suite,
        "metric": decision.scale,
        "chance": decision.chance,
        "cells": {"planned": planned, "scored": scored} | decision.without_score,
        "ranking": [asdict(standing) for standing in decision.standings],
        "comparisons": [_comparison(pair) for pair in decision.leads],
        "stopped": decision.stops,
    }


def _comparison(pair: Pair) -> dict[str, Any]:
    return {
        "a": pair.a,
        "b": pair.b,
        "pairs": pair.test.n if pair.test else None,
        "difference": pair.difference,
        "ci_lo": pair.test.lo if pair.test else None,
        "ci_hi": pair.test.hi if pair.test else None,
        "p_holm": pair.p_holm if pair.test else None,
        "without_score": pair.without_score,
        "least_difference": pair.worst.mean if pair.planned else None,
        "most_difference": pair.best.mean if pair.planned else None,
    }
