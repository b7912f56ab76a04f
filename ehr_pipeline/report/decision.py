"""What to ship of some contestants, and why. The choice is this among all, and a model's decision among its own."""

from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np
import polars as pl

from ehr_pipeline.report import advice, certainty, grounds, ranking, stopped, unfinished
from ehr_pipeline.report.ranking import Pair, Rank, against_rivals, head_to_head
from ehr_pipeline.report.tables import and_list
from ehr_pipeline.study.choosing import Contest, Criteria, Weighing
from ehr_pipeline.study.inference import paired
from ehr_pipeline.study.scoresheet import Scoresheet, groups
from ehr_pipeline.study.suite import Suite
from ehr_pipeline.workspace.settings import Settings
from ehr_pipeline.workspace.settings.tables import Requirements

SHIP, TOO_CLOSE, INCOMPLETE, NONE_QUALIFIES = "ship", "too close", "incomplete", "none qualifies"
_WHY_ALONE = {"contestant": "it ran alone", "approach": "it is its model's only approach"}


@dataclass(frozen=True)
class Decision:
    """What one suite's cells show of some contestants. Each is called by its name, which stands as its approach."""

    suite: str
    decision: str
    favourite: str | None
    """The one to ship or, short of that, the one that the means point to or that comes nearest to qualifying."""
    headline: str
    grounds: list[str]
    """The few sentences that the headline rests on."""
    evidence: list[str]
    command: str | None
    """What finishes the cells that have no score, where there are any."""
    to_settle: dict[str, float | None] | None
    scale: str
    chance: float | None
    """What guessing scores on the cells that the standings are from."""
    criteria: Criteria
    weighing: Weighing
    standings: list[Rank]
    leads: list[Pair]
    """The favourite against each of its rivals."""
    without_score: dict[str, int]
    stops: list[dict[str, Any]]
    """The contestants that `--until-decided` has stopped."""

    @property
    def reasons(self) -> list[str]:
        return self.grounds + self.evidence


def decide_models(
    models: Scoresheet, manifest: dict[str, Any], margin: float, suite: Suite | None
) -> dict[str, Decision]:
    """A decision for each model among its own approaches. `margin` is that between tiers."""
    found = {}
    for key, _ in groups(models.planned, "model"):
        own = models.where(**key)
        decision = decide(own, "approach", manifest, suite)
        with_size = advice.change_with_size(own.where(approach=decision.standings[0].approach), margin)
        # Programs that read decision.json know three decisions.
        kind = TOO_CLOSE if decision.decision == NONE_QUALIFIES else decision.decision
        found[key["model"]] = replace(decision, decision=kind, evidence=decision.evidence + with_size)
    return found


def decide(given: Scoresheet, among: str, manifest: dict[str, Any], suite: Suite | None) -> Decision:
    """The decision among the contestants of these cells, which the column `among` tells apart."""
    race = stopped.account_of(given.planned, manifest)
    stops = race["stops"] if race else []
    sheet = given.with_columns(approach=pl.col(among), contestant=pl.col(among))
    cells, of_suite = sheet.planned, sheet.planned["suite"][0]
    failed = [
        each
        for each in manifest.get("failed_checks", [])
        if each["suite"] == of_suite and each["model"] in cells["model"]
    ]
    stated, named = Settings.model_validate(manifest.get("criteria", {})), given.planned.with_columns(contestant=among)
    margin = race["margin"] if race else stated.margin
    criteria = Criteria.of(named, suite, margin, stated.require, [each["model"] for each in failed])
    weighed = cells if sheet.scale == "strict" else cells.with_columns(chance=0.0)
    weighing = Weighing(Contest.of(weighed, criteria))
    if no_better := {} if race and race["going"] else _without_gain(named, suite, weighing):
        criteria = replace(criteria, barred=no_better | criteria.barred)
        weighing = Weighing(Contest.of(weighed, criteria))

    kind, favourite, headline = _conclude(sheet, weighing, criteria, race["going"] if race else [], among)
    pairs, dropped = head_to_head(cells), [stop[among] for stop in stops]
    ranked = ranking.standings(sheet, pairs, dropped)
    leads = against_rivals(pairs, favourite or ranked[0].approach)
    more = grounds.to_settle(weighing) if kind == TOO_CLOSE else None
    said = [f"{each['model']} fails the check {each['check']}, which demands: {each['demand']}" for each in failed]
    said += [f"{name} {why}." for name, why in no_better.items()]
    said += _grounds(kind, favourite, weighing, sheet.scored) + grounds.settling(more)
    without_score = unfinished.counts(sheet.with_twins)
    needs_cells = bool(without_score) or kind == INCOMPLETE
    return Decision(
        suite=of_suite,
        decision=kind,
        favourite=favourite,
        headline=headline,
        grounds=said,
        evidence=(stopped.sentences(race) if race else []) + advice.reasons(sheet, ranked, leads, dropped),
        command=unfinished.command(given.with_twins, manifest, sheet.scale) if needs_cells else None,
        to_settle=more,
        scale=sheet.scale,
        chance=certainty.chance_of(ranking.of_ranked(cells, ranked), sheet.scale),
        criteria=criteria,
        weighing=weighing,
        standings=ranked,
        leads=leads,
        without_score=without_score,
        stops=stops,
    )


