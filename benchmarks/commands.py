"""The everyday commands on the sample, beside those of the first release, which is taken from git and installed.

    uv run python benchmarks/commands.py

Each is timed as the README gives it, through `uv run`, and also bare. Both environments have their bytecode by then.
"""

import argparse
import os
import shutil
import subprocess
import time
from pathlib import Path
from statistics import median

from measuring import verdict

RELEASE = "caf5040"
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


def seconds(project: Path, home: Path, words: list[str], through_uv: bool = True) -> float:
    start = ["uv", "run", "ehr"] if through_uv else [str(project / ".venv" / "bin" / "ehr")]
    unwanted = ("PYTHONDONTWRITEBYTECODE", "VIRTUAL_ENV")
    env = {name: value for name, value in os.environ.items() if name not in unwanted} | {"EHR_HOME": str(home)}
    started = time.monotonic()
    subprocess.run([*start, *words], cwd=project, env=env, check=True, capture_output=True)
    return time.monotonic() - started


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/commands"))
    work = parser.parse_args().work.absolute()
    sides = {CHECKOUT: work / "home-now", installed_release(work / "release"): work / "home-release"}

    def compare(name: str, words: list[str], times: int, through_uv: bool = True) -> None:
        turns = [[seconds(project, home, words, through_uv) for project, home in sides.items()] for _ in range(times)]
        ours, released = map(median, zip(*turns, strict=True))
        way = "through uv" if through_uv else "bare"
        verdict(f"{name}, {way} ({ours:.2f} s ÷ {released:.2f} s)", ours / released, 0.5)

    for project, home in sides.items():
        seconds(project, home, ["run", "--tier", "20", "--sample", "6"])
        shutil.rmtree(home)
    compare("the first ehr run", ["run"], times=1)
    for name, words in REPEATED.items():
        compare(name, words, times=3)
        compare(name, words, times=3, through_uv=False)


if __name__ == "__main__":
    main()
