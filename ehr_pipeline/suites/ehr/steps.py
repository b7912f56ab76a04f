"""From a tier's stores to its checked questions."""

from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

from ehr_pipeline.builds import patients
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.patients import graph_store, snapshots, sql_store, stores_of, tier, tier_of
from ehr_pipeline.builds.step import Made, Outcome, check, step
from ehr_pipeline.questions.bank import read_bank, write_bank
from ehr_pipeline.questions.confirm import Solver, confirm
from ehr_pipeline.questions.question import Question, Solution
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.suites.ehr import bank, own_questions
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace import keys

TOOLBOX_OF = {"graph": "graph", "graph-cypher": "cypher", "sql-t2s": "sql"}
CYPHER = "graph-cypher"
_PREVIEWED = 8


def _bank_key(build: Build) -> object:
    """What the bank is made from. The tools are in it, so that the gold is confirmed again when they change."""
    tools = [toolbox.fingerprint() for toolbox in TOOLBOXES.values()]
    return keys.questions(build.sizes[0], build.cohort.seed, tools, keys.SOLUTIONS)


@step(inputs=[tier], key=_bank_key, per_tier=True, group="questions", kinds=("duckdb",))
def generated_questions(build: Build) -> Made:
    """Questions from the templates, chosen on the smallest tier, with this tier's gold."""
    return Made(bank.build_bank(build.workspace, tier_of(build.at(build.sizes[0])), tier_of(build), build.cohort.seed))


def _own_key(build: Build) -> object:
    entries = [(entry.fields, is_requested) for entry, is_requested in own_questions.entries(build)]
    return keys.questions(entries, build.cohort.date_order)


@step(
    inputs=[generated_questions],
    key=_own_key,
    per_tier=True,
    group="questions",
    kinds=("duckdb",),
)
def questions(build: Build) -> Made:
    """The question bank: the generated questions, and the user's own after them."""
    folder = build.folder(generated_questions)
    if own_questions.entries(build):
        generated = read_bank(folder)
        folder = build.store(questions, lambda out: write_bank(own_questions.added_to(generated, build), out))
    found = read_bank(folder)
    previewed = found.questions[:: len(found.questions) // _PREVIEWED + 1]
    facts = {
        "questions": len(found.questions),
        "categories": dict(Counter(each.category for each in found.questions)),
        "templates": dict(Counter(each.template for each in found.questions)),
        "not_asked": found.not_asked,
        "notes": found.notes,
        "preview": [{"id": each.id, "question": each.question} for each in previewed],
    }
    return Made(folder, facts)


def confirmed(asked: Sequence[Question], solve: Callable[..., Solution | None], stores: Stores) -> Outcome:
    """Run the reference solutions. What Cypher alone gets wrong stops only Cypher."""
    solvers = {
        approach: Solver(approach, TOOLBOXES[toolbox], partial(solve, approach=approach), curated=approach == "graph")
        for approach, toolbox in TOOLBOX_OF.items()
    }
    in_cypher = confirm(asked, [solvers.pop(CYPHER)], stores)
    found = confirm(asked, solvers.values(), stores)
    ceiling = 1 - len(found.ceiling) / max(1, len(asked))
    return Outcome(found.problems, {"ceiling": ceiling}, in_cypher.problems)


@check(questions, also_reads=[graph_store, sql_store])
def gold_confirmed(build: Build) -> Outcome:
    """The reference solutions give the gold on both stores, and through the curated tools never another answer."""
    with stores_of(build) as stores:
        return confirmed(read_bank(build.folder(generated_questions)).questions, bank.solve, stores)


@step(inputs=[graph_store, sql_store, snapshots, questions], per_tier=True, group="questions", kinds=("json",))
def checked_tier(build: Build) -> Made:
    """Switches the workspace to the tier's new stores and questions, once every check of them has passed."""
    return Made(None)


STEPS = (*patients.STEPS, generated_questions, questions, checked_tier)
CHECKS = (*patients.CHECKS, gold_confirmed)
