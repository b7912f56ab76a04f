"""`ehr generate` against a stand-in for `java -jar synthea.jar`, which copies out the tiny export."""

import json
import os
import shlex
import signal
import subprocess
import sys
import zipfile
from pathlib import Path

import psutil
import pytest

from ehr_pipeline.records.readers.formats import find_reader
from ehr_pipeline.records.synthetic import LIST, is_synthetic
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.conftest import TINY

STAND_IN = f"""
import json, os, pathlib, shutil, sys, time

pathlib.Path(__file__).with_name("arguments.json").write_text(json.dumps(sys.argv[1:]))
settings = dict(each[2:].split("=", 1) for each in sys.argv if each.startswith("--"))
export = pathlib.Path(settings["exporter.baseDirectory"], "csv")
shutil.copytree({str(TINY)!r}, export)
print("1 -- Ann1 Lee2 (61 y/o F) Boston, Massachusetts", flush=True)
"""


@pytest.fixture
def folder(tmp_path):
    """A working folder that holds only a jar."""
    folder = tmp_path / "work"
    folder.mkdir()
    with zipfile.ZipFile(folder / "synthea.jar", "w") as jar:
        jar.writestr("META-INF/MANIFEST.MF", "Main-Class: App\n")
    return folder


@pytest.fixture
def start(tmp_path, folder):
    def start(*arguments, then="", **variables):
        java = tmp_path / "bin" / "java"
        java.parent.mkdir(exist_ok=True)
        java.with_suffix(".py").write_text(STAND_IN + then)
        java.write_text(f'#!/bin/sh\nexec {shlex.quote(sys.executable)} "$0.py" "$@"\n')  # a #! line takes no space
        java.chmod(0o755)
        environment = {"PATH": str(java.parent), "JAVA_HOME": "", "SYNTHEA_JAR": "synthea.jar"} | variables
        return subprocess.Popen(
            [sys.executable, "-m", "ehr_pipeline", "generate", "--patients", "3", *arguments],
            cwd=folder,
            env=os.environ | environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a background job ignores it
        )

    return start


@pytest.fixture
def run(start):
    def run(*arguments, **options):
        process = start(*arguments, **options)
        out, err = process.communicate(timeout=60)
        return subprocess.CompletedProcess(arguments, process.returncode, out, err)

    return run


def names(folder: Path) -> list[str]:
    return sorted(path.name for path in folder.iterdir())


def test_an_export_is_written_and_the_next_command_printed(run, folder):
    result = run()
    assert result.stdout.splitlines() == [
        "Wrote 4 patients to synthea-3-42. Run the benchmark on them with:",
        "ehr run --data synthea-3-42",
    ]
    assert "Ann1 Lee2" in result.stderr
    assert names(folder) == ["synthea-3-42", "synthea.jar"]
    patients = find_reader(folder / "synthea-3-42").files["patients/0"]
    assert patients.path.read_bytes() == (TINY / "patients.csv").read_bytes()
    assert is_synthetic(Workspace(folder / ".ehr"), folder / "synthea-3-42")


def test_synthea_is_given_the_count_both_seeds_and_a_fixed_date(run, folder, tmp_path):
    run("--seed", "7", "--jar", "synthea.jar", SYNTHEA_JAR="another.jar")
    arguments = json.loads((tmp_path / "bin" / "arguments.json").read_text())
    assert arguments[:2] == ["-jar", str(folder / "synthea.jar")]
    assert " ".join(arguments[2:12]) == "-p 3 -s 7 -cs 7 -r 20260101 -e 20260101"
    assert {"--exporter.csv.export=true", "--exporter.fhir.export=false"} <= set(arguments)


def test_an_empty_folder_is_filled_and_its_name_quoted(run, folder):
    (folder / "my cohort").mkdir()
    assert run("--out", "my cohort").stdout.endswith("ehr run --data 'my cohort'\n")
    assert names(folder / "my cohort") == [LIST, *names(TINY)]


def test_java_is_found_through_java_home(run, tmp_path):
    assert run(PATH=str(tmp_path / "nowhere"), JAVA_HOME=str(tmp_path)).returncode == 0


def test_an_existing_export_is_refused_before_synthea_starts(run, folder, tmp_path):
    (folder / "old").mkdir()
    (folder / "old" / "patients.csv").write_text("mine")
    result = run("--out", "old")
    assert (result.returncode, "already exists" in result.stderr) == (2, True)
    assert (folder / "old" / "patients.csv").read_text() == "mine"
    assert names(tmp_path / "bin") == ["java", "java.py"]


def test_an_export_that_appears_during_the_run_is_not_overwritten(run, folder):
    result = run("--out", "new", then=f"os.makedirs({str(folder / 'new' / 'mine')!r})")
    assert (result.returncode, names(folder / "new")) == (2, ["mine"])


@pytest.mark.parametrize(
    ("options", "cause", "remedy"),
    [
        ({"SYNTHEA_JAR": ""}, "needs Synthea's jar", "synthea-with-dependencies.jar"),
        ({"SYNTHEA_JAR": "lost.jar"}, "There is no file", "--jar or SYNTHEA_JAR"),
        ({"SYNTHEA_JAR": str(TINY / "patients.csv")}, "not a whole jar", "Download"),
        ({"PATH": str(TINY)}, "needs Java", "Install Java 17"),
        ({"then": "sys.exit(3)"}, "exit status 3", "Synthea 3 or newer"),
        ({"then": "sys.exit('java.lang.UnsupportedClassVersionError: App')"}, "exit status 1", "Install Java 17"),
        ({"then": "(export / 'providers.csv').unlink()"}, "did not write providers.csv", "Synthea 3 or newer"),
        (
            {"then": "print('java.lang.OutOfMemoryError'); (export / 'patients.csv').write_text('Id\\n1\\n')"},
            "only 1 of 3 patients",
            "-Xmx",
        ),
    ],
)
def test_a_failure_names_cause_and_remedy_and_leaves_nothing(run, folder, options, cause, remedy):
    result = run(**options)
    sentence = result.stderr.splitlines()[-1]
    assert (result.returncode, result.stdout) == (2, "")
    assert cause in sentence
    assert remedy in sentence
    assert names(folder) == ["synthea.jar"]


@pytest.mark.parametrize("interrupt", [signal.SIGINT, signal.SIGTERM])
def test_an_interrupted_run_stops_synthea_and_leaves_nothing(start, folder, interrupt):
    process = start(then="time.sleep(60)")
    assert "Ann1 Lee2" in process.stderr.readline()
    (synthea,) = psutil.Process(process.pid).children()
    process.send_signal(interrupt)
    process.communicate(timeout=30)
    assert process.returncode == 1
    assert not synthea.is_running()
    assert names(folder) == ["synthea.jar"]