def _without_gain(cells: pl.DataFrame, suite: Suite | None, weighing: Weighing) -> dict[str, str]:
    """The tuned variants that give way to their originals, each with the reason.

    One stays in if either of the two lacks a score, if its original misses a requirement, or if it wins on cost.
    """
    originals = {each.name: each.variant_of for each in suite.approaches if each.is_tuned} if suite else {}
    names = {(model, own): name for name, model, own in cells.select("contestant", "model", "approach").unique().rows()}
    found, scored = {}, cells.drop_nulls("y")
    for (model, approach), name in sorted(names.items()):
        if original := names.get((model, originals.get(approach))):
            own, other = weighing.names.index(name), weighing.names.index(original)
            gain = paired(scored.filter(contestant=name), scored.filter(contestant=original))
            is_open = weighing.contest.lacks_scores[[own, other]].any() or weighing.fails[other]
            if gain and not (gain.is_gain or is_open or weighing.undercuts[own, other]):
                found[name] = f"shows no gain over {originals[approach]}, from which it was tuned"
    return found


def _conclude(
    sheet: Scoresheet, weighing: Weighing, criteria: Criteria, racing: list[str], among: str
) -> tuple[str, str | None, str]:
    """The decision, its favourite and its headline."""
    names, favourite, is_close = weighing.names, weighing.favourite, weighing.is_close
    if not len(sheet.scored):
        return INCOMPLETE, None, "Incomplete: no cell has a score."
    if racing:
        return INCOMPLETE, favourite, f"Incomplete: the race is not over for {and_list(racing)}."
    if not is_close.any() and weighing.contest.lacks_scores.any():
        return INCOMPLETE, None, "Incomplete: none qualifies so far, but some cells have no score."
    if not is_close.any():
        name = grounds.nearest(weighing, criteria)
        short = grounds.shortfalls(weighing, name, sheet.scored.filter(approach=name), criteria)
        subject = f"The nearest, {name}," if len(names) > 1 else name
        return NONE_QUALIFIES, name, f"None qualifies. {subject} {', and '.join(short)}."
    if len(names) == 1:
        return _alone(sheet, weighing, criteria, _WHY_ALONE[among])
    if weighing.chosen:
        return SHIP, favourite, f"Ship {weighing.chosen}."
    close = [name for name, is_in in zip(names, is_close, strict=True) if is_in]
    if len(apart := np.argwhere((weighing.lead.questions == 0)[np.ix_(is_close, is_close)])):
        return INCOMPLETE, None, f"Incomplete: {close[apart[0][0]]} has no cell in common with {close[apart[0][1]]}."
    if weighing.contest.lacks_scores[is_close].any():
        return INCOMPLETE, favourite, "Incomplete: the missing cells could change the winner."
    if len(close) == 1:
        return (
            TOO_CLOSE,
            favourite,
            f"Too close to call: {close[0]} is not shown to {grounds.unshown(weighing, close[0])}.",
        )
    between = (
        and_list(sorted(close, key=lambda name: name != favourite)) if len(close) <= 3 else f"{len(close)} contestants"
    )
    return TOO_CLOSE, favourite, f"Too close to call between {between}."


