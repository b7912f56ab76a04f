"""The biomed suite on `sources/`, invented files in the publishers' layouts, and on real extracts."""

import asyncio
import gzip
import json
import random
import shutil
import sys
from pathlib import Path

import polars as pl
import pytest
from mcp import StdioServerParameters

from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.builds.published import knowledge_build
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.scoring import rules as scoring
from ehr_pipeline.suites.biomed import steps
from ehr_pipeline.suites.biomed.questions import scenarios
from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.suites.biomed.suite import SUITE
from ehr_pipeline.suites.biomed.tools import CURATED
from ehr_pipeline.terminology.drug_names import DrugNames
from ehr_pipeline.tools.session import connect
from ehr_pipeline.workspace.errors import EhrError, RefusalError
from ehr_pipeline.workspace.settings import Settings, load_settings
from ehr_pipeline_tests.conftest import SHARED, TINY
from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import MODEL, Project

SOURCES = Path(__file__).parent / "sources"


def builder(home, sources):
    return Build(SUITE, Cohort(Settings(home=home, data=TINY, sources=sources)))


@pytest.fixture(scope="module")
def built(tiny_workspace):
    return builder(tiny_workspace.home, SOURCES)


@pytest.fixture(scope="module")
def store(built):
    with Knowledge.open(built.folder(steps.knowledge_store)) as opened:
        yield opened


@pytest.mark.parametrize(
    ("text", "drugs"),
    [
        ("Warfarin sodium 5 mg", ["warfarin"]),
        ("ASPIRIN", ["asa"]),
        ("ASA", ["asa"]),
        ("ASA class II patients", []),
        ("aspirin + warfarin placebo", ["asa"]),
        ("Warfarin/Acetylsalicylic Acid 81 MG", ["warfarin", "asa"]),
        ("Sodium chloride 0.9%", ["saline"]),
        ("Shared", []),
    ],
)
def test_a_name_is_linked_by_synonym_and_salt(text, drugs):
    known = [
        ("warfarin", "Warfarin", ["Shared"]),
        ("asa", "Acetylsalicylic acid", ["Aspirin", "ASA", "Shared"]),
        ("sodium", "Sodium cation", ["Sodium"]),
        ("saline", "Sodium chloride", []),
    ]
    assert DrugNames(known).within(text) == drugs


@pytest.mark.parametrize(
    ("tool", "arguments", "field", "expected"),
    [
        ("gene_drugs", {"gene_name": "ptgs2"}, "drugs", ["Acetylsalicylic acid", "Naproxen"]),
        ("drug_trials", {"drug_name": "warfarin sodium"}, "trials", ["NCT01", "NCT02"]),
        ("drug_trials", {"drug_name": "Metformin"}, "trials", []),
        ("drug_side_effects", {"drug_name": "Warfarin"}, "side_effects", ["Haemorrhage", "Nausea"]),
        ("interaction_checker", {"drug1": "aspirin", "drug2": "Warfarin"}, "severity", "major"),
        ("interaction_checker", {"drug1": "Naproxen", "drug2": "Warfarin"}, "severity", None),
        (
            "indication_pathways",
            {"indication": "diabetes mellitus type 2"},
            "pathways",
            ["AMPK signalling", "Energy balance"],
        ),
        ("pathway_members", {"pathway": "R-HSA-3"}, "ancestors", ["Lipid metabolism", "Metabolism"]),
        ("pathway_members", {"pathway": "Energy balance"}, "proteins", ["PRKAA1", "PRKAB1"]),
        ("interaction_partners", {"protein": "PTGS1"}, "partners", ["PTGS2"]),
        ("protein_go_terms", {"protein": "P2"}, "terms", ["heme binding", "inflammation"]),
        ("protein_go_terms", {"protein": "VKORC1"}, "terms", []),
        ("adverse_event_trials", {"term": "haemorrhage"}, "serious_in", ["NCT01"]),
        ("trial_adverse_events", {"nct_id": "NCT02"}, "events", ["Haemorrhage"]),
        ("patient_drugs", {"patient": "Ada101 Stone202"}, "drugs", ["Lisinopril", "Metformin"]),
    ],
)
def test_tools_cross_the_graphs(store, tool, arguments, field, expected):
    assert CURATED.call(store, tool, arguments)[field] == expected


