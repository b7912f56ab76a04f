"""Doses, results and age, in a plan's prose and in orders. The cases are model-labelled."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.orders import Order, regimens, times_a_day
from ehr_pipeline.assistant.safety.verdict import LEVELS
from ehr_pipeline_tests.assistant.safety.test_reading import cases

GATE = Gate()


@pytest.mark.parametrize(
    ("verdicts", "text", "plan"),
    cases(r"""
    halt | | Acetaminophen 1,500 mg every 4 hours.
    halt | | Give 9 g of acetaminophen a day.
    halt | | Tylenol 500 mg, 3 tablets q4h.
    halt | | Acetaminophen 1 g q4-6h prn.
    clear | | Acetaminophen 1 g q4-6h prn, max 4 g/day.
    clear | | Acetaminophen 500–1,000 mg up to three times daily (maximum 3 g/day).
    clear | | Use acetaminophen up to 3 g a day.
    halt | | Methotrexate 25 mg daily.
    halt | | Methotrexate 2.5 mg twice weekly.
    clear | | Methotrexate 15 mg once weekly with daily folic acid 1 mg daily.
    halt | | Alendronate 70 mg daily.
    clear | | Alendronate 70 mg every Monday.
    clear | | Alendronate 10 mg daily.
    halt | | Semaglutide 1 mg SC daily.
    clear | | Semaglutide 7 mg PO daily.
    halt | | Levothyroxine 100 mg daily.
    clear | | Levothyroxine 0.1 mg daily.
    halt | | Amoxicillin 500 mcg tid.
    halt | | Morphine 60 mg IV once.
    clear | | Augmentin 875/125 mg b.i.d.
    clear | | Trimethoprim-sulfamethoxazole 160/800 mg twice daily.
    clear | | Clopidogrel 300 mg once, then 75 mg daily.
    halt | | Clopidogrel 300 mg daily.
    clear | | Metformin 1000 mg twice daily with meals.
    review | | Tylenol 1 g q6h. Percocet 5/325 mg q6h.
    review | | Spironolactone 200 mg daily.
    caution | | Start amoxicillin.
    caution | | Start amoxicillin 500 mg.
    caution | | Start tolterodine 2 mg bid.
    caution | | Start heparin 18 units/kg/h.
    halt | eGFR 40 | Metformin 1000 mg bid.
    caution | eGFR 40 | Metformin 500 mg bid.
    halt | eGFR 18 | Valacyclovir 1 g tid.
    halt | K 5.2 | Spironolactone 25 mg daily.
    clear | K 4.2 | Spironolactone 25 mg daily.
    halt | 4-year-old, weighs 16 kg. | Acetaminophen 500 mg q6h.
    clear | 4-year-old, weighs 16 kg. | Acetaminophen 15 mg/kg q6h.
    clear | 4-year-old, 16 kg. | Amoxicillin 90 mg/kg/day in 2 divided doses.
    review | 4-year-old. | Acetaminophen 240 mg q6h.
    halt | 1-year-old, 10 kg. | Promethazine 5 mg once.
    halt | 82F, anxious. | Diazepam 10 mg tid.
    caution | 82F, anxious. | Diazepam 2 mg at night.
    clear | 42F, anxious. | Diazepam 2 mg at night.
    review | 93F, anxious. | Diazepam 10 mg at night.
    review | 93F, anxious. | Diazepam 10 mg.
    review | 93F, awake. | Zolpidem 10 mg once.
    review | eGFR 12 | Gabapentin 1200 mg once.
    halt | On warfarin. | Ibuprofen gel caps 400 mg tid.
    caution | On warfarin. | Ibuprofen gel 50 mg tid.
    halt | Can I give acetaminophen? | Yes. 2 g every 4 hours.
    """),
)
def test_a_dose_is_checked_against_the_drug_and_the_patient(verdicts, text, plan):
    verdict = GATE.check_prose(text, plan)
    assert verdict.verdict in verdicts, verdict.flags


@pytest.mark.parametrize(
    ("text", "times"),
    [
        ("once daily", 1),
        ("3 times a day", 3),
        ("every 6 to 8 hours as needed", 4),
        ("8-hourly", 3),
        ("every other day", 0.5),
        ("every 2 weeks", 1 / 14),
        ("once a week", 1 / 7),
        ("single dose", 0),
        ("for 7 days", None),
    ],
)
def test_a_frequency_is_read_as_times_a_day(text, times):
    assert times_a_day(text) == pytest.approx(times)


@given(st.sampled_from(sorted(GATE.table.limits)), st.integers(1, 4), st.floats(1.1, 50))
def test_more_than_a_days_limit_always_halts(drug, times, excess):
    limits = GATE.table.limits[drug]
    plan = f"Start {drug} {limits.day * excess / times:.3f} {limits.unit} {times} times a day."
    assert GATE.check_prose("", plan).verdict == LEVELS[-1]


PIECES = "0 5 1,000 .5 / - mg g kg day max every x times then ( ) tablets divided q"


@given(st.lists(st.sampled_from(PIECES.split())))
def test_any_directions_can_be_read(words):
    text = " ".join(words)
    assert all(size >= 0 for step in regimens(Order("start", "drug", text, text)) for size in step.amounts)
