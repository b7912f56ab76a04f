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
    same = {name: getattr(tiny_stores, name) for name in ("graph", "tier", "terminology", "similarity")}
    return caller(SimpleNamespace(**same, limits=SimpleNamespace(rows=1)))
