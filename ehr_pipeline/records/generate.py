"""Running Synthea's jar for a new CSV export. The export appears whole or not at all."""

import os
import shutil
import subprocess
import tempfile
import zipfile
from collections.abc import Callable
from pathlib import Path

from ehr_pipeline.records.readers.synthea import TABLES
from ehr_pipeline.records.synthetic import declare_synthetic
from ehr_pipeline.workspace.errors import EhrError

JAR_URL = (
    "https://github.com/synthetichealth/synthea/releases/download/master-branch-latest/synthea-with-dependencies.jar"
)
LAST_DAY = "20260101"
"""The day on which the simulation ends. By default that is today, so a seed would give other records tomorrow."""

_GET_JAR = f"Download {JAR_URL} and give its path with --jar or SYNTHEA_JAR."
_GET_JAVA = "Install Java 17 or newer, for example from https://adoptium.net, and put it on PATH or set JAVA_HOME."
_REMEDIES = {
    "UnsupportedClassVersionError": _GET_JAVA,
    "Unable to locate a Java Runtime": _GET_JAVA,
    "OutOfMemoryError": "Give Java more memory, for example with JAVA_TOOL_OPTIONS=-Xmx8g.",
    "No space left on device": "Free some space, or give --out a folder on another disk.",
}


def generate(patients: int, seed: int, out: Path, jar: Path | None, on_line: Callable[[str], None]) -> int:
    """Write an export to `out` and count its patients: those asked for, and any who died on the way.

    `on_line` is given each line that Synthea prints.
    """
    out = out.resolve()
    _check_unused(out)
    launch = [_java(), "-jar", str(_checked_jar(jar))]
    out.parent.mkdir(parents=True, exist_ok=True)
    # The scratch folder is beside `out`, so that the finished export is moved there in one step.
    with tempfile.TemporaryDirectory(prefix=f".{out.name}-unfinished-", dir=out.parent) as scratch:
        status, remedy = _run([*launch, *_arguments(patients, seed, scratch)], scratch, on_line)
        export = Path(scratch) / "csv"
        # Synthea also exits with 0 after an argument that it does not know, and after a patient's thread dies.
        if status:
            fault = f"stopped with exit status {status}"
        elif missing := [f"{table}.csv" for table in TABLES if not (export / f"{table}.csv").is_file()]:
            fault = f"did not write {', '.join(missing)}"
        elif (count := _count_rows(export / "patients.csv")) < patients:
            fault = f"wrote only {count:,} of {patients:,} patients"
        else:
            declare_synthetic(export)
            _check_unused(out)
            if out.exists():
                out.rmdir()
            export.rename(out)
            return count
        raise EhrError(f"Synthea {fault}, so nothing was kept. {remedy}")


def _check_unused(out: Path) -> None:
    if out.exists() and (not out.is_dir() or any(out.iterdir())):
        raise EhrError(f"{out} already exists and is not an empty folder. Give --out another folder, or remove it.")
    if out == Path.cwd():
        raise EhrError(f"{out} is the working folder, which cannot be replaced. Give --out a folder inside it.")


def _checked_jar(jar: Path | None) -> Path:
    if jar is None:
        raise EhrError(f"Generating patients needs Synthea's jar. {_GET_JAR}")
    jar = jar.expanduser().resolve()
    if not jar.is_file():
        raise EhrError(f"There is no file {jar}. {_GET_JAR}")
    if not zipfile.is_zipfile(jar):
        raise EhrError(f"{jar} is not a whole jar. {_GET_JAR}")
    return jar


def _java() -> str:
    home = os.environ.get("JAVA_HOME")
    in_home = shutil.which("java", path=Path(home) / "bin") if home else None
    java = in_home or shutil.which("java")
    if not java:
        raise EhrError(f"Synthea needs Java, and none was found. {_GET_JAVA}")
    return str(Path(java).absolute())


def _arguments(patients: int, seed: int, folder: str) -> list[str]:
    return [
        *("-p", str(patients)),
        *("-s", str(seed), "-cs", str(seed)),
        *("-r", LAST_DAY, "-e", LAST_DAY),
        f"--exporter.baseDirectory={folder}",
        "--exporter.csv.export=true",
        f"--exporter.csv.included_files={','.join(f'{table}.csv' for table in TABLES)}",
        "--exporter.fhir.export=false",
        "--exporter.fhir.transaction_bundle=false",
        "--exporter.hospital.fhir.export=false",
        "--exporter.practitioner.fhir.export=false",
    ]


def _run(command: list[str], folder: str, on_line: Callable[[str], None]) -> tuple[int, str]:
    """Run Synthea, and return its exit status and what to try if the run turns out to have failed."""
    remedy = f"Its output is above; check that the jar is Synthea 3 or newer, from {JAR_URL}."
    with subprocess.Popen(
        command,
        cwd=folder,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
    ) as synthea:
        try:
            for line in synthea.stdout or ():
                on_line(line.rstrip())
                remedy = next((cure for symptom, cure in _REMEDIES.items() if symptom in line), remedy)
            return synthea.wait(), remedy
        finally:
            synthea.kill()
            synthea.wait()


def _count_rows(table: Path) -> int:
    with table.open("rb") as lines:
        return max(sum(1 for _ in lines) - 1, 0)
