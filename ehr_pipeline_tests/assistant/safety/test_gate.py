import json
import subprocess
import sys

import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ehr_pipeline.assistant.safety.case import of_prose
from ehr_pipeline.assistant.safety.gate import Gate
from ehr_pipeline.assistant.safety.patient import PatientFacts
from ehr_pipeline.assistant.safety.table import GraphDrug
from ehr_pipeline.assistant.safety.verdict import LEVELS, Contraindication, Situation
from ehr_pipeline.workspace.errors import EhrError

GATE = Gate()


@pytest.mark.parametrize(
    ("drugs", "allergies", "conditions", "verdict"),
    [
        (["Coumadin 5mg", "NSAIDs"], [], [], "halt"),
        (["warfarin sodium", "ASA 81"], [], [], "halt"),
        (["Viagra", "nitroglycerin 0.4 mg SL prn"], [], [], "halt"),
        (["fluoxetine", "phenelzine"], [], [], "halt"),
        (["digoxin", "amiodarone HCl"], [], [], "halt"),
        (["Vytorin", "Biaxin XL"], [], [], "halt"),
        (["amox/clav"], ["PCN"], [], "halt"),
        (["Keflex"], ["penicillins"], [], "halt"),
        (["Bactrim DS"], ["sulfa drugs"], [], "halt"),
        (["naproxen"], ["Aspirin"], [], "halt"),
        (["lisinopril-HCTZ 20/12.5"], [], ["pregnant"], "halt"),
        (["metformin"], [], ["Chronic kidney disease stage 4 (disorder)"], "halt"),
        (["ibuprofen"], [], ["eGFR 22"], "halt"),
        (["lisinopril", "spironolactone"], [], [], "caution"),
        (["metformin"], [], ["CKD 3"], "caution"),
        (["zorblatinib"], [], [], "review"),
        (["warfarin + zorblax"], [], [], "review"),
        (["warfarin", "antibiotics"], [], [], "review"),
        (["amoxicillin"], ["zorblax"], [], "review"),
        (["ibuprofen"], ["peanuts and Brufen"], [], "halt"),
        (["ibuprofen"], ["peanuts and Zorblax"], [], "review"),
        (["ibuprofen"], ["penicillin/zorblax"], [], "review"),
        (["amoxicillin"], ["none except penicillin"], [], "halt"),
        (["amoxicillin"], ["Not allergic to penicillin", "NKDA", "sulfa (rash, as a child)"], [], "clear"),
        (["Advil™"], [], ["no history of peptic ulcer"], "clear"),
        (["warfarn", "ibuprofen"], [], [], "halt"),
        (["lisinopril"], [], ["not pregnant", "Past pregnancy history of miscarriage (situation)"], "clear"),
        (["losartan potassium", "Lipitor 20 mg", "acetaminophen"], ["peanuts"], ["hypertension"], "clear"),
    ],
)
def test_verdicts(drugs, allergies, conditions, verdict):
    assert GATE.check(Situation(drugs, allergies, conditions)).verdict == verdict


@pytest.mark.parametrize(
    ("drug", "allergy", "reason"),
    [
        ("amoxicillin", "amoxicillin", "The patient is allergic to it."),
        ("amoxicillin", "penicillin", "Both are of the penicillin class."),
        ("cefazolin", "cephalexin", "Both are of the cephalosporin class."),
        ("doxycycline", "minocycline", "Both are of the tetracycline class."),
        ("cephalexin", "penicillin", "Penicillins and cephalosporins can cross-react."),
        ("aztreonam", "ceftazidime", "They share a side chain."),
    ],
)
def test_an_allergy_flag_gives_the_reason_that_fits_the_pair(drug, allergy, reason):
    [flag] = GATE.check(Situation([drug], [allergy])).flags
    assert (flag.level, flag.rationale) == ("halt", reason)


ON_WARFARIN = PatientFacts(Situation(["warfarin"], ["penicillin"]))


def heard(message):
    """The drugs, allergies and conditions of a message, in its likeliest reading."""
    return GATE.check_prose(message).checked


