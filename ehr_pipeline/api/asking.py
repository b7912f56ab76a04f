"""Answering new questions with a contestant of the study, through the runner that measured it."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from typing import Self

from ehr_pipeline.api import reading
from ehr_pipeline.api.outcome import LOG, Answer
from ehr_pipeline.approaches.approach import PromptApproach, ToolApproach, Tools
from ehr_pipeline.approaches.controls import Control, is_control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.builds.manifest import pick_tier
from ehr_pipeline.models.faults import ContestantError, ProviderError, redact
from ehr_pipeline.models.loop import Episode, calls_in, lookups_in
from ehr_pipeline.models.reply import is_same_model
from ehr_pipeline.orchestration import building
from ehr_pipeline.orchestration.pipeline import Pipeline
from ehr_pipeline.scoring import readable, tables
from ehr_pipeline.scoring.refusals import is_refusal
from ehr_pipeline.study import outstanding, recording
from ehr_pipeline.study.plan import Plan
from ehr_pipeline.study.requests import Request
from ehr_pipeline.study.standing import Standing
from ehr_pipeline.suites.database import named_results
from ehr_pipeline.suites.with_variants import with_prompt
from ehr_pipeline.workspace.errors import EhrError, OutstandingError, suggestion
from ehr_pipeline.workspace.settings import Settings

MOST_CHARACTERS = 100_000
"""The most that a question may have, with all that went before it."""
_REFUSAL = "The data cannot answer this question."
_BEHIND = "The database has changed since it was copied, so an answer could be out of date. Start the server again."
_NAME_ONE = "Name one, with --model and --approach."


class Service:
    """One contestant on one tier, open for questions from any number of threads. `Service.open` makes it."""

    def __init__(self, pipeline: Pipeline, request: Request, measured: str) -> None:
        plan, [partition] = pipeline.plan, request.partitions
        self.model, self.approach = request.model, plan.lineup.traits[measured].agent or measured
        self.warnings = _differences(plan, self.model, measured) + outstanding.of_builds(plan, [request])
        self._runner, self._workspace = pipeline.runner, pipeline.settings.workspace
        self._standing = _as_served(plan, plan.standing(partition, []), measured)
        self._model = plan.models.model(self.model) if plan.models.is_model(self.model) else None
        self._version = plan.ledger.last_version(self._standing.model_hash)
        self._forms = {each.question: each.form for each in self._standing.task.bank.questions}
        traits = self._standing.traits
        self._reads_a_copy = not (self._standing.task.live_stores or traits.agent or traits.listing)
        self._is_behind = False
        self._about = {"model": self.model, "approach": self.approach, "tier": partition.tier}

    @classmethod
    @contextmanager
    def open(
        cls, settings: Settings, model: str | None, approach: str | None, tier: int | str | None
    ) -> Iterator[Self]:
        """Open the contestant that is named, or else the choice. By default the tier is the largest that is built."""
        with reading.open_plan(settings) as plan:
            model, measured = _contestant(plan, model, approach)
            served = plan.lineup.traits[measured].deployed_as or measured
            traits = plan.lineup.traits[served]
            if not (traits.takes_prompt or traits.variant_of):
                raise EhrError(f"{served} answers only its suite's cases. `ehr ask` runs the assistant.")
            if traits.deployed_as:
                raise EhrError(f"{served} reads a copy with invented records. Give its server the suite ehr.")
            plan.manifest.required_tiers(plan.lineup.suite_of[measured].name)
            suite = plan.lineup.suite_of[served]
            has_changed = plan.inputs_of(suite, min(plan.manifest.required_tiers(suite.name))).has_changed
        with Pipeline(settings) as pipeline:
            if has_changed:
                building.build(pipeline, None, [suite], LOG.info)
            built = pipeline.plan.manifest.tiers(suite.name)  # changed data can have other tiers
            request = Request(model=model, approaches=(served,), tiers=(pick_tier(built, tier or "all").size,))
            pipeline.evaluator.observe([request])
            if stops := [*pipeline.plan.models.stopped.values(), *pipeline.runner.stopped_approaches.values()]:
                raise stops[0]
            yield cls(pipeline, request, measured)

    def ask(self, question: str, earlier: Sequence[tuple[str, str]], asker: Mapping[str, str | None]) -> Answer:
        """Answer a question that follows these questions and replies, and log it, however it ends, with its `asker`."""
        if not question.strip():
            raise EhrError("The question is empty. Write one.")
        if len(question) + sum(len(text) for turn in earlier for text in turn) > MOST_CHARACTERS:
            raise EhrError(f"The conversation has over {MOST_CHARACTERS:,} characters. Begin a new one.")
        # A table can hold any answer, so it is the form of a question that the suite does not have.
        form = self._forms.get(question, "table")
        ask = Ask(question, form, tuple(asked for asked, _ in earlier), tuple(reply for _, reply in earlier))
        episode, started = Episode(), time.monotonic()
        entry: dict[str, object] = {"time": datetime.now(UTC).isoformat(), **asker, **self._about, "question": question}
        try:
            answer = self._answer(ask, episode)
            entry["reply"] = answer.text
            return answer
        except ProviderError as error:
            entry["error"] = cause = redact(str(error))
            raise OutstandingError(f"{self.model} gave no reply: {cause}") from None
        except Exception as error:
            entry["error"] = redact(str(error))
            raise
        finally:
            entry |= {"queries": lookups_in(episode.messages), "cost_usd": episode.cost}
            self._log(entry | {"seconds": round(time.monotonic() - started, 3)})

    def _answer(self, ask: Ask, episode: Episode) -> Answer:
        if self._copy_is_behind():
            raise OutstandingError(_BEHIND)
        if self._model:  # a run gives a model up after an outage, but a server has to outlast one
            self._model.client.stopped = None
        try:
            reply = self._runner.wait_for(self._runner.ask(self._standing, self._model or Control(), ask, episode))
            ending = recording.ending_of(self._standing, ask, episode, reply)
        except ContestantError as error:
            ending = recording.Ending("failed", str(error))
        answer, queries, warnings = ending.answer, lookups_in(episode.messages), list(self.warnings)
        if episode.version and self._version and not is_same_model(episode.version, self._version):
            warnings.append(f"The provider answered with {episode.version}, but {self._version} was measured.")
        if answer is None:
            said = f"No answer was reached ({ending.detail})."
        elif tables.is_plain_text(answer) and is_refusal(answer):
            answer, said = None, _REFUSAL
        else:
            said = readable.answer(answer, [result for _, _, result in calls_in(episode.messages)])
        parts = [said, *map(readable.query, queries if answer else ()), *(f"Warning: {each}" for each in warnings)]
        spent = episode.input_tokens, episode.output_tokens, episode.cost
        return Answer(answer, tuple(queries), "\n\n".join(parts), self.model, self.approach, tuple(warnings), *spent)

    def _copy_is_behind(self) -> bool:
        """Whether a database file has changed since the copy that is served was made. Finding that it has is slow."""
        if self._reads_a_copy and not self._is_behind:
            try:
                self._standing.task.check_data()
            except (EhrError, OSError):
                self._is_behind = True
        return self._is_behind

    def _log(self, entry: Mapping[str, object]) -> None:
        path = self._workspace.folder("served") / "log.jsonl"
        with self._workspace.lock("served"), path.open("a", encoding="utf-8") as log:
            log.write(json.dumps(entry) + "\n")


def _contestant(plan: Plan, model: str | None, approach: str | None) -> tuple[str, str]:
    """The model and the approach that are named, or the only ones of the study that fit, or else the choice."""
    lineup = plan.lineup
    if model and (is_control(model) or model in plan.models.examinees):
        raise EhrError(f"{model} is no model or agent that can be called, so it cannot be served.")
    names = [each for each in (approach, *lineup.called(approach or "", lineup.every_suite)) if each in lineup.traits]
    if approach and not names:
        raise EhrError(f"There is no approach {approach!r}. {suggestion(approach, lineup.traits)}")
    fitting = {
        (each.model, each.approach)
        for each in plan.partitions
        if model in (None, each.model) and (not approach or each.approach in names)
        if not is_control(each.model) and each.model not in plan.models.examinees
    }
    has_requirements = any(limit is not None for limit in plan.criteria["require"].values())
    if len(fitting) == 1 and (model or approach or not has_requirements):
        return fitting.pop()
    if model and approach:
        name = lineup.called(approach, plan.settings.suites)[0]
        if name not in lineup.traits or lineup.traits[name].agent not in (None, model):
            raise EhrError(f"{model} has no approach {approach} in the chosen suites. Give the approach's full name.")
        return model, name
    if not fitting:
        raise EhrError(f"No such model has been run in this workspace, so there is no choice to serve. {_NAME_ONE}")
    choice = reading.results(plan).choice
    for suite, own in choice["suites"].items():  # the first is the headline's
        for name in lineup.called(own["approach"] or "", [suite]):
            if (own["model"], name) in fitting:
                return own["model"], name
    reasons = [said for each in sorted(fitting) for said in _differences(plan, *each)][:3]
    raise EhrError(" ".join(["The report has chosen none of these.", choice["headline"], *reasons, _NAME_ONE]))


def _as_served(plan: Plan, standing: Standing, measured: str) -> Standing:
    """The standing, with the prompt that was measured, on the user's own data as it is now.

    Cells may read a copy with invented records, or a snapshot of a server, which has to stay as it was.
    """
    task, approach, finish = standing.task, standing.approach, standing.task.finish
    if measured != standing.partition.approach and isinstance(approach, ToolApproach | PromptApproach):
        suite = plan.lineup.suite_of[measured]
        original = with_prompt(plan.tasks.get(suite, min(plan.built_tiers(suite.name))), measured)
        approach = replace(approach, role=original.role, guidance=original.guidance)
    if task.live_stores and isinstance(approach, ToolApproach) and approach.tools.toolbox:
        approach = replace(approach, tools=Tools.in_memory(approach.tools.toolbox, task.live_stores))
        finish = partial(named_results.spelled_out, task.live_stores)
    return replace(standing, task=replace(task, approaches={standing.partition.approach: approach}, finish=finish))


def _differences(plan: Plan, model: str, approach: str) -> list[str]:
    """A sentence if the contestant has no score as it is now, with what has changed since it had one."""
    cells = [cell for each in plan.partitions if each[1:] == (model, approach) for cell in plan.standing(each).cells]
    if changes := sorted({cell.why for cell in cells if cell.state == "stale" and cell.why}):
        return [f"{model} with {approach} is no longer what was measured: {'; '.join(changes)}."]
    return [] if any(cell.state == "done" for cell in cells) else [f"{model} with {approach} has not been measured."]
