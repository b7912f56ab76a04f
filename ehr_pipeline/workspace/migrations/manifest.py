"""Upgrading the `builds.json` of an earlier release."""

from itertools import chain
from typing import Any

from ehr_pipeline.workspace.folder import Workspace

_STEPS = {
    "ehr": {"graph": "graph_store", "sql": "sql_store", "generated": "generated_questions"},
    "biomed": {
        "pathways": "pathway_graph",
        "drugs": "drug_graph",
        "trials": "trial_graph",
        "patients": "patient_medications",
        "knowledge": "knowledge_store",
        "questions": "biomed_questions",
    },
    "safety": {"questions": "safety_cases"},
}


def upgraded(saved: dict[str, Any], workspace: Workspace) -> dict[str, Any]:
    """A stored manifest of any format, in today's."""
    if "suites" not in saved:
        saved = _from_format_1(saved, workspace.read("suites") or {})
    if "synthetic_records" not in saved:
        saved = _from_format_2(saved)
    return saved


def _from_format_2(saved: dict[str, Any]) -> dict[str, Any]:
    """Format 2 guessed which exports were synthetic. Only the shipped sample is known to be."""
    real, marked = saved.pop("sensitive_records", []), saved.pop("sensitive_exports", [])
    is_sample = saved["data"] is None
    for built in chain.from_iterable(saved["suites"].values()):
        built["key"] = built["key"] or "format 1"  # which had none. No build has this one, so it is built again
    for built in saved["suites"].get("safety", []):
        built["remembered"] = {"reads_documents": True}
    for built in saved["suites"].get("biomed", []):
        built["remembered"].pop("patients_in_keys", None)
    return saved | {
        "synthetic_records": [saved["records"]] if is_sample and saved["records"] else [],
        "has_held_real_records": bool(real) or not is_sample,
        "is_marked_sensitive": "the shipped sample" in marked,
    }


def _from_format_1(builds: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """Format 1 kept the `ehr` suite in `builds.json`, and the others, at the smallest tier, in `suites.json`."""

    def built(suite: str, size: int, stores: dict[str, str], **more: Any) -> dict[str, Any]:
        by_step = {_STEPS[suite].get(kind, kind): name for kind, name in stores.items()}
        return {"size": size, "key": None, "stores": by_step} | more

    tiers = {int(size): tier for size, tier in builds["tiers"].items()}
    records = {"records": builds["records"]}
    suites = {
        "ehr": [
            built("ehr", size, records | tier["stores"], facts={"ceiling": tier["ceiling"]})
            for size, tier in tiers.items()
        ]
    }
    smallest = min(tiers, default=200)
    if biomed := others.get("biomed"):
        remembered = {"sources": biomed["sources"], "scenarios": biomed["scenarios"]}
        suites["biomed"] = [built("biomed", smallest, biomed["stores"], remembered=remembered)]
    if safety := others.get("safety"):
        suites["safety"] = [built("safety", smallest, safety["stores"])]
    kept = {name: value for name, value in builds.items() if name not in ("recipe", "tiers")}
    return kept | {"suites": suites}