def test_an_unknown_drug_is_refused_with_the_nearest(store):
    with pytest.raises(RefusalError, match="nearest are: Warfarin"):
        CURATED.call(store, "drug_trials", {"drug_name": "warfrin"})


def test_the_match_rate_is_reported_and_the_gold_confirmed(built):
    assert built.made(steps.knowledge_store).facts["matches"]["DGIdb's drugs"] == {"names": 6, "linked": 5}
    assert built.made(steps.knowledge_store).facts["matches"]["trials' drug interventions"] == {
        "names": 3,
        "linked": 2,
        "by_equal_strings": 0,
    }
    assert built.check(steps.biomed_gold_confirmed).problems == []


def test_a_missing_source_is_named_and_a_damaged_one_located(tmp_path):
    sources = shutil.copytree(
        SOURCES, tmp_path / "sources", ignore=shutil.ignore_patterns("trials", "meddra*", "drug_names*")
    )
    bank = read_bank(builder(tmp_path / "home", sources).folder(steps.biomed_questions))
    assert "sider, clinicaltrials" in bank.notes[0] and "side-effect-count" in bank.notes[1]
    assert "adverse-events" not in {question.category for question in bank.questions}
    (sources / "meddra_all_se.tsv.gz").write_bytes(
        gzip.compress((SOURCES / "drugs/meddra_all_se.tsv").read_bytes())[:-12]
    )
    with pytest.raises(EhrError, match=r"meddra_all_se\.tsv\.gz is cut short"):
        builder(tmp_path / "home", sources).folder(steps.biomed_questions)


def test_another_organisms_gene_is_not_taken_for_the_human_one_that_once_had_its_symbol(tmp_path):
    sources = shutil.copytree(SOURCES, tmp_path / "sources")
    rows = ["DRUG_NAME\tGENE\tSWISSPROT\tACTION_TYPE", "a\tCOX2\tCOX2_YEAST\tBINDER", "b\tCOX2\tPGH2_HUMAN\tBLOCKER"]
    (sources / "drugs/targets.tsv").write_text("\n".join(rows) + "\n")
    targets = pl.read_parquet(builder(tmp_path / "home", sources).folder(steps.drug_graph) / "targets.parquet")
    found = targets.filter(source="drugcentral").select("interaction_type", "gene_name")
    assert dict(found.rows()) == {"binder": "COX2", "blocker": "PTGS2"}


def scenario(name, question, cypher, **more):
    return {"id": name, "category": "cross_kg_federation", "question": question, "cypher": cypher} | more


SCENARIOS = [
    scenario(
        "s1",
        "What pathways do the targets of Metformin take part in?",
        "MATCH (d:Drug {name: 'Metformin'})-[:INTERACTS_WITH_GENE]->(g:Gene) MATCH (p:Protein)-[:PARTICIPATES_IN]->"
        "(w:Pathway) WHERE p.name = g.gene_name RETURN g.gene_name, w.name LIMIT 1",
        expected_tools=["drug_pathways"],
        kgs_required=["druginteractions", "pathways"],
    ),
    scenario("s2", "How many trials are there?", "MATCH (t:ClinicalTrial) RETURN count(t) AS n"),
    scenario("s3", "Which drugs?", "MATCH (d:Drug) RETURN d.name", expected_output_contains=["Digoxin"]),
    scenario("s4", "Which drugs?", "MATCH (d:Pill) RETURN d.name"),
]


