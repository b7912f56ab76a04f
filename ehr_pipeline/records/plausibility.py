"""Measurements that cannot be true. They are kept, with a `doubt` that tools show and that keeps them out of gold."""

from ehr_pipeline.records import engine

_WEIGHT = r"(body |daily |admission )?weight( \(\w+\)| measured)?"
_HEIGHT = r"(body )?height( \(\w+\)| measured)?"
_LIMITS = [
    (_WEIGHT, "kg", 0.2, 650),
    (_WEIGHT, r"lbs?|\[lb_av\]", 0.4, 1400),
    (_HEIGHT, "cm", 20, 275),
    (_HEIGHT, r"in|inch(es)?|\[in_i\]", 8, 108),
    (r"bmi( \(.*)?|body mass index( \(bmi\))?( \[ratio\])?", "kg/m2", 5, 210),
    (r"heart rate|pulse", ".*", 0, 350),
    (r"respiratory rate", ".*", 0, 200),
    (r"(.* )?(blood pressure (sys|dias)tolic|(sys|dias)tolic blood pressure).*", ".*", 0, 400),
    (r"(o2|oxygen) saturation.*|spo2", "%", 0, 100),
    (r"(body )?temperature( celsius)?", "cel|°?c", 10, 47),
    (r"(body )?temperature( fahrenheit)?", r"\[degf\]|°?f", 50, 117),
]
"""Patterns for a measure's name and unit, with the least and the most that has been seen in a person."""

# Only a small child's weight can change by two fifths in a month. Which of the two values is wrong is not known.
_DOUBTS = f"""
    WITH limited AS (
        SELECT description, unit, lowest, highest, name = '{_WEIGHT}' AS is_weight
        FROM (SELECT DISTINCT description, unit FROM ({{rows}})) JOIN limits
        ON regexp_full_match(lower(description), name) AND regexp_full_match(lower(unit), units)),
    measured AS (
        SELECT patient_id, code, unit, date, value, is_weight, value NOT BETWEEN lowest AND highest AS is_impossible
        FROM ({{rows}}) JOIN limited USING (description, unit) WHERE is_weight OR is_impossible)
    SELECT DISTINCT patient_id, code, unit, date, value,
           if(is_impossible, 'implausible', 'implausible beside another value') AS found
    FROM measured
    WINDOW month AS (PARTITION BY patient_id, code, unit, is_impossible ORDER BY date
                     RANGE BETWEEN INTERVAL 30 DAYS PRECEDING AND INTERVAL 30 DAYS FOLLOWING)
    QUALIFY is_impossible OR (date NOT NULL AND max(value) OVER month > 30
        AND (value < 0.6 * median(value) OVER month OR 0.6 * value > median(value) OVER month
             OR count(*) OVER month = 2 AND min(value) OVER month < 0.6 * max(value) OVER month))"""


def with_doubts(db: engine.Connection, rows: str) -> str:
    """A query for the observations `rows`, with a `doubt` on each value that cannot be true."""
    db.execute("CREATE TABLE limits (name VARCHAR, units VARCHAR, lowest DOUBLE, highest DOUBLE)")
    engine.insert(db, "limits", _LIMITS)
    db.execute(f"CREATE TABLE doubts AS {_DOUBTS.format(rows=rows)}")
    return f"""
        SELECT r.* REPLACE (coalesce(r.doubt, found) AS doubt) FROM ({rows}) r LEFT JOIN doubts d
        ON (d.patient_id, d.code, d.unit, d.date, d.value) = (r.patient_id, r.code, r.unit, r.date, r.value)"""
