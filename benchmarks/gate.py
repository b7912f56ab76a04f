"""The gate against the ONC and DDInter lists, which are left out of it.

Where the workspace has the knowledge graph, it is measured again with its names and classes, and not its pairs.

uv run python benchmarks/gate.py FOLDER     # a folder that holds those publishers' files
"""

import csv
import gzip
import sys
from collections import Counter
from contextlib import closing
from pathlib import Path

from ehr_pipeline.assistant.safety import knowledge
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.verdict import Situation
from ehr_pipeline.builds.published import open_knowledge_graph
from ehr_pipeline.workspace.settings import load_settings


def rows(pattern: str, **dialect: str) -> list[list[str]]:
    found = []
    for path in sorted(Path(sys.argv[1]).rglob(pattern)):
        with (gzip.open if path.suffix == ".gz" else open)(path, "rt", encoding="utf-8-sig") as stream:
            found += csv.reader(stream, **dialect)
    return found


def measure(gate: Gate, name: str, pairs: set[frozenset[str]]) -> None:
    counts = Counter[str]()
    for pair in (pair for pair in pairs if len(pair) == 2):
        verdict = gate.check(Situation(tuple(sorted(pair))))
        flagged = any(flag.kind == "interaction" for flag in verdict.flags)
        counts.update(["pairs", verdict.verdict, *["flagged as an interaction"] * flagged])
        counts["with a name that is not found"] += not all(map(gate.ingredients, pair))
    print(
        f"{name}: {counts['pairs']:,} pairs;",
        ", ".join(f"{key} {n / counts['pairs']:.1%}" for key, n in sorted(counts.items()) if key != "pairs"),
    )


if __name__ == "__main__":
    settings, gates = load_settings(), {"the table": Gate()}
    if graph := open_knowledge_graph(settings):
        with closing(graph):
            gates["the table and the graph"] = Gate(table=knowledge.widened(Gate().table, graph))
    lists = {"ONC": {frozenset((row[0].lower(), row[2].lower())) for row in rows("ONC_High*", delimiter="$") if row}}
    for level in ("Major", "Minor"):
        graded = (row for row in rows("ddinter_downloads*") if row[-1] == level)
        lists[f"DDInter {level}"] = {frozenset((row[1], row[3])) for row in graded}
    for label, gate in gates.items():
        for name, pairs in lists.items():
            measure(gate, f"{name}, by {label}", pairs)
