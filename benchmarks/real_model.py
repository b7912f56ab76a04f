"""A real local model through `sql-t2s` and `graph-cypher`: whether it looks things up, and what it scores.

    uv run python benchmarks/real_model.py --model smollm3-3b

It needs a running Ollama that has the model. Its limits suit a small model on a CPU.
"""

import argparse
from pathlib import Path

import polars as pl
from statsmodels.stats.proportion import proportion_confint

import ehr_pipeline

QUESTIONS = {"sql-t2s": 24, "graph-cypher": 12}
LIMITS = {"max_turns": 4, "max_rows": 10, "time_limit": 3000}
MODEL_LIMITS = {"max_tokens": 200, "context_window": 8192}
LOOKED_UP = pl.col("tool_calls") > pl.col("protocol_errors")
MEASURES = {
    "Looked up before any reminder": LOOKED_UP & ~pl.col("reminded"),
    "Looked up": LOOKED_UP,
    "Needed a repair": pl.col("repairs") > 0,
    "Gave an answer": pl.col("status") == "answered",
    "Right": pl.col("score") == 1,
}


def share(found: pl.Series) -> str:
    low, high = proportion_confint(found.sum(), len(found), method="wilson")
    return f"{found.sum()} of {len(found)} ({low:.2f}–{high:.2f})"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", required=True, help="its name in Ollama")
    parser.add_argument("--home", type=Path, default=Path(".ehr/benchmarks/real-model"))
    arguments = parser.parse_args()
    settings = {"home": arguments.home, "models": {f"ollama/{arguments.model}": MODEL_LIMITS}} | LIMITS
    for approach, sample in QUESTIONS.items():
        results = ehr_pipeline.run(approaches=[approach], sample=sample, **settings)
    cells = results.cells.drop_nulls("score")
    print(f"| | {' | '.join(QUESTIONS)} |\n|---|---|---|")
    for name, measure in MEASURES.items():
        shares = [share(cells.filter(approach=approach).select(measure).to_series()) for approach in QUESTIONS]
        print(f"| {name} | {' | '.join(shares)} |")


if __name__ == "__main__":
    main()
