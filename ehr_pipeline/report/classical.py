"""The published analysis, second half: its tests, which take questions to be independent."""

from collections.abc import Iterator
from itertools import combinations

import numpy as np
import polars as pl
from scipy import stats
from scipy.stats.contingency import crosstab
from statsmodels.stats.contingency_tables import cochrans_q, mcnemar
from statsmodels.stats.inter_rater import cohens_kappa

from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.report.descriptive import published
from ehr_pipeline.study.scoresheet import ReportTable, Row, Scoresheet, groups, per_question, place, side_by_side

CUTOFFS = {"strict": 1.0, "lenient": 0.5}


def _blocks(sheet: Scoresheet, across: str, least: int, left_out: list[str]) -> Iterator[tuple[Row, pl.DataFrame]]:
    """Scores side by side, wherever there is something to compare."""
    within = "model" if across == "approach" else "approach"
    for key, cells in groups(sheet.scored, within, "tier"):
        wide = side_by_side(cells, across)
        if wide.width < least:
            left_out.append(f"It needs at least {least} {across}{'es' if across == 'approach' else 's'}.")
        elif wide.height < 2:
            left_out.append(f"{place(key)}: fewer than two questions have a score from all.")
        elif not np.ptp(wide.to_numpy(), axis=1).any():
            left_out.append(f"{place(key)}: every question is tied.")
        else:
            yield published(key), wide


def friedman(sheet: Scoresheet, across: str = "approach") -> ReportTable:
    rows, left_out = [], list[str]()
    counted = "n_systems" if across == "approach" else "n_models"
    for key, wide in _blocks(sheet, across, 3, left_out):
        chi2, p = stats.friedmanchisquare(*wide.to_numpy().T)
        rows.append(key | {"n_questions": wide.height, counted: wide.width, "chi2": float(chi2), "p": float(p)})
    name, what = ("2_friedman", "approaches") if across == "approach" else ("friedman_models", "models")
    return ReportTable(
        name, f"Friedman across {what}", f"On the questions that all {what} have a score for.", rows, left_out
    )


def wilcoxon(sheet: Scoresheet) -> ReportTable:
    rows, left_out = [], list[str]()
    for key, wide in _blocks(sheet, "approach", 2, left_out):
        pairs = list(combinations(wide.columns, 2))
        for first, second in pairs:
            a, b = wide[first].to_numpy(), wide[second].to_numpy()
            if (a == b).all():
                left_out.append(f"{place(key)}: {first} and {second} are tied on every question.")
                continue
            statistic, p = map(float, stats.wilcoxon(a, b, zero_method="pratt", method="asymptotic"))
            delta = 2 * float(stats.mannwhitneyu(a, b, method="asymptotic").statistic) / len(a) ** 2 - 1
            rows.append(
                key
                | {"sys_a": first, "sys_b": second, "mean_a": a.mean(), "mean_b": b.mean(), "diff": (a - b).mean()}
                | {"n": len(a), "wilcoxon": statistic, "p": p, "p_bonf": min(1.0, p * len(pairs)), "cliff_delta": delta}
            )
    method = (
        "Only on the n questions that all approaches have a score for, so with cells missing it can differ from the "
        "means and the paired differences. Two-sided, normal approximation, Pratt's zeros, Bonferroni over the pairs."
    )
    return ReportTable("3_pairwise_wilcoxon", "Pairwise Wilcoxon", method, rows, left_out)


def cochran(sheet: Scoresheet) -> ReportTable:
    rows, left_out = [], list[str]()
    for key, wide in _blocks(sheet, "approach", 2, left_out):
        for cutoff, least in CUTOFFS.items():
            right = (wide.to_numpy() >= least).astype(int)
            if np.ptp(right, axis=1).any():
                found = cochrans_q(right)
                rows.append(key | {"cutoff": cutoff, "n": wide.height, "q": found.statistic, "p": found.pvalue})
            else:
                left_out.append(f"{place(key)}: every question is tied at the {cutoff} cut-off.")
    return ReportTable(
        "cochran_q", "Cochran's Q", "Strict counts a score of 1, and lenient 0.5 or more.", rows, left_out
    )


