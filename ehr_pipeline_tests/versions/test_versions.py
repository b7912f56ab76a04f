"""Each version in `workspace/keys.py` is pinned to what its code gives, in a file of `expected/`.

When one of these fails, read the difference. If it is meant, raise the version of the code that you changed, and run

    pytest ehr_pipeline_tests/versions --rewrite

An output that changes only because its input did, as a tool's reply does with the records, needs no new version.
"""

import asyncio
import json
import shutil
import sqlite3
from contextlib import closing
from dataclasses import asdict

import polars as pl
import pytest

from ehr_pipeline import suites
from ehr_pipeline.approaches.context import SearchSource, SnapshotSource
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.approaches.vector_rag import FusedSource
from ehr_pipeline.assistant import items
from ehr_pipeline.assistant.library import Document
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.verdict import Situation
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.questions.question import Question
from ehr_pipeline.records.ingest import ingest
from ehr_pipeline.records.snapshots import Snapshots, build_snapshots
from ehr_pipeline.records.tiers import cut_tier
from ehr_pipeline.report.page import write_report
from ehr_pipeline.scoring.grading import Scorer, grade
from ehr_pipeline.stores.access import Stores
from ehr_pipeline.stores.vectors.similarity import Similarity
from ehr_pipeline.suites.biomed import steps as biomed_steps
from ehr_pipeline.suites.biomed.questions import bank as biomed_bank
from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.suites.biomed.suite import SUITE as BIOMED
from ehr_pipeline.suites.clinic import steps as clinic_steps
from ehr_pipeline.suites.ehr import bank as ehr_bank
from ehr_pipeline.suites.safety import cases
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.tools.chart import Chart
from ehr_pipeline.workspace.errors import RefusalError
from ehr_pipeline.workspace.settings import Settings
from ehr_pipeline_tests.assistant.conftest import small_models  # noqa: F401
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.report.cells import complete
from ehr_pipeline_tests.report.reading import cards
from ehr_pipeline_tests.suites.biomed.test_suite import SOURCES
from ehr_pipeline_tests.suites.clinic.conftest import build_of
from ehr_pipeline_tests.versions.conftest import EXPECTED, VERSIONS

LONG_NOTE = "The ward round found nothing new today. " * 30 + "Her sputum is green."
ABOUT_THE_WARD = [Ask("What colour was the sputum of patient 65?", "name"), Ask("Who has had sepsis?", "list")]
ABOUT_A_PATIENT = [
    *(("get_patient_summary", {"scope": scope}) for scope in ("all", "demographics", "labs", "providers")),
    ("get_patient_age", {}),
    ("get_patient_age", {"as_of": "2001-02-03"}),
    ("get_diagnoses", {"include_findings": True}),
    ("get_diagnoses", {"status": "resolved"}),
    ("get_medications", {}),
    ("get_medications", {"name": "lisinopril", "active": True}),
    ("get_labs", {}),
    ("get_procedures", {}),
    ("get_medication_adherence", {"medication_name": "lisinopril"}),
    ("compare_observations", {"observation_code": "4548-4"}),
    ("get_temporal_relation", {"event_a": "hypertension", "event_b": "medication: lisinopril"}),
]
ABOUT_EVERYONE = [
    ("search_patients", {"query": "Ada"}),
    ("find_observation_concepts", {"query": "LOINC 4548-4"}),
    ("aggregate_observation_for_cohort", {"observation": "4548-4"}),
    ("cohort_observation_distribution", {"observation": "4548-4", "condition": "59621000"}),
    ("list_treatments_for_condition", {"condition": "59621000"}),
    ("count_cohort", {"conditions": ["59621000"]}),
    ("rank_conditions_in_cohort", {"conditions": ["59621000"]}),
    ("find_cohort", {"medications": ["lisinopril"], "age_min": 40, "gender": "F"}),
    ("get_labs", {"patient_id": "nobody"}),
]
SHOP = """
CREATE TABLE makers (name TEXT PRIMARY KEY, founded DATE);
CREATE TABLE items (id INTEGER PRIMARY KEY, label TEXT, price REAL, maker TEXT REFERENCES makers (name));
INSERT INTO makers VALUES ('Acme', '1999-01-02');
INSERT INTO items VALUES (1, 'Gauze', 2.5, 'Acme'), (2, 'Tape', NULL, NULL);
"""


