"""Multiply an export's patients under new ids. The result is for benchmarks, and says so wherever it appears.

uv run python benchmarks/multiply.py SOURCE OUT --patients 20000
"""

import argparse
from pathlib import Path

from ehr_pipeline.records import engine
from ehr_pipeline.records.export import LABEL
from ehr_pipeline.records.readers.formats import find_reader
from ehr_pipeline.records.readers.table_files import table_of
from ehr_pipeline.workspace.quoting import sql_string

OBSERVATIONS_EACH = 595
"""11.9 million over 20,000 patients, as in the published cohort."""


def multiply(source: Path, out: Path, patients: int) -> None:
    """It copies the fullest charts, as many of them as still average `OBSERVATIONS_EACH`."""
    out.mkdir(parents=True, exist_ok=True)
    files = {table_of(file): file for file in find_reader(source).files.values()}
    with engine.connect() as db:
        for table, file in files.items():
            db.execute(f"CREATE TABLE {table} AS FROM read_csv({engine.exact_path(file.path)}, all_varchar = true)")
        db.execute(f"""
            CREATE TABLE originals AS
                SELECT patient AS original, row_number() OVER fullest - 1 AS place FROM observations GROUP BY patient
                WINDOW fullest AS (ORDER BY count(*) DESC, patient)
                QUALIFY avg(count(*)) OVER fullest >= {OBSERVATIONS_EACH};
            CREATE TABLE copies AS
                SELECT original, copy FROM range({patients}) t(copy)
                JOIN originals ON place = copy % (SELECT count(*) FROM originals);
            CREATE MACRO renamed(id, copy) AS md5(id || copy)::UUID""")
        for table in files:
            new = {"patients": ["Id"], "encounters": ["Id", "PATIENT"]}.get(table, ["PATIENT", "ENCOUNTER"])
            changes = [f"renamed({name}, copy) AS {name}" for name in new] + ['"LAST" || copy AS "LAST"'] * (
                table == "patients"
            )
            owner = "Id" if table == "patients" else "PATIENT"
            query = f"SELECT t.* REPLACE ({', '.join(changes)}) FROM {table} t JOIN copies ON original = {owner}"
            query = f"FROM {table}" if table in ("providers", "organizations") else query
            db.execute(f"SET preserve_insertion_order = false; COPY ({query}) TO {sql_string(out / f'{table}.csv')}")
        [(originals,)] = db.execute("SELECT count(*) FROM originals").fetchall()
    (out / LABEL).write_text(
        f"This data is multiplied: {patients:,} copies of {originals} patients, for benchmarks only.\n"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("source", type=Path)
    parser.add_argument("out", type=Path)
    parser.add_argument("--patients", type=int, default=20_000)
    multiply(**vars(parser.parse_args()))
