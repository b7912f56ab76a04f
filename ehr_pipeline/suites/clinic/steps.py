"""From the records to each tier's stores and checked questions. The sample's tiers are copies with notes added."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.patients import TierStores, records
from ehr_pipeline.builds.step import Made, Outcome, check, step
from ehr_pipeline.questions.bank import read_bank, write_bank
from ehr_pipeline.records.tiers import Tier, cut_tier
from ehr_pipeline.suites.clinic import layer
from ehr_pipeline.suites.clinic.templates import TEMPLATES
from ehr_pipeline.suites.ehr import bank as ehr_bank
from ehr_pipeline.suites.ehr.steps import TOOLBOX_OF, confirmed
from ehr_pipeline.workspace import keys

SOLUTIONS = replace(ehr_bank.SOLUTIONS, templates=TEMPLATES)

_clinic_step = partial(step, group="clinic", per_tier=True)


def _is_the_sample(build: Build) -> bool:
    return build.cohort.data is None


def _layer_key(build: Build) -> object:
    return _is_the_sample(build) and (keys.CLINIC_LAYER, build.cohort.seed, build.sizes[0])


@_clinic_step(inputs=[records], key=_layer_key, per_tier=False, kinds=("duckdb", "parquet"))
def clinic_layer(build: Build) -> Made:
    """Seeded notes for some patients of the sample, with what each is meant to say. Other records get none."""
    sample = cut_tier(build.workspace, build.cohort.records, build.sizes[0]) if _is_the_sample(build) else None
    return Made(build.store(clinic_layer, partial(layer.write_layer, sample, build.cohort.seed)))


@_clinic_step(inputs=[records, clinic_layer], key=lambda build: build.size, kinds=("duckdb", "parquet"))
def clinic_tier(build: Build) -> Made:
    """The tier as it is or, of the sample, a copy with the layer's notes in it."""
    if _is_the_sample(build):
        write = partial(layer.write_tier, build.cohort.records, build.folder(clinic_layer), build.size)
        tier = Tier.open(build.store(clinic_tier, write))
    else:
        tier = cut_tier(build.workspace, build.cohort.records, build.size)
    return Made(tier.folder, tier.rows)


STORES = TierStores(clinic_tier, "clinic_", group="clinic")


def _bank_key(build: Build) -> object:
    """What the bank is made from. The tools are in it, so that the gold is confirmed again when they change."""
    tools = [toolbox.fingerprint() for toolbox in TOOLBOX_OF.values()]
    return keys.questions(keys.CLINIC_QUESTIONS, build.sizes[0], build.cohort.seed, tools)


@_clinic_step(inputs=[clinic_layer, clinic_tier], key=_bank_key, kinds=("duckdb",))
def clinic_questions(build: Build) -> Made:
    """Questions as clinicians ask them, with their gold and their plain twins."""
    from ehr_pipeline.suites.clinic.writing import write_questions

    def write(out: Path) -> None:
        smallest, stories = STORES.tier(build.at(build.sizes[0])), build.folder(clinic_layer) / layer.STORIES
        write_bank(write_questions(smallest, STORES.tier(build), stories, build.cohort.seed), out)

    folder = build.store(clinic_questions, write)
    return Made(folder, read_bank(folder).facts())


@_clinic_step(inputs=[*STORES.steps, clinic_questions], kinds=("json",))
def checked_clinic(build: Build) -> Made:
    """Switches the workspace to the suite's new stores and questions, once every check of them has passed."""
    return Made(None)


@check(clinic_questions, also_reads=[STORES.graph, STORES.sql])
def clinic_gold_confirmed(build: Build) -> Outcome:
    """The reference solutions give the gold on both stores, and through the curated tools never another answer."""
    asked = [each for each in read_bank(build.folder(clinic_questions)).questions if not each.twin_of]
    with STORES.open(build) as stores:
        return confirmed(asked, SOLUTIONS, stores)


STEPS = (records, clinic_layer, clinic_tier, *STORES.steps, clinic_questions, checked_clinic)
CHECKS = (*STORES.checks, clinic_gold_confirmed)
