"""From the records to a layered copy of each tier, its stores, and its checked questions."""

import json
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field, fields
from functools import partial
from pathlib import Path
from typing import Any

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.patients import records
from ehr_pipeline.builds.step import Made, Outcome, check, step
from ehr_pipeline.questions.bank import read_bank, write_bank
from ehr_pipeline.questions.confirm import Solver, confirm
from ehr_pipeline.questions.question import Question, Solution
from ehr_pipeline.records.snapshots import build_snapshots
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores import schema_text
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.suites.clinic.layer import store as layer
from ehr_pipeline.suites.clinic.reference import curated, queries, solution
from ehr_pipeline.suites.clinic.templates import TEMPLATES
from ehr_pipeline.suites.ehr.steps import TOOLBOX_OF
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.tools.toolbox import Toolbox, ToolResult
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError

_FETCHERS: dict[str, solution.Fetcher] = {
    "graph": curated.CURATED,
    "graph-cypher": queries.CYPHER,
    "sql-t2s": queries.SQL,
}
_clinic_step = partial(step, group="clinic", per_tier=True)


def solve(question: Question, approach: str) -> Solution | None:
    """The reference solution, which is told whom the question names and never the patient's id or the answer."""
    if approach not in _FETCHERS:
        return None
    told = {name: value for name, value in question.parameters.items() if name not in ("patient_id", "is_ambiguous")}
    return solution.solve(TEMPLATES[question.template], told, _FETCHERS[approach])


def _layer_key(build: Build) -> object:
    return keys.CLINIC_LAYER, build.cohort.seed, min(build.sizes[0], layer.MOST_PATIENTS)


@_clinic_step(inputs=[records], key=_layer_key, per_tier=False, kinds=("duckdb", "parquet"))
def clinic_layer(build: Build) -> Made:
    """Seeded notes and untidy records for the first patients, with labels that say what is true."""
    folder = build.store(
        clinic_layer, partial(layer.write_layer, build.cohort.records, build.sizes[0], build.cohort.seed)
    )
    made = json.loads((folder / "layer.json").read_bytes())
    if not made["patients"]:
        reasons = "; ".join(f"{count:,} {reason}" for reason, count in made["left_out"].items())
        raise EhrError(f"The clinic suite can ask about none of these patients: {reasons}. Use other --data.")
    return Made(folder, made)


@_clinic_step(inputs=[records, clinic_layer], key=lambda build: build.size, kinds=("duckdb", "parquet"))
def clinic_tier(build: Build) -> Made:
    """A copy of the tier, with the layer in it."""
    write = partial(layer.write_tier, build.cohort.records, build.folder(clinic_layer), build.size)
    folder = build.store(clinic_tier, write)
    return Made(folder, Tier.open(folder).rows)


def _tier(build: Build) -> Tier:
    return Tier.open(build.folder(clinic_tier))


def _new_stores(build: Build) -> Stores:
    """The layered copy's graph and SQL tables, to be built."""
    return Stores(build.workspace, _tier(build), build.settings.pg_dsn)


def _stores(build: Build) -> Stores:
    """The layered copy's graph and SQL tables, to be read."""
    key = build.folder(clinic_graph_store).name.removeprefix("graph-")
    return Stores(build.workspace, _tier(build), build.settings.pg_dsn, key=key)


@_clinic_step(inputs=[clinic_tier], key=lambda build: (keys.STORES, schema_text.NOTES), kinds=("kuzu",))
def clinic_graph_store(build: Build) -> Made:
    """The layered copy as a graph in Kuzu."""
    with _new_stores(build) as stores:
        stores.build_graph()
    return Made(stores.graph_folder)


def discard_stores(build: Build) -> None:
    """Remove the graph, the SQL tables and the snapshots, so that they are made again. Raises if they are in use."""
    _new_stores(build).discard()
    build.workspace.discard(build.workspace.stores / f"snapshots-{keys.snapshots(_tier(build).digest)}")


def _is_loaded(build: Build) -> bool:
    """Whether the stores are there and undamaged. If not, their checks are run again before a model is paid."""
    with _stores(build) as stores:
        return stores.is_sound()


