"""The export of every attempt in the ledger, whether or not it still counts, with its whole conversation."""

import json
import tempfile
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Any

import polars as pl

from ehr_pipeline.ledger import history
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.models.reply import as_text
from ehr_pipeline.report import files
from ehr_pipeline.study import results
from ehr_pipeline.study.recording import TALLIES

_AS_IN_RESULTS = (
    *("attempt", "suite", "model", "approach", "tier", "question_id", "repeat", "status", "detail", "answer"),
    *("question", "gold", "score", "lenient", "judge", "judge_reason", "judge_cost_usd"),
    *("cost_usd", "latency_ms", "model_ms", *TALLIES, "revision", "sensitive"),
)
SCHEMA = pl.Schema(
    {name: results.SCHEMA[name] for name in _AS_IN_RESULTS}
    | {"counts": pl.Boolean()}
    | dict.fromkeys(
        ("withdrawn", "finished", "version", "prompt", "reply", "transcript", "evidence", "grades"), pl.String()
    )
)


def write_history(ledger: Ledger, cells: pl.DataFrame, path: Path, is_sensitive: bool) -> int:
    """Write a row for each attempt and return their number. `cells` are the results, which say which ones count.

    Only a page of transcripts is in memory at a time: each goes to a scratch file, and those are streamed to `path`.
    """
    scored, written = cells.filter(pl.col("status").is_in(["answered", "failed"])), 0
    suite_of = dict(cells.select("approach", "suite").unique().rows())
    with tempfile.TemporaryDirectory(prefix="ehr-history-") as scratch:
        SCHEMA.to_frame().write_parquet(Path(scratch, "0.parquet"))
        for page in history.pages(ledger):
            of_page = scored.filter(pl.col("attempt").is_in([each["id"] for each in page]))
            counting = {cell["attempt"]: cell for cell in of_page.iter_rows(named=True)}
            rows = [
                {"suite": suite_of.get(each["approach"])}
                | _row(each, counting.get(each["id"]))
                | {"sensitive": is_sensitive}
                for each in page
            ]
            written += len(rows)
            pl.DataFrame(rows, SCHEMA).write_parquet(Path(scratch, f"{written}.parquet"))
        parts = sorted(Path(scratch).iterdir(), key=lambda part: int(part.stem))
        files.stream(pl.scan_parquet(parts, glob=False), path, is_private=is_sensitive)
    return written


def _row(attempt: dict[str, Any], cell: dict[str, Any] | None) -> dict[str, Any]:
    """Return an attempt's row. One that counts has its cell's scores, and any other the fullest grade it was given."""
    transcript, grades = attempt["transcript"], attempt["grades"]
    prompt = takewhile(lambda message: message["role"] != "assistant", transcript["messages"])
    row = attempt | json.loads(attempt["tallies"]) | (cell or max(grades, key=len, default={}))
    row |= {
        "attempt": attempt["id"],
        "model": attempt["model"],
        "counts": cell is not None,
        "finished": datetime.fromtimestamp(attempt["finished"], UTC).isoformat(timespec="seconds"),
        "prompt": "\n\n".join(map(as_text, prompt)),
        "reply": transcript["reply"],
        "transcript": json.dumps(transcript["messages"]),
        "evidence": json.dumps(transcript["evidence"]),
        "grades": json.dumps(grades),
    }
    # A model can write half a surrogate pair, which only the JSON of the transcript can hold.
    return {
        name: value.encode(errors="replace").decode() if isinstance(value, str) else value
        for name, value in row.items()
        if name in SCHEMA
    }
