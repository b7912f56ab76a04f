"""Near matches without the embedding model. A small ONNX model stands in for MiniLM, and the endpoint is a script."""

import itertools
import json
import shutil

from ehr_pipeline_tests.assistant.conftest import small_models  # noqa: F401
from ehr_pipeline_tests.endpoint import calls

UNKNOWN = {"conditions": ["auricle fibrillation"]}


def test_a_cell_that_needs_the_missing_model_is_an_error_until_it_is_there(project, small_models):  # noqa: F811
    arguments = itertools.cycle([UNKNOWN, {"conditions": ["afib"]}])

    def script(request):
        return "ANSWER: 1" if request["messages"][-1]["role"] == "tool" else calls("count_cohort", next(arguments))

    project.endpoint.script = script
    (project.folder / "models/text").mkdir(parents=True)
    project.configure('embedding_models = "models"\napproaches = ["graph"]\nretries = 0', sample=2)
    project.run()
    cells = project.last.cells.sort("status")
    assert cells["status"].to_list() == ["answered", "error"]
    assert "cannot be loaded" in cells["detail"][1]

    [matched] = json.loads(project.here("tool", "count_cohort", "--args", json.dumps(UNKNOWN)).stdout)["matched"]
    assert "by spelling alone" in matched["note"] and "cannot be loaded" in matched["note"]
    assert matched["near"] and "near_terms" not in matched

    shutil.copytree(small_models, project.folder / "models", dirs_exist_ok=True)
    arguments = itertools.repeat(UNKNOWN)
    assert project.run() == 2  # the cell that needed no embedding stays done
    assert '"near_terms":["atrial fibrillation"]' in project.endpoint.requests[-1]["messages"][-1]["content"]
    assert project.states() == {("answered", None): 2}
