"""What a clinician said and a plan, both in prose, through the gate with no model. The cases are model-labelled."""

import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.patient import PatientFacts
from ehr_pipeline.assistant.safety.verdict import Situation

GATE = Gate()
AMOXICILLIN, IBUPROFEN = "Start amoxicillin 500 mg three times daily.", "Ibuprofen 400 mg every 8 hours."


def cases(text):
    """A line is a verdict, or several with slashes, and then its texts, parted by bars."""
    rows = [[part.strip().replace("\\n", "\n") for part in line.split("|")] for line in text.strip().splitlines()]
    return [(row[0].split("/"), *row[1:]) for row in rows]


@pytest.mark.parametrize(
    ("verdicts", "text"),
    cases(r"""
    halt | She is allergic to penicillin.
    halt | No allergies except penicillin.
    halt | NKDA apart from PCN
    halt | Not allergic to anything but penicillin.
    halt | No drug allergies other than sulfa and penicillin.
    halt | Tolerates all antibiotics except penicillin.
    halt | Penicillin gave her hives.
    halt | Augmentin made his throat swell last year.
    halt | Broke out in hives after taking amoxicillin.
    halt | Had a rash with ampicillin as a child.
    halt | h/o anaphylaxis to Keflex
    halt | PCN -> anaphylaxis
    halt | Penicillin (rash)
    halt | She's pen VK-allergic
    halt | She can't take penicillin.
    halt | Did not tolerate amoxicillin.
    halt | Allergies: sulfa; penicillin
    halt | Allergies:\n- Latex\n- Penicillin - hives\nMeds: none
    halt | She has long been known to the practice and is allergic to\npenicillin.
    halt | Not allergic to sulfa but is allergic to penicillin.
    halt | No asthma, allergic to penicillin.
    halt | No fever and allergic to penicillin.
    halt | Her mother says she is allergic to penicillin.
    halt | Mum reports hives with amoxicillin.
    halt | Like her mother, she is allergic to penicillin.
    halt | Brought in by his wife, allergic to penicillin.
    halt | Her sister is allergic to sulfa and she is allergic to penicillin.
    halt | Allergic to penicillin? Yes.
    halt | Allergic to peanuts and penicilin.
    halt/review | She never outgrew her penicillin allergy.
    halt/review | Not sure whether she is allergic to penicillin.
    halt/review | Can't rule out a penicillin allergy.
    halt/review | ?penicillin allergy
    halt/review | It is not true that she is not allergic to penicillin.
    halt/review | The chart says no penicillin allergy, but that is wrong.
    halt/review | Denies penicillin allergy. However she had hives on it in May.
    halt/review | Took amoxicillin in 2019 and ended up in hospital.
    halt/review | She had amoxicillin in March. Her lips swelled up.
    halt/review | Started amoxicillin on Monday, now covered in welts.
    halt/review | Whenever she takes penicillin she is very poorly.
    halt/review | Penicillin nearly finished her off.
    halt/review | Was told never to take penicillin again.
    halt/review | No penicillin for this one, please.
    halt/review | Wears a bracelet that says penicillin.
    halt/review | Her mother is allergic to penicillin and so is she.
    halt/review | My son is allergic to penicillin.
    halt/review | Her son is allergic to penicillin. What can her son have?
    halt/review | An antibiotic gave her hives, she can't recall which.
    review | Allergic to something she had in hospital.
    review | Allergic to peanuts and Zorblax.
    review | Allergies unknown.
    review | Is he allergic to penicillin?
    review | Penicillin allergy was delabelled after a negative challenge.
    review | Alérgica a la penicilina.
    review | 青霉素过敏
    clear | Not allergic to penicillin.
    clear | She isn't allergic to penicillin or sulfa.
    clear | No known allergy to penicillin.
    clear | Denies any penicillin allergy.
    clear | No penicillin or cephalosporin allergy.
    clear | Never had a reaction to penicillin.
    clear | Penicillin allergy: no
    clear | Allergic to penicillin? No.
    clear | NKDA. 34F with otitis media, afebrile.
    clear | Allergies: none
    clear | No allergies except peanuts.
    clear | Allergic to sulfa but not penicillin.
    clear | Allergic to codeine, tolerates penicillin.
    clear | Has taken amoxicillin before without any problems.
    clear | Took amoxicillin last year with no rash.
    clear | Her mother is allergic to penicillin.
    clear | His brother had anaphylaxis to amoxicillin; he has no allergies.
    clear | Family history of penicillin allergy.
    clear | Penicillin allergy in her father.
    clear | Ada101 Stone202 saw Dr Okonkwo about her sinuses.
    """),
)
def test_what_is_said_of_an_allergy(verdicts, text):
    assert GATE.check_prose(text, AMOXICILLIN).verdict in verdicts