def test_scenarios_get_real_answers_or_are_left_out_with_the_reason(store, tmp_path):
    (path := tmp_path / "own.json").write_text(json.dumps(SCENARIOS, indent=1), encoding="utf-8-sig", newline="\r\n")
    bank = scenarios.questions(scenarios.read_scenarios([tmp_path]), store.graph.untrusted)
    assert [(q.category, q.answer) for q in bank.questions] == [
        ("cross-graph", ["AMPK signalling", "Energy balance"]),
        ("cross-graph", 2),
    ]
    assert "lacks 'Digoxin'" in bank.notes[0] and "Pill does not exist" in bank.notes[1] and "2 of 4" in bank.notes[2]
    path.write_text('[\n{"id": "x", "category": "c", "question": "q"}]')
    with pytest.raises(EhrError, match="line 2: the scenario has no cypher"):
        scenarios.read_scenarios([path])


@pytest.mark.slow
def test_the_suite_runs_through_the_same_harness_and_report(project):
    def script(request):
        tool = request.get("tools", [{}])[0].get("function", {}).get("name")
        if tool and request["messages"][-1]["role"] != "tool":
            return calls(
                tool, {"query": "MATCH (d:Pill) RETURN d"} if tool == "run_cypher" else {"drug_name": "Warfarin"}
            )
        return "ANSWER: Banana"

    project.endpoint.script = script
    (project.folder / "own.json").write_text(json.dumps(SCENARIOS))
    sources = shutil.copytree(SOURCES, project.folder / "sources")
    (sources / "drugs/pairs.xlsx").write_bytes(b"PK")
    with (sources / "drugs/ddinter_downloads_code_B.csv").open("a") as pairs:
        pairs.write("DDInter9,NULL,DDInter8,Warfarin,Major\n")
    said = project.ehr("run", "--suite", "biomed", "--sources", sources, "--scenarios", "own.json", "--dry-run")
    assert "Not recognised, and so not read: drugs/pairs.xlsx" in said.stderr
    assert "Of the rows of ddinter_downloads_code_B.csv, 1 hold NULL" in said.stderr
    assert "2 of 4 scenarios are valid" in said.stderr and "18 cells would run" in said.stdout
    project.ehr("run", "--suite", "biomed", "--model", MODEL, "--model", "control/reference")
    cells = project.results().filter(suite="biomed")
    assert cells.filter(model="control/reference")["score"].to_list() == [1] * 12
    outcomes = {name: set(own["outcome"]) for (name,), own in cells.filter(model=MODEL).group_by("approach")}
    assert (outcomes["biomed-cypher"], outcomes["biomed-alone"]) == ({"schema mismatch"}, {"invented"})
    assert (project.home / "report/tables/biomed_tool_choice.csv").exists()


@pytest.mark.shared
@pytest.mark.skipif(not (SHARED / "biomedical").exists(), reason="the real extracts are not here")
def test_the_real_extracts(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (project := Project(tmp_path)).ehr("knowledge", "build", "--sources", SHARED / "biomedical")
    project.ehr("run", "--suite", "biomed")
    cells = project.results().filter(model="control/reference")
    assert len(cells) >= 400 and cells["score"].min() == 1 and cells["category"].n_unique() == 7
    questions = read_bank(
        knowledge_build(load_settings()).folder(load_settings().workspace, "biomed_questions")
    ).questions
    answers = cells.filter(approach="biomed-tools")["answer"].to_list()
    random.Random(0).shuffle(questions)
    shuffled = sum(map(scoring.score, questions, answers)) / len(answers)
    print("shuffled key", shuffled)
    assert shuffled < 0.05

    async def over_stdio():
        command = StdioServerParameters(
            command=sys.executable, args=["-m", "ehr_pipeline", "mcp", "biomed"], cwd=tmp_path
        )
        async with connect(command) as session:
            asked = (("drug_pathways", "metformin"), ("drug_trials", "warfarin"))
            return [json.loads(await session.call(tool, {"drug_name": name})) for tool, name in asked]

    pathways, trials = asyncio.run(over_stdio())
    assert (
        "Complex I biogenesis" in [row["pathway"] for row in pathways["pathways"]] and trials["totals"]["trials"] > 20
    )