@_clinic_step(
    inputs=[clinic_tier],
    key=lambda build: (keys.STORES, schema_text.NOTES, build.settings.pg_dsn),
    is_loaded=_is_loaded,
    kinds=("postgres",),
)
def clinic_sql_store(build: Build) -> Made:
    """The layered copy as PostgreSQL tables."""
    with _new_stores(build) as stores:
        stores.build_sql()
    return Made(stores.sql_folder, {"schema": stores.schema})


@_clinic_step(inputs=[clinic_tier], key=lambda build: keys.SNAPSHOTS, kinds=("json",))
def clinic_snapshots(build: Build) -> Made:
    """Each patient's layered record as one JSON document."""
    return Made(build_snapshots(build.workspace, _tier(build)))


def _bank_key(build: Build) -> object:
    """What the bank is made from. The tools are in it, so that the gold is confirmed again when they change."""
    return keys.CLINIC_QUESTIONS, build.cohort.seed, [TOOLBOXES[name].fingerprint() for name in TOOLBOX_OF.values()]


@_clinic_step(inputs=[clinic_layer, clinic_tier], key=_bank_key, kinds=("duckdb",))
def clinic_questions(build: Build) -> Made:
    """Questions as clinicians ask them, with their gold and their plain twins."""
    from ehr_pipeline.suites.clinic.writing import write_questions

    def write(out: Path) -> None:
        write_bank(write_questions(_tier(build), build.folder(clinic_layer), build.cohort.seed), out)

    folder = build.store(clinic_questions, write)
    bank = read_bank(folder)
    asked = [question for question in bank.questions if not question.twin_of]
    facts = {
        "questions": len(asked),
        "twins": len(bank.questions) - len(asked),
        "obstacles": dict(Counter(obstacle for question in asked for obstacle in question.obstacles)),
        "not_asked": bank.not_asked,
        "notes": bank.notes,
    }
    return Made(folder, facts)


@_clinic_step(inputs=[clinic_graph_store, clinic_sql_store, clinic_snapshots, clinic_questions], kinds=("json",))
def checked_clinic(build: Build) -> Made:
    """Switches the workspace to the suite's new stores and questions, once every check of them has passed."""
    return Made(None)


@check(clinic_sql_store, also_reads=[clinic_graph_store])
def clinic_stores_match_parquet(build: Build) -> Outcome:
    """Every row of Kuzu and of PostgreSQL agrees with the layered Parquet."""
    from ehr_pipeline.stores import verify

    with _stores(build) as stores:
        return Outcome([*verify.check_graph(stores), *verify.check_sql(stores)])


@dataclass(frozen=True)
class _CachingToolbox(Toolbox):
    """A toolbox that runs each call once. Many solutions start with the same calls."""

    replies: dict[str, ToolResult] = field(default_factory=dict)

    def call(self, stores: Any, name: str, arguments: Mapping[str, Any]) -> ToolResult:
        key = digest(name, arguments)
        if key not in self.replies:
            self.replies[key] = super().call(stores, name, arguments)
        return self.replies[key]


@check(clinic_questions, also_reads=[clinic_graph_store, clinic_sql_store])
def clinic_gold_confirmed(build: Build) -> Outcome:
    """The reference solutions give the gold on both stores, and through the curated tools never another answer."""
    questions = read_bank(build.folder(clinic_questions)).questions
    gold = {question.id: question.answer for question in questions if not question.twin_of}
    # A twin with its question's answer has that question's solution too, so it need not be run.
    to_confirm = [each for each in questions if not each.twin_of or each.answer != gold[each.twin_of]]
    solvers = []
    for approach, name in TOOLBOX_OF.items():
        toolbox = _CachingToolbox(**{part.name: getattr(TOOLBOXES[name], part.name) for part in fields(Toolbox)})
        solvers.append(Solver(approach, toolbox, partial(solve, approach=approach), curated=approach == "graph"))
    with _stores(build) as stores:
        found = confirm(to_confirm, solvers, stores)
    return Outcome(found.problems, {"ceiling": 1 - len(gold.keys() & found.ceiling) / max(1, len(gold))})


STEPS = (
    records,
    clinic_layer,
    clinic_tier,
    clinic_graph_store,
    clinic_sql_store,
    clinic_snapshots,
    clinic_questions,
    checked_clinic,
)
CHECKS = (clinic_stores_match_parquet, clinic_gold_confirmed)