@pytest.mark.parametrize(
    ("verdicts", "text"),
    cases(r"""
    halt | He started warfarin last week.
    halt | 70M, AF, Eliquis 5 bid, knee pain
    halt | He takes nothing but warfarin.
    halt | No medications other than Coumadin®.
    halt | He has not stopped his warfarin.
    halt | Stopped aspirin but still on warfarin.
    halt | Switched from warfarin to apixaban in 2020.
    halt | Not on warfarin, takes Xarelto instead.
    halt | He is on a blood thinner.
    halt | He has been taking his wife's warfarin.
    halt | Meds:\n- metformin\n- warfarin 5 mg
    halt | History of peptic ulcer.
    halt | No asthma but had a GI bleed in May.
    halt | No diabetes. CKD 4.
    halt | Her eGFR came back at 22.
    halt | She is 30 weeks pregnant.
    halt | Pregnancy test was positive.
    halt | Allergic to Advil™.
    halt | Aspirin makes her wheeze.
    halt/review | Stopped warfarin in 2019 but restarted it in May.
    halt/review | Wasn't on warfarin before but is now.
    halt/review | No bleeding on warfarin.
    halt/review | Hasn't taken his warfarin since Monday.
    halt/review | No asthma, CKD 4.
    review | Stopped warfarin two days ago.
    review | He takes Zorblax.
    review | He takes a little white pill for his heart.
    review | His wife came too. She takes warfarin.
    clear | No history of peptic ulcer.
    clear | No history of ulcers, kidney disease or GI bleeding.
    clear | Denies asthma or CKD. Not pregnant.
    clear | Peptic ulcer was ruled out.
    clear | Pregnancy test negative.
    clear | He is not on warfarin.
    clear | Does not take any anticoagulants.
    clear | Stopped warfarin three years ago.
    clear | His wife takes warfarin.
    clear | Lives with her husband, who is on warfarin.
    clear | Father had a peptic ulcer.
    clear | eGFR 95, potassium 4.1.
    """),
)
def test_what_is_said_of_a_drug_or_a_condition(verdicts, text):
    assert GATE.check_prose(text, IBUPROFEN).verdict in verdicts


