"""A real local model through all five approaches and the judge, and what repair and constrained replies win back.

    uv run python benchmarks/real_model.py --model smollm2-135m

It needs a running Ollama that has the model. It writes an ehr.toml and types the commands that a user would.
"""

import argparse
import subprocess
import sys
from pathlib import Path

import polars as pl
from statsmodels.stats.proportion import proportion_confint

MODES = {
    "plain": 'tool_mode = "prompt"\nrepair = false',
    "repaired": 'tool_mode = "prompt"\nrepair = true',
    "constrained": 'tool_mode = "auto"',
}
TOOLS = ("graph", "graph-cypher", "sql-t2s")


def share(found: pl.Series) -> str:
    low, high = proportion_confint(found.sum(), len(found), method="wilson")
    return f"{found.mean():.2f} ({low:.2f}–{high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="its name in Ollama")
    parser.add_argument("--sample", default="12")
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/real-model"))
    arguments = parser.parse_args()
    arguments.work.mkdir(parents=True, exist_ok=True)
    same = f'model = "ollama/{arguments.model}"\nmax_tokens = 160'
    tables = "".join(f"\n[models.{label}]\n{same}\n{mode}\n" for label, mode in MODES.items())
    (arguments.work / "ehr.toml").write_text(f"max_turns = 4\ncontext_tokens = 1500\nmax_rows = 10\n{tables}")

    def ehr(*words: str) -> None:
        subprocess.run([sys.executable, "-m", "ehr_pipeline", *words], cwd=arguments.work, check=True)

    sample = ("--sample", arguments.sample)
    ehr("run", *sample, "--model", "constrained", "--judge", "constrained")
    ehr("run", *sample, "--model", "plain", "--model", "repaired", *(f"--approach={name}" for name in TOOLS))
    ehr("judge-check", "--judge", "constrained", "--each", "5")
    ehr("export", "cells.parquet")
    cells = pl.read_parquet(arguments.work / "cells.parquet").filter(pl.col("approach").is_in(TOOLS))
    cells = cells.join(cells.filter(model="plain").drop_nulls("score"), on=["approach", "question_id"], how="semi")
    print("\n| Mode | Cells | Valid tool call | Readable answer | Mean score |\n|---|--:|--:|--:|--:|")
    for label in MODES:
        own = cells.filter(model=label).drop_nulls("score")
        called, readable = share(own["tool_calls"] > own["protocol_errors"]), share(own["status"] == "answered")
        print(f"| {label} | {len(own)} | {called} | {readable} | {own['score'].mean():.3f} |")
    print(pl.read_csv(arguments.work / ".ehr/report/tables/1_descriptive_means.csv").write_csv(float_precision=3))


if __name__ == "__main__":
    main()
