"""The error rates of `ehr compare --fail-on-drop` and of the decision to ship, on simulated cells with a known truth.

uv run python benchmarks/decisions.py [RUNS]
"""

import sys
from pathlib import Path

import numpy as np
from measuring import verdict

sys.path.insert(0, str(Path(__file__).parents[1]))
from ehr_pipeline_tests.report import simulations

DESIGNS = {"one approach": {}, "three approaches": {"approaches": "abc"}, "three repeats": {"repeats": 3}}
TRUTHS = {
    "two equal": {"a": 0.6, "b": 0.6},
    "a is 0.03 worse": {"a": 0.57, "b": 0.6},
    "three equal": {"a": 0.6, "b": 0.6, "c": 0.6},
}


def regression_check(rng: np.random.Generator, runs: int) -> None:
    alarms = []
    for design, options in DESIGNS.items():
        for model in simulations.MODELS:
            alarms.append(simulations.check_failures(rng, runs, model, "none", **options))
            print(f"false alarms, {design}, {model}: {alarms[-1]:.1%}", flush=True)
    verdict("The check's most false alarms", max(alarms), 0.05)
    for model, design in (("steady", "one approach"), ("noisy", "one approach"), ("noisy", "three repeats")):
        for change in list(simulations.CHANGES)[1:]:
            caught = simulations.check_failures(rng, runs // 4, model, change, **DESIGNS[design])
            print(f"power, {design}, {model}, {change}: {caught:.0%}", flush=True)


def decision(rng: np.random.Generator, runs: int) -> None:
    wrong = []
    for truth, means in TRUTHS.items():
        for loss in simulations.LOSSES:
            wrong.append(simulations.wrong_ships(rng, runs, means, loss, share=0.3))
            print(f"wrong ships, {truth}, losing 30% of {loss}: {wrong[-1]:.1%}", flush=True)
    verdict("The most wrong ships", max(wrong), 0.05)
    for share in (0.0, 0.05, 0.2):
        found = simulations.shipped(rng, runs // 4, {"a": 0.5, "b": 0.7}, "both of those", share)
        print(f"right ships, b is 0.2 better, losing {share:.0%} of both: {found.count('b') / len(found):.0%}")


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    regression_check(np.random.default_rng(0), count)
    decision(np.random.default_rng(0), count)
