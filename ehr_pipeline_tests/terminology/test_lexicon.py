"""The terminology by itself, as the gate and the scorer ask it, and the user's files."""

import re
from collections import Counter

import pytest

from ehr_pipeline.terminology import data, groups
from ehr_pipeline.terminology.lexicon import load, same_names
from ehr_pipeline.terminology.meaning import Meaning
from ehr_pipeline.terminology.words import listed, word_set
from ehr_pipeline.workspace.errors import EhrError

OWN = "term,means\nWaran,warfarin\nsugar pills,metformin; sulfonylurea\nZuckerkrankheit,diabetes\n"
IN_GERMAN_EXCEL = (
    'Term;Means;Comment\nZuckerkrankheit;diabetes;ü\nWaran ;warfarin;\n\nsugar pills;"metformin; sulfonylurea";\n'
)
FIELDS = {"same", "words", "only_words", "for", "kinds", "not", "near", "codes", "any_route"}


def own(tmp_path, text, encoding="utf-8"):
    (tmp_path / "terms.csv").write_bytes(text.encode(encoding))
    return load([tmp_path / "terms.csv"])


@pytest.mark.parametrize("kind", groups.KINDS)
def test_the_built_in_files_are_well_formed_and_give_a_word_one_meaning(kind):
    assert {field for entry in groups.written(kind).values() for field in entry} <= FIELDS
    written = [groups.built_in(kind)[name] for name in groups.written(kind)]
    uses = Counter(name for group in written for name in set(map(word_set, group.names)))
    assert [name for name, count in uses.items() if count > 1] == []
    for group in written:
        assert group.codes.keys() <= {"SNOMED", "ICD9", "ICD10"}
        for pattern in (*group.codes.get("ICD9", ()), *group.codes.get("ICD10", ())):
            assert re.fullmatch(r"[A-Z\d?]+(-[A-Z\d]+)?", pattern)
            assert len(set(map(len, pattern.split("-")))) == 1, pattern


@pytest.mark.parametrize("kind", groups.KINDS)
def test_a_synonym_that_holds_anywhere_is_not_written_again_in_an_entry(kind):
    anywhere = data.table("words")["same"]
    for name, entry in groups.written(kind).items():
        own = [name, *listed(entry.get("same", "")), *listed(entry.get("words", ""))]
        assert [word for word in own[1:] if anywhere.get(word) in own] == []


def test_names_give_ingredients_classes_and_conditions():
    terms = load()
    assert terms.drug_names()["Coumadin"] == ("warfarin",)
    assert set(terms.drug_names()["Percocet"]) == {"oxycodone", "acetaminophen"}
    classes = terms.drug_classes()
    assert {"warfarin", "apixaban"} <= classes["blood thinner"] and "aspirin" not in classes["blood thinner"]
    assert "enoxaparin" in classes["LMWH"] and "heparin" not in classes["LMWH"]
    assert "blood pressure" not in classes and "lisinopril" in classes["blood pressure pill"]
    assert terms.condition_names()["afib"] == "atrial fibrillation"


def groups_covering(terms, name):
    """The names of the built-in conditions that cover a recorded name."""
    recorded = terms.recorded(name, "condition")
    every = groups.built_in("condition").values()
    return {group.name for group in every if Meaning("condition", (group,)).covers(recorded)}


@pytest.mark.parametrize(
    ("name", "has", "lacks"),
    [
        ("Chronic kidney disease stage 4 (disorder)", "chronic kidney disease", "kidney failure"),
        ("CVA", "stroke", "heart disease"),
        ("Acute non-ST segment elevation myocardial infarction", "NSTEMI", "STEMI"),
        ("Neuropathy due to type 2 diabetes mellitus", "diabetic neuropathy", "diabetes"),
        ("Pulmonary hypertension", "pulmonary hypertension", "hypertension"),
    ],
)
def test_a_condition_is_a_kind_of_others(name, has, lacks):
    covering = groups_covering(load(), name)
    assert has in covering and lacks not in covering


@pytest.mark.parametrize("name", ["Family history of stroke", "Suspected lung cancer", "Heat stroke", "no CHF", ""])
def test_what_a_patient_does_not_have_is_no_condition(name):
    assert groups_covering(load(), name) == set()


def test_only_exact_synonyms_are_the_same_name():
    assert "stroke" in same_names("Cerebrovascular accident (disorder)")
    assert "cancer" not in same_names("Malignant neoplasm of breast")
    assert same_names("Simvastatin") == same_names("seizure disorder") == []


def test_own_terms_join_the_drugs_classes_and_conditions(tmp_path):
    terms = own(tmp_path, OWN + "thinners,Waran; DOAC\nmystery,warfarin; zzyzxamab\nloop,loop\n")
    assert terms.drug_names()["Waran"] == ("warfarin",)
    assert {"metformin", "glipizide"} <= terms.drug_classes()["sugar pills"]
    assert {"warfarin", "apixaban"} <= terms.drug_classes()["thinners"]
    assert "mystery" not in terms.drug_names() | terms.drug_classes()  # half a meaning would pass for the whole
    assert terms.condition_names()["Zuckerkrankheit"] == "diabetes"
    assert "diabetes" in groups_covering(terms, "zuckerkrankheit")
    assert terms.own_meanings("loop", "medication") == ("loop",)
    assert terms.fingerprint != load().fingerprint


@pytest.mark.parametrize(
    ("text", "encoding"),
    [
        (OWN.replace("\n", "\r\n"), "utf-8-sig"),
        (OWN.replace(",", "\t"), "utf-16"),
        (IN_GERMAN_EXCEL, "cp1252"),
        (OWN.replace("metformin; sulfonylurea", "sulfonylurea\nSugar pill,metformin"), "utf-8"),
    ],
)
def test_a_file_means_the_same_however_it_was_saved(tmp_path, text, encoding):
    assert own(tmp_path, text, encoding).fingerprint == own(tmp_path, OWN).fingerprint


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("word,means\na,b\n", "term"),
        ("term,means\nWaran,warfarin\nfoo,\n", "line 3: say what 'foo' means"),
        ("term,means\n?,warfarin\n", "line 2: the term has no letter"),
        ("term,means,kind\nfoo,bar,medicaton\n", "line 2: 'medicaton' is not a kind. Did you mean medication?"),
    ],
)
def test_a_bad_file_is_refused_with_its_line(tmp_path, text, message):
    with pytest.raises(EhrError, match=re.escape(message)):
        own(tmp_path, text)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(EhrError, match="which term_files names, is not a file"):
        load([tmp_path / "gone.csv"])
