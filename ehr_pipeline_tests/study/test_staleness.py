"""Each change costs exactly the calls of the cells that it can affect.

Six questions make 48 calls: two for each of three approaches with tools, and one for each of two without.
"""

from dataclasses import replace

import pytest

from ehr_pipeline.scoring import grading
from ehr_pipeline.workspace import keys
from ehr_pipeline_tests.project import MODEL, question_of

DONE = {("answered", None): 30}


@pytest.fixture
def done(project):
    assert project.run() == 48
    assert project.states() == DONE
    return project


@pytest.mark.slow
def test_a_changed_setting_runs_its_cells_and_changing_it_back_runs_none(done):
    assert done.run() == 0
    for change, cells, requests, why in (
        ({"top": "temperature = 0.5"}, 30, 48, "sampling changed"),
        ({"model": 'revision = "2"'}, 30, 48, "revision changed"),
        ({"model": 'model = "openai/other"'}, 30, 48, "model changed"),
        ({"top": "max_turns = 5"}, 18, 36, "limits changed"),
        ({"top": "context_tokens = 900"}, 12, 12, "limits changed"),
        ({"rest": '[prompts]\nsql-t2s = "Be brief."'}, 6, 12, "prompt changed"),
    ):
        done.configure(**change)
        stale = [(detail, count) for (status, detail), count in done.states().items() if status == "stale"]
        assert sum(count for _, count in stale) == cells and all(why.split()[0] in detail for detail, _ in stale)
        assert done.run() == requests
        done.configure()
        assert (done.states(), done.run()) == (DONE, 0)


@pytest.mark.slow
def test_what_cannot_change_an_answer_costs_nothing(done, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-another-key-entirely")
    done.configure(top="concurrency = 2\nretries = 1", model="input_price = 1\noutput_price = 2")
    assert done.run() == 0
    moved = done.folder.rename(done.folder.with_name("moved"))
    monkeypatch.chdir(moved)
    done.folder, done.home = moved, moved / ".ehr"
    done.build()
    assert done.run() == 0


@pytest.mark.slow
def test_a_new_model_sample_or_repeat_adds_only_its_own_cells(done):
    assert done.run(sample=7) == 8
    assert done.run(repeats=2) == 48
    done.configure(rest=f'[models."openai/second"]\napi_base = "{done.endpoint.url}"')
    assert done.run() == 48
    assert {request["model"] for request in done.endpoint.requests[-48:]} == {"second"}
    assert len(done.results().filter(model=MODEL)) == 65


@pytest.mark.slow
def test_a_changed_tool_runs_only_its_approach(done, monkeypatch):
    monkeypatch.setitem(keys.TOOLBOXES, "sql", "next")
    assert done.states()["stale", "tools changed"] == 6
    assert done.run() == 12


@pytest.mark.slow
def test_a_changed_row_spares_the_prompts_of_other_patients(done):
    done.edit("csv/observations.csv", "24.0,a", "24.5,a")  # Dov's
    done.build()
    about_dov = done.results().filter(approach="llm-only")["question"].str.contains("p-dov").sum()
    stale = done.results().filter(status="stale")
    assert 0 < about_dov < 6 and len(stale.filter(approach="llm-only")) == about_dov
    assert set(stale["detail"]) == {"data changed"} and len(stale.filter(approach="graph")) == 6
    assert done.run() == 36 + len(stale) - 18 < 48


@pytest.mark.slow
def test_an_edited_question_is_asked_again_and_edited_gold_is_only_scored_again(project):
    (project.folder / "own.csv").write_text("id,question,answer\nq1,Is it 1?,6.6\nq2,And is it 2?,6.6\n")
    project.configure(top='question_files = ["own.csv"]\napproaches = ["llm-only"]', sample=None)
    project.endpoint.script = lambda request: "ANSWER: 6.6"
    project.build()
    project.run()
    assert project.results().filter(category="own")["score"].to_list() == [1, 1]
    project.edit("own.csv", "Is it 1?", "Is it one?")
    project.edit("own.csv", "2?,6.6", "2?,8")
    project.build()
    assert project.states()["stale", "question changed"] == 1
    assert project.run() == 1 and "Is it one?" in question_of(project.endpoint.requests[-1])
    assert project.results().filter(category="own").select("score", "lenient").rows() == [(1, 1), (0, 0.5)]


@pytest.mark.slow
def test_a_changed_scorer_scores_again_with_no_call(done, monkeypatch):
    assert done.results()["score"].min() == 0
    grade = grading.grade
    monkeypatch.setattr(grading, "grade", lambda *given: replace(grade(*given), score=1.0))
    assert done.results()["score"].min() == 0
    monkeypatch.setattr(keys, "SCORER", "next")
    assert (done.run(), done.results()["score"].min()) == (0, 1)


@pytest.mark.slow
def test_one_cell_is_recomputed_on_purpose_and_the_older_attempt_kept(done):
    question = done.results()["question_id"][0]
    done.endpoint.script = lambda request: "ANSWER: anew"
    assert done.run(recompute=[question], approaches=["llm-only"]) == 1
    assert done.results().filter(answer="anew").select("question_id", "approach").rows() == [(question, "llm-only")]
    assert len(done.attempts()) == 31
