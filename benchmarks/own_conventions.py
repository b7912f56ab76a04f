"""Lays out EHRSQL as a user's own database, with its clock but none of its other conventions, for `ehr tune` to learn.

    uv run python benchmarks/own_conventions.py --sources DIR --out FOLDER [--model ID] [--api-base URL]

Contestants are told the schema and the time. Gold is each published query, run and compared as any user's would be.
The few that name a vital sign's normal range get its numbers, since they could not run without.
"""

import argparse
import csv
import gzip
import json
import re
from pathlib import Path

import tomlkit

from ehr_pipeline.suites.database.ehrsql import NORMAL_RANGES, NOW


def plain_sqlite(sql: str) -> str:
    """A published query as SQLite reads it. EHRSQL's own scoring takes current_time for the whole moment."""
    for name, ends in NORMAL_RANGES.items():
        for end, value in zip(("lower", "upper"), ends, strict=True):
            sql = re.sub(rf"\b{name}_{end}\b", str(value), sql)
    return re.sub(r"\bcurrent_time\b", "current_timestamp", sql)


def write_questions(split: Path, path: Path) -> None:
    queries = json.loads((split / "label.json").read_bytes())
    templates = {each["id"]: each["template"] for each in json.loads((split / "annotated.json").read_bytes())}
    with path.open("w", newline="", encoding="utf-8") as file:
        out = csv.writer(file)
        out.writerow(("id", "question", "sql", "category", "template"))
        for each in json.loads((split / "data.json").read_bytes())["data"]:
            name, sql = each["id"], plain_sqlite(queries[each["id"]])
            kind = ("unanswerable", name) if sql == "null" else ("answerable", templates[name])
            out.writerow((name, each["question"], sql, *kind))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sources", type=Path, required=True, help="EHRSQL's folder data/mimic_iv")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--model", default="anthropic/claude-haiku-4-5")
    parser.add_argument("--api-base")
    given = parser.parse_args()

    given.out.mkdir(parents=True, exist_ok=True)
    [database, *_] = sorted(given.sources.glob("mimic_iv.sqlite*"))
    content = database.read_bytes()
    (given.out / "hospital.db").write_bytes(gzip.decompress(content) if database.suffix == ".gz" else content)
    write_questions(given.sources / "valid", given.out / "questions.csv")
    hospital = {"url": "sqlite:///hospital.db", "questions": "questions.csv", "now": str(NOW)}
    hospital |= {"graph": False, "sensitive": False, "skip_bad_gold": True}
    model = {"model": given.model} | ({"api_base": given.api_base} if given.api_base else {})
    settings = {"suites": ["hospital"], "approaches": ["sql-t2s"], "sample": 120}
    settings |= {"databases": {"hospital": hospital}, "models": {"pupil": model}, "teachers": {"teacher": model}}
    (given.out / "ehr.toml").write_text(tomlkit.dumps(settings), encoding="utf-8")
    print(f"In {given.out}, run: ehr tune --model pupil --approach sql-t2s --teacher teacher --as tuned")


if __name__ == "__main__":
    main()
