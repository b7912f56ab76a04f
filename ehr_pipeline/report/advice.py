"""Which approach to ship for each model, in plain words, claiming no more than the tests show."""

from dataclasses import dataclass

import polars as pl

from ehr_pipeline.report.certainty import detectable, ranking
from ehr_pipeline.report.study import ALL_TIERS, ReportTable, Row, Study, groups, mean


@dataclass(frozen=True)
class Advice:
    model: str
    headline: str
    ranking: list[tuple[str, float]]
    reasons: list[str]


def advise(study: Study, differences: ReportTable, missing: ReportTable, size: ReportTable) -> list[Advice]:
    found = []
    for key, cells in groups(study.scored, "model"):
        model, tiers = key["model"], study.planned.filter(pl.col("model") == key["model"])["tier"].unique()
        pairs = _rows(differences, model, ALL_TIERS if cells["tier"].n_unique() > 1 else str(cells["tier"][0]))
        order = ranking(cells)
        leader = order[0][0]
        margins = {name: _lead(pairs, leader, name) for name, _ in order[1:]}
        close = [name for name, lead in margins.items() if not (lead and lead["different"] and lead["difference"] > 0)]
        reasons = []
        if not margins:
            headline = f"Only {leader} was run, so there is nothing to compare it with."
        elif close:
            headline = f"Too close to call between {_and([leader, *close])}."
            reasons += _thrift(cells, [leader, *close])
        else:
            headline = f"Ship {leader}."
        if margins and (lead := margins[order[1][0]]):
            reasons.insert(0, (
                f"On the cells that both have, {leader} minus {order[1][0]} is {lead['difference']:+.3f} "
                f"(95% interval {lead['ci_lo']:+.3f} to {lead['ci_hi']:+.3f}; corrected p = {lead['p_holm']:.2g})."
            ))  # fmt: skip
        if (least := detectable(cells, pairs)) is not None:
            questions = cells["question_id"].n_unique()
            reasons.append(
                f"With {questions} questions, a difference under about {min(least, 1):.2f} would likely be missed."
            )
        reasons += _gaps(_rows(missing, model), ALL_TIERS if len(tiers) > 1 else str(tiers[0]))
        reasons += [_with_size(row) for row in size.rows if (row["model"], row["approach"]) == (model, leader)]
        found.append(Advice(model, headline, order, reasons))
    return found


def _rows(table: ReportTable, model: str, tier: str | None = None) -> list[Row]:
    return [row for row in table.rows if row["model"] == model and tier in (None, row["tier"])]


def _lead(pairs: list[Row], first: str, second: str) -> Row | None:
    for row in pairs:
        if (row["a"], row["b"]) == (first, second):
            return row
        if (row["b"], row["a"]) == (first, second):
            return row | {"difference": 0.0 - row["difference"], "ci_lo": -row["ci_hi"], "ci_hi": -row["ci_lo"]}
    return None


def _thrift(cells: pl.DataFrame, close: list[str]) -> list[str]:
    for column, word, unit in (("cost_usd", "cheapest", "${:.4f}"), ("latency_ms", "fastest", "{:,.0f} ms")):
        each = {name: mean(cells.filter(pl.col("approach") == name)[column]) or 0.0 for name in close}
        if all(each.values()) and len(set(each.values())) > 1:
            best = min(each, key=each.__getitem__)
            return [f"Of the close ones, {best} is the {word}, at {unit.format(each[best])} a question."]
    return []


def _gaps(rows: list[Row], whole: str) -> list[str]:
    overall = next(row for row in rows if row["tier"] == whole)
    if not overall["without_score"]:
        return ["Every planned cell has a score."]
    changes = [
        f"from {row['winner']} to {row['winner_as_zero']} "
        + ("over all tiers" if row["tier"] == ALL_TIERS else f"at tier {int(row['tier']):,}")
        for row in rows
        if row["winner_changes"]
    ]
    reordered = any(row["ranking_changes"] for row in rows)
    effect = "the winner stays but the ranking below it changes" if reordered else "the ranking stays the same"
    effect = f"the winner changes {_and(changes)}" if changes else effect
    return [f"{overall['without_score']:,} planned cells have no score. If they count as 0, {effect}."]


def _with_size(row: Row) -> str:
    said = {"holds": "loses less than", "degrades": "gets worse, and may lose more than"}.get(
        row["verdict"], "cannot be shown to lose less than"
    )
    return f"From {row['from_tier']:,} to {row['to_tier']:,} patients, {row['approach']} {said} {row['margin']:g}."


def _and(names: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(names[:-1]), names[-1])))
