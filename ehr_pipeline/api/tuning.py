"""Tuning: learn a variant on one part of the questions, and test it on the other. Each trial is an ordinary run."""

import textwrap
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

import tomlkit

from ehr_pipeline.api import building, reading, running
from ehr_pipeline.api.outcome import Listener, Results, Tuned
from ehr_pipeline.approaches.controls import is_control
from ehr_pipeline.approaches.masking import masked
from ehr_pipeline.builds.step import NO_TIER
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.questions import learnt
from ehr_pipeline.questions.question import Question
from ehr_pipeline.study import estimate, lessons, tuning
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.estimate import Estimate
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.requests import Request, Selection
from ehr_pipeline.study.standing import Standing, askable
from ehr_pipeline.suites.with_variants import examples_of
from ehr_pipeline.workspace.errors import EhrError, OutstandingError
from ehr_pipeline.workspace.output import drafts_for
from ehr_pipeline.workspace.settings import Settings, settings_from_arguments, variant_path
from ehr_pipeline.workspace.settings.tables import VariantSettings

_FEWEST_HELD_OUT = 6
"""With fewer, the test could not show a gain even if every answer went from wrong to right."""


@dataclass(frozen=True)
class Tuning:
    """One model and approach at one tier, with its questions split."""

    settings: Settings
    original: Partition
    name: str
    teacher: str | None
    learning: list[Question]
    held_out: list[Question]
    listener: Listener

    @classmethod
    def prepare(
        cls,
        settings: Settings,
        model: str,
        approach: str,
        name: str,
        teacher: str | None = None,
        tiers: Sequence[int | str] = (),
        listener: Listener = Listener(),  # noqa: B008, frozen
    ) -> Self:
        """Build what is needed, and refuse what cannot work before anything is paid for."""
        settings_from_arguments({"models": [model], "teachers": teacher, "variants": {name: {"approach": approach}}})
        alone = {"models": {model: settings.model(model)}, "approaches": [approach]}
        alone |= {"teachers": {teacher: settings.model(teacher)} if teacher else {}}
        settings = settings.model_copy(update=alone | {"until_decided": False, "twins": False})
        with building.launching(settings, tiers) as (pipeline, launch):
            running.prepare(pipeline, launch, listener)
            plan, [request, *others] = pipeline.plan, pipeline.requests
            if others:
                raise EhrError(f"Several of the chosen suites have {approach}. Choose one with --suite.")
            original = request.partitions[0]
            _require_tunable(plan, original, name, teacher)
            task, seed = plan.standing(original, [request]).task, plan.manifest.seed
            chosen = {each.id for each in request.questions(task.bank.questions, seed)}
            bank = askable(task, model, [original.approach])
            criteria = Settings.model_validate(plan.criteria)  # a trial is a run, which would otherwise set its own
            settings = settings.model_copy(update={"margin": criteria.margin, "require": criteria.require})
            if name in settings.variants:
                listener.note(
                    f"{name} exists, so it is tested as it is. Delete it, or give another name, to learn anew."
                )
                learning = [each for each in bank if each.id in task.learnt[name]]
            else:
                learning = tuning.learning_part([each for each in bank if each.id in chosen], seed)
        spent = learnt.among(bank, _fingerprints(learning)) | task.learnt.get(name, set())
        held_out = [each for each in bank if each.id in chosen - spent]
        if len(held_out) < _FEWEST_HELD_OUT:
            raise EhrError(f"Only {len(held_out)} questions would be held out, too few to show a gain. Choose more.")
        return cls(settings, original, name, teacher, learning, held_out, listener)

    def run(self) -> Tuned:
        """Learn the variant unless it exists, and have it and the original answer the held-out questions."""
        variant = self.settings.variants.get(self.name) or self._learn()
        self.listener.note(f"Testing on {len(self.held_out):,} held-out questions")
        results = self._with(variant)._trial(self.held_out, self.original.approach, self.name)
        cells = results.cells.filter(model=self.original.model, tier=self.original.tier)
        before, after = (cells.filter(approach=each) for each in (self.original.approach, self.name))
        gains = tuning.gains(before, after, self.held_out, self.learning)
        keep = self.name if gains["all"].is_shown and not results.problems else self.original.approach
        path = variant_path(self.name)
        return Tuned(keep, gains, path if path.exists() else None, results)

    def costs(self) -> dict[str, tuple[int, Estimate]]:
        """For each step that is left, its cells and what it would cost. No model is called."""
        found = {}
        variant = self.settings.variants.get(self.name)
        if not variant:
            with Pipeline(self.settings) as pipeline:
                variant = self._variant(pipeline, None)
                if self._needs_model(pipeline):
                    found["learning"] = _cost(pipeline.plan, self._standing(pipeline.plan, self.learning))
                if self.teacher:
                    found["notes, at most"] = 0, lessons.most_for_notes(pipeline.plan, self.teacher)
        with reading.open_plan(self._with(variant).settings) as plan:
            for approach in (self.original.approach, self.name):
                found[f"held out, {approach}"] = _cost(plan, self._standing(plan, self.held_out, approach))
        return found

    def _learn(self) -> VariantSettings:
        self.listener.note(f"Learning from {len(self.learning):,} questions")
        with Pipeline(self.settings) as pipeline:
            needs_model = self._needs_model(pipeline)
        if needs_model and self._trial(self.learning, self.original.approach).problems:
            raise OutstandingError("The learning part is not finished, so nothing is learnt yet.")
        with Pipeline(self.settings) as pipeline:
            variant = self._variant(pipeline, self.teacher)
            if not (variant.notes or variant.examples):
                raise OutstandingError(f"Nothing could be learnt from these questions. Keep {self.original.approach}.")
            _write(variant, variant_path(self.name), pipeline.plan.privacy.is_sensitive)
        return variant

    def _needs_model(self, pipeline: Pipeline) -> bool:
        """Whether the model has to answer the learning part: for a teacher, or for want of reference solutions."""
        if self.teacher:
            return True
        standing = self._standing(pipeline.plan, self.learning)
        return len(lessons.by_reference(pipeline.runner, standing, self.learning)) < len(self.learning)

    def _variant(self, pipeline: Pipeline, teacher: str | None) -> VariantSettings:
        """What can be learnt from the learning part. If the original is a variant, that is added to what it has."""
        plan, runner = pipeline.plan, pipeline.runner
        standing = self._standing(plan, self.learning)
        answered = lessons.by_model(standing)
        worked = answered | lessons.by_reference(runner, standing, self.learning) if standing.traits.has_tools else {}
        examples = {name: example for name in sorted(worked) if (example := worked[name].example)}
        lines = []
        if teacher and (failures := [each for each in answered.values() if not each.is_right]):
            plan.models.observe(teacher)
            written = lessons.notes(plan, runner, teacher, failures, examples)
            lines = lessons.naming_no_one(written, failures, examples) if plan.privacy.is_sensitive else written
            if len(lines) < len(written):
                self.listener.note(f"{len(written) - len(lines)} of the notes may name a patient, and are left out.")
        earlier = self.settings.variants.get(self.original.approach) or VariantSettings(approach="")
        kept = [*examples_of(earlier), *examples.values()]
        shown = map(masked, kept) if plan.privacy.is_sensitive else kept
        prints = _fingerprints(self.learning) | {*earlier.learnt_from.split(), *learnt.of_examples(kept)}
        return VariantSettings(
            approach=standing.traits.variant_of or self.original.approach,
            suite=standing.suite.name,
            prompt=earlier.prompt,
            notes="\n".join([earlier.notes, *lines]),
            examples=list({(each.question, each.query): each for each in shown}.values()),  # masking makes some alike
            learnt_from=textwrap.fill(" ".join(sorted(prints)), 110),
        )

    def _with(self, variant: VariantSettings) -> Self:
        variants = self.settings.variants | {self.name: variant}
        return replace(self, settings=self.settings.model_copy(update={"variants": variants}))

    def _trial(self, questions: list[Question], *approaches: str) -> Results:
        asked = {"approaches": list(approaches), "question_ids": [each.id for each in questions], "sample": None}
        tiers = [] if self.original.tier == NO_TIER else [self.original.tier]
        quiet = replace(self.listener, note=lambda text: None)  # the build has been told of
        return running.run(self.settings.model_copy(update=asked), tiers, listener=quiet)

    def _standing(self, plan: Plan, questions: list[Question], approach: str | None = None) -> Standing:
        tier, model, original = self.original
        request = Request(
            model=model,
            approaches=(approach or original,),
            tiers=(tier,),
            selection=Selection(ids=tuple(each.id for each in questions)),
            repeats=self.settings.repeats,
            judges=tuple(self.settings.judges),
        )
        return plan.standing(request.partitions[0], [request])


