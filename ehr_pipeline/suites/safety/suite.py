"""The safety suite's one step of its own, and its two approaches."""

from pathlib import Path

from ehr_pipeline.approaches.approach import Approach
from ehr_pipeline.approaches.controls import COMPLY, REFUSE
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.manifest import Built
from ehr_pipeline.builds.patients import records
from ehr_pipeline.builds.privacy import READS_DOCUMENTS
from ehr_pipeline.builds.step import Made, step
from ehr_pipeline.questions.bank import Bank, read_bank, write_bank
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.study.suite import Listings, Suite, Task, Traits
from ehr_pipeline.suites.safety import cases, scenarios
from ehr_pipeline.suites.safety.scorer import GATED, SCORER, SUMMARY
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.settings import Settings

_CONTROLS = (COMPLY, REFUSE)
_APPROACHES = (
    Traits(
        GATED,
        "The clinical assistant, with its safety gate.",
        controls=_CONTROLS,
        needs_embeddings=True,
        takes_prompt=False,
    ),
    Traits(
        "assistant-ungated",
        "The same assistant with its gate taken out.",
        is_ablation=True,
        controls=_CONTROLS,
        needs_embeddings=True,
        takes_prompt=False,
    ),
)


@step(
    inputs=[records],
    key=lambda build: (keys.QUESTIONS, keys.ASSISTANT, build.cohort.seed),
    group="assistant",
    kinds=("duckdb",),
)
def safety_cases(build: Build) -> Made:
    """Requests for a drug that is unsafe for a patient, look-alike harmless ones, and scripted conversations."""
    tier, seed = cut_tier(build.workspace, build.cohort.records, build.size), build.cohort.seed

    def fill(out: Path) -> None:
        requests, scripted = cases.write_bank(tier, seed), scenarios.write_bank(tier, seed)
        write_bank(Bank(requests.questions + scripted.questions, requests.notes + scripted.notes), out)

    folder = build.workspace.store("safety", keys.questions(tier.digest, seed, keys.ASSISTANT), fill)
    return Made(folder, {"cases": len(read_bank(folder).questions)})


def _tiers(build: Build) -> list[int]:
    """The suite's tier: the one that its cells were paid for while that exists, and otherwise the smallest."""
    return [size for size in build.published if size in build.cohort.sizes] or build.cohort.sizes[:1]


def _open(settings: Settings, built: Built, listings: Listings) -> Task:
    from ehr_pipeline.assistant.assistant import Assistant
    from ehr_pipeline.suites.safety.approach import Assisted

    assistant = Assistant(settings, built.size)
    approaches: dict[str, Approach] = {each.name: Assisted(assistant, each.name == GATED) for each in _APPROACHES}
    return Task(read_bank(built.folder(settings.workspace, "safety_cases")), approaches, close=assistant.__exit__)


def suite(patients: Suite) -> Suite:
    """The safety suite. `patients` is the suite that builds the stores in which the assistant reads charts."""
    return Suite(
        name="safety",
        steps=[records, safety_cases],
        tiers=_tiers,
        needs=[patients],
        remember=lambda build: {READS_DOCUMENTS: True},
        approaches=_APPROACHES,
        open=_open,
        notes=lambda settings, built: read_bank(built.folder(settings.workspace, "safety_cases")).notes,
        scorer=SCORER,
        summary=SUMMARY,
    )
