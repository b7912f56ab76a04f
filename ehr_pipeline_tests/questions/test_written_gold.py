"""Golds as clinicians write them. Each is read as meant, or the message asks."""

import pytest

from ehr_pipeline.questions import own
from ehr_pipeline.workspace.errors import EhrError
from ehr_pipeline_tests.scoring.asking import misjudged

LAST = "What was her last value?"


def read(text, gold, **more):
    [entry] = own.checked([own.Entry("own.csv, line 2", {"question": text, "answer": gold} | more)])
    return own.question(entry, None)


@pytest.mark.parametrize(
    ("text", "gold", "form", "right", "wrong"),
    [
        ("When was she extubated?", "N/A", "date", "unanswerable ¦ N/A ¦ not recorded", "2020-01-01"),
        ("How long was she ventilated?", "n/a", "measurement", "unanswerable", "2 days"),
        ("Who referred her?", "Not documented.", "name", "not documented ¦ unknown", "Dr. Lee"),
        ("When was she extubated?", "N/A (never intubated)", "date", "unanswerable", "2020-01-01"),
        ("How many stents?", "NA", "number", "unanswerable", "0"),
        ("Which electrolyte was low?", "Na", "name", "Na", "unanswerable"),
        (LAST, "<0.01", "measurement", "<0.01 ¦ < 0.01 ng/mL ¦ less than .01 ¦ undetectable (<0.01)", "0.01 ¦ >0.01"),
        (LAST, "<0.01 ng/mL", "measurement", "below 0.01 ¦ <10 pg/mL", "<0.1 ¦ <0.01 mg/dL ¦ not <0.01 ¦ 0.005"),
        (LAST, ">60", "measurement", ">60 ¦ over 60 mL/min ¦ &gt;60", "60 ¦ <60 ¦ >90 ¦ 45 (normal >60)"),
        (LAST, "≥90", "measurement", ">=90 ¦ at least 90", "90 ¦ ≤90"),
        (LAST, "5.5%", "measurement", "5.5 ¦ 5.5 % ¦ 5.50 percent ¦ 5.52% ¦ 0.055", "5.6% ¦ 55% ¦ 0.55 ¦ <5.5%"),
        (LAST, "5,5 %", "measurement", "5.5%", "55%"),
        (LAST, "12%", "measurement", "12.3% ¦ 0.1231", "12.5% ¦ 13%"),
        ("How long was the stay?", "2.2 days", "measurement", "2.2 ¦ 2.2083 days ¦ 53 hours", "2.2 hours ¦ 2.3 ¦ 2"),
        ("How many days in ICU?", "3 days", "measurement", "3 ¦ 3.2 days ¦ 72 h", "4 days ¦ 3 weeks"),
        (LAST, "1 g", "measurement", "1000 mg ¦ 1g", "1.25 g ¦ 500 mg ¦ 1 mg"),
        (LAST, "38.5 °C", "measurement", "101.3 °F ¦ 38.5", "38.5 °F ¦ 38.7"),
        (LAST, "82kg", "measurement", "82.3 kg ¦ 181 lb", "82 lb ¦ 83"),
        (LAST, "0.05 µg/mL", "measurement", "0.05 mcg/mL", "0.5"),
        (LAST, "6.5", "number", "6.5 ¦ 6.54", "6.6 ¦ 6.55 ¦ 7"),
        (LAST, "7.0", "number", "7 ¦ 7.04", "7.1"),
        (LAST, "140", "number", "140 mmol/L", "140.4 ¦ 141"),
        (LAST, "1,250", "number", "1250", "1.25"),
        ("What is the ICD-9 code?", "427.3", "number", "427.3", "427.31"),
        ("What is her MRN?", "0048291", "number", "0048291", "48291"),
        ("How many admissions?", "3 admissions", "number", "3 ¦ three", "4"),
        ("How old is she?", "72 y/o", "number", "72 years", "71"),
        (LAST, "128/82", "name", "128/82 mmHg ¦ 128 over 82", "128/80"),
        ("Is she on a statin?", "Y", "label", "yes", "no"),
        ("Is she on a statin?", "No.", "label", "no", "yes"),
        ("What was she on?", "Levophed, Neo", "list", "norepinephrine; phenylephrine ¦ Neo and Levophed", "Levophed"),
        ("What was started?", "Vanc and Zosyn", "list", "vancomycin; piperacillin-tazobactam", "vancomycin"),
        ("What are her problems?", "HTN, CKD, gout", "list", "gout; hypertension; chronic kidney disease", "gout"),
        ("Which organisms grew?", "E. coli, Klebsiella", "list", "Klebsiella; E. coli", "E. coli"),
        ("What is she on?", "- aspirin\n- Lipitor", "list", "atorvastatin; aspirin", "aspirin"),
        ("Any allergies?", "NKDA", "list", "none ¦ no known allergies", "penicillin"),
        ("What grew?", "No growth", "name", "no growth", "E. coli"),
        ("Who is her doctor?", "Smith, John", "name", "Dr. John Smith", "John Jones"),
        ("Where was she seen?", "Brigham and Women's", "name", "Brigham and Women's", "Brigham"),
        ("What is the diagnosis?", "Pneumonia, unspecified", "name", "pneumonia", "asthma"),
        ("What is she on?", "24 HR Metformin 500 MG Extended Release Oral Tablet", "name", "metformin", "insulin"),
        ("When was it?", "Monday, March 4, 2019 08:30", "date", "2019-03-04", "2019-04-03"),
        ("Date of her last visit?", "14 Mar 2020", "date", "2020-03-14", "2020-03-15"),
        ("When was it?", "2020-03-14 (ED visit)", "date", "2020-03-14", "2020-03-15"),
        ("When was it?", "2019", "number", "2019", "2018"),
    ],
)
def test_a_gold_is_read_as_meant(text, gold, form, right, wrong):
    question = read(text, gold)
    assert (question.form, misjudged(question, right, wrong)) == (form, [])


