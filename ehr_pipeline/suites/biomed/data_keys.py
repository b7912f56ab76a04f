"""What cells' keys hold of a biomed build: the rows of its stores, so that a rebuild to the same rows costs nothing."""

from pathlib import Path

import polars as pl

from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.solutions import is_generated
from ehr_pipeline.records import engine
from ehr_pipeline.suites.biomed.store import NOTES, TABLES
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.folder import Workspace


def of_rows(workspace: Workspace, store: Path) -> str:
    """Return the hash of a store's Parquet rows. The workspace caches it, since a store never changes."""
    if not (found := workspace.read(f"row-hashes/{store.name}")):
        columns = {
            path.stem: [f'"{name}"' for name in pl.read_parquet_schema(path)] for path in store.glob("*.parquet")
        }
        with engine.connect(store) as db:
            found = digest({table: engine.fingerprint(db, table, names) for table, names in columns.items()})
        workspace.write(f"row-hashes/{store.name}", found)
    return found


def of_stores(workspace: Workspace, stores: list[Path]) -> str:
    """Return the key of what a contestant sees of these stores, once they are joined in Kuzu."""
    return keys.knowledge_store([of_rows(workspace, store) for store in stores], TABLES, NOTES)


def is_about_patients(question: Question) -> bool:
    """Whether a question needs the patients' medications. A scenario need not say, so its words decide."""
    return "patients" in question.graphs if is_generated(question) else "patient" in question.question.lower()
