"""Requests: what a run asks of one model in one suite. The plan is a function of them, and of nothing else.

Each run stores its requests in the ledger. The settings make requests too, which are never stored unless they are run.
"""

from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Self

from pydantic import BaseModel, ConfigDict

from ehr_pipeline.questions import own
from ehr_pipeline.questions.question import Question
from ehr_pipeline.questions.selection import sample
from ehr_pipeline.study.cells import Partition
from ehr_pipeline.study.lineup import Lineup
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.errors import EhrError, suggestion
from ehr_pipeline.workspace.settings import ModelSettings, Settings

WITHHELD_ID = "ID"
"""Stands for question ids in a sensitive report, since a user's own questions may be named after their patients."""


class Selection(BaseModel):
    """The questions that a run is narrowed to. A question must meet each kind of condition that is given."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    files: tuple[str, ...] = ()
    in_files: tuple[str, ...] = ()
    """The ids that those files held."""
    categories: tuple[str, ...] = ()
    ids: tuple[str, ...] = ()
    twins: bool = False

    @classmethod
    def of(cls, settings: Settings) -> Self:
        # An id can depend on the questions before it, so the files are read in the order of the bank.
        read = own.read_files([*settings.question_files, *settings.questions]) if settings.questions else {}
        in_files = tuple(sorted({each.fields["id"] for path in settings.questions for each in read[path.resolve()]}))
        if settings.questions and not in_files:
            raise EhrError(f"{settings.questions[0]} holds no question. Write one under its header.")
        return cls(
            files=tuple(str(path.resolve()) for path in settings.questions),
            in_files=in_files,
            categories=tuple(settings.categories),
            ids=tuple(settings.question_ids),
            twins=settings.twins,
        )

    def __bool__(self) -> bool:
        return bool(self.files or self.categories or self.ids or self.twins)

    def among(self, questions: Sequence[Question]) -> list[Question]:
        """The selected questions. One that is asked only on request must be named by its id or its file."""
        in_files, ids, categories = set(self.in_files), set(self.ids), set(map(_plain, self.categories))
        return [
            question
            for question in questions
            if (not in_files or question.id in in_files)
            and (not ids or question.id in ids)
            and (not categories or _plain(question.category) in categories)
            and (in_files or ids or not question.on_request)
        ]

    def require_found(self, questions: Sequence[Question]) -> None:
        """Refuse a name that matches none of these questions, since a run without it would look complete."""
        categories = sorted({question.category for question in questions})
        for name in self.categories:
            if _plain(name) not in map(_plain, categories):
                raise EhrError(f"The chosen suites have no category {name!r}. {suggestion(name, categories)}")
        if unknown := set(self.ids) - {question.id for question in questions}:
            raise EhrError(f"The chosen suites have no question {min(unknown)!r}. `ehr questions` lists the ids.")
        selected = {question.id for question in self.among(questions)}
        if excluded := set(self.ids) - selected:
            raise EhrError(f"The question {min(excluded)!r} is not of the chosen file or category. Choose it alone.")
        if not selected:
            raise EhrError("The chosen suites have no question of this file and category. Choose more widely.")

    def flags(self, withholds_ids: bool) -> list[str]:
        """The flags of `ehr run` that make this selection. The questions of a file that is gone are named by id."""
        paths, ids = [Path(name) for name in self.files], self.ids
        if not all(map(Path.is_file, paths)):
            paths, ids = [], ids or self.in_files
        files = [path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path for path in paths]
        named = [WITHHELD_ID] if ids and withholds_ids else ids
        words = [*_each("--questions", files), *_each("--category", self.categories), *_each("--question", named)]
        return [*words, "--twins"] if self.twins else words


class Request(BaseModel):
    """What one run asked of one model in one suite. An agent or an examinee stands as the model."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    model: str
    approaches: tuple[str, ...]
    tiers: tuple[int, ...]
    selection: Selection = Selection()
    sample: int | None = None
    """How many of the selected questions are drawn. None is all of them."""
    repeats: int = 1
    judges: tuple[str, ...] = ()
    margin: float | None = None
    """If set, its contestants race towards the choice, with this margin."""
    race: str = ""
    """Names the contestants of its run in its suite. Requests with the same `race_id` race together."""

    is_plain: bool = False
    """Whether it was just what ehr.toml asked for. Such a request follows that file as it changes."""
    in_file: bool = False
    """Whether ehr.toml named its model. Taking the model out of that file then drops the request."""
    tables: dict[str, ModelSettings] = {}
    """The settings of its model and judges, for later commands that are not given them."""
    budget: float | None = None
    """A budget that ehr.toml did not give. It holds for Dagster's runs too."""
    criteria: dict[str, Any] = {}
    """The settings `margin` and `require`, where ehr.toml did not give them. They hold for later reports too."""

    @property
    def id(self) -> str:
        """Names the cells that it draws from. A later request with the same id takes its place."""
        named = self.selection.model_dump(exclude={"in_files"})
        return digest(self.model, sorted(self.approaches), self.tiers, named)[:8]

    @property
    def race_id(self) -> str:
        asked = self.model_dump(mode="json", include={"tiers", "selection", "sample", "repeats", "margin"})
        return digest(self.race or self.id, asked)[:8]

    @property
    def partitions(self) -> list[Partition]:
        return [Partition(tier, self.model, approach) for tier in self.tiers for approach in self.approaches]

    def but(self, **changes: Any) -> Self:
        return self.model_copy(update=changes)

    def asks_the_same(self, other: "Request") -> bool:
        fields = {"sample", "repeats", "judges", "margin", "race"}
        return self.id == other.id and self.model_dump(include=fields) == other.model_dump(include=fields)

    def questions(self, bank: Sequence[Question], seed: int) -> list[Question]:
        """The questions that it asks. Those named by id are all asked, whatever the size of the sample."""
        found = self.selection.among(bank)
        if self.sample is not None and not self.selection.ids:
            found = sample(found, self.sample, seed)
        ids = {question.id for question in found} if self.selection.twins else ()
        return found + [question for question in bank if question.twin_of in ids]

    def flags(self, in_file: Settings, bank_size: int, withholds_ids: bool) -> list[str]:
        """The flags of `ehr run` that ask for these questions. One is left out only if ehr.toml agrees with it."""
        words = self.selection.flags(withholds_ids)
        if (size := self.sample or (in_file.sample and bank_size)) and not self.selection.ids:
            words += ["--sample", str(size)]
        if max(self.repeats, in_file.repeats) > 1:
            words += ["--repeats", str(self.repeats)]
        words += _each("--judge", self.judges)
        if self.margin is not None:
            return [*words, "--until-decided", "--margin", str(self.margin)]
        return [*words, "--in-full"] if in_file.until_decided else words