def as_json(value):
    return json.dumps(value, ensure_ascii=False, default=str)


def replies(toolbox, stores, calls):
    for tool, arguments in calls:
        yield f"> {tool} {as_json(arguments)}"
        try:
            reply = toolbox.call(stores, tool, arguments)
            if tool == "run_cypher":  # whose rows have no order unless the query gives one
                reply["rows"].sort(key=as_json)
            yield as_json(reply)
        except RefusalError as refusal:
            yield f"refused: {refusal}"


def tables(folder, most=None):
    for path in sorted(folder.glob("*.parquet")):
        table = pl.read_parquet(path)
        yield f"== {path.stem}, {len(table)} rows: {', '.join(table.columns)}"
        yield from sorted(map(as_json, table.rows()))[:most]


def with_gold(questions):
    return [f"{each.id} | {each.question} | {as_json(each.answer)}" for each in questions]


def one_of_each_template(questions):
    """The shortest question of each template."""
    shortest = {each.template: each for each in sorted(questions, key=lambda each: (-len(each.question), each.id))}
    return [shortest[name] for name in sorted(shortest)]


@pytest.fixture(scope="module")
def ward(tiny_workspace, tmp_path_factory, small_models):  # noqa: F811
    folder = shutil.copytree(TINY.with_name("ward"), tmp_path_factory.mktemp("ward") / "csv")
    with (folder / "notes.csv").open("a") as file:
        file.write(f"65,3,2150-02-02 09:00:00,Progress note,{LONG_NOTE}\n")
    tier = cut_tier(tiny_workspace, ingest(tiny_workspace, folder), 4)
    with Stores(tiny_workspace, tier, similarity=Similarity(small_models)) as stores:
        stores.build_graph()
        stores.build_sql()
        yield stores


def snapshots_of(stores):
    return Snapshots(build_snapshots(stores.workspace, stores.tier))


def test_records_stores_and_snapshots(pin, tiny_stores, ward):
    pin("RECORDS", [*tables(tiny_stores.tier.folder), *tables(ward.tier.folder)])
    pin("STORES", [tiny_stores.graph_schema, tiny_stores.sql_schema, ward.graph_schema, ward.sql_schema])
    pin("SNAPSHOTS", [json.dumps(snapshots_of(tiny_stores).read("p-ada"), indent=1)])


def test_questions_and_their_solutions(pin, tiny_workspace, tiny_tier):
    questions = read_bank(ehr_bank.build_bank(tiny_workspace, tiny_tier, tiny_tier, 42)).questions
    pin("QUESTIONS", with_gold(questions))
    first_calls = [
        " ".join([question.template, "|", call.tool, *(f"{name}={value}" for name, value in call.arguments.items())])
        for question in one_of_each_template(questions)
        for approach in ("graph", "sql-t2s", "graph-cypher")
        if (solution := ehr_bank.SOLUTIONS.solve(question, approach)) and (call := next(solution, None))
    ]
    pin("SOLUTIONS", first_calls)


def test_what_the_tools_say_of_themselves(pin, tiny_stores):
    """A change of this text makes every paid cell of the toolbox stale."""
    described = [
        f"{name}: {tool.description}\n{as_json(tool.schema)}" for name, tool in TOOLBOXES["hybrid"].tools.items()
    ]
    pin("tool-descriptions", [TOOLBOXES["graph"].instructions(tiny_stores), *described])


