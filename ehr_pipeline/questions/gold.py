"""Gold answers, computed by DuckDB from a tier's Parquet and never from the stores that contestants query."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from ehr_pipeline.questions import working_tables
from ehr_pipeline.questions.labs import Lab
from ehr_pipeline.questions.question import Value
from ehr_pipeline.questions.template import Parameters, Template, fill
from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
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


@contextmanager
def charts(tier: Tier, labs: dict[str, Lab]) -> Iterator[engine.Connection]:
    """Connect to the tier's tables, cut to the patients who can be asked about."""
    with _connect(tier, labs) as db:
        db.execute(working_tables.charts())
        yield db


@contextmanager
def cohorts(tier: Tier, labs: dict[str, Lab]) -> Iterator[engine.Connection]:
    """Connect to the whole tier, with the tables that cohort questions share."""
    with _connect(tier, labs) as db:
        db.execute(working_tables.COHORTS)
        yield db


def candidates(db: engine.Connection, template: Template) -> list[Candidate]:
    """The questions that a template could ask.

    `db` is a connection of `cohorts` if the template's answers depend on the tier, and otherwise one of `charts`.
    """
    return [_candidate(template, row) for row in engine.rows(db, template.candidates or template.gold)]


def cohort_gold(db: engine.Connection, candidate: Candidate) -> Candidate:
    """A cohort question's candidate, with its answer and supporting ids on the tier that `db` reads."""
    template = candidate.template
    (row,) = engine.rows(db, fill(template.gold, candidate.parameters, sql_string))
    found = _candidate(template, row)
    return Candidate(template, candidate.parameters, found.answer, found.ids[:COHORT_IDS])


@contextmanager
def _connect(tier: Tier, labs: dict[str, Lab]) -> Iterator[engine.Connection]:
    with engine.connect(tier.folder) as db:
        db.execute(working_tables.shared(tier))
        engine.insert(db, "labs", [(key, lab.unit, lab.high, lab.stands_for) for key, lab in labs.items()])
        yield db


def _candidate(template: Template, row: dict[str, Any]) -> Candidate:
    answer = template.typed(row.pop("answer", None))
    ids = row.pop("ids", None) or ()
    parameters = {name: _as_json_value(value) for name, value in row.items() if (name, value) not in template.defaults}
    return Candidate(template, parameters, answer, tuple(sorted(set(ids) - {None})))


def _as_json_value(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value
