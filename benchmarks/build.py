"""Both stores from CSV at 20,000 patients, beside the engines' bare bulk load and beside a tenth as many.

    uv run python benchmarks/build.py [--source EXPORT] [--patients 20000]

The data is multiplied. The workspace is left in --work for benchmarks/tools.py.
"""

import argparse
import shutil
from contextlib import closing
from pathlib import Path

from measuring import Measured, measured, verdict
from multiply import multiply

from ehr_pipeline import suites
from ehr_pipeline.builds import patients as steps
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.records import engine
from ehr_pipeline.records.export import sample_folder
from ehr_pipeline.stores import facts
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.graph import layout
from ehr_pipeline.stores.graph import load as graph_load
from ehr_pipeline.stores.graph.kuzu_engine import KuzuDatabase
from ehr_pipeline.stores.sql import load as sql_load
from ehr_pipeline.suites.ehr.steps import CHECKS, questions
from ehr_pipeline.workspace.quoting import cypher_string, sql_string
from ehr_pipeline.workspace.settings import Settings

KUZU_GIB = 7.25
"""The peak of Kuzu's own load at 20,000 patients."""


def both_stores(work: Path, source: Path, patients: int, tiers: list[int]) -> tuple[Build, Measured]:
    multiply(source, work / f"csv-{patients}", patients)
    settings = Settings(home=work / f"home-{patients}", data=work / f"csv-{patients}", tiers=tiers)
    build = Build(suites.available(settings)["ehr"], Cohort(settings), patients)
    with measured(f"{patients:,} multiplied patients, CSV to both stores") as whole:
        for step in (steps.records, steps.tier, steps.graph_store, steps.sql_store):
            with measured(f"  {step.name}"):
                build.made(step)
    return build, whole


def bare(stores: Stores, scratch: Path) -> float:
    """One COPY for each table from a prepared file, and the same indexes. Kuzu may take all the memory it wants."""
    scratch.mkdir()
    graph_tables = layout.TABLES
    with facts.connect(stores.tier) as db:
        definitions = [graph_load.definition(db, table) for table in graph_tables]
        tables = {table: sql_load.definition(db, table) for table in facts.TABLES}
        for table in graph_tables:
            engine.save(db, table.query(), scratch / f"{table.name}_rows.parquet")
        for name in tables:
            db.execute(f"COPY ({sql_load.as_text(db, name)}) TO {sql_string(scratch / name)} (HEADER false)")
    with (
        measured("bare Kuzu") as kuzu,
        closing(KuzuDatabase(scratch / "graph", buffer_mb=12_000, writable=True)) as graph,
    ):
        for table, definition in zip(graph_tables, definitions, strict=True):
            graph.query(definition)
            graph.query(f"COPY {table.name} FROM {cypher_string(scratch / f'{table.name}_rows.parquet')}")
        for statement in layout.TEXT_INDEXES.values():
            graph.query(statement)
    stores.is_loaded()
    with measured("bare PostgreSQL") as postgres, stores.server.transaction() as admin:
        admin.execute("CREATE SCHEMA bare; SET search_path = bare; SET maintenance_work_mem = '256MB'")
        for name, definition in tables.items():
            admin.execute(f"CREATE TABLE {definition}")
            admin.execute(f"COPY {name} FROM {sql_string(scratch / name)} (FORMAT csv, FREEZE)")
        for statement in sql_load.INDEXES:
            admin.execute(statement)
    with stores.server.transaction() as admin:
        admin.execute("DROP SCHEMA bare CASCADE")
    shutil.rmtree(scratch)
    return kuzu.seconds + postgres.seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, default=sample_folder())
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/build"))
    parser.add_argument("--patients", type=int, default=20_000)
    arguments = parser.parse_args()
    work = arguments.work.absolute()
    for made in (*work.glob("home-*"), work / "bare"):
        shutil.rmtree(made, ignore_errors=True)
    most = arguments.patients
    _, small = both_stores(work, arguments.source, most // 10, [most // 10])
    build, large = both_stores(work, arguments.source, most, [most // 100, most // 10, most])
    with measured("questions and gold") as bank:
        build.made(questions)
    with measured("snapshots and the checks that `ehr verify` runs at this tier") as checked:
        with measured("  snapshots"):
            build.made(steps.snapshots)
        for check in CHECKS:
            with measured(f"  {check.name}"):
                print(*build.check(check).problems, sep="\n", end="")
    with steps.stores_of(build) as stores:
        verdict("both stores ÷ bare load", large.seconds / bare(stores, work / "bare"), 1.7)
    verdict(f"{most:,} ÷ {most // 10:,}", large.seconds / small.seconds, 12)
    verdict("questions ÷ both stores", bank.seconds / large.seconds, 0.25)
    verdict("snapshots and checks ÷ both stores", checked.seconds / large.seconds, 0.25)
    verdict("peak GiB", max(large.gib, bank.gib, checked.gib), 1.1 * KUZU_GIB)
    for size in build.sizes:
        for step in (steps.graph_store, steps.sql_store):
            build.at(size).made(step)
        build.at(size).publish()


if __name__ == "__main__":
    main()
