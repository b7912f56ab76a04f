"""The data that the questions were asked of: its name and date, and what was read of it and left out."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from ehr_pipeline.builds.manifest import Manifest
from ehr_pipeline.records.ingest import Records
from ehr_pipeline.records.profile import Profile, counted
from ehr_pipeline.study.scoresheet import ReportTable
from ehr_pipeline.workspace.folder import Workspace

_FORMATS = {
    "synthea": "Synthea CSV",
    "synthea-layout": "CSV in Synthea's layout",
    "fhir": "FHIR R4",
    "omop": "OMOP",
    "mimic": "MIMIC-IV",
    "tables": "ehr-pipeline's own tables",
}


def describe(built: Manifest, workspace: Workspace) -> dict[str, Any]:
    """What the report's manifest says of the data. Suites that read no patients have only their sources' names."""
    given = {name: tier.remembered.get("sources") for name in built.suites for tier in built.tiers(name).values()}
    found: dict[str, Any] = {"sources": {name: Path(path).name for name, path in given.items() if path}}
    if not built.records:
        return found
    found["name"] = Path(built.data).name if built.data else "the shipped sample of synthetic patients"
    folder = workspace.stores / built.records
    if not folder.exists():
        return found
    records = Records.open(folder)
    return found | {
        "format": _FORMATS.get(records.format, records.format),
        "patients": records.patients,
        "as_of": None if records.shifted_dates else records.as_of.isoformat(),
        "shifted_dates": records.shifted_dates,
        "profile": asdict(records.profile),
    }


def table(manifest: dict[str, Any]) -> ReportTable:
    """The table of how many rows of the export were read, kept and left out."""
    profile = TypeAdapter(Profile).validate_python(manifest.get("data", {}).get("profile", {}))
    rows = [
        {"table": name, "read": counts.read, "kept": counts.kept, "left_out": _joined(counts.left_out)}
        | {"kept_but_untidy": _joined(counts.remarks), "code_systems": _joined(profile.code_systems.get(name, {}))}
        for name, counts in profile.tables.items()
        if counts.read
    ]
    left_out = []
    if profile.missing:
        left_out.append(f"The data has no {', '.join(profile.missing)}.")
    if profile.unread:
        left_out.append(f"Not read: {', '.join(profile.unread)}.")
    method = "Counts of rows in the whole export, before it is cut into tiers."
    return ReportTable("data_profile", "What was read of the data", method, rows, left_out)


def _joined(counts: dict[str, int]) -> str | None:
    return "; ".join(counted(counts)) or None
