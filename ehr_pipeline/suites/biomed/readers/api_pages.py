"""Parse JSON from ClinicalTrials.gov's API v2: a page, a bare list, or one study."""

from collections import defaultdict
from typing import Any

Rows = dict[str, list[tuple[Any, ...]]]


def rows_of(page: Any) -> Rows:
    """Return a page's rows, by raw table."""
    rows: Rows = defaultdict(list)
    for study in page if isinstance(page, list) else page.get("studies", [page]):
        nct_id = _at(study, "protocolSection.identificationModule.nctId")
        protocol = study["protocolSection"]
        phase = "/".join(_at(protocol, "designModule.phases") or ()) or None
        title, status = _at(protocol, "identificationModule.briefTitle"), _at(protocol, "statusModule.overallStatus")
        rows["raw_trials"].append((nct_id, title, phase, status))
        for name in _at(protocol, "conditionsModule.conditions") or ():
            rows["raw_conditions"].append((nct_id, name, None))
        for mesh in _at(study, "derivedSection.conditionBrowseModule.meshes") or ():
            rows["raw_conditions"].append((nct_id, mesh.get("term"), mesh.get("id")))
        for each in _at(protocol, "armsInterventionsModule.interventions") or ():
            rows["raw_interventions"].append((nct_id, each.get("name"), each.get("type"), None))
        for kind in ("serious", "other"):
            for event in _at(study, f"resultsSection.adverseEventsModule.{kind}Events") or ():
                affected = sum(group.get("numAffected") or 0 for group in event.get("stats") or ())
                rows["raw_events"].append((nct_id, event.get("term"), kind == "serious", affected))
    return rows


def _at(value: Any, path: str) -> Any:
    """The value at a dotted path in nested JSON, or None if a step is missing."""
    for name in path.split("."):
        value = value.get(name) if value else None
    return value
