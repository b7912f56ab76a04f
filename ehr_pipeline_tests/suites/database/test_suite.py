"""A suite on a user's database, from its settings to its report."""

import json
import sqlite3

import pytest

import ehr_pipeline
from ehr_pipeline import EhrError
from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import MODEL, question_of
from ehr_pipeline_tests.suites.database.conftest import ENGINES, PASSWORD, table, write_questions

NUMBERS = "CREATE TABLE numbers (n INTEGER); INSERT INTO numbers VALUES " + ", ".join(f"({n})" for n in range(150))


def test_the_reference_scores_1_on_each_engine_and_nothing_holds_the_password(shops, databases):
    before = databases.files()
    told = shops.here(
        "run", *(f"--suite={name}" for name in ENGINES), "--approach=sql-t2s", "--model=control/reference"
    )
    cells = shops.results()
    assert dict(cells.group_by("approach").agg("score").rows()) == {f"{name}-sql-t2s": [1.0] * 5 for name in ENGINES}
    assert set(cells.filter(question_id="today")["gold"]) == {"2"} and cells["sensitive"].all()
    assert databases.files() == before
    written = [
        told.stdout.encode(),
        told.stderr.encode(),
        *(p.read_bytes() for p in shops.home.rglob("*") if p.is_file()),
    ]
    assert not any(b"s3cret" in content for content in written)
    assert "Placed On" not in (shops.home / "report/index.html").read_text()
    with pytest.raises(EhrError, match="The records are sensitive"):
        shops.run(suites=["sqlite"], models=["anthropic/claude-haiku-4-5"])


def test_a_model_can_name_a_result_that_was_cut_and_changed_data_makes_cells_stale(empty, databases):
    def script(request):
        last = request["messages"][-1]
        if last["role"] != "tool":
            return calls(
                "run_sql", {"query": "SELECT n FROM numbers" + " LIMIT 149" * ("short" in question_of(request))}
            )
        name = json.loads(last["content"])["result"]
        return "ANSWER: result_000000" if "invent" in question_of(request) else f"That is all.\n**ANSWER:** `{name}`"

    empty.endpoint.script = script
    rows = [
        (name, f"List the numbers, {name}.", "SELECT n FROM numbers", "", "") for name in ("all", "short", "invent")
    ]
    write_questions(empty.folder / "questions.csv", rows)
    given = {"databases": {"mine": table(databases.make("sqlite", "numbers", NUMBERS))}, "suites": ["mine"]}
    given |= {"approaches": ["sql-t2s"], "models": {MODEL: {"api_base": empty.endpoint.url}}}
    assert empty.run(**given) == 6
    assert sorted(empty.last.cells.select("question_id", "status", "score").rows()) == [
        ("all", "answered", 1), ("invent", "failed", 0), ("short", "answered", 0)
    ]  # fmt: skip
    assert empty.results().equals(empty.last.cells)  # with no settings: the workspace remembers the database
    page = empty.last.report.read_text()
    assert "Deploying it" in page and "ehr serve" in page and "--approach mine-sql-t2s" in page
    databases.change("sqlite", "numbers", "DELETE FROM numbers WHERE n = 0; INSERT INTO numbers VALUES (0); VACUUM")
    empty.build(**given)
    assert {status for status, _ in empty.states()} == {"answered", "failed"}
    databases.change("sqlite", "numbers", "UPDATE numbers SET n = 150 WHERE n = 0")
    empty.build(**given)
    assert empty.states() == {("stale", "data changed"): 3}


def test_a_role_that_can_write_is_refused_unless_it_is_accepted(empty, databases):
    write_questions(empty.folder / "questions.csv", [("n", "How many?", "SELECT count(*) FROM numbers", "", "")])
    url = databases.make("postgresql", "roles", NUMBERS)
    databases.change("postgresql", "roles", "GRANT UPDATE (n) ON numbers TO reader")
    databases.change(
        "postgresql", "roles", "CREATE FUNCTION wipe() RETURNS int LANGUAGE sql AS 'DELETE FROM numbers; SELECT 1'"
    )
    owner = databases.url("postgresql", "roles", databases.owner)
    for given, why in ((url, "can write to numbers"), (owner, "is a superuser")):
        with pytest.raises(EhrError, match=f"{why}.*accept_write_role"):
            empty.build(databases={"roles": table(given)}, suites=["roles"])
    empty.build(databases={"roles": table(owner, accept_write_role=True)}, suites=["roles"])
    refused = empty.here("tool", "run_sql", "--suite", "roles", "--args", '{"query": "SELECT wipe()"}', status=2)
    assert "wipe cannot be used" in refused.stderr


def test_gold_that_fails_gives_nothing_or_reads_the_clock_is_named_before_any_call(empty, databases):
    queries = ["SELECT 1", "SELECT m FROM numbers", "SELECT max(n) FROM numbers WHERE n < 0", "SELECT date('now')"]
    write_questions(empty.folder / "questions.csv", [(f"q{n}", f"Q{n}?", sql, "", "") for n, sql in enumerate(queries)])
    url = databases.make("sqlite", "gold", NUMBERS)
    with pytest.raises(EhrError) as refused:
        empty.run(databases={"gold": table(url)}, suites=["gold"], models={MODEL: {"api_base": empty.endpoint.url}})
    for told in (
        "3 of 4",
        "line 3: its SQL failed",
        "line 4: its SQL gives nothing",
        "line 5: its SQL reads the clock",
    ):
        assert told in str(refused.value)
    assert not empty.endpoint.requests
    empty.build(databases={"gold": table(url, skip_bad_gold=True)}, suites=["gold"])
    assert [json.loads(line)["id"] for line in empty.here("questions", "--suite", "gold").stdout.splitlines()] == ["q0"]


