"""The worked example of docs/your-agent.md."""

import os
import shutil
import sys
from pathlib import Path

import pytest

from ehr_pipeline_tests.project import MODEL, question_of, script

EXAMPLE = Path(__file__).parents[2] / "docs" / "example"


@pytest.mark.slow
def test_a_users_server_prompt_and_questions_are_treated_like_ours(project, monkeypatch):
    def count_women(request):
        last = request["messages"][-1]
        if "women" in question_of(request):
            return (
                "ANSWER: " + last["content"].split('"F":')[1].split(",")[0]
                if last["role"] == "tool"
                else script(request)
            )
        return "ANSWER: unanswerable"

    shutil.copytree(EXAMPLE, project.folder, dirs_exist_ok=True)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("OPENAI_BASE_URL", project.endpoint.url)
    project.endpoint.script = count_women
    project.ehr("run", "--model", MODEL, "--approach", "roster")
    own = project.results().filter(category="own")
    assert dict(own.select("question_id", "score").rows()) == {"women": 1, "state": 0, "shoes": 1}
    assert project.endpoint.requests[0]["messages"][0]["content"].startswith("You answer questions about a clinic's")
    assert ",roster," in (project.home / "report/tables/1_descriptive_means.csv").read_text()
    assert project.run(models=[MODEL], approaches=["roster"]) == 0
    project.edit("roster_server.py", "Count the", "Tally the")
    assert project.states() == {("stale", "tools changed"): 98}
    project.edit("ehr.toml", "roster_server.py", "absent.py")
    assert "server roster did not start" in project.ehr("run", "--approach", "roster", status=2).stderr
