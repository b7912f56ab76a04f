"""What `--until-decided` spends on the published cells, replayed in many orders, and whether it makes the same choice.

uv run python benchmarks/until_decided.py long_format.csv
"""

import argparse
import sys
from pathlib import Path

import numpy as np
import polars as pl
from measuring import verdict

sys.path.insert(0, str(Path(__file__).parents[1]))
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import draw
from ehr_pipeline.report import files
from ehr_pipeline.study.choosing import Contest, Criteria, Weighing
from ehr_pipeline.study.scoresheet import Scoresheet, groups
from ehr_pipeline.study.stopping import progress

MARGIN = 0.03


def replay(name: str, cells: pl.DataFrame, orders: int) -> float:
    """Race on the questions that every contestant has a score for. Returns the mean share of the cost."""
    cells = cells.filter(pl.len().over("question_id") == cells["contestant"].n_unique())
    contest = Contest.of(cells, Criteria(MARGIN))
    questions = [
        Question(id, kind, id, "", "name", None)
        for id, kind in cells.select("question_id", "category").unique().sort("question_id").rows()
    ]
    usd, means = np.nan_to_num(contest.costs[0]), dict(zip(contest.names, contest.scores.mean(axis=1), strict=True))
    found = []
    for seed in range(orders):
        order = draw(questions, seed)
        race = progress(contest, order)
        asked = np.array([np.isin(contest.questions, order[: race.asked_of(each)]) for each in contest.names])
        chosen = Weighing(contest.only(asked)).chosen
        is_wrong = chosen is not None and means[chosen] < max(means.values()) - MARGIN
        found.append((usd[asked].sum() / usd.sum(), asked.mean(), chosen is not None, is_wrong))
    cost, used, chose, wrong = np.mean(found, axis=0)
    print(
        f"{name}: {len(contest.names)} contestants, {len(questions)} questions, in full {Weighing(contest).left}. "
        f"{cost:.1%} of the cost and {used:.1%} of the cells; a choice in {chose:.0%}, a wrong one in {wrong:.1%}",
        flush=True,
    )
    return cost


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("published", type=Path, help="the long format of Anagnou et al.")
    parser.add_argument("--orders", type=int, default=100)
    arguments = parser.parse_args()
    scored = Scoresheet.of(files.read(arguments.published)).scored
    shares = [replay(f"tier {key['tier']}", cells, arguments.orders) for key, cells in groups(scored, "tier")]
    verdict("The mean share of the cost", float(np.mean(shares)), 0.25)