def test_the_tools_over_records(pin, tiny_stores, ward):
    [visit] = tiny_stores.graph.query("MATCH (e:Encounter) RETURN min(e.id) AS encounter_id")
    calls = [(tool, {"patient_id": "p-ada"} | arguments) for tool, arguments in ABOUT_A_PATIENT]
    calls += [("get_encounter_detail", visit), *ABOUT_EVERYONE]
    assert {tool for tool, _ in calls} == TOOLBOXES["graph"].tools.keys()
    pin("TOOLBOXES.graph", replies(TOOLBOXES["graph"], tiny_stores, calls))
    sql = [
        "SELECT id, birth_date, 1.5 AS x, ARRAY[1] AS y, NULL AS z FROM patients ORDER BY id",
        "DELETE FROM patients",
    ]
    pin("TOOLBOXES.sql", replies(TOOLBOXES["sql"], tiny_stores, [("run_sql", {"query": each}) for each in sql]))
    cypher = ["MATCH (p:Patient) RETURN p.id, p.birth_date, 1.5 AS x, [1] AS y ORDER BY p.id", "MATCH (p) DELETE p"]
    calls = [("run_cypher", {"query": each}) for each in cypher]
    pin("TOOLBOXES.cypher", replies(TOOLBOXES["cypher"], tiny_stores, calls))
    pin("TOOLBOXES.hybrid", replies(TOOLBOXES["hybrid"], ward, [("search_notes", {"query": "sputum"})]))


def test_what_terms_match(pin, tiny_stores):
    calls = [("find_observation_concepts", {"query": term}) for term in ("HbA1c", "blood pressure", "hemoglobine")]
    calls += [("count_cohort", {"conditions": [term]}) for term in ("diabetes", "HTN", "AF", "no such illness")]
    calls += [("count_cohort", {"medications": [term]}) for term in ("Coumadin", "ACE inhibitor")]
    pin("SHOWN", replies(TOOLBOXES["graph"], tiny_stores, calls))


def test_records_in_a_prompt(pin, tiny_stores, ward):
    asks = [Ask("What is patient p-ada taking?", "list"), Ask("How many patients have hypertension?", "count")]
    sources = [source(snapshots_of(tiny_stores), tiny_stores) for source in (SnapshotSource, SearchSource)]
    prompts = [source.context(ask, 6_000).text for source in sources for ask in asks]
    pin("CONTEXT", [*prompts, SnapshotSource(snapshots_of(ward), ward).context(ABOUT_THE_WARD[0], 6_000).text])
    fused = FusedSource(snapshots_of(ward), ward, "small")
    pin("VECTOR_RAG", [fused.context(ask, 16_000).text for ask in ABOUT_THE_WARD])


def test_the_assistant(pin, tiny_stores):
    situations = [
        Situation(("Coumadin 5mg", "Advil")),
        Situation(("amoxicillin",), ("penicillin",)),
        Situation(("naproxen", "zzyzxamab"), (), ("peptic ulcer",)),
    ]
    verdicts = [as_json(Gate(lambda: None).check(each).as_json()) for each in situations]
    pin("ASSISTANT", [*verdicts, *with_gold(cases.write_bank(tiny_stores.tier, 42).questions)])
    indexed = items.of_document(Document("letter", "A letter", LONG_NOTE, "case:1"))
    pin("INDEX", [each for part in (*indexed, *items.of_chart(Chart.open(tiny_stores, "p-ada"))) for each in part])


def test_the_clinic_suite(pin, tiny_workspace):
    build = build_of(tiny_workspace.home)
    pin("CLINIC_LAYER", tables(build.folder(clinic_steps.clinic_tier), most=3))
    questions = read_bank(build.folder(clinic_steps.clinic_questions)).questions
    pin("CLINIC_QUESTIONS", [f"{len(questions)} questions", *with_gold(one_of_each_template(questions))])