def _alone(sheet: Scoresheet, weighing: Weighing, criteria: Criteria, why: str) -> tuple[str, str | None, str]:
    """One contestant has nothing to beat but guessing and the requirements."""
    [name] = weighing.names
    opening = f"{name} was measured, not chosen: {why}"
    if weighing.contest.lacks_scores.any():
        return INCOMPLETE, name, f"Incomplete: only {name} was run, and it is not finished."
    if certainty.chance_of(sheet.planned, sheet.scale) is None and criteria.require == Requirements():
        return TOO_CLOSE, name, f"{opening}, so there is nothing to compare it with."
    if weighing.chosen:
        return SHIP, name, f"{opening}. It is shown to {and_list([grounds.AIMS[each] for each in weighing.clears])}."
    return TOO_CLOSE, name, f"{opening}, and it is not shown to {grounds.unshown(weighing, name)}."


def _grounds(kind: str, favourite: str | None, weighing: Weighing, scored: pl.DataFrame) -> list[str]:
    """Why the favourite is preferred to the most accurate of its rivals, and what each costs."""
    if favourite is None or kind not in (SHIP, TOO_CLOSE) or len(weighing.names) == 1:
        return []
    own, margin = weighing.names.index(favourite), weighing.contest.margin
    is_rival = (np.arange(len(weighing.names)) != own) & (~weighing.fails if kind == SHIP else weighing.is_close)
    if not is_rival.any():
        return ["No other is shown to meet the requirements."] if kind == SHIP else []
    if weighing.undercuts[own].any():
        is_rival &= weighing.undercuts[own]
    place = int(np.argmin(np.where(is_rival, np.nan_to_num(weighing.lead.mean[own], nan=2), np.inf)))
    rival = weighing.names[place]
    merit, better = ("cost", "cheaper") if weighing.contest.spends_less()[own, place] else ("time", "faster")
    if weighing.undercuts[own, place]:
        said = f"It is shown to be as accurate as {rival}, to within {margin:g}, and is preferred on {merit}."
    elif kind == SHIP:
        said = (
            "It is shown to be the most accurate of those that qualify."
            if weighing.fails.any()
            else "It is shown to be the most accurate."
        )
    elif not weighing.qualifies[own]:
        said = f"{favourite} is not yet shown to {grounds.unshown(weighing, favourite)}."
    elif weighing.cheaper[own, place]:
        said = f"{favourite} is the {better}, but is not yet shown to be within {margin:g} of {rival}."
    else:
        said = f"{favourite} is ahead, but is not yet shown to be more accurate than {rival}."
    return [said, *filter(None, [grounds.against(weighing, favourite, rival, scored)])]


def as_json(by_suite: list[dict[str, Decision]]) -> dict[str, Any]:
    """The content of decision.json: for each model its first suite's decision, and under `suites` that of each."""
    found: dict[str, Any] = {}
    for decisions in by_suite:
        for model, decision in decisions.items():
            own = entry(decision) | {"ranking": [asdict(standing) for standing in decision.standings]}
            found.setdefault(model, own | {"suites": {}})["suites"][decision.suite] = own
    return found


def entry(decision: Decision) -> dict[str, Any]:
    """What decision.json and choice.json both say."""
    planned = sum(standing.planned for standing in decision.standings)
    scored = sum(standing.scored for standing in decision.standings)
    return {
        "decision": decision.decision,
        "approach": decision.favourite if decision.decision == SHIP else None,
        "headline": decision.headline,
        "reasons": decision.reasons,
        "command": decision.command,
        "to_settle": decision.to_settle,
        "suite": decision.suite,
        "metric": decision.scale,
        "chance": decision.chance,
        "cells": {"planned": planned, "scored": scored} | decision.without_score,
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
