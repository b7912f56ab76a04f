"""The tables that gold is computed from: each layered patient's chart as the labels say that it truly is.

The same tables are also made for other readings of the chart. A question is asked only if every defensible reading
gives one answer, and is preferred if a hasty reading gives another.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, dataclass
from pathlib import Path

from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.suites.clinic.layer.facts import UNTIDY
from ehr_pipeline.suites.clinic.layer.history import CLINICS
from ehr_pipeline.suites.clinic.value_sets import CLASS_OF, SCALES


@dataclass(frozen=True)
class Reading:
    """One way to read the charts. With its defaults it is the true one."""

    lean: int = 0
    """-1 settles every doubt narrowly, and 1 widely: members of value sets, ends of periods, ties and conversions."""
    reads_notes: bool = True
    is_credulous: bool = False
    """Whether the reader believes what is denied, another person's, only planned, or withdrawn."""
    tidies: bool = True
    """Whether the reader converts units, applies corrections, drops duplicates, and joins charts and transfers."""


TRUE = Reading()
DEFENSIBLE = (Reading(lean=-1), Reading(lean=1))
WITHOUT_NOTES, CREDULOUS, UNTIDIED = HASTY = (
    Reading(reads_notes=False),
    Reading(is_credulous=True),
    Reading(tidies=False),
)

_RECORDS = """
    CREATE TABLE owners AS
        SELECT id AS chart, id AS patient_id, NULL AS note_id FROM layered
        UNION ALL SELECT detail, patient_id, note_id FROM facts WHERE kind = 'also_filed';
    CREATE MACRO members_of(records) AS TABLE
        SELECT r.* EXCLUDE (patient_id), o.*, subject, is_sure, drug
        FROM query_table(records) r JOIN members m USING (code_system, code) JOIN owners o ON chart = r.patient_id
        WHERE source = records;
    CREATE TABLE filed_results AS FROM members_of('observations');
    CREATE TABLE filed_fills AS FROM members_of('medications');
    CREATE TABLE filed_diagnoses AS FROM members_of('conditions');
    CREATE TABLE filed_procedures AS FROM members_of('procedures');
    CREATE TABLE filed_allergies AS FROM members_of('allergies');
    CREATE TABLE filed_visits AS FROM encounters e SEMI JOIN layered p ON p.id = e.patient_id;
    CREATE TABLE units (test VARCHAR, unit VARCHAR, factor DOUBLE, shift DOUBLE, low DOUBLE, high DOUBLE);
    CREATE TABLE class_of (drug VARCHAR, drug_class VARCHAR);
    CREATE TABLE clinics (clinic VARCHAR, organization_id VARCHAR);
    CREATE MACRO joined(ids) AS list_filter(flatten(list(ids)), id -> id NOT NULL);
"""

