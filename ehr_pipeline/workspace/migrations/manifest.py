"""Reading a workspace of format 1, which kept the `ehr` suite in `builds.json` and the others in `suites.json`."""

from typing import Any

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


def migrate(builds: dict[str, Any], others: dict[str, Any]) -> dict[str, Any]:
    """The manifest that says what those two files say. The other suites were asked at the smallest tier."""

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
        remembered["patients_in_keys"] = [biomed["stores"]["patients"]]
        suites["biomed"] = [built("biomed", smallest, biomed["stores"], remembered=remembered)]
    if safety := others.get("safety"):
        suites["safety"] = [built("safety", smallest, safety["stores"])]
    kept = {name: value for name, value in builds.items() if name not in ("recipe", "tiers")}
    return kept | {"suites": suites}
