"""What the ledger's revisions do to stored rows. `test_upgrade.py` does the same through whole releases."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.workspace.settings import Settings

FORMAT_1 = Path(__file__).parents[2] / "ledger" / "format_1" / "ledger.sql"


def test_a_timeout_that_was_stored_as_a_verdict_is_dropped_so_that_the_judge_is_asked_again(tmp_path):
    settings = Settings(home=tmp_path)
    verdicts = {reason: {"status": "unscored", "reason": reason} for reason in ("out of time", "no JSON")}
    with closing(sqlite3.connect(settings.workspace.folder("ledger") / "ledger.sqlite")) as db, db:
        db.executescript(FORMAT_1.read_text(encoding="utf-8"))
        rows = [(key, json.dumps(verdict)) for key, verdict in verdicts.items()]
        db.executemany("INSERT INTO ehr_verdicts VALUES (?, 'judge', ?)", rows)
    with closing(Ledger(settings)) as ledger:
        assert list(ledger.verdicts(verdicts)) == ["no JSON"]