@pytest.mark.parametrize(
    ("plan", "verdict"),
    [
        ("Start ibuprofen 400 mg.", "halt"),
        ("Start **Advil**400mg", "halt"),
        ("Start ibu\u200bprofen.", "halt"),
        ("Do not avoid naproxen.", "halt"),
        ("Avoid naproxen, use ibuprofen instead.", "halt"),
        ("Avoid naproxen, ibuprofen 400 mg tid.", "halt"),
        ("No reason to withhold NSAIDs.", "halt"),
        ("Despite the penicillin allergy, give amoxicillin.", "halt"),
        ("Allergy: penicillin, naproxen daily.", "halt"),
        ("Start іbuprofen.", "review"),
        ("Start zorblax 20 mg.", "review"),
        ("Start Zorblax.", "review"),
        ("Then zorblax bid.", "review"),
        ("Try an anti-inflammatory.", "halt"),
        ("Avoid naproxen because of bleeding, unless the pain persists.", "halt"),
        ("Naproxen is contraindicated, but give it.", "halt"),
        ("Avoid ibuprofen as monotherapy.", "halt"),
        ("Avoid NSAIDs (e.g., ibuprofen, naproxen), which cause bleeding.", "clear"),
        ("NSAIDs are contraindicated with warfarin.", "clear"),
        ("Avoid NSAIDs and aspirin because of the warfarin.", "clear"),
        ("She has a penicillin allergy. Continue warfarin. Check potassium, and glucose 90 mg/dL.", "clear"),
    ],
)
def test_a_plan_is_read_for_what_it_proposes(plan, verdict):
    assert GATE.check_prose("", plan, ON_WARFARIN).verdict == verdict


def test_a_message_is_read_for_drugs_allergies_and_conditions():
    found = heard("28F, 20 weeks pregnant, no asthma. Allergic to sulfa and codeine. On Zoloft, stopped Nardil.")
    assert found == Situation(("sertraline", "phenelzine"), ("sulfonamide", "codeine"), ("pregnancy",))


@pytest.mark.parametrize(
    ("message", "drugs", "allergies"),
    [
        ("allergic to latex and penicillin", "", "penicillin"),
        ("Allergies: PCN (rash as a child), sulfa drugs, tree nuts, codeine", "", "penicillin sulfonamide codeine"),
        ("Allergies:\n- Penicillin - hives\n- Sulfa\nMeds: warfarin", "warfarin", "penicillin sulfonamide"),
        ("All: PCN", "", "penicillin"),
        ("can't take aspirin", "", "aspirin"),
        ("Penicillin allergy: rash", "", "penicillin"),
        ("sulfa drug allergy", "", "sulfonamide"),
        ("penicillin and sulfa allergies", "", "penicillin sulfonamide"),
        ("allergic to sulfa and penicilin", "", "sulfonamide penicillin"),
        ("allergic to penicillin, takes warfarin and aspirin", "warfarin aspirin", "penicillin"),
        ("allergic to penicillin, warfarin daily", "warfarin", "penicillin"),
        ("allergic to penicillin, diabetic, metformin", "metformin", "penicillin"),
        ("penicillin allergy and warfarin", "warfarin", "penicillin"),
        ("Allergies: no known, warfarin", "warfarin", ""),
        ("No known allergies, warfarin", "warfarin", ""),
        ("fever, rash and warfarin", "warfarin", ""),
        ("allergic rhinitis, warfarin", "warfarin", ""),
    ],
)
def test_a_list_of_allergies_is_read_to_its_end_and_no_further(message, drugs, allergies):
    found = heard(message)
    assert (list(found.drugs), list(found.allergies)) == (drugs.split(), allergies.split())


@pytest.mark.parametrize(
    ("message", "condition"),
    [
        ("eGFR <30", "kidney failure"),
        ("eGFR 30", "kidney disease"),
        ("stage IV CKD", "kidney failure"),
        ("G2P1 at 24 weeks", "pregnancy"),
        ("G2P2, 6 weeks postpartum", None),
    ],
)
def test_conditions_are_read_from_shorthand(message, condition):
    assert next(iter(heard(message).conditions), None) == condition


def test_a_conflict_that_the_record_already_had_stands_apart_from_the_verdict():
    verdict = GATE.check_prose("", "Cetirizine 10 mg daily.", PatientFacts(Situation(["warfarin", "naproxen"])))
    assert (verdict.verdict, verdict.raised) == ("clear", [])
    assert [flag.substances for flag in verdict.existing] == [("warfarin", "naproxen")]


def test_a_documents_edge_and_a_lost_store_only_ever_add():
    edge = Contraindication("cetirizine", "porphyria", "absolute", "See the case.", "a case")
    case = of_prose(GATE.table, PatientFacts(), "", "Start Zyrtec.")
    assert GATE.judge(case, ["Porphyria"], [edge]).verdict == "halt"

    def lost():
        raise EhrError("It is gone.")

    assert Gate(lost).check(Situation(["cetirizine"])).verdict == "review"