_READING = """
    CREATE OR REPLACE MACRO lean() AS {lean};
    CREATE OR REPLACE MACRO at_most(days, most) AS days <= most + 2 * {lean};
    CREATE OR REPLACE MACRO in_past(ago, months) AS at_most(ago, round(months * 30.4375));
    CREATE OR REPLACE MACRO counts(is_sure) AS is_sure OR {lean} > 0;
    CREATE OR REPLACE TABLE told AS
        FROM facts WHERE (holds OR {is_credulous}) AND if(kind IN {untidy}, {tidies}, {reads_notes});
    CREATE OR REPLACE TABLE todays AS SELECT id AS patient_id, as_of AS today FROM layered;

    CREATE OR REPLACE TABLE results AS
    WITH filed AS (
        SELECT r.patient_id, r.subject AS test, r.date AS moment, [r.id, r.note_id, fix.note_id] AS ids,
               coalesce(fix.value, if({tidies}, r.value * factor + shift, NULL), r.value, -1)
                   * if(factor <> 1, 1 + 0.002 * {lean}, 1) AS value
        FROM filed_results r
        LEFT JOIN units u ON u.test = r.subject AND u.unit = lower(coalesce(r.unit, ''))
        LEFT JOIN (FROM told WHERE kind = 'corrected') fix ON fix.record_id = r.id
        WHERE r.id NOT IN (SELECT record_id FROM told WHERE kind IN ('duplicate', 'void'))
          AND (chart = r.patient_id OR {tidies})
          AND counts(is_sure AND r.value NOT NULL AND factor NOT NULL)
          AND ({lean} >= 0 OR r.value * factor + shift BETWEEN low AND high)
    ), every AS (
        SELECT patient_id, test, moment, value, joined(ids) AS ids FROM filed
        GROUP BY patient_id, test, moment, value, if({tidies}, NULL, ids)
        UNION ALL SELECT patient_id, subject, day + INTERVAL 12 HOUR, value, [note_id] FROM told WHERE kind = 'result'
    ), kept AS (
        FROM every QUALIFY {lean} >= 0
            OR row_number() OVER (PARTITION BY patient_id, test, moment::DATE ORDER BY moment DESC, value DESC) = 1
    )
    SELECT patient_id, test, moment::DATE AS day, today - moment::DATE AS ago, value, ids,
           row_number() OVER (PARTITION BY patient_id, test ORDER BY moment DESC, if({lean} > 0, value, -value))
               AS place
    FROM kept JOIN todays USING (patient_id);
    CREATE OR REPLACE TABLE latest AS FROM results WHERE place = 1;

    CREATE OR REPLACE TABLE fills AS
    WITH every AS (
        SELECT patient_id, subject AS drug_class, drug, start::DATE AS start, [id] AS ids,
               if(stop IS NULL AND (status = 'active' OR {lean} > 0), NULL, greatest(stop, start)::DATE) AS stop
        FROM filed_fills
        WHERE counts(is_sure) AND id NOT IN (SELECT record_id FROM told WHERE kind IN ('duplicate', 'uncollected'))
        UNION ALL
        SELECT patient_id, drug_class, drug, day, [note_id], NULL
        FROM told JOIN class_of ON drug = subject WHERE kind IN ('started', 'resumed')
    ), ended AS (
        SELECT f.* REPLACE (least(f.stop, s.day) AS stop, f.ids || [s.note_id] AS ids)
        FROM every f ASOF LEFT JOIN (FROM told WHERE kind = 'stopped') s
            ON s.patient_id = f.patient_id AND s.subject = f.drug AND f.start <= s.day
    )
    SELECT *, stop IS NULL OR stop > today - 2 * {lean} AS is_running FROM ended JOIN todays USING (patient_id);

    CREATE OR REPLACE TABLE periods AS
    WITH spans AS (
        SELECT patient_id, drug_class, drug, start, least(coalesce(stop, today), today) AS stop, ids FROM fills
    ), marked AS (
        SELECT *, start - max(stop) OVER (
            PARTITION BY patient_id, drug ORDER BY start, stop ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS gap
        FROM spans
    ), numbered AS (
        SELECT *, sum(coalesce(gap > 0, true)::INT) OVER (PARTITION BY patient_id, drug ORDER BY start, stop) AS number
        FROM marked
    )
    SELECT patient_id, drug_class, drug, min(start) AS start, max(stop) AS stop, joined(ids) AS ids,
           max(gap) FILTER (gap > 0) AS gap_before
    FROM numbered GROUP BY patient_id, drug_class, drug, number;

    CREATE OR REPLACE TABLE days_on AS
    SELECT DISTINCT patient_id, drug_class, unnest(range(today - stop + 1, least(today - start, 730) + 1)) AS ago
    FROM periods JOIN todays USING (patient_id);

    CREATE OR REPLACE TABLE starts AS
    SELECT patient_id, drug_class, min(start) AS started, arg_min(ids, (start, ids)) AS start_ids
    FROM fills GROUP BY ALL;

    CREATE OR REPLACE TABLE diagnoses AS
    SELECT patient_id, subject AS condition, min(day) AS diagnosed, [arg_min(id, (day, id))] AS diagnosis_ids
    FROM (SELECT patient_id, subject, start AS day, id FROM filed_diagnoses WHERE counts(is_sure)
          UNION ALL SELECT patient_id, subject, coalesce(day, DATE '2000-01-01'), note_id FROM told
          WHERE kind = 'diagnosed' OR (kind = 'relative' AND {is_credulous}))
    ANTI JOIN (FROM told WHERE kind = 'refuted') USING (patient_id, subject) GROUP BY ALL;

    CREATE OR REPLACE TABLE events AS
    SELECT patient_id, subject AS event, day, today - day AS ago, list(id) AS ids
    FROM (SELECT patient_id, subject, start::DATE AS day, id FROM filed_procedures WHERE counts(is_sure)
          UNION ALL SELECT patient_id, 'emergency', start::DATE, id
          FROM filed_visits WHERE encounter_class = 'emergency'
          UNION ALL SELECT patient_id, subject, day, note_id FROM told WHERE kind IN ('done', 'attended'))
    JOIN todays USING (patient_id) GROUP BY ALL;

    CREATE OR REPLACE TABLE stays AS
    WITH every AS (
        SELECT patient_id, start::DATE AS start, coalesce(stop::DATE, start::DATE + 30 * ({lean} > 0)::INT) AS stop, id
        FROM filed_visits WHERE encounter_class = 'inpatient'
        UNION ALL SELECT patient_id, day, until, note_id FROM told WHERE kind = 'admitted'
    ), marked AS (
        SELECT *, start - max(stop) OVER (
            PARTITION BY patient_id ORDER BY start, stop, id ROWS BETWEEN UNBOUNDED PRECEDING AND 1 PRECEDING) AS gap
        FROM every
    ), numbered AS (
        SELECT *, sum(coalesce(gap > greatest({lean}, 0) OR NOT {tidies}, true)::INT)
            OVER (PARTITION BY patient_id ORDER BY start, stop, id) AS number
        FROM marked
    )
    SELECT patient_id, min(start) AS admitted, max(stop) AS discharged, today - min(start) AS ago, list(id) AS stay_ids,
           lag(max(stop)) OVER (PARTITION BY patient_id ORDER BY number) AS discharged_before,
           row_number() OVER (PARTITION BY patient_id ORDER BY number DESC) AS stay_place
    FROM numbered JOIN todays USING (patient_id) GROUP BY patient_id, today, number;

    CREATE OR REPLACE TABLE allergens AS
    SELECT patient_id, subject AS allergen, list(id) AS ids
    FROM (SELECT patient_id, subject, id FROM filed_allergies WHERE counts(is_sure AND status = 'active')
          UNION ALL SELECT patient_id, subject, note_id FROM told WHERE kind = 'allergic')
    ANTI JOIN (FROM told WHERE kind = 'delabelled') USING (patient_id, subject) GROUP BY ALL;

    CREATE OR REPLACE TABLE relatives AS
    SELECT patient_id, subject AS condition, detail AS kin, value AS onset, [note_id] AS ids
    FROM told WHERE kind = 'relative';

    CREATE OR REPLACE TABLE people AS
    SELECT id AS patient_id, as_of AS today, gender = 'F' AS is_female,
           coalesce(date_sub('year', birth_date, as_of), year(as_of) - birth_year - ({lean} < 0)::INT) AS age,
           coalesce(conditions, []) AS conditions, coalesce(classes, []) AS classes
    FROM layered
    LEFT JOIN (SELECT patient_id AS id, list(condition) AS conditions
               FROM diagnoses GROUP BY ALL) USING (id)
    LEFT JOIN (SELECT patient_id AS id, list(drug_class) AS classes
    FROM fills WHERE is_running GROUP BY ALL) USING (id);
"""


@contextmanager
def connect(tier: Tier, layer: Path) -> Iterator[engine.Connection]:
    """Connect to the tier's tables and the layer's labels. `read` then makes the tables that gold queries use."""
    with engine.connect(tier.folder) as db:
        db.execute("SET threads = 1")  # the tables are small, and sums then come out the same every time
        for name in ("layered", "facts", "members"):
            engine.view(db, layer / f"{name}.parquet")
        db.execute(_RECORDS)
        units = [
            (test, unit, *conversion, *scale.possible)
            for test, scale in SCALES.items()
            for unit, conversion in scale.conversions().items()
        ]
        engine.insert(db, "units", units)
        engine.insert(db, "class_of", list(CLASS_OF.items()))
        engine.insert(db, "clinics", list(CLINICS.items()))
        yield db


def read(db: engine.Connection, reading: Reading) -> None:
    """Make the tables that gold queries use, as one reading has them, in place of any earlier reading's."""
    db.execute(_READING.format(**asdict(reading), untidy=UNTIDY))
