"""Gold answers, computed by DuckDB from a tier's Parquet and never from the stores that contestants query.

Templates share the working tables that are made here. The rules against ambiguous questions live in them.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from typing import Any

from ehr_pipeline.questions.question import Value
from ehr_pipeline.questions.template import Parameters, Template, fill
from ehr_pipeline.questions.terms import LABS, SOCIAL_TAGS
from ehr_pipeline.quoting import sql_string
from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier

SUBJECTS = 1_000
"""Patient questions are about the first so many patients in the tiers' own order, so their cost has a bound."""

COHORT_IDS = 100
"""A cohort question keeps its first so many supporting ids in sorted order: as many as fit in one tool reply."""

_SHARED = f"""
    CREATE MACRO as_of() AS DATE $as_of;
    CREATE MACRO active(stop) AS stop IS NULL OR stop::DATE > as_of();
    CREATE MACRO clinical(text) AS NOT regexp_matches(text, '\\(({"|".join(SOCIAL_TAGS)})\\)$');
    CREATE MACRO years(born, day) AS (strftime(day, '%Y%m%d')::INT - strftime(born, '%Y%m%d')::INT) // 10000;
    CREATE TABLE labs (lab VARCHAR, unit VARCHAR, high DOUBLE);
    CREATE TABLE people AS
        SELECT *, first_name || ' ' || last_name AS name, death_date IS NULL AS living,
               years(birth_date, coalesce(death_date, as_of())) AS age
        FROM patients;
"""

_CHARTS = """
    -- A day's value of a lab. It is null, and so never asked for, if the day has two or the patient has two units.
    CREATE TABLE readings AS
        SELECT patient_id, lab, date::DATE AS day, list(id) AS ids,
               CASE WHEN count(value) = count(*) AND min(value) = max(value) AND bool_and(one_unit) THEN min(value) END
                   AS value
        FROM (SELECT o.*, lab, count(DISTINCT coalesce(o.unit, '')) OVER (PARTITION BY patient_id, lab) = 1
                               AND starts_with(o.unit, labs.unit) AS one_unit
              FROM observations o JOIN labs ON lab = code)
        GROUP BY ALL;
    CREATE TABLE latest AS
        FROM readings QUALIFY day = max(day) OVER (PARTITION BY patient_id, lab) AND value NOT NULL;

    -- The first record of each condition and of each drug, where one record alone is the first.
    CREATE TABLE first_diagnoses AS
        SELECT id, patient_id, encounter_id, code AS condition, start AS day
        FROM conditions WHERE clinical(description)
        QUALIFY count(*) OVER (PARTITION BY patient_id, code ORDER BY start) = 1;
    CREATE TABLE first_prescriptions AS
        SELECT id, patient_id, encounter_id, code AS drug, start::DATE AS day
        FROM medications
        QUALIFY count(*) OVER (PARTITION BY patient_id, code ORDER BY start::DATE) = 1;

    -- The last visit of each class, where it is the only one of its day.
    CREATE TABLE last_visits AS
        FROM encounters QUALIFY count(*) OVER (PARTITION BY patient_id, encounter_class ORDER BY start::DATE DESC) = 1;
"""

_COHORTS = """
    CREATE TABLE diagnosed AS SELECT DISTINCT patient_id, code AS condition, description FROM conditions;
    CREATE TABLE prescribed AS SELECT DISTINCT patient_id, code AS drug FROM medications;
    CREATE TABLE common_conditions AS
        SELECT condition, count(*) AS patients FROM diagnosed WHERE clinical(description)
        GROUP BY ALL HAVING patients >= 3 ORDER BY patients DESC, condition LIMIT 30;
    CREATE TABLE latest AS
        SELECT patient_id, code AS lab, unnest(max({'date': date, 'id': id, 'value': value, 'unit': unit}))
        FROM observations WHERE value NOT NULL AND code IN (SELECT lab FROM labs WHERE high NOT NULL)
        GROUP BY patient_id, code;
"""


@dataclass(frozen=True)
class Candidate:
    """A question that a template could ask."""

    template: Template
    parameters: Parameters
    answer: Value = None
    ids: tuple[str, ...] = ()


@contextmanager
def charts(tier: Tier) -> Iterator[engine.Connection]:
    """The tier's tables, cut to the patients who can be asked about: those with a name of their own."""
    with _connect(tier) as db:
        db.execute(
            f"""CREATE TEMP TABLE subjects AS
                FROM people QUALIFY count(*) OVER (PARTITION BY lower(name)) = 1
                ORDER BY md5(id), id LIMIT {SUBJECTS}"""
        )
        for table in ("encounters", "conditions", "medications", "observations", "procedures", "allergies"):
            db.execute(
                f"""ALTER VIEW {table} RENAME TO all_{table};
                    CREATE TABLE {table} AS FROM all_{table} WHERE patient_id IN (SELECT id FROM subjects)"""
            )
        db.execute(_CHARTS)
        yield db


@contextmanager
def cohorts(tier: Tier) -> Iterator[engine.Connection]:
    """The whole tier, with what cohort questions share computed once."""
    with _connect(tier) as db:
        db.execute(_COHORTS)
        yield db


def candidates(db: engine.Connection, template: Template) -> list[Candidate]:
    """All that a template could ask. `db` is `cohorts` if its answers depend on the tier, and otherwise `charts`."""
    return [_candidate(template, row) for row in _rows(db, template.candidates or template.gold)]


def cohort_gold(db: engine.Connection, candidate: Candidate) -> Candidate:
    template = candidate.template
    (row,) = _rows(db, fill(template.gold, candidate.parameters, sql_string))
    found = _candidate(template, row)
    return Candidate(template, candidate.parameters, found.answer, found.ids[:COHORT_IDS])


@contextmanager
def _connect(tier: Tier) -> Iterator[engine.Connection]:
    with engine.connect(tier.folder) as db:
        db.execute(fill(_SHARED, {"as_of": tier.as_of.isoformat()}, sql_string))
        db.execute("INSERT INTO labs VALUES " + ", ".join(_lab_row(code) for code in LABS))
        yield db


def _lab_row(code: str) -> str:
    return f"({sql_string(code)}, {sql_string(LABS[code].unit)}, {LABS[code].high or 'NULL'})"


def _rows(db: engine.Connection, query: str) -> list[dict[str, Any]]:
    result = db.execute(query)
    names = [column[0] for column in result.description]
    return [dict(zip(names, row, strict=True)) for row in result.fetchall()]


def _candidate(template: Template, row: dict[str, Any]) -> Candidate:
    answer, ids = template.typed(row.pop("answer", None)), row.pop("ids", None) or ()
    parameters = {name: _plain(value) for name, value in row.items()}
    return Candidate(template, parameters, answer, tuple(sorted(set(ids) - {None})))


def _plain(value: object) -> object:
    if isinstance(value, date):
        return value.isoformat()
    return float(value) if isinstance(value, Decimal) else value
