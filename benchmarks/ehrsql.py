"""Building EHRSQL and running both controls, against the bare execution of its gold queries plus start-up.

    uv run python benchmarks/ehrsql.py --sources DIR

Start-up is an `ehr run` of one question of a database with one row, so it holds the imports, Dagster and the report.
"""

import argparse
import gzip
import json
import re
import resource
import sqlite3
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

from ehr_pipeline.suites.database.ehrsql import NORMAL_RANGES, NOW

TARGET = 10


def seconds(work: Callable[[], object]) -> tuple[float, float]:
    """On the clock, and of the processor in this process and its children."""

    def processor() -> float:
        used = (resource.getrusage(who) for who in (resource.RUSAGE_SELF, resource.RUSAGE_CHILDREN))
        return sum(each.ru_utime + each.ru_stime for each in used)

    started, used = time.monotonic(), processor()
    work()
    return time.monotonic() - started, processor() - used


def bare(database: Path, queries: list[str]) -> None:
    with closing(sqlite3.connect(database)) as db:
        for query in queries:
            db.execute(query).fetchall()


def by_the_conventions(query: str) -> str:
    def bound(found: re.Match[str]) -> str:
        return str(NORMAL_RANGES[found[1]][found[2] == "upper"])

    return re.sub(r"\b(\w+)_(lower|upper)\b", bound, query).replace("current_time", f"'{NOW}'")


def ehr(folder: Path, *words: str) -> None:
    command = [sys.executable, "-m", "ehr_pipeline", "run", *words]
    subprocess.run(command, cwd=folder, check=True, stdout=sys.stderr)


def smallest(folder: Path) -> None:
    folder.mkdir()
    with closing(sqlite3.connect(folder / "one.db")) as db:
        db.executescript("CREATE TABLE one (a); INSERT INTO one VALUES (1)")
    (folder / "one.csv").write_text("question,sql\nWhat is a?,SELECT a FROM one\n")
    (folder / "ehr.toml").write_text('[databases.one]\nurl = "sqlite:///one.db"\nquestions = "one.csv"\ngraph = false')


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sources", type=Path, required=True, help="EHRSQL's folder data/mimic_iv")
    sources = parser.parse_args().sources.absolute()
    labels = json.loads((sources / "valid" / "label.json").read_bytes())
    queries = [by_the_conventions(query) for query in labels.values() if query != "null"]
    with tempfile.TemporaryDirectory() as scratch:
        folder, database = Path(scratch), sources / "mimic_iv.sqlite"
        if not database.exists():
            database = folder / "bare.sqlite"
            database.write_bytes(gzip.decompress((sources / "mimic_iv.sqlite.gz").read_bytes()))
        smallest(folder / "one")
        one = ("--suite", "one", "--approach", "sql-t2s", "--model", "control/refuse")
        timed = {
            "The gold queries, bare": seconds(lambda: bare(database, queries)),
            "Start-up": seconds(lambda: ehr(folder / "one", *one)),
            "ehr run --suite ehrsql": seconds(lambda: ehr(folder, "--suite", "ehrsql", "--sources", str(sources))),
        }
    for name, (clock, processor) in timed.items():
        print(f"{name}: {clock:.1f} s, and {processor:.1f} s of the processor")
    (queries_alone, _), (start_up, _), (whole, _) = timed.values()
    print(f"(run − start-up) ÷ bare: {(whole - start_up) / queries_alone:.1f}; the target is {TARGET}")


if __name__ == "__main__":
    main()
