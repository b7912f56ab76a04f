"""Gold answers, computed by DuckDB from a tier's Parquet and never from the stores that contestants query."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from functools import cache
from typing import Any

from ehr_pipeline.questions import working_tables
from ehr_pipeline.questions.labs import Lab
from ehr_pipeline.questions.question import Question, Value
from ehr_pipeline.questions.selection import in_turns
from ehr_pipeline.questions.template import Parameters, Template, fill
from ehr_pipeline.questions.terms import distinctive
from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.quoting import sql_string

COHORT_IDS = 100
"""The most supporting ids that a cohort question keeps, which is as many as fit in one tool reply."""

_USUAL_SYSTEMS = {"condition": "SNOMED|", "drug": "RxNorm|", "lab": "LOINC|"}


@dataclass(frozen=True)
class Candidate:
    """A question that a template could ask."""

    template: Template
    parameters: Parameters
    answer: Value = None
    ids: tuple[str, ...] = ()

    @property
    def identity(self) -> Parameters:
        """What its question's id is a hash of: the parameters, with a concept of the usual system as its bare code."""
        return {
            name: value.removeprefix(_USUAL_SYSTEMS.get(name.rstrip("23"), "")) if isinstance(value, str) else value
            for name, value in self.parameters.items()
        }

    @property
    def question_id(self) -> str:
        return f"{self.template.name}-{digest(self.identity)[:8]}"

    @property
    def names(self) -> list[str]:
        """The gold's name or list of names, which may have other right spellings."""
        if isinstance(self.answer, list):
            return self.answer
        return [self.answer] if isinstance(self.answer, str) and self.template.form == "name" else []

    def question(self, category: str, text: str, parameters: Parameters, aliases: dict[str, list[str]]) -> Question:
        """Return the candidate as a question. `aliases` has other spellings by name."""
        template = self.template
        return Question(
            id=self.question_id,
            category=category,
            template=template.name,
            question=text,
            form=template.form,
            answer=self.answer,
            supporting_ids=self.ids,
            choices=template.choices,
            aliases=distinctive({name: aliases.get(name) or [] for name in self.names}),
            parameters=parameters,
            difficulty=template.difficulty,
            expected_tools=template.expected_tools,
            graphs=template.graphs,
            tolerance=template.tolerance,
        )


@contextmanager
def connect(tier: Tier, labs: dict[str, Lab]) -> Iterator[engine.Connection]:
    """Connect to the whole tier, with the views and macros that every gold query needs."""
    with engine.connect(tier.folder) as db:
        db.execute(working_tables.shared(tier))
        engine.insert(db, "labs", [(key, lab.unit, lab.high, lab.stands_for) for key, lab in labs.items()])
        yield db


@contextmanager
def charts(tier: Tier, labs: dict[str, Lab]) -> Iterator[engine.Connection]:
    """Connect to the tier's tables, cut to the patients who can be asked about."""
    with connect(tier, labs) as db:
        db.execute(working_tables.charts())
        yield db


@contextmanager
def cohorts(tier: Tier, labs: dict[str, Lab]) -> Iterator[engine.Connection]:
    """Connect to the whole tier, with the tables that cohort questions share."""
    with connect(tier, labs) as db:
        db.execute(working_tables.COHORTS)
        yield db


def candidates(db: engine.Connection, template: Template) -> list[Candidate]:
    """The questions that a template could ask.

    `db` is a connection of `cohorts` if the template's answers depend on the tier, and otherwise one of `charts`.
    """
    return [_candidate(template, row) for row in engine.rows(db, template.candidates or template.gold)]


def answered(db: engine.Connection, candidate: Candidate) -> Candidate:
    """Return the candidate with its gold on the tier that `db` reads. Only a cohort question's depends on that."""
    template = candidate.template
    if not template.candidates:
        return candidate
    (row,) = engine.rows(db, fill(template.gold, candidate.parameters, sql_string))
    found = _candidate(template, row)
    return Candidate(template, candidate.parameters, found.answer, found.ids[:COHORT_IDS])


def queue(candidates: Iterable[Candidate], seed: int) -> list[Candidate]:
    """Order one template's candidates round-robin by answer, so that no answer repeats before all have appeared.

    They are ranked by hash, so one changed record changes few questions. The commonest label stops one turn after all
    others have run out, so guessing it does not pay.
    """
    ranked = sorted(candidates, key=lambda candidate: digest(seed, candidate.template.name, candidate.identity))
    turns = in_turns(ranked, lambda candidate: str(candidate.answer))
    if ranked and ranked[0].template.form == "label" and ranked[0].answer is not None:
        turns_with_several_labels = sum(len(turn) > 1 for turn in turns)
        turns = turns[: turns_with_several_labels + 1]
    return [candidate for turn in turns for candidate in turn]


def probe(db: engine.Connection) -> Callable[[str], bool]:
    """Return a cached test of whether a query gives a row. Many templates have the same needs and caveats."""
    return cache(lambda query: bool(db.execute(f"FROM ({query}) LIMIT 1").fetchall()))


def _candidate(template: Template, row: dict[str, Any]) -> Candidate:
    answer = template.typed(row.pop("answer", None))
    ids = row.pop("ids", None) or ()
    parameters = {name: _as_json_value(value) for name, value in row.items() if (name, value) not in template.defaults}
    return Candidate(template, parameters, answer, tuple(sorted(set(ids) - {None})))


def _as_json_value(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value