@pytest.mark.parametrize(
    ("text", "gold"),
    [
        ("Why was lisinopril stopped?", "Hyperkalemia"),
        ("What about her metformin?", "Held for AKI; restarted on day 3"),
        ("Any bleeding?", "Yes - melena in 2019"),
        ("How did it end?", "She was discharged home on 2020-01-15."),
        ("What is the plan?", "Repeat the scan in six months, sooner if symptomatic."),
    ],
)
def test_a_sentence_is_for_the_judge(text, gold):
    assert (read(text, gold).form, read(text, gold).answer) == ("sentence", gold)


@pytest.mark.parametrize(
    ("text", "golds", "told"),
    [
        (LAST, "N/A ¦ not done", "needs a form"),
        (LAST, "- ¦ ? ¦ TBD ¦ #N/A ¦ #DIV/0! ¦ 1.23457E+11", "what Excel left"),
        ("When was it?", "43845 ¦ 10-May ¦ Jan-21 ¦ March 2021 ¦ 3/4/21 ¦ 2021-03", "no whole date"),
        (LAST, "3-5 days ¦ 120-130 ¦ ~5 ¦ about 5 days ¦ 500 mg BID ¦ 7.2% (2020-03-14) ¦ $1,200", "one plain value"),
        (LAST, "K 5.9 ¦ A1c: 7.2% ¦ Cr 2.1 mg/dL ¦ trop <0.01 ¦ Sepsis or shock", "one plain value"),
        ("What did she have?", "Sepsis, pneumonia", "a list or one name"),
        ("What did she have?", "Rising creatinine after contrast on day 2", "a name or a remark"),
        ("How many stents?", "None", "Write 0, no or unanswerable"),
    ],
)
def test_an_unclear_gold_is_asked_about(text, golds, told):
    for gold in golds.split(" ¦ "):
        with pytest.raises(EhrError, match=f"own.csv, line 2: .*{told}"):
            read(text, gold)


def test_a_form_settles_what_is_unclear():
    assert read(LAST, "Sepsis, pneumonia", form="list").answer == ["Sepsis", "pneumonia"]
    assert read(LAST, "Sepsis, pneumonia", form="name").answer == "Sepsis, pneumonia"
    assert read(LAST, "N/A", form="number").answer is None
    assert not misjudged(read(LAST, "5.5%", form="number"), "5.5", "5.7")
    assert not misjudged(read(LAST, "2.2 days", form="name"), "2.21", "2.3")


def test_a_measurement_has_a_tolerance_in_its_own_unit():
    assert not misjudged(read(LAST, "2 days", tolerance="0.5 days"), "2.4 ¦ 40 hours", "2.6")
    assert not misjudged(read(LAST, "200 mg", tolerance="10%"), "0.21 g", "225 mg")
    for gold, tolerance in (("5.5%", "1%"), ("2 days", "1 hour")):
        with pytest.raises(EhrError, match="is unclear"):
            read(LAST, gold, tolerance=tolerance)
