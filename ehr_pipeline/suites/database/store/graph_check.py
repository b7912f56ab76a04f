"""Whether the graph of a user's database holds its tables. The database's own engine says what to expect."""

import math
from collections.abc import Iterator

from ehr_pipeline.stores.graph.store import Graph
from ehr_pipeline.suites.database.store.catalog import Catalog, Table
from ehr_pipeline.suites.database.store.graph_layout import Edge, Layout, Node
from ehr_pipeline.suites.database.store.source import Source
from ehr_pipeline.workspace.quoting import sql_name


def problems(source: Source, catalog: Catalog, layout: Layout, graph: Graph) -> list[str]:
    """A sentence for each way in which the graph differs from the tables."""
    tables = {table.full_name: table for table in catalog.tables}
    found = [problem for node in layout.nodes for problem in _of_node(source, tables[node.table], node, graph)]
    for edge in layout.edges:
        found += _of_edge(source, tables[edge.child.table], tables[edge.parent.table], edge, graph)
    return found


def _of_node(source: Source, table: Table, node: Node, graph: Graph) -> Iterator[str]:
    """Compare a table with its nodes: the number of rows, of each column's values, and each numeric column's sum."""
    measures = {"the number of rows": ("count(*)", "count(*)")}
    for column, (name, kind) in node.properties.items():
        measures[f"the number of values in {column}"] = (f"count({sql_name(column)})", f"count(n.`{name}`)")
        if kind in ("BIGINT", "DOUBLE"):
            in_sql = f"sum(abs(CAST({sql_name(column)} AS DOUBLE PRECISION)))"
            measures[f"the sum of {column}"] = (in_sql, f"sum(abs(CAST(n.`{name}` AS DOUBLE)))")
    [expected] = source.rows(f"SELECT {', '.join(sql for sql, _ in measures.values())} FROM {table.in_sql}")
    listed = ", ".join(f"{cypher} AS m{place}" for place, (_, cypher) in enumerate(measures.values()))
    [held] = graph.query(f"MATCH (n:`{node.label}`) RETURN {listed}")
    for measure, right, found in zip(measures, expected, held.values(), strict=True):
        tolerance = 1e-6 if measure.startswith("the sum") else 0  # floats add up differently in another order
        if not math.isnan(right or 0) and not math.isclose(right or 0, found or 0, rel_tol=tolerance):
            yield f"In {table.full_name}, {measure} is {right}, but in the graph it is {found}."


def _of_edge(source: Source, child: Table, parent: Table, edge: Edge, graph: Graph) -> Iterator[str]:
    """Check that there are as many edges as the tables' join has rows, and that each joins rows with equal keys."""
    in_sql, in_cypher = [], []
    for own, theirs in zip(edge.columns, edge.parent_columns, strict=True):
        (name, kind), (parent_name, parent_kind) = edge.child.properties[own], edge.parent.properties[theirs]
        ends = [f"a.{sql_name(own)}", f"b.{sql_name(theirs)}"]
        properties = [f"a.`{name}`", f"b.`{parent_name}`"]
        if kind != parent_kind and "VARCHAR" in (kind, parent_kind):
            ends = [f"CAST({each} AS TEXT)" for each in ends]
            properties = [f"CAST({each} AS STRING)" for each in properties]
        in_sql.append(" = ".join(ends))
        in_cypher.append(" = ".join(properties))
    [(expected,)] = source.rows(
        f"SELECT count(*) FROM {child.in_sql} a JOIN {parent.in_sql} b ON {' AND '.join(in_sql)}"
    )
    sound = f"count(CASE WHEN {' AND '.join(in_cypher)} THEN 1 END)"
    [held] = graph.query(f"MATCH (a)-[:`{edge.label}`]->(b) RETURN count(*) AS edges, {sound} AS sound")
    if not expected == held["edges"] == held["sound"]:
        yield (
            f"{expected} rows of {child.full_name} refer to one of {parent.full_name}, but the graph has "
            f"{held['edges']} such edges, of which {held['sound']} join equal keys."
        )
