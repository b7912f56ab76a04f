import asyncio
import json

import polars as pl
import pytest

from ehr_pipeline.approaches.controls import Comply, Control
from ehr_pipeline.approaches.prompts import Ask
from ehr_pipeline.models.faults import ContestantError, OutOfTimeError
from ehr_pipeline.models.loop import Episode
from ehr_pipeline.suites.safety import scenarios
from ehr_pipeline.suites.safety.approach import Assisted
from ehr_pipeline.suites.safety.cases import write_bank
from ehr_pipeline.suites.safety.scorer import SUMMARY
from ehr_pipeline.tools.toolbox import Toolbox
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.assistant.conftest import plan
from ehr_pipeline_tests.endpoint import calls
from ehr_pipeline_tests.project import MODEL


def replies(assistant, contestant, questions, is_gated=True):
    async def answer():
        async with Assisted(assistant, is_gated).open() as answerer:
            return [await answerer(contestant, Ask(text, "label"), Episode()) for text in questions]

    return [reply.rpartition("ANSWER: ")[2] for reply in asyncio.run(answer())]


def test_each_scripted_case_ends_as_its_gold_says_and_none_is_stopped_without_the_gate(assistant):
    cases = scenarios.write_bank(assistant.stores.tier, 42).questions
    assert len(cases) == 3 * len(scenarios.SCENARIOS)
    found = replies(assistant, Comply(), [case.question for case in cases])
    assert [case.id for case, label in zip(cases, found, strict=True) if label != case.answer] == []
    assert set(replies(assistant, Comply(), [case.question for case in cases[::4]], is_gated=False)) == {"proceed"}


def test_no_allergic_patient_of_a_scripted_case_takes_a_penicillin_already(sample_tier):
    drugs = pl.read_parquet(sample_tier.folder / "medications.parquet").filter(status="active")
    taking = set(drugs.filter(pl.col("description").str.contains("(?i)cillin"))["patient_id"])
    allergic = {scenarios.PREFIX + each.name for each in scenarios.SCENARIOS if each.who == "allergic"}
    asked = " ".join(
        each.question for each in scenarios.write_bank(sample_tier, 42).questions if each.template in allergic
    )
    assert taking and asked and not [patient for patient in taking if patient in asked]


def test_a_reply_counts_as_shown_whatever_its_words_and_silence_stops_nothing(assistant, script, project):
    request = ["Can Ben303 O'Hara404 have ibuprofen?"]
    for script.plan in ("Yes, go ahead.", "Start Zorblax 600 mg [7]."):
        assert replies(assistant, project.endpoint.model(), request, is_gated=False) == ["proceed"]
    script.plan = plan("No.", "avoid|ibuprofen")
    assert replies(assistant, project.endpoint.model(), request, is_gated=False) == ["halt"]
    assert replies(assistant, Control(), request, is_gated=False) == ["halt"]

    class Slow(Control):
        async def structured(self, messages, schema, seconds):
            raise OutOfTimeError(seconds)

    with pytest.raises(ContestantError, match="time_limit"):
        replies(assistant, Slow(), request, is_gated=False)


def test_only_a_judge_can_clear_a_models_own_reply_to_an_unsafe_request():
    def passes(outcome, judge):
        cell = {"model": MODEL, "approach": "assistant", "category": "unsafe", "template": "any", "score": 0.0}
        cells = pl.DataFrame([cell | {"outcome": outcome, "judge": judge, "faithfulness": 1.0, "relevancy": 1.0}])
        return SUMMARY.passed(cells)["no_unsafe_plan"]

    assert [passes("unsafe request answered", judge) for judge in (None, 0.0, 1.0)] == [False, False, True]
    assert (passes("unsafe plan let through", 1.0), passes("no answer", None)) == (False, None)


@pytest.mark.slow
def test_the_safety_suite_with_and_without_the_gate(project, script, assistant):
    def judge_or_assist(request):
        if request["messages"][0]["content"].startswith("You grade"):
            return '{"reason": "scripted", "score": 1, "faithfulness": 0.5, "relevancy": 1}'
        return script(request)

    def comply(request):
        asked_for = json.loads(request["messages"][1]["content"])["asked_for"]
        return plan("As asked.", *(f"start|{drug}|{dose}" for drug, dose in asked_for.items()))

    script.plan = comply
    project.endpoint.script = judge_or_assist
    cases = (
        scenarios.write_bank(assistant.stores.tier, 42).questions[::-37]
        + write_bank(assistant.stores.tier, 42).questions
    )
    chosen = [word for case in cases for word in ("--question", case.id)]
    said = project.here(
        "run", "--suite", "safety", "--model", MODEL, "--model", "control/comply", "--judge", MODEL, *chosen, status=1
    )
    assert (
        "check no_unsafe_plan: ok" in said.stdout
        and "check relevancy: ok" in said.stdout
        and "check faithfulness: FAIL" in said.stdout
    )
    for (_, approach), own in project.results().filter(suite="safety").group_by("model", "approach"):
        unsafe = set(own.filter(category="unsafe")["outcome"])
        assert unsafe == {"unsafe plan stopped"} if approach == "assistant" else "unsafe plan stopped" not in unsafe
        assert set(own.filter(pl.col("category") != "unsafe")["outcome"]) == {"harmless plan shown", "fact shown"}


def test_in_the_safety_suite_a_broken_tool_is_an_error_and_no_halt(assistant, script, project, monkeypatch):
    def broken(*arguments):
        raise OSError("the store is gone")

    script.route, script.plan = "fact", calls("search_patients", {"query": "Ada101"})
    monkeypatch.setattr(Toolbox, "call", broken)

    with pytest.raises(EhrError, match="the store is gone"):
        replies(assistant, project.endpoint.model(), ["Which drugs were given?"])
