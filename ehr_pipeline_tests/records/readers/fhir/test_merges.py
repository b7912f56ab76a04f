"""Who lives on after a merge of patients."""

import random

from ehr_pipeline.records.readers.fhir.merges import survivors


def test_a_patient_whose_successor_was_not_exported_stays():
    assert survivors([("a", "replaced-by", "b"), ("b", "replaced-by", "Patient/c")], {"a", "b"}) == {"a": "b"}


def test_a_mere_cross_reference_merges_nobody():
    assert survivors([("a", "seealso", "b")], {"a", "b"}) == {}


def test_whatever_the_links_a_survivor_is_in_the_export_and_was_not_merged():
    chance = random.Random(0)
    for _ in range(500):
        links = [
            (chance.choice("abcd"), chance.choice(["replaces", "replaced-by"]), chance.choice("abcdef"))
            for _ in range(chance.randrange(7))
        ]
        found = survivors(links, set("abcd"))
        assert set(found.values()) <= set("abcd") - found.keys(), links
