"""What `--until-decided` spends and how often it is wrong, replayed on the published cells and on simulated ones.

    uv run python benchmarks/until_decided.py --published long_format.csv

A choice is wrong if, over all the questions, it scores more than the margin below the best approach.
"""

import argparse
from pathlib import Path

import numpy as np
from measuring import verdict

from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import draw
from ehr_pipeline.report import files
from ehr_pipeline.study.scores import groups
from ehr_pipeline.study.stopping import progress

MARGIN = 0.03
QUESTIONS, TEMPLATES = 334, 44
CLOSE = {
    "five equal": [0.7] * 5,
    "one is 0.035 better than four": [0.7] * 4 + [0.735],
    "one is 0.035 better than one": [0.7, 0.735],
    "steps of 0.02": [0.64, 0.66, 0.68, 0.7, 0.72],
    "one is 0.035 better, near the ceiling": [0.95] * 4 + [0.985],
}


def raced(scores: np.ndarray) -> tuple[float, bool]:
    """For a row of scores for each approach, in the order of the draw: the share of cells used, and if it is wrong."""
    count, total = scores.shape
    found = progress({str(place): row for place, row in enumerate(scores)}, total, MARGIN)
    used = sum(stop.questions for stop in found.stops) + len(found.remaining) * found.questions
    means = scores.mean(axis=1)
    return used / (count * total), max(means[int(name)] for name in found.remaining) < means.max() - MARGIN


def told(name: str, outcomes: list[tuple[float, bool]]) -> tuple[float, float]:
    used, wrong = np.mean(outcomes, axis=0)
    print(f"{name}: {used:.1%} of the cells, wrong in {wrong:.1%}", flush=True)
    return used, wrong


def published(path: Path, orders: int) -> None:
    found, draws = [], {}
    for key, cells in groups(files.read(path).drop_nulls("judge"), "model", "tier"):
        wide = cells.pivot("approach", index=["question_id", "category"], values="judge").drop_nulls()
        asked = tuple(wide.select("question_id", "category").rows())
        if asked not in draws:
            questions = [Question(name, category, name, "", "name", None) for name, category in asked]
            place = {question.id: index for index, question in enumerate(questions)}
            draws[asked] = [[place[name] for name in draw(questions, seed)] for seed in range(orders)]
        scores = wide.drop("question_id", "category").to_numpy().T
        name = f"{key['model']}, tier {key['tier']}, {len(asked)} questions"
        found.append(told(name, [raced(scores[:, order]) for order in draws[asked]]))
    verdict("The mean share of the published cells", float(np.mean([used for used, _ in found])), 1 / 3)
    verdict("The most wrong choices on them", max(wrong for _, wrong in found), 0.05)


def simulated(orders: int) -> None:
    """Each approach has exactly its mean, and its own hard templates, so that approaches disagree a good deal."""
    rng, wrong = np.random.default_rng(0), []
    for name, means in CLOSE.items():
        outcomes = []
        for _ in range(orders):
            templates = rng.integers(TEMPLATES, size=QUESTIONS)
            hardness = rng.normal(size=(len(means), TEMPLATES))[:, templates] + rng.normal(size=(len(means), QUESTIONS))
            ranks = hardness.argsort(axis=1).argsort(axis=1)
            outcomes.append(raced((ranks < np.rint(np.array(means)[:, None] * QUESTIONS)).astype(float)))
        wrong.append(told(name, outcomes)[1])
    verdict("The most wrong choices on simulated cells", max(wrong), 0.05)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--published", type=Path, help="the long format of Anagnou et al.")
    parser.add_argument("--orders", type=int, default=300)
    arguments = parser.parse_args()
    if arguments.published:
        published(arguments.published, arguments.orders)
    simulated(arguments.orders)
