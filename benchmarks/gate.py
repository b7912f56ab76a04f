"""The gate's built-in table against the ONC and DDInter lists, which are left out of the gate.

uv run python benchmarks/gate.py FOLDER     # a folder that holds those publishers' files
"""

import csv
import gzip
import sys
from collections import Counter
from pathlib import Path

from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.verdict import Situation


def rows(pattern: str, **dialect: str) -> list[list[str]]:
    found = []
    for path in sorted(Path(sys.argv[1]).rglob(pattern)):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as stream:
            found += csv.reader(stream, **dialect)
    return found


def measure(name: str, pairs: set[frozenset[str]]) -> None:
    gate, counts = Gate(), Counter[str]()
    for pair in (pair for pair in pairs if len(pair) == 2):
        verdict = gate.check(Situation(tuple(sorted(pair))))
        flagged = any(flag.kind == "interaction" for flag in verdict.flags)
        counts.update(["pairs", verdict.verdict, *["flagged as an interaction"] * flagged])
    print(
        f"{name}: {counts['pairs']:,} pairs;",
        ", ".join(f"{key} {n / counts['pairs']:.1%}" for key, n in sorted(counts.items()) if key != "pairs"),
    )


if __name__ == "__main__":
    measure(
        "ONC high priority",
        {frozenset((row[0].lower(), row[2].lower())) for row in rows("ONC_High*", delimiter="$") if row},
    )
    for level in ("Major", "Minor"):
        measure(
            f"DDInter {level}", {frozenset((row[1], row[3])) for row in rows("ddinter_downloads*") if row[-1] == level}
        )
