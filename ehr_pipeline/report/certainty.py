"""How sure one can be: paired differences, non-inferiority, noise, and what missing cells could change."""

from itertools import combinations

import polars as pl

from ehr_pipeline.report.inference import ALPHA, holm, paired
from ehr_pipeline.report.study import ReportTable, Row, Study, by_model_and_tier, groups, mean, place
from ehr_pipeline.runs.results import STATUSES

MARGIN = 0.05


def accounting(study: Study) -> ReportTable:
    rows = [
        key
        | {"planned": len(cells)}
        | {status: int((cells["status"] == status).sum()) for status in STATUSES}
        | {"scored": cells["y"].count(), "judge_unscored": int((cells["judge_status"] == "unscored").sum())}
        for key, cells in groups(study.planned, "model", "tier", "approach")
    ]
    method = "A failed cell is the contestant's doing and scores 0. One in error, stale or missing has no score."
    return ReportTable("accounting", "Every planned cell", method, rows)


def ranking(cells: pl.DataFrame) -> list[tuple[str, float]]:
    scores = [(key["approach"], mean(own["y"]) or 0.0) for key, own in groups(cells.drop_nulls("y"), "approach")]
    return sorted(scores, key=lambda pair: -round(pair[1], 12))


def missing_as_zero(study: Study) -> ReportTable:
    rows = []
    for key, cells in by_model_and_tier(study.planned):
        if scored := ranking(cells):
            zeroed = ranking(cells.with_columns(pl.col("y").fill_null(0)))
            orders = [", ".join(f"{name} {score:.3f}" for name, score in order) for order in (scored, zeroed)]
            rows.append(
                key
                | {"without_score": cells["y"].null_count(), "winner": scored[0][0], "winner_as_zero": zeroed[0][0]}
                | {"winner_changes": scored[0][0] != zeroed[0][0]}
                | {"ranking_changes": [name for name, _ in scored] != [name for name, _ in zeroed]}
                | {"ranking": orders[0], "ranking_as_zero": orders[1]}
            )
    method = "The ranking of the scored cells, beside the ranking when a cell with no score counts as 0."
    return ReportTable("missing_as_zero", "If missing cells count as 0", method, rows)


def differences(study: Study) -> ReportTable:
    rows, left_out = [], []
    for key, cells in by_model_and_tier(study.scored):
        sides = {name["approach"]: own for name, own in groups(cells, "approach")}
        found = {(a, b): paired(sides[a], sides[b]) for a, b in combinations(sides, 2)}
        usable = {pair: each for pair, each in found.items() if each}
        left_out += [f"{place(key)}: {a} and {b} share fewer than two templates." for a, b in found if not found[a, b]]
        left_out += [] if found else ["It needs at least two approaches."]
        for ((a, b), each), p in zip(usable.items(), holm([each.p for each in usable.values()]), strict=True):
            rows.append(
                key
                | {"a": a, "b": b, "difference": each.mean, "ci_lo": each.lo, "ci_hi": each.hi, "p": each.p}
                | {"p_holm": p, "different": p < ALPHA, "detectable": each.detectable}
                | {"pairs": each.n, "clusters": each.clusters}
            )
    method = (
        "a minus b on the cells that both have. 95% intervals by a jackknife over templates; Holm's correction within "
        "a model and tier. detectable is the smallest true difference that one such test finds four times in five."
    )
    return ReportTable("paired_differences", "Paired differences", method, rows, left_out)


def non_inferiority(study: Study, margin: float) -> ReportTable:
    rows, left_out = [], []
    for key, cells in groups(study.scored, "model", "approach"):
        tiers = [(tier["tier"], own) for tier, own in groups(cells, "tier")]
        found = paired(tiers[-1][1], tiers[0][1], ["question_id"]) if len(tiers) > 1 else None
        if found is None:
            left_out.append("It needs two tiers with questions from at least two templates in common.")
            continue
        verdict = "holds" if found.lo > -margin else "degrades" if found.hi < 0 else "not shown"
        rows.append(
            key
            | {"from_tier": tiers[0][0], "to_tier": tiers[-1][0], "change": found.mean, "ci_lo": found.lo}
            | {"ci_hi": found.hi, "margin": margin, "verdict": verdict}
        )
    method = (
        f"The largest tier minus the smallest, paired by question. It holds only if the whole 95% interval is above "
        f"−{margin:g}; otherwise it degrades if the whole interval is below 0."
    )
    return ReportTable("non_inferiority", "Does it hold up with size?", method, rows, left_out)


def noise(study: Study) -> ReportTable:
    rows: list[Row] = []
    for key, cells in groups(study.scored, "model", "tier", "approach"):
        repeats = cells["repeat"].n_unique()
        whole = cells.filter(pl.len().over("question_id") == repeats)
        if repeats > 1 and len(whole):
            runs = whole.group_by("repeat").agg(pl.col("y").mean())["y"]
            varied = whole.group_by("question_id").agg(pl.col("y").n_unique() > 1)["y"]
            spread = {"sd_between_runs": runs.std(), "lowest_run": runs.min(), "highest_run": runs.max()}
            rows.append(key | {"repeats": repeats} | spread | {"questions_that_varied": mean(varied)})
    method = "The spread of the mean score between repeats, on the questions that every repeat has."
    return ReportTable(
        "run_to_run", "Run-to-run noise", method, rows, [] if rows else ["It needs --repeats 2 or more."]
    )


def detectable(cells: pl.DataFrame, pairs: list[Row]) -> float | None:
    """For the typical pair of approaches. One approach is compared with an unrelated rival that varies as much."""
    if pairs:
        return sorted(pair["detectable"] for pair in pairs)[len(pairs) // 2]
    alone = paired(cells, cells.with_columns(y=pl.lit(0.0)))
    return alone.detectable * 2**0.5 if alone else None
