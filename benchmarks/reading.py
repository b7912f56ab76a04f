"""Reading FHIR: ten times the input beside the input, and beside DuckDB's bare copy of the same files to Parquet.

    uv run python benchmarks/reading.py --source FOLDER [--copies 25]

FOLDER holds the FHIR bundles of a Synthea run. Its patients are multiplied under new ids, and written as Bulk NDJSON.
Only the types of resource that we read are written, so that the bare copy has no more to do than we have.
"""

import argparse
import json
import re
import time
from collections import defaultdict
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

from measuring import Measured, measured, verdict

from ehr_pipeline.files.encodings import MB, SavedFile
from ehr_pipeline.records import engine
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.readers.fhir.fields import TYPES
from ehr_pipeline.workspace.folder import Workspace

SHARED_BY_COPIES = ("Organization", "Practitioner", "PractitionerRole")
UUID = re.compile(r"[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")


def multiply(source: Path, out: Path, copies: int) -> None:
    by_type = defaultdict(list)
    for path in sorted(source.glob("*.json*")):
        with SavedFile(path).open() as bundle:
            for entry in json.load(bundle)["entry"]:
                by_type[entry["resource"]["resourceType"]].append(entry["resource"])
    own_ids = {each["id"] for kind in by_type if kind not in SHARED_BY_COPIES for each in by_type[kind]}
    out.mkdir()
    for kind in by_type.keys() & TYPES.keys():
        lines = "".join(json.dumps(resource, separators=(",", ":")) + "\n" for resource in by_type[kind])
        lines = UUID.sub(lambda found: f"<copy>{found[0][4:]}" if found[0] in own_ids else found[0], lines)
        with (out / f"{kind}.ndjson").open("w", encoding="utf-8") as file:
            for copy in range(1 if kind in SHARED_BY_COPIES else copies):
                file.write(lines.replace("<copy>", f"{copy:04x}"))
    print(f"{copies} copies: {sum(path.stat().st_size for path in out.iterdir()) / MB:,.0f} MB")


def our_read(export: Path) -> None:
    records = ingest(Workspace(export.with_suffix(".home")), export)
    print(f"  {records.patients:,} patients, {sum(records.rows.values()):,} rows")


def bare_copy(export: Path) -> None:
    """Every field of every file is parsed and written as Parquet."""
    with engine.connect() as db:
        for path in export.iterdir():
            engine.save(db, f"FROM read_json({engine.exact_path(path)})", export.parent / f"{path.stem}.parquet")


def timed(name: str, work: Callable[[], None]) -> tuple[Measured, float]:
    """The time on the clock with the peak of memory, and the CPU time, which a busy machine changes less."""
    started = time.process_time()
    with measured(name) as found:
        work()
    cpu = time.process_time() - started
    print(f"  {cpu:.1f} s of CPU")
    return found, cpu


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--source", type=Path, required=True)
    parser.add_argument("--copies", type=int, default=25, help="of the smaller input")
    arguments = parser.parse_args()
    with TemporaryDirectory(prefix="ehr-benchmark-") as work:
        once, tenfold = Path(work, "once"), Path(work, "tenfold")
        multiply(arguments.source, once, arguments.copies)
        multiply(arguments.source, tenfold, 10 * arguments.copies)
        small = timed("The input", partial(our_read, once))
        large, large_cpu = timed("Ten times the input", partial(our_read, tenfold))
        copied = timed("DuckDB's bare copy of that to Parquet", partial(bare_copy, tenfold))
    verdict("Peak memory, GiB", large.gib, 2)
    for name, (other, cpu), target in (("the input", small, 12), ("bare copy", copied, 2.5)):
        verdict(f"Ten times the input / {name}, by the clock", large.seconds / other.seconds, target)
        verdict(f"Ten times the input / {name}, in CPU time", large_cpu / cpu, target)


if __name__ == "__main__":
    main()
