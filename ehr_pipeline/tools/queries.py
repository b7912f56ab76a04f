"""Tools that run a query the model wrote. The stores guard it."""

from ehr_pipeline.tools.stores import ToolStores
from ehr_pipeline.tools.toolbox import ToolResult


def run_cypher(stores: ToolStores, query: str) -> ToolResult:
    """Run one read-only Cypher statement on the Kuzu graph of patient records. The reply says if its rows were cut."""
    return stores.graph.untrusted(query)


def run_sql(stores: ToolStores, query: str) -> ToolResult:
    """Run one read-only SELECT on the PostgreSQL tables of patient records. The reply says if its rows were cut."""
    return stores.sql.untrusted(query)