def _require_tunable(plan: Plan, original: Partition, name: str, teacher: str | None) -> None:
    traits, known = plan.lineup.traits[original.approach], plan.lineup.traits
    if traits.agent or not (traits.takes_prompt or traits.variant_of):
        raise EhrError(f"{original.approach} writes its own prompts, so it cannot be tuned.")
    if is_control(original.model) or is_control(teacher or ""):
        raise EhrError("A control reads no prompt, so it can neither be tuned nor teach. Give a model's id.")
    is_taken = any(each in known for each in plan.lineup.called(name, plan.lineup.every_suite))
    is_own = name in known and known[name].variant_of == (traits.variant_of or traits.name) and name != traits.name
    if is_taken and not is_own:
        raise EhrError(f"There is already an approach {name}. Give the variant another name.")
    if not (traits.has_tools or teacher or is_own):
        raise EhrError(f"{original.approach} makes no queries to give as examples. Name a --teacher, to write notes.")
    if teacher:
        plan.models.check_host(teacher)


def _fingerprints(questions: list[Question]) -> set[str]:
    return {each for question in questions for each in learnt.fingerprints(question)}


def _cost(plan: Plan, standing: Standing) -> tuple[int, Estimate]:
    cells, models = standing.unfinished, plan.models
    return len(cells), estimate.answering(models, standing, cells) + estimate.judging(models, standing, cells)


def _write(variant: VariantSettings, path: Path, is_sensitive: bool) -> None:
    def readable(value: Any) -> Any:
        if isinstance(value, list):
            return [{name: readable(text) for name, text in each.items()} for each in value]
        return tomlkit.string(value, multiline="\n" in value)

    heading = (
        "# Written by `ehr tune`. Edit it freely, but keep learnt_from: it keeps the tests of this variant fair.\n"
    )
    if is_sensitive:
        heading += "# It is made from sensitive records. Read it before it goes anywhere that they may not.\n"
    values = {name: readable(value) for name, value in variant.model_dump(exclude_defaults=True).items()}
    with drafts_for(path.parent, is_sensitive) as drafts:
        (drafts / path.name).write_text(heading + tomlkit.dumps(values), encoding="utf-8")
