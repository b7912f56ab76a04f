"""Clinicians' words find the right patients.

The expected patients are counted by DuckDB in the published files, from codes and patterns that are written here and
that the tools never see.
"""

import re

import duckdb
import pytest

from ehr_pipeline.records.export import sample_folder
from ehr_pipeline.terminology.hierarchy import Ancestor
from ehr_pipeline.terminology.lexicon import load
from ehr_pipeline.tools.terms import Concept, Vocabulary
from ehr_pipeline_tests.conftest import SHARED
from ehr_pipeline_tests.tools.conftest import caller, column

LUNG, COLON = "254637007 424132000", "363406005 109838007 93761005"
CONDITIONS = {
    "cancer, Cancers, malignancy": f"{LUNG} {COLON} 254837009 399068003 94503003 93143009",
    "lung cancer, lung CA, cancer of lung": LUNG,
    "colon cancer, bowel cancer": COLON,
    "stroke, CVA, a stroke": "230690007",
    "CHF, heart failure, HF": "88805009 84114007",
    "CKD, chronic kidney disease, chronic renal disease": "431855005 431856006 433144002 431857002 46177005",
    "CKD stage 3, CKD3, stage III CKD": "433144002",
    "HTN, htn, high blood pressure": "59621000",
    "afib, AFib, a-fib, AF": "49436004",
    "heart attack, MI": "22298006 401303003 401314000 129574000",
    "STEMI": "401303003",
    "T2DM, type II diabetes": "44054006",
    "diabetes, DM, diabetics": "44054006 427089005",
    "COPD": "185086009 87433001",
    "UTI": "307426000 45816000",
    "blood clots, VTE": "132281000119108 706870000",
    "gout": "90560007",
    "COVID, covid-19": "840539006",
    "anaemia": "271737000",
    "dementia": "26929004 230265002",
    "broken ankle": "16114001",
    "acid reflux, GERD": "235595009",
}
DRUGS = {
    "statin, statins, a statin, statin therapy": "vastatin",
    "Coumadin, coumadin 5mg, Jantoven": "warfarin",
    "blood thinner, anticoagulants": "warfarin|heparin|enoxaparin|bivalirudin",
    "ACE inhibitor, ACEi": "pril ",
    "ARB": "sartan",
    "beta blocker, beta-blockers": "(metopro|proprano|carvedi|labeta)lol",
    "water pill, diuretic": "furosemide|thiazide|spironolactone",
    "Lipitor": "atorvastatin",
    "Tylenol": r"^acetaminophen \d+ mg oral",
    "paracetamol": "acetaminophen",
    "Augmentin": "clavulanate",
    "HCTZ": "hydrochlorothiazide",
    "SSRI": "sertraline|fluoxetine|escitalopram",
    "opioids, narcotic": "codone|codeine|fentan|morphine|meperidine|tramadol",
    "diabetes medication, medicine for diabetes": "metformin|insulin|liraglutide",
    "Fosamax": "alendronic",
    "Mirena": "mirena",
}


def patients_in(table, test, value):
    [path] = sample_folder().glob(f"{table}.csv*")
    query = f"SELECT DISTINCT patient FROM read_csv($1, all_varchar = true) WHERE {test} ORDER BY 1"
    with duckdb.connect() as db:
        return [patient for (patient,) in db.execute(query, [str(path), value]).fetchall()]


def misses(call, argument, table, expected):
    """The terms that do not find exactly the expected patients. A reply lists the first hundred."""
    wrong = []
    for terms, wanted in table.items():
        patients = expected(wanted)
        assert patients, terms
        for term in terms.split(", "):
            found = call("find_cohort", **{argument: [term]})
            if (found["cohort_size"], column(found["patients"], "id")) != (len(patients), patients[:100]):
                wrong.append(term)
    return wrong


def test_words_for_conditions_find_the_patients_with_their_codes(sample_stores):
    def expected(codes):
        return patients_in("conditions", "list_contains($2, code)", codes.split())

    assert misses(caller(sample_stores), "conditions", CONDITIONS, expected) == []


def test_words_for_drugs_find_the_patients_with_their_products(sample_stores):
    def expected(pattern):
        return patients_in("medications", "regexp_matches(description, $2, 'i')", pattern)

    assert misses(caller(sample_stores), "medications", DRUGS, expected) == []


def test_a_reply_says_what_the_term_was_taken_for_and_what_was_left_out(sample_stores):
    def matched(**criteria):
        return caller(sample_stores)("count_cohort", **criteria)["matched"][0]

    brand = matched(medications=["Coumadin"])
    assert (brand["means"], column(brand["concepts"], "code")) == ("warfarin", ["855332"])
    assert "timolol" in str(matched(medications=["beta blocker"])["near"])
    assert "Suspected lung cancer" in str(matched(conditions=["lung cancer"])["near"])
    absent = matched(medications=["Eliquis"])
    assert (absent["means"], absent["concepts"]) == ("apixaban", []) and "No medication" in absent["note"]


