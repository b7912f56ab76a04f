"""The everyday commands on the sample, beside those of the last release, which is taken from git and installed.

    uv run python benchmarks/commands.py

Each is timed as the README gives it, through `uv run`. Both environments have their bytecode by then.
"""

import argparse
import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from measuring import verdict

RELEASE = "849aa00"
CHECKOUT = Path(__file__).parents[1]
REPEATED = {
    "an unchanged ehr run": ["run"],
    "ehr status": ["status"],
    "ehr tool": ["tool", "search_patients", "--args", '{"query": "Ada"}'],
}


def installed_release(folder: Path) -> Path:
    folder.mkdir(parents=True, exist_ok=True)
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=CHECKOUT)
    subprocess.run(["tar", "-x"], input=archive, cwd=folder, check=True)
    return folder


def seconds(project: Path, home: Path, words: list[str]) -> float:
    unwanted = ("PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV")
    env = {name: value for name, value in os.environ.items() if name not in unwanted} | {"EHR_HOME": str(home)}
    started = time.monotonic()
    subprocess.run(["uv", "run", "ehr", *words], cwd=project, env=env, check=True, capture_output=True)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/commands"))
    work = parser.parse_args().work.absolute()
    sides = {CHECKOUT: work / "home-now", installed_release(work / "release"): work / "home-release"}

    def compare(name: str, words: list[str], times: int, target: float) -> None:
        turns = [[seconds(project, home, words) for project, home in sides.items()] for _ in range(times)]
        ours, released = map(median, zip(*turns, strict=True))
        verdict(f"{name} ({ours:.2f} s ÷ {released:.2f} s)", ours / released, target)

    for project, home in sides.items():
        seconds(project, home, ["run", "--tier", "20", "--sample", "6"])
        shutil.rmtree(home)
    compare("the first ehr run", ["run"], times=1, target=0.6)
    for name, words in REPEATED.items():
        compare(name, words, times=3, target=1)


if __name__ == "__main__":
    main()
