"""What is recorded of a cell."""

import time

from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.sums import BETTER

SLOW_QUERY = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 400000) SELECT count(*) FROM n"


def test_the_models_time_leaves_out_our_tools_and_queues_and_a_runs_requirements_hold_afterwards(sums):
    def script(request):
        time.sleep(0.1)
        return "ANSWER: 0" if request["messages"][-1]["role"] == "tool" else calls("run_sql", {"query": SLOW_QUERY})

    sums.endpoint.script = script
    sums.edit("ehr.toml", "max_turns = 1", "max_turns = 2")
    sums.run(approaches=[BETTER], sample=8, require={"max_seconds": 0.1})
    cells = sums.last.cells.filter(model=MODEL)
    [line] = sums.last.choice["contestants"]
    assert 0.2 <= line["measures"]["median_seconds"] == cells["model_ms"].median() / 1000
    assert (cells["latency_ms"] - cells["model_ms"]).median() > 100
    assert "above max_seconds 0.1" in sums.here("report").stderr
