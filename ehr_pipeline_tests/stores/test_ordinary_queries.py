"""Valid queries of the kinds that models write, each of which must run on the real engine."""

import pytest

SQL = {
    "SELECT count(*) FROM (SELECT id FROM patients ORDER BY random() LIMIT 2) p": 2,
    "SELECT count(*) FROM patients TABLESAMPLE SYSTEM (100)": 4,
    "SELECT count(*) FROM patients TABLESAMPLE BERNOULLI (100) REPEATABLE (1)": 4,
    "SELECT count(*) FROM information_schema.tables WHERE table_schema = current_schema() AND table_name = 'treats'": 1,
    "SELECT data_type FROM information_schema.columns WHERE column_name = 'birth_date'": "date",
    "SELECT current_database() IS NOT NULL AND version() LIKE 'PostgreSQL%'": True,
    "SELECT clock_timestamp() >= statement_timestamp() AND gen_random_uuid() IS NOT NULL": True,
    r"SELECT string_agg(gender, E'\n' ORDER BY gender) FROM (SELECT DISTINCT gender FROM patients) g": "F\nM",
    r"SELECT count(*) FROM patients WHERE last_name = e'O\'Hara404'": 1,
    "SELECT count(*) FROM patients WHERE last_name = $$O'Hara404$$": 1,
    "SELECT $q$ $$; delete $q$": " $$; delete ",
    r"SELECT U&'Jos\00e9'": "José",
    r"SELECT regexp_replace(name, '\d+', '', 'g') FROM patients WHERE id = 'p-ada'": "Ada Stone",
    "WITH system AS (SELECT 1 AS n) SELECT system.n FROM system": 1,
    "WITH system(n) AS (SELECT 1) SELECT n FROM system": 1,
    "WITH current_setting(n) AS (SELECT 1) SELECT n FROM current_setting": 1,
    "SELECT n FROM (VALUES (1)) AS nextval(n)": 1,
    "SELECT t.system + t.version + t.random FROM (SELECT 1 AS system, 1 AS version, 1 AS random) t": 3,
    "WITH merge AS (SELECT 1 AS update, 2 AS delete, 3 AS insert) SELECT update + merge.delete + insert FROM merge": 6,
    "SELECT 1 AS into": 1,
    "SELECT pg_ml FROM (SELECT 5 AS pg_ml) pg_values": 5,
    "SELECT pg_typeof(birth_date)::text FROM patients LIMIT 1": "date",
    "SELECT pg_catalog.lower('A')": "a",
    "SELECT 1 /* outer /* inner */ still outer */": 1,
    'SELECT 1 AS "mg\\dL", 2 AS cost$, 3 AS größe, 4 AS µg': 1,
    "SELECT 1_000 + 0x10 + .5 + 1.e1": 1026.5,
    "SELECT 1 AS _row": 1,
    "SELECT date_add(timestamptz '2020-01-31', interval '1 month')::date": "2020-02-29",
    """SELECT a FROM json_to_recordset('[{"a": 1}]') AS r(a int)""": 1,
    "SELECT extract(year FROM age(DATE '2020-06-01', birth_date)) FROM patients WHERE id = 'p-ada'": 60,
    "SELECT percentile_cont(0.5) WITHIN GROUP (ORDER BY n) FROM generate_series(1, 4) n": 2.5,
    "SELECT count(*) FILTER (WHERE gender = 'F') FROM patients": 2,
    "SELECT DISTINCT ON (gender) gender FROM patients ORDER BY gender, birth_date FETCH FIRST 1 ROW ONLY": "F",
    "SELECT max(n) FROM patients p, LATERAL (SELECT rank() OVER w AS n WINDOW w AS (ORDER BY p.id)) r": 1,
    "WITH RECURSIVE r(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM r WHERE n < 3) SELECT sum(n) FROM r": 6,
    "SELECT count(*) FROM (SELECT gender FROM patients GROUP BY ROLLUP (gender)) g": 3,
    "SELECT (DATE '2020-01-01', DATE '2020-03-01') OVERLAPS (DATE '2020-02-01', DATE '2020-04-01')": True,
    "SELECT count(*) FROM patients WHERE to_tsvector('simple', name) @@ plainto_tsquery('simple', 'ada101')": 1,
    "SELECT count(*) FROM patients WHERE name ILIKE ANY (ARRAY['%ada%', '%ben%'])": 2,
    "(SELECT 1) UNION (SELECT 1);": 1,
    "SELECT 1 AS update FROM patients ORDER BY id USING > LIMIT 1": 1,  # which sqlglot cannot parse
}
CYPHER = {
    "MATCH (p:Patient) RETURN count(*) AS load": 4,
    "MATCH (p:Patient) WITH count(*) AS load WHERE load > 1 RETURN load ORDER BY load DESC": 4,
    "MATCH (load:Patient) WITH load MATCH (load)-[:HAD_ENCOUNTER]->() RETURN min(load.id)": "p-ada",
    "WITH 1 AS set, 2 AS merge, 3 AS delete, 4 AS remove RETURN set + merge * delete + remove AS detach": 11,
    "UNWIND [1] AS foreach WITH foreach AS call WHERE (call = 1) RETURN call": 1,
    "MATCH (call:Patient {id: 'p-ada'}) WITH call MATCH (call {gender: 'F'}) RETURN call.city": "Salem",
    "WITH {load: 1, set: 2, call: 3} AS m RETURN m.load + m.set + m.call": 6,
    "MATCH (set:Patient) RETURN count(set) AS `create`": 4,
    "RETURN 1 AS größe, 2 AS cost$": 1,
    "RETURN octet_length(encode('é')) + bitwise_and(3, 1) + to_uint8(1)": 4,
    "RETURN to_json({a: 1})": '{"a":1}',
    "RETURN gen_random_uuid() IS NOT NULL": True,
    "MATCH (p:Patient) RETURN min(offset(id(p)))": 0,
    "MATCH (p:Patient) WHERE lower(p.name) CONTAINS ('ada') RETURN date_part('year', p.birth_date)": 1960,
    "MATCH (p:Patient {id: 'p-ada'}) WHERE EXISTS { MATCH (p)-[:HAD_ENCOUNTER]->() } RETURN count(*)": 1,
    "MATCH (p:Patient) WHERE p.id IN ['p-ada'] RETURN CASE WHEN (p.death_date IS NULL) THEN 'alive' END": "alive",
    "RETURN list_transform([1, 2], x -> x * 2)": [2, 4],
    "RETURN any(x IN [1, 2] WHERE x > 1)": True,
    "CALL db_version() RETURN count(*)": 1,
}


@pytest.mark.parametrize(("query", "first_value"), SQL.items())
def test_sql_runs(tiny_stores, query, first_value):
    assert tiny_stores.sql.untrusted(query)["rows"][0][0] == first_value


@pytest.mark.parametrize(("query", "first_value"), CYPHER.items())
def test_cypher_runs(tiny_stores, query, first_value):
    assert tiny_stores.graph.untrusted(query)["rows"][0][0] == first_value
