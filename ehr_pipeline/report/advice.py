"""The evidence behind a decision, in plain words. Each figure in them is also in a table, and comes with its n."""

from collections.abc import Collection

from ehr_pipeline.report import certainty, unfinished
from ehr_pipeline.report.ranking import Pair, Rank
from ehr_pipeline.report.tables import and_list
from ehr_pipeline.study.scoresheet import MAIN_SUITE, Scoresheet


def first_model_command(is_sensitive: bool, suites: list[str]) -> str:
    """The run to suggest where only controls have run. Real records are not pointed to a hosted model."""
    run = "ehr run"
    if suites != [MAIN_SUITE]:
        run += "".join(f" --suite {name}" for name in suites)
    if is_sensitive:
        return f"{run} --model ollama/llama3.1:8b --sample 30"
    return f"{run} --model anthropic/claude-haiku-4-5 --sample 30 --budget 5"


def reasons(sheet: Scoresheet, ranked: list[Rank], leads: list[Pair], stopped: Collection[str]) -> list[str]:
    """The evidence behind a decision. `leads` has its favourite against each rival."""
    cells, said = sheet.planned, []
    if tested := [pair for pair in leads if pair.test]:
        closest = min(tested, key=lambda pair: (pair.is_clear_lead, pair.difference))
        said += _lead(closest, cells["repeat"].n_unique() > 1)
    if any(pair.planned and not pair.without_score and not pair.test for pair in leads):
        said.append("A test needs questions from at least two templates.")
    said += unfinished.sentences(sheet.with_twins)
    if ranked[0].scored:
        said += _range_once_finished(leads)
    if any(pair.planned < cells.n_unique(["tier", "question_id"]) for pair in leads):
        said.append("They were not all given the same cells, so each pair is compared on those it shares.")
    if unranked := [
        each.approach for each in ranked if each.scored and not each.shared and each.approach not in stopped
    ]:
        said.append(f"Too few cells are common to all to rank {and_list(unranked)} fairly. See the paired differences.")
    if cells["outside_loop"].any():
        said.append(
            "Some cells were run outside our loop. Their prompt, turns and other sources were not ours to hold fixed, "
            "so compare them with a model's with care."
        )
    return said


def _lead(pair: Pair, has_repeats: bool) -> list[str]:
    test = pair.test
    assert test is not None
    averaged = ", with repeats averaged" if has_repeats else ""
    said = [
        f"On the {test.n:,} cells that both have{averaged}, {pair.a} scores {pair.means[0]:.3f} and {pair.b} "
        f"{pair.means[1]:.3f}: a difference of {test.mean:+.3f} (95% interval {test.lo:+.3f} to {test.hi:+.3f}; "
        f"corrected p = {pair.p_holm:.2g})."
    ]
    if not pair.is_clear_lead:
        said.append(f"Between these two, a difference under {min(test.detectable, 1):.3f} could well be missed.")
    return said


def _range_once_finished(leads: list[Pair]) -> list[str]:
    unfinished_pairs = [pair for pair in leads if pair.without_score]
    if not unfinished_pairs:
        return []
    pair = min(unfinished_pairs, key=lambda pair: pair.worst.mean)
    return [
        f"Once finished, {pair.a} minus {pair.b} could be anything from {pair.worst.mean:+.3f} to "
        f"{pair.best.mean:+.3f} on their {pair.planned:,} cells."
    ]


def change_with_size(leader: Scoresheet, margin: float) -> list[str]:
    """What the largest tier does to one approach's score."""
    verdicts = {
        "holds": f"it loses less than {margin:g}",
        "degrades": "it gets worse",
        "not shown": f"a loss of {margin:g} is not ruled out",
    }
    return [
        f"From {row['from_tier']:,} to {row['to_tier']:,} patients, {row['approach']} changes by {row['change']:+.3f} "
        f"({row['ci_lo']:+.3f} to {row['ci_hi']:+.3f}, on {row['pairs']:,} questions): {verdicts[row['verdict']]}."
        for row in certainty.non_inferiority(leader, margin).rows
    ]