def requests_of(settings: Settings, lineup: Lineup, tiers_of: Callable[[str], Sequence[int]]) -> list[Request]:
    """What a run with these settings asks for. `tiers_of` gives the tiers of a suite, by its name."""
    approaches: dict[tuple[str, str], list[str]] = defaultdict(list)
    for model, approach in lineup.pairs():
        approaches[model, lineup.suite_of[approach].name].append(approach)
    selection = Selection.of(settings)
    races = {
        suite: digest(sorted((model, sorted(names)) for (model, of), names in approaches.items() if of == suite))[:8]
        for _, suite in approaches
        if settings.until_decided
    }
    return [
        Request(
            model=model,
            approaches=tuple(names),
            tiers=tuple(tiers_of(suite)),
            selection=selection,
            sample=settings.sample,
            repeats=settings.repeats,
            judges=tuple(settings.judges),
            margin=settings.margin if settings.until_decided else None,
            race=races.get(suite, ""),
            in_file=settings.in_file(model),
        )
        for (model, suite), names in approaches.items()
    ]


def in_force(stored: Sequence[Request], settings: Settings, wanted: Sequence[Request], lineup: Lineup) -> list[Request]:
    """The requests that make the plan: those that runs have `stored`, and of those `wanted` by the settings:

    - the whole of one, if its model has never been run, has been run plainly, or lacks a suite that the settings name;
    - otherwise only what the settings state, so that their defaults add nothing to a run with flags.
    """
    stated = settings.model_fields_set
    names_suites = bool(stated & {"suites", "approaches"})
    found = list(stored)
    for request in wanted:
        suite = lineup.suite_of[request.approaches[0]]
        own = [each for each in stored if each.model == request.model]
        in_suite = [each for each in own if lineup.suite_of[each.approaches[0]] is suite]
        is_stand_in = not settings.models and not lineup.traits[request.approaches[0]].agent
        others = stored if is_stand_in else own  # the controls stand in only where nothing else has been run
        is_new = not any(lineup.suite_of[each.approaches[0]] is suite for each in others)
        if any(each.is_plain for each in own) or not others or (is_new and names_suites):
            replaced = [each for each in in_suite if each.is_plain]
            found = [each for each in found if each not in replaced]
            found += [*filter(None, (_left_of(each, request) for each in replaced)), request]
        else:
            found += [_as_stated(each, request, stated) for each in in_suite if not each.selection]
    return [each for place, each in enumerate(found) if not any(map(each.asks_the_same, found[:place]))]


def _left_of(plain: Request, now: Request) -> Request | None:
    """The approaches that were taken out of ehr.toml. Their finished cells stay in the results, and no more are due."""
    left = tuple(name for name in plain.approaches if name not in now.approaches)
    return plain.but(approaches=left, selection=Selection(), sample=0, margin=None, race="") if left else None


def _as_stated(stored: Request, wanted: Request, stated: set[str]) -> Request:
    """A stored request, with the values that the settings state in place of its own."""
    settings_of = {
        "approaches": {"approaches"},
        "tiers": {"tiers"},
        "selection": {"questions", "categories", "question_ids", "twins"},
        "sample": {"sample"},
        "repeats": {"repeats"},
        "judges": {"judges"},
        "margin": {"until_decided"},
        "race": {"until_decided"},
    }
    return stored.but(**{field: getattr(wanted, field) for field, names in settings_of.items() if names & stated})


def _each(flag: str, values: Sequence[object]) -> list[str]:
    return [word for value in values for word in (flag, str(value))]


def _plain(category: str) -> str:
    return category.strip().lower().replace("_", "-").replace(" ", "-")
