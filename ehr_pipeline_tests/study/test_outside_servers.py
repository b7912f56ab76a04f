"""Runs through a user's server that misbehaves, with the scripted endpoint in a model's place."""

import json
import sys

import pytest

from ehr_pipeline.ledger.attempts import Ledger
from ehr_pipeline.workspace.content import digest
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.project import MODEL
from ehr_pipeline_tests.tools.test_outside_servers import SCRIPT


def use_server(project, top="", **plan):
    """The plan is named without its suffix, so that it is no part of a key: mending the server makes no cell stale."""
    (project.folder / "plan.json").write_text(json.dumps(plan))
    command = json.dumps([sys.executable, "-S", str(SCRIPT), "plan"])
    project.configure(top=f'approaches = ["clinic"]\n{top}', rest=f"[servers.clinic]\ncommand = {command}")


def statuses(project):
    return sorted(project.results().filter(approach="clinic")["status"])


@pytest.mark.slow
def test_a_dotted_tool_is_called_through_a_server_that_exits_after_each_call(project):
    use_server(project, "concurrency = 1", tools=["clinic.count"], faults=["exit after call"], prints=True)
    ran = project.ehr("run")
    assert set(statuses(project)) == {"answered"} and ran.stderr.count("prints on standard output") == 1
    last = project.endpoint.requests[-1]
    assert last["tools"][0]["function"]["name"] == "clinic_count"
    assert last["messages"][-1]["content"] == "called clinic.count"


@pytest.mark.slow
def test_a_server_that_keeps_dying_stops_its_approach_alone_and_a_rerun_finishes_it(project):
    use_server(project, "concurrency = 1", faults=["exit in call"])
    ran = project.ehr("run", "--approach", "clinic", "--approach", "llm-only", status=1)
    assert ran.stderr.count("The approach clinic is stopped because its server failed 3 times") == 1
    assert len([request for request in project.endpoint.requests if request.get("tools")]) == 2
    assert statuses(project).count("error") == 2 and set(statuses(project)) == {"error", "missing"}
    assert set(project.results().filter(approach="llm-only")["status"]) == {"answered"}
    use_server(project)
    project.run()
    assert set(statuses(project)) == {"answered"}


@pytest.mark.slow
def test_a_hang_is_an_error_that_the_model_is_not_told_of(project):
    use_server(project, "concurrency = 1\nquery_time_limit = 3", faults=[None, "hang", None])
    project.run()
    [hung] = project.results().filter(status="error").to_dicts()
    assert hung["score"] is None and hung["detail"].startswith("The server clinic did not answer a call of count")
    assert not any("did not answer" in str(request["messages"]) for request in project.endpoint.requests)


def test_the_tools_of_a_server_that_always_worked_enter_the_key_as_the_server_lists_them(project):
    use_server(project, pages=[["count", "2nd-tool"], ["count"]])
    project.run(models=[MODEL], sample=1)
    listed = [
        {"name": name, "description": "", "schema": {"type": "object"}} for name in ("count", "2nd-tool", "count")
    ]
    ledger = Ledger(load_settings())
    seen = ledger.seen(f"server clinic {project.results()['tier'][0]}")
    ledger.close()
    assert seen["tools"] == digest(listed)
