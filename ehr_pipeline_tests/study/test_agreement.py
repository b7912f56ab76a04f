"""Random sequences of runs, flags, changes and faults: every screen agrees, and nothing is paid for twice."""

import json
import re
import shlex
import tempfile
from collections import Counter
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

import ehr_pipeline
from ehr_pipeline_tests.endpoint import Endpoint, Raw
from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.report.reading import text_of
from ehr_pipeline_tests.sums import BETTER, WORSE, Sums, script

FLAGS = ["--sample 3", "--sample 14", "--repeats 2", "--until-decided", "--in-full", f"--approach {BETTER}"]
FLAGS += [f"--approach {WORSE}", "--budget 6"]
LINES = ["sample = 5", "until_decided = true", f'approaches = ["{BETTER}"]', "temperature = 0.5"]

STEPS = st.one_of(
    st.tuples(st.just("run"), st.lists(st.sampled_from(FLAGS), max_size=3, unique=True)),
    st.tuples(st.just("configure"), st.lists(st.sampled_from(LINES), max_size=2, unique=True)),
    st.tuples(st.just("fail one call in"), st.sampled_from([0, 3, 7])),
    st.tuples(st.sampled_from(["backfill", "finish", "drop", "change the data"]), st.none()),
)


def take(sums, step, value):
    if step == "run":
        said = sums.here("run", *" ".join(value).split(), status=None)
        written = json.loads((sums.home / "report/decision.json").read_text())
        chosen, read = json.loads((sums.home / "report/choice.json").read_text()), ehr_pipeline.results()
        assert (chosen, written) == (read.choice, read.decision) and chosen["headline"] in said.stdout
        for _, approach, _, cells, *_ in (line.split() for line in said.stdout.splitlines() if f"{MODEL}  " in line):
            [own] = [each for each in written[MODEL]["ranking"] if each["approach"] == approach]
            assert cells == f"{own['scored']}/{own['planned']}"
    elif step == "configure":
        sums.configure("\n".join(value))
    elif step == "fail one call in":
        down = Raw(500, {"error": {"message": "down"}})
        sums.endpoint.script = lambda request: down if value and sums.calls % value == 0 else script(request)
    elif step == "backfill":
        assert sums.launch("backfill") == (not ehr_pipeline.results().problems)
    elif step == "finish" and (command := ehr_pipeline.results().decision[MODEL]["command"]):
        sums.endpoint.script = script
        for each in command.split(" && "):
            sums.here(*shlex.split(each)[1:])
    elif step == "drop" and (ids := re.findall(r"(?m)^([0-9a-f]{8}) ", sums.here("status", status=None).stdout)):
        sums.here("forget", "--request", ids[0])
    elif step == "change the data":
        sums.execute("INSERT INTO one VALUES (1)")


def check(sums):
    found, status = ehr_pipeline.results(), sums.here("status", status=None)
    assert status.returncode == bool(found.problems)
    rows = {words[1]: words[3:7] for words in map(str.split, status.stdout.splitlines()) if words[:1] == [MODEL]}
    green = sums.green()
    for approach, shown in rows.items():
        counts = Counter(found.cells.filter(approach=approach)["status"])
        done = counts["answered"] + counts["failed"]
        assert list(map(int, shown)) == [done, counts["stale"], counts["missing"], counts["error"]]
        assert green[approach] == (done == counts.total())
    assert green.keys() == rows.keys()
    decided = found.decision[MODEL]
    assert (decided["cells"]["planned"], decided["cells"]["scored"]) == (len(found.cells), found.cells["score"].count())
    assert all(each["headline"] in text_of(found.report) for each in (found.choice, decided))
    assert max(Counter(each.key for each in sums.attempts() if each.status != "error").values(), default=1) == 1


@pytest.mark.slow
@settings(max_examples=5, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(st.lists(STEPS, min_size=5, max_size=6))
def test_every_screen_agrees_and_nothing_is_paid_for_twice(steps):
    with tempfile.TemporaryDirectory() as folder, chdir(folder), Endpoint(script) as endpoint:
        sums = Sums(Path(folder), endpoint, questions=24)
        sums.build()
        for step in steps:
            take(sums, *step)
            check(sums)
