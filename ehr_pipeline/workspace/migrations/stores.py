"""Reading the `records.json` and `tier.json` of an earlier release. A store is never rewritten."""

from pathlib import Path
from typing import Any

from ehr_pipeline.workspace.errors import EhrError


def upgraded_records(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 1 read only Synthea's data, and all of it."""
    return {"format": "synthea", "shifted_dates": False, "patients": saved["rows"]["patients"], "profile": {}} | saved


def upgraded_tier(saved: dict[str, Any]) -> dict[str, Any]:
    """A tier of format 1 or 2 has other columns than today's. It lists none as filled, so no query is run on it."""
    saved.pop("extended", None)
    return {"shifted_dates": False, "code_systems": {}, "encounter_classes": [], "filled": []} | saved


def check_records(folder: Path) -> None:
    """Refuse to cut a tier from records of format 1. Later ones lack only columns and tables that may be empty."""
    if not (folder / "notes.parquet").exists():
        raise EhrError("The first release read these records, and their export has moved. Give --data its new place.")
