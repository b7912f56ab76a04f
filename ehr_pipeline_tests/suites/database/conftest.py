"""One awkward database on each of the three engines, and a folder that asks questions of it."""

import csv
import sqlite3
from contextlib import closing

import duckdb
import pytest
from psycopg.conninfo import conninfo_to_dict

from ehr_pipeline.stores.sql.postgres import Server
from ehr_pipeline.workspace.folder import Workspace
from ehr_pipeline_tests.project import Project

ENGINES = ("sqlite", "duckdb", "postgresql")
PASSWORD = "s3cret p@ss/word"

SCHEMA = '''
CREATE TABLE "order" (
    "group" INTEGER, "select" TEXT, "Placed On" DATE, total DOUBLE PRECISION, PRIMARY KEY ("group", "select"));
CREATE TABLE "order items" (
    "order group" INTEGER, "order select" TEXT, "it's ""odd""" TEXT, "_id" INTEGER, "end" BIGINT, maker TEXT,
    FOREIGN KEY ("order group", "order select") REFERENCES "order" ("group", "select"));
CREATE TABLE makers (name TEXT, country TEXT);
CREATE TABLE empty (nothing_here TEXT);
CREATE VIEW "big orders" AS SELECT "group", total FROM "order" WHERE total > 10;
INSERT INTO "order" VALUES (1, 'a', '2024-01-05', 12.5), (1, 'b', '2024-06-20', 0.1), (2, 'a', '2024-06-25', NULL);
INSERT INTO "order items" VALUES
    (1, 'a', 'Gauze 10%', 1, 9007199254740993, 'Acme'), (1, 'a', 'Müller''s tape', 2, 2, 'Acme'),
    (1, 'b', '', 3, 3, 'Nobody'), (NULL, NULL, NULL, 4, 4, NULL);
INSERT INTO makers VALUES ('Acme', 'NZ');
'''
ITEMS = 'SELECT "order select", count(*) FROM "order items" WHERE _id < 4 GROUP BY 1'
DAYS = 'SELECT "Placed On" FROM "order" ORDER BY 1 DESC'
UP_TO_TODAY = 'SELECT count(*) FROM "order" WHERE "Placed On" <= current_date'
QUESTIONS = [
    ("orders", "How many orders are there?", 'SELECT count(*) FROM "order"', "", ""),
    ("items", "How many items has each order?", ITEMS, "", ""),
    ("days", "On which days were orders placed, the latest first?", DAYS, "", "yes"),
    ("today", "How many orders are not in the future?", UP_TO_TODAY, "", ""),
    ("phone", "What is Acme's phone number?", "", "unanswerable", ""),
]
SETTINGS = """
now = "2024-06-21"
keys = { "order items.maker" = "makers.name" }
notes = { "order.total" = "In dollars.", makers = "Who makes the items." }
"""


def table(url, questions="questions.csv", **more):
    """A database's table of the settings."""
    return {"url": url, "questions": questions, "graph": False} | more


def write_questions(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows([("id", "question", "sql", "answer", "ordered"), *rows])


class Databases:
    """Makes and changes databases as their owner would."""

    def __init__(self, server, folder):
        self.server, self.folder = server, folder
        with server.connect(autocommit=True) as admin:
            admin.execute(f"CREATE ROLE reader LOGIN PASSWORD '{PASSWORD}'")
            self.owner, self.socket = admin.info.user, conninfo_to_dict(admin.info.dsn)

    def make(self, engine, name, script):
        """Gives its URL."""
        if engine == "postgresql":
            with self.server.connect(autocommit=True) as admin:
                admin.execute(f"CREATE DATABASE {name}")
            script += "; GRANT SELECT ON ALL TABLES IN SCHEMA public TO reader"
        self.change(engine, name, script)
        return self.url(engine, name)

    def url(self, engine, name, user="reader"):
        if engine != "postgresql":
            return f"{engine}:///{self.folder / name}.{engine}"
        place = f"host={self.socket['host']}&port={self.socket.get('port', 5432)}"
        return f"postgresql+psycopg2://{user}:s3cret p%40ss%2Fword@/{name}?{place}"

    def change(self, engine, name, script):
        if engine == "postgresql":
            with self.server.connect(dbname=name) as db:
                db.execute(script)
        elif engine == "duckdb":
            with duckdb.connect(self.folder / f"{name}.duckdb") as db:
                db.execute(script)
        else:
            with closing(sqlite3.connect(self.folder / f"{name}.sqlite")) as db:
                db.executescript(f"PRAGMA journal_mode = WAL; {script}")

    def files(self):
        return {path.name: path.read_bytes() for path in self.folder.iterdir()}


@pytest.fixture(scope="session")
def databases(tmp_path_factory):
    with closing(Server(Workspace(tmp_path_factory.mktemp("server")), None)) as server:
        yield Databases(server, tmp_path_factory.mktemp("their files"))


@pytest.fixture(scope="session")
def _shops(databases, tmp_path_factory):
    """A built workspace with the awkward database on each engine, as the suite of that engine's name."""
    built = Project(tmp_path_factory.mktemp("shops"))
    write_questions(built.folder / "questions.csv", QUESTIONS)
    tables = [
        f'[databases.{engine}]\nurl = "{databases.make(engine, "shop", SCHEMA)}"\nquestions = "questions.csv"{SETTINGS}'
        for engine in ENGINES
    ]
    (built.folder / "ehr.toml").write_text("retry_delay = 0.01\n" + "\n".join(tables), encoding="utf-8")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(built.folder)
        built.build(suites=ENGINES)
    return built


@pytest.fixture
def shops(_shops, tmp_path, endpoint, monkeypatch):
    copy = _shops.copy(tmp_path / "étude 2", endpoint)
    monkeypatch.chdir(copy.folder)
    monkeypatch.setenv("OPENAI_BASE_URL", endpoint.url)
    return copy


@pytest.fixture
def empty(tmp_path, endpoint, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return Project(tmp_path, endpoint)
