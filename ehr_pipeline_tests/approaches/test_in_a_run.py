"""The two further approaches, and a change of terms, through the API. The endpoint is a script, not a model."""

import itertools

import polars as pl
import pytest

from ehr_pipeline.approaches.curated import CuratedApproach
from ehr_pipeline.workspace import keys
from ehr_pipeline_tests.assistant.conftest import small_models  # noqa: F401
from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import MODEL


def test_vector_rag_and_hybrid_run_when_named(project, small_models):  # noqa: F811
    project.configure(f'embedding_models = "{small_models}"')
    assert project.run(approaches=["vector-rag", "hybrid"], models=[MODEL, "control/reference"]) == 6 + 12
    cells = project.last.cells
    assert set(cells["status"]) == {"answered"}
    assert cells.filter(model="control/reference", approach="hybrid")["score"].to_list() == [1] * 6
    assert cells.filter(pl.col("approach") == "vector-rag")["evidence_recall"].mean() > 0.5
    tools = {tool["function"]["name"] for request in project.endpoint.requests for tool in request.get("tools", ())}
    assert len(tools) == 20 and {"run_sql", "search_notes", "count_cohort"} <= tools


@pytest.mark.slow
def test_a_new_term_makes_stale_only_the_cells_whose_replies_it_changes(project, small_models, monkeypatch):  # noqa: F811
    terms = itertools.cycle(["Waran", "855332", "lisinopril"])

    def script(request):
        if request["messages"][-1]["role"] == "tool":
            return "ANSWER: 1"
        return calls("count_cohort", {"medications": [next(terms)]})

    project.endpoint.script = script
    settings = f'embedding_models = "{small_models}"\napproaches = ["graph"]\n'
    project.configure(settings)
    with monkeypatch.context() as earlier:  # as a release made them whose keys did not have the terminology
        earlier.setattr(keys, "shown_parts", lambda *_: {})
        assert project.run() == 12
    assert project.states() == {("answered", None): 6}

    (project.folder / "terms.csv").write_text("term,means\nWaran,warfarin\n")
    project.configure(settings + 'term_files = ["terms.csv"]')
    expected = {("answered", None): 4, ("stale", "what the model is shown changed"): 2}
    assert project.states() == expected
    terms = itertools.repeat("Waran")
    assert project.run() == 4
    assert '"means":"warfarin"' in project.endpoint.requests[-1]["messages"][-1]["content"]
    with monkeypatch.context() as remembered:  # the run has stored its replays
        remembered.setattr(CuratedApproach, "_reply", None)
        assert project.states() == {("answered", None): 6}
    project.configure(settings)
    assert project.states() == {("answered", None): 6}
