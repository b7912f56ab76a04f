"""From a tier's stores to its checked questions."""

from collections.abc import Sequence

from ehr_pipeline.builds import patients
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.patients import graph_store, snapshots, sql_store, stores_of, tier, tier_of
from ehr_pipeline.builds.step import Made, Outcome, check, step
from ehr_pipeline.questions.bank import read_bank, write_bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.solutions import Solutions
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.suites.ehr import bank, own_questions
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace import keys

CURATED, CYPHER = "graph", "graph-cypher"
TOOLBOX_OF = {CURATED: TOOLBOXES["graph"], CYPHER: TOOLBOXES["cypher"], "sql-t2s": TOOLBOXES["sql"]}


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


@step(inputs=[generated_questions], key=_own_key, per_tier=True, group="questions", kinds=("duckdb",))
def questions(build: Build) -> Made:
    """The question bank: the generated questions, and the user's own after them."""
    folder = build.folder(generated_questions)
    if own_questions.entries(build):
        generated = read_bank(folder)
        folder = build.store(questions, lambda out: write_bank(own_questions.added_to(generated, build), out))
    return Made(folder, read_bank(folder).facts())


def confirmed(asked: Sequence[Question], solutions: Solutions, stores: Stores) -> Outcome:
    """Run the reference solutions. What Cypher alone gets wrong stops only Cypher.

    The curated tools need not express every question, but they must never give another answer.
    """
    problems, cypher_problems, beyond_the_tools = [], [], 0
    for mismatch in solutions.confirm(asked, TOOLBOX_OF, stores):
        if mismatch.approach == CURATED and mismatch.answer is None:
            beyond_the_tools += mismatch.question.answer is not None
        elif mismatch.approach == CYPHER:
            cypher_problems.append(str(mismatch))
        else:
            problems.append(str(mismatch))
    return Outcome(problems, {"ceiling": 1 - beyond_the_tools / max(1, len(asked))}, cypher_problems)


@check(questions, also_reads=[graph_store, sql_store])
def gold_confirmed(build: Build) -> Outcome:
    """The reference solutions give the gold on both stores, and through the curated tools never another answer."""
    with stores_of(build) as stores:
        return confirmed(read_bank(build.folder(generated_questions)).questions, bank.SOLUTIONS, stores)


@step(inputs=[graph_store, sql_store, snapshots, questions], per_tier=True, group="questions", kinds=("json",))
def checked_tier(build: Build) -> Made:
    """Switches the workspace to the tier's new stores and questions, once every check of them has passed."""
    return Made(None)


STEPS = (*patients.STEPS, generated_questions, questions, checked_tier)
CHECKS = (*patients.CHECKS, gold_confirmed)
