"""Comparing a table with its nodes, from figures too large to load in a test."""

from types import SimpleNamespace

from ehr_pipeline.suites.database.store import graph_check
from ehr_pipeline.suites.database.store.catalog import Catalog, Column, Table
from ehr_pipeline.suites.database.store.graph_layout import Layout, Node


def test_one_lost_value_is_found_even_in_a_column_named_like_a_sum():
    catalog = Catalog("sqlite", [Table("notes", "", (Column("summary", "TEXT"),))], content="")
    layout = Layout([Node("notes", "notes", {"summary": ("summary", "VARCHAR")})], edges=[], left_out=[])
    source = SimpleNamespace(rows=lambda query: [(2_000_000, 2_000_000)])
    graph = SimpleNamespace(query=lambda query: [{"m0": 2_000_000, "m1": 1_999_999}])
    assert graph_check.problems(source, catalog, layout, graph) == [
        "In notes, the number of values in summary is 2000000, but in the graph it is 1999999."
    ]
