from types import SimpleNamespace

import pytest

from ehr_pipeline.tools.catalog import TOOLBOXES


def caller(stores):
    return lambda tool, /, **arguments: TOOLBOXES["graph"].call(stores, tool, arguments)


def column(rows, name):
    return [row[name] for row in rows]


@pytest.fixture
def call(tiny_stores):
    return caller(tiny_stores)


@pytest.fixture
def call_with_one_row(tiny_stores):
    return caller(SimpleNamespace(graph=tiny_stores.graph, tier=tiny_stores.tier, limits=SimpleNamespace(rows=1)))
