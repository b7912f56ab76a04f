"""A disk that fills in a build or a run. The disk is a tmpfs that only the test's own commands can see."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from ehr_pipeline.workspace.disk import full_disk_explained
from ehr_pipeline.workspace.errors import DiskFullError
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.project import Project, question_of, script


class SmallDisk:
    """A project whose workspace is on a tmpfs in the mount namespace of the process `holder`."""

    def __init__(self, project, holder):
        self._project = project
        self._enter = ["nsenter", f"--target={holder}", "--user", "--mount", "--preserve-credentials"]
        self._filler = Path(f"/proc/{holder}/root{project.home}/filler")

    def fill(self, leaving=0):
        with self._filler.open("wb") as filler:
            os.posix_fallocate(filler.fileno(), 0, shutil.disk_usage(self._filler.parent).free - leaving)

    def free(self):
        self._filler.unlink()

    def ehr(self, *words, limits=()):
        python = [sys.executable, "-B"]  # under a limit on the size of files, it would cache bytecode that is cut short
        command = [*self._enter, *limits, "env", "-C", self._project.folder, *python, "-m", "ehr_pipeline"]
        return subprocess.run([*command, *words], capture_output=True, text=True, timeout=900, check=False)


@pytest.fixture
def disk(tmp_path, endpoint):
    project = Project(tmp_path, endpoint)
    shutil.copytree(TINY, tmp_path / "csv")
    project.configure('approaches = ["sql-t2s"]\nconcurrency = 1')
    project.home.mkdir()
    if not shutil.which("unshare"):
        pytest.skip("no unshare on the PATH")
    mount = 'mount -t tmpfs -o size=200m small "$0" && echo mounted && cat'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", mount, project.home]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        if not holder.stdout.readline():
            pytest.skip("this system lets no user mount a tmpfs")
        yield SmallDisk(project, holder.pid)


def assert_one_sentence(said):
    *notes, last = said.stderr.splitlines()
    assert said.returncode == 1 and last.startswith("ehr: The disk that holds") and "is full" in last, said.stderr
    usual = re.compile(r"^Building|^Not asked|^Other templates|cells and verdicts|[Tt]ier")
    assert not [line for line in notes if not usual.search(line)]


@pytest.mark.slow
def test_a_full_disk_is_one_sentence_and_the_next_command_with_room_goes_on(disk, endpoint):
    assert_one_sentence(disk.ehr("build", limits=["prlimit", "--fsize=20000"]))
    disk.fill(leaving=8 * 2**20)
    assert_one_sentence(disk.ehr("build"))
    disk.free()

    def fill_in_the_third_cell(request):
        if len(endpoint.requests) == 5:
            disk.fill()
        return script(request)

    endpoint.script = fill_in_the_third_cell
    said = disk.ehr("run")  # Dagster first prints each event that it could not store
    assert said.returncode == 1 and "is full" in said.stderr.splitlines()[-1], said.stderr
    disk.free()
    finished = {question_of(request) for request in endpoint.requests[:4]}
    said = disk.ehr("run")
    assert said.returncode == 0 and "6/6" in said.stdout, said.stderr
    assert not finished & {question_of(request) for request in endpoint.requests[4:]}


def test_only_a_lack_of_room_is_called_a_full_disk(tmp_path):
    with pytest.raises(DiskFullError), full_disk_explained(tmp_path):
        Path("/dev/full").write_text("more")
    with pytest.raises(FileNotFoundError), full_disk_explained(tmp_path):
        (tmp_path / "absent").read_text()