def mcnemar_pairs(sheet: Scoresheet) -> ReportTable:
    rows, left_out = [], list[str]()
    for key, wide in _blocks(sheet, "approach", 2, left_out):
        pairs = list(combinations(wide.columns, 2))
        for cutoff, least in CUTOFFS.items():
            for first, second in pairs:
                a, b = wide[first] >= least, wide[second] >= least
                only_a, only_b = int((a & ~b).sum()), int((b & ~a).sum())
                if not only_a + only_b:
                    left_out.append(f"{place(key)}: {first} and {second} never differ at the {cutoff} cut-off.")
                    continue
                found = mcnemar([[0, only_a], [only_b, 0]], exact=False, correction=True)
                rows.append(
                    key
                    | {"cutoff": cutoff, "sys_a": first, "sys_b": second, "only_a": only_a, "only_b": only_b}
                    | {"chi2": found.statistic, "p": found.pvalue, "p_bonf": min(1.0, found.pvalue * len(pairs))}
                )
    return ReportTable("mcnemar", "McNemar", "Continuity-corrected, Bonferroni over the pairs.", rows, left_out)


def win_rates(sheet: Scoresheet) -> ReportTable:
    rows, left_out = [], list[str]()
    for key, wide in _blocks(sheet, "approach", 2, left_out):
        for first, second in combinations(wide.columns, 2):
            sign = np.sign((wide[first] - wide[second]).to_numpy())
            shares = {"a_wins": (sign > 0).mean(), "ties": (sign == 0).mean(), "b_wins": (sign < 0).mean()}
            rows.append(key | {"sys_a": first, "sys_b": second, "n": len(sign)} | shares)
    return ReportTable("win_rates", "Win rates", "The share of questions on which each scores higher.", rows, left_out)


def scaling(sheet: Scoresheet) -> ReportTable:
    rows, left_out = [], []
    if (sheet.scored["tier"] == NO_TIER).all():
        left_out.append("This suite has no tiers.")
    for key, repeated in groups(sheet.scored.filter(pl.col("tier") != NO_TIER), "model", "approach"):
        cells = per_question(repeated)
        if cells["tier"].n_unique() < 2:
            left_out.append("It needs at least two tiers.")
        elif cells["y"].n_unique() < 2 or len(cells) < 3:
            left_out.append(f"{place(key)}: the scores are too few or all the same.")
        else:
            fit = stats.linregress(np.log10(cells["tier"].to_numpy()), cells["y"].to_numpy())
            reach = stats.t.ppf(0.975, len(cells) - 2) * fit.stderr
            rows.append(
                published(key)
                | {"slope_per_log10_tier": fit.slope, "ci_lo": fit.slope - reach, "ci_hi": fit.slope + reach}
                | {"intercept": fit.intercept, "r": fit.rvalue, "p": fit.pvalue, "n": len(cells)}
            )
    return ReportTable(
        "4_scaling_regression", "Score on cohort size", "Least squares on log10 of the tier.", rows, left_out
    )


def _agreement(sheet: Scoresheet, column: str, cuts: tuple[float, float]) -> tuple[list[Row], list[str]]:
    rows, left_out = [], []
    judged = sheet.planned.filter(pl.col("status") == "answered").drop_nulls(["judge", column])
    for key, cells in groups(judged, "model"):
        judge, other = cells["judge"].to_numpy(), cells[column].to_numpy()
        if not (np.ptp(judge) and np.ptp(other)):
            left_out.append(f"{place(key)}: one side gives every cell the same score.")
            continue
        table = crosstab(np.digitize(judge, (0.25, 0.76)), np.digitize(other, cuts), levels=[range(3)] * 2).count
        with np.errstate(all="ignore"):
            kappa = float(cohens_kappa(table, wt="linear", return_results=False))
        rows.append(key | {"n": len(cells), "weighted_kappa": kappa, "spearman": stats.spearmanr(judge, other)[0]})
    return rows, left_out if len(judged) else [f"No cell has both a judge's verdict and a {column.replace('_', ' ')}."]


def agreement_with_overlap(sheet: Scoresheet) -> ReportTable:
    method = "Linearly weighted κ, with the overlap cut at 0.4 and 0.7, and Spearman's ρ."
    return ReportTable(
        "6_fuzzy_judge_agreement", "Judge and token overlap", method, *_agreement(sheet, "token_overlap", (0.4, 0.7))
    )


def agreement_with_scorer(sheet: Scoresheet) -> ReportTable:
    method = "Linearly weighted κ and Spearman's ρ, over answered cells."
    return ReportTable(
        "typed_judge_agreement", "Judge and typed scorer", method, *_agreement(sheet, "score", (0.25, 0.76))
    )
