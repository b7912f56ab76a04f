"""From the rows that a reader found to our tables. What is untidy is kept as far as it makes sense, and counted.

A reader gives a query for each table, with any of our columns under their names and dates as text in ISO's spelling.
It passes on each row's provenance, and may add these columns:
- `left_out`, its reason for dropping a row, and `remark`, what is untidy about a row it keeps;
- `absence`, one of the values in `absence.py`, for an entry that stands for no record;
- `valid_until`, the day after which the source's "active" is no longer believed.

`status` is the source's own word, or NULL where it is silent, as for a billing diagnosis: `standing.py` has the rule.
"""

from ehr_pipeline.records import absence, concepts, dosage, engine, plausibility, standing
from ehr_pipeline.records.now import with_now
from ehr_pipeline.records.reading import ALWAYS_READ, Reading
from ehr_pipeline.records.record_ids import with_ids
from ehr_pipeline.records.schema import CODED_TABLES, COLUMNS, FACTS, RECORD_TABLES
from ehr_pipeline.records.tidy_rules import NOT_NEEDED, remarks_once_written, rules_for
from ehr_pipeline.workspace.errors import EhrError

_ADDED = ("left_out", "remark", "absence", "valid_until")
_NEEDED = "patient_id IN (SELECT id FROM patients_needed)"


def choose_patients(reading: Reading, query: str) -> None:
    """Take in all patients, and make the table `patients_not_needed` of those whose records need not be read."""
    _apply_rules(reading, "patients", _without_repeats("patients", query), remarks_counted=False)
    reading.db.execute(f"""
        CREATE TABLE everyone AS
            SELECT *, row_number() OVER (ORDER BY md5(id), id) AS place FROM checked_patients WHERE left_out IS NULL;
        CREATE TABLE patients_not_needed AS
            SELECT id FROM everyone WHERE place > {reading.most_patients or "NULL"};
        CREATE TYPE id_not_needed AS ENUM (FROM patients_not_needed);
        CREATE VIEW patients_needed AS FROM everyone ANTI JOIN patients_not_needed USING (id)""")
    reading.profile.of("patients").leave_out("beyond the largest tier", reading.count("patients_not_needed"))
    _count_remarks(reading, "patients", "patients_needed")


def write_tables(reading: Reading, queries: dict[str, str], ancestry: str | None = None) -> None:
    """Write all our tables. The encounters must be those of all patients, since they say when "now" is."""
    for table in ("organizations", "providers"):
        _apply_rules(reading, table, queries.get(table))
        reading.write(table, _kept(table))
    _stage_encounters(reading, queries.get("encounters"))
    for table in RECORD_TABLES:
        _apply_rules(reading, table, queries.get(table))
    reading.db.execute(f"CREATE VIEW describers AS SELECT id, greatest(place, {ALWAYS_READ}) AS turn FROM everyone")
    kept = {table: _kept(table) for table in RECORD_TABLES} | {"encounters": "FROM encounters"}
    concepts.find_shared_codes(reading.db, kept, "describers")
    reading.write("encounters", concepts.without_shared_codes("encounters", kept["encounters"]))
    _write_patients(reading)
    for table in RECORD_TABLES:
        _write_records(reading, table)
    reading.write("concepts", concepts.concepts_query("describers", ancestry))


def one_for_each_id(query: str) -> str:
    """A query that marks all but one row of each id as left out.

    It is for providers and organizations, where no answer depends on which of two rows with one id is right.
    """
    return f"""
        SELECT *, CASE WHEN row_number() OVER (PARTITION BY id ORDER BY found) > 1 THEN 'with the id of another' END
                  AS left_out
        FROM ({query}) found"""


def _stage_encounters(reading: Reading, query: str | None) -> None:
    reading.stage("found_encounters", _without_repeats("encounters", query))
    _apply_rules(reading, "encounters", "FROM found_encounters", remarks_counted=False)
    _count_remarks(reading, "encounters", f"(FROM checked_encounters WHERE {_NEEDED})")
    reading.db.execute(f"CREATE VIEW encounters AS {_kept('encounters')} AND {_NEEDED}")
    others = reading.count("checked_encounters WHERE left_out IS NULL") - reading.count("encounters")
    reading.profile.of("encounters").leave_out(NOT_NEEDED, others)


