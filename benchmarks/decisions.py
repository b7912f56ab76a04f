"""The error rates of `ehr compare --fail-on-drop` and of the choice, on simulated cells with a known truth.

uv run python benchmarks/decisions.py [RUNS]
"""

import sys
from pathlib import Path

import numpy as np
from measuring import verdict

sys.path.insert(0, str(Path(__file__).parents[1]))
from ehr_pipeline_tests.report import simulations
from ehr_pipeline_tests.study.contests import Truth, play, traps

DESIGNS = {"one approach": {}, "three approaches": {"approaches": "abc"}, "three repeats": {"repeats": 3}}
COUNTS = (2, 5, 15)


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


def choice(rng: np.random.Generator, runs: int) -> None:
    for race in (False, True):
        worst = 0.0
        for count in COUNTS:
            rates = {
                name: play(rng, truth, runs * 2 // 5 if race else runs, race)[0]
                for name, truth in traps(count).items()
                if not (race and truth.missing)
            }
            name = max(rates, key=rates.__getitem__)
            print(
                f"wrong choices, race {race}, {count} contestants: at most {rates[name]:.1%}, where {name}", flush=True
            )
            worst = max(worst, rates[name])
        verdict("The most wrong choices", worst, 0.05)
    for count in COUNTS:
        others = count - 1
        for name, truth in {
            "the dearest is 0.2 better": Truth((*[0.7] * others, 0.9)),
            "the dearest is 0.1 better": Truth((*[0.8] * others, 0.9)),
            "the dearest is 0.1 better, alike": Truth((*[0.8] * others, 0.9), own=0.1),
            "the cheapest is 0.1 better": Truth((0.9, *[0.8] * others)),
            "all tie, alike": Truth((0.9,) * count, own=0.1),
            "all tie, nearly the same": Truth((0.9,) * count, own=0.01),
        }.items():
            (_, full, _), (_, raced, used) = (play(rng, truth, runs // 5, race) for race in (False, True))
            print(f"power, {count}, {name}: {full:.0%}; in a race {raced:.0%}, on {used:.0%} of the cells", flush=True)


if __name__ == "__main__":
    count = int(sys.argv[1]) if len(sys.argv) > 1 else 500
    choice(np.random.default_rng(0), count)
    regression_check(np.random.default_rng(0), count)
