"""Variants and tuning, on a sensitive database whose names, answers and gold queries are all canaries."""

import json
import re

import pytest

import ehr_pipeline
from ehr_pipeline import EhrError
from ehr_pipeline_tests.api.conftest import NOTE, PATIENTS, asked_of, given_to, pupil
from ehr_pipeline_tests.endpoint import Endpoint

TUNE = ("tune", "--model=pupil", "--approach=sql-t2s", "--as=tuned")


@pytest.mark.slow
def test_a_variant_learns_the_convention_and_nothing_held_out_or_of_another_patient_leaks(doses):
    tuned = ehr_pipeline.tune(model="pupil", approach="sql-t2s", name="tuned", teacher="teacher")
    gain, cells, requests = tuned.gains["all"], tuned.results.cells, doses.endpoint.requests
    assert (tuned.keep, gain.questions, gain.before, gain.after) == ("tuned", 12, 0, 1)
    assert tuned.gains["seen"].questions + tuned.gains["unseen"].questions == 12 and tuned.gains["unseen"].questions

    held_out = [int(name[1:]) for name in cells.filter(approach="tuned")["question_id"]]
    [taught] = [json.dumps(each["messages"]) for each in requests if each["model"] == "teacher"]
    openings = [each["messages"][:2] for each in requests if each["model"] == "pupil"]
    prompts = " ".join(system["content"] + first["content"].rpartition("Question: ")[0] for system, first in openings)
    assert len({system["content"] for system, _ in openings}) == 2  # one for each approach, which a provider can cache
    written = tuned.file.read_text()
    for number in PATIENTS:
        for canary in (PATIENTS[number], f"answer: {given_to(number)}", f"gold {number + 100}"):
            assert (canary in taught) == (number not in held_out)
        assert PATIENTS[number] not in prompts + written and f"answer: {given_to(number)}" not in prompts + written
        assert (f"gold {number + 100}" in prompts + written) == (number not in held_out)
    assert NOTE in written and NOTE in prompts and NOTE not in tuned.results.report.read_text()
    assert tuned.results.choice["approach"] == "tuned"
    assert tuned.file.stat().st_mode & 0o077 == 0

    paid = len(requests)
    tuned.file.unlink()
    assert "tuned is better" in doses.here(*TUNE, "--teacher=teacher").stdout
    assert (tuned.file.read_text(), len(requests), ehr_pipeline.results().problems) == (written, paid, ())
    assert doses.run(approaches=["sql-t2s", "tuned"], until_decided=True) == 0 and not doses.problems
    assert doses.run(approaches=["tuned"]) == 0 and len(doses.last.cells.filter(approach="tuned")) == 12


@pytest.mark.slow
def test_the_dry_run_prices_what_then_runs_and_without_a_gain_the_original_is_kept(doses):
    doses.endpoint.script = lambda request: pupil(json.loads(json.dumps(request).replace("status = 'G'", "")))
    assert "24 cells would run" in doses.here(*TUNE, "--dry-run").stdout
    assert not doses.endpoint.requests and not (doses.folder / "variants").exists()
    assert "No gain is shown, so keep doses-sql-t2s" in doses.here(*TUNE).stdout
    assert len(doses.attempts()) == 24 and set(doses.results()["model"]) == {"pupil"}


def test_a_teacher_on_a_host_that_is_not_allowed_is_refused_before_anything_is_paid(doses):
    doses.configure(top=f'allow_hosts = ["127.0.0.1:{doses.endpoint.server_port}"]')
    with Endpoint(pupil) as other, pytest.raises(EhrError, match="teacher would send them to"):
        teachers = {"teacher": {"model": "openai/teacher", "api_base": other.url}}
        ehr_pipeline.tune(model="pupil", approach="sql-t2s", name="tuned", teacher="teacher", teachers=teachers)
    assert not doses.endpoint.requests and not other.requests


def test_a_written_variant_stands_beside_its_original_and_is_not_asked_its_own_examples(doses):
    (doses.folder / "examples.csv").write_text(f"question,sql\n{asked_of(0).upper()},SELECT 1 WHERE status = 'G'\n")
    variants = """
        [variants.noted]
        approach = "sql-t2s"
        prompt = "Be brief."
        notes = ["Count only status = 'G'."]
        [variants.shown]
        approach = "sql-t2s"
        examples = "examples.csv"
        [prompts]
        sql-t2s = "Be exact."
    """
    doses.configure(top='question_ids = ["q0", "q1"]', rest=variants)
    doses.run(approaches=["sql-t2s", "noted", "shown"])
    assert sorted(doses.last.cells.select("approach", "question_id", "score").rows()) == [
        ("doses-sql-t2s", "q0", 0), ("doses-sql-t2s", "q1", 0), ("noted", "q0", 1), ("noted", "q1", 1),
        ("shown", "q1", 1),
    ]  # fmt: skip
    assert any(each["messages"][0]["content"].startswith("Be brief. Each query") for each in doses.endpoint.requests)
    assert not re.search("Be brief|Be exact", doses.last.report.read_text())  # the database is sensitive
    doses.edit("ehr.toml", "Count only", "Add up only")
    assert doses.states() == {("answered", None): 3, ("stale", "notes or examples changed"): 2}


@pytest.mark.parametrize(
    ("table", "message"),
    [
        ('[variants.v]\napproach = "sql-ts2"', "Did you mean sql-t2s"),
        ('[variants.graph]\napproach = "sql-t2s"', "already an approach graph"),
        ('[variants.v]\napproach = "sql-t2s"\nnote = "x"', "Did you mean notes"),
        ('[variants.v]\napproach = "sql-t2s"\nexamples = [{question = "x"}]', "examples.0.query is missing"),
    ],
)
def test_a_wrong_variant_is_named(doses, table, message):
    doses.configure(rest=table)
    with pytest.raises(EhrError, match=message):
        doses.build()
