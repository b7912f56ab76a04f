"""Each type that either engine returns, as a model reads it."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.stores.replies import plain, span

SQL_AS_EVER = {
    "interval '3 days'": "3 days",
    "interval '-1 day'": "-1 day",
    "interval '-3 days'": "-3 days",
    "interval '1 day 2 hours'": "1 day, 2:00:00",
    "interval '36 hours'": "1 day, 12:00:00",
    "interval '1.5 sec'": "0:00:01.500000",
    "interval '0'": "0:00:00",
    "DATE '2020-06-01' - DATE '1970-07-01'": 18233,
    "DATE '2020-06-01'": "2020-06-01",
    "timestamp '2020-01-01 10:00'": "2020-01-01T10:00:00",
    "timestamptz '2020-01-01 10:00+02'": "2020-01-01T08:00:00+00:00",
    "timetz '10:00+02'": "10:00:00+02:00",
    "1 / 3.0": 0.3333333333333333,
    "1.10": 1.1,
    "2.00": 2,
    "1e50::numeric": 1e50,
    "'NaN'::numeric": "nan",
    "'Infinity'::float8": "inf",
    "0.1::float4": 0.1,
    "9007199254740993": 9007199254740993,
    "1.5::money": "$1.50",
    "row(1, 'a', null, true)": ["1", "a", None, "t"],
    "daterange('2020-01-01', '2020-02-01')": "[2020-01-01, 2020-02-01)",
    "'empty'::int4range": "empty",
    "int4multirange(int4range(1, 3), int4range(5, 7))": "{[1, 3), [5, 7)}",
    """'{"a": [1.0, 2.50, null, "é"]}'::jsonb""": {"a": [1.0, 2.5, None, "é"]},
    r"'\x00ff'::bytea": "00ff",
    "b'101'": "101",
    "point(1, 2)": "(1,2)",
    "'10.0.0.1/8'::inet": "10.0.0.1/8",
    "to_tsvector('a cat')": "'cat':2",
    "array[[1, 2], [3, null]]": [[1, 2], [3, None]],
    "array[DATE '2020-01-01']": ["2020-01-01"],
    "'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'::uuid": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
}
SQL_EXACT = {
    "age(DATE '2020-06-01', DATE '1970-07-01')": "49 years 11 mons",
    "age(DATE '1970-07-01', DATE '2020-06-01')": "-49 years -11 mons",
    "interval '1 year 2 months 3 days 04:05:06'": "1 year 2 mons 3 days 04:05:06",
    "interval '-2 hours'": "-02:00:00",
    "interval '2000000000 days'": "2000000000 days",
    "array[[interval '1 mon', null]]": [["1 mon", None]],
    "row(interval '1 mon')": ["1 mon"],
    "json_build_object('age', interval '1 year')": {"age": "1 year"},
    "'infinity'::date": "infinity",
    "array['-infinity'::timestamp]": ["-infinity"],
    "'infinity'::timestamptz": "infinity",
    "DATE '0044-03-15 BC'": "0044-03-15 BC",
    "DATE '12000-01-01'": "12000-01-01",
    "time '24:00'": "24:00:00",
    "daterange('2020-01-01', null)": "[2020-01-01,)",
    "daterange('2020-01-01', 'infinity')": "[2020-01-01, infinity)",
    "int4multirange(int4range(1, null))": "{[1,)}",
    "12345678901234567890.123": "12345678901234567890.123",
    "1e400::numeric": "1" + "0" * 400,
    "1e-400::numeric": "1E-400",
    """'{"_label": 1, "_id": 2, "a": null}'::json""": {"_label": 1, "_id": 2, "a": None},
    "'[12345678901234567890.5]'::jsonb": ["12345678901234567890.5"],
    "json_object_agg('k', n) FROM generate_series(1, 2) n": '{ "k" : 1, "k" : 2 }',
    "(repeat('[', 2000) || repeat(']', 2000))::json": "[" * 2000 + "]" * 2000,
    r"""'"\ud800"'::json""": r'"\ud800"',
}
CYPHER_AS_EVER = {
    "to_days(400)": "400 days",
    "to_days(-1)": "-1 day",
    "interval('36 hours')": "1 day, 12:00:00",
    "timestamp('2020-06-01 00:00:00') - timestamp('1970-07-01 03:00:00')": "18232 days, 21:00:00",
    "date('2020-06-01') - date('1970-07-01')": 18233,
    "CAST(-1.05 AS DECIMAL(5, 2))": -1.05,
    "CAST('170141183460469231731687303715884105727' AS INT128)": 2**127 - 1,
    "CAST('18446744073709551615' AS UINT64)": 2**64 - 1,
    "CAST(0.5 AS FLOAT)": 0.5,
    "0.0 / 0.0": "nan",
    r"CAST('\\xAA' AS BLOB)": "aa",
    "CAST('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11' AS UUID)": "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11",
    "CAST('2020-01-01 10:00:00+02' AS TIMESTAMP_TZ)": "2020-01-01T08:00:00+00:00",
    "CAST('2020-01-01 10:00:00.123' AS TIMESTAMP_MS)": "2020-01-01T10:00:00.123000",
    "timestamp('1900-01-01 10:00:00.5')": "1900-01-01T10:00:00.500000",
    "map([date('2020-01-01')], [1])": {"2020-01-01": 1},
    "CAST([1, 2] AS INT64[2])": [1, 2],
    "CAST(1 AS UNION(a INT64, b STRING))": 1,
}
CYPHER_EXACT = {
    "interval('1 year 2 months')": "1 year 2 months",
    "timestamp('1970-07-01 03:00:00') - timestamp('2020-06-01 00:00:00')": "-18232 days -21:00:00",
    "[to_months(1), null, to_days(30)]": ["1 month", None, "30 days"],
    "{a: [to_years(2)], b: date('2020-01-01')}": {"a": ["2 years"], "b": "2020-01-01"},
    "map([1], [to_years(1)])": {"1": "1 year"},
    "CAST(-0.05 AS DECIMAL(5, 2))": -0.05,
    "[CAST(-0.05 AS DECIMAL(5, 2))]": [-0.05],
    "CAST('12345678901234567890.123' AS DECIMAL(30, 3))": "12345678901234567890.123",
    "{_label: 'x', a: null, _id: 3}": {"_label": "x", "a": None, "_id": 3},
}


@pytest.mark.parametrize(("expression", "value"), (SQL_AS_EVER | SQL_EXACT).items(), ids=lambda value: str(value)[:40])
def test_a_postgres_value(tiny_stores, expression, value):
    assert json.dumps(tiny_stores.sql.untrusted(f"SELECT {expression}")["rows"]) == json.dumps([[value]])


@pytest.mark.parametrize(("expression", "value"), (CYPHER_AS_EVER | CYPHER_EXACT).items())
def test_a_kuzu_value(tiny_stores, expression, value):
    assert json.dumps(tiny_stores.graph.untrusted(f"RETURN {expression}")["rows"]) == json.dumps([[value]])


@pytest.mark.parametrize(
    ("query", "columns", "rows"),
    [
        (
            "UNWIND [10, 2, 2, 9] AS n RETURN DISTINCT to_months(n) AS span, n ORDER BY span DESC LIMIT 2 // last",
            ["span", "n"],
            [["10 months", 10], ["9 months", 9]],
        ),
        ("WITH to_years(1) AS a, 2 AS b RETURN *, to_months(b) AS c", ["a", "b", "c"], [["1 year", 2, "2 months"]]),
        ("RETURN to_years(1) AS a UNION ALL RETURN to_months(1) AS a", ["a"], [["1 year"], ["1 month"]]),
        (
            "MATCH (p:Patient) RETURN max(to_months(size(p.gender))) AS m, count(*) AS n",
            ["m", "n"],
            [["1 month", 4]],
        ),
    ],
)
def test_months_leave_the_rest_of_a_cypher_reply_as_it_is(tiny_stores, query, columns, rows):
    reply = tiny_stores.graph.untrusted(query)
    assert (reply["columns"], reply["rows"]) == (columns, rows)


def test_a_path_shows_no_storage_keys_or_nulls(tiny_stores):
    query = "MATCH x = (:Patient {id: 'p-ada'})-[:HAD_ENCOUNTER]->(:Encounter) RETURN x, to_years(1) LIMIT 1"
    [[path, _]] = tiny_stores.graph.untrusted(query)["rows"]
    assert path["_rels"] == [{"_label": "HAD_ENCOUNTER"}]
    assert path["_nodes"][0]["birth_date"] == "1960-03-15"
    assert not {"_id", "death_date"} & set(path["_nodes"][0])


@given(st.integers(-30, 30), st.integers(-400, 400), st.integers(-(10**12), 10**12))
def test_postgres_reads_each_span_back_as_the_same(tiny_stores, months, days, microseconds):
    interval = f"interval '{months} months {days} days {microseconds} microseconds'"
    [[shown, own_text]] = tiny_stores.sql.untrusted(f"SELECT {interval}, ({interval})::text")["rows"]
    assert shown == plain(span(own_text))
    assert months == 0 or shown == own_text
    assert tiny_stores.sql.untrusted(f"SELECT {interval} = interval '{shown}'")["rows"] == [[True]]
