"""What contestants are told that a database holds, and which of it depends on the clock."""

from contextlib import contextmanager

import pytest

from ehr_pipeline import EhrError
from ehr_pipeline.api import serving
from ehr_pipeline.suites.database.store.graph_layout import Layout
from ehr_pipeline.workspace.errors import RefusalError
from ehr_pipeline_tests.suites.database.conftest import table, write_questions

PEOPLE = """
CREATE TABLE people (born DATE, added DATE DEFAULT current_date); INSERT INTO people (born) VALUES ('1960-05-06');"""
VIEWS = """;
CREATE VIEW oldest AS SELECT max(years) AS years FROM aged;
CREATE VIEW births AS SELECT born AS aged FROM people"""
CLOCKS = {
    "sqlite": "CREATE VIEW aged AS SELECT strftime('%Y', 'now') - strftime('%Y', born) AS years FROM people",
    "duckdb": """
        CREATE MACRO years_since(day) AS year(age(day));
        CREATE VIEW aged AS SELECT years_since(born) AS years FROM people;
        CREATE TABLE waits (since DATE, days AS (today() - since));
        CREATE SCHEMA daily; CREATE VIEW daily.people AS SELECT now()""",
    "postgresql": """
        CREATE FUNCTION years_since(date) RETURNS int STABLE LANGUAGE plpgsql
        AS $$ DECLARE span interval := age($1); BEGIN RETURN extract(year FROM span); END $$;
        CREATE VIEW aged AS SELECT years_since(born) AS years FROM people;
        CREATE SCHEMA daily; CREATE VIEW daily.people AS SELECT now()""",
}


@contextmanager
def tools(project, url, gold="SELECT 1", **more):
    write_questions(project.folder / "questions.csv", [("n", "How many?", gold, "", "")])
    project.build(databases={"ward": table(url, **more)}, suites=["ward"])
    with serving.toolbox("ward-sql-explore", None) as (toolbox, database):
        yield (lambda tool, **arguments: toolbox.call(database, tool, arguments)), database


def listed(call):
    return [each["table"] for each in call("list_tables")["tables"]]


@pytest.mark.parametrize("engine", CLOCKS)
def test_what_reads_the_clock_is_left_out_and_refused(empty, databases, engine):
    url = databases.make(engine, "clocks", PEOPLE + CLOCKS[engine] + VIEWS)
    with tools(empty, url, "SELECT aged FROM births, people", now="2024-06-30") as (call, database):
        assert listed(call) == ["births", "people"]
        assert "aged is left out, since it reads the clock" in database.catalog.left_out[0]
        assert call("run_sql", query="WITH aged AS (SELECT 1) SELECT * FROM aged")["rows"] == [[1]]
        refused = ['SELECT * FROM "aged"', "WITH aged AS (SELECT * FROM aged) SELECT * FROM aged"]
        if engine != "sqlite":
            refused += ["SELECT years_since(born) FROM people", "SELECT * FROM daily.people"]
        for query in refused:
            with pytest.raises(RefusalError, match="reads the clock"):
                call("run_sql", query=query)
    refusal = pytest.raises(EhrError, match=r"line 2: its SQL failed\. oldest reads the clock")
    with refusal, tools(empty, url, "SELECT years FROM oldest", now="2024-06-30"):
        pass


def test_a_partition_is_shown_only_in_its_table_and_an_enum_by_its_labels(empty, databases):
    script = """
        CREATE TYPE pain AS ENUM ('mild', 'can''t bear it');
        CREATE TABLE vitals (day int, pain pain, earlier pain[]);
        CREATE TABLE vitals_old () INHERITS (vitals); CREATE TABLE vitals_new () INHERITS (vitals);
        CREATE TABLE vitals_icu (bed int) INHERITS (vitals);
        INSERT INTO vitals_old VALUES (1, 'mild'); INSERT INTO vitals_new VALUES (2, 'mild');
        CREATE TABLE labs (day int) PARTITION BY RANGE (day); CREATE TABLE labs_all PARTITION OF labs DEFAULT"""
    url = databases.make("postgresql", "parts", script)
    with tools(empty, url, graph=True) as (call, database):
        assert listed(call) == ["labs", "vitals", "vitals_icu"]
        assert [node.table for node in Layout.read(database.graph_folder).nodes] == listed(call)
        assert database.cypher("MATCH (v:vitals) RETURN count(*)")["rows"] == [[2]]
        definition = call("describe_table", table="vitals")["definition"]
        assert "pain ENUM('mild', 'can''t bear it')," in definition and "bear it')[]" in definition
    with tools(empty, url, tables=["labs*", "labs_all", "vitals_o*"]) as (call, _):
        assert listed(call) == ["labs", "labs_all", "vitals_old"]


def test_the_inner_tables_of_an_index_are_not_shown(empty, databases):
    script = "CREATE VIRTUAL TABLE letters USING fts5(text); INSERT INTO letters VALUES ('short of breath');"
    with tools(empty, databases.make("sqlite", "search", f"{script} CREATE TABLE letters_sent (day)")) as (call, _):
        assert listed(call) == ["letters", "letters_sent"]
        assert call("run_sql", query="SELECT count(*) FROM letters('breath')")["rows"] == [[1]]