def test_birds_and_spiders_files_are_read(empty, databases):
    top = "SELECT n FROM numbers ORDER BY n DESC LIMIT 2"
    bird = [
        {"question_id": 0, "db_id": "layouts", "question": "Top?", "evidence": "Top is two.", "SQL": top}
        | {"difficulty": "simple"},
        {"question_id": 1, "db_id": "other", "question": "Other?", "evidence": "", "SQL": "SELECT x FROM y"},
    ]
    spider = [{"db_id": "layouts", "query": top, "query_toks": [], "question": "Largest?", "sql": {"select": []}}] * 2
    for name, content in (("bird.json", bird), ("spider.json", spider)):
        (empty.folder / name).write_text(json.dumps(content, indent=4))
    given = {"both": table(databases.make("sqlite", "layouts", NUMBERS), ["bird.json", "spider.json"])}
    cells = ehr_pipeline.run(databases=given, suites=["both"], models=["up"], agents={"up": lambda q: [148, 149]}).cells
    assert cells.select("question", "category", "score").rows() == [
        ("Top?\n\nHint: Top is two.", "simple", 1),
        ("Largest?", "own", 0),  # Spider's ORDER BY asks for that order
    ]


@pytest.mark.parametrize(
    ("given", "told"),
    [
        ({"url": "mysql://a:s3cret@localhost/b"}, "names mysql, which cannot be read"),
        ({"url": "s3cret.db"}, "is not a database's URL"),
        ({"url": "postgresql://a:p@s3cret@localhost/b"}, "Write an @ in the password as %40"),
        ({"url": "postgresql://a:${UNSET_PASSWORD}@localhost/b"}, "UNSET_PASSWORD, which is not set"),
        ({"url": "sqlite:///absent.db"}, "there is no such file"),
        ({"url": "sqlite:///questions.csv"}, "cannot be read by SQLite"),
        ({"url": "duckdb:///questions.csv"}, "cannot be read by DuckDB"),
        ({"url": f"postgresql://a:{PASSWORD}@localhost/b", "questions": None}, "databases.mine.questions"),
        ({"notes": {"numbers": {"m": "A note."}}}, "numbers has no column 'm'"),
        ({"keys": {"number.n": "numbers.n"}}, "Did you mean numbers"),
        ({"tables": ["x*"]}, "no table that can be read matches"),
    ],
)
def test_a_mistake_in_the_settings_is_named_without_the_password(empty, tmp_path, given, told):
    sqlite3.connect(tmp_path / "mine.db").executescript(NUMBERS).connection.close()
    write_questions(empty.folder / "questions.csv", [("n", "How many?", "SELECT 1", "", "")])
    with pytest.raises(EhrError, match=told) as refused:
        empty.build(databases={"mine": table("sqlite:///mine.db") | given}, suites=["mine"])
    assert "s3cret" not in str(refused.value)


def test_a_graph_that_lacks_an_edge_stops_cypher_alone(empty, databases, monkeypatch):
    from ehr_pipeline.suites.database.store.graph_load import _Loader

    copy = _Loader._copy
    monkeypatch.setattr(
        _Loader, "_copy", lambda self, label, query: copy(self, label, query + " LIMIT 149" * ("TO" in label))
    )
    write_questions(empty.folder / "questions.csv", [("n", "How many?", "SELECT 1", "", "")])
    given = table(databases.make("sqlite", "lacking", NUMBERS), graph=True, keys={"numbers.n": "numbers.n"})
    mine = {"databases": {"mine": given}, "suites": ["mine"], "models": ["control/refuse"]}
    empty.run(**mine)
    assert "150 rows of numbers refer to one of numbers, but the graph has 149" in empty.problems
    assert set(empty.last.cells.filter(status="missing")["approach"]) == {"mine-graph-cypher"}


@pytest.mark.large
@pytest.mark.parametrize("engine", ENGINES)
def test_300_tables_work_and_are_unchanged(empty, databases, engine):
    script = "BEGIN;"
    for n in range(300):
        parent = f', FOREIGN KEY ("order", "key") REFERENCES "t {n - 1}" ("order", "key")' if n % 10 == 9 else ""
        script += f'CREATE TABLE "t {n}" ("order" INTEGER, "key" TEXT, PRIMARY KEY ("order", "key"){parent});'
        script += f"""INSERT INTO "t {n}" VALUES (1, 'a');"""
    write_questions(empty.folder / "questions.csv", [("n", "Which?", 'SELECT * FROM "t 299"', "", "")])
    given = {"wide": table(databases.make(engine, "wide", f"{script} COMMIT"), graph=True)}
    before = databases.files()

    def agent(question):
        assert question.call("list_tables", skip=250)["totals"] == {"tables": 50}
        query = "MATCH (:`t 299`)-[]->(t:`t 298`) RETURN t.`order`, t.key"
        return question.call("run_cypher", query=query)["result"]

    empty.run(
        databases=given, suites=["wide"], models=["control/reference"], approaches=["sql-t2s"], agents={"mine": agent}
    )
    assert empty.last.cells["score"].to_list() == [1, 1] and not empty.problems
    assert databases.files() == before
