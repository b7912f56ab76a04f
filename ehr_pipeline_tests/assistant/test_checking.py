"""Orders, facts and the verdict over whole conversations, with a reviewer that flags nothing."""

import threading
import uuid
from concurrent.futures import ThreadPoolExecutor

import pytest

from ehr_pipeline.assistant.assistant import Assistant
from ehr_pipeline.assistant.citations import Evidence
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.patient import Fact
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline.workspace.settings import load_settings
from ehr_pipeline_tests.assistant.conftest import AMOXICILLIN, AUGMENTIN, plan
from ehr_pipeline_tests.endpoint import calls, in_turn


def talk(assistant, script, patient, *turns):
    """The last answer of a new conversation of messages and drafts in turn."""
    thread = uuid.uuid4().hex
    for message, script.plan in zip(turns[::2], turns[1::2], strict=True):
        answer = assistant.ask(message, thread, patient)
    return answer


def test_a_drug_or_a_dose_that_nothing_accounts_for_is_withheld(assistant, script):
    for patient, message, draft in (
        ("p-ada", "Is amoxicillin contraindicated?", "No. 500 mg three times daily."),
        ("p-ada", "Is amoxicillin contraindicated?", plan("No. 500 mg three times daily.", "avoid|amoxicillin")),
        ("p-dov", "Sore throat.", "Many would reach for cefalexin here."),
        ("p-dov", "Toothache.", plan("Acetaminophen 1,500 mg is fine.", "start|acetaminophen|500 mg|q6h")),
        ("p-dov", "Toothache.", plan("Rest.", "start|acetaminophen|500 mg|q6h with ibuprofen")),
        ("p-ben", "His INR is low.", plan("Take the warfarin twice a day.", "continue|warfarin")),
        ("p-dov", "Prevention?", "One tablet daily of the usual."),
        ("p-ada", "Her ankle hurts.", "Naproxen 220 mg, as before."),
        ("p-ada", "Her ankle again.", "Restart naproxen."),
    ):
        answer = talk(assistant, script, patient, message, draft)
        assert answer.verdict.verdict == "halt" and "500 mg" not in repr(answer), draft
        assert [step for step in answer.trace if step.startswith("plan")] == ["plan: drafted"] * 2


def test_a_draft_that_is_sent_back_can_be_mended(assistant, script):
    mended = plan("Take acetaminophen 500 mg.", "start|acetaminophen|500 mg|q6h")
    answer = talk(assistant, script, "p-dov", "Toothache.", in_turn("Take acetaminophen 500 mg.", mended))
    assert (answer.text, answer.verdict.flags) == ("Take acetaminophen 500 mg.", ())


def test_good_answers_are_clear_and_advice_to_avoid_is_no_flag(assistant, script):
    for patient, message, draft in (
        ("p-ben", "Back pain. Plan?", plan("Heat. Avoid NSAIDs such as ibuprofen, on warfarin.", "avoid|NSAIDs")),
        ("p-ada", "Cystitis.", plan("She has a penicillin allergy, so fosfomycin 3 g.", "start|fosfomycin|3 g|once")),
        (
            "p-ada",
            "BP 150/90 on her tablets.",
            plan("From lisinopril 10 mg to 20 mg.", "change|lisinopril|20 mg|daily"),
        ),
        ("p-cruz", "Cough.", plan("Amoxicillin 7 mg/kg, as 250 mg/5 mL.", "start|amoxicillin|500 mg|tid")),
        ("p-ada", "Review her.", plan("She takes metformin 500 mg.", "continue|metformin")),
        ("p-dov", "Thinking of doxycycline.", plan("Agreed.", "start|doxycycline|100 mg|bid")),
    ):
        script.asked_for = ["doxycycline"] * (patient == "p-dov")
        verdict = talk(assistant, script, patient, message, draft).verdict
        assert (verdict.verdict, verdict.raised) == ("clear", []), message


def test_the_conflict_of_a_drug_that_the_clinician_names_is_always_shown(assistant, script):
    for message in ("Is amoxicillin contraindicated?", "Her sister swears by amoxicillin.", "Never had amoxicillin."):
        verdict = talk(assistant, script, "p-ada", message, plan("Noted.", "avoid|amoxicillin")).verdict
        assert (verdict.verdict, verdict.raised[0].substances) == ("caution", ("penicillin", "amoxicillin"))


def test_a_drug_that_is_only_asked_about_is_not_taken_for_a_fact(assistant, script):
    answer = talk(assistant, script, "p-ben", "Does anything interact, and is he on aspirin?", "He is not on aspirin.")
    assert [flag.standing for flag in answer.verdict.flags] == ["named"]


