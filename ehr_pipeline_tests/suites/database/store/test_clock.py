"""Finding and stopping a query's readings of the clock."""

import sqlite3
from contextlib import closing
from datetime import datetime

import pytest

from ehr_pipeline.stores.limits import QueryLimits
from ehr_pipeline.suites.database.gold_query import GoldQuery
from ehr_pipeline.suites.database.store import clock


def stopped(query, engine):
    return clock.rewritten(query, engine, QueryLimits(), clock.stopped_at(datetime(2001, 2, 3, 4, 5, 6), engine))


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("strftime('%Y')", "2001"),
        ("strftime(lower('%M') || '-%d')", "02-03"),
        ("date()", "2001-02-03"),
        ("time( )", "04:05:06"),
        ("date(\"NOW\", '+1 day')", "2001-02-04"),
        ("strftime('%Y', \"now\")", "2001"),
        ("date(coalesce(NULL, 'now'))", "2001-02-03"),
    ],
)
def test_sqlite_reads_the_stopped_clock(expression, value):
    assert GoldQuery(f"SELECT {expression}", "sqlite", QueryLimits(), None).reads_the_clock
    with closing(sqlite3.connect(":memory:")) as db:
        assert db.execute(stopped(f"SELECT {expression}", "sqlite")).fetchall() == [(value,)]


@pytest.mark.parametrize(
    ("engine", "expression", "expected"),
    [
        ("sqlite", "unixepoch('subsec')", "unixepoch('2001-02-03 04:05:06', 'subsec')"),
        ("postgresql", "'yesterday'::date", "'2001-02-02'::date"),
        ("postgresql", "CAST('now' AS date)", "CAST('2001-02-03 04:05:06' AS date)"),
        ("postgresql", "('now'::text)::date", "('2001-02-03 04:05:06'::text)::date"),
        ("postgresql", "day >= 'today' AND due <> 'now'", "day >= '2001-02-03' AND due <> 'now'"),
        ("postgresql", "pg_catalog.now()", "CAST('2001-02-03 04:05:06' AS TIMESTAMP)"),
        ("postgresql", "current_timestamp(0)", "CAST('2001-02-03 04:05:06' AS TIMESTAMP)"),
        ("duckdb", "ago(INTERVAL 1 DAY)", "subtract(CAST('2001-02-03 04:05:06' AS TIMESTAMP), INTERVAL 1 DAY)"),
        ("duckdb", "current_localtime()", "CAST('04:05:06' AS TIME)"),
    ],
)
def test_rarer_readings_are_stopped(engine, expression, expected):
    assert stopped(f"SELECT {expression}", engine) == f"SELECT {expected}"


@pytest.mark.parametrize(
    "expression", ["strftime('%Y', day)", '"now"', 'date(t."now")', "coalesce(priority, 'now')", "time(day, 'subsec')"]
)
def test_a_column_or_a_value_is_not_the_clock(expression):
    assert not GoldQuery(f"SELECT {expression} FROM t", "sqlite", QueryLimits(), None).reads_the_clock