@pytest.mark.parametrize("term", ["84114007", "Heart failure (disorder)", '"heart failure"'])
def test_a_code_or_an_exact_name_is_not_widened(sample_stores, term):
    [matched] = caller(sample_stores)("count_cohort", conditions=[term])["matched"]
    assert column(matched["concepts"], "code") == ["84114007"]


def test_a_patient_on_warfarin_is_found_to_be_on_coumadin(call):
    assert column(call("get_medications", patient_id="p-ben", name="Coumadin")["medications"], "code") == ["855332"]
    assert call("get_medications", patient_id="p-ada", name="Coumadin")["medications"] == []
    order = call("get_temporal_relation", patient_id="p-ben", event_a="afib", event_b="blood thinner")
    assert (order["a"]["code"], order["b"]["code"]) == ("49436004", "855332")


@pytest.mark.parametrize(
    ("kind", "term", "used", "not_used"),
    [
        ("condition", "stroke", "Cerebral infarction", "Heat stroke; Family history of stroke; Mini-stroke"),
        ("condition", "diabetes", "Type 1 diabetes mellitus; T2DM", "Diabetes insipidus; Gestational diabetes"),
        ("condition", "hypertension", "HTN", "Pulmonary hypertension; Portal hypertension"),
        ("condition", "cancer", "Melanoma of back", "Benign neoplasm of skin; Screening for cancer"),
        ("condition", "small cell lung cancer", "Small cell carcinoma of lung", "Non-small cell lung cancer"),
        ("condition", "MS", "Multiple sclerosis", "Mitral stenosis; MS flare ruled out"),
        ("condition", "hepatitis A", "Acute hepatitis A", "Hepatitis B"),
        ("condition", "septic shock", "Septic shock; Severe sepsis with septic shock", "Sepsis without septic shock"),
        ("condition", "pleural effusion", "Pleural effusion; Malignant pleural effusion", "Pericardial effusion"),
        ("condition", "bleeding", "Polyp without abscess with bleeding", "Polyp (without mention of bleeding)"),
        ("condition", "migraine without aura", "Migraine without aura", "Migraine with aura"),
        ("condition", "bacteremia", "Gram-negative bacteremia", "Bacteremia ruled out; Negative for bacteremia"),
        ("procedure", "colonoscopy", "Colonoscopy; Colonoscopy with biopsy", "Referral for colonoscopy"),
        ("medication", "docusate sodium", "Docusate; Docusate Sodium", "Docusate Calcium"),
        ("medication", "metoprolol tartrate", "Metoprolol Tartrate", "Metoprolol; Metoprolol Succinate"),
        (
            "medication",
            "acetaminophen 325 mg tablet",
            "Acetaminophen 325 MG Tablet; Acetaminophen 325 MG Oral Tablet [Tylenol]; Tylenol 325 mg tablet",
            "Acetaminophen 325 MG / Oxycodone 5 MG Tablet; Acetaminophen 500 MG Tablet",
        ),
        ("medication", "statin", "Lipitor 20mg", "Nystatin; Imipenem / cilastatin"),
        ("medication", "warfarin", "COUMADIN 2 MG", "Heparin"),
        ("medication", "anticoagulant", "Heparin", "Heparin Flush; Aspirin"),
        ("medication", "Lantus", "Insulin Glargine", "Insulin Lispro; Insulin"),
        ("medication", "Toprol XL", "Metoprolol Succinate", "Metoprolol Tartrate"),
        ("medication", "potassium", "Potassium Chloride", "Losartan Potassium"),
        ("medication", "pen VK", "Penicillin V Potassium", "Penicillin G Potassium"),
        ("medication", "penicillins", "Amoxicillin; Penicillin G", "Cefazolin"),
        ("observation", "blood sugar", "Glucose (Blood)", "Glucose (Urine)"),
        ("procedure", "echo", "Transthoracic echocardiography", "Referral for echocardiography"),
    ],
)
def test_a_word_does_not_find_what_only_looks_like_it(kind, term, used, not_used):
    concepts = [Concept(kind, "text", name.lower(), name) for name in f"{used}; {not_used}".split("; ")]
    assert {each.description for each in Vocabulary(kind, concepts).match(term).concepts} == set(used.split("; "))


ICD = {
    "ICD10CM|E7800": "Pure hypercholesterolemia, unspecified",
    "ICD10CM|E87.1": "Hypo-osmolality and hyponatremia",
    "ICD9CM|2767": "Hyperpotassemia",
    "ICD9CM|7291": "Myalgia and myositis, unspecified",
    "ICD10CM|K264": "Chronic or unspecified duodenal ulcer with hemorrhage",
    "ICD10CM|K5730": "Diverticulosis of large intestine without perforation or abscess without bleeding",
    "ICD9CM|56212": "Diverticulosis of colon with hemorrhage",
    "ICD9CM|5789": "Hemorrhage of gastrointestinal tract, unspecified",
}


