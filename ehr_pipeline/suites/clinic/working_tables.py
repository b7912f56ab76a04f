"""The tables that the suite's gold queries share, on top of `questions/working_tables.py`.

The rules against ambiguous questions live here. A record is `sure` if every clinician would count it under its term.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ehr_pipeline.questions import gold
from ehr_pipeline.questions.template import fill
from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.suites.clinic.terms import GROUPS, TERMS
from ehr_pipeline.workspace.quoting import sql_string

_GROUPS = {group: list(terms) for group, terms in GROUPS.items()}

_RECORDS = f"""
    CREATE MACRO is_a(term, kind) AS list_contains(map_extract_value(MAP {_GROUPS}, kind), term);
    CREATE VIEW diagnoses AS
        SELECT r.*, term AS condition, is_sure AND doubt IS NULL AS sure
        FROM conditions r JOIN members m ON m.code = r.code AND kind = 'condition';
    CREATE VIEW orders AS
        SELECT r.*, term AS drug,
               is_sure AND doubt IS NULL AND coalesce(stop >= start, true)
               AND coalesce(route IN ('IV', 'PO', 'PO/NG', 'NG', 'SC', 'IM'), true) AS sure
        FROM medications r JOIN members m ON m.code = r.code AND kind = 'medication';
"""

_CHARTS = """
    CREATE VIEW done AS
        SELECT r.*, term AS procedure, is_sure AND doubt IS NULL AND date_precision IS NULL AND start NOT NULL AS sure
        FROM procedures r JOIN members m ON m.code = r.concept AND kind = 'procedure';

    -- A test's results, where all are dated and in one unit. `back` is 1 for the latest. `value` is null, and so never
    -- asked for, if it is in doubt or shares its time with another.
    CREATE TABLE results AS
        SELECT patient_id, term AS test, o.id, encounter_id, date, date::DATE AS day, as_of, coalesce(unit, '') AS unit,
               CASE WHEN is_sure AND doubt IS NULL AND value >= 0
                         AND count(*) OVER (PARTITION BY patient_id, term, date) = 1 THEN value END AS value,
               row_number() OVER (series ORDER BY date DESC, o.id) AS back
        FROM observations o JOIN members m ON m.code = o.code AND kind = 'observation'
        JOIN subjects s ON s.id = patient_id
        WINDOW series AS (PARTITION BY patient_id, term)
        QUALIFY bool_and(dated AND date::DATE <= as_of) OVER series AND count(DISTINCT o.unit) OVER series <= 1;
    -- The latest results, back to the first that cannot be asked for.
    CREATE TABLE recent AS
        FROM results QUALIFY bool_and(value NOT NULL) OVER (PARTITION BY patient_id, test ORDER BY back) AND back <= 3;

    -- Hospital stays, of patients whose stays can all be told apart and counted.
    CREATE TABLE admissions AS
        SELECT s.*, as_of, reason_description AS reason,
               row_number() OVER (PARTITION BY s.patient_id ORDER BY s.start DESC) AS back
        FROM stays s JOIN encounters e USING (id) JOIN subjects p ON p.id = s.patient_id
        WHERE s.patient_id NOT IN (FROM with_other_stays) AND s.patient_id NOT IN (
            SELECT patient_id FROM encounters WHERE encounter_class = 'inpatient' AND id NOT IN (SELECT id FROM stays))
        WINDOW own AS (PARTITION BY s.patient_id)
        QUALIFY bool_and(discharged <= as_of) OVER own AND fits(count(*) OVER own);
    -- The stays that someone would ask about, as "her last admission" or by a month that no other stay touches.
    CREATE TABLE named_stays AS
        SELECT patient_id, if(back = 1, 'last', strftime(admitted, '%Y-%m')) AS stay, id AS stay_id,
               admitted AS since, discharged AS until, start AS came, stop AS went
        FROM admissions a WHERE back <= 3 AND admitted > as_of - INTERVAL 10 YEAR AND (back = 1 OR NOT EXISTS (
            FROM admissions b WHERE b.patient_id = a.patient_id AND b.id <> a.id
            AND date_trunc('month', a.admitted) BETWEEN date_trunc('month', b.admitted) AND b.discharged));

    -- All that a reader might count under a stay. It is `inside` if every reader would.
    CREATE TABLE stay_results AS
        SELECT s.*, r.* EXCLUDE (patient_id),
               coalesce(encounter_id = stay_id, false) AND date BETWEEN came AND went AS inside
        FROM named_stays s JOIN results r ON r.patient_id = s.patient_id
        WHERE encounter_id = stay_id OR day BETWEEN since - 1 AND until;
    CREATE TABLE stay_orders AS
        SELECT s.*, o.* EXCLUDE (patient_id),
               coalesce(sure AND encounter_id = stay_id AND start::DATE BETWEEN since AND until, false) AS inside
        FROM named_stays s JOIN orders o ON o.patient_id = s.patient_id
        WHERE encounter_id = stay_id OR start IS NULL
           OR start::DATE <= until AND coalesce(stop, if(status = 'ended', start, came))::DATE >= since;

    -- What the living take now, where the chart has a medication list and leaves nothing on it open.
    CREATE TABLE taken AS
        SELECT m.* FROM medications m JOIN subjects s ON s.id = patient_id
        WHERE living AND medication_history IS NULL
        WINDOW patient AS (PARTITION BY patient_id)
        QUALIFY status = 'active' AND fits(count_if(status = 'active') OVER patient) AND NOT bool_or(
            status = 'unknown' OR status = 'active' AND (doubt NOT NULL OR (start::DATE > as_of) IS TRUE)) OVER patient;

    -- Every term that the chart has any trace of. Only of other terms can "no" or "never" be the gold.
    CREATE VIEW traces AS
        SELECT patient_id, condition AS term FROM diagnoses UNION SELECT patient_id, drug FROM orders
        UNION SELECT patient_id, procedure FROM done UNION FROM mentions
        UNION SELECT patient_id, term FROM encounters JOIN members m ON m.code = reason_concept AND kind = 'condition';

    CREATE TABLE cultures AS
        SELECT m.*, site, date::DATE AS day FROM microbiology m, unnest(['blood', 'urine', 'sputum']) sites(site)
        WHERE lower(specimen) ^@ site AND contains(lower(concat(specimen, test)), 'culture')
          AND patient_id IN (SELECT id FROM subjects) AND date NOT NULL AND date_precision IS NULL;
