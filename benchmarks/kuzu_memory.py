"""Whether any of Kuzu's ways to load the largest edge table fits the target for memory, at a tenth of the size.

    uv run python benchmarks/kuzu_memory.py     # after benchmarks/build.py

Kuzu's memory grows with the edges, so 4 GiB at 20,000 patients is 410 MiB at 2,000. Each way is given that as its
buffer, and then half as much again until it succeeds. The buffer is not all that a load takes, so its peak is measured.
"""

import argparse
import tempfile
from pathlib import Path

from measuring import measured, memory, verdict

from ehr_pipeline.builds.published import patient_tiers
from ehr_pipeline.records import engine
from ehr_pipeline.records.tiers import Tier
from ehr_pipeline.stores import facts
from ehr_pipeline.stores.graph import layout
from ehr_pipeline.stores.graph.load import definition
from ehr_pipeline.stores.graph.writer import writing
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.quoting import cypher_string
from ehr_pipeline.workspace.settings import Settings

TARGET_MB = 410
WAYS = {
    "one COPY": (2, 1, "patient_id"),
    "one COPY on one thread": (1, 1, "patient_id"),
    "four batches of patients": (1, 4, "patient_id"),
    "four batches of concepts": (1, 4, "code"),
}
"""The threads, the batches, and the column by which rows are put into batches."""


def statements(tier: Tier, scratch: Path, batches: int, by: str) -> list[str]:
    """What loads the patients, the observations' concepts and the edges between them, and nothing else."""
    found = []
    with facts.connect(tier) as db:
        for table in layout.TABLES:
            if table.name in ("Patient", "ConceptObservation", "MEASURED"):
                found.append(definition(db, table))
                conditions = [f"hash({by}) % {batches} = {batch}" for batch in range(batches)]
                for number, condition in enumerate(conditions if table.ends else ["true"]):
                    path = scratch / f"{table.name}_{number}.parquet"
                    engine.save(db, f"{table.query()} AND {condition}", path)
                    found.append(f"COPY {table.name} FROM {cypher_string(path)}")
    return found


def peak_gib(tier: Tier, way: str, buffer_mb: int) -> float | None:
    """The memory that the load took beyond what was in use before it, or None if its buffer was too small."""
    threads, batches, by = WAYS[way]
    with tempfile.TemporaryDirectory() as scratch:
        load = statements(tier, Path(scratch), batches, by)
        try:
            with writing(Path(scratch, "graph.kuzu"), buffer_mb) as run:
                run(f"CALL threads = {threads}")
                before = memory()
                with measured(f"{way}, with a buffer of {buffer_mb} MiB") as used:
                    for statement in load:
                        run(statement)
        except EhrError as error:
            if "Buffer manager exception" not in str(error):
                raise
            print(f"{way}: a buffer of {buffer_mb} MiB is too small")
            return None
    return used.gib - before


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, default=Path(".ehr/benchmarks/build"))
    settings = Settings(home=parser.parse_args().work / "home-20000")
    tier = Tier.open(patient_tiers(settings)[2_000].folder(settings.workspace, "tier"))
    for way in WAYS:
        buffer_mb = TARGET_MB
        while (peak := peak_gib(tier, way, buffer_mb)) is None:
            buffer_mb = buffer_mb * 3 // 2
        verdict(f"{way}, GiB times ten", 10 * peak, 4)


if __name__ == "__main__":
    main()