@pytest.mark.parametrize(
    ("term", "codes"),
    [
        ("metabolic disorder", "E7800 E87.1 2767"),
        ("diverticular disease of the intestine", "K5730 56212"),
        ("GI bleed", "K264 56212 5789"),
        ("upper GI bleed", "K264"),
        ("E87", "E87.1"),
        ("ICD-9 578", "5789"),
        ("fibromyalgia", ""),  # which is what CMS maps 729.1 to
        ("metabolic disorder, unspecified", ""),
        ("fluid", ""),  # which is only one word of a heading
    ],
)
def test_a_heading_or_a_category_of_icd_finds_what_stands_under_it_in_both_versions(term, codes):
    concepts = [Concept("condition", *key.split("|"), name) for key, name in ICD.items()]
    assert {each.code for each in Vocabulary("condition", concepts).match(term).concepts} == set(codes.split())


def test_ancestors_that_an_export_gives_count_by_their_titles_and_codes():
    above = (Ancestor("SNOMED", "73211009", "Sugar disease"), Ancestor("SNOMED", "1", "Disorder of endocrine system"))
    concepts = [Concept("condition", "SNOMED", name, name, (), above) for name in ("MODY", "Gestational diabetes")]
    vocabulary = Vocabulary("condition", concepts)
    assert vocabulary.match("diabetes").keys == ["SNOMED|MODY"]
    assert len(vocabulary.match("endocrine system disease").keys) == 2


def test_own_terms_reach_names_classes_and_codes(tmp_path):
    rows = ["Waran,warfarin,", "thinners,DOAC; X1,drug", "statin,statin; red yeast rice,", "cancer,leukemia,"]
    (tmp_path / "terms.csv").write_text("\n".join(["term,means,kind", *rows]))
    terms = load([tmp_path / "terms.csv"])
    names = ["Warfarin 5 MG", "Waran 3 MG", "Apixaban", "Study drug", "Red yeast rice", "Simvastatin"]
    codes = ["1", "2", "3", "X1", "5", "6"]
    drugs = Vocabulary(
        "medication", [Concept("medication", "RxNorm", *each) for each in zip(codes, names, strict=True)]
    )
    for term, wanted in {
        "waran": "1 2",
        "Waran 5 mg": "1",
        "anticoagulant": "1 2 3",
        "Thinners": "3 X1",
        "statins": "5 6",
    }.items():
        assert sorted(each.code for each in drugs.match(term, terms).concepts) == wanted.split(), term
    assert drugs.match("thinners", terms).told()["means"] == "DOAC; X1"
    assert drugs.match("anticoagulant").keys == ["RxNorm|3", "RxNorm|1"]  # without the file


@pytest.mark.skipif(not (SHARED / "mimic-iv-demo").is_dir(), reason="the data is absent")
def test_on_a_hospitals_icd_codes_the_words_agree_with_the_codes_titles():
    """The tools go by code here, so the count goes by title."""
    titles = {
        "afib": "^(?!.*history).*atrial fibrillation",
        "CHF": "^(?!.*without heart failure).*heart failure",
        "CKD": "chronic kidney disease|end stage renal",
        "HTN": "essential.*hypertension|^hypertensive",
        "stroke": "^cerebral infarction|with cerebral infarction|^(nontraumatic )?(subarachnoid|intracerebral) "
        "hemorrhage(?! following injury)",
        "cancer": "^(?!.*(history|screening)).*(malignant neo|malignant neuro|secondary neuro|leukemia|lymphoma|myeloma"
        "|hodgkin|melanoma|cell carcinoma|malignant carcinoid)",
        "septic shock": "^septic shock|with septic shock",
        "GI bleed": "(ulcer|varices|diverticul).* with (hemorrhage|bleeding)|melena|blood in stool"
        "|hemorrhage of (anus|rectum|gastro)|gastrointestinal hemorrhage",
        "AKI": "^acute kidney failure",
        "DM": "^(type [12] |secondary |other specified |drug or chemical induced )?diabetes (mellitus|with)",
    }
    folder = SHARED / "mimic-iv-demo/hosp"
    with duckdb.connect() as db:
        rows = db.execute(
            """SELECT icd_code, long_title, 'ICD' || icd_version || 'CM', list(subject_id)
               FROM read_csv($1) a JOIN read_csv($2) b USING (icd_code, icd_version) GROUP BY ALL""",
            [str(folder / "diagnoses_icd.csv.gz"), str(folder / "d_icd_diagnoses.csv.gz")],
        ).fetchall()
    patients = {Concept("condition", system, code, title): ids for code, title, system, ids in rows}
    vocabulary = Vocabulary("condition", patients)
    for term, pattern in titles.items():
        by_title = {each for c, ids in patients.items() if re.search(pattern, c.description, re.I) for each in ids}
        assert by_title and {each for c in vocabulary.match(term).concepts for each in patients[c]} == by_title, term