def _write_records(reading: Reading, table: str) -> None:
    rows = f"FROM checked_{table} WHERE left_out IS NULL"
    if table in CODED_TABLES:
        shared = f"({rows}) SEMI JOIN (FROM shared_codes WHERE kind = '{CODED_TABLES[table]}')"
        renamed = reading.count(f"{shared} USING (code_system, code, description)")
        reading.profile.of(table).remark("kept by name, since their local code has another name too", renamed)
        rows = concepts.without_shared_codes(table, rows)
    if table == "medications":
        rows = _with_usual_dosage(reading.db, rows)
    if table == "observations":
        rows = plausibility.with_doubts(reading.db, rows)
    if "status" in COLUMNS[table]:
        rows = standing.settled(table, rows)
    columns = ", ".join(name for name in COLUMNS[table] if name != "id")
    reading.db.execute(f"CREATE OR REPLACE VIEW unnumbered AS SELECT {columns} FROM ({rows})")
    reading.write(table, with_ids(reading.db, table, "unnumbered"))
    for remark, condition in remarks_once_written(table).items():
        reading.profile.of(table).remark(remark, reading.count(f"{table} WHERE {condition}"))


def _with_usual_dosage(db: engine.Connection, rows: str) -> str:
    """A query for the medications `rows` with the usual name of each route and frequency."""
    for column, name_of in (("route", dosage.route), ("frequency", dosage.frequency)):
        spellings = db.execute(f"SELECT DISTINCT {column} FROM ({rows}) WHERE {column} NOT NULL").fetchall()
        db.execute(f"CREATE TABLE {column}_names (written VARCHAR, usual VARCHAR)")
        engine.insert(db, f"{column}_names", [(written, name_of(written) or None) for (written,) in spellings])
        rows = f"SELECT r.* REPLACE (usual AS {column}) FROM ({rows}) r LEFT JOIN {column}_names ON written = {column}"
    return rows


def _write_patients(reading: Reading) -> None:
    patients = absence.with_histories(reading, with_now(reading))
    reading.write("patients", f"SELECT {', '.join(COLUMNS['patients'])} FROM ({patients})")
    if reading.count("patients WHERE as_of IS NULL"):
        raise EhrError('The data holds no date at all, so it has no "now". Export it with its encounters or records.')


def _without_repeats(table: str, query: str | None) -> str:
    """The reader's query, with only the first of the rows that differ in nothing but their provenance."""
    same = ", ".join([*FACTS[table], "left_out", "remark"])
    first = "source_file, length(source_row), source_row"
    return f"FROM ({_filled(table, query)}) QUALIFY row_number() OVER (PARTITION BY {same} ORDER BY {first}) = 1"


def _filled(table: str, query: str | None) -> str:
    """The reader's query, with NULL in each column that it lacks."""
    names = [*COLUMNS[table], *_ADDED]
    numbers = {name for name, kind in COLUMNS[table].items() if kind == "DOUBLE"}
    columns = ", ".join(f"NULL::{'DOUBLE' if name in numbers else 'VARCHAR'} AS {name}" for name in names)
    empty = f"SELECT {columns} WHERE false"
    return f"SELECT {', '.join(names)} FROM (({empty}) UNION ALL BY NAME ({query}))" if query else empty


def _apply_rules(reading: Reading, table: str, query: str | None, remarks_counted: bool = True) -> None:
    """Stage `checked_TABLE`: our columns, why each row is left out, if it is, and the remarks on it."""
    rules = rules_for(table)
    kinds = COLUMNS[table] | ({"absence": "VARCHAR", "valid_until": "DATE"} if "status" in COLUMNS[table] else {})
    columns = (f"({rules.columns.get(name, f'r.{name}')})::{kind} AS {name}" for name, kind in kinds.items())
    left_out = " ".join(f"WHEN {condition} THEN '{reason}'" for reason, condition in rules.left_out.items())
    remarks = (f"CASE WHEN {condition} THEN '{remark}' END" for remark, condition in rules.remarks.items())
    reading.stage(
        f"checked_{table}",
        f"""SELECT {", ".join(columns)}, coalesce(r.left_out, CASE {left_out} END) AS left_out,
                   concat_ws('|', r.remark, {", ".join(remarks)}) AS remarks
            FROM (SELECT {", ".join(["*", *rules.computed])} FROM ({_filled(table, query)})) r {rules.joins}""",
    )
    counted = f"SELECT left_out, count(*) FROM checked_{table} WHERE left_out NOT NULL GROUP BY 1"
    for reason, rows in reading.db.execute(counted).fetchall():
        reading.profile.of(table).leave_out(reason, rows)
    if remarks_counted:
        _count_remarks(reading, table, f"checked_{table}")


def _count_remarks(reading: Reading, table: str, rows_from: str) -> None:
    counted = f"SELECT remarks, count(*) FROM {rows_from} WHERE left_out IS NULL AND remarks <> '' GROUP BY 1"
    for remarks, rows in reading.db.execute(counted).fetchall():
        for remark in filter(None, remarks.split("|")):
            reading.profile.of(table).remark(remark, rows)


def _kept(table: str) -> str:
    """A query for the rows of a table that are not left out."""
    return f"SELECT {', '.join(COLUMNS[table])} FROM checked_{table} WHERE left_out IS NULL"
