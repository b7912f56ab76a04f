"""Makes ward.db from ward.sql."""

import sqlite3
from contextlib import closing
from pathlib import Path

here = Path(__file__).parent
(here / "ward.db").unlink(missing_ok=True)
with closing(sqlite3.connect(here / "ward.db")) as database:
    database.executescript((here / "ward.sql").read_text(encoding="utf-8"))
