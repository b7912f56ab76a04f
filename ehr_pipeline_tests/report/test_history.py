"""`ehr export --history`: every attempt, whether or not it still counts."""

import json

import polars as pl
import pytest

from ehr_pipeline.ledger import history
from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.workspace.settings import load_settings

READERS = {"csv": pl.read_csv, "parquet": pl.read_parquet, "jsonl": pl.read_ndjson}


@pytest.mark.slow
def test_every_attempt_is_written_whole_in_each_format(project, monkeypatch):
    monkeypatch.setattr(history, "PAGE", 3)
    assert "Wrote 0 attempts" in project.here("export", "none.csv", "--history").stdout
    project.endpoint.script = lambda request: "Müller said so.\nANSWER: unanswerable"
    for role in ("The first prompt.", "The second prompt."):
        prompts, prices = f'[prompts]\nllm-only = "{role}"', "input_price = 1\noutput_price = 2"
        project.configure('approaches = ["llm-only"]', prices, prompts, sample=2, sensitive=None)
        project.run()
    Ledger(load_settings()).withdraw(3, "its store was down")
    [current] = project.results().filter(attempt=4).to_dicts()

    for suffix, read in READERS.items():
        assert "Wrote 4 attempts" in project.here("export", f"all.{suffix}", "--history").stdout
        rows = read(path := project.folder / f"all.{suffix}")
        assert rows.select("attempt", "status", "counts", "withdrawn").rows() == [
            (1, "answered", False, None),
            (2, "answered", False, None),
            (3, "answered", False, "its store was down"),
            (4, "answered", True, None),
        ]
        assert [prompt.split()[1] for prompt in rows["prompt"]] == ["first", "first", "second", "second"]
        assert {json.loads(each)[-1]["content"] for each in rows["transcript"]} == set(rows["reply"])
        assert rows["reply"][0].startswith("Müller") and rows["score"].null_count() == 0 < rows["cost_usd"].min()
        assert (rows["score"][3], rows["question"][3]) == (current["score"], current["question"])
        assert rows["sensitive"].all() and path.stat().st_mode & 0o777 == 0o600