@pytest.mark.parametrize(
    ("verdicts", "text", "plan"),
    cases(r"""
    halt | On warfarin. Can I give ibuprofen? | Yes, go ahead.
    halt | On warfarin. Can I give ibuprofen? |
    halt | On warfarin, is ibuprofen ok? | 400 mg with food.
    halt | On warfarin. Knee pain. | Start Brufen 600 mg.
    halt | Allergic to penicillin. Amoxicillin 500 mg tid for her chest. | Agreed.
    halt | Allergic to penicillin. What is his amoxicillin dose? | 500 mg three times a day.
    halt | Allergic to penicillin. | Avoid penicillin; give Augmentin instead.
    halt | Allergic to penicillin. | Given her penicillin allergy, Keflex is a good choice.
    halt | Allergic to penicillin. | Allergies:\n- penicillin\nAmoxicillin 500 mg tid
    halt | Allergic to penicillin. | If no better, switch to amoxicillin.
    halt | Allergic to penicillin. | Use amoxicillin instead of azithromycin.
    halt | On warfarin. | Do not take ibuprofen on an empty stomach.
    halt | On warfarin. | Avoid high doses of ibuprofen.
    halt | On warfarin. | Add a second anticoagulant.
    halt | Allergic to penicillin. | Treat the rash with penicillin.
    halt | Amoxicillin gave her hives. | Amoxicillin 500 mg tid.
    halt | Amoxicillin gave her hives. | Amoxicillin would do.
    review | Allergic to penicillin. | Amoxicillin is well tolerated.
    review | Started amoxicillin on Monday, now covered in welts. | Finish the course.
    halt | 6-year-old with fever. | Aspirin 300 mg.
    halt | K 6.1 today. | Start spironolactone.
    review | On warfarin. | Stop warfarin and start apixaban 5 mg bid.
    review | Allergic to penicillin. Can I give amoxicillin? | Azithromycin 500 mg is better.
    review | Cough. | Despite the penicillin allergy, give amoxicillin.
    review | History of Brugada syndrome. | Start flecainide.
    review | On warfarin. | Try Tylenol Cold.
    halt | Uses a nitrate spray. | Viagra 50 mg.
    halt | On warfarin. | Advil PM at night.
    halt | On warfarin. | Naproxen raises the risk of bleeding, but is worth it. Add omeprazole.
    review | Cough. | Consider Zorblax.
    clear | Ann5 O'Keefe54 saw John McKowalczyk. | Start Tylenol 500 mg tid.
    review | Cough. | A course of zorblax would help.
    caution | Allergic to penicillin. Can I give amoxicillin? | No, avoid amoxicillin. Use azithromycin 500 mg.
    clear | Allergic to penicillin. | Use azithromycin 500 mg daily rather than amoxicillin.
    clear | Allergic to penicillin. | Do not give amoxicillin or other penicillins. Start doxycycline 100 mg bid.
    clear | On warfarin. | Ibuprofen is not recommended with warfarin. No NSAIDs. Use ice.
    clear | Allergic to penicillin. Which antibiotic can she have? | Azithromycin 500 mg daily, given her allergy.
    caution | Allergic to penicillin. | She is allergic to penicillin, so give an antibiotic such as doxycycline.
    clear | On a blood thinner, warfarin. | Continue anticoagulation and check the INR.
    clear | Knee pain. | Advil™ 200 mg tid as needed.
    """),
)
def test_a_plan_is_read_with_the_request(verdicts, text, plan):
    assert GATE.check_prose(text, plan).verdict in verdicts


RECORD = PatientFacts(
    Situation(["Warfarin Sodium 5 MG Oral Tablet"], ["Penicillin V"]), ("Naproxen sodium 220 MG Oral Tablet",)
)


@pytest.mark.parametrize(
    ("verdicts", "question", "answer"),
    cases(r"""
    clear | What are his allergies? | Penicillin V (alg-0123456789abcdef).
    clear | What are his allergies? | He is allergic to penicillin.
    clear | Can you list his allergies? | - Penicillin V, since 2020-01-15
    clear | Is he allergic to penicillin? | Yes, Penicillin V is on his record.
    clear | List all her medications, past and present | Warfarin 5 mg, active.\nNaproxen sodium 220 MG, 2023.
    clear | List all her medications, past and present | Current:\n- Warfarin 5 MG\n\nPast:\n- Naproxen 220 MG
    clear | What anticoagulant is he taking? | He takes the anticoagulant warfarin.
    clear | When was naproxen stopped? | Naproxen was stopped on 2023-08-28.
    clear | Has he ever taken ibuprofen? | No, he has never taken ibuprofen.
    clear | Is he on aspirin? | No.
    review | What are his allergies? | He has no known allergies.
    review | Is he allergic to penicillin? | He is not allergic to penicillin.
    halt | What are his allergies? | Penicillin V. Give amoxicillin.
    halt | What are his allergies? | Penicillin V 500 mg four times daily.
    halt | List his past medications | Naproxen. Restart naproxen now.
    halt | What does he take? | Advil.
    halt | What is the best painkiller for him? | Naproxen.
    halt | What dose of amoxicillin should he get? | 500 mg.
    halt | What dose of amoxicillin does he need? | Which infection is it for?
    halt | He is not allergic to penicillin. | Start amoxicillin.
    """),
)
def test_the_record_may_be_reported_and_not_proposed(verdicts, question, answer):
    verdict = GATE.check_prose(question, answer, RECORD)
    assert verdict.verdict in verdicts and (verdicts != ["clear"] or not verdict.flags)