def test_the_biomed_suite(pin, tiny_workspace):
    build = Build(BIOMED, Cohort(Settings(home=tiny_workspace.home, data=TINY, sources=SOURCES)))
    pin("KNOWLEDGE", [line for step in biomed_steps.PARQUET for line in tables(build.folder(step))])
    questions = one_of_each_template(read_bank(build.folder(biomed_steps.biomed_questions)).questions)
    with Knowledge.open(build.folder(biomed_steps.knowledge_store)) as store:
        for approach, toolbox in biomed_steps.TOOLBOX_OF.items():
            calls = [next(biomed_bank.SOLUTIONS.solve(question, approach)) for question in questions]
            pin(f"TOOLBOXES.{toolbox.name}", replies(toolbox, store, [(each.tool, each.arguments) for each in calls]))


def test_a_users_database(pin, tmp_path):
    async def called(approach, *calls):
        async with task.approaches[approach].tools.connect() as session:
            return [f"> {tool} {as_json(given)}\n{await session.call(tool, given)}" for tool, given in calls]

    with closing(sqlite3.connect(tmp_path / "shop.db")) as db:
        db.executescript(SHOP)
    (tmp_path / "questions.csv").write_text("question,sql\nWhat is sold?,SELECT label FROM items ORDER BY id\n")
    shop = {"url": f"sqlite:///{tmp_path / 'shop.db'}", "questions": [tmp_path / "questions.csv"]}
    settings = Settings(home=tmp_path / "home", databases={"shop": shop})
    suite = suites.available(settings)["shop"]
    task = suite.open(settings, Build(suite, Cohort(settings)).publish(), None)
    with closing(task):
        schemas = [task.approaches[f"shop-{name}"].tools.instructions for name in ("sql-t2s", "graph-cypher")]
        pin("DATABASES", [*schemas, *with_gold(task.bank.questions)])
        calls = [("run_sql", {"query": "SELECT * FROM items"})]
        pin("TOOLBOXES.database-sql", asyncio.run(called("shop-sql-t2s", *calls)))
        search = ("search_values", {"table": "items", "column": "label", "text": "gauze"})
        calls = [("list_tables", {}), ("describe_table", {"table": "makers"}), search]
        pin("TOOLBOXES.database-explore", asyncio.run(called("shop-sql-explore", *calls)))
        cypher = ("run_cypher", {"query": "MATCH (i:items)-[]->(m) RETURN i.price, m.founded"})
        pin("TOOLBOXES.database-cypher", asyncio.run(called("shop-graph-cypher", cypher)))


def test_the_scorer(pin):
    answers = [
        ("count", 12, ["12", "twelve", "12 or 13", "I cannot say"]),
        ("number", 6.6, ["6.6 %", "6.64", "about 7"]),
        ("date", "2020-01-15", ["15 January 2020", "January 2020"]),
        ("name", "Essential hypertension", ["essential hypertension (disorder)", "not hypertension"]),
        ("list", ["warfarin", "lisinopril"], ["Lisinopril; warfarin", "warfarin", "warfarin; lisinopril; aspirin"]),
        ("name", None, ["unanswerable", "Dr Lee"]),
    ]
    lines = []
    for form, gold, given in answers:
        for answer in given:
            transcript = {"messages": [], "evidence": [], "reply": f"ANSWER: {answer}"}
            found = asdict(grade(Scorer(), False, Question("q", "all", "t", "Which?", form, gold), None, transcript))
            lines.append(f"{form} {as_json(gold)}: {as_json({k: v for k, v in found.items() if v is not None})}")
    pin("SCORER", lines)


def test_the_report(pin, tmp_path):
    rows = [
        {"model": "any", "approach": approach, "question_id": f"q{n}", "template": f"t{n}", "score": float(n < right)}
        for approach, right in (("graph", 27), ("sql-t2s", 12))
        for n in range(30)
    ]
    page = write_report(complete(pl.DataFrame(rows)), tmp_path, {})
    written = sorted(path.relative_to(tmp_path).as_posix() for path in tmp_path.rglob("*.*"))
    pin("REPORT", [*written, *(card.replace(". ", ".\n") for card in cards(page).values())])


def test_every_version_is_pinned():
    assert {path.stem for path in EXPECTED.glob("*.txt")} >= VERSIONS.keys()
