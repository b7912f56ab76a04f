"""A benchmark of the ways a language model can read patient records. Research software, not a medical device.

    import ehr_pipeline

    results = ehr_pipeline.run(models=["anthropic/claude-haiku-4-5"], sample=30, budget=5)
    results.choice, results.cells, results.report

The supported interface is the names below, the `ehr` command, `ehr.toml`, the MCP tools and
`ehr_pipeline.orchestration.definitions`. Every other module is internal.
"""

from ehr_pipeline.api import Answer, Results, Tuned, ask, build, results, run, tune
from ehr_pipeline.workspace.errors import EhrError

__all__ = ["Answer", "EhrError", "Results", "Tuned", "ask", "build", "results", "run", "tune"]
