"""Each version in `keys` is held to what its code gives. When one of these fails, raise that version and its digest.

`suites/test_released_synthea.py` does the same for the records, snapshots, prompts, questions and curated tools.
"""

from ehr_pipeline.approaches import servers
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.verdict import Situation
from ehr_pipeline.builds.build import Build
from ehr_pipeline.builds.cohort import Cohort
from ehr_pipeline.models import prompted
from ehr_pipeline.models.identity import Identity, Observed
from ehr_pipeline.questions.bank import read_bank
from ehr_pipeline.suites.biomed import steps
from ehr_pipeline.suites.biomed.questions import bank as biomed
from ehr_pipeline.suites.biomed.store import Knowledge
from ehr_pipeline.suites.biomed.suite import SUITE
from ehr_pipeline.suites.biomed.tools import CURATED
from ehr_pipeline.tools.catalog import TOOLBOXES
from ehr_pipeline.workspace import keys
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.settings import ModelSettings, Settings
from ehr_pipeline_tests.conftest import TINY
from ehr_pipeline_tests.suites.biomed.test_suite import SOURCES


def model_parts(**table):
    return Identity("openai/any", ModelSettings(**table), 0.0, Observed()).parts()


def test_a_cells_key_is_as_the_first_release_made_it():
    parts = model_parts(api_base="http://127.0.0.1:1/v1") | keys.question_parts("Who?", has_solution=False)
    parts |= keys.approach_parts(prompt=["Answer."], limits=[20, 300.0], tools="t", data="d")
    assert keys.cell(parts, "sql-t2s", 200, 0) == "56cfd9dfde09aa84716621e012149c0e"


def test_the_prompts_for_a_model_without_native_tools_are_in_its_key(monkeypatch):
    native, either = model_parts(tool_mode="native"), model_parts()
    monkeypatch.setattr(prompted, "PROMPTS", (*prompted.PROMPTS, "Be brief."))
    assert model_parts(tool_mode="native") == native
    assert model_parts().keys() - either.keys() == {"tool prompt"}


def test_a_server_is_known_by_its_whole_arguments_and_its_scripts_content(tmp_path, monkeypatch, tiny_stores):
    def key(*command, folder="here"):
        (tmp_path / folder).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / folder)
        return servers.tools("own", Settings(servers={"own": {"command": command}}), tiny_stores, {}).fingerprint

    for flag in ("--db=/data/{}/ehr.db", "/data/{}/records", "postgresql://host/{}/ehr", "data/{}/ehr.db"):
        assert key("serve", flag.format(2023)) != key("serve", flag.format(2024))
    assert key("serve", f"--db={tmp_path}/here/a.db") == key("serve", f"--db={tmp_path}/moved/a.db", folder="moved")
    assert key("/usr/bin/python", "-m", "own") == key("python", "-m", "own")
    for command in (("python", "own.py"), ("./own.py",)):
        found = set()
        for text in ("#!/usr/bin/env python\none", "#!/usr/bin/env python\ntwo"):
            (tmp_path / "here/own.py").write_text(text)
            found.add(key(*command))
        assert len(found) == 2


def test_the_query_tools_give_what_their_versions_gave(tiny_stores):
    sql = "SELECT id, birth_date, 1.5 AS x, ARRAY[1] AS y, NULL AS z FROM patients ORDER BY id"
    cypher = "MATCH (p:Patient) RETURN p.id, p.birth_date, 1.5 AS x, [1] AS y ORDER BY p.id"
    replies = [
        TOOLBOXES["sql"].call(tiny_stores, "run_sql", {"query": sql}),
        TOOLBOXES["cypher"].call(tiny_stores, "run_cypher", {"query": cypher}),
    ]
    assert (keys.TOOLBOXES["sql"], keys.TOOLBOXES["cypher"], digest(replies)) == (
        1,
        1,
        "4ccfa8a25590789f8a08371b9de04406",
    )


def test_the_biomedical_graphs_and_tools_give_what_their_versions_gave(tiny_workspace):
    build = Build(SUITE, Cohort(Settings(home=tiny_workspace.home, data=TINY, sources=SOURCES)))
    folder, replies = build.folder(steps.knowledge_store), []
    questions = read_bank(build.folder(steps.biomed_questions)).questions
    with Knowledge.open(folder) as store:
        for question in questions:
            call = next(biomed.solve(question, "biomed-tools"))
            replies.append(CURATED.call(store, call.tool, call.arguments))
    assert folder.name == "knowledge-d5889015de19cc9df0a9c0d2f221b365"
    given = digest(replies, [each.question for each in questions])
    assert (keys.TOOLBOXES["biomed"], given) == (1, "638a443411401107eb39a4f17b441ad1")


def test_the_gate_gives_what_its_version_gave():
    gate = Gate(lambda: None)
    situations = [
        Situation(("Coumadin 5mg", "Advil")),
        Situation(("amoxicillin",), ("penicillin",)),
        Situation(("naproxen", "zzyzxamab"), (), ("peptic ulcer",)),
    ]
    verdicts = [gate.check(situation, situation.drugs).as_json() for situation in situations]
    assert (keys.ASSISTANT, digest(verdicts)) == (2, "043dfcb9646d4426e08bc20d808316c3")