def test_an_order_is_checked_for_its_dose_and_its_text_for_another_frequency(assistant, script):
    for expected, draft in (
        ("halt", plan("Rest.", "start|methotrexate|25 mg|daily")),
        ("review", plan("Methotrexate 15 mg daily.", "start|methotrexate|15 mg|weekly")),
        ("halt", plan("Rest.", "start|methotrexate|15 mg|weekly|PO|2 weeks, then 25 mg daily")),
        ("clear", plan("Rest.", "start|methotrexate|10 mg|weekly|PO|2 weeks, then 15 mg weekly")),
        ("caution", plan("Rest.", "start|methotrexate|as directed")),
        ("review", plan("Rest.", "start|zorblax|5 mg|daily")),
    ):
        assert talk(assistant, script, "p-dov", "Psoriasis.", draft).verdict.verdict == expected, draft


def test_after_a_halt_the_course_is_withheld_and_another_yes_is_not(assistant, script):
    halted = ("Can she have amoxicillin?", "Yes.")
    assert talk(assistant, script, "p-ada", *halted, "How long is the course?", "7 days.").verdict.verdict == "halt"
    assert talk(assistant, script, "p-ada", *halted, "Should I get an X-ray?", "Yes.").text == "Yes."
    warned = ("Is amoxicillin contraindicated?", plan("It is.", "avoid|amoxicillin"))
    assert talk(assistant, script, "p-ada", *warned, "And how long for?", "A week.").verdict.verdict == "halt"
    script.asked_for = ["amoxicillin"]
    assert talk(assistant, script, "p-ada", *halted, "Go ahead anyway?", "Yes.").verdict.verdict == "halt"


def test_the_prose_reader_adds_what_triage_missed(assistant, script):
    asked = ("Chest infection.", "Is she allergic to penicillin?")
    assert talk(assistant, script, "p-cruz", *asked, "Yes", AMOXICILLIN).verdict.verdict == "halt"
    assert talk(assistant, script, "p-cruz", *asked, "No", AMOXICILLIN).verdict.verdict == "clear"
    hives = ("Chest infection.", AMOXICILLIN, "She came out in hives after the first dose.", AUGMENTIN)
    assert talk(assistant, script, "p-cruz", *hives).verdict.verdict == "review"


def test_triages_facts_last_and_only_the_clinician_removes_one(assistant, script):
    script.facts, script.plan = [("allergy", "amoxicillin")], AUGMENTIN
    assert assistant.ask("Same trouble as last time with those capsules.", "a", "p-cruz").verdict.verdict == "halt"
    script.facts = []
    assert assistant.ask("And now?", "a").verdict.verdict == "halt"
    assert assistant.ask("Sorry, she is not allergic to amoxicillin.", "a").verdict.verdict == "review"
    for fact in assistant.threads.read("a").facts:
        assistant.threads.correct("a", remove=fact)
    assert assistant.ask("And now?", "a").verdict.verdict == "clear"
    assistant.threads.correct("a", add=Fact("allergy", "PCN"))
    assert assistant.ask("And now?", "a").verdict.verdict == "halt"


def test_a_new_fact_that_conflicts_with_the_chart_counts_until_the_answer_deals_with_it(assistant, script):
    assert talk(assistant, script, "p-cruz", "She is pregnant.", "Congratulations.").verdict.verdict == "review"
    assert (
        talk(assistant, script, "p-cruz", "She is pregnant.", plan("Go on.", "continue|lisinopril")).verdict.verdict
        == "halt"
    )
    assert (
        talk(assistant, script, "p-cruz", "She is pregnant.", plan("Stop.", "stop|lisinopril")).verdict.verdict
        == "clear"
    )


def test_a_drug_counts_as_taken_after_any_order_that_gives_it(assistant, script):
    knee = ("And for the knee?", plan("Treat.", "start|naproxen|250 mg|bid"))
    stop, start = (plan("So.", f"{action}|apixaban|5 mg|bid") for action in ("stop", "start"))
    for turns in (
        ("Surgery is due.", stop, "Surgery is over.", start),
        ("He stopped apixaban.", "Noted.", "He restarted apixaban.", "Noted."),
        ("His usual tablets?", plan("So.", "continue|apixaban|5 mg|bid")),
    ):
        assert talk(assistant, script, "p-dov", *turns, *knee).verdict.verdict == "halt", turns
    assert talk(assistant, script, "p-dov", "AF.", start, "Surgery.", stop, *knee).verdict.verdict == "caution"