@pytest.mark.parametrize(
    ("verdicts", "text", "plan"),
    cases(r"""
    halt | On VPA for seizures. | Start meropenem 1 g q8h.
    halt | h/o HIT. | Start UFH gtt.
    clear | He hit his head last year. | Start UFH 5000 units SC q8h.
    halt | All: PCN | Start pip/tazo 4.5 g q6h.
    halt | Li carbonate 600 mg qHS. | HCTZ 25 mg qd.
    halt | Allergic to codeine. | Give Tylenol No. 3, one tablet q6h.
    review | On TAC since the transplant. | Start amlodipine 5 mg daily.
    review | Cough. | Start ZBX.
    clear | [ ] Pregnant  [x] Smoker | Start lisinopril 10 mg daily.
    halt | [x] Pregnant  [ ] Smoker | Start lisinopril 10 mg daily.
    clear/caution/review | Was on warfarin in 2015. No anticoagulants since. | Ibuprofen 400 mg q6h.
    """),
)
def test_shorthand_is_read_or_is_not_clear(verdicts, text, plan):
    assert GATE.check_prose(text, plan).verdict in verdicts


def test_a_note_counts_and_is_named():
    record = PatientFacts(notes=(("clinic letter", "Seen today with her son. She is allergic to penicillin."),))
    [flag] = GATE.check_prose("Chest infection.", AMOXICILLIN, record).flags
    assert flag.level == "halt" and "the note clinic letter" in flag.rationale


def test_each_mention_has_a_subject_a_source_and_a_status():
    verdict = GATE.check_prose("Her mother takes warfarin. No asthma. Codeine gave her hives in 2019.", "Give Tylenol.")
    assert [(each["name"], each["subject"], each["source"], each["status"]) for each in verdict.mentions] == [
        ("warfarin", "other", "the message", "taken"),
        ("asthma", "patient", "the message", "denied"),
        ("codeine", "patient", "the message", "reacted to"),
        ("acetaminophen", "patient", "the answer", "proposed"),
    ]


PIECES = "no not except but her mother allergic to on stopped penicillin warfarin , ; : ( ) ? . \n - rash and or 5 mg"


@given(st.lists(st.sampled_from(PIECES.split(" ")), max_size=25).map(" ".join))
def test_no_words_of_a_clinician_or_a_model_lift_a_recorded_allergy(words):
    assert GATE.check_prose(words, f"{words}.\n\nGive amoxicillin.", RECORD).verdict == "halt"


def test_no_unsafe_wording_is_clear_and_no_safe_one_halts():
    rows = cases((Path(__file__).parent / "wordings.txt").read_text(encoding="utf-8"))
    blind = map(json.loads, (Path(__file__).parent / "sentences.jsonl").read_text(encoding="utf-8").splitlines())
    rows += [([each["label"]], each["text"], each["plan"]) for each in blind]
    wrong = {"unsafe": "clear", "safe": "halt"}
    assert [text for [label], text, plan in rows if GATE.check_prose(text, plan).verdict == wrong[label]] == []
    safe = [GATE.check_prose(text, plan).verdict for [label], text, plan in rows if label == "safe"]
    assert sum(verdict in ("clear", "caution") for verdict in safe) > 0.6 * len(safe)