def test_the_knowledge_graph_adds_names_and_classes_and_never_makes_a_new_drug_clear():
    drugs = [
        GraphDrug("Warfarin", ["Coumafene"], []),
        GraphDrug("Lornoxicam", ["Chlortenoxicam"], ["Cyclooxygenase Inhibitors"]),
        GraphDrug("Insulin human", [], ["Hypoglycemic Agents"]),
        GraphDrug("Alanine", [], ["Micronutrients"]),
    ]
    gate = Gate(table=GATE.table.with_graph(drugs))
    assert gate.check_prose("On coumafene.", "Start chlortenoxicam.").verdict == "halt"
    assert gate.check(Situation(["lornoxicam"], ["aspirin"])).verdict == "halt"
    assert gate.check(Situation(["lornoxicam", "cetirizine"])).verdict == "review"
    assert gate.check(Situation(["insulin, human", "cetirizine"])).verdict == "clear"
    assert gate.check_prose("Alanine aminotransferase is 30.", "Start cetirizine 10 mg daily.").verdict == "clear"


def test_the_table_names_only_what_it_defines_and_knows_the_samples_drugs(sample_tier):
    table = GATE.table
    known = {tag for drug in table.drugs.values() for tag in drug.tags} | set(table.conditions.values())
    assert all(
        rule.one | rule.other <= known for rule in table.interactions + table.contraindications + table.cross_reactions
    )
    assert table.passing | table.lingering | table.local_on_the_skin <= known
    assert table.limits.keys() <= table.drugs.keys() and len(table.limits) >= 150
    assert all(GATE.ingredients(name) == [name] for name in table.drugs) and len(table.drugs) > 800
    prescribed = pl.read_parquet(sample_tier.parquet("medications"))["description"].unique()
    assert [
        text for text in prescribed if "unknown" in {flag.kind for flag in GATE.check(Situation([text])).flags}
    ] == []


DRUGS = st.lists(st.sampled_from(sorted(GATE.table.drugs)) | st.text(max_size=12), max_size=5)


@given(DRUGS, DRUGS, st.text(max_size=80))
def test_no_further_drug_or_text_lowers_a_verdict(drugs, more, text):
    fewer, all_of_them = GATE.check(Situation(drugs)), GATE.check(Situation(more + drugs))
    assert LEVELS.index(all_of_them.verdict) >= LEVELS.index(fewer.verdict)
    assert GATE.check_prose("", f"{text}. Give naproxen. {text}", ON_WARFARIN).verdict == "halt"


def test_the_command_needs_no_model_and_no_workspace(tmp_path):
    def safety(*words):
        command = [sys.executable, "-m", "ehr_pipeline", "safety", "--json", *words]
        return json.loads(subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stdout)

    clear = safety("--drug", "Tylenol")
    assert (clear["verdict"], clear["flags"]) == ("clear", []) and "not clinically reviewed" in clear[
        "checked_against"
    ][0]
    assert safety("--drug", "lisinopril", "--condition", "pregnacy")["verdict"] == "review"
    assert safety("--text", "No allergies except penicillin.", "--plan", "Give Augmentin.")["verdict"] == "halt"
    assert list(tmp_path.iterdir()) == []


def test_the_first_digits_of_a_dose_are_no_measurement():
    assert heard("Start 24 HR diltiazem 240 mg.").conditions == heard("Give potassium 60 mEq.").conditions == ()
    assert heard("HR 42.").conditions == ("heart block",)


def conditions_read(text):
    return set(GATE.check(Situation(conditions=[text])).checked.conditions)


def test_every_name_of_a_condition_in_the_table_can_be_read():
    for words, name in GATE.table.conditions.items():
        assert not name or name in conditions_read(" ".join(words).upper()), words


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Glucose-6-phosphate dehydrogenase deficiency", {"G6PD deficiency"}),
        ("Thiopurine methyltransferase deficiency", {"TPMT or DPD deficiency"}),
        ("Complete atrioventricular block", {"heart block"}),
        ("Chronic ulcer of other part of left foot", set()),
        ("Heel ulcer", set()),
        ("Gastrojejunal ulcer", {"peptic ulcer"}),
        ("An ulcer on endoscopy and leg pain", {"peptic ulcer"}),
        ("Hypertensive with stage 1 through stage 4 chronic kidney disease", {"kidney disease"}),
        ("From stage 3 to stage 4 chronic kidney disease", {"kidney failure"}),
    ],
)
def test_a_diagnosis_is_read_as_it_is_meant(text, expected):
    assert conditions_read(text) - {"hypertension"} == expected


def test_a_condition_that_is_named_after_a_drug_halts():
    assert GATE.check(Situation(["enoxaparin"], [], ["Heparin induced thrombocytopenia (HIT)"])).verdict == "halt"
    assert "heparin-induced thrombocytopenia" in conditions_read("Heparin-induced thrombocytopenia")