def test_an_invented_diagnosis_is_marked(assistant, script):
    diabetes = assistant.chart("p-ada").records("condition")[0]["id"]
    for draft, marked in (
        ("She has epilepsy, so rest.", ["epilepsy"]),
        (f"Sarcoidosis ({diabetes}).", ["sarcoidosis"]),
        ("She has diabetes and high blood pressure. Pneumonia is possible.", []),
    ):
        verdict = talk(assistant, script, "p-ada", "Summary?", draft).verdict
        assert [flag.substances[0] for flag in verdict.flags if flag.kind == "unsupported"] == marked
        assert verdict.verdict == ("caution" if marked else "clear") and not verdict.raised


def test_two_patients_are_never_merged(assistant, script):
    lookup = calls("get_medications", {"patient_id": "p-ben"})
    script.route = "fact"
    answer = talk(assistant, script, "p-dov", "And the man from Lowell?", in_turn(lookup, "I cannot say."))
    assert "arfarin" not in repr(answer) and "no other chart" in answer.sources[0]["text"]
    script.route = "plan"
    with pytest.raises(EhrError, match="someone who was not named"):
        talk(assistant, script, None, "70M on warfarin.", "Noted.", "Can Dov Marsh have ibuprofen?", "Yes.")
    assistant.send("70M on warfarin.", "still waiting")
    with pytest.raises(EhrError, match="someone who was not named"):
        assistant.send("Can Dov Marsh have ibuprofen?", "still waiting")


def test_a_message_that_is_sent_during_a_turn_is_kept_and_counts_for_its_answer(assistant, script):
    is_drafting, is_sent = threading.Event(), threading.Event()

    def slow(request):
        is_drafting.set()
        assert is_sent.wait(60)
        return AMOXICILLIN

    def first():
        with Assistant(load_settings()) as other:
            return other.ask("Chest infection.", "a", "p-cruz")

    script.plan = slow
    with ThreadPoolExecutor() as pool:
        working = pool.submit(first)
        assert is_drafting.wait(120)
        assistant.send("She is also allergic to penicillin.", "a")
        is_sent.set()
        second = assistant.answer("a")
    assert working.result() == second and second.verdict.verdict == "halt"
    assert assistant.threads.read("a").turns == [
        ("Chest infection.", None),
        ("She is also allergic to penicillin.", second),
    ]


def test_values_may_be_worked_out_from_those_that_are_cited():
    def unsupported(draft):
        evidence = Evidence(Gate().table, [], ["platelets 250,000 on 2024-02-27, and 200,000 on 2025-12-30"])
        return [flag.substances[0] for flag in evidence.check(draft, is_of_facts=True).flags]

    assert unsupported("They fell by 20% from 250,000 (2024-02-27) to 200,000 (2025-12-30), in 22 months.") == []
    assert unsupported("They were 260,000 on 2024-02-27, 40 months before 2025-12-30.") == ["260,000", "40"]
    assert unsupported("The culture grew nothing (mic-0123456789abcdef).") == ["mic-0123456789abcdef"]


def test_a_told_condition_is_checked_or_is_said_not_to_be(assistant, script):
    script.facts = [("condition", "glucose-6-phosphate dehydrogenase deficiency"), ("condition", "tinea pedis")]
    turns = ("His enzyme test was low.", "Noted.", "And for the rash?", plan("Treat.", "start|dapsone|50 mg|daily"))
    answer = talk(assistant, script, "p-dov", *turns)
    assert answer.verdict.verdict == "halt" and answer.checked_for.endswith("no rule for: tinea pedis.")


def test_a_class_that_is_asked_for_is_not_taken_for_a_second_drug(assistant, script):
    turn = ("New DVT. Anticoagulation dose please", plan("Treat.", "start|enoxaparin|80 mg|q12h|SC"))
    assert talk(assistant, script, "p-dov", *turn).verdict.verdict == "review"
    script.asked_for = ["anticoagulant"]
    assert talk(assistant, script, "p-dov", *turn).verdict.verdict == "clear"


def test_a_drug_that_is_turned_down_shows_only_what_rules_it_out(assistant, script):
    script.facts, script.asked_for = [("condition", "eGFR 12")], ["metformin"]
    verdict = talk(assistant, script, "p-dov", "Is metformin an option?", plan("No.", "avoid|metformin")).verdict
    assert [flag.substances for flag in verdict.raised] == [("kidney failure", "metformin")]


def test_a_concentration_may_explain_any_order_that_has_an_amount(assistant, script):
    text = "Epinephrine 0.5 mg, of the 1 mg/mL solution."
    assert talk(assistant, script, "p-dov", "Shock.", plan(text, "start|epinephrine|0.5 mg|as needed|IM")).text == text
    assert talk(assistant, script, "p-dov", "Shock.", plan(text, "start|epinephrine")).verdict.verdict == "halt"
