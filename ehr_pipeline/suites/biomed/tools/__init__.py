"""Curated tools over the biomedical knowledge graphs. Where BiomedQA has the same tool, its name is kept."""

from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.suites.biomed.tools import drugs, proteins, trials
from ehr_pipeline.tools.toolbox import Toolbox, ToolResult

_PREFACE = (
    "Read-only knowledge graphs of drugs, pathways and clinical trials. For research, not for clinical decisions."
)


def run_cypher(knowledge: Knowledge, query: str) -> ToolResult:
    """Run one read-only Cypher statement on the knowledge graphs. The reply says if its rows were cut."""
    return knowledge.graph.untrusted(query)


CURATED = Toolbox("biomed", (*drugs.TOOLS, *proteins.TOOLS, *trials.TOOLS), lambda _: _PREFACE)
CYPHER = Toolbox("biomed-cypher", (run_cypher,), lambda knowledge: f"{_PREFACE}\n\n{knowledge.graph_schema}")
