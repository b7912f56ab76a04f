"""Each patient's "now", which comes from the data and never from the clock."""

from ehr_pipeline.records.reading import ALWAYS_READ, Reading
from ehr_pipeline.records.schema import RECORD_TABLES, date_column

_SHIFTED_FROM = "2100-01-01"
"""Data whose visits mostly lie after this day has been de-identified by moving each patient's dates."""

# The last hundredth of ten or more patients may have a mistyped year or a booked visit. Their days count only if they
# follow the others' within a month, or within twice the time over which the latest tenth are spread.
_LAST_DAY = f"""
    WITH likely AS (FROM days WHERE shared AND NOT is_death AND (day < '{_SHIFTED_FROM}' OR {{shifted}})),
    ends AS (SELECT list(day ORDER BY day DESC) AS last, count(*) AS patients
             FROM (SELECT max(day) AS day FROM likely GROUP BY patient_id)),
    usual AS (SELECT patients, last[2 + patients // 100] AS latest, last[3 + patients // 10] AS earlier FROM ends)
    SELECT max(day) FROM likely, usual WHERE patients < 10 OR day - latest <= greatest(31, 2 * (latest - earlier))"""


def with_now(reading: Reading) -> str:
    """A query for the needed patients with `as_of`: the data's last day or, where dates are shifted, their own.

    It also finds out whether dates are shifted. A record of an encounter that has ended counts as of that encounter's
    days. A prescription may be post-dated, and a death is often known only by its year, so neither moves the others.
    """
    visits = "checked_encounters WHERE left_out IS NULL"
    # A day is shared if every tier reads it. Only those may settle what all tiers have in common.
    days = [
        "SELECT id AS patient_id, death_date AS day, true AS of_all, true AS is_death FROM everyone",
        f"SELECT patient_id, unnest([start, stop])::DATE, true, false FROM {visits}",
    ]
    outside = "ANTI JOIN (SELECT id AS encounter_id FROM encounters WHERE stop NOT NULL) USING (encounter_id)"
    days += [
        f"""SELECT patient_id, {date_column(table)}::DATE, false, false
            FROM checked_{table} {outside} WHERE left_out IS NULL"""
        for table in RECORD_TABLES
        if table != "medications" or not reading.count(visits)
    ]
    reading.db.execute(f"""
        CREATE TABLE days AS
            SELECT DISTINCT patient_id, day, is_death, of_all OR place <= {ALWAYS_READ} AS shared
            FROM ({" UNION ALL ".join(days)}) JOIN everyone ON id = patient_id WHERE year(day) < 9000""")
    late = reading.count(f"days WHERE shared AND day >= '{_SHIFTED_FROM}'")
    reading.shifted_dates |= 2 * late > reading.count("days WHERE shared")
    reading.shifted_dates |= reading.count("(SELECT DISTINCT as_of FROM everyone WHERE as_of NOT NULL)") > 1
    now = f"""coalesce((SELECT max(as_of) FROM everyone), ({_LAST_DAY.format(shifted=reading.shifted_dates)}),
                       (SELECT max(coalesce(death_date, birth_date, make_date(birth_year, 12, 31))) FROM everyone))"""
    if reading.shifted_dates:
        now = f"coalesce(as_of, (SELECT max(day) FROM days WHERE patient_id = p.id), {now})"
    return f"SELECT * REPLACE ({now} AS as_of) FROM patients_needed p"
