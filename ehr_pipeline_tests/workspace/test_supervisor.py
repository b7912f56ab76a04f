import subprocess
import sys

import psutil

from ehr_pipeline_tests.project import wait_for
from ehr_pipeline_tests.servers import is_running

PARENT = """
import os, time
from ehr_pipeline.workspace.supervisor import supervised
with supervised(["sh", "-c", "sleep 600 & echo started; wait"], os.environ):
    time.sleep(600)
"""


def test_a_service_and_its_children_end_when_their_parent_is_killed():
    with subprocess.Popen([sys.executable, "-c", PARENT], stdout=subprocess.PIPE, text=True) as parent:
        assert parent.stdout.readline() == "started\n"
        descendants = psutil.Process(parent.pid).children(recursive=True)
        parent.kill()
    assert len(descendants) == 3
    wait_for(lambda: not any(map(is_running, descendants)), 30)
