"""Variants: approaches that the settings make from another, with a prompt, notes or examples of their own."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from ehr_pipeline.approaches.approach import PromptApproach, ToolApproach
from ehr_pipeline.approaches.guidance import Guidance
from ehr_pipeline.approaches.masking import masked
from ehr_pipeline.builds.manifest import Built
from ehr_pipeline.builds.privacy import Privacy
from ehr_pipeline.questions import learnt, own
from ehr_pipeline.study.suite import Listings, Suite, Task, Traits
from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.settings import Settings, config_path
from ehr_pipeline.workspace.settings.tables import Example, VariantSettings


def with_variants(suites: dict[str, Suite], settings: Settings) -> dict[str, Suite]:
    """The suites, each with the variants of its approaches."""
    found = dict(suites)
    for name, variant in settings.variants.items():
        home, base = _base_of(name, suites, settings)
        traits = replace(
            base,
            name=name,
            description=f"Your variant of {base.name}. {base.description}",
            is_default=not variant.learnt_from,  # or tuning for one model would plan cells for all
            takes_prompt=False,
            variant_of=base.name,
            is_tuned=bool(variant.learnt_from),
        )
        suite = found[home]
        found[home] = replace(
            suite, approaches=[*suite.approaches, traits], open=partial(_open, suites[home], suite, traits)
        )
    return found


def examples_of(variant: VariantSettings) -> list[Example]:
    """A variant's examples, from its table or from the file that it names."""
    given = variant.examples
    return list(_read(config_path().parent / given.expanduser())) if isinstance(given, Path) else given


def _base_of(name: str, suites: dict[str, Suite], settings: Settings) -> tuple[str, Traits]:
    """The suite and the approach that a variant is made from. No flag changes what a variant of a file means."""
    variant, chosen = settings.variants[name], settings.of_file if name in settings.of_file.variants else settings
    known = {traits.name: (suite.name, traits) for suite in suites.values() for traits in suite.approaches}
    homes = [variant.suite] if variant.suite else chosen.suites
    names = [full for home in homes for full in (variant.approach, f"{home}-{variant.approach}")]
    in_homes = [known[full] for full in names if full in known and known[full][0] in homes]
    if not (found := in_homes[0] if in_homes else known.get(variant.approach)):
        raise EhrError(
            f"variants.{name}.approach cannot be {variant.approach!r}. {suggestion(variant.approach, known)}"
        )
    if variant.suite and not in_homes:
        raise EhrError(
            f"variants.{name}: {variant.approach} is not of the suite {variant.suite!r}. Take out its suite."
        )
    if found[1].agent or not found[1].takes_prompt:
        raise EhrError(f"variants.{name}: {variant.approach} writes its own prompts, so it can have no variant.")
    if any(f"{suite}-{name}" in known for suite in suites):
        raise EhrError(f"There is already an approach {name}. Give your variant another name.")
    return found


def _open(plain: Suite, suite: Suite, traits: Traits, settings: Settings, built: Built, listings: Listings) -> Task:
    """The suite's task, with this variant added. `plain` is the suite without any variant."""
    variant, base_name = settings.variants[traits.name], str(traits.variant_of)
    examples = examples_of(variant)
    known = learnt.of_examples(examples)
    if examples and Privacy.of(settings).is_sensitive:
        examples = list(map(masked, examples))
    task = suite.open(settings, built, listings)
    base = with_prompt(task, base_name)
    role = base.role
    if variant.prompt:  # the suite may add to a prompt what every contestant has to know
        prompted = plain.open(settings.model_copy(update={"prompts": {base_name: variant.prompt}}), built, listings)
        role = with_prompt(prompted, base_name).role
        prompted.close()
    ids = learnt.among(task.bank.questions, known | set(variant.learnt_from.split()))
    notes = (
        [f"{traits.name} has learnt from {len(ids):,} questions, and is compared only on the others."] if ids else []
    )
    return replace(
        task,
        bank=replace(task.bank, notes=[*task.bank.notes, *notes]),
        approaches=task.approaches
        | {traits.name: replace(base, role=role, guidance=Guidance(variant.notes, examples))},
        solve=lambda question, name: task.solve(question, base_name if name == traits.name else name),
        learnt={**task.learnt, traits.name: ids},
    )


def with_prompt(task: Task, name: str) -> ToolApproach | PromptApproach:
    """An approach that is known to take a prompt."""
    approach = task.approaches[name]
    assert isinstance(approach, ToolApproach | PromptApproach)
    return approach


def _read(path: Path) -> Iterator[Example]:
    """A file of questions will do, if each has its `sql` or is unanswerable."""
    for entry in own.rows_of(path):
        fields = entry.fields
        is_unanswerable = str(fields.get("answer")).lower() == "unanswerable"
        query = fields.get("query") or fields.get("sql") or (is_unanswerable and "unanswerable")
        if not (query and fields.get("question")):
            raise entry.problem('an example needs a question and its query. For no answer, write "unanswerable".')
        yield Example(question=str(fields["question"]), query=str(query))