"""

_MENTIONS = """
    INSERT INTO mentions SELECT DISTINCT patient_id, $term FROM notes
    WHERE patient_id IN (SELECT id FROM subjects) AND regexp_matches(text, $pattern, 'i')"""


@contextmanager
def charts(tier: Tier, stories: Path) -> Iterator[engine.Connection]:
    """Connect to the charts of the patients who can be asked about, and to what the layer's notes say of them."""
    with gold.charts(tier, {}) as db:
        _add_terms(db)
        engine.view(db, stories)
        db.execute("CREATE TABLE mentions (patient_id VARCHAR, term VARCHAR)")
        for name, term in TERMS.items():
            if tier.rows["notes"] and term.kind != "observation":
                said = (rf"\b{each.removeprefix('an ').removeprefix('a ')}\b" for each in term.said)
                db.execute(fill(_MENTIONS, {"term": name, "pattern": "|".join((term.pattern, *said))}, sql_string))
        db.execute(_CHARTS)
        yield db


@contextmanager
def everyone(tier: Tier) -> Iterator[engine.Connection]:
    """Connect to the whole tier."""
    with gold.connect(tier, {}) as db:
        _add_terms(db)
        yield db


def _add_terms(db: engine.Connection) -> None:
    members = [
        (kind, name, code, term.is_surely(description))
        for kind, code, description in db.execute("SELECT kind, code, description FROM concepts").fetchall()
        for name, term in TERMS.items()
        if term.kind == kind and term.may_be(description)
    ]
    db.execute("CREATE TABLE members (kind VARCHAR, term VARCHAR, code VARCHAR, is_sure BOOLEAN)")
    engine.insert(db, "members", members)
    db.execute(_RECORDS)
